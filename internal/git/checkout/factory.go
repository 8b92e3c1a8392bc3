package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
)

// systemTmp is the directory that a checkout's commands see as /tmp.
const systemTmp = "system-tmp"

// Factory makes throwaway checkouts of one repository.
type Factory struct {
	Source
	// Read are the directories of LFS objects and of submodules' objects, which checkouts read but cannot write.
	Read []string
	// Dir holds the checkouts.
	Dir string
	// Cache, if set, holds the base cache, which every checkout starts from and only SaveCache writes.
	Cache string
	// Branch is the name that a checkout's own .git gives its head.
	Branch string
	// Setup may be nil.
	Setup *SetupGrant
	// Site returns where the commands of a checkout with that layout run. If they use its Cache, it creates that.
	Site func(sandbox.Layout) (proc.Site, error)
}

// OpenClean is Open, whose checkouts hold nothing that an agent has had a chance to write.
func (f Factory) OpenClean(ctx context.Context, commit string) (*Checkout, error) {
	return f.Open(ctx, commit)
}

// OpenApart is Open, whose checkouts are no person's.
func (f Factory) OpenApart(ctx context.Context, commit string) (*Checkout, error) {
	return f.Open(ctx, commit)
}

// Open returns a checkout of commit with caches of its own, which start as the base cache.
func (f Factory) Open(ctx context.Context, commit string) (c *Checkout, err error) {
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(f.Dir, "")
	if err != nil {
		return nil, err
	}
	var (
		site  proc.Site
		cache *privateCache
	)
	release := func() {
		site.Close()
		_ = Remove(dir) // whoever owns Dir removes what is left
		if cache != nil {
			cache.close(context.WithoutCancel(ctx))
		}
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	layout := sandbox.Layout{
		Checkout: filepath.Join(dir, "src"), Home: filepath.Join(dir, "home"), Temp: filepath.Join(dir, "tmp"),
		Cache: filepath.Join(dir, "cache"), Read: append([]string{f.Objects}, f.Read...),
	}
	if err := os.Mkdir(layout.Checkout, 0o755); err != nil {
		return nil, err
	}
	if site, err = f.Site(layout); err != nil {
		return nil, err
	}
	if f.Cache != "" && usesCache(layout.Cache) {
		if cache, err = openCache(ctx, baseCache(f.Cache), layout.Cache); err != nil {
			return nil, err
		}
	}
	if site, err = isolate(ctx, site, dir, cache); err != nil {
		return nil, err
	}
	opts := f.throwaway(site, filepath.Join(dir, "ralph"), f.Branch)
	opts.Release = release
	c, err = New(opts)
	if err != nil {
		return nil, err
	}
	c.cache, c.factory = cache, f
	c.writable = []string{layout.Checkout, layout.Home, layout.Temp, layout.Cache, filepath.Join(dir, systemTmp)}
	return c, c.Reset(ctx, commit)
}

// isolate gives a site a mount namespace where it can have one, and fills its caches, which may be nil.
// What the namespace needs goes in dir. The site that it returns must be closed, even with an error.
func isolate(ctx context.Context, site proc.Site, dir string, cache *privateCache) (proc.Site, error) {
	mounts, work := sandbox.Mounts{Tmp: filepath.Join(dir, systemTmp)}, filepath.Join(dir, "overlay")
	if err := errors.Join(os.Mkdir(mounts.Tmp, 0o700), os.Mkdir(work, 0o700)); err != nil {
		return site, err
	}
	if cache != nil {
		mounts.Cache = cache.mount(work)
	}
	// With an open network, commands can do without, and `ralph doctor` gives the reason.
	site, err := site.Isolate(ctx, mounts)
	if err != nil && site.Network != nil {
		return site, err
	}
	if cache == nil {
		return site, nil
	}
	return site, cache.fill(ctx, site)
}
