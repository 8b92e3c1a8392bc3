package run

import (
	"context"
	"os"
	"path/filepath"

	"ralph/internal/git/checkout"
	"ralph/internal/git/submodule"
)

// contents is what a run's checkouts hold besides the repository's own objects.
type contents struct {
	origin     checkout.Origin
	lfs        *lfsStore
	submodules *submoduleRepos
}

// openContents prepares for the LFS files and submodules of a run whose base has been fetched.
func openContents(ctx context.Context, v *visit, base string, origin checkout.Origin) (c contents, err error) {
	repo, name := v.store.repo, v.target.Repo.FullName()
	servers := servers{app: v.App, home: v.store.remote, name: name, access: v.SubmoduleAccess}
	c.origin = origin
	c.submodules = &submoduleRepos{
		servers: servers, data: v.Data, repo: v.target.Repo, dir: filepath.Join(v.dir, "submodules"),
		sources: map[submodule.Address]*checkout.Source{},
	}
	if err := os.MkdirAll(c.submodules.dir, 0o700); err != nil {
		return c, err
	}
	home := lfsServer{servers, repo, submodule.Address{URL: origin.URL, Repo: name}, base}
	if c.lfs, err = openLFS(repo, home, v.Data.LFSCache(v.target.Repo.ID, "")); err != nil {
		return c, err
	}
	return c, c.lfs.Fetch(ctx, base)
}

// source describes the run's repository. Only the .gitmodules of the trusted commits say where submodules are.
func (c contents) source(s *store, trusted ...string) checkout.Source {
	return checkout.Source{
		Repo: s.repo, Objects: filepath.Join(s.repo.Dir(), "objects"), Origin: c.origin,
		Submodules: c.submodules.finder(s.repo, c.origin.URL, trusted...), LFS: c.lfs,
	}
}

// readable returns the directories that the checkouts' own git needs.
func (c contents) readable() []string { return []string{c.lfs.Objects(), c.submodules.dir} }

func (c contents) close() {
	if c.submodules != nil {
		c.submodules.close()
	}
}
