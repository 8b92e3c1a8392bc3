package proof

import (
	"context"
	"slices"

	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// proveByExitCode is Prove for tests of which no gate gives results.
func (t *Trials) proveByExitCode(ctx context.Context, c Claim) (record.Proof, error) {
	gates := t.wholeGates()
	switch {
	case !slices.ContainsFunc(c.Tests, func(e guard.TestEdit) bool { return e.Kind != git.Deleted && (e.HoldsTests || !t.Now.Measured()) }):
		return record.Untested, nil
	case len(t.Gates) == 0:
		return record.NotRun, nil
	case t.allMeasured() && !slices.ContainsFunc(c.Tests, func(e guard.TestEdit) bool { return e.HoldsTests && !t.Now.RunsFile(e.Path) }):
		// Their files run, and yet the results name none of them, as with a benchmark or a test that is skipped.
		return record.NotRun, nil
	case len(gates) == 0:
		return record.Inconclusive, nil
	}
	c.OnStart()
	if c.OnlyTests {
		return t.whyGreen(ctx, c)
	}
	edits := c.testsOnly()
	red, err := t.try(ctx, gates, t.Before, edits...)
	switch {
	case err != nil:
		return "", err
	case red == nil:
		return t.whyGreen(ctx, c)
	case red.TimedOut || gate.BuildFailure(*red):
		return record.Inconclusive, nil
	}
	failing := slices.DeleteFunc(gates, func(g config.Gate) bool { return g.Name != red.Name })
	// A flaky test proves nothing, so it has to fail twice.
	if again, err := t.try(ctx, failing, t.Before, edits...); err != nil || again == nil {
		return record.PassesWithout, err
	}
	// Neither does a gate that was red without the new tests.
	if c.PassedBefore(failing[0]) {
		return record.Proven, nil
	}
	if red, err = t.try(ctx, failing, t.Before); err != nil || red != nil {
		return record.Inconclusive, err
	}
	return record.Proven, nil
}

// whyGreen tells tests that pass without the change from tests that no gate runs.
func (t *Trials) whyGreen(ctx context.Context, c Claim) (record.Proof, error) {
	var files []string
	for _, e := range c.Tests {
		if e.HoldsTests && e.Kind != git.Deleted {
			files = append(files, e.Path)
		}
	}
	if len(files) == 0 {
		return record.PassesWithout, nil
	}
	// A runner that names each test it runs has named none of these.
	if files = slices.DeleteFunc(files, func(file string) bool { return t.wouldName(t.Now, file) }); len(files) == 0 {
		return record.NotRun, nil
	}
	if runs, err := t.gatesRun(ctx, t.After, files...); err != nil || runs {
		return record.PassesWithout, err
	}
	return record.NotRun, nil
}

// oldFilesFail is OldTests for edited files of which no gate gives results. Their old versions are put back together
// first, since one may be of no use without another.
func (t *Trials) oldFilesFail(ctx context.Context, edits []guard.TestEdit) (notes []record.Note, err error) {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e guard.TestEdit) bool {
		return e.OldObject == "" || e.NewObject == "" || e.OldObject == e.NewObject || e.OnlyAdds
	})
	gates := t.wholeGates()
	if len(edits) == 0 || len(gates) == 0 {
		return nil, nil
	}
	fail := func(edits ...guard.TestEdit) (bool, error) {
		var old []git.Edit
		for _, e := range edits {
			old = append(old, oldVersion(e, e.Path))
		}
		red, err := t.try(ctx, gates, t.After, old...)
		return red != nil && !gate.BuildFailure(*red) && !lacksName(red.Output), err
	}
	if fails, err := fail(edits...); err != nil || !fails {
		return nil, err
	}
	for _, e := range edits {
		if len(edits) == 1 || len(edits) > maxSuspects || !e.HoldsTests {
			continue
		}
		if fails, err := fail(e); err != nil {
			return nil, err
		} else if fails {
			notes = append(notes, record.Note{Kind: record.ChangedExpectation, Path: e.Path, Detail: "its old version fails with this change"})
		}
	}
	if len(notes) > 0 {
		return notes, nil
	}
	detail := "its old version fails with this change"
	if len(edits) > 1 {
		detail = "the old version of this or another edited test fails with this change"
	}
	return []record.Note{{Kind: record.ChangedExpectation, Path: edits[0].Path, Detail: detail}}, nil
}
