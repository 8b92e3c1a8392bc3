package loop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/git"
	"ralph/internal/text/cut"
)

// rebase moves the work onto the branch's new tip and gates the two together.
func (w *work) rebase(ctx context.Context, tip string) error {
	if w.kind.Merge {
		return errSuperseded
	}
	merged, err := w.Repo.Rebase(ctx, w.base, w.diff.After, tip)
	if err != nil {
		return err
	}
	if err := w.moveOnto(ctx, tip, merged); err != nil {
		return err
	}
	const moved = "The work was ready, but other commits reached the branch first. "
	if len(w.conflicts) > 0 {
		return &failure{
			reason: moved + "These files now hold conflict markers; keep what both sides meant.",
			output: strings.Join(cut.List(w.conflicts, maxListed), "\n"),
		}
	}
	found, err := w.runChecks(ctx, check.GatesOnly()...)
	if w.result.Gates = found.Gates; found.Images != nil {
		w.found.Images = found.Images
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		failed.reason = moved + "Together they do not work. " + failed.reason
	}
	return err
}

// catchUp lets the next attempt see what has reached the branch. A conflict waits until the work is ready.
func (w *work) catchUp(ctx context.Context) error {
	_, tip, err := w.recorder.load(ctx)
	if err != nil || tip == w.base || tip == "" || w.kind.Merge || len(w.conflicts) > 0 {
		return err
	}
	merged, err := w.Repo.Rebase(ctx, w.base, w.diff.After, tip)
	if err != nil || len(merged.Conflicts) > 0 {
		return err
	}
	return w.moveOnto(ctx, tip, merged)
}

// moveOnto makes the work, and the lane, the result of rebasing it onto tip.
func (w *work) moveOnto(ctx context.Context, tip string, merged git.Merged) (err error) {
	if w.diff.Before, err = w.Repo.TreeOf(tip); err != nil {
		return err
	}
	w.base, w.diff.After, w.conflicts, w.guarded = tip, merged.Tree, merged.Conflicts, w.plans.ofBranch(ctx, w.diff.Before)
	if w.diff.Changes, err = w.Repo.Changes(ctx, w.diff.Before, w.diff.After); err != nil {
		return err
	}
	return w.lane.ResetWith(ctx, tip, w.diff.After)
}

// markersLeft returns a *failure while a conflicting file still holds conflict markers.
func (w *work) markersLeft() error {
	tree := w.Repo.Tree(w.diff.After)
	left := slices.DeleteFunc(slices.Clone(w.conflicts), func(path string) bool {
		data, _ := tree.ReadFile(path) // a file that is gone holds no markers
		text := "\n" + string(data)
		return !strings.Contains(text, "\n<<<<<<< ") && !strings.Contains(text, "\n>>>>>>> ")
	})
	if len(left) == 0 {
		return nil
	}
	return &failure{reason: "These files still hold conflict markers.", output: strings.Join(cut.List(left, maxListed), "\n")}
}
