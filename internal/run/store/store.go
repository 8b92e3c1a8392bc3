// Package store keeps a run's record and branch on GitHub, and pushes the two together or not at all.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ralph/app"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/remote"
)

const (
	// landTries spans about five minutes. Giving up on a commit means paying for its session again.
	landTries   = 24
	pushTimeout = 10 * time.Minute
)

// ErrBranchExists means that a save would have created a branch which is there already.
var ErrBranchExists = errors.New("the branch exists already")

// ErrRestarted means that the record is now another run's.
var ErrRestarted = errors.New("the run was started afresh")

// Store is a run's record and branch on GitHub. Only Latest, Record, RecordRef, FellBack and CreatedRecord may be
// called while another method runs.
type Store struct {
	// Repo is the worker's own copy of the repository, and Ref names the record.
	Repo   *git.Repo
	Remote remote.Repo
	Ref    string
	// Fallback, if set, takes the place of Ref where GitHub refuses to create that.
	Fallback string
	Author   git.Identity
	// LFS must be set before the first commit.
	LFS *remote.LFS

	// branch is nil unless AttachBranch has been called.
	branch        *branch
	createdRecord atomic.Bool
	fellBack      atomic.Bool
	// pinned is when the one run that may be loaded started. It is zero when any may be.
	pinned time.Time

	mu sync.Mutex
	// rec is what commit holds; nil when there is no record yet.
	rec    *record.Record
	commit string
}

// Fence is asked before the branch moves. It returns why it may not, or nil.
type Fence func(context.Context, *record.Record) (*record.Halt, error)

// branch is the part of a store that only the worker that drives a run needs.
type branch struct {
	// tip is "" for a branch that is gone, and until it has been fetched.
	tip     string
	fetched bool
	fence   Fence
	// fenced is a halt that the fence found and that is not saved yet.
	fenced *record.Halt
	signed bool
}

// AttachBranch makes every fetch and save include the run's branch. Only the worker that drives the run calls it.
func (s *Store) AttachBranch(fence Fence) { s.branch = &branch{fence: fence} }

// Pin makes Load fail with ErrRestarted once another run has taken the place of the present one.
func (s *Store) Pin() { s.pinned = s.rec.State.Started }

// DetachBranch makes the store read and write the record alone again.
func (s *Store) DetachBranch() { s.branch = nil }

// SignCommits says whether the attached branch takes only signed commits.
func (s *Store) SignCommits(signed bool) { s.branch.signed = signed }

// Tip returns the attached branch's commit as last seen, or "" if there is no such branch.
func (s *Store) Tip() string { return s.branch.tip }

// CreatedRecord reports whether this store made the record's first commit.
func (s *Store) CreatedRecord() bool { return s.createdRecord.Load() }

// Record returns the record as last seen, for reading only. It is nil if the issue has none.
func (s *Store) Record() *record.Record {
	rec, _ := s.Latest()
	return rec
}

// Latest returns the record as last seen, for reading only, and its commit.
func (s *Store) Latest() (*record.Record, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rec, s.commit
}

func (s *Store) set(rec *record.Record, commit string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rec, s.commit = rec, commit
}

// Fetch reads the record and the branch from GitHub.
func (s *Store) Fetch(ctx context.Context) error { return s.fetchWith(ctx, s.Remote.Fetch) }

func (s *Store) fetchWith(ctx context.Context, fetch func(context.Context, *git.Repo, ...string) ([]string, error)) error {
	// One fetch gets both, so that they match. The branch's name is in the record, so learning it takes another fetch.
	for range 3 {
		refs := []string{s.Ref}
		if name := s.branchName(); name != "" {
			refs = append(refs, remote.BranchRef(name))
		}
		ids, err := s.fetchEither(ctx, fetch, refs)
		if err != nil {
			return fmt.Errorf("fetching %s: %w", s.Ref, err)
		}
		if err := s.read(ids[0]); err != nil {
			return err
		}
		name := s.branchName()
		if name == "" {
			return nil
		}
		if i := slices.Index(refs, remote.BranchRef(name)); i > 0 {
			s.branch.tip, s.branch.fetched = ids[i], true
			return nil
		}
	}
	return fmt.Errorf("fetching %s: %w", s.Ref, record.ErrStale)
}

func (s *Store) branchName() string {
	if s.branch == nil || s.rec == nil {
		return ""
	}
	return s.rec.State.Branch.Name
}

func (s *Store) read(commit string) error {
	if commit == s.commit {
		return nil
	}
	if commit == "" {
		s.set(nil, "")
		return nil
	}
	rec, err := record.Read(s.Repo, commit)
	if err == nil && rec.State.Request == nil {
		err = errors.New("it is not the record of an issue")
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.Ref, err)
	}
	s.set(rec, commit)
	return nil
}

// Load implements loop.Store.
func (s *Store) Load(context.Context) (*record.Record, string, error) {
	if s.rec == nil {
		return nil, "", fmt.Errorf("%s has been deleted", s.Ref)
	}
	if !s.pinned.IsZero() && !s.pinned.Equal(s.rec.State.Started) {
		return nil, "", ErrRestarted
	}
	rec := s.rec.Clone()
	if s.branch == nil {
		return rec, "", nil
	}
	if rec.Phase() == record.Running {
		rec.State.HaltWith(s.branch.fenced)
		if name := s.branchName(); name != "" && s.branch.fetched && s.branch.tip == "" && rec.State.Halt == nil {
			rec.State.HaltWith(halt.New(record.HaltClosed, fmt.Sprintf("The branch `%s` was deleted. Restore it to go on.", name)))
		}
	}
	return rec, s.branch.tip, nil
}

// Save implements loop.Store.
func (s *Store) Save(ctx context.Context, rec *record.Record, tip string) error {
	var updates []git.Update
	if s.branch != nil && tip != "" {
		if err := s.passFence(ctx, rec, tip); err != nil {
			return err
		}
		// The branch is pushed even when it has not moved, so that a person's push to it makes this one fail.
		updates = append(updates, git.Update{Ref: remote.BranchRef(rec.State.Branch.Name), Old: s.branch.tip, New: tip})
	}
	if err := s.uploadPatches(ctx, rec); err != nil {
		return err
	}
	tree, err := rec.Write(ctx, s.Repo)
	if err != nil {
		return err
	}
	// The random line tells this save from an identical one by another worker.
	c := git.Commit{Tree: tree, Author: s.Author, Message: fmt.Sprintf("Record the run as %s\n\nSave: %s\n", rec.Phase(), rand.Text())}
	if s.commit != "" {
		c.Parents = []string{s.commit}
	}
	commit, err := s.Repo.Commit(ctx, c)
	if err != nil {
		return err
	}
	err = s.push(ctx, rec, tip, append(updates, git.Update{Ref: s.RecordRef(), Old: s.commit, New: commit}))
	if len(c.Parents) == 0 && len(updates) == 0 {
		err = s.fallBack(ctx, rec, commit, err)
	}
	if err == nil && len(c.Parents) == 0 {
		s.createdRecord.Store(true)
	}
	return err
}

// passFence asks the fence whether the branch may move to tip. If not, it returns record.ErrStale, and the next Load
// shows the halt.
func (s *Store) passFence(ctx context.Context, rec *record.Record, tip string) (err error) {
	if tip == s.branch.tip || s.branch.tip == "" {
		return nil
	}
	for try := 1; ; try++ {
		if s.branch.fenced, err = s.branch.fence(ctx, rec); s.branch.fenced != nil {
			return record.ErrStale
		}
		if err == nil || remote.IsPermanent(err) || try == landTries {
			return err
		}
		if limited, ok := errors.AsType[*app.RateLimitError](err); ok {
			_ = remote.Sleep(ctx, time.Until(limited.Until)) // BackOff sees a cancellation
		}
		if err := remote.BackOff(ctx, try); err != nil {
			return err
		}
	}
}

// push sends the updates, of which the record's is the last.
func (s *Store) push(ctx context.Context, rec *record.Record, tip string, updates []git.Update) error {
	ours, tries := updates[len(updates)-1], remote.Tries
	if s.branch != nil {
		tries = landTries
	}
	// Cutting a push short would leave it unknown whether it took effect.
	uncancelled, cancel := context.WithTimeout(context.WithoutCancel(ctx), pushTimeout)
	defer cancel()
	for try := 1; ctx.Err() == nil; try++ {
		err := s.Remote.Once(uncancelled, func(server git.Remote) error { return s.Repo.Push(uncancelled, server, updates...) })
		if err == nil {
			s.set(rec, ours.New)
			if s.branch != nil {
				s.branch.tip, s.branch.fenced = tip, nil
			}
			return nil
		}
		landed, unknown := s.recheck(uncancelled, updates)
		if landed || errors.Is(unknown, record.ErrStale) || remote.IsPermanent(unknown) {
			return unknown
		}
		if errors.Is(err, git.ErrStale) && unknown == nil && len(updates) > 1 && updates[0].Old == "" {
			return ErrBranchExists
		}
		// A passing fault of the server can look like a refusal, so the first one is tried again.
		if rejected, ok := errors.AsType[*git.RejectedError](err); ok && unknown == nil && try > 1 {
			return s.refused(rejected)
		}
		if try == tries || try >= remote.Tries && git.Unauthorised(err) {
			return err
		}
		_ = remote.BackOff(ctx, try) // the loop's condition sees a cancellation
	}
	return context.Cause(ctx)
}

// recheck finds out what became of a push that failed: it may have landed after all, or lost a race.
func (s *Store) recheck(ctx context.Context, updates []git.Update) (landed bool, err error) {
	if err := s.fetchWith(ctx, s.Remote.FetchOnce); err != nil {
		return false, err
	}
	ours := updates[len(updates)-1]
	if s.commit != ours.Old && s.commit != "" {
		if landed, err := s.Repo.IsAncestor(ctx, ours.New, s.commit); landed || err != nil {
			return landed, err
		}
	}
	if s.commit != ours.Old || len(updates) > 1 && s.branch.tip != updates[0].Old {
		return false, record.ErrStale
	}
	return false, nil
}

// Update applies change to the latest record, or to a blank one, and saves it.
// When someone else has saved first, it applies change again.
func (s *Store) Update(ctx context.Context, change func(*record.Record) error) error {
	_, err := record.Update(ctx, orBlank{s}, func(tx *record.Tx) error { return change(tx.Record) })
	return err
}

// orBlank is a store that loads a blank record where none has been saved yet.
type orBlank struct{ *Store }

func (s orBlank) Load(ctx context.Context) (*record.Record, string, error) {
	if s.rec == nil && s.branch == nil {
		return &record.Record{State: record.State{Started: time.Now().UTC(), Request: &record.Request{}}}, "", nil
	}
	return s.Store.Load(ctx)
}
