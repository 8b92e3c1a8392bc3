package checkout

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/git"
)

// Origin is what a fresh clone would know of the repository that it came from.
type Origin struct {
	// URL holds no credentials. It may be empty.
	URL string
	// Head is the default branch, or "".
	Head string
	// Refs are the tags, the remote-tracking branches and the local branches.
	Refs git.Refs
}

// gitDir describes a throwaway .git that borrows a repository's objects.
type gitDir struct {
	objects string
	// branch is what HEAD names; with none, HEAD is detached.
	branch string
	// fixed are the files that do not depend on the commit.
	fixed map[string]string
}

func newGitDir(objects, branch string, origin Origin) gitDir {
	config := git.Config{{"core.repositoryformatversion", "0"}, {"core.bare", "false"}, {"gc.auto", "0"}, {"submodule.active", "."}}
	config = append(config, git.LFSFilter()...)
	if origin.URL != "" {
		config = append(config, git.Config{{"remote.origin.url", origin.URL}, {"remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"}}...)
	}
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(origin.Refs)) {
		packed.WriteString(origin.Refs[name] + " " + name + "\n")
	}
	fixed := map[string]string{
		"objects/info/alternates": objects + "\n",
		"info/exclude":            DependencyDirs,
		"packed-refs":             packed.String(),
		"config":                  config.File(),
	}
	if head := "refs/remotes/origin/" + origin.Head; origin.Refs[head] != "" {
		fixed["refs/remotes/origin/HEAD"] = "ref: " + head + "\n"
	}
	return gitDir{objects: objects, branch: branch, fixed: fixed}
}

// attach replaces the .git in dir with a new one whose HEAD is commit, with a copy of the index file.
func (g gitDir) attach(dir, commit, index string) error {
	// A session may have made the directory read-only.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	dotGit := filepath.Join(dir, ".git")
	if err := Remove(dotGit); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dotGit, "refs"), 0o755); err != nil {
		return err
	}
	files := maps.Clone(g.fixed)
	if files["HEAD"] = commit + "\n"; g.branch != "" {
		files["HEAD"], files["refs/heads/"+g.branch] = "ref: refs/heads/"+g.branch+"\n", commit+"\n"
	}
	if shallow, err := os.ReadFile(filepath.Join(g.objects, "..", "shallow")); err == nil {
		files["shallow"] = string(shallow)
	}
	if err := writeFiles(dotGit, files); err != nil {
		return err
	}
	return CopyIndex(index, filepath.Join(dotGit, "index"))
}
