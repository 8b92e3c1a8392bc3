package record

import (
	"context"
	"errors"
	"fmt"
)

// MaxRaces bounds how often in a row a change starts over because someone else saved first.
const MaxRaces = 20

// ErrUnchanged is what a change returns to Update when it has nothing to save.
var ErrUnchanged = errors.New("nothing to save")

// Store keeps a run's record and its branch.
type Store interface {
	// Load returns a copy of the record as last seen, and the commit at the tip of the branch.
	Load(ctx context.Context) (rec *Record, tip string, err error)
	// Save publishes rec and moves the branch to tip, both or neither. After ErrStale, Load returns the newer record.
	Save(ctx context.Context, rec *Record, tip string) error
}

// Tx is a record that is being changed. Setting Tip moves the branch in the same save.
type Tx struct {
	*Record
	Tip string
}

// Update applies change to the latest record, saves the result and returns it. When someone else has saved first, it
// applies change again, to the newer record. Nothing is saved when change fails; after ErrUnchanged both results are nil.
func Update(ctx context.Context, store Store, change func(*Tx) error) (*Record, error) {
	for range MaxRaces {
		rec, tip, err := store.Load(ctx)
		if err != nil {
			return nil, err
		}
		tx := &Tx{rec, tip}
		if err = change(tx); err == nil {
			err = store.Save(ctx, rec, tx.Tip)
		}
		switch {
		case err == nil:
			return rec, nil
		case errors.Is(err, ErrUnchanged):
			return nil, nil
		case !errors.Is(err, ErrStale):
			return nil, err
		}
	}
	return nil, fmt.Errorf("saving the record: %d times in a row: %w", MaxRaces, ErrStale)
}
