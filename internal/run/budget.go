package run

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/internal/loop"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/halt"
	"ralph/internal/server/spend"
)

// dailyBudget is one run's access to the operator's cap on what all runs together may spend in a day.
type dailyBudget struct {
	ledger *spend.Ledger
	// limitUSD is zero for no cap.
	limitUSD float64
	run      string
	log      logrus.FieldLogger
}

func newDailyBudget(cfg *Config, r *issueRun) dailyBudget {
	return dailyBudget{ledger: cfg.Ledger, limitUSD: cfg.DailyBudgetUSD, run: r.target.Key(), log: r.log}
}

func (b dailyBudget) Reserve(ctx context.Context, leastUSD, mostUSD float64) (loop.DailyReservation, *record.Halt, error) {
	reserved, err := b.ledger.Reserve(ctx, b.limitUSD, leastUSD, mostUSD)
	if errors.Is(err, spend.ErrSpent) {
		h := halt.New(record.HaltDailyBudget, fmt.Sprintf("This installation has spent its daily budget of $%.2f (`RALPH_DAILY_BUDGET_USD`).", b.limitUSD))
		h.Until = h.At.Truncate(24 * time.Hour).Add(24 * time.Hour)
		return nil, h, nil
	}
	return dailyReservation{b, reserved}, nil, err
}

// markDoubts notes in the ledger a session whose cost is unknown or an estimate.
func (b dailyBudget) markDoubts(e event.Event) {
	if e.Kind != event.SessionEnded {
		return
	}
	doubt := spend.Doubt{Unpriced: e.Spend.Unpriced, Estimated: e.Spend.Estimated}
	if err := b.ledger.AddDoubt(context.Background(), spend.Item{Run: b.run, Role: string(e.Step)}, doubt); err != nil {
		b.log.WithError(err).Warn("the dashboard will not show that a session's cost is uncertain")
	}
}

type dailyReservation struct {
	budget   dailyBudget
	reserved *spend.Reservation
}

func (r dailyReservation) USD() float64 { return r.reserved.USD }

func (r dailyReservation) Spend(ctx context.Context, step event.Step, usd float64) {
	if err := r.reserved.Spend(ctx, spend.Item{Run: r.budget.run, Role: string(step)}, usd); err != nil {
		r.budget.log.WithError(err).Error("a session's cost could not be added to the day's total")
	}
}

func (r dailyReservation) Release(ctx context.Context) { r.reserved.Release(ctx) }

// spendLog keeps a run's total in the ledger.
type spendLog struct {
	ledger *spend.Ledger
	name   string
	since  time.Time
	log    logrus.FieldLogger
}

func newSpendLog(cfg *Config, r *issueRun) spendLog {
	return spendLog{ledger: cfg.Ledger, name: r.name(), since: r.store.Record().State.Started, log: r.log}
}

func (l spendLog) Total(ctx context.Context) float64 {
	total, err := l.ledger.RunTotal(ctx, l.name, l.since)
	if err != nil {
		l.log.WithError(err).Error("what an earlier worker spent on this run could not be read")
	}
	return total
}

func (l spendLog) Write(ctx context.Context, totalUSD float64) {
	if err := l.ledger.RaiseRunTotal(ctx, l.name, totalUSD); err != nil {
		l.log.WithError(err).Error("the run's spend could not be written down")
	}
}
