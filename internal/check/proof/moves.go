package proof

import (
	"context"
	"regexp"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/git"
)

// syntaxError is a valid program in no language.
const syntaxError = ")( Ralph is checking that the gates run this file.\n"

// fileHead matches the comments and blank lines at a file's top.
var fileHead = regexp.MustCompile(`^(?:(?:(?://|#).*|\r)?\n)*`)

// HiddenMoves returns the moves that take tests from a file that the gates run to one that they do not.
func (t *Trials) HiddenMoves(ctx context.Context, moves []guard.Move) (hidden []guard.Move, err error) {
	if len(t.Gates) == 0 {
		return nil, nil
	}
	for _, move := range moves[:min(len(moves), maxSuspects)] {
		if t.Now.RunsFile(move.To) {
			continue
		}
		if t.Parent.RunsFile(move.From) && t.wouldName(t.Now, move.To) {
			hidden = append(hidden, move)
			continue
		}
		runs, err := t.gatesRun(ctx, t.After, move.To)
		if err != nil {
			return nil, err
		}
		if runs {
			continue
		}
		if ran, err := t.gatesRun(ctx, t.Before, move.From); err != nil {
			return nil, err
		} else if ran {
			hidden = append(hidden, move)
		}
	}
	return hidden, nil
}

// gatesRun reports whether the gates fail when After has a syntax error in some files. Each keeps the head that it has
// in tree, since a build constraint there decides whether it is looked at.
func (t *Trials) gatesRun(ctx context.Context, tree string, paths ...string) (bool, error) {
	var edits []git.Edit
	for _, path := range paths {
		content, _ := t.Repo.Tree(tree).ReadFile(path) // a file that cannot be read has no head to keep
		edits = append(edits, git.Edit{Path: path, Mode: git.ModeExecutable, Content: append(slices.Clip(fileHead.Find(content)), syntaxError...)})
	}
	red, err := t.try(ctx, t.wholeGates(), t.After, edits...)
	return red != nil, err
}
