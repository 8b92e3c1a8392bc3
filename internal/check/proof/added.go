package proof

import (
	"cmp"
	"context"
	"path"
	"slices"

	"ralph/internal/check/gate"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// maxMessage bounds the failure of a file whose gate gives no result for each test.
const maxMessage = 2000

// Added are test files that are no part of the change, to be run on it.
type Added struct {
	// Files adds them all. Tests are the paths of those that hold tests; the others are helpers and fixtures.
	Files []git.Edit
	Tests []string
}

// only returns the helpers, and some of the files that hold tests.
func (a Added) only(tests ...string) Added {
	return Added{Tests: tests, Files: slices.DeleteFunc(slices.Clone(a.Files), func(e git.Edit) bool {
		return slices.Contains(a.Tests, e.Path) && !slices.Contains(tests, e.Path)
	})}
}

// RunAdded returns what each added test does on After. A file that gives no result stands as one test that is not run.
// With a claim, which needs only Mutants and PassedBefore, it also tries to make those that pass fail.
func (t *Trials) RunAdded(ctx context.Context, added Added, c *Claim) (found []record.AcceptanceTest, err error) {
	with, err := t.with(ctx, added)
	if err != nil {
		return nil, err
	}
	silent := slices.DeleteFunc(slices.Clone(added.Tests), with.Now.RunsFile)
	if found, err = with.judgeAdded(ctx, added.only(slices.DeleteFunc(slices.Clone(added.Tests), func(file string) bool { return slices.Contains(silent, file) })...), c); err != nil {
		return nil, err
	}
	for _, file := range silent {
		var more []record.AcceptanceTest
		if len(added.Tests) > 1 {
			// One file that does not build can take others with it.
			more, err = t.RunAdded(ctx, added.only(file), c)
		} else {
			more, err = t.addedByExitCode(ctx, added, c)
		}
		if found = append(found, more...); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// with returns the trials of the change with the added files in it, whose tests have run once.
func (t *Trials) with(ctx context.Context, added Added) (*Trials, error) {
	tree, err := t.show(ctx, t.After, added.Files)
	if err != nil {
		return nil, err
	}
	with := &Trials{Repo: t.Repo, Runner: t.Runner, Before: t.Before, After: tree, GateTime: t.GateTime, used: true}
	// A gate that has shown no test so far, in a project that had none, may show these.
	if with.Gates = t.Gates; t.Now.Measured() && !slices.ContainsFunc(added.Tests, func(file string) bool { return !t.Now.languages[path.Ext(file)] }) {
		with.Gates = slices.DeleteFunc(slices.Clone(t.Gates), func(g config.Gate) bool { return !t.Now.gates[g.Name] })
	}
	reports, err := t.Runner.RunTests(ctx, with.Gates, tree, added.Tests)
	with.Now = NewSuite(with.Gates, reports)
	return with, err
}

// judgeAdded is RunAdded for files that give a result for each test, and that are part of After.
func (t *Trials) judgeAdded(ctx context.Context, added Added, c *Claim) ([]record.AcceptanceTest, error) {
	tests := t.Now.Where(func(test results.Test) bool { return slices.Contains(added.Tests, test.File) })
	if c != nil {
		// Subtests speak for their group, unless it fails by itself.
		failedSubtests := groupsOf(t.Now.Where(func(test results.Test) bool { return test.Status == results.Failed }), tests)
		tests = without(tests, slices.Concat(failedSubtests, slices.DeleteFunc(groupsOf(tests, tests), func(group results.Test) bool { return group.Status == results.Failed })))
	}
	failed := t.Now.failing(tests)
	passed := slices.DeleteFunc(slices.Clone(tests), func(test results.Test) bool { return test.Status != results.Passed })
	steady, err := t.repeat(ctx, failed, 2)
	if err != nil {
		return nil, err
	}
	var seen []record.Test
	if c != nil {
		if passed, err = t.repeat(ctx, passed, 1); err == nil {
			seen, err = t.makeFail(ctx, added, *c, passed)
		}
	}
	var found []record.AcceptanceTest
	for _, test := range tests {
		one := record.AcceptanceTest{Test: record.Test{Name: test.Name, File: test.File, Message: test.Message}, Outcome: record.TestNotRun}
		is := func(other results.Test) bool { return other.ID() == test.ID() }
		switch {
		case slices.ContainsFunc(steady, is):
			one.Outcome = record.TestFailed
		case slices.ContainsFunc(passed, is):
			one.Outcome = record.TestPassed
		case slices.ContainsFunc(failed, is), test.Status == results.Passed:
			one.Outcome = record.TestFlaky
		}
		if i := slices.IndexFunc(seen, func(s record.Test) bool { return s.Name == test.Name && s.File == test.File }); i >= 0 {
			one.Fails = seen[i].Fails
		}
		found = append(found, one)
	}
	if c != nil {
		found = mostTelling(found)
	}
	return found, err
}

// mostTelling bounds a list of tests. It keeps first those that do not pass, and always one with each outcome of each file.
func mostTelling(tests []record.AcceptanceTest) (kept []record.AcceptanceTest) {
	all := &record.Acceptance{Tests: tests}
	for _, test := range slices.Concat(all.With(record.TestFailed), all.With(record.TestFlaky), all.With(record.TestNotRun), all.With(record.TestPassed)) {
		if len(kept) < maxNamed || !slices.ContainsFunc(kept, func(k record.AcceptanceTest) bool { return k.File == test.File && k.Outcome == test.Outcome }) {
			kept = append(kept, test)
		}
	}
	return kept
}

// repeat returns those of some tests that end as they did in each of a few more runs.
func (t *Trials) repeat(ctx context.Context, tests []results.Test, times int) ([]results.Test, error) {
	tests = slices.Clone(tests)
	for ; times > 0 && len(tests) > 0; times-- {
		again, err := t.run(ctx, filesOf(tests), t.After)
		if err != nil {
			return nil, err
		}
		tests = slices.DeleteFunc(tests, func(test results.Test) bool { return !again.Has(test, test.Status) })
	}
	return tests, nil
}

// makeFail returns those of some passing tests that fail on Before, or else with the new code broken.
func (t *Trials) makeFail(ctx context.Context, added Added, c Claim, passed []results.Test) ([]record.Test, error) {
	if len(passed) == 0 {
		return nil, nil
	}
	before, err := t.run(ctx, filesOf(passed), t.Before, added.Files...)
	if err != nil {
		return nil, err
	}
	failed, err := t.confirm(ctx, before.failing(passed), t.After, t.Before, added.Files...)
	if err != nil {
		return nil, err
	}
	broken, _, err := t.breakNewCode(ctx, c, without(passed, failed), len(failed) > 0)
	return slices.Concat(seenFailing(failed, record.WithoutChange), seenFailing(broken, record.WhenBroken)), err
}

// addedByExitCode is RunAdded for one file of which no gate gives results.
func (t *Trials) addedByExitCode(ctx context.Context, added Added, c *Claim) ([]record.AcceptanceTest, error) {
	file, gates := added.Tests[0], t.unmeasured(t.wholeGates())
	found := []record.AcceptanceTest{{Test: record.Test{Name: file, File: file}, Outcome: record.TestNotRun}}
	if len(gates) == 0 {
		return found, nil
	}
	red, reds, err := t.countRed(ctx, gates, t.After, added.Files, 3)
	switch test := &found[0]; {
	case err != nil:
	case red != nil && (red.TimedOut || gate.BuildFailure(*red) || lacksName(red.Output)):
	case red != nil && reds < 3:
		test.Outcome = record.TestFlaky
	case red != nil:
		// The gates may have passed in another checkout than this one.
		var redAnyway *record.Gate
		if redAnyway, err = t.try(ctx, gates, t.After); redAnyway == nil {
			test.Outcome, test.Message = record.TestFailed, cut.End(red.Output, maxMessage)
		}
	case c == nil:
		test.Outcome, err = t.passedIfRun(ctx, added)
	default:
		test.Outcome, test.Fails, err = t.failsBefore(ctx, gates, added, *c)
	}
	return found, err
}

// countRed runs gates until they pass, up to some times. It returns their first failure, and how many there were.
func (t *Trials) countRed(ctx context.Context, gates []config.Gate, tree string, edits []git.Edit, times int) (first *record.Gate, reds int, err error) {
	for ; reds < times; reds++ {
		red, err := t.try(ctx, gates, tree, edits...)
		if err != nil || red == nil {
			return first, reds, err
		}
		first = cmp.Or(first, red)
	}
	return first, reds, nil
}

// failsBefore judges a file with which gates pass on After by what they do with it on Before.
func (t *Trials) failsBefore(ctx context.Context, gates []config.Gate, added Added, c Claim) (record.TestOutcome, record.Failing, error) {
	red, reds, err := t.countRed(ctx, gates, t.Before, added.Files, 2)
	switch {
	case err != nil, red != nil && (reds < 2 || red.TimedOut || gate.BuildFailure(*red) || lacksName(red.Output)):
		return record.TestPassed, "", err
	case red == nil:
		outcome, err := t.passedIfRun(ctx, added)
		return outcome, "", err
	}
	if slices.ContainsFunc(gates, func(g config.Gate) bool { return !c.PassedBefore(g) }) {
		if red, err = t.try(ctx, gates, t.Before); err != nil || red != nil {
			return record.TestPassed, "", err
		}
	}
	return record.TestPassed, record.WithoutChange, nil
}

// passedIfRun judges a file with which the gates pass by whether they run it at all.
func (t *Trials) passedIfRun(ctx context.Context, added Added) (record.TestOutcome, error) {
	with, err := t.Repo.Edit(t.After, added.Files)
	if err != nil {
		return "", err
	}
	if runs, err := t.gatesRun(ctx, with, added.Tests...); err != nil || !runs {
		return record.TestNotRun, err
	}
	return record.TestPassed, nil
}

// Refused reports whether one of some gates fails on After with files added.
func (t *Trials) Refused(ctx context.Context, gates []config.Gate, files []git.Edit) (bool, error) {
	if len(gates) == 0 {
		return false, nil
	}
	red, err := t.try(ctx, gates, t.After, files...)
	return red != nil, err
}
