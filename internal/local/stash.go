package local

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/git"
)

// stash is an entry of `git stash list`.
type stash struct {
	Commit  string `json:"commit"`
	Message string `json:"message"`
}

// stashes keeps the user's stashes from a session: with nothing to stash, `git stash; git stash pop` takes theirs.
type stashes struct {
	repo *Repo
	// journal holds the list as it was last seen.
	journal *journal
	// watching is set while sessions work in the user's checkout.
	watching bool
	notify   func(string)
}

// list returns the newest first.
func (s *stashes) list(ctx context.Context) (found []stash, err error) {
	if top, err := s.repo.user.Resolve("refs/stash"); err != nil || top == "" {
		return nil, err
	}
	out, err := s.repo.user.Run(ctx, gitCall("log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%H %gs", "refs/stash", "--"))
	for _, entry := range out.Fields() {
		commit, message, _ := strings.Cut(entry, " ")
		found = append(found, stash{commit, message})
	}
	return found, err
}

// restore puts back the stashes that have gone since its last call, and returns their commits.
func (s *stashes) restore(ctx context.Context) (restored []string, err error) {
	if !s.watching && len(s.journal.Stashes) == 0 {
		return nil, nil
	}
	now, err := s.list(ctx)
	if err != nil {
		return nil, err
	}
	for _, old := range slices.Backward(s.journal.Stashes) {
		listed := slices.ContainsFunc(now, func(other stash) bool { return other.Commit == old.Commit })
		if id, _ := s.repo.user.Resolve(old.Commit); listed || id == "" {
			continue
		}
		if _, err := s.repo.user.Run(ctx, git.Call{Args: []string{"update-ref", "--create-reflog", "-m", old.Message, "refs/stash", old.Commit}}); err != nil {
			return nil, fmt.Errorf("putting back the stash %s: %w", old.Commit, err)
		}
		s.notify(fmt.Sprintf("Your stash %q was popped or dropped during the run, and is back in `git stash list`.", old.Message))
		now, restored = slices.Insert(now, 0, old), append(restored, old.Commit)
	}
	if !s.watching || slices.Equal(now, s.journal.Stashes) {
		return restored, nil
	}
	s.journal.Stashes = now
	return restored, s.repo.journal.write(*s.journal)
}
