package acceptance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/check/guard"
	"ralph/internal/check/proof"
	"ralph/internal/git"
	"ralph/internal/text/cut"
)

// Limits on what is taken of a tester's files.
const (
	maxFiles     = 30
	maxFileBytes = 256 << 10
)

// withoutImplementersTests returns the change's tree with its tests and notes as they were before it.
func withoutImplementersTests(in check.Input) (string, error) {
	var edits []git.Edit
	for _, e := range guard.TestEdits(in.Config.Guards, in.Repo.Tree(in.Before), in.Repo.Tree(in.After), in.Changes) {
		if e.Inline != nil {
			edits = append(edits, git.Edit{Path: e.Path, Mode: e.NewMode, Content: e.Inline.OldTests})
		} else {
			edits = append(edits, undo(e.Change)...)
		}
	}
	for _, c := range in.Changes {
		if path.Base(c.Path) == path.Base(in.Config.Memory.PatternsFile) {
			edits = append(edits, undo(c)...)
		}
	}
	return in.Repo.Edit(in.After, edits)
}

// undo takes a file's new content out. A deleted file stays deleted, and a moved one where it is.
func undo(c git.Change) []git.Edit {
	switch c.Kind {
	case git.Added:
		return []git.Edit{{Path: c.Path, Remove: true}}
	case git.Deleted:
		return nil
	default:
		return []git.Edit{{Path: c.Path, Object: c.OldObject, Mode: c.OldMode}}
	}
}

// written is what counts of a tester's files.
type written struct {
	proof.Added
	claims claims
	// problem names the files that were left out.
	problem string
}

// collect takes the new test files from the tester's checkout, which started as the tree given.
func collect(ctx context.Context, req Request, given string, said claims) (w written, err error) {
	left, err := req.Runner.Snapshot(ctx)
	if unreadable, ok := errors.AsType[*git.Error](err); ok && unreadable.Unwrap() == nil {
		return written{problem: "Git cannot read the files that it left."}, nil
	}
	if err != nil {
		return w, err
	}
	rules := guard.Rules{Config: req.Config.Guards, Owned: req.Owned, Redactor: req.Redactor}
	diff, err := check.Compare(ctx, req.Repo, rules, given, left)
	if err != nil {
		return w, err
	}
	var refused []string
	w.claims = said
	for _, e := range guard.TestEdits(req.Config.Guards, req.Repo.Tree(given), req.Repo.Tree(left), diff.Changes) {
		if e.Kind != git.Added && e.Kind != git.Renamed || guard.Classify(req.Config.Guards, e.Path) != guard.Test {
			continue
		}
		shown, name := req.Redactor.String(e.Path), freeName(req, e.Path)
		_, tooLarge := req.Repo.ReadBlob(e.NewObject, maxFileBytes)
		if tooLarge != nil || len(w.Files) == maxFiles || name == "" || shown != e.Path || e.NewMode == git.ModeSymlink || e.NewMode == git.ModeSubmodule ||
			slices.ContainsFunc(diff.Violations, func(v guard.Violation) bool { return v.Path == shown }) {
			refused = append(refused, shown)
			continue
		}
		w.Files = append(w.Files, git.Edit{Path: name, Object: e.NewObject, Mode: e.NewMode})
		if e.HoldsTests || said.name(e.Path) {
			w.Tests = append(w.Tests, name)
		}
		w.claims.rename(e.Path, name)
	}
	if len(refused) > 0 {
		w.problem = fmt.Sprintf("These files were left out, as links, protected, holding a secret, or past %d files or %d KiB: %s.",
			maxFiles, maxFileBytes>>10, cut.Names(refused, 5))
	}
	return w, nil
}

// testSuffix is the part of a test file's name that runners go by.
var testSuffix = regexp.MustCompile(`(_test|_spec)?\..*$|$`)

// freeName returns a name for a tester's file that none of the implementer's has, or "".
func freeName(req Request, name string) string {
	dir, base := path.Split(name)
	suffix := testSuffix.FindString(base)
	for _, free := range []string{name, dir + strings.TrimSuffix(base, suffix) + "_accept" + suffix} {
		if _, err := req.Repo.Tree(req.After).Stat(free); err != nil {
			return free
		}
	}
	return ""
}
