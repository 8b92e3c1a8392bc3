package loop

import (
	"cmp"
	"context"
	"fmt"

	"ralph/internal/record"
	"ralph/internal/trigger"
)

// budgetUSD returns what a run may spend between retries. Stories that Ralph added do not raise it.
func (o *Options) budgetUSD(rec *record.Record) float64 {
	stories := 0
	for _, s := range rec.PRD.Stories {
		if rec.Story(s.ID).Origin == "" {
			stories++
		}
	}
	return o.Config.Limits.Budget(stories)
}

// mayStart returns why no session of any kind may start, or nil.
func (s *sessions) mayStart(ctx context.Context, rec *record.Record) error {
	if spent, budget := rec.State.Allowance.USD, s.budgetUSD(rec); spent >= budget {
		return paused(record.HaltBudget, fmt.Sprintf("The run has spent $%.2f of its $%.2f budget (`budget.usd`).", spent, budget), "")
	}
	if s.DailyBudget == nil {
		return nil
	}
	halt, err := s.DailyBudget.Exhausted(ctx)
	if halt != nil {
		return &pause{*halt}
	}
	return err
}

// mayImplement returns why no implementing session may start, or nil.
func (s *sessions) mayImplement(ctx context.Context, rec *record.Record) error {
	select {
	case <-s.Draining:
		return trigger.ErrDraining
	default:
	}
	if limit := s.Config.Limits.MaxIterations; rec.State.Allowance.Iterations >= limit {
		return paused(record.HaltIterations, fmt.Sprintf("The run has used all %d of its sessions (`max_iterations`).", limit), "")
	}
	return s.mayStart(ctx, rec)
}

// budgetErrorOr reports a spent budget in place of a session's failure, so that no attempt is counted.
func (s *sessions) budgetErrorOr(ctx context.Context, failed *failure) error {
	rec, _, err := s.recorder.load(ctx)
	if err == nil {
		err = s.mayStart(ctx, rec)
	}
	return cmp.Or[error](err, failed)
}
