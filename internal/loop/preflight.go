package loop

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"ralph/internal/agent"
	"ralph/internal/check/gate"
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
	base, err := l.Repo.TreeOf(l.start)
	if err != nil {
		return err
	}
	err = (&baseline{loop: l, rec: rec, lane: ln, tip: tip, tree: tree, onBase: tree == base, plan: l.knownPlan(ctx, tree).Plan}).check(ctx)
	failed, ok := errors.AsType[*gate.CommandError](err)
	if !ok {
		return err
	}
	if next := rec.Story(rec.Original(rec.Next())).Origin; rec.Next() == "" || next == record.FromFinal || next == record.FromMerge {
		// The next story is to mend this, or may bring what is missing.
		return nil
	}
	message := fmt.Sprintf("`%s` failed, so no session was started. Correct it, or `setup` or `services` in `ralph.json`.", failed.Cmd)
	if obstacle := gate.Diagnose(ln.Site, "", failed.Output); obstacle.Reason != "" {
		message = fmt.Sprintf("`%s` cannot run, because %s. No session was started. Provide what it lacks, or change `setup` or `services` in `ralph.json`.",
			failed.Cmd, obstacle.Reason)
	}
	return paused(record.HaltPreflight, message, failed.Output)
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
