// Package proof finds out what a change's tests show, by running the test gates on trees that mix old and new files.
package proof

import (
	"context"
	"slices"
	"time"

	"ralph/internal/check/gate"
	"ralph/internal/check/project"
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
	// Gates run tests, and have passed on After.
	Gates []config.Gate
	// used is set once the checkout may hold something other than After.
	used bool
}

// TestGates returns the gates that may run tests and that passed.
func TestGates(gates []config.Gate, results []record.Gate) []config.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g config.Gate) bool {
		return !project.IsTest(g) || !slices.ContainsFunc(results, func(r record.Gate) bool { return r.Name == g.Name && r.Passed })
	})
}

// try returns the first of the gates that fails on a tree with edits applied, or nil.
func (t *Trials) try(ctx context.Context, gates []config.Gate, tree string, edits ...git.Edit) (_ *record.Gate, err error) {
	if len(edits) > 0 {
		if tree, err = t.Repo.Edit(tree, edits); err != nil {
			return nil, err
		}
	}
	show := t.Runner.Switch
	if t.used {
		show = t.Runner.Restore
	}
	t.used = true
	if err := show(ctx, tree); err != nil {
		return nil, err
	}
	return t.Runner.FirstRed(ctx, gates, tree)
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

// Claim is a change whose tests should fail without the rest of it.
type Claim struct {
	// Tests are the changes to test files. OnlyTests is set when there are no others.
	Tests     []git.Change
	OnlyTests bool
	// PassedBefore reports whether a gate is already known to pass on Before.
	PassedBefore func(config.Gate) bool
	// OnStart is called before the first gate runs, if any does.
	OnStart func()
}

// Prove runs the gates on Before with only the test changes applied.
func (t *Trials) Prove(ctx context.Context, c Claim) (record.Proof, error) {
	switch {
	case !slices.ContainsFunc(c.Tests, func(c git.Change) bool { return c.Kind != git.Deleted }):
		return record.Untested, nil
	case len(t.Gates) == 0:
		return record.Inconclusive, nil
	case c.OnlyTests:
		return record.PassesWithout, nil
	}
	c.OnStart()
	var edits []git.Edit
	for _, test := range c.Tests {
		edits = append(edits, test.Apply()...)
	}
	testsOnly, err := t.Repo.Edit(t.Before, edits)
	if err != nil {
		return "", err
	}
	red, err := t.try(ctx, t.Gates, testsOnly)
	switch {
	case err != nil:
		return "", err
	case red == nil:
		return record.PassesWithout, nil
	case red.TimedOut || gate.BuildFailure(*red):
		return record.Inconclusive, nil
	}
	failing := slices.DeleteFunc(slices.Clone(t.Gates), func(g config.Gate) bool { return g.Name != red.Name })
	// A flaky test proves nothing, so it has to fail twice.
	if again, err := t.try(ctx, failing, testsOnly); err != nil || again == nil {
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
