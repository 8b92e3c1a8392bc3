package run

import (
	"context"
	"fmt"
	"time"

	"ralph/internal/record"
)

// purse is the operator's daily cap, as a loop.DailyBudget.
type purse struct{ v *visit }

func (p purse) Spend(ctx context.Context, usd float64) {
	if err := p.v.Ledger.Add(ctx, usd); err != nil {
		p.v.log.WithError(err).Error("a session's cost could not be added to the day's total")
	}
}

func (p purse) Exhausted(ctx context.Context) (*record.Halt, error) {
	limit := p.v.DailyBudgetUSD
	if limit == 0 {
		return nil, nil
	}
	spent, err := p.v.Ledger.Today(ctx)
	if err != nil || spent < limit {
		return nil, err
	}
	h := halt(record.HaltDailyBudget, fmt.Sprintf("This installation has spent its daily budget of $%.2f (`RALPH_DAILY_BUDGET_USD`).", limit))
	h.Until = h.At.Truncate(24 * time.Hour).Add(24 * time.Hour)
	return h, nil
}
