package proof

import (
	"context"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/check/mutation"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// New code is broken in up to maxBreakages ways until one of its tests fails, and in enoughBreakages ways to see the others fail too.
const (
	maxBreakages    = 10
	enoughBreakages = 3
)

// Claim is a change whose tests should fail without the rest of it.
type Claim struct {
	// Tests are the changes to tests. OnlyTests is set when there are no others.
	Tests     []guard.TestEdit
	OnlyTests bool
	// Mutants returns ways to break the new code.
	Mutants func() ([]mutation.Mutant, error)
	// PassedBefore reports whether a gate is already known to pass on Before.
	PassedBefore func(config.Gate) bool
	// OnStart is called before the first gate runs, if any does.
	OnStart func()
}

// Verdict is what became of a claim.
type Verdict struct {
	Proof record.Proof
	// Tests are the change's own that pass, those that were seen to fail first.
	Tests []record.Test
}

// Prove runs the change's tests on Before. Those that do not build there are run on After with its new code broken.
func (t *Trials) Prove(ctx context.Context, c Claim) (Verdict, error) {
	// A test that was red on the parent has shown already that it needs the change.
	mended := t.Now.Where(func(test results.Test) bool {
		return test.Status == results.Passed && t.Parent.Has(test, results.Failed)
	})
	own := t.ownTests(c.Tests)
	switch {
	case len(own) == 0 && (len(mended) == 0 || c.OnlyTests):
		proof, err := t.proveByExitCode(ctx, c)
		return Verdict{Proof: proof}, err
	case c.OnlyTests:
		return Verdict{Proof: record.PassesWithout, Tests: Named(own)}, nil
	}
	c.OnStart()
	failed, unbuilt, err := t.runWithoutChange(ctx, c, own, mended)
	if err != nil {
		return Verdict{}, err
	}
	broken, tried, err := t.breakNewCode(ctx, c, unbuilt, len(failed) > 0)
	v := Verdict{Proof: record.Inconclusive}
	switch {
	case len(failed)+len(broken) > 0:
		v.Proof = record.Proven
	case len(unbuilt) == 0:
		v.Proof = record.PassesWithout
	case tried:
		v.Proof = record.CannotFail
	}
	v.Tests = slices.Concat(seenFailing(failed, record.WithoutChange), seenFailing(broken, record.WhenBroken), Named(without(without(own, failed), broken)))
	v.Tests = v.Tests[:min(len(v.Tests), maxNamed)]
	return v, err
}

func seenFailing(tests []results.Test, how record.Failing) []record.Test {
	named := Named(tests)
	for i := range named {
		named[i].Message, named[i].Fails = "", how
	}
	return named
}

// ownTests returns the passing tests that the edits add or rewrite. Where an edit touches none in particular, as that
// of a fixture does, they are all that it can affect.
func (t *Trials) ownTests(edits []guard.TestEdit) []results.Test {
	byFile := map[string][]results.Test{}
	for _, test := range t.Now.Where(func(test results.Test) bool { return test.Status == results.Passed }) {
		byFile[test.File] = append(byFile[test.File], test)
	}
	var own []results.Test
	var general []guard.TestEdit
	notRun := false
	for _, e := range edits {
		changed := slices.DeleteFunc(slices.Clone(byFile[e.Path]), func(test results.Test) bool { return t.Parent.knows(test) && !e.Changes(test.Name) })
		switch own = append(own, changed...); {
		case len(changed) > 0 || e.Kind == git.Deleted:
		case e.AddsTests:
			notRun = true
		default:
			general = append(general, e)
		}
	}
	if len(edits) > 0 {
		own = append(own, slices.DeleteFunc(slices.Clone(byFile[""]), t.Parent.knows)...)
	}
	if len(own) > 0 || notRun {
		return own
	}
	for _, file := range t.Now.near(general) {
		own = append(own, byFile[file]...)
	}
	return own
}

// testsOnly returns the edits that give Before the change's tests.
func (c Claim) testsOnly() (edits []git.Edit) {
	for _, e := range c.Tests {
		if e.Inline == nil {
			edits = append(edits, e.Apply()...)
		} else if e.Kind != git.Added {
			edits = append(edits, git.Edit{Path: e.OldPath, Mode: e.OldMode, Content: e.Inline.NewTests})
		}
	}
	return edits
}

// runWithoutChange returns the tests that fail twice on Before with the change's tests, and those that cannot run there.
func (t *Trials) runWithoutChange(ctx context.Context, c Claim, own, mended []results.Test) (failed, unbuilt []results.Test, err error) {
	edits := c.testsOnly()
	var found Suite
	if len(own) > 0 {
		if found, err = t.run(ctx, filesOf(own), t.Before, edits...); err != nil {
			return nil, nil, err
		}
	}
	once := found.failing(own)
	unbuilt = slices.DeleteFunc(without(own, slices.Concat(once, groupsOf(once, own))), func(test results.Test) bool { return found.Has(test, results.Passed) })
	failed, err = t.confirm(ctx, append(once, without(mended, own)...), t.After, t.Before, edits...)
	return append(without(groupsOf(failed, own), failed), failed...), unbuilt, err
}

// breakNewCode returns those of some tests that fail when the new code is broken, and whether any breakage built.
func (t *Trials) breakNewCode(ctx context.Context, c Claim, tests []results.Test, proven bool) (failed []results.Test, tried bool, err error) {
	if len(tests) == 0 {
		return nil, false, nil
	}
	mutants, err := c.Mutants()
	if err != nil {
		return nil, false, err
	}
	for i, m := range mutants[:min(len(mutants), maxBreakages)] {
		if len(tests) == 0 || i >= enoughBreakages && (proven || len(failed) > 0) {
			break
		}
		var now []results.Test
		err := t.withinLimit(ctx, func(ctx context.Context) error {
			found, err := t.run(ctx, filesOf(tests), t.After, m.Edit)
			tried = tried || slices.ContainsFunc(tests, found.knows)
			if err == nil {
				now, err = t.confirm(ctx, slices.DeleteFunc(slices.Clone(tests), func(test results.Test) bool { return !found.Has(test, results.Failed) }), t.After, t.After, m.Edit)
			}
			return err
		})
		if err != nil {
			return nil, false, err
		}
		now = append(without(groupsOf(now, tests), now), now...)
		failed, tests = append(failed, now...), without(tests, now)
	}
	return failed, tried, nil
}
