package loop

import (
	"context"
	"errors"
	"slices"

	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// maxSuspects bounds how many edited or moved tests are tried one by one.
const maxSuspects = 5

// examineTests finds out whether the story's tests show its change, and which old tests it has overruled.
func (l *loop) examineTests(ctx context.Context, w *work) (err error) {
	defer func() {
		// What an interrupted run sets aside should be the work, and not a trial.
		if ctx.Err() != nil {
			ctx, cancel := grace(ctx)
			defer cancel()
			err = errors.Join(err, w.lane.Restore(ctx, w.tree))
		}
	}()
	tests := slices.DeleteFunc(slices.Clone(w.changes), func(c git.Change) bool { return l.class(c) != guard.Test })
	gates := testGates(w.gates, w.result.Gates)
	if l.Config.Proof != config.ProofOff {
		if w.result.Proof, err = l.prove(ctx, w, tests, gates); err != nil {
			return err
		}
	}
	if err := l.compareExpectations(ctx, w, tests, gates); err != nil {
		return err
	}
	if err := l.followMoves(ctx, w, gates); err != nil {
		return err
	}
	if len(tests)+len(w.moves) > 0 {
		if err := w.lane.Restore(ctx, w.tree); err != nil {
			return err
		}
	}
	changesSource := slices.ContainsFunc(w.changes, func(c git.Change) bool { return l.class(c) == guard.Source })
	if l.Config.Proof != config.ProofRequire || !changesSource || w.origin() == record.FromMerge || w.origin() == record.FromFinal {
		return nil
	}
	const remedy = " This project requires a test that fails without the change and passes with it (`proof: require`)."
	switch w.result.Proof {
	case record.Untested:
		return &failure{reason: "The change is untested." + remedy}
	case record.PassesWithout:
		return &failure{reason: "These tests pass without the change." + remedy}
	default:
		return nil
	}
}

// prove runs the test gates with only the story's test changes on its parent.
func (l *loop) prove(ctx context.Context, w *work, tests []git.Change, gates []config.Gate) (record.Proof, error) {
	if !slices.ContainsFunc(tests, func(c git.Change) bool { return c.Kind != git.Deleted }) {
		return record.Untested, nil
	}
	if len(gates) == 0 {
		return record.Inconclusive, nil
	}
	if len(tests) == len(w.changes) {
		return record.PassesWithout, nil
	}
	l.emit(w.event(event.StepStarted, event.Proof, ""))
	var edits []git.Edit
	for _, c := range tests {
		edits = append(edits, c.Apply()...)
	}
	trial, err := l.Repo.Edit(w.start, edits)
	if err == nil {
		err = w.lane.Switch(ctx, trial)
	}
	if err != nil {
		return "", err
	}
	red, err := w.lane.FirstRed(ctx, gates, trial)
	switch {
	case err != nil:
		return "", err
	case red == nil:
		return record.PassesWithout, nil
	case red.TimedOut || gate.BuildFailure(*red):
		return record.Inconclusive, nil
	}
	culprit := slices.DeleteFunc(slices.Clone(gates), func(g config.Gate) bool { return g.Name != red.Name })
	// A flaky test proves nothing, so it has to fail twice.
	if again, err := w.lane.Try(ctx, culprit, trial); err != nil || again == nil {
		return record.PassesWithout, err
	}
	if before, known := l.remembered(w.start, culprit); known && before[0].Passed {
		return record.Proven, nil
	}
	if red, err = w.lane.Try(ctx, culprit, w.start); err != nil || red != nil {
		return record.Inconclusive, err
	}
	return record.Proven, nil
}

// compareExpectations notes the edited tests whose old versions fail against the new code.
func (l *loop) compareExpectations(ctx context.Context, w *work, tests []git.Change, gates []config.Gate) error {
	edited := slices.DeleteFunc(slices.Clone(tests), func(c git.Change) bool {
		return c.OldObject == "" || c.NewObject == "" || c.OldObject == c.NewObject
	})
	if len(edited) == 0 || len(gates) == 0 {
		return nil
	}
	oldFails := func(changes ...git.Change) (bool, error) {
		var edits []git.Edit
		for _, c := range changes {
			edits = append(edits, git.Edit{Path: c.Path, Mode: c.OldMode, Object: c.OldObject})
		}
		trial, err := l.Repo.Edit(w.tree, edits)
		if err != nil {
			return false, err
		}
		red, err := w.lane.Try(ctx, gates, trial)
		return red != nil, err
	}
	if fails, err := oldFails(edited...); err != nil || !fails {
		return err
	}
	var overruled []git.Change
	for i := 0; i < len(edited) && len(edited) > 1 && len(edited) <= maxSuspects; i++ {
		fails, err := oldFails(edited[i])
		if err != nil {
			return err
		}
		if fails {
			overruled = append(overruled, edited[i])
		}
	}
	detail := "its old version fails with this change"
	if len(overruled) == 0 {
		if overruled = edited; len(edited) > 1 {
			detail = "the old version of this or another edited test fails with this change"
		}
	}
	for _, c := range overruled {
		w.result.Notes = append(w.result.Notes, record.Note{Kind: record.ChangedExpectation, Path: c.Path, Detail: detail})
	}
	return nil
}
