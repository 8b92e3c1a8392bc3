package jobs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"

	"ralph/internal/trigger"
)

// runHandler handles the tasks of RunQueue. In a long outage asynq gives up on a handler and reuses its slot, while
// the Drive carries on, so the limits on this process are kept here.
type runHandler struct {
	*worker
	// slots has an element for each task being handled.
	slots chan struct{}
	// driving holds the names of the runs that this process drives, whatever Redis has forgotten.
	driving sync.Map
}

// ProcessTask drives the task's run if it is that run's turn.
func (h *runHandler) ProcessTask(ctx context.Context, task *asynq.Task) error {
	id, _ := asynq.GetTaskID(ctx)
	retried, _ := asynq.GetRetryCount(ctx)
	job, err := decode[trigger.Target](task.Payload())
	if task.Type() != runTask {
		err = newerError{}
	}
	if err == nil {
		err = h.tryRun(job.Job, id)
	}
	if _, decided := errors.AsType[retryError](err); decided {
		return err
	}
	return h.taskResult(h.q.log.WithField("queue", RunQueue), err, retried)
}

func (h *runHandler) tryRun(t trigger.Target, taskID string) error {
	soon := retryError{retry{after: h.q.timing.firstRetry}}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		return soon
	}
	if h.q.draining.Load() {
		return retryError{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	next, err := h.q.nextRun(ctx, t.Repo.ID)
	if err != nil {
		return err
	}
	if next.run != t.Key() {
		// This task may have been promoted in place of the run that is next now.
		if err := h.q.promoteNext(ctx, t.Repo.ID); err != nil {
			return err
		}
		return h.putOff(ctx, t, taskID)
	}
	if _, driving := h.driving.LoadOrStore(t.Key(), true); driving {
		return soon
	}
	forget := sync.OnceFunc(func() { h.driving.Delete(t.Key()) })
	defer forget()
	l, err := h.q.acquire(ctx, t, taskID, h.PerRepo)
	if errors.Is(err, errMustWait) {
		forget()
		return h.putOff(ctx, t, taskID)
	}
	if err != nil {
		return err
	}
	h.waited(RunQueue, time.Since(time.UnixMicro(int64(next.woken))))
	// If this fails, the next run starts when this one ends, or at its own task's recheck.
	var promoting sync.WaitGroup
	promoting.Go(func() { _ = h.q.promoteNext(ctx, t.Repo.ID) })
	defer promoting.Wait()

	log := h.q.log.WithFields(logrus.Fields{"queue": RunQueue, "repository": t.Repo.FullName(), "issue": t.Issue})
	err = h.drive(log, l)
	forget()
	h.finish(log, l, err)
	return nil
}

// putOff keeps the task of a run that must wait. Any other task is a copy or a leftover, and ends.
func (h *runHandler) putOff(ctx context.Context, t trigger.Target, taskID string) error {
	woken, err := h.q.rdb.ZScore(ctx, waitingKey(t.Repo.ID), t.Key()).Result()
	switch {
	case err != nil && !errors.Is(err, redis.Nil):
		return err
	case taskID == runTaskID(t.Key(), woken):
		return retryError{retry{after: h.q.timing.recheck}}
	}
	return nil
}

// drive calls Handler.Drive, and renews the lease until it returns. Only the drain and the lease can cancel it.
func (h *runHandler) drive(log logrus.FieldLogger, l lease) error {
	ctx, cancel := context.WithCancelCause(h.graceOver)
	defer cancel(nil)
	lost := false
	stop := h.everyBeat(func(beat context.Context) {
		// A renewal that fails is repeated at the next beat.
		cause, _ := h.q.renew(beat, l)
		if cause != nil {
			cancel(cause)
		}
		if !lost && errors.Is(cause, trigger.ErrLeaseLost) {
			lost = true
			log.Warn("another worker has taken the run over")
		}
	})
	err := recovering(func() error { return h.Handler.Drive(ctx, l.job.Job, h.draining) })
	stop()
	if lost {
		return trigger.ErrLeaseLost
	}
	return err
}

// finish wakes the run again if Drive's result calls for that, and releases the lease. It waits out an outage, though
// not beyond a drain's grace: a takeover then does the same.
func (h *runHandler) finish(log logrus.FieldLogger, l lease, driveErr error) {
	job, again, at := l.job, false, time.Time{}
	switch {
	case errors.Is(driveErr, trigger.ErrLeaseLost):
	case h.q.draining.Load():
		again = true
	case driveErr != nil:
		plan := h.q.timing.planRetry(log, driveErr, job.Failures)
		again, at = !plan.giveUp, time.Now().Add(plan.after)
		if plan.counts {
			job.Failures++
		} else {
			at = ceilSecond(at)
		}
	}
	try := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
		defer cancel()
		if again {
			if err := h.q.wake(ctx, job, at); err != nil {
				return err
			}
			again = false
		}
		return h.q.release(ctx, l)
	}
	for try() != nil && sleep(h.graceOver, errorPause) {
	}
}

// wait returns when no run is being driven. No other can start afterwards.
func (h *runHandler) wait() {
	for range cap(h.slots) {
		h.slots <- struct{}{}
	}
}
