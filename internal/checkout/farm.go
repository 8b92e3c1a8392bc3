package checkout

import (
	"context"
	"os"
	"path/filepath"

	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/sandbox"
)

// Farm makes throwaway checkouts of one repository.
type Farm struct {
	Repo *git.Repo
	// Objects is the directory of Repo's objects, which checkouts read but cannot write.
	Objects string
	// Dir holds the checkouts.
	Dir string
	// Cache holds the dependency caches that the checkouts share.
	Cache string
	// Branch is the name that a checkout's own .git gives its head.
	Branch string
	Origin Origin
	// Submodules may be nil.
	Submodules Mender
	// Site returns where the commands of a checkout with that layout run.
	Site func(sandbox.Layout) (proc.Site, error)
}

// Open returns a checkout of commit that shares the repository's caches.
func (f Farm) Open(ctx context.Context, commit string) (*Checkout, error) {
	return f.open(ctx, commit, f.Cache)
}

// OpenClean returns a checkout of commit with empty caches, which no agent has had a chance to write.
func (f Farm) OpenClean(ctx context.Context, commit string) (*Checkout, error) {
	return f.open(ctx, commit, "")
}

func (f Farm) open(ctx context.Context, commit, cache string) (c *Checkout, err error) {
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(f.Dir, "")
	if err != nil {
		return nil, err
	}
	release := func() { _ = Remove(dir) } // whoever owns Dir removes what is left
	defer func() {
		if err != nil {
			release()
		}
	}()
	if cache == "" {
		cache = filepath.Join(dir, "cache")
	}
	layout := sandbox.Layout{
		Checkout: filepath.Join(dir, "src"), Home: filepath.Join(dir, "home"), Temp: filepath.Join(dir, "tmp"),
		Cache: cache, Read: []string{f.Objects},
	}
	if err := os.Mkdir(layout.Checkout, 0o755); err != nil {
		return nil, err
	}
	site, err := f.Site(layout)
	if err != nil {
		return nil, err
	}
	dotGit := newGitDir(f.Objects, f.Branch, f.Origin)
	c, err = New(Options{
		Repo: f.Repo, Site: site, State: filepath.Join(dir, "ralph"), Release: release, Disposable: true, Submodules: f.Submodules,
		Attach: func(_ context.Context, commit, index string) error {
			return dotGit.attach(layout.Checkout, commit, index)
		},
	})
	if err != nil {
		return nil, err
	}
	return c, c.Reset(ctx, commit)
}
