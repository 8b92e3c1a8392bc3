package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"
)

const errorPause = 250 * time.Millisecond

// serve starts an asynq server for one queue, and returns a function that stops it and waits for its handlers.
func (w *worker) serve(rdb *redis.Client, queue string, slots int, queued signal, handler asynq.Handler) (stop func(), err error) {
	server := asynq.NewServerFromRedisClient(pollingClient{rdb, w.q.timing.poll, queued, w.draining}, asynq.Config{
		Concurrency: slots,
		Queues:      map[string]int{queue: 1},
		// pollingClient does the waiting.
		TaskCheckInterval:        time.Millisecond,
		DelayedTaskCheckInterval: w.q.timing.beat,
		ShutdownTimeout:          w.Grace + w.q.timing.cleanup,
		Logger:                   w.q.log.WithField("queue", queue),
		LogLevel:                 asynq.ErrorLevel,
		IsFailure: func(err error) bool {
			r, decided := errors.AsType[retryError](err)
			return !decided || r.counts
		},
		RetryDelayFunc: func(_ int, err error, _ *asynq.Task) time.Duration {
			r, decided := errors.AsType[retryError](err)
			if decided && !r.counts && r.after > 0 {
				// asynq rounds down to a whole second, and this job may not come early.
				return r.after + time.Second
			}
			return r.after
		},
	})
	if err := server.Start(handler); err != nil {
		return nil, err
	}
	return func() {
		server.Stop()
		server.Shutdown()
	}, nil
}

// retryError carries a decision to asynq. It leaves out the cause, which asynq would store unredacted.
type retryError struct{ retry }

func (r retryError) Error() string {
	if r.counts {
		return "failed; see the worker's log"
	}
	return "waiting"
}

// taskResult is what to tell asynq about a task that ended with err.
func (w *worker) taskResult(log logrus.FieldLogger, err error, retried int) error {
	if err == nil {
		return nil
	}
	if w.q.draining.Load() {
		return retryError{}
	}
	if r := w.q.timing.planRetry(log, err, retried); !r.giveUp {
		return retryError{r}
	}
	return asynq.RevokeTask
}

// signal tells this process's server that its queue has a new pending task.
type signal chan struct{}

func (s signal) notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pollingClient sets the pace of an asynq server. asynq's own sleep between polls cannot be cut short, so the client
// waits in its place, when a script finds no task, until the next poll is due or this process queues one. It also
// pauses after an error, because asynq would ask a refusing server again without any delay.
type pollingClient struct {
	*redis.Client
	poll     time.Duration
	queued   signal
	draining <-chan struct{}
}

func (c pollingClient) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	return c.pause(c.Client.EvalSha(ctx, sha, keys, args...))
}

func (c pollingClient) Eval(ctx context.Context, script string, keys []string, args ...any) *redis.Cmd {
	return c.pause(c.Client.Eval(ctx, script, keys, args...))
}

func (c pollingClient) pause(cmd *redis.Cmd) *redis.Cmd {
	switch err := cmd.Err(); {
	case errors.Is(err, redis.Nil):
		select {
		case <-c.queued:
		case <-c.draining:
		case <-time.After(c.poll):
		}
	case err != nil && !redis.HasErrorPrefix(err, "NOSCRIPT"):
		time.Sleep(errorPause)
	}
	return cmd
}
