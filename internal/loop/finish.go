package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"ralph/internal/check/gate"
	"ralph/internal/check/mutation"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// finish gates a clean checkout of the tip. The run is then finished, or has a BUG story for what failed.
func (l *loop) finish(ctx context.Context, rec *record.Record, tip string) error {
	lost, err := l.lostStories(ctx, rec, tip)
	if err != nil {
		return err
	}
	finish, err := l.checkClean(ctx, rec, tip)
	var failed *failure
	if err != nil && !errors.As(err, &failed) {
		return err
	}
	var bug string
	err = l.update(ctx, func(tx *record.Tx) error {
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
			bug, err = l.fileFinalBug(tx.Record, failed)
			return err
		}
		tx.Finish(finish, lost)
		if ids := tx.Unconfirmed(); len(ids) > 0 {
			tx.State.HaltWith(l.stamp(record.Halt{
				Reason:  record.HaltUnconfirmed,
				Message: fmt.Sprintf("Ralph could not confirm %s by any check of its own, so a person must look.", strings.Join(shorten(ids), ", ")),
			}))
		}
		return nil
	})
	if errors.Is(err, errMoved) {
		return nil
	}
	if err == nil && bug != "" {
		l.emit(event.Event{Kind: event.BugFiled, Step: event.Final, Text: bug})
		// The old checkouts hold whatever hid the failure.
		l.closeLanes()
	}
	return err
}

func (l *loop) fileFinalBug(rec *record.Record, failed *failure) (string, error) {
	output := l.Redactor.String(failed.output)
	if rounds := rec.State.Allowance.FinalRounds; rounds >= l.Config.Review.MaxRounds {
		message := fmt.Sprintf("A clean checkout still fails after %d BUG stories (`review.max_rounds`). %s", rounds, failed.reason)
		return "", paused(record.HaltBlocked, message, output)
	}
	id := rec.AddBug(prd.Story{
		Title: "Make a clean checkout pass",
		Description: "A fresh checkout of the branch, with empty caches, does not work. " +
			"Look for a file that is needed but ignored or uncommitted, and for a dependency that is not declared.",
		Criteria: []string{"The cause of this failure on a clean checkout is removed. " + failed.reason},
	}, record.Story{Origin: record.FromFinal, Feedback: failed.reason + "\n\n" + output})
	return id, nil
}

// checkClean returns the evidence for a finished run, or a *failure.
func (l *loop) checkClean(ctx context.Context, rec *record.Record, tip string) (*record.Finish, error) {
	tree, err := l.Repo.TreeOf(tip)
	if err != nil {
		return nil, err
	}
	finish := &record.Finish{Head: tip}
	plan := runner.Usable(l.knownPlan(ctx, tree).Plan, rec.State.Baseline)
	input := mutation.Input{Head: l.Repo.Tree(tree), Guards: l.Config.Guards, Owned: l.Owned, Budget: l.Config.Limits.ProbeTimeout}
	if len(plan.Gates)+len(plan.Setup) > 0 {
		l.emit(event.Event{Kind: event.StepStarted, Step: event.Final})
		clean, err := l.openClean(ctx, tip)
		if err != nil {
			return nil, err
		}
		defer clean.Close()
		if _, err := clean.Prepare(ctx, plan, tree); err != nil {
			return nil, commandFailure(err)
		}
		gates := clean.Runnable(plan.Gates, rec.State.Baseline)
		results, err := l.runGates(ctx, clean, gates, tree, event.Event{Step: event.Final})
		if err != nil {
			return nil, err
		}
		finish.Gates = results.Gates
		if !gate.Green(finish.Gates) {
			return nil, gateFailure(finish.Gates)
		}
		for _, g := range finish.Gates {
			input.GateTime += time.Duration(g.Seconds * float64(time.Second))
		}
		input.Try = l.mutant(clean, testGates(gates, finish.Gates), tree)
	}
	if input.Patch, err = l.Repo.Patch(ctx, rec.State.Branch.Start, tip, 0, maxPatch); err != nil {
		return nil, err
	}
	if input.Try != nil && input.Budget > 0 {
		l.emit(event.Event{Kind: event.StepStarted, Step: event.Probe})
	}
	finish.Reading, err = mutation.Run(ctx, input)
	finish.At = time.Now().UTC()
	return finish, err
}

// mutant returns the function by which the probe asks whether the gates notice an edit; nil with no gates.
func (l *loop) mutant(in *runner.Runner, gates []config.Gate, tree string) func(context.Context, git.Edit) (mutation.Outcome, error) {
	if len(gates) == 0 {
		return nil
	}
	return func(ctx context.Context, edit git.Edit) (mutation.Outcome, error) {
		broken, err := l.Repo.Edit(tree, []git.Edit{edit})
		if err != nil {
			return mutation.Broken, err
		}
		red, err := in.Try(ctx, gates, broken)
		switch {
		case err != nil || red != nil && gate.BuildFailure(*red):
			return mutation.Broken, err
		case red != nil:
			return mutation.Red, nil
		default:
			return mutation.Green, nil
		}
	}
}
