package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/check/mutation"
	"ralph/internal/check/project"
	"ralph/internal/check/proof"
	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
)

// proveTests finds out whether the change's tests fail without the rest of it.
func proveTests(ctx context.Context, j *Job) error {
	j.Evidence.OnlyTests = len(j.testEdits()) == len(j.Changes) && len(j.sourceChanges()) == 0
	j.Evidence.ChangesSource = !j.onlyComments()
	if j.Evidence.Type = cmp.Or(j.Type, prd.Feat); (j.Type == prd.Docs || j.Type == prd.Test) && j.Evidence.ChangesSource {
		j.Evidence.Type = prd.Feat
	}
	if j.Config.Proof == config.ProofOff {
		return nil
	}
	verdict, err := j.trials.Prove(ctx, j.claim(ctx))
	if j.Evidence.Proof, j.Evidence.Tests = verdict.Proof, verdict.Tests; verdict.Proof == record.NotRun && j.redTestGate() {
		j.Evidence.Proof = record.Inconclusive
	}
	return err
}

func (j *Job) claim(ctx context.Context) proof.Claim {
	return proof.Claim{
		Tests: j.testEdits(), OnlyTests: j.Evidence.OnlyTests,
		Mutants: func() ([]mutation.Mutant, error) {
			in, err := j.changedLines(ctx)
			in.Refactored = nil
			return mutation.Mutants(in), err
		},
		PassedBefore: func(g config.Gate) bool {
			results, known := j.Passed.Get(j.Before, g)
			return known && results[0].Passed
		},
		OnStart: func() { j.announce(StepProof) },
	}
}

// redTestGate reports whether a gate that may run the change's tests failed without blocking it.
func (j *Job) redTestGate() bool {
	return slices.ContainsFunc(j.Evidence.Gates, func(g record.Gate) bool { return !g.Passed && project.IsTest(config.Gate{Name: g.Name, Cmd: g.Cmd}) })
}

// followMoves fails a change that moves tests to where the gates do not run them.
func followMoves(ctx context.Context, j *Job) error {
	hidden, err := j.trials.HiddenMoves(ctx, j.Moves)
	if err != nil {
		return err
	}
	var violations []guard.Violation
	for _, move := range hidden {
		reason := fmt.Sprintf("This file was moved to %q, where the gates do not run its tests.", move.To)
		violations = append(violations, guard.Violation{Path: j.Redactor.String(move.From), Reason: reason, Allowable: true, Undo: move.Undo})
	}
	return violationFailure(violations)
}

// requireProof fails, under `proof: require`, a change to source that no test needs.
func requireProof(_ context.Context, j *Job) error {
	if j.Config.Proof != config.ProofRequire || j.ProofOptional || len(j.sourceChanges()) == 0 {
		return nil
	}
	const remedy = " This project requires a test that fails without the change and passes with it (`proof: require`)."
	switch j.Evidence.Proof {
	case record.Untested:
		return &Failure{Reason: "The change is untested." + remedy}
	case record.PassesWithout:
		return &Failure{Reason: "These tests pass without the change." + remedy}
	case record.CannotFail:
		return &Failure{Reason: "These tests pass however the new code is broken." + remedy}
	case record.NotRun:
		// With no test gate that can run here, no session could do better.
		if len(j.trials.Gates) > 0 {
			return &Failure{Reason: "No gate runs these tests." + remedy}
		}
	default:
	}
	return nil
}
