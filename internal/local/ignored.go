package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// Ignored files may hold secrets, so their backups are plain files: a sandboxed session could read git objects.

// pathsPerCall keeps a command line within every system's limit.
const pathsPerCall = 100

// moveOverwritten backs up the files that checking out the tip would overwrite and that the snapshot does not hold:
// ignored files, and those marked assume-unchanged or skip-worktree.
func (u *userCheckout) moveOverwritten(ctx context.Context, snapshot string) error {
	names, err := u.inTheWay(ctx, snapshot)
	if err != nil {
		return err
	}
	var unsaved []string
	held := u.git.Tree(snapshot)
	for chunk := range slices.Chunk(names, pathsPerCall) {
		out, err := u.runGit(ctx, git.Call{
			Args: append([]string{"ls-files", "-z", "-v", "--cached", "--others", "--"}, chunk...), Env: []string{"GIT_LITERAL_PATHSPECS=1"},
		})
		if err != nil {
			return err
		}
		for _, entry := range out.Fields() {
			const plainlyTracked, untracked = 'H', '?'
			name := path.Clean(entry[2:])
			if _, err := held.Stat(name); entry[0] != plainlyTracked && (entry[0] != untracked || err != nil) {
				unsaved = append(unsaved, name)
			}
		}
	}
	dir, err := u.repo.moveAway(unsaved)
	if dir != "" {
		u.notify(fmt.Sprintf("A story's commit replaces your own %s. Yours is now in %s.", firstFew(unsaved), dir))
	}
	return err
}

// inTheWay returns the paths that exist on disk and that going from a snapshot to the tip would write or remove.
func (u *userCheckout) inTheWay(ctx context.Context, snapshot string) (names []string, err error) {
	edits, err := u.editsBetween(ctx, snapshot, u.branch.tip)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(u.repo.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, edit := range edits {
		name := cmp.Or(checkout.Obstacle(root, edit.Path), edit.Path)
		if _, err := root.Lstat(name); err == nil && !u.files.owns(edit.Path) && edit.Mode != git.ModeSubmodule {
			names = append(names, name)
		}
	}
	return names, nil
}

// moveAway moves files of the work tree into a new directory under .git. It returns "" when none of them exists.
func (r *Repo) moveAway(names []string) (dir string, err error) {
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return "", err
	}
	defer root.Close()
	for _, name := range names {
		if _, err := root.Lstat(name); err != nil || checkout.Obstacle(root, path.Dir(name)) != "" {
			continue
		}
		dir = cmp.Or(dir, r.newBackupDir())
		to := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), move(filepath.Join(r.Root, name), to)); err != nil {
			return "", fmt.Errorf("moving %s out of harm's way: %w", name, err)
		}
	}
	return dir, nil
}

// move renames a file. A linked work tree may be on another file system than its repository.
func move(from, to string) error {
	err := os.Rename(from, to)
	if errors.Is(err, syscall.EXDEV) {
		if err = checkout.CopyFile(from, to); err == nil {
			err = os.Remove(from)
		}
	}
	return err
}

// newBackupDir names a new directory for files that are put back or replaced.
func (r *Repo) newBackupDir() string {
	return r.State("saved", time.Now().Format("2006-01-02-150405.000000"))
}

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
