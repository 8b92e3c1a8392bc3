package jobs

import (
	"testing"
	"time"

	"github.com/hibiken/asynq"

	"ralph/internal/trigger"
)

func TestEventsDoNotWaitBehindRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		p := work(t, q, Work{})
		wake(t, q, target(1, 1), target(1, 2))
		next(t, p.drives)
		e := trigger.Event{Kind: trigger.Labelled, Repo: target(1, 1).Repo, Number: 3, Body: "<é>\r\n", At: time.Unix(1e9, 0).UTC()}
		must(t, q.Enqueue(t.Context(), e))
		c := next(t, p.events)
		if c.event != e {
			t.Errorf("got %+v, want %+v", c.event, e)
		}
		awaitDepths(t, q, Depths{Events: 1, Ready: 1, Running: 1})
		c.result <- nil
		awaitDepths(t, q, Depths{Ready: 1, Running: 1})
	})
}

func TestAFailingEventIsRetriedThenDropped(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		q.timing.beat = 10 * time.Millisecond
		p := work(t, q, Work{})
		must(t, q.Enqueue(t.Context(), trigger.Event{Kind: trigger.Changed}))
		next(t, p.events).result <- errPanic
		for range maxRetries {
			next(t, p.events).result <- errBroken
		}
		eventually(t, "the task to be deleted", func() bool {
			return taskCount(t, q, EventQueue) == 0
		})
	})
}

func TestEventsThatMustWaitUseNoRetry(t *testing.T) {
	onBoth(t, func(t *testing.T, q *Queue, _ string) {
		p := work(t, q, Work{})
		for _, task := range []*asynq.Task{
			asynq.NewTask(eventTask, []byte(`{"version":2,"job":[]}`)),
			asynq.NewTask("ralph:something-new", nil),
			asynq.NewTask(eventTask, []byte(`not JSON`)),
		} {
			_, err := q.tasks.Enqueue(task, eventOptions...)
			must(t, err)
		}
		until := time.Now().Add(time.Hour)
		must(t, q.Enqueue(t.Context(), trigger.Event{Kind: trigger.Changed}))
		next(t, p.events).result <- limitError{until}

		var waiting []*asynq.TaskInfo
		eventually(t, "three tasks to wait", func() bool {
			waiting, _ = asynq.NewInspectorFromRedisClient(q.rdb).ListRetryTasks(EventQueue)
			return len(waiting) == 3
		})
		awaitDepths(t, q, Depths{Events: 3})
		for _, task := range waiting {
			if task.Retried != 0 {
				t.Errorf("%s used a retry", task.Payload)
			}
		}
		if at := waiting[2].NextProcessAt; at.Before(until) {
			t.Errorf("retry at %s, before %s", at, until)
		}
	})
}
