package run

import (
	"context"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/run/store"
	"ralph/internal/text/redact"
)

// followUps adds work to a run for what happens to its pull request: reviews, failed CI and conflicts.
type followUps struct {
	hub      *app.Repo
	self     app.Identity
	store    *store.Store
	inbox    *inbox.Inbox
	redactor *redact.Redactor
}

// apply turns failed CI and conflicts into stories.
func (u *followUps) apply(ctx context.Context, gh hubstate.State) error {
	if gh.Pull == nil || gh.Halt() != nil {
		return nil
	}
	if err := u.recordCIResults(ctx); err != nil {
		return err
	}
	if err := u.closeCheckStories(ctx, *gh.Pull); err != nil || !u.store.Record().WorkIsDone() {
		return err
	}
	if request := u.store.Record().State.Request; request.Update || request.Unread || request.Unlisted && request.Epic != nil {
		// It was asked for while a worker was past the point where it merges and reads the stories.
		return u.store.Update(ctx, func(rec *record.Record) error {
			reopen(rec)
			return nil
		})
	}
	if gh.Pull.Conflicts && !handled(u.store.Record(), "conflict:"+gh.Pull.HeadSHA) {
		return applyOnce(ctx, u.store, "conflict:"+gh.Pull.HeadSHA, askForMerge)
	}
	return u.applyCI(ctx, *gh.Pull)
}

// askForMerge has the next worker merge the base branch in.
func askForMerge(rec *record.Record) error {
	rec.State.Request.Update = true
	reopen(rec)
	return nil
}

// reopen gives a run work again. CI is judged anew once that is done.
func reopen(rec *record.Record) {
	if rec.State.HaltedFor(record.HaltChecks) {
		rec.State.LiftHalt()
	}
	rec.State.Unfinish()
}
