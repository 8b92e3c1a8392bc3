package run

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
)

const (
	pushTimeout = 10 * time.Minute
)

// store is the record and the branch on GitHub. Only latest may be called while another method runs.
type store struct {
	repo   *git.Repo
	remote remote
	ref    string
	author git.Identity
	// branch is nil on a visit that leaves the branch alone.
	branch *branch
	// lfs is nil until the base has been read.
	lfs *lfsStore
	// founder is set once this store has made the record's first commit.
	founder atomic.Bool

	mu sync.Mutex
	// rec is what commit holds; nil when there is no record yet.
	rec    *record.Record
	commit string
}

// branch is the part of a store that only the worker that drives a run needs.
type branch struct {
	tip string
	// fence is asked before the branch moves, and returns why it may not.
	fence func(context.Context, *record.Record) (*record.Halt, error)
	// fenced is a halt that the fence found and that is not saved yet.
	fenced *record.Halt
	signed bool
}

func branchRef(name string) string { return "refs/heads/" + name }

// latest returns the record as last seen, for reading only, and its commit.
func (s *store) latest() (*record.Record, string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rec, s.commit
}

func (s *store) set(rec *record.Record, commit string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rec, s.commit = rec, commit
}

// fetch reads the record and the branch from GitHub.
func (s *store) fetch(ctx context.Context) error { return s.fetchWith(ctx, s.remote.fetch) }

func (s *store) fetchWith(ctx context.Context, fetch func(context.Context, *git.Repo, ...string) ([]string, error)) error {
	// Both come in one fetch, so that they are of one moment. The record names the branch, which may take a second.
	for range 3 {
		refs := []string{s.ref}
		if name := s.branchName(); name != "" {
			refs = append(refs, branchRef(name))
		}
		ids, err := fetch(ctx, s.repo, refs...)
		if err != nil {
			return fmt.Errorf("fetching %s: %w", s.ref, err)
		}
		if err := s.read(ids[0]); err != nil {
			return err
		}
		name := s.branchName()
		if name == "" {
			return nil
		}
		if i := slices.Index(refs, branchRef(name)); i > 0 {
			s.branch.tip = ids[i]
			return nil
		}
	}
	return fmt.Errorf("fetching %s: %w", s.ref, record.ErrStale)
}

func (s *store) branchName() string {
	if s.branch == nil || s.rec == nil {
		return ""
	}
	return s.rec.State.Branch.Name
}

func (s *store) read(commit string) error {
	if commit == s.commit {
		return nil
	}
	if commit == "" {
		s.set(nil, "")
		return nil
	}
	rec, err := record.Read(s.repo, commit)
	if err == nil && rec.State.Request == nil {
		err = errors.New("it is not the record of an issue")
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.ref, err)
	}
	s.set(rec, commit)
	return nil
}

// Load implements loop.Store.
func (s *store) Load(context.Context) (*record.Record, string, error) {
	if s.rec == nil {
		return nil, "", fmt.Errorf("%s has been deleted", s.ref)
	}
	rec := s.rec.Clone()
	if s.branch == nil {
		return rec, "", nil
	}
	if rec.Phase() == record.Running {
		rec.State.HaltWith(s.branch.fenced)
		if name := s.branchName(); name != "" && s.branch.tip == "" && rec.State.Halt == nil {
			rec.State.HaltWith(halt(record.HaltClosed, fmt.Sprintf("The branch `%s` was deleted. Restore it to go on.", name)))
		}
	}
	return rec, s.branch.tip, nil
}

// Save implements loop.Store.
func (s *store) Save(ctx context.Context, rec *record.Record, tip string) error {
	var updates []git.Update
	if s.branch != nil && tip != "" {
		if err := s.passFence(ctx, rec, tip); err != nil {
			return err
		}
		// The branch goes along even when it stays put, which is how a person's push is noticed.
		updates = append(updates, git.Update{Ref: branchRef(rec.State.Branch.Name), Old: s.branch.tip, New: tip})
	}
	if err := s.uploadPatches(ctx, rec); err != nil {
		return err
	}
	tree, err := rec.Write(ctx, s.repo)
	if err != nil {
		return err
	}
	// The random line tells this save from an identical one by another worker.
	c := git.Commit{Tree: tree, Author: s.author, Message: fmt.Sprintf("Record the run as %s\n\nSave: %s\n", rec.Phase(), rand.Text())}
	if s.commit != "" {
		c.Parents = []string{s.commit}
	}
	commit, err := s.repo.Commit(ctx, c)
	if err != nil {
		return err
	}
	err = s.push(ctx, rec, tip, append(updates, git.Update{Ref: s.ref, Old: s.commit, New: commit}))
	if err == nil && len(c.Parents) == 0 {
		s.founder.Store(true)
	}
	return err
}

func (s *store) passFence(ctx context.Context, rec *record.Record, tip string) (err error) {
	if tip == s.branch.tip || s.branch.tip == "" {
		return nil
	}
	for try := 1; ; try++ {
		if s.branch.fenced, err = s.branch.fence(ctx, rec); s.branch.fenced != nil {
			return record.ErrStale
		}
		if err == nil || refusedForGood(err) || try == landTries {
			return err
		}
		if limited, ok := errors.AsType[*app.RateLimitError](err); ok {
			_ = sleep(ctx, time.Until(limited.Until)) // backOff sees a cancellation
		}
		if err := backOff(ctx, try); err != nil {
			return err
		}
	}
}

// push sends the updates, of which the record's is the last.
func (s *store) push(ctx context.Context, rec *record.Record, tip string, updates []git.Update) error {
	ours, tries := updates[len(updates)-1], gitTries
	if s.branch != nil {
		tries = landTries
	}
	// Cutting a push short would leave it unknown whether it took effect.
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), pushTimeout)
	defer cancel()
	for try := 1; ctx.Err() == nil; try++ {
		err := s.remote.once(steady, func(remote git.Remote) error { return s.repo.Push(steady, remote, updates...) })
		if err == nil {
			s.set(rec, ours.New)
			if s.branch != nil {
				s.branch.tip, s.branch.fenced = tip, nil
			}
			return nil
		}
		landed, unknown := s.recheck(steady, updates)
		if landed || errors.Is(unknown, record.ErrStale) || refusedForGood(unknown) {
			return unknown
		}
		// A server's hiccup can look like a refusal, so it takes two.
		if rejected, ok := errors.AsType[*git.RejectedError](err); ok && unknown == nil && try > 1 {
			return s.refused(rejected)
		}
		if try == tries || try >= gitTries && git.Unauthorised(err) {
			return err
		}
		_ = backOff(ctx, try) // the loop's condition sees a cancellation
	}
	return context.Cause(ctx)
}

// recheck finds out what became of a push that failed: it may have landed after all, or lost a race.
func (s *store) recheck(ctx context.Context, updates []git.Update) (landed bool, err error) {
	if err := s.fetchWith(ctx, s.remote.fetchOnce); err != nil {
		return false, err
	}
	ours := updates[len(updates)-1]
	if s.commit != ours.Old && s.commit != "" {
		if landed, err := s.repo.IsAncestor(ctx, ours.New, s.commit); landed || err != nil {
			return landed, err
		}
	}
	if s.commit != ours.Old || len(updates) > 1 && s.branch.tip != updates[0].Old {
		return false, record.ErrStale
	}
	return false, nil
}

func (s *store) refused(rejected *git.RejectedError) error {
	reason := "GitHub refused the push to the branch. Check the repository's rules, and let the App bypass them for Ralph's branches."
	if len(rejected.Refs) == 1 && rejected.Refs[0] == s.ref {
		reason = fmt.Sprintf("GitHub refused the push of the run's record, `%s`. The operator can set `RALPH_RECORD_PREFIX` "+
			"to a prefix that it accepts, such as `refs/heads/ralph-records/`.", s.ref)
	}
	return &record.RefusedError{Reason: reason, Output: rejected.Reason}
}

// update applies change to the latest record, or to a blank one, and saves it.
// When someone else has saved first, it applies change again.
func (s *store) update(ctx context.Context, change func(*record.Record) error) error {
	_, err := record.Update(ctx, orBlank{s}, func(tx *record.Tx) error { return change(tx.Record) })
	return err
}

// orBlank is a store that loads a blank record where none has been saved yet.
type orBlank struct{ *store }

func (s orBlank) Load(ctx context.Context) (*record.Record, string, error) {
	if s.rec == nil && s.branch == nil {
		return &record.Record{State: record.State{Started: time.Now().UTC(), Request: &record.Request{}}}, "", nil
	}
	return s.store.Load(ctx)
}
