// Package proof finds out what a change's tests show, by running them on trees that mix old and new files.
package proof

import (
	"context"
	"path"
	"slices"
	"time"

	"ralph/internal/check/project"
	"ralph/internal/check/results"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

const (
	// maxSuspects bounds how many edited or moved tests are tried one by one.
	maxSuspects = 5
	// restoreTimeout bounds the restore that follows a cancellation.
	restoreTimeout = 30 * time.Second
)

// Trials runs test gates on variations of a change. Call Restore afterwards.
type Trials struct {
	Repo *git.Repo
	// Runner holds After, and nothing has run in it since its last snapshot or restore.
	Runner *runner.Runner
	// Before and After are the trees on either side of the change.
	Before, After string
	// Gates run tests, and have run on After. Now is what their tests did there, and Parent what they did on Before.
	Gates       []config.Gate
	Now, Parent Suite
	// Red are the names of those that fail on After, with leave to.
	Red []string
	// SetupChanged is set when the change touches what is installed, which Before may not work with.
	SetupChanged bool
	// GateTime is how long they took.
	GateTime time.Duration
	// used is set once the checkout may hold something other than After.
	used bool
}

// TestGates returns the gates that may run tests and that passed.
func TestGates(gates []config.Gate, ran []record.Gate) []config.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g config.Gate) bool {
		return !project.IsTest(g) || !slices.ContainsFunc(ran, func(r record.Gate) bool { return r.Name == g.Name && r.Passed })
	})
}

// show makes the checkout hold a tree with edits applied, and returns that tree.
func (t *Trials) show(ctx context.Context, tree string, edits []git.Edit) (_ string, err error) {
	if len(edits) > 0 {
		if tree, err = t.Repo.Edit(tree, edits); err != nil {
			return "", err
		}
	}
	show := t.Runner.Switch
	if t.used {
		show = t.Runner.Restore
	}
	t.used = true
	return tree, show(ctx, tree)
}

// try returns the first of the gates that fails on a tree with edits applied, or nil.
func (t *Trials) try(ctx context.Context, gates []config.Gate, tree string, edits ...git.Edit) (*record.Gate, error) {
	tree, err := t.show(ctx, tree, edits)
	if err != nil {
		return nil, err
	}
	return t.Runner.FirstRed(ctx, gates, tree)
}

// RunAll returns what every test of some gates does on a tree.
func (t *Trials) RunAll(ctx context.Context, gates []config.Gate, tree string) (runner.Reports, error) {
	if _, err := t.show(ctx, tree, nil); err != nil {
		return nil, err
	}
	return t.Runner.RunTests(ctx, gates, tree, nil)
}

// run returns what the tests in some files, or all when files is nil, do on a tree with edits applied. Only the gates
// that are known to run those files are started.
func (t *Trials) run(ctx context.Context, files []string, tree string, edits ...git.Edit) (Suite, error) {
	tree, err := t.show(ctx, tree, edits)
	if err != nil {
		return Suite{}, err
	}
	gates := slices.DeleteFunc(slices.Clone(t.Gates), func(g config.Gate) bool { return !t.Now.runs(g, files) && !t.Parent.runs(g, files) })
	if slices.Contains(files, "") {
		files = nil
	}
	reports, err := t.Runner.RunTests(ctx, gates, tree, files)
	return NewSuite(gates, reports), err
}

// confirm returns those of the tests that failed on a tree with edits which fail there again, since a flaky test shows
// nothing, and which pass on the tree control when only their files run, since neither does one that needs other tests.
func (t *Trials) confirm(ctx context.Context, failed []results.Test, control, tree string, edits ...git.Edit) ([]results.Test, error) {
	if len(failed) == 0 {
		return nil, nil
	}
	again, err := t.run(ctx, filesOf(failed), tree, edits...)
	if failed = slices.DeleteFunc(failed, func(test results.Test) bool { return !again.Has(test, results.Failed) }); err != nil || len(failed) == 0 {
		return nil, err
	}
	// With no other test file, running only these was no different. With other dependencies, a failure on Before says nothing.
	if control == t.After && len(filesOf(failed)) == len(t.Now.gateOf) || control == t.Before && t.SetupChanged {
		return failed, nil
	}
	alone, err := t.run(ctx, filesOf(failed), control)
	return slices.DeleteFunc(failed, func(test results.Test) bool { return alone.Has(test, results.Failed) }), err
}

// allMeasured reports whether every gate gives a result for each test.
func (t *Trials) allMeasured() bool { return len(t.unmeasured(t.Gates)) == 0 }

// wouldName reports whether a suite's results would name the tests of file if any gate ran them.
func (t *Trials) wouldName(s Suite, file string) bool {
	return s.languages[path.Ext(file)] && t.allMeasured()
}

// wholeGates returns the gates whose exit code says something: those that are not red anyway.
func (t *Trials) wholeGates() []config.Gate {
	return slices.DeleteFunc(slices.Clone(t.Gates), func(g config.Gate) bool { return slices.Contains(t.Red, g.Name) })
}

// Restore gives the checkout After again if a trial has run. It does so after a cancellation too, so that no one
// takes a trial's files for the change.
func (t *Trials) Restore(ctx context.Context) error {
	if !t.used {
		return nil
	}
	err := ctx.Err()
	if err == nil {
		err = t.Runner.Restore(ctx, t.After)
	}
	if ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), restoreTimeout)
		defer cancel()
		err = t.Runner.Restore(ctx, t.After)
	}
	t.used = err != nil
	return err
}
