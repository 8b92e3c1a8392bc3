package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
)

const (
	lockPoll = 20 * time.Millisecond
	lockWait = 5 * time.Minute
)

// lockScript takes or renews a lock, so it is safe to repeat and restores a lock that was flushed.
var lockScript = redis.NewScript(`
if (redis.call("GET", KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2])
return 1`)

var unlockScript = redis.NewScript(`
if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end
return 1`)

// Lock takes a mutex on the run, apart from its lease. It waits up to five minutes, also through an outage. The lock
// lasts until unlock is called, or five seconds longer than its holder. It is not re-entrant, and between processes
// it is only as reliable as Redis: the atomic push remains the fence.
func (q *Queue) Lock(ctx context.Context, t trigger.Target) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for {
		if unlock, err = q.tryLock(ctx, t.Key()); unlock != nil {
			return unlock, nil
		}
		pause := lockPoll
		if err != nil {
			pause = errorPause
		}
		if !sleep(ctx, pause) {
			return nil, fmt.Errorf("locking %s#%d: %w", t.Repo.FullName(), t.Issue, errors.Join(context.Cause(ctx), err))
		}
	}
}

// tryLock returns nil when it did not get the lock.
func (q *Queue) tryLock(ctx context.Context, name string) (unlock func(), err error) {
	if _, taken := q.locks.LoadOrStore(name, true); taken {
		return nil, nil
	}
	key, holder := []string{keyPrefix + "lock:" + name}, rand.Text()
	call := func(ctx context.Context, s *redis.Script) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return s.Run(ctx, q.rdb, key, holder, q.timing.lock.Milliseconds()).Bool()
	}
	if got, err := call(ctx, lockScript); !got {
		q.locks.Delete(name)
		return nil, err
	}

	// Errors below are not reported: a renewal is repeated, and a lock that was not released expires.
	detached := context.WithoutCancel(ctx)
	held, release := context.WithCancel(detached)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for sleep(held, q.timing.lock/5) {
			if _, err := call(detached, lockScript); errors.Is(err, redis.ErrClosed) {
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		release()
		renewing.Wait()
		_, _ = call(detached, unlockScript)
		q.locks.Delete(name)
	}), nil
}
