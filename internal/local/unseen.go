package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// Files that no snapshot holds are kept on disk, not in git, where a sandboxed session could read them.

// pathsPerCall keeps a command line within every system's limit.
const pathsPerCall = 100

// keepOverwritten moves away what going from a snapshot to the tip would overwrite unseen: ignored files, and those
// whose edits git was told to overlook.
func (r *Run) keepOverwritten(ctx context.Context, snapshot string) error {
	names, err := r.inTheWay(ctx, snapshot)
	if err != nil {
		return err
	}
	var unseen []string
	held := r.Git.Tree(snapshot)
	for chunk := range slices.Chunk(names, pathsPerCall) {
		out, err := r.worktree(ctx, git.Call{
			Args: append([]string{"ls-files", "-z", "-v", "--cached", "--others", "--"}, chunk...), Env: []string{"GIT_LITERAL_PATHSPECS=1"},
		})
		if err != nil {
			return err
		}
		for _, entry := range out.Fields() {
			const plainlyTracked, untracked = 'H', '?'
			name := path.Clean(entry[2:])
			if _, err := held.Stat(name); entry[0] != plainlyTracked && (entry[0] != untracked || err != nil) {
				unseen = append(unseen, name)
			}
		}
	}
	dir, err := r.repo.moveAway(unseen)
	if dir != "" {
		r.notify(fmt.Sprintf("A story's commit replaces your own %s. Yours is now in %s.", some(unseen), dir))
	}
	return err
}

// inTheWay returns what is on disk where the tip has something else than a snapshot, or nothing.
func (r *Run) inTheWay(ctx context.Context, snapshot string) (names []string, err error) {
	edits, err := r.between(ctx, snapshot, r.tip)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(r.repo.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, edit := range edits {
		name := cmp.Or(checkout.Obstacle(root, edit.Path), edit.Path)
		if _, err := root.Lstat(name); err == nil && !r.Owns(edit.Path) && edit.Mode != git.ModeSubmodule {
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
		dir = cmp.Or(dir, r.keptAt())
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

// keptAt names a new directory for files that are put back or replaced.
func (r *Repo) keptAt() string {
	return r.State("saved", time.Now().Format("2006-01-02-150405.000000"))
}
