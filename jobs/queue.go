// Package jobs queues Ralph's work in Redis and hands it to workers.
//
// Events and runs are asynq tasks, in a queue each. A task only offers a run to a worker: the run's lease decides who
// drives it. Either kind of work may be delivered more than once.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/sirupsen/logrus"

	"ralph/internal/trigger"
)

// The prefixes of this package's own keys carry the version of their layout.
const (
	// keyPrefix starts the keys that all versions share: locks, interrupts and the sweep's timer.
	keyPrefix = "ralph:v1:"
	// runPrefix starts the keys that go with tasks.
	runPrefix = "ralph:v2:"
)

const (
	connectTimeout = 10 * time.Second
	// callTimeout bounds the calls that a worker makes for itself, all of which it repeats.
	callTimeout = 2 * time.Second
	// stepTimeout bounds a series of such calls: to start a run, to end one, or to look for dead workers.
	stepTimeout = 10 * time.Second
	// embeddedPoll is long because on the embedded queue only a delayed task waits for a poll.
	embeddedPoll = 500 * time.Millisecond
)

// timing holds the periods that tests shorten.
type timing struct {
	// poll is how often an idle worker looks for tasks that its own process did not queue.
	poll time.Duration
	// beat is how often a task sends its heartbeat, a run reads its interrupt, and asynq looks for due tasks.
	beat time.Duration
	// heartbeat is how long one lasts, and silence how much longer a task has before its work is taken over.
	heartbeat, silence time.Duration
	// recheck is how often the task of a waiting run tries by itself, in case the worker that should promote it died.
	recheck time.Duration
	// lock is how long a lock outlives its holder.
	lock time.Duration
	// firstRetry doubles with each failure, up to maxRetry.
	firstRetry, maxRetry time.Duration
	// cleanup is how long a drain waits for handlers that it has cancelled.
	cleanup time.Duration
}

var defaultTiming = timing{
	poll:       100 * time.Millisecond,
	beat:       500 * time.Millisecond,
	heartbeat:  4 * time.Second,
	silence:    5 * time.Second,
	recheck:    30 * time.Second,
	lock:       5 * time.Second,
	firstRetry: time.Second,
	maxRetry:   5 * time.Minute,
	cleanup:    30 * time.Second,
}

// Config says where the queue is.
type Config struct {
	// RedisURL is empty for a queue in this process, which is lost when it exits.
	RedisURL string
	Log      logrus.FieldLogger
	// Redactor, if any, is given Redis's passwords.
	Redactor interface{ Add(secrets ...string) }
}

// Queue is one process's connection to the queue. It is safe for concurrent use.
type Queue struct {
	addr     address
	rdb      *redis.Client
	tasks    *asynq.Client
	embedded *embedded
	log      logrus.FieldLogger
	timing   timing
	draining atomic.Bool
	// eventQueued and runQueued spare this process's worker the wait for its next poll.
	eventQueued, runQueued signal
	// locks holds the names of the locks that this process has.
	locks sync.Map
}

// go-redis would write to standard error, past the log's format and redaction, what it also returns as errors.
var silenceRedis = sync.OnceFunc(logging.Disable)

// Open connects to Redis, or starts the embedded queue.
func Open(ctx context.Context, cfg Config) (*Queue, error) {
	silenceRedis()
	q := &Queue{log: cfg.Log, timing: defaultTiming, eventQueued: make(signal, 1), runQueued: make(signal, 1)}
	if q.log == nil {
		q.log = logrus.StandardLogger()
	}
	url := strings.TrimSpace(cfg.RedisURL)
	if url == "" {
		var err error
		if q.embedded, err = startEmbedded(); err != nil {
			return nil, fmt.Errorf("starting the embedded queue: %w", err)
		}
		url, q.timing.poll = q.embedded.url, embeddedPoll
	}
	addr, err := parseAddress(url)
	if err != nil {
		return nil, fmt.Errorf("reading RALPH_REDIS_URL: %w", err)
	}
	if cfg.Redactor != nil {
		cfg.Redactor.Add(addr.secrets()...)
	}
	q.addr, q.rdb = addr, addr.client()
	q.tasks = asynq.NewClientFromRedisClient(&batchingClient{Client: q.rdb})

	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := q.rdb.Ping(ctx).Err(); err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to Redis at %s (check RALPH_REDIS_URL): %w", addr, err), q.Close())
	}
	q.checkEviction(ctx)
	return q, nil
}

// checkEviction says nothing when the server will not tell.
func (q *Queue) checkEviction(ctx context.Context) {
	info := q.rdb.InfoMap(ctx, "memory")
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		q.log.Warnf("Redis may drop queued work when it is full: change maxmemory-policy from %s to noeviction", policy)
	}
}

// Close ends the connection and the embedded queue. Call it after Work has returned.
func (q *Queue) Close() error {
	err := q.rdb.Close()
	if q.embedded != nil {
		q.embedded.stop()
	}
	return err
}

// Ping fails when Redis does not answer, and with trigger.ErrDraining once Work has begun to drain.
func (q *Queue) Ping(ctx context.Context) error {
	if q.draining.Load() {
		return trigger.ErrDraining
	}
	if err := q.rdb.Ping(ctx).Err(); err != nil {
		return fmt.Errorf("pinging Redis: %w", err)
	}
	return nil
}

// Redis returns the queue's client, for other packages' keys. Those should start with "ralph:".
func (q *Queue) Redis() redis.UniversalClient { return q.rdb }
