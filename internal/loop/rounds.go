package loop

import (
	"context"
	"errors"

	"ralph/internal/record"
)

// addRound adds the next round as a story. The cap and the budget are how a package's loop is meant to end.
func (l *loop) addRound(ctx context.Context) error {
	return l.update(ctx, func(tx *record.Tx) error {
		err := l.mayImplement(ctx, tx.Record)
		var p *pause
		if errors.As(err, &p) && p.halt.Until.IsZero() {
			tx.State.EndLoop()
			return nil
		}
		if err != nil || !tx.State.Looping() || tx.Next() != "" {
			return err
		}
		tx.AddRound()
		return nil
	})
}
