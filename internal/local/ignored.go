package local

import (
	"context"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// Files returns the work tree's files, less the directories that git ignores.
func (r *Repo) Files(ctx context.Context) (fs.FS, error) {
	out, err := r.git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	files := unignored{ReadLinkFS: os.DirFS(r.Root).(fs.ReadLinkFS), ignored: map[string]bool{}}
	for _, name := range out.Fields() {
		files.ignored[strings.TrimSuffix(name, "/")] = true
	}
	return files, err
}

// unignored is a directory whose listings leave out what git ignores.
type unignored struct {
	fs.ReadLinkFS
	ignored map[string]bool
}

func (u unignored) ReadDir(dir string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(u.ReadLinkFS, dir)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return u.ignored[path.Join(dir, e.Name())] }), err
}
