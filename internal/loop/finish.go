package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/check/runner"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
)

// finisher ends a run that has no story left.
type finisher struct{ *shared }

// finish gates a clean checkout of the tip. The run is then finished, or has a BUG story for what failed.
func (f finisher) finish(ctx context.Context, rec *record.Record, tip string) error {
	lost, err := f.lostStories(ctx, rec, tip)
	if err != nil {
		return err
	}
	tests := check.Acceptance{ByStory: rec.AcceptanceKept(), Objects: rec.Files}
	finish, err := f.checkClean(ctx, rec, tip, tests)
	var failed *check.Failure
	if err != nil && !errors.As(err, &failed) {
		return err
	}
	if failed == nil && f.MayFinish != nil {
		if halt, err := f.MayFinish(ctx, rec, tip); halt != nil {
			return &pause{*halt}
		} else if err != nil {
			return err
		}
	}
	var bug string
	err = f.recorder.update(ctx, func(tx *record.Tx) error {
		if tx.State.Halt != nil {
			return errHalted
		}
		if tx.Tip != tip || tx.Next() != "" || tx.State.Finish != nil {
			return errMoved
		}
		tx.State.Branch.Head = tip
		tx.State.Health.ResetCrashes()
		tx.SetAcceptance(tests.ByStory)
		if failed != nil {
			var err error
			bug, err = f.fileFinalBug(tx.Record, failed, tests)
			return err
		}
		tx.Finish(finish, lost)
		if ids := tx.Unconfirmed(); len(ids) > 0 {
			f.recorder.halt(tx.Record, record.Halt{
				Reason:  record.HaltUnconfirmed,
				Message: fmt.Sprintf("Ralph could not confirm %s by any check of its own, so a person must look.", strings.Join(cut.List(ids, maxListed), ", ")),
			})
		}
		return nil
	})
	if errors.Is(err, errMoved) {
		return nil
	}
	if err == nil && bug != "" {
		f.emit(event.Event{Kind: event.BugFiled, Step: event.Final, Text: bug})
		// The lanes may hold the files that hid the failure, so the BUG story gets a new one.
		f.checkouts.closeIdle()
	}
	return err
}

func (f finisher) fileFinalBug(rec *record.Record, failed *check.Failure, tests check.Acceptance) (string, error) {
	output := f.Redactor.String(failed.Output)
	if rounds := rec.State.Allowance.FinalRounds; rounds >= f.Config.Review.MaxRounds {
		message := fmt.Sprintf("A clean checkout still fails after %d BUG stories (`review.max_rounds`). %s", rounds, failed.Reason)
		return "", paused(record.HaltBlocked, message, output)
	}
	story := prd.Story{
		Title: "Make a clean checkout pass",
		Description: "A fresh checkout of the branch, with empty caches, does not work. " +
			"Look for a file that is needed but ignored or uncommitted, and for a dependency that is not declared.",
		Criteria: []string{"The cause of this failure on a clean checkout is removed. " + failed.Reason},
	}
	if failing := tests.Failing(); len(failing) > 0 {
		story = prd.Story{
			Title: "Pass the acceptance tests again", Description: "These criteria of earlier stories held, and no longer do on the finished branch.",
			Criteria: (&record.Acceptance{Tests: failing}).Defects(),
		}
	}
	return rec.AddBug(story, record.Story{Origin: record.FromFinal, Feedback: failed.Reason + "\n\n" + output}), nil
}

// checkClean returns the evidence for a finished run, or a *check.Failure. It updates the outcomes of the tests.
func (f finisher) checkClean(ctx context.Context, rec *record.Record, tip string, tests check.Acceptance) (*record.Finish, error) {
	in, err := f.wholeChange(ctx, rec, tip)
	if err != nil {
		return nil, err
	}
	checks := check.WithoutGates()
	in.Acceptance = tests
	if len(in.Plan.Gates)+len(runner.Usable(in.Plan, in.Baseline).Setup) > 0 {
		f.emit(event.Event{Kind: event.StepStarted, Step: event.Final})
		if in.Runner, err = f.checkouts.openClean(ctx, tip); err != nil {
			return nil, err
		}
		defer in.Runner.Close()
		checks = check.Final(!isOneStory(rec, tip))
	}
	found, err := check.Run(ctx, in, checks...)
	if failed, ok := errors.AsType[*check.Failure](err); ok && in.Runner != nil {
		// Each story has passed these gates, so no session could help.
		if killed := gate.Killed(found.Gates); killed != nil {
			err = killedPause(killed, "on a clean checkout of the finished branch")
		}
		err = cmp.Or(diskFault(in.Runner.Site, failed.Output), err)
	}
	f.passed.Put(in.After, found.Gates)
	return &record.Finish{Head: tip, At: time.Now().UTC(), Gates: found.Gates, Reading: found.Reading, Notes: found.Notes, Unrun: found.Unrun}, err
}

// wholeChange returns the branch's change to its base, with all that the checks need but a Runner.
func (f finisher) wholeChange(ctx context.Context, rec *record.Record, tip string) (in check.Input, err error) {
	in = check.Input{
		Config: f.Config, Repo: f.Repo, Redactor: f.Redactor, Baseline: rec.State.Baseline, AllGates: true, Owned: f.Owned, Reports: f.reports,
		OnGate: f.gateEnded(event.Event{Step: event.Final}),
		OnStep: func(step check.Step) {
			if step == check.StepProbe {
				f.emit(event.Event{Kind: event.StepStarted, Step: event.Probe})
			}
		},
	}
	if in.Before, err = f.Repo.TreeOf(rec.State.Branch.Start); err != nil {
		return in, err
	}
	if in.After, err = f.Repo.TreeOf(tip); err != nil {
		return in, err
	}
	if in.Changes, err = f.Repo.Changes(ctx, in.Before, in.After); err != nil {
		return in, err
	}
	in.Plan, in.Refactored = f.plans.ofBranch(ctx, in.After).Plan, f.refactored(ctx, rec)
	return in, nil
}

// isOneStory reports whether the branch's one story commit is its tip, so that the story's checks saw the whole change.
func isOneStory(rec *record.Record, tip string) bool {
	commits, atTip := 0, false
	for _, s := range rec.State.Stories {
		commits, atTip = commits+s.Commits, atTip || s.Result != nil && s.Result.Commit == tip
	}
	return commits == 1 && atTip
}

// refactored reports the files that no story changed but a refactoring. It is nil when there is none.
func (f finisher) refactored(ctx context.Context, rec *record.Record) func(path string, line int) bool {
	if !slices.ContainsFunc(rec.PRD.Stories, func(s prd.Story) bool { return s.ExpectedType() == prd.Refactor }) {
		return nil
	}
	kept, changed := map[string]bool{}, map[string]bool{}
	for _, s := range rec.State.Stories {
		if s.Result == nil || s.Result.Commit == "" || s.Merge != "" {
			continue
		}
		parent, err := f.Repo.Resolve(s.Result.Commit + "^")
		if err != nil {
			return nil
		}
		changes, err := f.Repo.Changes(ctx, parent, s.Result.Commit)
		if err != nil {
			return nil // history was rewritten, so every line is probed
		}
		for _, c := range changes {
			if s.Result.Type == prd.Refactor {
				kept[c.Path] = true
			} else {
				changed[c.Path] = true
			}
		}
	}
	return func(path string, _ int) bool { return kept[path] && !changed[path] }
}
