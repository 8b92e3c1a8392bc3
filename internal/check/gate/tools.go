package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/project"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
)

// withTools returns the site with the project's own tools on its PATH, for a command that runs in dir.
func withTools(site proc.Site, dir string) proc.Site {
	search := environ.Get(site.Env, "PATH")
	if search == "" {
		return site
	}
	var first, last []string
	for _, at := range projects(site, dir) {
		ahead, behind := project.ProgramDirs(at)
		first, last = append(first, ahead...), append(last, behind...)
	}
	if len(first)+len(last) > 0 {
		search = strings.Join(slices.Concat(first, []string{search}, last), string(filepath.ListSeparator))
		site.Env = append(slices.Clip(site.Env), "PATH="+search)
	}
	return site
}

// projects returns the directories whose dependencies a command in dir can use, nearest first.
func projects(site proc.Site, dir string) []string {
	var dirs []string
	for _, at := range slices.Concat([]string{dir}, filetree.Ancestors(dir), []string{"."}) {
		dirs = append(dirs, filepath.Join(site.Dir, at))
	}
	return slices.Compact(dirs)
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}
