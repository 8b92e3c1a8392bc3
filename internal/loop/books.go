package loop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"ralph/internal/agent"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
)

// books serialise access to the store, and hold the charges that the next save records.
type books struct {
	mu      sync.Mutex
	charges []charge
	since   time.Time
}

type charge struct {
	story string
	spend record.Spend
	// refund gives back the iteration of a session that never got to work.
	refund bool
}

func (b *books) unsaved() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.charges) > 0
}

func (l *loop) load(ctx context.Context) (*record.Record, string, error) {
	l.books.mu.Lock()
	defer l.books.mu.Unlock()
	return l.loadLocked(ctx)
}

func (l *loop) loadLocked(ctx context.Context) (*record.Record, string, error) {
	rec, tip, err := l.Store.Load(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("reading the record: %w", err)
	}
	for _, c := range l.books.charges {
		rec.Charge(c.story, c.spend)
		if c.refund {
			rec.State.Allowance.RefundSession()
		}
	}
	return rec, tip, nil
}

// update applies change to the latest record and saves it. When someone else has saved first, it applies change again.
func (l *loop) update(ctx context.Context, change func(*record.Tx) error) error {
	l.books.mu.Lock()
	defer l.books.mu.Unlock()
	var now time.Time
	rec, err := record.Update(ctx, chargedStore{l}, func(tx *record.Tx) error {
		now = time.Now()
		tx.State.Seconds += now.Sub(l.books.since).Seconds()
		tx.State.Allowance.SetLimits(l.budget(tx.Record), l.Config.Review.MaxRounds)
		return change(tx)
	})
	if rec != nil {
		l.books.charges, l.books.since = nil, now
		l.emit(event.Event{Kind: event.Saved, Record: rec})
	}
	return err
}

// chargedStore is the store with the unsaved charges added to what it loads.
type chargedStore struct{ l *loop }

func (s chargedStore) Load(ctx context.Context) (*record.Record, string, error) {
	return s.l.loadLocked(ctx)
}

func (s chargedStore) Save(ctx context.Context, rec *record.Record, tip string) error {
	if err := s.l.Store.Save(ctx, rec, tip); err != nil {
		return fmt.Errorf("saving the record: %w", err)
	}
	return nil
}

func (l *loop) charge(ctx context.Context, c charge) {
	l.books.mu.Lock()
	l.books.charges = append(l.books.charges, c)
	l.books.mu.Unlock()
	if l.Purse != nil && c.spend.USD > 0 {
		ctx, cancel := grace(ctx)
		defer cancel()
		l.Purse.Spend(ctx, c.spend.USD)
	}
}

func (l *loop) budget(rec *record.Record) float64 {
	stories := 0
	for _, s := range rec.PRD.Stories {
		if rec.Story(s.ID).Origin == "" {
			stories++
		}
	}
	return l.Config.Limits.Budget(stories)
}

// mayPay returns why no session of any kind may start, or nil.
func (l *loop) mayPay(ctx context.Context, rec *record.Record) error {
	if spent, budget := rec.State.Allowance.USD, l.budget(rec); spent >= budget {
		return paused(record.HaltBudget, fmt.Sprintf("The run has spent $%.2f of its $%.2f budget (`budget.usd`).", spent, budget), "")
	}
	if l.Purse == nil {
		return nil
	}
	halt, err := l.Purse.Empty(ctx)
	if halt != nil {
		return &pause{*halt}
	}
	return err
}

// mayImplement returns why no implementing session may start, or nil.
func (l *loop) mayImplement(ctx context.Context, rec *record.Record) error {
	select {
	case <-l.Draining:
		return trigger.ErrDraining
	default:
	}
	if limit := l.Config.Limits.MaxIterations; rec.State.Allowance.Iterations >= limit {
		return paused(record.HaltIterations, fmt.Sprintf("The run has used all %d of its sessions (`max_iterations`).", limit), "")
	}
	return l.mayPay(ctx, rec)
}

// ProviderHalt returns the halt for an agent's usage limit or account fault, and nil for any other error.
func ProviderHalt(err error) *record.Halt {
	var limit *agent.LimitError
	var account *agent.AccountError
	switch {
	case errors.As(err, &limit):
		return &record.Halt{
			Reason: record.HaltUsageLimit, Until: limit.Until.UTC(), Output: limit.Message,
			Message: "The model's provider has reached a usage limit or is unavailable. No attempt was used.",
		}
	case errors.As(err, &account):
		return &record.Halt{
			Reason: record.HaltAccount, Output: account.Message,
			Message: "The agent's login or billing was refused. Correct its key or credit. No attempt was used.",
		}
	default:
		return nil
	}
}

func providerPause(err error) error {
	if halt := ProviderHalt(err); halt != nil {
		return &pause{*halt}
	}
	return err
}
