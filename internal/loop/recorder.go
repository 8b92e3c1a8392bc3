package loop

import (
	"context"
	"fmt"
	"sync"
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

// recorder reads and saves the record, one call at a time. Some changes, such as what sessions cost, are held back until
// the next save, and are already part of every record that it returns.
type recorder struct {
	*Options
	mu    sync.Mutex
	store holdingStore
	// since is when the time that the record does not count yet began.
	since time.Time
}

func newRecorder(opts *Options) *recorder {
	return &recorder{Options: opts, store: holdingStore{Store: opts.Store}, since: time.Now()}
}

func (r *recorder) load(ctx context.Context) (rec *record.Record, tip string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.store.Load(ctx)
}

// update is record.Update. Each save also records the time that has passed and the limits in force.
func (r *recorder) update(ctx context.Context, change func(*record.Tx) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var now time.Time
	rec, err := record.Update(ctx, &r.store, func(tx *record.Tx) error {
		now = time.Now()
		tx.State.Seconds += now.Sub(r.since).Seconds()
		tx.State.Allowance.SetLimits(r.budgetUSD(tx.Record), r.Config.Review.MaxRounds)
		return change(tx)
	})
	if rec != nil {
		r.since = now
		r.emit(event.Event{Kind: event.Saved, Record: rec})
	}
	return err
}

// hold makes a change part of every record from now on, and leaves saving it to the next update or flush. It is for
// what a save follows at once, or what a crash may lose.
func (r *recorder) hold(change func(*record.Record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store.unsaved = append(r.store.unsaved, change)
}

// addSpend holds the cost of a story's session. With refund, it gives back the iteration of one that never got to work.
func (r *recorder) addSpend(started event.Event, spend record.Spend, refund bool) {
	r.hold(func(rec *record.Record) {
		if started.Step == event.Acceptance {
			rec.ChargeTester(started.Story, spend)
		} else {
			rec.Charge(started.Story, spend)
		}
		if refund {
			rec.State.Allowance.RefundSession()
		}
	})
}

// flush saves what is held, and halts the run for stop unless that is nil.
func (r *recorder) flush(ctx context.Context, stop *pause) error {
	r.mu.Lock()
	unsaved := len(r.store.unsaved) > 0
	r.mu.Unlock()
	if stop == nil && !unsaved {
		return nil
	}
	return r.update(ctx, func(tx *record.Tx) error {
		if stop != nil {
			r.halt(tx.Record, stop.halt)
		}
		return nil
	})
}

// halt writes a halt into rec, with the time and without secrets. An earlier halt stays.
func (r *recorder) halt(rec *record.Record, h record.Halt) {
	if rec.State.Halt == nil {
		h.At, h.Message, h.Output = time.Now().UTC(), r.Redactor.String(h.Message), r.Redactor.String(h.Output)
		rec.State.HaltWith(&h)
	}
}

// holdingStore applies the unsaved changes to each record that it loads, until one of them is saved.
type holdingStore struct {
	record.Store
	unsaved []func(*record.Record)
}

func (s *holdingStore) Load(ctx context.Context) (*record.Record, string, error) {
	rec, tip, err := s.Store.Load(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("reading the record: %w", err)
	}
	for _, change := range s.unsaved {
		change(rec)
	}
	return rec, tip, nil
}

func (s *holdingStore) Save(ctx context.Context, rec *record.Record, tip string) error {
	if err := s.Store.Save(ctx, rec, tip); err != nil {
		return fmt.Errorf("saving the record: %w", err)
	}
	s.unsaved = nil
	return nil
}
