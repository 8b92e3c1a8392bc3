package check

import (
	"context"
	"maps"
	"slices"

	"ralph/internal/check/project"
	"ralph/internal/check/proof"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// Acceptance are acceptance tests that were written earlier. Checks update their outcomes.
type Acceptance struct {
	ByStory map[string]*record.Acceptance
	// Objects has each file's content, by its path in the record.
	Objects map[string]string
}

// Edit returns the edit that adds one of the files to a tree.
func (a Acceptance) Edit(f record.AcceptanceFile) git.Edit {
	edit := git.Edit{Path: f.Path, Object: a.Objects[f.Stored]}
	if f.Executable {
		edit.Mode = git.ModeExecutable
	}
	return edit
}

// Failing returns the tests that fail.
func (a Acceptance) Failing() (tests []record.AcceptanceTest) {
	for _, id := range slices.Sorted(maps.Keys(a.ByStory)) {
		tests = append(tests, a.ByStory[id].With(record.TestFailed)...)
	}
	return tests
}

// NewTests is what became of tests that have just been written for a change.
type NewTests struct {
	Tests []record.AcceptanceTest
	// Unfit is set when some fail, and a gate that runs no tests refuses their files.
	Unfit bool
}

// TryNewTests runs tests that are no part of a change on it and on its parent. Gates are what its gates said of it.
func TryNewTests(ctx context.Context, in Input, gates []record.Gate, added proof.Added) (found NewTests, err error) {
	_, err = Run(ctx, in, func(ctx context.Context, j *Job) (err error) {
		if err := j.install(ctx); err != nil {
			return CommandFailure(err)
		}
		runnable := j.Runner.Runnable(j.Plan.Gates, j.Baseline)
		j.Evidence.Gates, j.reports = gates, j.Reports.Get(j.After)
		j.startTrials(runnable)
		if found.Tests, err = j.trials.RunAdded(ctx, added, new(j.claim(ctx))); err != nil {
			return err
		}
		failing := &record.Acceptance{Tests: found.Tests}
		for _, e := range added.Files {
			failing.Files = append(failing.Files, record.AcceptanceFile{Path: e.Path})
		}
		wanted := failing.ToCommit()
		if len(wanted) == 0 {
			return nil
		}
		linters := slices.DeleteFunc(runnable, func(g config.Gate) bool {
			return project.IsTest(g) || !slices.ContainsFunc(gates, func(ran record.Gate) bool { return ran.Name == g.Name && ran.Blocking && ran.Passed })
		})
		found.Unfit, err = j.trials.Refused(ctx, linters, slices.DeleteFunc(slices.Clone(added.Files), func(e git.Edit) bool {
			return !slices.Contains(wanted, record.AcceptanceFile{Path: e.Path})
		}))
		return err
	})
	return found, err
}

// holdAcceptance runs the acceptance tests again, and fails a change on which one fails.
func holdAcceptance(ctx context.Context, j *Job) error {
	for _, id := range slices.Sorted(maps.Keys(j.Acceptance.ByStory)) {
		if err := j.runAgain(ctx, j.Acceptance.ByStory[id]); err != nil {
			return err
		}
	}
	var failed []record.Test
	for _, t := range j.Acceptance.Failing() {
		failed = append(failed, t.Test)
	}
	if len(failed) == 0 {
		return nil
	}
	return &Failure{Reason: "These acceptance tests fail.", Output: describeFailures(failed)}
}

// runAgain updates the outcomes of one story's tests. It runs them as they were written, whatever the branch has made of them.
func (j *Job) runAgain(ctx context.Context, a *record.Acceptance) error {
	due := func(t record.AcceptanceTest) bool {
		return t.Outcome == record.TestFailed || t.Outcome == record.TestPassed || t.Fails != "" && t.Outcome != record.TestOverruled
	}
	var added proof.Added
	for _, f := range a.Files {
		own := slices.DeleteFunc(slices.Clone(a.Tests), func(t record.AcceptanceTest) bool { return t.File != f.Path })
		if slices.ContainsFunc(own, due) {
			added.Tests = append(added.Tests, f.Path)
		} else if len(own) > 0 {
			continue
		}
		added.Files = append(added.Files, j.Acceptance.Edit(f))
	}
	if len(added.Tests) == 0 {
		return nil
	}
	found, err := j.trials.RunAdded(ctx, added, nil)
	if err != nil {
		return err
	}
	for i, t := range a.Tests {
		if due(t) {
			a.Tests[i] = afterRerun(t, found)
			a.Tests[i].Message = j.Redactor.String(a.Tests[i].Message)
		}
	}
	return nil
}

// afterRerun returns a test with its new outcome. One that failed has to be seen to pass, so keeping it from running is no fix.
func afterRerun(t record.AcceptanceTest, found []record.AcceptanceTest) record.AcceptanceTest {
	now := record.AcceptanceTest{Outcome: record.TestNotRun}
	if i := slices.IndexFunc(found, func(other record.AcceptanceTest) bool { return other.Name == t.Name && other.File == t.File }); i >= 0 {
		now = found[i]
	}
	switch wasFailing := t.Outcome == record.TestFailed; {
	case wasFailing && now.Outcome == record.TestPassed:
		t.Outcome, t.Message, t.Fails = record.TestPassed, "", record.WithoutChange
	case wasFailing && now.Outcome != record.TestFailed:
		t.Message = "It no longer runs, or passes only now and then."
	default:
		t.Outcome, t.Message = now.Outcome, now.Message
	}
	return t
}
