package userdir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

const maxCopy = 4 << 30

// Copy makes the new directory to a repository with the tree's history and present files, and no way back to the tree.
func (t Tree) Copy(ctx context.Context, to string) error {
	files, err := t.files(ctx)
	if err != nil {
		return err
	}
	var size int64
	for _, f := range files {
		size += f.Size()
	}
	if size > maxCopy {
		return fmt.Errorf("%s holds more than %d GiB; run this in a project's directory, or ignore some files in .gitignore", t.root, maxCopy>>30)
	}
	if err := t.copyHistory(ctx, to); err != nil {
		return fmt.Errorf("copying the repository: %w", err)
	}
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		if err := errors.Join(ctx.Err(), t.copyFile(root, f)); err != nil {
			return fmt.Errorf("copying %s: %w", f.name, err)
		}
	}
	return nil
}

func (t Tree) copyHistory(ctx context.Context, to string) error {
	if t.head(ctx) == "" {
		_, err := t.git(ctx, t.root, "init", "-q", "--template=", to)
		return err
	}
	for _, args := range [][]string{
		{"clone", "-q", "--shared", "--no-checkout", "--template=", "--origin=origin", t.root, to},
		{"-C", to, "remote", "remove", "origin"},
		{"-C", to, "read-tree", "HEAD"},
	} {
		if _, err := t.git(ctx, t.root, args...); err != nil {
			return err
		}
	}
	return nil
}

// head returns the tree of the last commit, or "" where there is none.
func (t Tree) head(ctx context.Context) string {
	out, err := t.git(ctx, t.root, "rev-parse", "-q", "--verify", "HEAD^{tree}")
	if err != nil {
		return ""
	}
	return out.Line()
}

func (t Tree) copyFile(root *os.Root, f file) error {
	from := filepath.Join(t.root, f.name)
	if err := root.MkdirAll(filepath.Dir(f.name), 0o700); err != nil {
		return err
	}
	if f.isLink() {
		target, err := os.Readlink(from)
		// A write through a link that leaves the copy could reach the user's files.
		if err != nil || filepath.IsAbs(target) || !filepath.IsLocal(filepath.Join(filepath.Dir(f.name), target)) {
			return err
		}
		return root.Symlink(target, f.name)
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := root.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
