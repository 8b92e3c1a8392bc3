package run

import (
	"context"
	"slices"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/redci"
	"ralph/internal/run/remote"
)

// applyCI records what the checks say of a run whose work is done. It may get a BUG story, come to need a person, or
// need one no longer.
func (u *followUps) applyCI(ctx context.Context, pull app.Pull) error {
	seen := u.store.Record()
	judge := redci.Judge{Hub: u.hub, Redactor: u.redactor, Record: seen, Pull: pull, Config: u.inbox.Config}
	verdict, err := judge.Decide(ctx)
	if err != nil || len(verdict.Checks) == 0 && verdict.CI.Equal(seen.State.CI) && verdict.Halt == seen.State.Halt {
		return hubstate.Optional(err)
	}
	if current, err := u.isTip(ctx, pull); err != nil || !current {
		return err
	}
	return u.store.Update(ctx, func(rec *record.Record) error {
		if !rec.WorkIsDone() || !rec.State.Finish.At.Equal(seen.State.Finish.At) {
			return record.ErrUnchanged
		}
		if rec.NoteCI(verdict.CI, verdict.Halt); len(verdict.Checks) > 0 {
			rec.AddBug(verdict.Story, record.Story{Origin: record.FromCI, Checks: verdict.Checks})
		}
		return nil
	})
}

// isTip tells a person's later push from GitHub's stale view of the pull request.
func (u *followUps) isTip(ctx context.Context, pull app.Pull) (bool, error) {
	tip, err := u.store.Remote.Lookup(ctx, u.store.Repo, remote.BranchRef(u.store.Record().State.Branch.Name))
	return tip == pull.HeadSHA, err
}

// closeCheckStories ends the stories whose checks have turned green, or are now ignored.
func (u *followUps) closeCheckStories(ctx context.Context, pull app.Pull) error {
	seen := u.store.Record()
	if len(seen.ClosableCheckStories()) == 0 {
		return nil
	}
	ci, err := u.hub.CI(ctx, pull.HeadSHA)
	if err != nil {
		return err
	}
	cfg, err := u.inbox.Config(ctx)
	if err != nil {
		return err
	}
	closures := map[string]record.Closure{}
	for _, id := range seen.ClosableCheckStories() {
		switch left := slices.DeleteFunc(slices.Clone(seen.ChecksOf(id)), cfg.CI.Ignores); {
		case len(left) == 0:
			closures[id] = record.ClosedIgnored
		case !slices.ContainsFunc(left, func(name string) bool { return ci.Results[name] != app.CheckPassed }):
			closures[id] = record.ClosedGreen
		}
	}
	if len(closures) == 0 {
		return nil
	}
	if current, err := u.isTip(ctx, pull); err != nil || !current {
		return err
	}
	return u.store.Update(ctx, func(rec *record.Record) error {
		err := record.ErrUnchanged
		for _, id := range rec.ClosableCheckStories() {
			if why := closures[id]; why != "" {
				rec.CloseCheckStory(id, why)
				err = nil
			}
		}
		return err
	})
}
