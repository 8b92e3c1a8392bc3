package check

import (
	"context"
	"fmt"

	"ralph/internal/check/guard"
	"ralph/internal/check/proof"
	"ralph/internal/config"
	"ralph/internal/record"
)

// proveTests finds out whether the change's tests fail without the rest of it.
func proveTests(ctx context.Context, j *Job) (err error) {
	if j.Config.Proof == config.ProofOff {
		return nil
	}
	tests := j.changesOf(guard.Test)
	j.Evidence.Proof, err = j.trials.Prove(ctx, proof.Claim{
		Tests: tests, OnlyTests: len(tests) == len(j.Changes),
		PassedBefore: func(g config.Gate) bool {
			results, known := j.Passed.Get(j.Before, g)
			return known && results[0].Passed
		},
		OnStart: func() { j.announce(StepProof) },
	})
	return err
}

// compareExpectations notes the edited tests whose old versions fail against the new code.
func compareExpectations(ctx context.Context, j *Job) error {
	notes, err := j.trials.ChangedExpectations(ctx, j.changesOf(guard.Test))
	j.Evidence.Notes = append(j.Evidence.Notes, notes...)
	return err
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
	if j.Config.Proof != config.ProofRequire || j.ProofOptional || len(j.changesOf(guard.Source)) == 0 {
		return nil
	}
	const remedy = " This project requires a test that fails without the change and passes with it (`proof: require`)."
	switch j.Evidence.Proof {
	case record.Untested:
		return &Failure{Reason: "The change is untested." + remedy}
	case record.PassesWithout:
		return &Failure{Reason: "These tests pass without the change." + remedy}
	default:
		return nil
	}
}
