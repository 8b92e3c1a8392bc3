package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ralph/internal/check"
	"ralph/internal/check/mutation"
	"ralph/internal/check/proof"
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
	finish, err := f.checkClean(ctx, rec, tip)
	var failed *check.Failure
	if err != nil && !errors.As(err, &failed) {
		return err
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
		if failed != nil {
			var err error
			bug, err = f.fileFinalBug(tx.Record, failed)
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

func (f finisher) fileFinalBug(rec *record.Record, failed *check.Failure) (string, error) {
	output := f.Redactor.String(failed.Output)
	if rounds := rec.State.Allowance.FinalRounds; rounds >= f.Config.Review.MaxRounds {
		message := fmt.Sprintf("A clean checkout still fails after %d BUG stories (`review.max_rounds`). %s", rounds, failed.Reason)
		return "", paused(record.HaltBlocked, message, output)
	}
	id := rec.AddBug(prd.Story{
		Title: "Make a clean checkout pass",
		Description: "A fresh checkout of the branch, with empty caches, does not work. " +
			"Look for a file that is needed but ignored or uncommitted, and for a dependency that is not declared.",
		Criteria: []string{"The cause of this failure on a clean checkout is removed. " + failed.Reason},
	}, record.Story{Origin: record.FromFinal, Feedback: failed.Reason + "\n\n" + output})
	return id, nil
}

// checkClean returns the evidence for a finished run, or a *check.Failure.
func (f finisher) checkClean(ctx context.Context, rec *record.Record, tip string) (*record.Finish, error) {
	tree, err := f.Repo.TreeOf(tip)
	if err != nil {
		return nil, err
	}
	finish := &record.Finish{Head: tip}
	plan := runner.Usable(f.plans.ofBranch(ctx, tree).Plan, rec.State.Baseline)
	input := mutation.Input{Head: f.Repo.Tree(tree), Guards: f.Config.Guards, Owned: f.Owned, Budget: f.Config.Limits.ProbeTimeout}
	if len(plan.Gates)+len(plan.Setup) > 0 {
		f.emit(event.Event{Kind: event.StepStarted, Step: event.Final})
		clean, err := f.checkouts.openClean(ctx, tip)
		if err != nil {
			return nil, err
		}
		defer clean.Close()
		if _, err := clean.Prepare(ctx, plan, tree); err != nil {
			return nil, check.CommandFailure(err)
		}
		gates := clean.Runnable(plan.Gates, rec.State.Baseline)
		results, err := clean.Run(ctx, gates, tree, f.gateEnded(event.Event{Step: event.Final}))
		if err != nil {
			return nil, err
		}
		finish.Gates = results.Gates
		f.passed.Put(tree, finish.Gates)
		if err := check.GateFailure(finish.Gates); err != nil {
			return nil, err
		}
		for _, g := range finish.Gates {
			input.GateTime += time.Duration(g.Seconds * float64(time.Second))
		}
		if tests := proof.TestGates(gates, finish.Gates); len(tests) > 0 {
			input.Try = (&proof.Trials{Repo: f.Repo, Runner: clean, After: tree, Gates: tests}).Mutant
		}
	}
	if input.Patch, err = f.Repo.Patch(ctx, rec.State.Branch.Start, tip, 0, maxPatch); err != nil {
		return nil, err
	}
	if input.Try != nil && input.Budget > 0 {
		f.emit(event.Event{Kind: event.StepStarted, Step: event.Probe})
	}
	finish.Reading, err = mutation.Run(ctx, input)
	finish.At = time.Now().UTC()
	return finish, err
}
