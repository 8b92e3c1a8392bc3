package loop

import (
	"context"
	"errors"
	"strings"

	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
)

// checkSteps has the step of a run under which each step of the checks is shown.
var checkSteps = map[check.Step]event.Step{check.StepGates: event.Gates, check.StepProof: event.Proof}

// verify runs checks on the change, and makes what they find the work's result.
func (w *work) verify(ctx context.Context, checks ...check.Check) error {
	if err := w.markersLeft(); err != nil {
		return err
	}
	found, err := w.runChecks(ctx, checks...)
	w.found, w.result = found, found.Result()
	return err
}

// checkInput returns the change as package check takes it, but for a checkout.
func (w *work) checkInput() check.Input {
	return check.Input{
		Diff: w.diff, Config: w.Config, Repo: w.Repo, Redactor: w.Redactor, Plan: w.plan.Plan, Baseline: w.rec.State.Baseline,
		Passed: w.passed, Reports: w.reports, AllGates: w.kind.AllGates || w.kind.Merge, Intent: w.intent(), Owned: w.Owned,
	}
}

// runChecks hands the change to package check. A failed check is a *failure, worded for the next session.
func (w *work) runChecks(ctx context.Context, checks ...check.Check) (check.Evidence, error) {
	gates := w.plan.Gates
	if w.plan = w.plans.extend(ctx, w.plan, w.diff.After); w.kind.Merge {
		// The gates that a new base brings may not run here, which the next baseline finds out.
		w.plan.Gates = gates
	}
	in := w.checkInput()
	in.Runner, in.Amend, in.OnGate = w.lane.Runner, w.amend, w.gateEnded(w.event("", event.Gates, ""))
	in.OnStep = func(step check.Step) { w.emit(w.event(event.StepStarted, checkSteps[step], "")) }
	// Tests that were written for this very work make a BUG story, and do not keep it from landing.
	if !w.kind.GetsTester {
		in.Acceptance, in.AllGates = w.owed.Acceptance, in.AllGates || len(w.owed.ByStory) > 0
	}
	found, err := check.Run(ctx, in, checks...)
	failed, ok := errors.AsType[*check.Failure](err)
	switch {
	case ok && len(failed.Violations) > 0:
		return found, w.refuse(ctx, failed.Violations)
	case ok && gate.Killed(found.Gates) != nil:
		return found, w.gateKilled(ctx, failed, gate.Killed(found.Gates))
	case ok && !gate.Green(found.Gates):
		return found, w.gatesFailed(failed, found.Gates)
	default:
		return found, asFailure(err)
	}
}

// gatesFailed returns the failure for red gates. It is final when the same files fail in the same way twice.
func (w *work) gatesFailed(cause *check.Failure, results []record.Gate) *failure {
	failed := &failure{reason: cause.Reason, output: cause.Output}
	if len(w.resetSubmodules) > 0 {
		failed.reason += " They ran without the edits in " + strings.Join(cut.List(w.resetSubmodules, maxListed), ", ") +
			": no commit can hold a change inside a submodule."
	}
	red := redGates{w.diff.After, gate.Fingerprint(results)}
	if red == w.lastRed {
		failed.reason += " The last session changed nothing, and the failure is the same."
		failed.final = true
	}
	w.lastRed = red
	return failed
}
