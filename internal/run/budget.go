package run

import (
	"context"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/server/spend"
)

// dailyBudget is the operator's cap on what all runs together may spend in a day.
type dailyBudget struct {
	ledger *spend.Ledger
	// limitUSD is zero for no cap.
	limitUSD float64
	log      logrus.FieldLogger
}

func newDailyBudget(cfg *Config, log logrus.FieldLogger) dailyBudget {
	return dailyBudget{ledger: cfg.Ledger, limitUSD: cfg.DailyBudgetUSD, log: log}
}

func (b dailyBudget) Spend(ctx context.Context, usd float64) {
	if err := b.ledger.Add(ctx, usd); err != nil {
		b.log.WithError(err).Error("a session's cost could not be added to the day's total")
	}
}

func (b dailyBudget) Exhausted(ctx context.Context) (*record.Halt, error) {
	if b.limitUSD == 0 {
		return nil, nil
	}
	spent, err := b.ledger.Today(ctx)
	if err != nil || spent < b.limitUSD {
		return nil, err
	}
	h := halt.New(record.HaltDailyBudget, fmt.Sprintf("This installation has spent its daily budget of $%.2f (`RALPH_DAILY_BUDGET_USD`).", b.limitUSD))
	h.Until = h.At.Truncate(24 * time.Hour).Add(24 * time.Hour)
	return h, nil
}
