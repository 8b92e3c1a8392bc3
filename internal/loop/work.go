package loop

import (
	"context"
	"errors"
	"slices"

	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// maxUndos bounds how often in a row violations are undone before the whole change is.
const maxUndos = 5

// work is a story's uncommitted change, in its lane. It lasts through all the story's attempts.
type work struct {
	*shared
	*picked
	lane *lane
	// base is the commit that the change goes on top of. diff.Before is that commit's tree, unless the story is a merge.
	base string
	diff check.Diff
	// guarded are the branch's gates, whose definitions the story may not change; plan adds those that it brings.
	guarded, plan treePlan
	// conflicts are the files that were handed to a session with conflict markers.
	conflicts []string
	// leftOut are the programs that sessions built, and that were removed.
	leftOut []string
	// resetSubmodules are those in which the last session's edits were undone.
	resetSubmodules []string
	refusals
	owed owedTests
	// lastRed is the last failure of the gates.
	lastRed redGates
	// found is what the checks found, and result the part of that which is recorded, with the review.
	found  check.Evidence
	result record.Result
}

// redGates identifies a failure of the gates.
type redGates struct{ tree, fingerprint string }

// begin gives the lane the files that the story starts from. It reports whether they need no session, as a clean
// merge does not.
func (w *work) begin(ctx context.Context) (written bool, err error) {
	tree, err := w.Repo.TreeOf(w.base)
	if err != nil {
		return false, err
	}
	w.diff, w.guarded = check.Diff{Before: tree, After: tree}, w.plans.ofBranch(ctx, tree)
	w.plan, w.owed = w.guarded, owedBy(w.rec, w.story.ID, w.Repo.Tree(tree))
	_, err = w.lane.Prepare(ctx, runner.Usable(w.plan.Plan, w.rec.State.Baseline), tree)
	// A setup that fails here is tried again after the session, and then fails the attempt.
	if _, failed := errors.AsType[*gate.CommandError](err); err != nil && !failed {
		return false, err
	}
	if w.lane.Merging = w.state().Merge; w.kind.Merge {
		if err := w.mergeBase(ctx); err != nil {
			return false, err
		}
		written = len(w.conflicts) == 0 && w.state().Failures == 0
	}
	return written, nil
}

func (w *work) empty() bool { return len(w.diff.Changes) == 0 }

// restore makes the lane hold the change again, and nothing else.
func (w *work) restore(ctx context.Context) error { return w.lane.Restore(ctx, w.diff.After) }

// runnable returns those of a plan's gates that are not left to CI.
func (w *work) runnable(plan treePlan) []config.Gate {
	return w.lane.Runnable(plan.Gates, w.rec.State.Baseline)
}

func (w *work) rules() guard.Rules {
	allowed := slices.Concat(w.state().Allowed, w.rec.Story(w.rec.Original(w.story.ID)).Allowed)
	return guard.Rules{
		Config: w.Config.Guards, Gates: project.Commands(w.guarded.Gates), Setup: w.guarded.SetupScripts(), Format: w.Config.Format,
		Owned: w.Owned, Allowed: allowed, Removes: guard.SpeaksOfRemoving(w.intent().Story), Redactor: w.Redactor,
	}
}

// laneTree returns the tree of the lane's files, from which it first removes any build output.
func (w *work) laneTree(ctx context.Context) (string, error) {
	tree, err := w.lane.Snapshot(ctx)
	if unreadable, ok := errors.AsType[*git.Error](err); ok && unreadable.Unwrap() == nil {
		return "", &failure{reason: "Git cannot read the files that the session left.", output: unreadable.Stderr}
	}
	if err != nil || tree == w.diff.After {
		return tree, err
	}
	changes, err := w.Repo.Changes(ctx, w.diff.Before, tree)
	var edits []git.Edit
	for _, name := range w.rules().BuildOutput(w.Repo.Tree(tree), changes) {
		if edits = append(edits, git.Edit{Path: name, Remove: true}); !slices.Contains(w.leftOut, name) {
			w.leftOut = append(w.leftOut, name)
		}
	}
	if err != nil || len(edits) == 0 {
		return tree, err
	}
	if tree, err = w.Repo.Edit(tree, edits); err != nil {
		return "", err
	}
	return tree, w.lane.Restore(ctx, tree)
}

// snapshot makes the lane's files the change. It undoes what the guards forbid, and returns those violations.
func (w *work) snapshot(ctx context.Context) ([]guard.Violation, error) {
	tree, err := w.laneTree(ctx)
	if err != nil {
		return nil, err
	}
	return w.take(ctx, tree)
}

// take is snapshot for a tree that the lane holds.
func (w *work) take(ctx context.Context, tree string) (violations []guard.Violation, err error) {
	// Undoing one change can expose another, as when a file was renamed over a protected one.
	for range maxUndos {
		diff, err := check.Compare(ctx, w.Repo, w.rules(), w.diff.Before, tree)
		if err != nil {
			return nil, err
		}
		if diff.Violations, err = w.excuseMergedSides(ctx, tree, diff.Violations); err != nil {
			return nil, err
		}
		if diff.Violations = append(diff.Violations, w.owed.violations(w.Repo.Tree(tree))...); len(diff.Violations) == 0 {
			if w.diff = diff; len(violations) > 0 {
				err = w.restore(ctx)
			}
			return violations, err
		}
		violations = append(violations, diff.Violations...)
		if tree, err = w.undo(tree, diff.Violations); err != nil {
			return nil, err
		}
	}
	w.diff = check.Diff{Before: w.diff.Before, After: w.diff.Before}
	return violations, w.restore(ctx)
}

// undo returns tree without the violations.
func (w *work) undo(tree string, violations []guard.Violation) (string, error) {
	var edits []git.Edit
	for _, v := range violations {
		edits = append(edits, v.Undo...)
	}
	return w.Repo.Edit(tree, edits)
}

// inspect is snapshot for a session's files, in which a violation is a *failure.
func (w *work) inspect(ctx context.Context) error {
	tree, err := w.laneTree(ctx)
	if err != nil {
		return err
	}
	violations, err := w.take(ctx, tree)
	if err != nil || len(violations) == 0 {
		return err
	}
	return w.violated(tree, violations)
}

// refuse undoes the violations that a check found in the change, and returns their *failure.
func (w *work) refuse(ctx context.Context, violations []guard.Violation) error {
	refused := w.diff.After
	tree, err := w.undo(refused, violations)
	if err == nil {
		_, err = w.amend(ctx, tree)
	}
	if err != nil {
		return err
	}
	return w.violated(refused, violations)
}

// amend makes tree the change, less whatever the guards undo. The guards' notes stay those on the session's own files.
func (w *work) amend(ctx context.Context, tree string) (check.Diff, error) {
	if err := w.lane.Restore(ctx, tree); err != nil {
		return w.diff, err
	}
	report := w.diff.Report
	_, err := w.snapshot(ctx)
	w.diff.Report = report
	return w.diff, err
}

// format tidies the files. What the formatter does to guarded files is undone, and is not held against the session.
func (w *work) format(ctx context.Context) error {
	if w.Config.Format == "" || w.empty() {
		return nil
	}
	if err := gate.Format(ctx, w.lane.Site, w.Config.Format); err != nil {
		return asFailure(check.CommandFailure(err))
	}
	_, err := w.snapshot(ctx)
	return err
}
