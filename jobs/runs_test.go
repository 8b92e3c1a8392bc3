package jobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"ralph/internal/trigger"
)

var (
	errBroken = errors.New("broken")
	errPanic  = errors.New("panic, please")
)

type limitError struct{ until time.Time }

func (limitError) Error() string        { return "limited" }
func (e limitError) RetryAt() time.Time { return e.until }

func TestWakesMergeAndOneDuringADriveFollowsIt(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		run := target(1, 1)
		renamed := run
		renamed.Repo.Name = "store"
		wake(t, q, run, run, run)
		awaitDepths(t, q, Depths{Ready: 1})
		waits := make(chan string, 10)
		p := work(t, open(t, url), Work{Concurrency: 3, OnWait: func(queue string, _ time.Duration) { waits <- queue }})

		first := next(t, p.drives)
		wake(t, q, run, renamed)
		awaitDepths(t, q, Depths{Running: 1})
		none(t, p.drives)
		first.result <- nil
		second := next(t, p.drives)
		if first.target != run || second.target != renamed || next(t, waits) != RunQueue {
			t.Errorf("drove %v and then %v", first.target, second.target)
		}
		if !held(t, q, run) {
			t.Error("a run being driven is not held")
		}
		second.result <- nil
		eventually(t, "the run to be let go", func() bool { return !held(t, q, run) })
		eventually(t, "its tasks to end", func() bool { return taskCount(t, q, RunQueue) == 0 })
		for _, key := range q.rdb.Keys(t.Context(), runPrefix+"*").Val() {
			if q.rdb.TTL(t.Context(), key).Val() == -1 {
				t.Errorf("the run left %s behind", key)
			}
		}
	})
}

func TestALaterWakeSurvivesOneForNow(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		run, at := target(1, 1), time.Now().Add(300*time.Millisecond)
		must(t, q.Wake(t.Context(), run, at.Add(time.Hour)))
		awaitDepths(t, q, Depths{Scheduled: 1})
		if !held(t, q, run) {
			t.Error("a scheduled run is not held")
		}
		p := work(t, q, Work{})
		wake(t, q, run)
		first := next(t, p.drives)
		awaitDepths(t, q, Depths{Scheduled: 1, Running: 1})
		at = time.Now().Add(time.Second)
		must(t, q.Wake(t.Context(), run, at))
		must(t, q.Wake(t.Context(), run, at.Add(time.Hour)))
		first.result <- nil
		next(t, p.drives)
		if early := time.Until(at); early > 0 {
			t.Errorf("driven %s early", early)
		}
		awaitDepths(t, q, Depths{Running: 1})
	})
}

func TestTheRepositoryCapHoldsAcrossWorkers(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		for issue := 1; issue <= 20; issue++ {
			wake(t, q, target(1, issue))
		}
		a := work(t, q, Work{Concurrency: 4, PerRepo: 2})
		first := next(t, a.drives)
		next(t, a.drives)
		b := work(t, open(t, url), Work{Concurrency: 4, PerRepo: 2})
		none(t, b.drives)
		wake(t, q, target(2, 1))
		awaitDepths(t, q, Depths{Ready: 18, Running: 3})
		first.result <- nil
		awaitDepths(t, q, Depths{Ready: 17, Running: 3})
	})
}

func TestRepositoriesTakeTurns(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		wake(t, q, target(1, 30), target(1, 2), target(1, 10), target(2, 1), target(2, 2))
		p := work(t, q, Work{})
		var got []string
		for range 5 {
			c := next(t, p.drives)
			got = append(got, c.target.Key())
			c.result <- nil
		}
		if want := []string{"1-30", "2-1", "1-2", "2-2", "1-10"}; !slices.Equal(got, want) {
			t.Errorf("order %v, want %v", got, want)
		}
	})
}

func TestAFailingDriveIsRetriedThenLeftToTheSweep(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		p, run := work(t, q, Work{}), target(1, 1)
		wake(t, q, run)
		until := time.Now().Add(100 * time.Millisecond)
		next(t, p.drives).result <- fmt.Errorf("asking: %w", limitError{until})
		next(t, p.drives).result <- errPanic
		if time.Now().Before(until) {
			t.Error("retried before RetryAt")
		}
		for range maxRetries {
			next(t, p.drives).result <- errBroken
		}
		eventually(t, "the run to be given up", func() bool { return !held(t, q, run) })

		wake(t, q, run)
		next(t, p.drives).result <- errBroken
		next(t, p.drives)
	})
}

func TestRetriesSlowDownToACap(t *testing.T) {
	for retried, want := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 12: 5 * time.Minute} {
		if got := defaultTiming.planRetry(quietLog(), errBroken, retried); got != (retry{after: want, counts: true}) {
			t.Errorf("after %d retries: %+v, want %s", retried, got, want)
		}
	}
}

func TestInterruptReachesOnlyThePresentDrive(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		p, run := work(t, open(t, url), Work{}), target(1, 1)
		must(t, q.Interrupt(t.Context(), run))
		wake(t, q, run)
		first := next(t, p.drives)
		none(t, first.ctx.Done())

		must(t, q.Interrupt(t.Context(), run))
		wake(t, q, run)
		if cause := first.cause(t); !errors.Is(cause, trigger.ErrInterrupted) {
			t.Errorf("cause %v", cause)
		}
		first.result <- nil
		none(t, next(t, p.drives).ctx.Done())
	})
}

func TestInterruptAll(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		elsewhere := target(3, 1)
		elsewhere.Repo.Installation = 8
		wake(t, q, target(1, 1), target(11, 1), elsewhere)
		p := work(t, q, Work{Concurrency: 3})
		calls := map[int64]call{}
		for range 3 {
			c := next(t, p.drives)
			calls[c.target.Repo.ID] = c
		}
		must(t, q.InterruptAll(t.Context(), target(1, 1).Repo))
		next(t, calls[1].ctx.Done())
		none(t, calls[11].ctx.Done())
		must(t, q.InterruptAll(t.Context(), trigger.Repo{Installation: 7}))
		next(t, calls[11].ctx.Done())
		none(t, calls[3].ctx.Done())
	})
}

func TestARunFromANewerRalphIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		const payload = `{"version":2,"job":"a new shape"}`
		must(t, q.addWaiting(t.Context(), target(1, 1), []byte(payload)))
		p := work(t, q, Work{})
		var kept []*asynq.TaskInfo
		eventually(t, "the task to wait", func() bool {
			kept, _ = asynq.NewInspectorFromRedisClient(q.rdb).ListRetryTasks(RunQueue)
			return len(kept) == 1
		})
		if got := kept[0]; string(got.Payload) != payload || got.Retried != 0 || len(p.drives) > 0 {
			t.Errorf("payload %q after %d retries and %d drives", got.Payload, got.Retried, len(p.drives))
		}
	})
}

func TestAsynqShowsEveryRun(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		p := work(t, q, Work{})
		wake(t, q, target(1, 1))
		next(t, p.drives)
		wake(t, q, target(1, 2), target(1, 3), target(1, 3))
		inspector := asynq.NewInspectorFromRedisClient(q.rdb)
		info, err := inspector.GetQueueInfo(RunQueue)
		must(t, err)
		if info.Active != 1 || info.Pending != 1 || info.Scheduled != 1 {
			t.Errorf("asynq shows %+v", info)
		}
		_, err = inspector.DeleteAllScheduledTasks(RunQueue)
		must(t, err)
		if !held(t, q, target(1, 2)) || held(t, q, target(1, 3)) {
			t.Error("Held must be false just for the run whose task was deleted, so that the sweep wakes it")
		}
	})
}

func TestWorkQueuedInThisProcessNeedsNoPoll(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		q.timing.poll = time.Hour
		p := work(t, q, Work{Concurrency: 2, PerRepo: 1})
		for issue := range 3 {
			none(t, p.drives)
			wake(t, q, target(1, issue), target(1, issue+10))
			must(t, q.Enqueue(t.Context(), trigger.Event{}))
			next(t, p.events).result <- nil
			next(t, p.drives).result <- nil
			next(t, p.drives).result <- nil
		}
	})
}

// This fails if a release of asynq no longer lets pollingClient tell that a queue is empty.
func TestAnIdleWorkerWaitsForItsPoll(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		q.timing.poll = time.Hour
		p := work(t, q, Work{})
		must(t, q.Enqueue(t.Context(), trigger.Event{}))
		c := next(t, p.events)
		// Once the signal is used up, at most one more look at the queue is under way.
		eventually(t, "the signal to be taken", func() bool { return len(q.eventQueued) == 0 })
		other := open(t, url)
		eventually(t, "an event from another process to stay pending", func() bool {
			must(t, other.Enqueue(t.Context(), trigger.Event{}))
			select {
			case c := <-p.events:
				c.result <- nil
				return false
			case <-time.After(10 * quick.beat):
				return true
			}
		})
		c.result <- nil
	})
}

// counter is a Handler that checks the limits on runs, and counts the wakes that each Drive has seen.
type counter struct {
	puppet
	t           *testing.T
	mu          sync.Mutex
	woken, seen map[trigger.Target]int
	driving     map[trigger.Target]bool
	inRepo      map[int64]int
}

func (c *counter) Drive(_ context.Context, run trigger.Target, _ <-chan struct{}) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inRepo[run.Repo.ID]++; c.driving[run] || c.inRepo[run.Repo.ID] > 2 {
		c.t.Errorf("%s started twice, or over the cap", run.Key())
	}
	c.driving[run], c.seen[run] = true, c.woken[run]
	c.mu.Unlock()
	time.Sleep(time.Millisecond)
	c.mu.Lock()
	c.driving[run] = false
	c.inRepo[run.Repo.ID]--
	return nil
}

func TestNoWakeIsLostAmongRacingWorkers(t *testing.T) {
	onBoth(t, func(t *testing.T, _ *Queue, url string) {
		c := &counter{t: t, woken: map[trigger.Target]int{}, seen: map[trigger.Target]int{}, driving: map[trigger.Target]bool{}, inRepo: map[int64]int{}}
		var working, waking sync.WaitGroup
		for worker := range 3 {
			q := open(t, url)
			t.Cleanup(working.Wait)
			working.Go(func() { _ = q.Work(t.Context(), Work{Handler: c, Concurrency: 2, PerRepo: 2}) })
			waking.Go(func() {
				for i := range 60 {
					run := target(int64(1+i%2), (i*7+worker)%5)
					c.mu.Lock()
					c.woken[run]++
					c.mu.Unlock()
					if err := q.Wake(t.Context(), run, time.Time{}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		waking.Wait()
		eventually(t, "a Drive after each run's last wake", func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return maps.Equal(c.seen, c.woken)
		})
	})
}
