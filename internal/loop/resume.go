package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

// resume gives the lane the story's saved work, and returns its checkpoint. That is nil if there is none to go on from.
func (w *work) resume(ctx context.Context) (*record.Checkpoint, error) {
	found, patch, err := w.findSaved()
	if found == nil {
		return nil, nil
	}
	saved := *found
	if err == nil {
		err = w.applySaved(ctx, &saved, patch)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		w.emit(w.event(event.Warning, "", fmt.Sprintf("The saved work cannot be used, so the story is done again: %v.", err)))
		return nil, w.lane.ResetWith(ctx, w.base, w.diff.After)
	}
	violations, err := w.snapshot(ctx)
	if held := w.state().Held; held != nil && !held.Revise && slices.ContainsFunc(held.Paths, w.rules().Opens) {
		// It only waited for a writer to open its files.
		saved.Next = record.NeedsChecks
	}
	if len(violations) > 0 || saved.Asked != "" && saved.Asked != w.asked() {
		saved.Next, saved.Verdict, saved.Acceptance = record.NeedsSession, nil, nil
	}
	return &saved, err
}

// findSaved returns the newest checkpoint, of the record's and this worker's own, with its patch.
func (w *work) findSaved() (saved *record.Checkpoint, patch []byte, err error) {
	state := w.state()
	saved = state.SavedWork()
	if own, patch, ok := w.Disk.read(w.story.ID); ok && own.Discards == state.Discards {
		named := saved != nil && saved.At.Equal(own.At)
		if named || own.Attempts == state.Attempts && own.Asked == w.asked() && (saved == nil || own.At.After(saved.At)) {
			return &own.Checkpoint, patch, nil
		}
	}
	switch {
	case saved == nil:
	case saved.Disk != nil:
		err = fmt.Errorf("it is only on the disk of the worker %s", saved.Disk.Worker)
	case saved.Patch != "":
		patch, err = w.Repo.ReadBlob(w.rec.Files[saved.Patch], maxPatch)
	}
	return saved, patch, err
}

var errNoLongerApplies = errors.New("it no longer applies to the branch")

// applySaved puts a patch into the lane. If the branch has changed the same places since, the two are merged, and any
// conflict goes to a session.
func (w *work) applySaved(ctx context.Context, saved *record.Checkpoint, patch []byte) error {
	if len(patch) == 0 || w.lane.Apply(ctx, patch) == nil {
		w.conflicts = slices.Compact(slices.Sorted(slices.Values(slices.Concat(w.conflicts, saved.Conflicts))))
		return nil
	}
	if w.kind.Merge || saved.Base == "" || w.lane.Reset(ctx, saved.Base) != nil || w.lane.Apply(ctx, patch) != nil {
		return errNoLongerApplies
	}
	tree, err := w.lane.Snapshot(ctx)
	if err != nil {
		return err
	}
	merged, err := w.Repo.Rebase(ctx, saved.Base, tree, w.base)
	if err != nil {
		return err
	}
	if w.conflicts = slices.Concat(saved.Conflicts, merged.Conflicts); len(merged.Conflicts) > 0 {
		saved.Next, saved.Verdict, saved.Acceptance = record.NeedsSession, nil, nil
	}
	return w.lane.ResetWith(ctx, w.base, merged.Tree)
}
