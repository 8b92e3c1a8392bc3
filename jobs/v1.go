package jobs

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

// Version 1 kept runs outside asynq, in these keys. Its times are Unix milliseconds on Redis's clock.
const (
	v1TurnsKey  = keyPrefix + "turns"  // sorted set of the repositories that have ready runs
	v1TimersKey = keyPrefix + "timers" // sorted set of parked runs, by when they wake
	v1LeasesKey = keyPrefix + "leases" // sorted set of runs being driven, by when the lease expires
)

func v1ReadyKey(repo string) string   { return keyPrefix + "ready:" + repo }   // sorted set of runs, oldest first
func v1RunningKey(repo string) string { return keyPrefix + "running:" + repo } // set of runs being driven
func v1RunKey(run string) string      { return keyPrefix + "run:" + run }      // hash of payload, failures and holder

// v1RemoveScript takes a run out of one sorted set, and deletes what is left over. Version 1 may still be running.
var v1RemoveScript = redis.NewScript(`
local from, turns, timers, leases, ready, running, state = unpack(KEYS)
local run, repo = ARGV[1], ARGV[2]
redis.call("ZREM", from, run)
if redis.call("EXISTS", ready) == 0 then redis.call("ZREM", turns, repo) end
if redis.call("ZSCORE", leases, run) then return 1 end
redis.call("SREM", running, run)
redis.call("HDEL", state, "holder")
if not redis.call("ZSCORE", timers, run) and not redis.call("ZSCORE", ready, run) then redis.call("DEL", state) end
return 1`)

// v1Runs is what is left of version 1's schedule.
type v1Runs struct {
	ready          []string
	parked, leased []redis.Z
	now            time.Time
}

func (q *Queue) readV1(ctx context.Context) (v1Runs, error) {
	if n, err := q.rdb.Exists(ctx, v1TurnsKey, v1TimersKey, v1LeasesKey).Result(); n == 0 {
		return v1Runs{}, err
	}
	pipe := q.rdb.Pipeline()
	repos, now := pipe.ZRange(ctx, v1TurnsKey, 0, -1), pipe.Time(ctx)
	parked, leased := pipe.ZRangeWithScores(ctx, v1TimersKey, 0, -1), pipe.ZRangeWithScores(ctx, v1LeasesKey, 0, -1)
	if _, err := pipe.Exec(ctx); err != nil {
		return v1Runs{}, err
	}
	runs := v1Runs{parked: parked.Val(), leased: leased.Val(), now: now.Val()}
	for _, repo := range repos.Val() {
		ready, err := q.rdb.ZRange(ctx, v1ReadyKey(repo), 0, -1).Result()
		if err != nil {
			return v1Runs{}, err
		}
		runs.ready = append(runs.ready, ready...)
	}
	return runs, nil
}

// importV1 makes tasks of version 1's ready and parked runs. It returns those whose lease has expired, for a takeover.
func (q *Queue) importV1(ctx context.Context) ([]heldWork, error) {
	runs, err := q.readV1(ctx)
	if err != nil {
		return nil, err
	}
	for _, run := range runs.ready {
		if err := q.importRun(ctx, run, v1ReadyKey(v1Repo(run)), time.Time{}); err != nil {
			return nil, err
		}
	}
	for _, entry := range runs.parked {
		run, at := v1Entry(entry)
		// A task goes by the workers' clocks. If this one is ahead of Redis's, the run stays until it is due there too.
		if at.After(runs.now) && !at.After(time.Now()) {
			continue
		}
		if err := q.importRun(ctx, run, v1TimersKey, ceilSecond(at)); err != nil {
			return nil, err
		}
	}
	var expired []heldWork
	for _, entry := range runs.leased {
		if run, expiry := v1Entry(entry); expiry.Before(runs.now) {
			expired = append(expired, heldWork{run, func(ctx context.Context) error { return q.importRun(ctx, run, v1LeasesKey, time.Time{}) }})
		}
	}
	return expired, nil
}

// importRun wakes a run, and only then removes it from the sorted set that it came from.
func (q *Queue) importRun(ctx context.Context, run, from string, at time.Time) error {
	fields, err := q.rdb.HGetAll(ctx, v1RunKey(run)).Result()
	if err != nil {
		return err
	}
	job, unreadable := decode[trigger.Target]([]byte(fields["payload"]))
	if unreadable == nil {
		job.Failures, _ = strconv.Atoi(fields["failures"])
		if err := q.wake(ctx, job, at); err != nil {
			return err
		}
	} else if len(fields) > 0 {
		q.log.WithError(unreadable).Warnf("run %s cannot be imported and is left to the sweep", run)
	}
	repo := v1Repo(run)
	keys := []string{from, v1TurnsKey, v1TimersKey, v1LeasesKey, v1ReadyKey(repo), v1RunningKey(repo), v1RunKey(run)}
	if err := v1RemoveScript.Run(ctx, q.rdb, keys, run, repo).Err(); err != nil || unreadable != nil {
		return err
	}
	return q.promoteNext(ctx, job.Job.Repo.ID)
}

func v1Entry(entry redis.Z) (run string, at time.Time) {
	run, _ = entry.Member.(string)
	return run, time.UnixMilli(int64(entry.Score))
}

func v1Repo(run string) string {
	repo, _, _ := strings.Cut(run, "-")
	return repo
}
