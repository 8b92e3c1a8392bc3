package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
)

// The entries of a base cache's directory. Every other entry is a version of the cache.
const (
	// useLock is shared by open checkouts, which keeps the directory from being pruned.
	useLock = "lock"
	// switchLock is held while a version is created, chosen for use or chosen for removal.
	switchLock = "switch.lock"
	// currentLink leads to the version that new checkouts start from.
	currentLink = "current"
	// mountPoint is where each checkout that has a mount namespace sees its own caches.
	mountPoint = "mount"
)

const (
	cacheLockWait = 10 * time.Minute
	cacheLockPoll = 10 * time.Millisecond
)

// baseCache is the directory of a repository's base cache, which several processes may share. A version never
// changes once it has been current, and whoever reads or writes one holds a shared lock on its directory.
type baseCache string

func (b baseCache) join(name string) string { return filepath.Join(string(b), name) }

func versionLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

func waitForLock(ctx context.Context, try func(context.Context, time.Duration) (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, cacheLockWait)
	defer cancel()
	_, err := try(ctx, cacheLockPoll)
	return err
}

// switching calls f while no other process creates or chooses a version.
func (b baseCache) switching(ctx context.Context, f func() error) error {
	lock := flock.New(b.join(switchLock))
	defer lock.Close()
	if err := waitForLock(ctx, lock.TryLockContext); err != nil {
		return err
	}
	return f()
}

// current returns the directory of the current version, or "".
func (b baseCache) current() string {
	name, err := os.Readlink(b.join(currentLink))
	if err != nil {
		return ""
	}
	dir := b.join(filepath.Base(name))
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return ""
	}
	return dir
}

// lockVersion returns a shared lock on the version that choose returns, or nil if that is "".
func (b baseCache) lockVersion(ctx context.Context, choose func() (string, error)) (lock *flock.Flock, err error) {
	err = b.switching(ctx, func() error {
		dir, err := choose()
		if dir == "" || err != nil {
			return err
		}
		lock = versionLock(dir)
		return waitForLock(ctx, lock.TryRLockContext)
	})
	return lock, err
}

// publish has fill write a new version, and then makes that the current one in one step.
func (b baseCache) publish(ctx context.Context, fill func(dir string) error) error {
	version, err := b.lockVersion(ctx, func() (string, error) { return os.MkdirTemp(string(b), "version-") })
	if err != nil {
		return err
	}
	defer version.Close()
	if err := fill(version.Path()); err != nil {
		return err
	}
	return b.switching(ctx, func() error {
		link := version.Path() + ".link"
		if err := os.Symlink(filepath.Base(version.Path()), link); err != nil {
			return err
		}
		return os.Rename(link, b.join(currentLink))
	})
}

// removeUnused removes the old and unfinished versions that nobody holds. What it cannot, the next call tries again.
func (b baseCache) removeUnused(ctx context.Context) {
	var unused []*flock.Flock
	_ = b.switching(ctx, func() error {
		keep := []string{useLock, switchLock, currentLink, mountPoint, filepath.Base(b.current())}
		entries, err := os.ReadDir(string(b))
		for _, entry := range entries {
			path := b.join(entry.Name())
			if slices.Contains(keep, entry.Name()) {
				continue
			}
			if !entry.IsDir() {
				_ = os.Remove(path)
				continue
			}
			lock := versionLock(path)
			if free, _ := lock.TryLock(); free {
				unused = append(unused, lock)
			}
		}
		return err
	})
	for _, lock := range unused {
		_ = Remove(lock.Path())
		_ = lock.Close()
	}
}

// privateCache is one checkout's dependency caches, which start as the base cache.
type privateCache struct {
	base baseCache
	// dir takes what the checkout's commands write. Under an overlay it holds nothing else.
	dir     string
	overlay bool
	// use is the shared useLock. start holds the version that the caches started as, and is nil if there was none.
	use, start *flock.Flock
}

// openCache locks the current version of the base cache, for a checkout whose own caches are in dir.
func openCache(ctx context.Context, base baseCache, dir string) (*privateCache, error) {
	c := &privateCache{base: base, dir: dir, use: flock.New(base.join(useLock))}
	if err := os.MkdirAll(string(base), 0o700); err != nil {
		return nil, err
	}
	err := waitForLock(ctx, c.use.TryRLockContext)
	if err == nil {
		err = os.MkdirAll(base.join(mountPoint), 0o700)
	}
	if err == nil {
		c.start, err = base.lockVersion(ctx, func() (string, error) { return base.current(), nil })
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the base cache: %w", err), c.use.Close())
	}
	return c, nil
}

func (c *privateCache) startDir() string {
	if c.start == nil {
		return ""
	}
	return c.start.Path()
}

// mount describes the caches to a mount namespace. Go's build cache knows dependencies by their paths, so it is of
// most use where every checkout sees the same ones.
func (c *privateCache) mount(work string) sandbox.CacheMount {
	return sandbox.CacheMount{Dir: c.dir, Target: c.base.join(mountPoint), Base: c.startDir(), Work: work}
}

// fill copies the base cache, unless the site's commands see it already.
func (c *privateCache) fill(ctx context.Context, site proc.Site) error {
	if c.overlay = site.SeesBaseCache(); c.overlay || c.start == nil {
		return nil
	}
	if err := (treeCopy{from: c.startDir(), to: c.dir}).run(ctx); err != nil {
		return fmt.Errorf("copying the base cache: %w", err)
	}
	return nil
}

func (c *privateCache) save(ctx context.Context) error {
	return c.base.publish(ctx, func(dir string) error {
		if err := (treeCopy{from: c.dir, to: dir, earlier: c.startDir(), overlay: c.overlay}).run(ctx); err != nil {
			return err
		}
		return sandbox.ForgetResults(dir)
	})
}

func (c *privateCache) close(ctx context.Context) {
	if c.start != nil {
		_ = c.start.Close()
	}
	c.base.removeUnused(ctx)
	_ = c.use.Close()
}

// usesCache reports whether a site was prepared with caches in dir. A person's own commands use that person's caches.
func usesCache(dir string) bool {
	_, err := os.Stat(dir)
	return !errors.Is(err, fs.ErrNotExist)
}

// SaveCache makes this checkout's caches the ones that the repository's later checkouts start from, if it has any.
// Call it only while nothing but the base branch's own code has run in the checkout.
func (c *Checkout) SaveCache(ctx context.Context) error {
	if c.cache == nil {
		return nil
	}
	if err := c.cache.save(ctx); err != nil {
		return fmt.Errorf("saving the base cache: %w", err)
	}
	return nil
}
