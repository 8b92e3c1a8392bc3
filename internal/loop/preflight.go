package loop

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/event"
	"ralph/internal/gate"
	"ralph/internal/guard"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/review"
)

// preflight finds, before any money is spent, what would make every session fail.
func (l *loop) preflight(ctx context.Context, rec *record.Record, tip string) error {
	tree, err := l.Repo.TreeOf(tip)
	if err != nil {
		return err
	}
	ln, err := l.takeLane(ctx, tip)
	if err != nil {
		return err
	}
	defer l.putLane(ln)
	if err := l.hire(ctx, rec, ln.Site); err != nil {
		if halt := ProviderHalt(err); halt != nil {
			return &pause{*halt}
		}
		return paused(record.HaltPreflight, "The agent cannot run, so no session was started.", err.Error())
	}
	plan := l.knownPlan(tree)
	_, err = l.prepare(ctx, ln, plan, tree)
	var failed *gate.CommandError
	switch next := rec.Story(rec.Original(Next(rec))).Origin; {
	case errors.As(err, &failed) && (next == record.FromFinal || next == record.FromMerge):
		// The next story is to mend this, or may bring what is missing.
		return nil
	case errors.As(err, &failed):
		message := fmt.Sprintf("`%s` failed, so no session was started. Correct it, or `setup` or `services` in `ralph.json`.", failed.Cmd)
		return paused(record.HaltPreflight, message, failed.Output)
	case err != nil:
		return err
	}
	blocking := slices.DeleteFunc(slices.Clone(plan.Gates), func(g config.Gate) bool { return !g.Blocking })
	if missing := gate.Missing(ln.Site, blocking); len(missing) > 0 {
		message := "A gate's program is not installed, so no session was started. Install it, or change `quality_gates` in `ralph.json`."
		return paused(record.HaltPreflight, message, strings.Join(missing, "\n"))
	}
	if rec.State.Baseline.Checked {
		return nil
	}
	return l.baseline(ctx, rec, ln, plan, tree)
}

// implementer returns the agent for a checkout. A package's own agent may be a script inside it.
func (l *loop) implementer(rec *record.Record, site proc.Site) (_ agent.Agent, err error) {
	chosen := l.Config.Agent
	if l.Package != nil && l.Package.Agent != "" {
		chosen.Mode = "cli"
		if chosen.Command, err = l.Package.AgentCommand(filepath.Join(site.Dir, rec.State.Loop.Dir)); err != nil {
			return nil, err
		}
	}
	return l.Agents.New(chosen)
}

// hire checks that the implementer and the reviewers can run.
func (l *loop) hire(ctx context.Context, rec *record.Record, site proc.Site) error {
	implementer, err := l.implementer(rec, site)
	if err != nil {
		return err
	}
	if err := implementer.Check(ctx, site); err != nil || !l.Config.Review.Enabled {
		return err
	}
	if l.panel, err = review.New(l.Agents, l.Config.Review.Reviewers); err != nil {
		return err
	}
	return l.panel.Check(ctx, site)
}

// baseline runs the gates before the first session, so that no story is blamed for what was already broken.
func (l *loop) baseline(ctx context.Context, rec *record.Record, ln *lane, plan gate.Plan, tree string) error {
	l.emit(event.Event{Kind: event.StepStarted, Step: event.Baseline})
	results, err := l.runGates(ctx, ln, plan.Gates, tree, event.Event{Step: event.Baseline})
	if err != nil {
		return err
	}
	ln.quiet = true
	// Only the base's own code may write the caches that later checkouts start from. A run can do without them.
	if start, err := l.Repo.TreeOf(rec.State.Branch.Start); err == nil && start == tree {
		if err := ln.SaveCache(ctx); err != nil {
			l.emit(event.Event{Kind: event.Warning, Text: err.Error()})
		}
	}
	red := !gate.Green(results)
	untested := red && !guard.HasTests(l.Config.Guards, l.Repo.Tree(tree))
	return l.update(ctx, func(tx *txn) error {
		baseline := &tx.rec.State.Baseline
		if red && !untested && !baseline.AllowRed {
			return paused(record.HaltRedGates, "The gates are red before any change, so no session was started.", gate.Failures(results))
		}
		baseline.Checked, baseline.Red = true, red
		return nil
	})
}
