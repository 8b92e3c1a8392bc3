package loop

import (
	"context"
	"errors"
	"fmt"

	"ralph/internal/check/gate"
	"ralph/internal/record"
)

// preflight finds, before any money is spent, what would make every session fail.
func (s *scheduler) preflight(ctx context.Context, rec *record.Record, tip string) error {
	tree, err := s.Repo.TreeOf(tip)
	if err != nil {
		return err
	}
	ln, err := s.checkouts.take(ctx, tip)
	if err != nil {
		return err
	}
	defer s.checkouts.put(ln)
	if err := s.sessions.checkAgents(ctx, rec, ln.Site); err != nil {
		if halt := AgentHalt(err); halt != nil {
			return s.sessions.pauseFor(ctx, halt)
		}
		return paused(record.HaltPreflight, "The agent cannot run, so no session was started.", err.Error())
	}
	base, err := s.Repo.TreeOf(s.plans.start)
	if err != nil {
		return err
	}
	err = (&baseline{shared: s.shared, rec: rec, lane: ln, tip: tip, tree: tree, onBase: tree == base, plan: s.plans.ofBranch(ctx, tree).Plan}).check(ctx)
	failed, ok := errors.AsType[*gate.CommandError](err)
	if !ok {
		return err
	}
	if err := diskFault(ln.Site, failed.Output); err != nil {
		return err
	}
	if next := rec.Next(); next == "" && !rec.ThreadsAreNext() || rec.Kind(next).RepairsBranch {
		// The next story is to repair this, or may bring what is missing.
		return nil
	}
	message := fmt.Sprintf("`%s` failed, so no session was started. Correct it, or `setup` or `services` in `ralph.json`.", failed.Cmd)
	if obstacle := gate.Diagnose(ln.Site, "", failed.Output); obstacle.Reason != "" {
		message = fmt.Sprintf("`%s` cannot run, because %s. No session was started. Provide what it lacks, or change `setup` or `services` in `ralph.json`.",
			failed.Cmd, obstacle.Reason)
	}
	return paused(record.HaltPreflight, message, failed.Output)
}
