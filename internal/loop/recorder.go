package loop

import (
	"context"
	"fmt"
	"sync"
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

// recorder reads and saves the record, one call at a time. What sessions cost is held back until the next save, and
// is already part of every record that it returns.
type recorder struct {
	*Options
	mu    sync.Mutex
	store spendingStore
	// since is when the time that the record does not count yet began.
	since time.Time
}

func newRecorder(opts *Options) *recorder {
	return &recorder{Options: opts, store: spendingStore{Store: opts.Store}, since: time.Now()}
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

func (r *recorder) addSpend(spend unsavedSpend) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store.unsaved = append(r.store.unsaved, spend)
}

// flush saves what has been spent since the last save, and halts the run for stop unless that is nil.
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

// unsavedSpend is the cost of a story's session, which no saved record holds yet.
type unsavedSpend struct {
	story string
	spend record.Spend
	// refund gives back the iteration of a session that never got to work.
	refund bool
}

// spendingStore adds the unsaved spend to each record that it loads, until one of them is saved.
type spendingStore struct {
	record.Store
	unsaved []unsavedSpend
}

func (s *spendingStore) Load(ctx context.Context) (*record.Record, string, error) {
	rec, tip, err := s.Store.Load(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("reading the record: %w", err)
	}
	for _, u := range s.unsaved {
		rec.Charge(u.story, u.spend)
		if u.refund {
			rec.State.Allowance.RefundSession()
		}
	}
	return rec, tip, nil
}

func (s *spendingStore) Save(ctx context.Context, rec *record.Record, tip string) error {
	if err := s.Store.Save(ctx, rec, tip); err != nil {
		return fmt.Errorf("saving the record: %w", err)
	}
	s.unsaved = nil
	return nil
}
