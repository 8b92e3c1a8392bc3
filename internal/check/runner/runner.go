// Package runner runs a project's plan in a checkout: its tools, setup, services and gates. It knows nothing of runs.
package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
)

// Options are what every checkout of a repository shares.
type Options struct {
	Config config.Config
	Repo   *git.Repo
	Tools  mise.Provider
	// OnSetup is called before the setup commands run.
	OnSetup func()
}

// Runner is a checkout with its tools provided, its dependencies installed and its services running.
// It is not safe for concurrent use.
type Runner struct {
	*checkout.Checkout
	opts Options
	// bare is the checkout's site as it was opened, and equipped is that site with the tools.
	bare, equipped proc.Site
	tools          []config.Tool
	missingTools   []mise.Missing
	services       *gate.Services
	// setup last succeeded, with these commands, on the tree setupOn.
	setup   []string
	setupOn string
	// used is set once the checkout has been prepared, after which any code may have run in it.
	used bool
}

// New takes over a checkout, and closes it on Close.
func New(co *checkout.Checkout, opts Options) *Runner {
	return &Runner{Checkout: co, opts: opts, bare: co.Site, equipped: co.Site}
}

// Close stops the services and releases the checkout.
func (r *Runner) Close() {
	r.services.Stop()
	r.Checkout.Close()
}

// HasServices reports whether something is running that may change the files at any time.
func (r *Runner) HasServices() bool { return r.services != nil }

// Prepare provides the tools, runs setup unless it has run on the same manifests, and starts the services. The checkout
// holds tree, and holds it again afterwards. It returns what setup did to lock files.
// A failing command is a *gate.CommandError.
func (r *Runner) Prepare(ctx context.Context, plan project.Plan, tree string) (locks []git.Edit, err error) {
	return r.prepare(ctx, plan, tree, func(project.Setup, *gate.CommandError) bool { return false })
}

// prepare goes on after a setup command's failure if skip says so.
func (r *Runner) prepare(ctx context.Context, plan project.Plan, tree string, skip func(project.Setup, *gate.CommandError) bool) (locks []git.Edit, err error) {
	defer func() { r.used = true }()
	if err := r.provide(ctx, plan.Versions()); err != nil {
		return nil, err
	}
	stale, err := r.needsSetup(ctx, plan, tree)
	if err != nil {
		return nil, err
	}
	if stale {
		if locks, err = r.setUp(ctx, plan, tree, skip); err != nil {
			return nil, err
		}
	}
	return locks, r.startServices(ctx)
}

func (r *Runner) provide(ctx context.Context, tools []config.Tool) error {
	if slices.Equal(tools, r.tools) {
		return nil
	}
	site, missing, err := r.opts.Tools.Provide(ctx, r.bare, tools)
	if err != nil {
		return err
	}
	r.equipped, r.tools, r.missingTools, r.setupOn = site, tools, missing, ""
	r.useServices()
	return nil
}

func (r *Runner) useServices() {
	r.Site = r.equipped
	r.Site.Env = slices.Concat(r.equipped.Env, r.services.Env())
}

func (r *Runner) startServices(ctx context.Context) (err error) {
	if r.services.Check() != nil {
		r.services.Stop()
		r.services = nil
	}
	if r.services != nil || len(r.opts.Config.Services) == 0 {
		return nil
	}
	if r.services, err = gate.StartServices(ctx, r.equipped, r.opts.Config.Services); err != nil {
		return err
	}
	r.useServices()
	return r.Keep(ctx, func(string) bool { return false })
}

func (r *Runner) needsSetup(ctx context.Context, plan project.Plan, tree string) (bool, error) {
	if len(plan.Setup) == 0 {
		return false, nil
	}
	if r.setupOn == "" || !slices.Equal(r.setup, plan.SetupScripts()) {
		return true, nil
	}
	changes, err := r.opts.Repo.Changes(ctx, r.setupOn, tree)
	return slices.ContainsFunc(changes, func(c git.Change) bool {
		return project.AffectsSetup(c.Path) || c.NewMode == git.ModeSubmodule
	}), err
}

// SetUpFor notes that the last setup holds for a tree which differs only by the lock files that it wrote.
func (r *Runner) SetUpFor(tree string) { r.setupOn = tree }

func (r *Runner) setUp(ctx context.Context, plan project.Plan, tree string, skip func(project.Setup, *gate.CommandError) bool) ([]git.Edit, error) {
	r.opts.OnSetup()
	r.setup, r.setupOn = nil, ""
	if err := r.runSetup(ctx, plan, tree, skip); err != nil {
		return nil, cmp.Or(r.Restore(ctx, tree), err)
	}
	isLock := func(path string) bool { return guard.Classify(r.opts.Config.Guards, path) == guard.Lock }
	if err := r.Keep(ctx, isLock); err != nil {
		return nil, err
	}
	after, err := r.Peek(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := r.opts.Repo.Changes(ctx, tree, after)
	if err != nil {
		return nil, err
	}
	var locks []git.Edit
	for _, c := range changes {
		if isLock(c.Path) {
			locks = append(locks, c.Apply()...)
		}
	}
	r.setupOn = tree
	return locks, r.Restore(ctx, tree)
}

func (r *Runner) runSetup(ctx context.Context, plan project.Plan, tree string, skip func(project.Setup, *gate.CommandError) bool) (err error) {
	site, err := r.siteForSetup(ctx, tree, !r.used)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(site.leave(), err) }()
	for _, s := range plan.Setup {
		err := gate.Setup(ctx, site.Site, []string{s.Script()})
		failed, isFailure := errors.AsType[*gate.CommandError](err)
		switch {
		case err == nil:
			r.setup = append(r.setup, s.Script())
		case !isFailure:
			return err
		case !skip(s, failed):
			failed.Output += site.note
			return err
		}
	}
	return nil
}
