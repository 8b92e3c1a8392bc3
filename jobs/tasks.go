package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hibiken/asynq"
)

// enqueueOnce stores the task under this id, unless a task has the id already.
func (q *Queue) enqueueOnce(ctx context.Context, task *asynq.Task, id string, options ...asynq.Option) (created bool, err error) {
	_, err = q.tasks.EnqueueContext(ctx, task, append(options, asynq.TaskID(id))...)
	if errors.Is(err, asynq.ErrTaskIDConflict) {
		return false, nil
	}
	return err == nil, err
}

// query calls asynq's Inspector about a queue, and returns early if ctx ends: the Inspector takes no context.
func query[T any](ctx context.Context, q *Queue, queue string, call func(*asynq.Inspector) (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		inspector := asynq.NewInspectorFromRedisClient(q.rdb)
		// Not every call reports an unknown queue as ErrQueueNotFound.
		if value, err = call(inspector); err != nil && !errors.Is(err, asynq.ErrTaskNotFound) {
			if err = q.register(ctx, inspector, queue); err == nil {
				value, err = call(inspector)
			}
		}
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

// inspect is query for a call that has no result.
func (q *Queue) inspect(ctx context.Context, queue string, call func(*asynq.Inspector) error) error {
	_, err := query(ctx, q, queue, func(i *asynq.Inspector) (struct{}, error) { return struct{}{}, call(i) })
	return err
}

// register makes a queue known to the Inspector and to asynq's tools. asynq does that only with a client's first task,
// and so not again after a flush.
func (q *Queue) register(ctx context.Context, inspector *asynq.Inspector, queue string) error {
	if known, err := inspector.Queues(); err != nil || slices.Contains(known, queue) {
		return err
	}
	// If the placeholder is not deleted, a worker drops it as malformed.
	placeholder := asynq.NewTask(taskTypes[queue], nil, asynq.Queue(queue), asynq.ProcessIn(time.Minute))
	info, err := asynq.NewClientFromRedisClient(q.rdb).EnqueueContext(ctx, placeholder)
	if err != nil {
		return err
	}
	return inspector.DeleteTask(queue, info.ID)
}

var taskTypes = map[string]string{EventQueue: eventTask, RunQueue: runTask}
