package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/lfs"
	"ralph/internal/git/submodule"
	"ralph/internal/record"
)

const (
	lfsEndpoint = "/info/lfs"
	noLFS       = "The repository uses Git LFS, and the worker has no `git-lfs`. Its operator should install that program."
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
		return cannotUse(ctx, cmp.Or(err, errors.New(address.URL)), "Git LFS objects are kept on another host, or `.lfsconfig` cannot be used. "+
			"A worker uses only the LFS storage of repositories on this host.", "")
	}
	return s.servers.reach(ctx, address, func(remote git.Remote) error {
		remote.URL += lfsEndpoint
		return transfer(remote)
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
	return submodule.Resolve(strings.TrimSuffix(strings.TrimSuffix(url, "/"), lfsEndpoint), s.address.URL, s.servers.home.url)
}

// lfsStore is an lfs.Store whose failures to download halt the run with advice.
type lfsStore struct{ *lfs.Store }

func openLFS(repo *git.Repo, server lfsServer, cache string) (*lfsStore, error) {
	store, err := lfs.Open(lfs.Options{Repo: repo, Cache: cache, Server: server.reach})
	return &lfsStore{store}, err
}

// Fetch implements checkout.LFS.
func (s *lfsStore) Fetch(ctx context.Context, tree string) error {
	err := s.Store.Fetch(ctx, tree)
	if errors.Is(err, lfs.ErrNotInstalled) {
		return cannotStart(noLFS, "")
	}
	return cannotUse(ctx, err, "A file's content cannot be fetched from Git LFS. Check that it was pushed, and the account's LFS quota.", "")
}

// uploadCommit sends the LFS objects of a commit's changes. It fails if the commit points to one that nobody has.
func (s *store) uploadCommit(ctx context.Context, tree string, changes []git.Change) error {
	err := s.lfs.Store.Fetch(ctx, tree)
	if err == nil {
		err = s.lfs.Upload(ctx, changes)
	}
	return s.refusedByLFS(ctx, err)
}

// uploadPatches sends the LFS objects of the patches that rec has gained, so that they outlive this worker's disk.
func (s *store) uploadPatches(ctx context.Context, rec *record.Record) error {
	const maxPatch = 64 << 20
	for name, object := range rec.Files {
		if s.lfs == nil || path.Ext(name) != ".patch" || s.rec != nil && s.rec.Files[name] == object {
			continue
		}
		patch, err := s.repo.ReadBlob(object, maxPatch)
		if err == nil {
			err = s.refusedByLFS(ctx, s.lfs.UploadPatch(ctx, patch))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refusedByLFS takes a failed transfer for a refusal, unless git cannot reach the server either.
func (s *store) refusedByLFS(ctx context.Context, err error) error {
	if stop, ok := errors.AsType[halted](err); ok {
		return &record.RefusedError{Reason: stop.Message, Output: stop.Output}
	}
	if errors.Is(err, lfs.ErrNotInstalled) {
		return &record.RefusedError{Reason: noLFS}
	}
	if !worthRetrying(err) {
		return err
	}
	if _, outage := s.remote.lookup(ctx, s.repo, s.ref); outage != nil {
		return err
	}
	return &record.RefusedError{
		Reason: "Git LFS did not take the change's files, or lacks one that it points to. Check the account's LFS quota.", Output: err.Error(),
	}
}
