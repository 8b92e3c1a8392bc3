package loop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/check/guard"
	"ralph/internal/git"
)

// mergeBase starts a merge story from the merge's result. Only a conflict or a red gate needs a session.
func (w *work) mergeBase(ctx context.Context) error {
	merged, err := w.Repo.Merge(ctx, w.base, w.state().Merge)
	if err != nil {
		return err
	}
	if merged, err = w.resolveStatusConflicts(ctx, merged); err != nil {
		return err
	}
	w.diff.Before, w.diff.After, w.conflicts = merged.Tree, merged.Tree, merged.Conflicts
	return w.restore(ctx)
}

// resolveStatusConflicts takes the base's version of each conflicting file of stories that only Ralph has changed on
// the branch. The merge's commit writes the statuses again.
func (w *work) resolveStatusConflicts(ctx context.Context, merged git.Merged) (git.Merged, error) {
	ours := map[string]bool{}
	for _, state := range w.rec.State.Stories {
		if state.Result != nil {
			ours[state.Result.Commit] = true
		}
	}
	var edits []git.Edit
	var left []string
	for _, path := range merged.Conflicts {
		if theirs, err := w.Repo.Tree(w.state().Merge).Object(path); err == nil && w.owns(path) {
			out, err := w.Repo.Run(ctx, git.Call{Args: []string{"rev-list", w.base, "^" + w.state().Merge, "--", ":(literal)" + path}})
			if err != nil {
				return merged, err
			}
			if !slices.ContainsFunc(strings.Fields(out.Line()), func(commit string) bool { return !ours[commit] }) {
				edits = append(edits, git.Edit{Path: path, Object: theirs})
				continue
			}
		}
		left = append(left, path)
	}
	tree, err := w.Repo.Edit(merged.Tree, edits)
	return git.Merged{Tree: tree, Conflicts: left}, err
}

// excuseMergedSides drops a violation in a merge's conflicting file if the guards accept that file against either side
// of the merge. A session may then take either side's gate, or its deletion of a test, but may not write a third version.
func (w *work) excuseMergedSides(ctx context.Context, tree string, violations []guard.Violation) ([]guard.Violation, error) {
	conflicting := func(v guard.Violation) bool { return v.Allowable && slices.Contains(w.conflicts, v.Path) }
	for _, side := range []string{w.base, w.state().Merge} {
		if !w.kind.Merge || !slices.ContainsFunc(violations, conflicting) {
			break
		}
		against, err := check.Compare(ctx, w.Repo, w.rules(), side, tree)
		if err != nil {
			return nil, fmt.Errorf("checking the merge: %w", err)
		}
		violations = slices.DeleteFunc(violations, func(v guard.Violation) bool {
			return conflicting(v) && !slices.ContainsFunc(against.Violations, func(other guard.Violation) bool { return other.Path == v.Path })
		})
	}
	return violations, nil
}
