package jobs

import (
	"context"
	"fmt"
	"time"

	"ralph/internal/trigger"
)

// interruptLifetime lets an interrupt outlast an outage between its sender and the run's worker.
const interruptLifetime = 10 * time.Minute

func interruptKey(run string) string { return keyPrefix + "interrupt:" + run }

// Interrupt cancels the run's present Drive, on any worker and within about a second, with the cause
// trigger.ErrInterrupted. A Drive that starts later is not affected.
func (q *Queue) Interrupt(ctx context.Context, t trigger.Target) error {
	if err := q.rdb.Set(ctx, interruptKey(t.Key()), 1, interruptLifetime).Err(); err != nil {
		return fmt.Errorf("interrupting %s#%d: %w", t.Repo.FullName(), t.Issue, err)
	}
	return nil
}

// InterruptAll interrupts every run of a repository, or of its installation when the ID is zero.
func (q *Queue) InterruptAll(ctx context.Context, r trigger.Repo) error {
	leases, err := q.leases(ctx)
	if err != nil {
		return fmt.Errorf("interrupting the runs of %s: %w", r.FullName(), err)
	}
	for _, l := range leases {
		if t := l.job.Job; t.Repo.ID == r.ID || r.ID == 0 && t.Repo.Installation == r.Installation {
			if err := q.Interrupt(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}
