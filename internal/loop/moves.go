package loop

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
)

// nonsense is a program in no language.
const nonsense = ")( Ralph is checking that the gates run this file.\n"

// fileHead matches the comments and blank lines at a file's top.
var fileHead = regexp.MustCompile(`^(?:(?:(?://|#).*|\r)?\n)*`)

// followMoves undoes the moves that take tests to where the gates do not look, and is then a *failure.
func (l *loop) followMoves(ctx context.Context, w *work, gates []config.Gate) error {
	if len(gates) == 0 {
		return nil
	}
	var violations []guard.Violation
	var undo []git.Edit
	for _, move := range w.moves[:min(len(w.moves), maxSuspects)] {
		hidden, err := l.hides(ctx, w, move, gates)
		if err != nil {
			return err
		}
		if hidden {
			reason := fmt.Sprintf("This file was moved to %q, where the gates do not run its tests.", move.To)
			violations = append(violations, guard.Violation{Path: l.Redactor.String(move.From), Reason: reason, Allowable: true})
			undo = append(undo, move.Undo...)
		}
	}
	if len(violations) == 0 {
		return nil
	}
	tree, err := l.Repo.Edit(w.tree, undo)
	if err != nil {
		return err
	}
	if err := w.lane.Restore(ctx, tree); err != nil {
		return err
	}
	if _, err := l.snapshot(ctx, w); err != nil {
		return err
	}
	return w.violated(violations)
}

// hides reports whether the gates notice a broken file in the tests' old place, but not in their new one.
func (l *loop) hides(ctx context.Context, w *work, move guard.Move, gates []config.Gate) (bool, error) {
	noticed := func(tree, path string) (bool, error) {
		content, _ := l.Repo.Tree(tree).ReadFile(path) // with no head, the nonsense is still nonsense
		// A build constraint in the head decides whether the file is looked at.
		broken := append(slices.Clip(fileHead.Find(content)), nonsense...)
		trial, err := l.Repo.Edit(w.tree, []git.Edit{{Path: path, Mode: git.ModeExecutable, Content: broken}})
		if err != nil {
			return false, err
		}
		red, err := w.lane.Try(ctx, gates, trial)
		return red != nil, err
	}
	if runs, err := noticed(w.tree, move.To); err != nil || runs {
		return false, err
	}
	return noticed(w.start, move.From)
}
