package jobs

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

// storeV1 puts a run in one of version 1's sorted sets.
func storeV1(t *testing.T, q *Queue, run trigger.Target, set string, at time.Time) {
	t.Helper()
	payload, err := runJob{Job: run}.encode()
	must(t, err)
	pipe := q.rdb.TxPipeline()
	pipe.HSet(t.Context(), v1RunKey(run.Key()), "payload", payload)
	pipe.ZAdd(t.Context(), set, redis.Z{Score: float64(at.UnixMilli()), Member: run.Key()})
	if repo := v1Repo(run.Key()); set == v1ReadyKey(repo) {
		pipe.ZAdd(t.Context(), v1TurnsKey, redis.Z{Member: repo})
	}
	_, err = pipe.Exec(t.Context())
	must(t, err)
}

func TestVersion1sRunsBecomeTasks(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		q.timing = mortal()
		ready, parked, dead := target(1, 1), target(1, 2), target(1, 3)
		storeV1(t, q, ready, v1ReadyKey("1"), time.Now())
		storeV1(t, q, parked, v1TimersKey, time.Now().Add(time.Hour))
		storeV1(t, q, dead, v1LeasesKey, time.Now().Add(-time.Minute))
		p := work(t, q, Work{Concurrency: 3})
		if first, second := next(t, p.drives), next(t, p.drives); first.target != ready || second.target != dead {
			t.Errorf("drove %v and then %v", first.target, second.target)
		}
		awaitDepths(t, q, Depths{Scheduled: 1, Running: 2})
		left := q.rdb.Exists(t.Context(), v1TurnsKey, v1TimersKey, v1LeasesKey, v1ReadyKey("1"), v1RunKey("1-1"), v1RunKey("1-2"), v1RunKey("1-3"))
		if left.Val() > 0 || !held(t, q, parked) {
			t.Errorf("%d of version 1's keys are left, or the parked run is not held", left.Val())
		}
	})
}

func TestARunStaysWithALiveWorkerOfVersion1(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		run := target(1, 1)
		storeV1(t, q, run, v1LeasesKey, time.Now().Add(time.Hour))
		p := work(t, q, Work{Concurrency: 2})
		wake(t, q, run, target(1, 2))
		if got := next(t, p.drives).target; got == run {
			t.Fatal("a run has two workers")
		}
		none(t, p.drives)

		// The old worker drains.
		storeV1(t, q, run, v1ReadyKey("1"), time.Now())
		must(t, q.rdb.ZRem(t.Context(), v1LeasesKey, run.Key()).Err())
		if got := next(t, p.drives).target; got != run {
			t.Errorf("drove %v", got)
		}
	})
}
