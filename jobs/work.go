package jobs

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"ralph/internal/trigger"
)

// The names of the asynq queues, which Work.OnWait is given.
const (
	EventQueue = "events"
	RunQueue   = "runs"
)

// Handler does the work. Each method must be safe to call twice for one cause.
//
// An error from Handle or Drive is retried after a second, then ever more slowly, and in the end left to the sweep.
// An error with a method RetryAt() time.Time waits until then, and uses no retry.
type Handler interface {
	// Handle reacts to an event, within ten minutes.
	Handle(ctx context.Context, e trigger.Event) error
	// Drive takes a run as far as it can go. Once draining is closed it should start nothing new; whatever it then
	// returns, the run goes to another worker. The cause of ctx's end is one of trigger's errors.
	Drive(ctx context.Context, t trigger.Target, draining <-chan struct{}) error
	// Sweep looks for work that nothing announced.
	Sweep(ctx context.Context) error
}

// Work holds a worker's settings.
type Work struct {
	Handler Handler
	// Concurrency is how many runs this process drives at once.
	Concurrency int
	// PerRepo is how many runs of one repository all workers drive at once. Zero sets no limit.
	PerRepo int
	// PollInterval is the time between sweeps. With zero there is only the one at start.
	PollInterval time.Duration
	// Grace is how long a drain lets handlers carry on before it cancels them.
	Grace time.Duration
	// OnWait, if set, is told how long each job waited for its slot. It is called concurrently.
	OnWait func(queue string, waited time.Duration)
}

// worker is one call of Work. Its last three fields are the stages of the drain.
type worker struct {
	Work
	q *Queue

	draining chan struct{}
	// graceOver cancels handlers, and the end of alive stops the heartbeats of those that have not returned.
	graceOver, alive context.Context
}

// Work handles events, drives runs and sweeps until ctx ends. Then it drains: it takes no more work, cancels what is
// left after Grace, waits up to 30 seconds for that to return, and hands it back. Call it once.
func (q *Queue) Work(ctx context.Context, cfg Work) error {
	if cfg.Handler == nil || cfg.Concurrency < 1 || cfg.PerRepo < 0 || cfg.PollInterval < 0 || cfg.Grace < 0 {
		return errors.New("starting the worker: it needs a handler, a concurrency of at least 1, and no negative setting")
	}
	graceOver, endGrace := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endGrace(trigger.ErrDraining)
	alive, stopHeartbeats := context.WithCancel(context.WithoutCancel(ctx))
	defer stopHeartbeats()
	w := &worker{Work: cfg, q: q, draining: make(chan struct{}), graceOver: graceOver, alive: alive}

	stop, err := w.startServers()
	if err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	var wg sync.WaitGroup
	wg.Go(func() { w.takeOverRegularly(ctx) })
	wg.Go(func() { w.sweepRegularly(ctx) })

	<-ctx.Done()
	q.draining.Store(true)
	close(w.draining)
	defer time.AfterFunc(cfg.Grace, func() { endGrace(trigger.ErrDraining) }).Stop()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		stop()
		wg.Wait()
	}()
	select {
	case <-drained:
		return nil
	case <-time.After(cfg.Grace + q.timing.cleanup):
		return errors.New("draining: a job or Redis did not stop in time; what this worker holds moves on when its leases expire")
	}
}

// startServers returns a function that stops both servers and waits for their handlers.
func (w *worker) startServers() (stop func(), err error) {
	// A server panics if its client is closed under it, and it may outlive a drain that timed out.
	rdb := w.q.addr.client()
	stopEvents, err := w.serve(rdb, EventQueue, eventSlots, w.q.eventQueued, eventHandler{w})
	if err != nil {
		return nil, errors.Join(err, rdb.Close())
	}
	runs := &runHandler{worker: w, slots: make(chan struct{}, w.Concurrency)}
	stopRuns, err := w.serve(rdb, RunQueue, w.Concurrency, w.q.runQueued, runs)
	if err != nil {
		stopEvents()
		return nil, errors.Join(err, rdb.Close())
	}
	return func() {
		var wg sync.WaitGroup
		wg.Go(stopEvents)
		stopRuns()
		runs.wait()
		wg.Wait()
		_ = rdb.Close()
	}, nil
}

func (w *worker) waited(queue string, d time.Duration) {
	if w.OnWait != nil {
		w.OnWait(queue, max(d, 0))
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
