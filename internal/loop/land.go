package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/check/guard"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/ui/report"
)

// errMoved means that the branch is no longer where the work was gated.
var errMoved = errors.New("the branch has moved")

// land commits verified work and saves what it means for the run, as one step.
func (l *loop) land(ctx context.Context, w *work) error {
	l.landing.Lock()
	defer l.landing.Unlock()
	for range record.MaxRaces {
		var events []event.Event
		var tip string
		err := l.update(ctx, func(tx *record.Tx) (err error) {
			if err := w.current(tx.Record); err != nil {
				return err
			}
			if tip = tx.Tip; tip != w.base {
				return errMoved
			}
			ended := tx.EndAttempt(w.story.ID, time.Since(w.since))
			events = l.settle(tx.Record, ended, w)
			err = l.commit(ctx, tx, ended, w)
			tip = tx.Tip
			return err
		})
		if refused := refusal(err); refused != nil {
			return &failure{reason: refused.Reason, output: refused.Output, final: true}
		}
		if err == nil {
			return l.landed(ctx, w, tip, events)
		}
		if !errors.Is(err, errMoved) {
			return err
		}
		if err := l.rebase(ctx, w, tip); err != nil {
			return err
		}
	}
	return fmt.Errorf("landing %s: %d times in a row: %w", w.story.ID, record.MaxRaces, errMoved)
}

func (l *loop) commit(ctx context.Context, tx *record.Tx, ended record.Attempt, w *work) error {
	message := report.Commit{Type: w.rec.Kind(w.story.ID).CommitType, Story: w.story}
	if request := tx.State.Request; request != nil {
		message.Issue = request.Issue
	}
	c := git.Commit{Tree: w.tree, Parents: []string{w.base}}
	if merge := w.state().Merge; merge != "" {
		// A person may have merged it meanwhile.
		merged, err := l.Repo.IsAncestor(ctx, merge, w.base)
		if err != nil {
			return err
		}
		if !merged {
			c.Parents, tx.State.Branch.Start = append(c.Parents, merge), merge
		}
	}
	c.Message = l.Redactor.String(report.CommitMessage(l.Config.Git, message))
	id, err := l.Store.Commit(ctx, tx.Record, c)
	if err != nil {
		return err
	}
	if id != w.base {
		ended.Committed(id)
	}
	tx.Tip, tx.State.Branch.Head = id, id
	return nil
}

func (l *loop) landed(ctx context.Context, w *work, tip string, events []event.Event) error {
	// The store may have added status files, which no gate looks at.
	tree, err := l.Repo.TreeOf(tip)
	if err != nil {
		return err
	}
	l.remember(tree, w.result.Gates)
	l.knownPlan(ctx, tree)
	for _, e := range events {
		e.Seconds = time.Since(w.since).Seconds()
		l.emit(e)
	}
	return nil
}

// rebase carries the work over to the branch's new tip and gates the two together.
func (l *loop) rebase(ctx context.Context, w *work, tip string) error {
	if w.state().Merge != "" {
		return errSuperseded
	}
	merged, err := l.Repo.Rebase(ctx, w.base, w.tree, tip)
	if err != nil {
		return err
	}
	if err := l.moveOnto(ctx, w, tip, merged); err != nil {
		return err
	}
	const moved = "The work was ready, but other commits reached the branch first. "
	if len(w.conflicts) > 0 {
		return &failure{
			reason: moved + "These files now hold conflict markers; keep what both sides meant.",
			output: strings.Join(shorten(w.conflicts), "\n"),
		}
	}
	err = l.gateWork(ctx, w)
	var failed *failure
	if errors.As(err, &failed) {
		failed.reason = moved + "Together they do not work. " + failed.reason
	}
	return err
}

// catchUp lets the next attempt see what has reached the branch. A conflict waits until the work is ready.
func (l *loop) catchUp(ctx context.Context, w *work) error {
	_, tip, err := l.load(ctx)
	if err != nil || tip == w.base || tip == "" || w.state().Merge != "" || len(w.conflicts) > 0 {
		return err
	}
	merged, err := l.Repo.Rebase(ctx, w.base, w.tree, tip)
	if err != nil || len(merged.Conflicts) > 0 {
		return err
	}
	return l.moveOnto(ctx, w, tip, merged)
}

// moveOnto makes the work, and the lane, the result of rebasing it onto tip.
func (l *loop) moveOnto(ctx context.Context, w *work, tip string, merged git.Merged) (err error) {
	if w.start, err = l.Repo.TreeOf(tip); err != nil {
		return err
	}
	w.base, w.tree, w.conflicts, w.guarded = tip, merged.Tree, merged.Conflicts, l.knownPlan(ctx, w.start)
	if w.changes, err = l.Repo.Changes(ctx, w.start, w.tree); err != nil {
		return err
	}
	if err := w.lane.Reset(ctx, tip); err != nil {
		return err
	}
	return w.lane.Restore(ctx, w.tree)
}

// mergeBase starts a merge story from the merge's result. Only a conflict or a red gate needs a session.
func (l *loop) mergeBase(ctx context.Context, w *work) error {
	merged, err := l.Repo.Merge(ctx, w.base, w.state().Merge)
	if err != nil {
		return err
	}
	if merged, err = l.yieldStatuses(ctx, w, merged); err != nil {
		return err
	}
	w.start, w.tree, w.conflicts = merged.Tree, merged.Tree, merged.Conflicts
	w.written = len(merged.Conflicts) == 0 && w.state().Failures == 0
	return w.lane.Restore(ctx, w.tree)
}

// yieldStatuses resolves, in the base's favour, the conflicts in the stories' files that only Ralph has changed on the
// branch. The merge's commit writes the statuses again.
func (l *loop) yieldStatuses(ctx context.Context, w *work, merged git.Merged) (git.Merged, error) {
	ours := map[string]bool{}
	for _, state := range w.rec.State.Stories {
		if state.Result != nil {
			ours[state.Result.Commit] = true
		}
	}
	var edits []git.Edit
	var left []string
	for _, path := range merged.Conflicts {
		if theirs, err := l.Repo.Tree(w.state().Merge).Object(path); err == nil && l.owns(path) {
			out, err := l.Repo.Run(ctx, git.Call{Args: []string{"rev-list", w.base, "^" + w.state().Merge, "--", ":(literal)" + path}})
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
	tree, err := l.Repo.Edit(merged.Tree, edits)
	return git.Merged{Tree: tree, Conflicts: left}, err
}

func (l *loop) owns(path string) bool { return l.Owned != nil && l.Owned(path) }

// beyondBothSides drops the violations in a merge's conflicting files that are none against one of its two sides.
// Taking either side's gate, or its deletion of a test, is then possible, and writing a third is not.
func (l *loop) beyondBothSides(ctx context.Context, w *work, tree string, violations []guard.Violation) ([]guard.Violation, error) {
	conflicting := func(v guard.Violation) bool { return v.Allowable && slices.Contains(w.conflicts, v.Path) }
	for _, side := range []string{w.base, w.state().Merge} {
		if w.state().Merge == "" || !slices.ContainsFunc(violations, conflicting) {
			break
		}
		changes, err := l.Repo.Changes(ctx, side, tree)
		if err != nil {
			return nil, err
		}
		against, err := l.rules(w).Check(l.Repo.Tree(side), l.Repo.Tree(tree), changes)
		if err != nil {
			return nil, fmt.Errorf("checking the merge: %w", err)
		}
		violations = slices.DeleteFunc(violations, func(v guard.Violation) bool {
			return conflicting(v) && !slices.ContainsFunc(against.Violations, func(other guard.Violation) bool { return other.Path == v.Path })
		})
	}
	return violations, nil
}

// resolved returns a *failure while a conflicting file still holds conflict markers.
func (l *loop) resolved(w *work) error {
	tree := l.Repo.Tree(w.tree)
	left := slices.DeleteFunc(slices.Clone(w.conflicts), func(path string) bool {
		data, _ := tree.ReadFile(path) // a file that is gone holds no markers
		text := "\n" + string(data)
		return !strings.Contains(text, "\n<<<<<<< ") && !strings.Contains(text, "\n>>>>>>> ")
	})
	if len(left) == 0 {
		return nil
	}
	return &failure{reason: "These files still hold conflict markers.", output: strings.Join(shorten(left), "\n")}
}
