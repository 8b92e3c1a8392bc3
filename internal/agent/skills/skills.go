// Package skills holds Ralph's Agent Skills, and installs them where coding agents look.
package skills

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed skills
var files embed.FS

const (
	fileName = "SKILL.md"
	// stampOpening starts an installed skill's last line, which has the checksum of the text above it.
	stampOpening = "\n<!-- ralph skill, format 1, sha256 "
	maxSize      = 1 << 20
)

// Action is what an installation did about one file.
type Action string

// The actions.
const (
	Installed Action = "installed"
	Updated   Action = "updated"
	Current   Action = "up to date"
	Kept      Action = "kept your version"
)

// Result is what became of one skill in one directory.
type Result struct {
	Path   string
	Action Action
}

// Dirs returns where the named agents look for skills, under a project's root or a home. With no agent it returns
// every such place. claudeDir replaces base/.claude, unless it is empty.
func Dirs(agents []string, base, claudeDir string) []string {
	var dirs []string
	if len(agents) == 0 || slices.Contains(agents, "claude") {
		dirs = append(dirs, filepath.Join(cmp.Or(claudeDir, filepath.Join(base, ".claude")), "skills"))
	}
	if !slices.Equal(agents, []string{"claude"}) {
		dirs = append(dirs, filepath.Join(base, ".agents", "skills"))
	}
	return dirs
}

// Install puts every skill in dir. It replaces only files that it wrote and that no one has edited since.
// The results are valid with an error too.
func Install(dir string) ([]Result, error) {
	entries, err := files.ReadDir("skills")
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, entry := range entries {
		text, err := files.ReadFile(path.Join("skills", entry.Name(), fileName))
		if err != nil {
			return results, err
		}
		r := Result{Path: filepath.Join(dir, entry.Name(), fileName)}
		if r.Action, err = install(r.Path, stamped(string(text))); err != nil {
			return results, fmt.Errorf("installing the skill %s: %w", entry.Name(), err)
		}
		results = append(results, r)
	}
	return results, nil
}

func stamped(text string) string {
	return fmt.Sprintf("%s%s%x -->\n", text, stampOpening, sha256.Sum256([]byte(text)))
}

func install(file, text string) (Action, error) {
	info, err := os.Lstat(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Installed, write(file, text)
	case err != nil:
		return "", err
	case !info.Mode().IsRegular() || info.Size() > maxSize:
		return Kept, nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	// Git may have changed the line endings, which is no edit.
	old := strings.ReplaceAll(string(data), "\r\n", "\n")
	switch body, _, _ := strings.Cut(old, stampOpening); old {
	case text:
		return Current, nil
	case stamped(body):
		return Updated, write(file, text)
	default:
		return Kept, nil
	}
}

// write is all or nothing, since half a file would later pass for a user's edit.
func write(file, text string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(file), ".ralph-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.WriteString(text)
	if err := errors.Join(err, temp.Chmod(0o644), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), file)
}
