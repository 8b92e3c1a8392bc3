package loop

import (
	"context"
	"slices"

	"ralph/internal/checkout"
	"ralph/internal/config"
	"ralph/internal/event"
	"ralph/internal/gate"
	"ralph/internal/git"
	"ralph/internal/guard"
	"ralph/internal/record"
)

// lane is a checkout with its dependencies installed and its services running.
type lane struct {
	*checkout.Checkout
	// quiet is set on an idle lane in which no command has run since the last snapshot or restore.
	quiet    bool
	services *gate.Services
	// setup last succeeded, with these commands, on the tree setupOn.
	setup   []string
	setupOn string
}

func (ln *lane) close() {
	if ln.services != nil {
		ln.services.Stop()
	}
	ln.Close()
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
		return &lane{Checkout: co}, nil
	}
	reset := ln.Reset
	if ln.quiet && ln.services == nil {
		reset = ln.Advance
	}
	ln.quiet = false
	if err := reset(ctx, commit); err != nil {
		ln.close()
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
		ln.close()
	}
}

// knownPlan returns the gates and setup of the branch, with what tree adds to them.
func (l *loop) knownPlan(tree string) gate.Plan {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.plan = gate.Resolve(l.Config, l.plan, l.Repo.Tree(tree))
	return l.plan
}

// prepare runs setup, unless it has run on the same manifests, and starts the services. The lane holds tree, and
// holds it again afterwards. It returns what setup did to lock files. A failing command is a *gate.CommandError.
func (l *loop) prepare(ctx context.Context, ln *lane, plan gate.Plan, tree string) (locks []git.Edit, err error) {
	stale, err := l.needsSetup(ctx, ln, plan, tree)
	if err != nil {
		return nil, err
	}
	if stale {
		if locks, err = l.setUp(ctx, ln, plan, tree); err != nil {
			return nil, err
		}
	}
	if ln.services != nil && ln.services.Check() != nil {
		ln.services.Stop()
		ln.services = nil
	}
	if ln.services == nil && len(l.Config.Services) > 0 {
		if ln.services, err = gate.StartServices(ctx, ln.Site, l.Config.Services); err != nil {
			return nil, err
		}
		ln.Site.Env = append(slices.Clip(ln.Site.Env), ln.services.Env()...)
		err = ln.Keep(ctx, func(string) bool { return false })
	}
	return locks, err
}

func (l *loop) needsSetup(ctx context.Context, ln *lane, plan gate.Plan, tree string) (bool, error) {
	if len(plan.Setup) == 0 {
		return false, nil
	}
	if ln.setupOn == "" || !slices.Equal(ln.setup, plan.Setup) {
		return true, nil
	}
	changes, err := l.Repo.Changes(ctx, ln.setupOn, tree)
	return slices.ContainsFunc(changes, func(c git.Change) bool { return gate.IsManifest(c.Path) }), err
}

func (l *loop) setUp(ctx context.Context, ln *lane, plan gate.Plan, tree string) ([]git.Edit, error) {
	l.emit(event.Event{Kind: event.StepStarted, Step: event.Setup})
	ln.setupOn = ""
	if failed := gate.Setup(ctx, ln.Site, plan.Setup); failed != nil {
		if err := ln.Restore(ctx, tree); err != nil {
			return nil, err
		}
		return nil, failed
	}
	isLock := func(path string) bool { return guard.Classify(l.Config.Guards, path) == guard.Lock }
	if err := ln.Keep(ctx, isLock); err != nil {
		return nil, err
	}
	after, err := ln.Peek(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := l.Repo.Changes(ctx, tree, after)
	if err != nil {
		return nil, err
	}
	var locks []git.Edit
	for _, c := range changes {
		if isLock(c.Path) {
			locks = append(locks, c.Apply()...)
		}
	}
	ln.setup, ln.setupOn = plan.Setup, tree
	return locks, ln.Restore(ctx, tree)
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

// runGates runs gates on the tree that the lane holds, and restores it. The event is copied for each result.
func (l *loop) runGates(ctx context.Context, ln *lane, gates []config.Gate, tree string, about event.Event) ([]record.Gate, error) {
	site, err := artifactSite(ln.Site, keptArtifacts)
	if err == nil {
		err = ln.ShowAsCommit(ctx, tree)
	}
	if err != nil {
		return nil, err
	}
	about.Kind = event.GateEnded
	results, err := gate.RunAll(ctx, site, gates, func(result record.Gate) {
		about.Gate = &result
		l.emit(about)
	})
	if err != nil {
		return nil, err
	}
	l.remember(tree, results)
	return results, ln.Restore(ctx, tree)
}

// try puts tree in the lane and runs gates once each. It returns the first that fails, or nil.
// The caller restores the lane.
func (ln *lane) try(ctx context.Context, gates []config.Gate, tree string) (*record.Gate, error) {
	if err := ln.Restore(ctx, tree); err != nil {
		return nil, err
	}
	return ln.firstRed(ctx, gates, tree)
}

// firstRed is try for a lane that already holds tree.
func (ln *lane) firstRed(ctx context.Context, gates []config.Gate, tree string) (*record.Gate, error) {
	site, err := artifactSite(ln.Site, trialArtifacts)
	if err == nil {
		err = ln.ShowAsCommit(ctx, tree)
	}
	if err != nil {
		return nil, err
	}
	for _, g := range gates {
		result, err := gate.Run(ctx, site, g)
		if err != nil {
			return nil, err
		}
		if !result.Passed {
			return &result, nil
		}
	}
	return nil, nil
}

// testGates returns the gates that may run tests and that passed.
func testGates(gates []config.Gate, results []record.Gate) []config.Gate {
	return slices.DeleteFunc(slices.Clone(gates), func(g config.Gate) bool {
		return !gate.IsTest(g) || !slices.ContainsFunc(results, func(r record.Gate) bool { return r.Name == g.Name && r.Passed })
	})
}
