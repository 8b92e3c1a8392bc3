package remote

import (
	"context"
	"os"
	"path/filepath"

	"ralph/app"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/git/submodule"
	"ralph/internal/server/datadir"
	"ralph/internal/trigger"
)

// Contents is what a run's checkouts hold besides the repository's own objects.
type Contents struct {
	LFS        *LFS
	repo       *git.Repo
	origin     checkout.Origin
	submodules *submoduleRepos
}

// ContentsOptions say where a repository's LFS files and submodules come from, and where they are kept.
type ContentsOptions struct {
	App    *app.App
	Access submodule.Access
	// Name is the repository, Remote its address, and Git the worker's copy of it.
	Name   trigger.Repo
	Remote Repo
	Git    *git.Repo
	Origin checkout.Origin
	Data   datadir.Dir
	// Scratch is a directory that lasts until Close.
	Scratch string
}

// OpenContents prepares for the LFS files and submodules of a run whose base has been fetched.
// Close the result even after an error.
func OpenContents(ctx context.Context, opts ContentsOptions, base string) (c Contents, err error) {
	name := opts.Name.FullName()
	servers := servers{app: opts.App, home: opts.Remote, name: name, access: opts.Access}
	c.repo, c.origin = opts.Git, opts.Origin
	c.submodules = &submoduleRepos{
		servers: servers, data: opts.Data, repo: opts.Name, dir: filepath.Join(opts.Scratch, "submodules"),
		sources: map[submodule.Address]*checkout.Source{},
	}
	if err := os.MkdirAll(c.submodules.dir, 0o700); err != nil {
		return c, err
	}
	home := lfsServer{servers, c.repo, submodule.Address{URL: c.origin.URL, Repo: name}, base}
	if c.LFS, err = openLFS(c.repo, home, opts.Data.LFSCache(opts.Name.ID, "")); err != nil {
		return c, err
	}
	return c, c.LFS.Fetch(ctx, base)
}

// Source describes the run's repository. Only the .gitmodules of the trusted commits say where submodules are.
func (c Contents) Source(trusted ...string) checkout.Source {
	return checkout.Source{
		Repo: c.repo, Objects: filepath.Join(c.repo.Dir(), "objects"), Origin: c.origin,
		Submodules: c.submodules.finder(c.repo, c.origin.URL, trusted...), LFS: c.LFS,
	}
}

// Readable returns the directories that the checkouts' own git needs.
func (c Contents) Readable() []string { return []string{c.LFS.Objects(), c.submodules.dir} }

// Close ends the processes that read the submodules.
func (c Contents) Close() {
	if c.submodules != nil {
		c.submodules.close()
	}
}
