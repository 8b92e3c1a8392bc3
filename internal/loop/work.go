package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

const (
	maxPatch = 10 << 20
	// maxUndos bounds how often in a row violations are undone before the whole change is.
	maxUndos = 5
)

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
	// resetSubmodules are those in which the last session's edits were undone.
	resetSubmodules []string
	// wanted are the guarded paths that sessions tried to change.
	wanted []string
	// lastRed is the last failure of the gates.
	lastRed redGates
	// result and images are what the checks and the review found.
	result record.Result
	images []check.Image
}

// redGates identifies a failure of the gates.
type redGates struct{ tree, fingerprint string }

// begin gives the lane the files that the first attempt starts from. It reports whether they need no session, as a
// clean merge or pending work does not.
func (w *work) begin(ctx context.Context) (written bool, err error) {
	tree, err := w.Repo.TreeOf(w.base)
	if err != nil {
		return false, err
	}
	w.diff, w.guarded = check.Diff{Before: tree, After: tree}, w.plans.ofBranch(ctx, tree)
	w.plan = w.guarded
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
	if object := w.rec.Files[w.state().Pending]; object != "" {
		// Work that no longer applies is done again.
		if patch, err := w.Repo.ReadBlob(object, maxPatch); err == nil && w.lane.Apply(ctx, patch) == nil {
			written = true
		}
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
		Owned: w.Owned, Allowed: allowed, Redactor: w.Redactor,
	}
}

// snapshot makes the lane's files the change. It undoes what the guards forbid, and returns those violations.
func (w *work) snapshot(ctx context.Context) (violations []guard.Violation, err error) {
	tree, err := w.lane.Snapshot(ctx)
	if unreadable, ok := errors.AsType[*git.Error](err); ok && unreadable.Unwrap() == nil {
		return nil, &failure{reason: "Git cannot read the files that the session left.", output: unreadable.Stderr}
	}
	if err != nil {
		return nil, err
	}
	// Undoing one change can expose another, as when a file was renamed over a protected one.
	for range maxUndos {
		diff, err := check.Compare(ctx, w.Repo, w.rules(), w.diff.Before, tree)
		if err != nil {
			return nil, err
		}
		if diff.Violations, err = w.excuseMergedSides(ctx, tree, diff.Violations); err != nil {
			return nil, err
		}
		if len(diff.Violations) == 0 {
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
	violations, err := w.snapshot(ctx)
	if err != nil || len(violations) == 0 {
		return err
	}
	return w.violated(violations)
}

// violated returns the failure for violations that have been undone, and notes the paths that a writer could open.
func (w *work) violated(violations []guard.Violation) *failure {
	var lines []string
	for _, v := range violations {
		lines = append(lines, v.Path+": "+v.Reason)
		if v.Allowable && !slices.Contains(w.wanted, v.Path) && len(w.wanted) < maxListed {
			w.wanted = append(w.wanted, v.Path)
		}
	}
	return &failure{
		reason: "The session made changes that are not allowed. They were undone, and the rest was kept.",
		output: strings.Join(cut.List(lines, maxListed), "\n"),
	}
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

// savePatch stores the change, and returns "" when there is none or it is too large to keep.
func (w *work) savePatch(ctx context.Context) (object string, err error) {
	if w.diff.After == w.diff.Before {
		return "", nil
	}
	patch, err := w.Repo.BinaryPatch(ctx, w.diff.Before, w.diff.After, maxPatch)
	if errors.Is(err, git.ErrTooLarge) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("saving the patch of %s: %w", w.story.ID, err)
	}
	return w.Repo.WriteBlob(patch)
}
