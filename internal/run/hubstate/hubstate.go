// Package hubstate reads a run's present state on GitHub, and says which of GitHub's errors can be ignored.
package hubstate

import (
	"context"
	"errors"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/trigger"
)

// State is a run's issue and pull request as they are now.
type State struct {
	Issue app.Issue
	// Pull is nil until there is one.
	Pull *app.Pull
}

// CommentCounts counts the comments on the issue and on the pull request. It is nil if the server does not say.
func (gh State) CommentCounts() *[2]int {
	if gh.Issue.Comments == nil || gh.Pull == nil || gh.Pull.Comments == nil {
		return nil
	}
	return &[2]int{*gh.Issue.Comments, *gh.Pull.Comments}
}

// Fetch reads an issue and, if rec names one, its pull request. A deleted issue counts as closed.
func Fetch(ctx context.Context, hub *app.Repo, number int, rec *record.Record) (State, error) {
	issue, err := hub.Issue(ctx, number)
	if err != nil && !errors.Is(err, app.ErrNotFound) {
		return State{}, err
	}
	gh := State{Issue: issue}
	if rec != nil && rec.State.Request.PullRequest != 0 {
		pull, err := hub.Pull(ctx, rec.State.Request.PullRequest)
		if err != nil {
			return State{}, err
		}
		gh.Pull = &pull
	}
	return gh, nil
}

// Halt returns why no more work may be done, if people have closed, merged or unlabelled the run. Otherwise it is nil.
func (gh State) Halt() *record.Halt {
	switch {
	case gh.Pull != nil && gh.Pull.Merged:
		return halt.New(record.HaltMerged, "The pull request was merged. Open a new issue for what is left.")
	case gh.Pull != nil && !gh.Pull.Open:
		return halt.New(record.HaltClosed, "The pull request is closed. Reopen it to go on.")
	case !gh.Issue.Open:
		return halt.New(record.HaltClosed, "The issue is closed. Reopen it to go on.")
	case !HasLabel(gh.Issue, trigger.Label):
		return halt.New(record.HaltUnlabelled, "The issue does not have the `ralph` label. Put it on to go on.")
	default:
		return nil
	}
}
