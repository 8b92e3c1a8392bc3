package checkout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// treeCopy copies the directories, files and links of a cache, with the files' modes and times.
type treeCopy struct {
	// from may change meanwhile, and no link in it is followed out of it. to is an empty directory.
	from, to string
	// earlier, if set, is a tree that never changes. A file that it has too is linked to in place of being copied,
	// so nobody may write the copy either.
	earlier string
	// overlay says that from is the upper layer of an overlay on earlier, and holds only the differences.
	overlay bool
}

func (t treeCopy) run(ctx context.Context) error {
	root, err := os.OpenRoot(t.from)
	if err != nil {
		return err
	}
	defer root.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	c := copier{root: root, to: t.to, group: group, overlay: t.overlay}
	group.Go(func() error { return c.copyDir(ctx, ".", t.earlier) })
	return group.Wait()
}

// copier is a treeCopy under way.
type copier struct {
	root    *os.Root
	to      string
	overlay bool
	group   *errgroup.Group
}

// descend creates a directory of the copy and fills it, on another goroutine if one is free.
func (c copier) descend(ctx context.Context, name string, fill func() error) error {
	if err := cmp.Or(ctx.Err(), os.Mkdir(filepath.Join(c.to, name), 0o755)); err != nil || c.group.TryGo(fill) {
		return err
	}
	return fill()
}

// copyDir copies the directory name, which is the directory earlier in the earlier tree, or "" if that has none.
func (c copier) copyDir(ctx context.Context, name, earlier string) error {
	dir, err := c.root.OpenRoot(name)
	if err != nil {
		return unlessGone(err)
	}
	defer dir.Close()
	entries, opaque, err := listLayer(dir)
	if err != nil {
		return unlessGone(err)
	}
	old, err := entriesByName(earlier)
	if err != nil {
		return err
	}
	if c.overlay && opaque {
		clear(old)
	}
	for _, entry := range entries {
		child, twin := filepath.Join(name, entry.Name()), ""
		if e, ok := old[entry.Name()]; ok && e.Type() == entry.Type() {
			twin = filepath.Join(earlier, entry.Name())
		}
		delete(old, entry.Name())
		if entry.IsDir() {
			err = c.descend(ctx, child, func() error { return c.copyDir(ctx, child, twin) })
		} else {
			err = cmp.Or(ctx.Err(), unlessGone(copyEntry(dir, entry, twin, filepath.Join(c.to, child))))
		}
		if err != nil {
			return err
		}
	}
	if !c.overlay {
		return nil
	}
	return c.linkEntries(ctx, name, earlier, old)
}

// linkEntries gives the copy's directory name those entries of the directory earlier.
func (c copier) linkEntries(ctx context.Context, name, earlier string, entries map[string]fs.DirEntry) (err error) {
	for base, entry := range entries {
		child, source := filepath.Join(name, base), filepath.Join(earlier, base)
		if entry.IsDir() {
			err = c.descend(ctx, child, func() error {
				below, err := entriesByName(source)
				return cmp.Or(err, c.linkEntries(ctx, child, source, below))
			})
		} else {
			// Only Linux has overlays, and it links to a symbolic link itself.
			err = os.Link(source, filepath.Join(c.to, child))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listLayer returns a directory's entries, and whether an overlay has marked it as replacing the one below.
func listLayer(dir *os.Root) (entries []fs.DirEntry, opaque bool, err error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, false, err
	}
	defer f.Close()
	var mark [1]byte
	_, _ = unix.Fgetxattr(int(f.Fd()), "user.overlay.opaque", mark[:]) // most directories have no mark
	entries, err = f.ReadDir(-1)
	return entries, mark[0] == 'y', err
}

func entriesByName(dir string) (map[string]fs.DirEntry, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	byName := make(map[string]fs.DirEntry, len(entries))
	for _, entry := range entries {
		byName[entry.Name()] = entry
	}
	return byName, err
}

// copyEntry copies a file or link, and leaves out anything else, such as the device by which an overlay marks a
// removal. twin is the same path in the earlier tree, or "".
func copyEntry(dir *os.Root, entry fs.DirEntry, twin, to string) error {
	if entry.Type() == fs.ModeSymlink {
		target, err := dir.Readlink(entry.Name())
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	info, err := entry.Info()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	if twin != "" && unchanged(info, twin) && os.Link(twin, to) == nil {
		return nil
	}
	// The file may have become a pipe since it was listed.
	in, err := dir.OpenFile(entry.Name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	// On file systems that can, this shares the blocks.
	_, err = io.Copy(out, io.LimitReader(in, info.Size()))
	return errors.Join(err, out.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

func unchanged(info fs.FileInfo, twin string) bool {
	old, err := os.Lstat(twin)
	return err == nil && old.Size() == info.Size() && old.Mode() == info.Mode() && old.ModTime().Equal(info.ModTime())
}

// unlessGone drops the error for something that was removed after it had been listed.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
