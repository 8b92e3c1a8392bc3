package check

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/proof"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/record"
)

// minNameLength is that of the shortest test name that is not taken for an ordinary word of a story.
const minNameLength = 6

// excused returns what is red on the base and need not be green, which is never a test that the story names or changes.
func (j *Job) excused() record.Excused {
	excused := j.Baseline.Excused
	excused.Tests = slices.DeleteFunc(slices.Clone(excused.Tests), func(t record.ExcusedTest) bool {
		short := proof.ShortName(t.Name)
		function, _, _ := strings.Cut(short, "/")
		for _, name := range []string{short, function, path.Base(t.File)} {
			if len(name) >= minNameLength && guard.MentionsName(j.Story, name) {
				return true
			}
		}
		return slices.ContainsFunc(j.testEdits(), func(e guard.TestEdit) bool { return e.Path == t.File && e.Changes(t.Name) })
	})
	return excused
}

// testEdits returns the changes that touch tests.
func (j *Job) testEdits() []guard.TestEdit {
	if j.editsOf != j.After {
		j.editsOf, j.edits = j.After, guard.TestEdits(j.Config.Guards, j.Repo.Tree(j.Before), j.Repo.Tree(j.After), j.Changes)
	}
	return j.edits
}

// startTrials makes the gates that have just run available for trials.
func (j *Job) startTrials(gates []config.Gate) {
	passed := proof.TestGates(gates, j.Evidence.Gates)
	// A gate that need not be green is still of use for the tests in it that are.
	gates = slices.DeleteFunc(slices.Clone(gates), func(g config.Gate) bool {
		excused := slices.Contains(j.Baseline.Excused.Gates, g.Name) && project.IsTest(g)
		return !excused && !slices.ContainsFunc(passed, func(other config.Gate) bool { return other.Name == g.Name })
	})
	j.trials = &proof.Trials{Repo: j.Repo, Runner: j.Runner, Before: j.Before, After: j.After, Gates: gates, Now: proof.NewSuite(gates, j.reports)}
	j.trials.SetupChanged = slices.ContainsFunc(Paths(j.Changes), project.AffectsSetup)
	for _, g := range j.Evidence.Gates {
		if !g.Passed || len(g.SetAside) > 0 {
			j.trials.Red = append(j.trials.Red, g.Name)
		}
		if project.IsTest(config.Gate{Name: g.Name, Cmd: g.Cmd}) {
			j.trials.GateTime += time.Duration(g.Seconds * float64(time.Second))
		}
	}
	j.Evidence.Passing = j.trials.Now.Where(func(t results.Test) bool { return t.Status == results.Passed })
}

// readParent finds out what each test does on Before. It runs the gates there only when no earlier run has said.
func readParent(ctx context.Context, j *Job) error {
	if j.trials.Parent.Measured() {
		return nil
	}
	known := j.Reports.Get(j.Before)
	measured := slices.DeleteFunc(slices.Clone(j.trials.Gates), func(g config.Gate) bool {
		_, ok := j.reports[g.Name]
		return !ok
	})
	missing := slices.DeleteFunc(slices.Clone(measured), func(g config.Gate) bool {
		_, ok := known[g.Name]
		return ok || j.reports[g.Name] == nil && !slices.Contains(j.Baseline.Measured, g.Name)
	})
	if len(missing) > 0 {
		found, err := j.trials.RunAll(ctx, missing, j.Before)
		if err != nil {
			return err
		}
		maps.Copy(known, found)
		j.Reports.Put(j.Before, known)
	}
	j.trials.Parent = proof.NewSuite(measured, known)
	return nil
}

// keepGreenTests fails a change that breaks a test inside a gate which need not be green as a whole.
func keepGreenTests(ctx context.Context, j *Job) error {
	if !slices.ContainsFunc(j.Evidence.Gates, func(g record.Gate) bool { return !g.Passed && slices.Contains(j.Baseline.Excused.Gates, g.Name) }) {
		return nil
	}
	if err := readParent(ctx, j); err != nil {
		return err
	}
	broken, err := j.trials.Regressions(ctx, j.testEdits())
	if err != nil || len(broken) == 0 {
		return err
	}
	return &Failure{Reason: "These tests are new or passed before this change, and now fail or do not build.", Output: describeFailures(proof.Named(broken))}
}
