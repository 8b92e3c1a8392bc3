package ralphmd

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
)

const (
	maxSearched = 500_000
	maxBundled  = 2000
)

// foreignDirs hold what is not the repository's own.
var foreignDirs = []string{".git", "node_modules", ".venv", "venv"}

// Find returns the directory of every package under root, sorted; "." is root itself. A package may
// lie inside another. Symbolic links to directories are not followed.
func Find(root fs.FS) ([]string, error) {
	var dirs []string
	complete, err := walk(root, maxSearched, func(name string, entry fs.DirEntry) {
		if entry.Name() == FileName && !entry.IsDir() {
			dirs = append(dirs, path.Dir(name))
		}
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("looking for packages: %w", err)
	case !complete:
		return nil, fmt.Errorf("looking for packages: there are more than %d files; name a smaller directory", maxSearched)
	}
	slices.Sort(dirs)
	return dirs, nil
}

// checkLinks warns of links out of the package. One that the frontmatter uses has been refused already.
func (l *loader) checkLinks() {
	_, err := walk(l.dir, maxBundled, func(name string, entry fs.DirEntry) {
		if entry.Type()&fs.ModeSymlink != 0 && place(l.dir, name) == outside {
			l.warn(0, "%.200q is a symbolic link out of the package; replace it with the file", name)
		}
	})
	if err != nil {
		l.warn(0, "not all of the package can be read: %v", err)
	}
}

// walk visits up to limit entries, and reports whether those were all.
func walk(root fs.FS, limit int, visit func(name string, entry fs.DirEntry)) (complete bool, err error) {
	err = fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch limit--; {
		case err != nil:
			return err
		case limit < 0:
			return fs.SkipAll
		case name != "." && entry.IsDir() && slices.Contains(foreignDirs, entry.Name()):
			return fs.SkipDir
		}
		visit(name, entry)
		return nil
	})
	return limit >= 0, err
}
