package jobs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"ralph/internal/test/testenv"
	"ralph/internal/trigger"
)

const victimURL = "RALPH_TEST_VICTIM_URL"

// mortal lets a dead worker's hold expire soon.
func mortal() timing {
	t := quick
	t.heartbeat, t.silence, t.lock = 500*time.Millisecond, time.Second, 500*time.Millisecond
	return t
}

func TestMain(m *testing.M) {
	if url := os.Getenv(victimURL); url != "" {
		fmt.Println(beVictim(url))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// victim is a worker in another process. It prints a line as each job starts, and finishes none.
type victim struct{}

func (victim) hang(ctx context.Context, job string) error {
	fmt.Println(job)
	<-ctx.Done()
	return nil
}

func (v victim) Handle(ctx context.Context, _ trigger.Event) error { return v.hang(ctx, "event") }
func (v victim) Sweep(ctx context.Context) error                   { return v.hang(ctx, "sweep") }
func (v victim) Drive(ctx context.Context, _ trigger.Target, _ <-chan struct{}) error {
	return v.hang(ctx, "drive")
}

func beVictim(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	q, err := Open(ctx, Config{RedisURL: url, Log: quietLog()})
	if err != nil {
		return err
	}
	q.timing = mortal()
	if _, err := q.Lock(ctx, target(1, 1)); err != nil {
		return err
	}
	return q.Work(ctx, Work{Handler: victim{}, Concurrency: 1, PerRepo: 1})
}

func TestEverythingMovesOnAfterKill9(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		wake(t, q, target(1, 1))
		must(t, q.Enqueue(t.Context(), trigger.Event{Kind: trigger.Changed, Number: 5}))
		self, err := os.Executable()
		must(t, err)
		cmd := exec.CommandContext(t.Context(), self)
		cmd.Env = testenv.Clean(t, victimURL+"="+url)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		started := map[string]bool{}
		for lines := bufio.NewScanner(out); len(started) < 3 && lines.Scan(); {
			started[lines.Text()] = true
		}
		must(t, cmd.Process.Kill())
		_ = cmd.Wait()
		if !started["event"] || !started["drive"] || !started["sweep"] {
			t.Fatalf("the victim said %v", started)
		}

		q.timing = mortal()
		swept := make(chan bool, 1)
		p := workSweeping(t, q, Work{PerRepo: 1}, func(context.Context) error {
			swept <- true
			return nil
		})
		e := next(t, p.events)
		e.result <- nil
		if d := next(t, p.drives); d.target != target(1, 1) || e.event.Number != 5 {
			t.Errorf("took over %v and %v", d.target, e.event)
		}
		next(t, swept)
		unlock, err := q.Lock(t.Context(), target(1, 1))
		must(t, err)
		unlock()
		// asynq shows the victim's event as active until its own recovery.
		awaitDepths(t, q, Depths{Events: 1, Running: 1})
		time.Sleep(2 * (q.timing.heartbeat + q.timing.silence))
		none(t, p.events)
		awaitDepths(t, q, Depths{Events: 1, Running: 1})
	})
}

func TestAHolderTakesItsLeaseAgainAfterAFlush(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		p, run := work(t, q, Work{}), target(1, 1)
		wake(t, q, run)
		c := next(t, p.drives)
		must(t, q.rdb.FlushAll(t.Context()).Err())
		awaitDepths(t, q, Depths{Running: 1})
		must(t, c.ctx.Err())
		must(t, q.InterruptAll(t.Context(), trigger.Repo{Installation: run.Repo.Installation}))
		c.result <- c.cause(t)
		if again := next(t, p.drives); again.target != run {
			t.Errorf("retried %v", again.target)
		}
	})
}

func TestAFlushNeverDoublesARunInOneProcess(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		q.timing.beat = 2 * time.Second // The second task comes before any renewal.
		p, run := work(t, q, Work{Concurrency: 2}), target(1, 1)
		wake(t, q, run)
		c := next(t, p.drives)
		must(t, q.rdb.FlushAll(t.Context()).Err())
		wake(t, q, run)
		awaitDepths(t, q, Depths{Running: 1})
		none(t, p.drives)
		must(t, c.ctx.Err())
		c.result <- nil
		next(t, p.drives)
	})
}

func TestAHolderThatFindsAnotherIsCancelled(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		p := work(t, q, Work{})
		wake(t, q, target(1, 1))
		c := next(t, p.drives)
		must(t, q.rdb.HSet(t.Context(), runningKey, "1-1", "rival").Err())
		if cause := c.cause(t); !errors.Is(cause, trigger.ErrLeaseLost) {
			t.Errorf("cause %v", cause)
		}
		c.result <- c.ctx.Err()
		none(t, p.drives)
		if holder := q.rdb.HGet(t.Context(), runningKey, "1-1").Val(); holder != "rival" {
			t.Errorf("the loser left the lease with %q", holder)
		}
	})
}

func TestAnOutageLongerThanATakeoverCancelsNothing(t *testing.T) {
	const heartbeat, silence = 500 * time.Millisecond, 3 * time.Second
	for name, outage := range map[string]func(*server){
		"pause": func(s *server) { s.freeze(heartbeat + silence + time.Second) },
		"restart": func(s *server) {
			s.kill()
			time.Sleep(silence / 2)
			s.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startRedis(t)
			q, rivalQueue := open(t, s.url()), open(t, s.url())
			q.timing.heartbeat, q.timing.silence = heartbeat, silence
			rivalQueue.timing = q.timing
			p := work(t, q, Work{})
			wake(t, q, target(1, 1))
			c := next(t, p.drives)
			rival := work(t, rivalQueue, Work{})
			outage(s)
			awaitDepths(t, q, Depths{Running: 1})
			none(t, rival.drives)
			none(t, c.ctx.Done())
			c.result <- nil
			awaitDepths(t, q, Depths{})
		})
	}
}

func TestDrainEndsWithoutRedis(t *testing.T) {
	t.Parallel()
	s := startRedis(t)
	q := open(t, s.url()+"?max_retries=-1&dialer_retries=1")
	p := work(t, q, Work{})
	wake(t, q, target(1, 1))
	c := next(t, p.drives)
	s.kill()
	if q.Ping(t.Context()) == nil || q.Enqueue(t.Context(), trigger.Event{}) == nil {
		t.Error("the queue claims to work without Redis")
	}
	p.drain()
	c.result <- c.cause(t)
	must(t, next(t, p.done))
}

func TestWorkHeldThroughAFlushIsStillTakenOver(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, url string) {
		q.timing = mortal()
		q.timing.cleanup = time.Millisecond
		stuck := work(t, q, Work{})
		wake(t, q, target(1, 1))
		next(t, stuck.drives)
		must(t, q.Enqueue(t.Context(), trigger.Event{Number: 4}))
		next(t, stuck.events).result <- nil
		must(t, q.rdb.FlushAll(t.Context()).Err())
		must(t, q.Enqueue(t.Context(), trigger.Event{Number: 5}))
		next(t, stuck.events)
		eventually(t, "the lease to return", func() bool { return held(t, q, target(1, 1)) })
		stuck.drain()
		if next(t, stuck.done) == nil {
			t.Fatal("the stuck worker handed its work back")
		}

		other := open(t, url)
		other.timing = mortal()
		p := work(t, other, Work{})
		if d, e := next(t, p.drives), next(t, p.events); d.target != target(1, 1) || e.event.Number != 5 {
			t.Errorf("took over %v and %v", d.target, e.event)
		}
	})
}

func TestLongJobsAreNotTakenOver(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		q.timing = mortal()
		p := work(t, q, Work{Concurrency: 2})
		wake(t, q, target(1, 1))
		must(t, q.Enqueue(t.Context(), trigger.Event{}))
		next(t, p.drives)
		next(t, p.events)
		time.Sleep(2 * (q.timing.heartbeat + q.timing.silence))
		none(t, p.events)
		awaitDepths(t, q, Depths{Events: 1, Running: 1})
	})
}

func TestARunWhoseWorkerDiedBeforeItsLeaseStarts(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		wake(t, q, target(1, 1))
		taken := make(chan bool, 1)
		silent := asynq.NewServerFromRedisClient(q.rdb, asynq.Config{Concurrency: 1, Queues: map[string]int{RunQueue: 1}, Logger: quietLog()})
		must(t, silent.Start(asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
			taken <- true
			<-t.Context().Done()
			return nil
		})))
		t.Cleanup(silent.Shutdown)
		next(t, taken)
		q.timing = mortal()
		next(t, work(t, q, Work{}).drives)
	})
}
