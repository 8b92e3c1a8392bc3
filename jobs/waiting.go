package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

// Every waiting run has a task, but only the next run of each repository has a pending one. The others stay scheduled
// until promote moves them to the back of asynq's queue, so repositories take turns.

const (
	// runTask is the type of a task that drives a run.
	runTask = "ralph:run"
	// payloadsKey is a hash of the latest payload of each waiting run.
	payloadsKey = runPrefix + "payloads"
	// maxPromoteTries bounds promote, whose task may change state under it.
	maxPromoteTries = 10
)

var runOptions = []asynq.Option{
	asynq.Queue(RunQueue),
	// asynq has no task without a time limit.
	asynq.Timeout(365 * 24 * time.Hour),
	asynq.MaxRetry(maxRetries + 1),
}

// waitingKey is a sorted set of a repository's waiting runs, by the Unix microsecond at which each was woken.
func waitingKey(repo int64) string { return runPrefix + "waiting:" + strconv.FormatInt(repo, 10) }

// runTaskID is the same for all wakes until the run starts, which is how they merge.
func runTaskID(run string, woken float64) string { return fmt.Sprintf("%s@%.0f", run, woken) }

// addWaiting has the run driven when its turn comes. Repeating it completes a call that failed.
func (q *Queue) addWaiting(ctx context.Context, t trigger.Target, payload []byte) error {
	pipe := q.rdb.TxPipeline()
	pipe.ZAddNX(ctx, waitingKey(t.Repo.ID), redis.Z{Score: float64(time.Now().UnixMicro()), Member: t.Key()})
	pipe.HSet(ctx, payloadsKey, t.Key(), payload)
	woken := pipe.ZScore(ctx, waitingKey(t.Repo.ID), t.Key())
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	next, err := q.nextRun(ctx, t.Repo.ID)
	if err != nil {
		return err
	}
	task, id := asynq.NewTask(runTask, payload, runOptions...), runTaskID(t.Key(), woken.Val())
	if next.run == t.Key() {
		return q.promote(ctx, task, id)
	}
	_, err = q.enqueueOnce(ctx, task, id, asynq.ProcessIn(q.timing.recheck))
	return err
}

type waitingRun struct {
	run   string
	woken float64
}

// nextRun returns the repository's longest-waiting run that is not being driven, or the zero value.
func (q *Queue) nextRun(ctx context.Context, repo int64) (waitingRun, error) {
	pipe := q.rdb.Pipeline()
	running, runningOnV1 := pipe.HKeys(ctx, runningKey), pipe.ZRange(ctx, v1LeasesKey, 0, -1)
	if _, err := pipe.Exec(ctx); err != nil {
		return waitingRun{}, err
	}
	driven := append(running.Val(), runningOnV1.Val()...)
	waiting, err := q.rdb.ZRangeWithScores(ctx, waitingKey(repo), 0, int64(len(driven))).Result()
	for _, entry := range waiting {
		if run, _ := entry.Member.(string); !slices.Contains(driven, run) {
			return waitingRun{run, entry.Score}, nil
		}
	}
	return waitingRun{}, err
}

// promoteNext gives the repository's next run a pending task. It is called whenever one of its runs starts or ends.
func (q *Queue) promoteNext(ctx context.Context, repo int64) error {
	next, err := q.nextRun(ctx, repo)
	if err != nil || next.run == "" {
		return err
	}
	payload, err := q.rdb.HGet(ctx, payloadsKey, next.run).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil // It has just started, and its worker promotes the one after it.
	}
	if err != nil {
		return err
	}
	return q.promote(ctx, asynq.NewTask(runTask, payload, runOptions...), runTaskID(next.run, next.woken))
}

// promote makes the task with this id pending, and creates it if need be.
func (q *Queue) promote(ctx context.Context, task *asynq.Task, id string) error {
	defer q.runQueued.notify()
	for range maxPromoteTries {
		if created, err := q.enqueueOnce(ctx, task, id); created || err != nil {
			return err
		}
		switch state, err := q.runTaskState(ctx, id); {
		case err != nil || state == asynq.TaskStatePending:
			return err
		case state == asynq.TaskStateActive:
			// Its worker may be dead, or about to put it off. asynq cannot move an active task, so a copy goes instead.
			id += copySuffix
		case q.inspect(ctx, RunQueue, func(i *asynq.Inspector) error { return i.RunTask(RunQueue, id) }) == nil:
			return nil
		}
	}
	return fmt.Errorf("task %s did not become pending", id)
}

// noTask is the state of a task that does not exist.
const noTask asynq.TaskState = 0

func (q *Queue) runTaskState(ctx context.Context, id string) (asynq.TaskState, error) {
	info, err := query(ctx, q, RunQueue, func(i *asynq.Inspector) (*asynq.TaskInfo, error) { return i.GetTaskInfo(RunQueue, id) })
	switch {
	case errors.Is(err, asynq.ErrTaskNotFound):
		return noTask, nil
	case err != nil:
		return noTask, err
	}
	return info.State, nil
}
