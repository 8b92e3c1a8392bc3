package record

import (
	"context"
	"errors"
	"testing"
)

// racedStore lets someone else save first, a number of times.
type racedStore struct {
	rec   Record
	tip   string
	races int
}

func (s *racedStore) Load(context.Context) (*Record, string, error) { return s.rec.Clone(), s.tip, nil }

func (s *racedStore) Save(_ context.Context, rec *Record, tip string) error {
	if s.races > 0 {
		s.races--
		s.rec.Progress += "theirs "
		return ErrStale
	}
	s.rec, s.tip = *rec, tip
	return nil
}

func TestUpdate(t *testing.T) {
	fault := errors.New("a fault")
	for name, c := range map[string]struct {
		races             int
		returned, wantErr error
		wantTip           string
	}{
		"a lost race is run again": {races: 2, wantTip: "theirs theirs ours"},
		"races are bounded":        {races: MaxRaces, wantErr: ErrStale},
		"a failed change":          {returned: fault, wantErr: fault},
		"nothing to save":          {returned: ErrUnchanged},
	} {
		store := &racedStore{races: c.races}
		saved, err := Update(t.Context(), store, func(tx *Tx) error {
			tx.Tip = tx.Progress + "ours"
			return c.returned
		})
		if !errors.Is(err, c.wantErr) || store.tip != c.wantTip || (saved != nil) != (c.wantTip != "") {
			t.Errorf("%s: returned %v, %v, and left the tip at %q", name, saved, err, store.tip)
		}
	}
}
