package compat

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/redis/go-redis/v9"

	"ralph/internal/trigger"
	"ralph/jobs"
)

// patience is how long a test waits for something that must happen. It is no measure of speed.
const patience = 90 * time.Second

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// startRedis returns a server that has run the commands: one a line, each word quoted as in Go.
func startRedis(t *testing.T, commands string) (*miniredis.Miniredis, *redis.Client) {
	t.Helper()
	server := miniredis.RunT(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	t.Cleanup(func() { _ = client.Close() })
	for line := range strings.Lines(commands) {
		var words []any
		for _, word := range quoted.FindAllString(line, -1) {
			words = append(words, must(strconv.Unquote(word))(t))
		}
		must(client.Do(t.Context(), words...).Result())(t)
	}
	return server, client
}

// recorder is a handler that passes on each event and run that it is given.
type recorder struct {
	events chan trigger.Event
	runs   chan trigger.Target
}

func (r recorder) Sweep(context.Context) error { return nil }

func (r recorder) Handle(ctx context.Context, e trigger.Event) error { return send(ctx, r.events, e) }

func (r recorder) Drive(ctx context.Context, t trigger.Target, _ <-chan struct{}) error {
	return send(ctx, r.runs, t)
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func expect[T any](t *testing.T, from <-chan T, want T) {
	t.Helper()
	select {
	case got := <-from:
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("the worker got other work than was queued:\n%s", diff)
		}
	case <-time.After(patience):
		t.Fatalf("the worker never got %+v", want)
	}
}

// The fixture holds an event and three runs: 1 is leased to a worker that died, 2 is ready, and 3 is parked for an hour.
func TestQueuedWorkIsDelivered(t *testing.T) {
	t.Parallel()
	written := time.Date(2026, 12, 1, 9, 0, 0, 0, time.UTC)
	server, _ := startRedis(t, string(must(os.ReadFile("testdata/queue.redis"))(t)))
	server.SetTime(written)
	queue := must(jobs.Open(t.Context(), jobs.Config{RedisURL: "redis://" + server.Addr()}))(t)
	if got, want := must(queue.Depths(t.Context()))(t), (jobs.Depths{Events: 1, Ready: 1, Scheduled: 1, Running: 1}); got != want {
		t.Errorf("the queue holds %+v, want %+v", got, want)
	}
	handler := recorder{make(chan trigger.Event), make(chan trigger.Target)}
	stopped := make(chan error)
	go func() { stopped <- queue.Work(t.Context(), jobs.Work{Handler: handler, Concurrency: 3}) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		_ = queue.Close()
	})

	repo := trigger.Repo{Installation: 7, ID: 42, Owner: "acme", Name: "shop"}
	expect(t, handler.events, trigger.Event{
		Kind: trigger.Commented, Repo: repo, Number: 4, Pull: true, Delivery: "delivery-1", Sender: "alice", At: written,
		Title: "Add coupons", Body: "/ralph retry", CommentID: 99,
	})
	expect(t, handler.runs, trigger.Target{Repo: repo, Issue: 2})
	// On the real clock the hour is long over. The lease's holder still gets a few seconds to come back.
	server.SetTime(time.Time{})
	expect(t, handler.runs, trigger.Target{Repo: repo, Issue: 3})
	expect(t, handler.runs, trigger.Target{Repo: repo, Issue: 1})
}
