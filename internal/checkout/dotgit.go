package checkout

import (
	"os"
	"path/filepath"
)

// attach replaces a checkout's .git with a new one that borrows the repository's objects.
func (f Farm) attach(dir, commit, index string) error {
	// A session may have made the directory read-only.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	dotGit := filepath.Join(dir, ".git")
	if err := Remove(dotGit); err != nil {
		return err
	}
	if err := os.Mkdir(dotGit, 0o755); err != nil {
		return err
	}
	files := map[string]string{
		"HEAD":                    "ref: refs/heads/" + f.Branch + "\n",
		"refs/heads/" + f.Branch:  commit + "\n",
		"objects/info/alternates": f.Objects + "\n",
		"info/exclude":            DependencyDirs,
		"config":                  "[core]\n\trepositoryformatversion = 0\n\tbare = false\n[gc]\n\tauto = 0\n",
	}
	if shallow, err := os.ReadFile(filepath.Join(f.Objects, "..", "shallow")); err == nil {
		files["shallow"] = string(shallow)
	}
	if err := writeFiles(dotGit, files); err != nil {
		return err
	}
	return CopyIndex(index, filepath.Join(dotGit, "index"))
}
