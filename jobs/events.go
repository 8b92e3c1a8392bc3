package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
	"github.com/sirupsen/logrus"

	"ralph/internal/trigger"
)

const (
	eventTask    = "ralph:event"
	eventSlots   = 16
	eventTimeout = 10 * time.Minute
)

var eventOptions = []asynq.Option{
	asynq.Queue(EventQueue),
	// Ralph's own limits come first: asynq would not wait for the handler, and would archive the task.
	asynq.Timeout(eventTimeout + time.Minute),
	asynq.MaxRetry(maxRetries + 1),
}

// Enqueue stores an event for Handler.Handle. After an error it may have been stored all the same.
func (q *Queue) Enqueue(ctx context.Context, e trigger.Event) error {
	payload, err := envelope[trigger.Event]{Job: e}.encode()
	if err == nil {
		_, err = q.tasks.EnqueueContext(ctx, asynq.NewTask(eventTask, payload), eventOptions...)
	}
	if err != nil {
		return fmt.Errorf("queueing an event: %w", err)
	}
	q.eventQueued.notify()
	return nil
}

// eventHandler handles the tasks of EventQueue.
type eventHandler struct{ *worker }

// ProcessTask handles one event, or wakes a parked run.
func (h eventHandler) ProcessTask(ctx context.Context, task *asynq.Task) error {
	id, _ := asynq.GetTaskID(ctx)
	retried, _ := asynq.GetRetryCount(ctx)
	if retried > 0 && h.q.rdb.Exists(ctx, copiedKey(id)).Val() > 0 {
		return nil
	}
	defer h.everyBeat(func(ctx context.Context) { h.q.rdb.Set(ctx, heartbeatKey(id), 1, h.q.timing.heartbeat) })()

	log := h.q.log.WithField("queue", EventQueue)
	if task.Type() == wakeTask {
		return h.taskResult(log, h.q.wakeParked(ctx, task.Payload()), retried)
	}
	e, err := decode[trigger.Event](task.Payload())
	if task.Type() != eventTask {
		err = newerError{}
	}
	if err == nil {
		log = log.WithFields(logrus.Fields{"repository": e.Job.Repo.FullName(), "issue": e.Job.Number, "event": e.Job.Kind})
		if retried == 0 {
			h.waited(EventQueue, time.Since(e.Queued))
		}
		err = h.handle(ctx, e.Job)
	}
	return h.taskResult(log, err, retried)
}

// handle lets the drain cancel the handler but not the task, which asynq would abandon at once.
func (h eventHandler) handle(ctx context.Context, e trigger.Event) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(h.graceOver, func() { cancel(trigger.ErrDraining) })()
	ctx, stop := context.WithTimeout(ctx, eventTimeout)
	defer stop()
	return recovering(func() error { return h.Handler.Handle(ctx, e) })
}
