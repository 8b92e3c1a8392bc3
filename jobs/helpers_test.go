package jobs

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/sirupsen/logrus"

	"ralph/internal/test/testenv"
	"ralph/internal/trigger"
)

const patience = 40 * time.Second

// quick keeps heartbeats long enough that a loaded machine does not miss them; tests of takeover shorten them. It never
// rechecks, so a run that is not promoted fails its test.
var quick = timing{
	poll:       15 * time.Millisecond,
	beat:       40 * time.Millisecond,
	heartbeat:  time.Minute,
	silence:    time.Minute,
	recheck:    time.Hour,
	lock:       time.Minute,
	firstRetry: 10 * time.Millisecond,
	maxRetry:   10 * time.Millisecond,
	cleanup:    patience,
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func next[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

// none gives the worker several polls and beats in which to do the wrong thing.
func none[T any](t testing.TB, c <-chan T) {
	t.Helper()
	select {
	case v := <-c:
		t.Fatalf("got %+v, want nothing", v)
	case <-time.After(3 * quick.beat):
	}
}

func target(repo int64, issue int) trigger.Target {
	return trigger.Target{Repo: trigger.Repo{Installation: 7, ID: repo, Owner: "acme", Name: "shop"}, Issue: issue}
}

func quietLog() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

func open(t testing.TB, url string) *Queue {
	t.Helper()
	q, err := Open(t.Context(), Config{RedisURL: url, Log: quietLog()})
	must(t, err)
	q.timing = quick
	t.Cleanup(func() { must(t, q.Close()) })
	return q
}

// onBoth runs a test on the embedded queue and on real Redis. The URL lets it connect more workers.
func onBoth(t *testing.T, test func(t *testing.T, q *Queue, url string)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		q := open(t, "")
		test(t, q, q.embedded.url)
	})
	t.Run("redis", func(t *testing.T) {
		url := startRedis(t).url()
		test(t, open(t, url), url)
	})
}

// call is a Drive or Handle in progress. It lasts until the test sends its result.
type call struct {
	ctx      context.Context
	target   trigger.Target
	event    trigger.Event
	draining <-chan struct{}
	result   chan error
}

func (c call) cause(t testing.TB) error {
	t.Helper()
	next(t, c.ctx.Done())
	return context.Cause(c.ctx)
}

// puppet is a worker whose jobs the test finishes by hand.
type puppet struct {
	drives, events chan call
	sweep          func(context.Context) error
	over           <-chan struct{}
	// drain starts the drain, and done gives Work's result.
	drain context.CancelFunc
	done  chan error
}

func (p *puppet) await(calls chan<- call, c call) error {
	c.result = make(chan error, 1)
	calls <- c
	select {
	case err := <-c.result:
		if err == errPanic { //nolint:errorlint // A signal from the test, never wrapped.
			panic(err)
		}
		return err
	case <-p.over:
		return nil
	}
}

func (p *puppet) Handle(ctx context.Context, e trigger.Event) error {
	return p.await(p.events, call{ctx: ctx, event: e})
}

func (p *puppet) Drive(ctx context.Context, t trigger.Target, draining <-chan struct{}) error {
	return p.await(p.drives, call{ctx: ctx, target: t, draining: draining})
}

func (p *puppet) Sweep(ctx context.Context) error {
	if p.sweep == nil {
		return nil
	}
	return p.sweep(ctx)
}

func work(t testing.TB, q *Queue, cfg Work) *puppet { return workSweeping(t, q, cfg, nil) }

func workSweeping(t testing.TB, q *Queue, cfg Work, sweep func(context.Context) error) *puppet {
	p := &puppet{
		drives: make(chan call, 100), events: make(chan call, 100),
		sweep: sweep, over: t.Context().Done(), done: make(chan error, 1),
	}
	cfg.Handler, cfg.Concurrency = p, max(cfg.Concurrency, 1)
	var ctx context.Context
	ctx, p.drain = context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { p.done <- q.Work(ctx, cfg) })
	t.Cleanup(wg.Wait)
	return p
}

func wake(t testing.TB, q *Queue, targets ...trigger.Target) {
	t.Helper()
	for _, target := range targets {
		must(t, q.Wake(t.Context(), target, time.Time{}))
	}
}

func held(t testing.TB, q *Queue, target trigger.Target) bool {
	t.Helper()
	held, err := q.Held(t.Context(), target)
	must(t, err)
	return held
}

func awaitDepths(t testing.TB, q *Queue, want Depths) {
	t.Helper()
	eventually(t, "the queue's depths to settle", func() bool {
		got, err := q.Depths(t.Context())
		return err == nil && got == want
	})
}

// taskCount is how many tasks asynq's own tools show in a queue.
func taskCount(t testing.TB, q *Queue, queue string) int {
	t.Helper()
	info, err := query(t.Context(), q, queue, func(i *asynq.Inspector) (*asynq.QueueInfo, error) { return i.GetQueueInfo(queue) })
	if err != nil {
		return -1 // A task ended while it was being measured.
	}
	return info.Size
}

// server is a real redis-server on loopback.
type server struct {
	t    testing.TB
	port string
	args []string
	cmd  *exec.Cmd
}

// startRedis takes lines of configuration, in which PORT stands for the server's port.
func startRedis(t testing.TB, config ...string) *server {
	t.Helper()
	s := &server{t: t, port: testenv.Port(t)}
	dir := t.TempDir()
	text := "bind 127.0.0.1\nport PORT\n" + strings.Join(config, "\n") + "\n"
	s.args = []string{filepath.Join(dir, "redis.conf"), "--dir", dir}
	if strings.Contains(text, "sentinel monitor") {
		s.args = append(s.args, "--sentinel")
	}
	must(t, os.WriteFile(s.args[0], []byte(strings.ReplaceAll(text, "PORT", s.port)), 0o600))
	s.start()
	t.Cleanup(s.kill)
	return s
}

func (s *server) addr() string { return "127.0.0.1:" + s.port }
func (s *server) url() string  { return "redis://" + s.addr() }

func (s *server) start() {
	s.cmd = exec.CommandContext(context.Background(), testenv.Program(s.t, "redis-server"), s.args...)
	s.cmd.Env = testenv.Clean(s.t)
	must(s.t, s.cmd.Start())
	eventually(s.t, "redis-server to listen", func() bool {
		conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.addr())
		return err == nil && conn.Close() == nil
	})
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

func (s *server) freeze(d time.Duration) {
	must(s.t, s.cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(d)
	must(s.t, s.cmd.Process.Signal(syscall.SIGCONT))
}
