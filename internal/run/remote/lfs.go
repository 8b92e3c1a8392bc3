package remote

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/lfs"
	"ralph/internal/git/submodule"
	"ralph/internal/run/halt"
)

const (
	lfsEndpoint = "/info/lfs"
	// NoLFS is the advice for a worker that lacks git-lfs.
	NoLFS = "The repository uses Git LFS, and the worker has no `git-lfs`. Its operator should install that program."
)

// lfsServer finds and reaches a repository's LFS endpoint.
type lfsServer struct {
	servers servers
	repo    *git.Repo
	address submodule.Address
	// trusted is the commit whose .lfsconfig counts.
	trusted string
}

// reach uses only the home server, because an endpoint's answers send git-lfs on to any address that they like.
func (s lfsServer) reach(ctx context.Context, transfer func(git.Remote) error) error {
	address, err := s.locate(ctx)
	if err != nil || address.Repo == "" {
		return halt.CannotUse(ctx, cmp.Or(err, errors.New(address.URL)), "Git LFS objects are kept on another host, or `.lfsconfig` cannot be used. "+
			"A worker uses only the LFS storage of repositories on this host.", "")
	}
	return s.servers.reach(ctx, address, func(server git.Remote) error {
		server.URL += lfsEndpoint
		return transfer(server)
	})
}

func (s lfsServer) locate(ctx context.Context) (submodule.Address, error) {
	object, err := s.repo.Tree(s.trusted).Object(".lfsconfig")
	if errors.Is(err, fs.ErrNotExist) {
		return s.address, nil
	}
	if err != nil {
		return s.address, err
	}
	settings, err := s.repo.ReadConfig(ctx, object)
	url := cmp.Or(settings["lfs.url"], settings["remote.origin.lfsurl"])
	if err != nil || url == "" {
		return s.address, err
	}
	return submodule.Resolve(strings.TrimSuffix(strings.TrimSuffix(url, "/"), lfsEndpoint), s.address.URL, s.servers.home.URL)
}

// LFS is an lfs.Store whose failures to download halt the run with advice.
type LFS struct{ *lfs.Store }

func openLFS(repo *git.Repo, server lfsServer, cache string) (*LFS, error) {
	store, err := lfs.Open(lfs.Options{Repo: repo, Cache: cache, Server: server.reach})
	return &LFS{store}, err
}

// Fetch implements checkout.LFS.
func (s *LFS) Fetch(ctx context.Context, tree string) error {
	err := s.Store.Fetch(ctx, tree)
	if errors.Is(err, lfs.ErrNotInstalled) {
		return halt.CannotStart(NoLFS, "")
	}
	return halt.CannotUse(ctx, err, "A file's content cannot be fetched from Git LFS. Check that it was pushed, and the account's LFS quota.", "")
}
