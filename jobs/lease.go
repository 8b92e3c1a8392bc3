package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

// runningKey is a hash of the lease of each run that is being driven.
const runningKey = runPrefix + "running"

// lease is one task's exclusive hold on a run. It lasts until it is released, by that task or by a takeover.
type lease struct {
	taskID string
	job    runJob
	// stored is the lease as it is in Redis: the task's id, a space and the run's payload.
	stored string
}

// parseLease fails for the lease of a newer Ralph.
func parseLease(stored string) (lease, error) {
	id, payload, _ := strings.Cut(stored, " ")
	job, err := decode[trigger.Target]([]byte(payload))
	return lease{taskID: id, job: job, stored: stored}, err
}

func (l lease) run() string { return l.job.Job.Key() }

// acquireScript moves a run from waiting to running, unless it is running or its repository is at the limit.
var acquireScript = redis.NewScript(`
local running, waiting, payloads, interrupt = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local run, repo_prefix, limit, payload, lease = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]
if redis.call("HGET", payloads, run) ~= payload then return "changed" end
local count = 0
for _, other in ipairs(redis.call("HKEYS", running)) do
  if other == run then return "refused" end
  if string.sub(other, 1, #repo_prefix) == repo_prefix then count = count + 1 end
end
if limit > 0 and count >= limit then return "refused" end
redis.call("HSET", running, run, lease)
redis.call("ZREM", waiting, run)
redis.call("HDEL", payloads, run)
redis.call("DEL", interrupt)
return "acquired"`)

var releaseScript = redis.NewScript(`
if redis.call("HGET", KEYS[1], ARGV[1]) == ARGV[2] then redis.call("HDEL", KEYS[1], ARGV[1]) end
return 1`)

// errMustWait means that the run cannot start before another has started or ended.
var errMustWait = errors.New("the run waits for its turn")

// acquire takes the lease of a waiting run, with the payload of its latest wake.
func (q *Queue) acquire(ctx context.Context, t trigger.Target, taskID string, perRepo int) (lease, error) {
	keys := []string{runningKey, waitingKey(t.Repo.ID), payloadsKey, interruptKey(t.Key())}
	for ctx.Err() == nil {
		payload, err := q.rdb.HGet(ctx, payloadsKey, t.Key()).Result()
		if errors.Is(err, redis.Nil) {
			return lease{}, errMustWait
		}
		if err != nil {
			return lease{}, err
		}
		l, err := parseLease(taskID + " " + payload)
		if err != nil {
			return lease{}, err
		}
		switch result, err := acquireScript.Run(ctx, q.rdb, keys, t.Key(), fmt.Sprint(t.Repo.ID, "-"), perRepo, payload, l.stored).Text(); {
		case err != nil || result == "acquired":
			return l, err
		case result == "refused":
			return lease{}, errMustWait
		}
	}
	return lease{}, ctx.Err()
}

// renew sends the task's heartbeat and restores a lease that was flushed. The cause, if any, is why Drive must stop.
func (q *Queue) renew(ctx context.Context, l lease) (cause, err error) {
	pipe := q.rdb.TxPipeline()
	pipe.Set(ctx, heartbeatKey(l.taskID), 1, q.timing.heartbeat)
	pipe.HSetNX(ctx, runningKey, l.run(), l.stored)
	stored, interrupted := pipe.HGet(ctx, runningKey, l.run()), pipe.Exists(ctx, interruptKey(l.run()))
	switch _, err := pipe.Exec(ctx); {
	case err != nil:
		return nil, err
	case stored.Val() != l.stored:
		return trigger.ErrLeaseLost, nil
	case interrupted.Val() > 0:
		return trigger.ErrInterrupted, nil
	}
	return nil, nil
}

// release ends the lease, unless another task has the run by now, and lets the repository's next run start.
func (q *Queue) release(ctx context.Context, l lease) error {
	if err := releaseScript.Run(ctx, q.rdb, []string{runningKey}, l.run(), l.stored).Err(); err != nil {
		return err
	}
	return q.promoteNext(ctx, l.job.Job.Repo.ID)
}

// leases lists the runs being driven, apart from those that only a newer Ralph can read.
func (q *Queue) leases(ctx context.Context) ([]lease, error) {
	all, err := q.rdb.HVals(ctx, runningKey).Result()
	var leases []lease
	for _, stored := range all {
		if l, err := parseLease(stored); err == nil {
			leases = append(leases, l)
		}
	}
	return leases, err
}
