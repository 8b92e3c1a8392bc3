package jobs

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

// asynq takes one to two minutes to recover the tasks of a dead worker, and nothing can move them before that. So each
// task has a heartbeat of Ralph's own, and the work of a task whose heartbeat has stopped is queued again.

const (
	// copySuffix ends the id of a task that stands in for an active one.
	copySuffix = "+"
	// maxEventCopies leaves an event that keeps killing its worker to asynq's recovery, which uses up its retries.
	maxEventCopies = 3
	// copiedLifetime outlasts asynq's recovery of the original.
	copiedLifetime = 10 * time.Minute
	// maxActiveTasks is how many active tasks of a queue one check looks at.
	maxActiveTasks = 10000
)

func heartbeatKey(taskID string) string { return runPrefix + "heartbeat:" + taskID }

// copiedKey exists for an event that a copy has replaced.
func copiedKey(taskID string) string { return runPrefix + "copied:" + taskID }

// everyBeat calls beat regularly. stop waits for a call that is under way.
func (w *worker) everyBeat(beat func(context.Context)) (stop func()) {
	beating, cancel := context.WithCancel(w.alive)
	var wg sync.WaitGroup
	wg.Go(func() {
		for sleep(beating, w.q.timing.beat) {
			ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
			beat(ctx)
			cancel()
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

// heldWork is work that some worker has begun.
type heldWork struct {
	taskID string
	// requeue hands the work to another worker.
	requeue func(context.Context) error
}

// takeover finds the work of dead workers.
type takeover struct {
	q *Queue
	// silentFor is how long each task has had no heartbeat, as of the check that ended at checked.
	silentFor map[string]time.Duration
	checked   time.Time
}

// takeOverRegularly also imports version 1's runs, at start and for as long as its workers queue more.
func (w *worker) takeOverRegularly(ctx context.Context) {
	t, outage := takeover{q: w.q}, false
	for {
		err := t.check(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !outage:
			w.q.log.WithError(err).Warn("Redis is unavailable; runs in progress carry on")
		case err == nil && outage:
			w.q.log.Info("Redis is back")
		}
		outage = err != nil
		sleep(ctx, 2*w.q.timing.beat)
	}
}

// check requeues what has had no heartbeat for a while. After an outage all heartbeats have expired, so only the time
// for which Redis has been answering counts: a failed check starts the count again, and a slow one adds little to it.
func (t *takeover) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	earlier := t.silentFor
	t.silentFor = map[string]time.Duration{}
	silent, err := t.q.silentWork(ctx)
	if err != nil {
		return err
	}
	passed := min(time.Since(t.checked), callTimeout)
	t.checked = time.Now()
	for _, work := range silent {
		t.silentFor[work.taskID] = 0
		if before, seen := earlier[work.taskID]; seen {
			t.silentFor[work.taskID] = before + passed
		}
	}
	won := map[string]bool{}
	for _, work := range silent {
		if t.silentFor[work.taskID] < t.q.timing.silence {
			continue
		}
		// Sending a heartbeat in the task's place keeps other workers from taking it over too.
		first, err := t.q.rdb.SetNX(ctx, heartbeatKey(work.taskID), 1, t.q.timing.heartbeat).Result()
		if won[work.taskID] = won[work.taskID] || first; err == nil && won[work.taskID] {
			err = work.requeue(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// silentWork lists the held work that has no heartbeat at present.
func (q *Queue) silentWork(ctx context.Context) ([]heldWork, error) {
	var held []heldWork
	for _, list := range []func(context.Context) ([]heldWork, error){q.importV1, q.heldRuns, q.heldTasks} {
		more, err := list(ctx)
		if err != nil {
			return nil, err
		}
		held = append(held, more...)
	}
	pipe, signs := q.rdb.Pipeline(), make([]*redis.IntCmd, len(held))
	for i, work := range held {
		signs[i] = pipe.Exists(ctx, heartbeatKey(work.taskID), copiedKey(work.taskID))
	}
	_, err := pipe.Exec(ctx)
	var silent []heldWork
	for i, work := range held {
		if signs[i].Val() == 0 {
			silent = append(silent, work)
		}
	}
	return silent, err
}

// heldRuns goes by leases, since a run's task does not come back after a flush.
func (q *Queue) heldRuns(ctx context.Context) ([]heldWork, error) {
	leases, err := q.leases(ctx)
	var held []heldWork
	for _, l := range leases {
		held = append(held, heldWork{l.taskID, func(ctx context.Context) error {
			if err := q.wake(ctx, l.job, time.Time{}); err != nil {
				return err
			}
			return q.release(ctx, l)
		}})
	}
	return held, err
}

func (q *Queue) heldTasks(ctx context.Context) ([]heldWork, error) {
	var held []heldWork
	for queue, requeue := range map[string]func(context.Context, *asynq.TaskInfo) error{EventQueue: q.copyEvent, RunQueue: q.unblockRuns} {
		tasks, err := query(ctx, q, queue, func(i *asynq.Inspector) ([]*asynq.TaskInfo, error) {
			return i.ListActiveTasks(queue, asynq.PageSize(maxActiveTasks))
		})
		if err != nil {
			return nil, err
		}
		for _, task := range tasks {
			held = append(held, heldWork{task.ID, func(ctx context.Context) error { return requeue(ctx, task) }})
		}
	}
	return held, nil
}

func (q *Queue) copyEvent(ctx context.Context, task *asynq.TaskInfo) error {
	if strings.Count(task.ID, copySuffix) >= maxEventCopies {
		return nil
	}
	if _, err := q.enqueueOnce(ctx, asynq.NewTask(task.Type, task.Payload, eventOptions...), task.ID+copySuffix); err != nil {
		return err
	}
	q.eventQueued.notify()
	return q.rdb.Set(ctx, copiedKey(task.ID), 1, copiedLifetime).Err()
}

// unblockRuns is for a worker that died with a run's task and no lease: that run may still be its repository's next.
func (q *Queue) unblockRuns(ctx context.Context, task *asynq.TaskInfo) error {
	if job, err := decode[trigger.Target](task.Payload); err == nil {
		return q.promoteNext(ctx, job.Job.Repo.ID)
	}
	return nil
}
