package store

import (
	"context"
	"errors"
	"path"

	"ralph/internal/git"
	"ralph/internal/git/lfs"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/remote"
)

// uploadCommit sends the LFS objects of a commit's changes. It fails if the commit points to one that nobody has.
func (s *Store) uploadCommit(ctx context.Context, tree string, changes []git.Change) error {
	err := s.LFS.Store.Fetch(ctx, tree)
	if err == nil {
		err = s.LFS.Upload(ctx, changes)
	}
	return s.refusedByLFS(ctx, err)
}

// uploadPatches sends the LFS objects of the patches that rec has gained, so that they outlive this worker's disk.
func (s *Store) uploadPatches(ctx context.Context, rec *record.Record) error {
	const maxPatch = 64 << 20
	for name, object := range rec.Files {
		if s.LFS == nil || path.Ext(name) != ".patch" || s.rec != nil && s.rec.Files[name] == object {
			continue
		}
		patch, err := s.Repo.ReadBlob(object, maxPatch)
		if err == nil {
			err = s.refusedByLFS(ctx, s.LFS.UploadPatch(ctx, patch))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// refusedByLFS takes a failed transfer for a refusal, unless git cannot reach the server either.
func (s *Store) refusedByLFS(ctx context.Context, err error) error {
	if stop, ok := errors.AsType[halt.Error](err); ok {
		return &record.RefusedError{Reason: stop.Message, Output: stop.Output}
	}
	if errors.Is(err, lfs.ErrNotInstalled) {
		return &record.RefusedError{Reason: remote.NoLFS}
	}
	if !remote.WorthRetrying(err) {
		return err
	}
	if _, outage := s.Remote.Lookup(ctx, s.Repo, s.Ref); outage != nil {
		return err
	}
	return &record.RefusedError{
		Reason: "Git LFS did not take the change's files, or lacks one that it points to. Check the account's LFS quota.", Output: err.Error(),
	}
}
