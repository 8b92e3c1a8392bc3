package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

// wakeTask is the type of a task that wakes a parked run. It needs no slot of a run, so it is queued with the events.
const wakeTask = "ralph:wake"

// parkedKey holds the Unix time at which a parked run wakes, and expires then.
func parkedKey(run string) string { return runPrefix + "parked:" + run }

// Wake has the run driven at or after a time; the zero time means now. If the run is being driven, it is driven again
// afterwards. Wakes for now merge into one. Of those for later only the earliest is kept, so a Drive that comes too
// early asks again.
func (q *Queue) Wake(ctx context.Context, t trigger.Target, at time.Time) error {
	if t.Issue < 0 {
		return fmt.Errorf("waking a run: %d is not an issue's number", t.Issue)
	}
	if at.After(time.Now()) {
		at = ceilSecond(at)
	}
	if err := q.wake(ctx, runJob{Job: t}, at); err != nil {
		return fmt.Errorf("waking %s#%d: %w", t.Repo.FullName(), t.Issue, err)
	}
	return nil
}

// ceilSecond keeps a task from starting early, since asynq rounds its time down to a whole second.
func ceilSecond(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }

func (q *Queue) wake(ctx context.Context, job runJob, at time.Time) error {
	payload, err := job.encode()
	if err != nil {
		return err
	}
	if at.After(time.Now()) {
		return q.park(ctx, job.Job.Key(), payload, at)
	}
	return q.addWaiting(ctx, job.Job, payload)
}

// park schedules a task that wakes the run, and keeps the earlier of two. Repeating it completes a call that failed.
func (q *Queue) park(ctx context.Context, run string, payload []byte, at time.Time) error {
	taskID := func(unix int64) string { return fmt.Sprintf("%s@%d", run, unix) }
	previous, err := q.rdb.Get(ctx, parkedKey(run)).Int64()
	switch {
	case err != nil && !errors.Is(err, redis.Nil):
		return err
	case err == nil && previous <= at.Unix():
		at = time.Unix(previous, 0)
	default:
		if err := q.rdb.Set(ctx, parkedKey(run), at.Unix(), max(time.Until(at), time.Millisecond)).Err(); err != nil {
			return err
		}
	}
	id := taskID(at.Unix())
	if time.Until(at) < time.Second {
		// The task that asks for this second may be the one that has just woken the run, and still has its id.
		id = taskID(time.Now().UnixNano())
	}
	task := asynq.NewTask(wakeTask, payload, eventOptions...)
	if _, err := q.enqueueOnce(ctx, task, id, asynq.ProcessAt(at)); err != nil {
		return err
	}
	if previous > at.Unix() {
		// If this fails, the run is only driven once more.
		_ = q.inspect(ctx, EventQueue, func(i *asynq.Inspector) error { return i.DeleteTask(EventQueue, taskID(previous)) })
	}
	return nil
}

// wakeParked handles a wakeTask.
func (q *Queue) wakeParked(ctx context.Context, payload []byte) error {
	job, err := decode[trigger.Target](payload)
	if err != nil {
		return err
	}
	// If the task came early, the key would make park drop the time that the next Drive asks for.
	if err := q.rdb.Del(ctx, parkedKey(job.Job.Key())).Err(); err != nil {
		return err
	}
	return q.wake(ctx, job, time.Time{})
}

// Held reports whether the run is being driven, or will be without another Wake.
func (q *Queue) Held(ctx context.Context, t trigger.Target) (bool, error) {
	held, err := q.held(ctx, t)
	if err != nil {
		return false, fmt.Errorf("looking for %s#%d in the queue: %w", t.Repo.FullName(), t.Issue, err)
	}
	return held, nil
}

func (q *Queue) held(ctx context.Context, t trigger.Target) (bool, error) {
	pipe := q.rdb.TxPipeline()
	running := pipe.HExists(ctx, runningKey, t.Key())
	parked := pipe.Exists(ctx, parkedKey(t.Key()), v1RunKey(t.Key()))
	woken := pipe.ZScore(ctx, waitingKey(t.Repo.ID), t.Key())
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return false, err
	}
	if held := running.Val() || parked.Val() > 0; held || woken.Err() != nil {
		return held, nil
	}
	// A waiting run has no task if its Wake failed halfway, or someone deleted the task.
	state, err := q.runTaskState(ctx, runTaskID(t.Key(), woken.Val()))
	return state != noTask, err
}
