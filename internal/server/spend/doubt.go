package spend

import (
	"context"
	"errors"
	"strings"
	"time"
)

const doubtKeyPrefix = "ralph:v1:spend-doubts:"

// Doubt counts the sessions whose cost is missing from an amount, and those whose cost in it is an estimate.
type Doubt struct{ Unpriced, Estimated int }

// AddDoubt counts sessions against one of today's items.
func (l *Ledger) AddDoubt(ctx context.Context, item Item, d Doubt) (err error) {
	for kind, n := range map[string]int{"unpriced": d.Unpriced, "estimated": d.Estimated} {
		if n > 0 {
			name := strings.Join([]string{l.writer, item.Run, item.Role, kind}, "/")
			err = errors.Join(err, l.doubts.write(ctx, name, func(count int64) int64 { return count + int64(n) }))
		}
	}
	return err
}

// Doubts returns the items of a day that have any.
func (l *Ledger) Doubts(ctx context.Context, date time.Time) (map[Item]Doubt, error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	known, err := l.doubts.reconcile(ctx, date.Format(time.DateOnly))
	doubts := map[Item]Doubt{}
	for name, n := range known {
		parts := strings.Split(name, "/")
		if len(parts) != 4 {
			continue
		}
		item := Item{parts[1], parts[2]}
		d := doubts[item]
		if parts[3] == "estimated" {
			d.Estimated += int(n)
		} else {
			d.Unpriced += int(n)
		}
		doubts[item] = d
	}
	return doubts, err
}
