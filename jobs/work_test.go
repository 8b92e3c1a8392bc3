package jobs

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"ralph/internal/trigger"
)

func TestDrainWarnsThenHandsBack(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		a := work(t, q, Work{Concurrency: 1, Grace: time.Hour})
		wake(t, q, target(1, 1))
		c := next(t, a.drives)
		must(t, q.Ping(t.Context()))

		a.drain()
		next(t, c.draining)
		if err := q.Ping(t.Context()); !errors.Is(err, trigger.ErrDraining) {
			t.Errorf("Ping during the drain: %v", err)
		}
		none(t, c.ctx.Done())
		wake(t, q, target(1, 2))
		c.result <- nil
		must(t, next(t, a.done))
		awaitDepths(t, open(t, url), Depths{Ready: 2})
	})
}

func TestDrainCancelsAfterGraceAndWaits(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		a := work(t, q, Work{Grace: 20 * time.Millisecond})
		wake(t, q, target(1, 1))
		must(t, q.Enqueue(t.Context(), trigger.Event{Kind: trigger.Changed}))
		calls := []call{next(t, a.drives), next(t, a.events)}
		a.drain()
		for _, c := range calls {
			if cause := c.cause(t); !errors.Is(cause, trigger.ErrDraining) {
				t.Errorf("cause %v", cause)
			}
			none(t, a.done)
			c.result <- c.ctx.Err()
		}
		must(t, next(t, a.done))

		b := work(t, open(t, url), Work{})
		next(t, b.drives)
		retried, _ := asynq.GetRetryCount(next(t, b.events).ctx)
		leases, err := q.leases(t.Context())
		must(t, err)
		if failures := leases[0].job.Failures; failures != 0 || retried != 0 {
			t.Errorf("the drain cost the run %d retries and the event %d", failures, retried)
		}
	})
}

func TestDrainGivesUpOnJobsThatNeverReturn(t *testing.T) {
	t.Parallel()
	q := open(t, "")
	q.timing.cleanup = 50 * time.Millisecond
	p := work(t, q, Work{})
	wake(t, q, target(1, 1))
	must(t, q.Enqueue(t.Context(), trigger.Event{Kind: trigger.Changed}))
	next(t, p.drives)
	next(t, p.events)
	p.drain()
	if next(t, p.done) == nil {
		t.Error("Work reported a clean drain")
	}
}

func TestOneSweeperAtATime(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *Queue, url string) {
		var sweeping, sweeps atomic.Int32
		for range 3 {
			workSweeping(t, open(t, url), Work{PollInterval: time.Millisecond}, func(context.Context) error {
				if sweeping.Add(1) > 1 {
					t.Error("two sweeps at once")
				}
				time.Sleep(30 * time.Millisecond)
				sweeping.Add(-1)
				sweeps.Add(1)
				return errBroken
			})
		}
		eventually(t, "sweeps after the first three", func() bool { return sweeps.Load() >= 5 })
	})
}

func TestEachWorkerSweepsAtStart(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *Queue, url string) {
		swept := make(chan int, 10)
		for i := range 2 {
			workSweeping(t, open(t, url), Work{PollInterval: time.Hour}, func(context.Context) error {
				swept <- i
				return nil
			})
			if got := next(t, swept); got != i {
				t.Errorf("worker %d swept, want %d", got, i)
			}
		}
		none(t, swept)
	})
}

func TestLockExcludes(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		var inside atomic.Int32
		var wg sync.WaitGroup
		other := open(t, url)
		for _, q := range []*Queue{q, q, other, other} {
			wg.Go(func() {
				for range 5 {
					unlock, err := q.Lock(t.Context(), target(1, 1))
					if err != nil || inside.Add(1) > 1 {
						t.Errorf("two holders, or %v", err)
						return
					}
					time.Sleep(time.Millisecond)
					inside.Add(-1)
					unlock()
				}
			})
		}
		wg.Wait()

		unlock, err := q.Lock(t.Context(), target(1, 1))
		must(t, err)
		defer unlock()
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if _, err := other.Lock(ctx, target(1, 1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("locking a locked run: %v", err)
		}
	})
}

func TestLockIsRenewedEvenAfterAFlush(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		q.timing.lock = 500 * time.Millisecond
		unlock, err := q.Lock(t.Context(), target(1, 1))
		must(t, err)
		exists := func() bool { return q.rdb.Exists(t.Context(), keyPrefix+"lock:1-1").Val() == 1 }
		must(t, q.rdb.FlushAll(t.Context()).Err())
		eventually(t, "the lock to return", exists)
		unlock()
		unlock()
		if exists() {
			t.Error("the lock outlived unlock")
		}
	})
}
