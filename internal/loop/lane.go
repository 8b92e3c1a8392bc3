package loop

import (
	"context"
	"slices"

	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// lane is a checkout in which one story at a time is worked on.
type lane struct {
	*runner.Runner
	// quiet is set on an idle lane in which no command has run since the last snapshot or restore.
	quiet bool
}

func (l *loop) newRunner(co *checkout.Checkout) *runner.Runner {
	return runner.New(co, runner.Options{Config: l.Config, Repo: l.Repo, Tools: l.Tools, OnSetup: func() {
		l.emit(event.Event{Kind: event.StepStarted, Step: event.Setup})
	}})
}

// openClean returns a checkout that holds nothing but the commit. Close it after use.
func (l *loop) openClean(ctx context.Context, commit string) (*runner.Runner, error) {
	co, err := l.Workspace.OpenClean(ctx, commit)
	if err != nil {
		return nil, err
	}
	return l.newRunner(co), nil
}

// takeLane returns a lane with the files of commit. Give it back with putLane.
func (l *loop) takeLane(ctx context.Context, commit string) (*lane, error) {
	l.mu.Lock()
	var ln *lane
	if n := len(l.idle); n > 0 {
		ln, l.idle = l.idle[n-1], l.idle[:n-1]
	}
	l.mu.Unlock()
	if ln == nil {
		co, err := l.Workspace.Open(ctx, commit)
		if err != nil {
			return nil, err
		}
		return &lane{Runner: l.newRunner(co)}, nil
	}
	reset := ln.Reset
	if ln.quiet && !ln.HasServices() {
		reset = ln.Advance
	}
	ln.quiet = false
	if err := reset(ctx, commit); err != nil {
		ln.Close()
		return nil, err
	}
	return ln, nil
}

func (l *loop) putLane(ln *lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, ln)
}

func (l *loop) closeLanes() {
	l.mu.Lock()
	lanes := l.idle
	l.idle = nil
	l.mu.Unlock()
	for _, ln := range lanes {
		ln.Close()
	}
}

// treePlan is a plan, and the last tree that was searched for it.
type treePlan struct {
	project.Plan
	tree string
}

// extend returns a plan with what tree adds to it. It searches the tree only when a file that matters has changed.
func (l *loop) extend(ctx context.Context, plan treePlan, tree string) treePlan {
	changes, err := l.Repo.Changes(ctx, plan.tree, tree)
	if err != nil || slices.ContainsFunc(paths(changes), project.AffectsPlan) {
		plan.Plan = plan.Extend(l.Config, l.Repo.Tree(tree))
	}
	return treePlan{plan.Plan, tree}
}

// knownPlan returns the gates and setup of the branch, with what tree adds to them.
func (l *loop) knownPlan(ctx context.Context, tree string) treePlan {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.plan = l.extend(ctx, l.plan, tree)
	return l.plan
}

type gateKey struct{ tree, name, cmd string }

// remembered returns the results of gates that have all passed on tree before.
// Failures are not remembered: an ignored file or a service may have been their cause.
func (l *loop) remembered(tree string, gates []config.Gate) ([]record.Gate, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	results := make([]record.Gate, len(gates))
	for i, g := range gates {
		var ok bool
		if results[i], ok = l.green[gateKey{tree, g.Name, g.Cmd}]; !ok {
			return nil, false
		}
	}
	return results, true
}

func (l *loop) remember(tree string, results []record.Gate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range results {
		if r.Passed || !r.Blocking {
			l.green[gateKey{tree, r.Name, r.Cmd}] = r
		}
	}
}

// gateEnded returns the function that reports each gate's result, as a copy of the event.
func (l *loop) gateEnded(about event.Event) func(record.Gate) {
	return func(result record.Gate) {
		about.Kind, about.Gate = event.GateEnded, &result
		l.emit(about)
	}
}

// runGates runs gates on the tree that the checkout holds, and restores it.
func (l *loop) runGates(ctx context.Context, in *runner.Runner, gates []config.Gate, tree string, about event.Event) (runner.Results, error) {
	results, err := in.Run(ctx, gates, tree, l.gateEnded(about))
	if err == nil {
		l.remember(tree, results.Gates)
	}
	return results, err
}

// testGates returns the gates that may run tests and that passed.
func testGates(gates []config.Gate, results []record.Gate) []config.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g config.Gate) bool {
		return !project.IsTest(g) || !slices.ContainsFunc(results, func(r record.Gate) bool { return r.Name == g.Name && r.Passed })
	})
}

// paths returns the files that changes touch, under their old and new names.
func paths(changes []git.Change) (names []string) {
	for _, c := range changes {
		names = append(names, slices.Compact([]string{c.OldPath, c.Path})...)
	}
	return names
}
