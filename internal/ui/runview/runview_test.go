package runview

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
)

const secret = "a-secret-of-the-operator"

type fixture struct {
	*testing.T
	Reader
	mu      sync.Mutex
	changes []record.Phase
}

func embedded(t *testing.T) (*fixture, *miniredis.Miniredis) {
	server := miniredis.RunT(t)
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), MaxRetries: -1})
	t.Cleanup(func() { _ = rdb.Close() })
	return &fixture{T: t, Reader: Reader{Redis: rdb}}, server
}

func standalone(t *testing.T) *fixture {
	// A socket's path must be short.
	t.Chdir(t.TempDir())
	const socket = "./redis.sock"
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "redis-server"), "--port", "0", "--unixsocket", socket, "--save", "")
	cmd.Env = testenv.Clean(t)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	rdb := redis.NewClient(&redis.Options{Network: "unix", Addr: socket})
	t.Cleanup(func() { _, _ = rdb.Close(), cmd.Wait() })
	f := &fixture{T: t, Reader: Reader{Redis: rdb}}
	f.await("Redis", func() bool { return rdb.Ping(t.Context()).Err() == nil })
	return f
}

// onBoth runs a test on the embedded Redis and on a real one.
func onBoth(t *testing.T, test func(*fixture)) {
	t.Run("embedded", func(t *testing.T) {
		f, _ := embedded(t)
		test(f)
	})
	t.Run("redis", func(t *testing.T) { test(standalone(t)) })
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) writer(name string) *Writer {
	log := logrus.New()
	log.SetOutput(io.Discard)
	w := NewWriter(Config{Redis: f.Redis, Disk: f.Disk, Log: log, Redactor: redact.New(secret), Worker: name, OnChange: func(r Run) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.changes = append(f.changes, r.State)
	}})
	f.Cleanup(w.Close)
	return w
}

// tell has a worker of its own write the events, and waits for it.
func (f *fixture) tell(worker string, t trigger.Target, events ...event.Event) {
	w := f.writer(worker)
	for _, e := range events {
		w.Observe(t, e)
	}
	w.Close()
}

func (f *fixture) get(t trigger.Target) Detail {
	f.Helper()
	d, err := f.Get(f.Context(), t.Key())
	if err != nil {
		f.Fatal(err)
	}
	return d
}

func target(repo string, issue int) trigger.Target {
	return trigger.Target{Repo: trigger.Repo{Installation: 1, ID: int64(len(repo)), Owner: "acme", Name: repo}, Issue: issue}
}

var (
	shop = target("shop", 7)
	// started is ahead, so that a run's start is news however slowly the tests go.
	started = time.Now().Add(time.Hour)
)

func saved(changes ...func(*record.Record)) event.Event {
	rec := &record.Record{
		PRD:   prd.PRD{Stories: []prd.Story{{ID: "A", Title: "Totals", Status: prd.Todo}, {ID: "B", Title: "Tax", Status: prd.Todo}}},
		State: record.State{Started: started, Request: &record.Request{Title: "Add totals"}, Health: record.Health{Working: true}},
	}
	for _, change := range changes {
		change(rec)
	}
	return event.Event{Kind: event.Saved, Record: rec}
}

func worked(seconds float64) func(*record.Record) {
	return func(r *record.Record) { r.State.Seconds = seconds }
}

func stopped(r *record.Record) {
	r.State.Halt = &record.Halt{Reason: record.HaltStopped, Message: "Stopped.", At: time.Now()}
}

func finished(ago time.Duration) func(*record.Record) {
	return func(r *record.Record) { r.State.Finish = &record.Finish{At: time.Now().Add(-ago)} }
}

func step(story string, attempt int, name event.Step) event.Event {
	return event.Event{Kind: event.StepStarted, Story: story, Attempt: attempt, Step: name}
}

func outline(d Detail) string {
	var lines []string
	for _, a := range d.Timeline {
		line := fmt.Sprintf("%s/%d", a.Story, a.Number)
		for _, s := range a.Steps {
			line += fmt.Sprintf(" %s:%s", string(s.Name), s.Status)
		}
		lines = append(lines, strings.TrimSpace(line+" "+a.Outcome))
	}
	return strings.Join(lines, "\n")
}

func TestTimelineKeepsParallelStoriesApart(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.tell("one", shop, saved(), step("", 0, event.Setup), step("", 0, event.Baseline),
			step("A", 1, event.Session), step("B", 1, event.Session),
			event.Event{Kind: event.SessionEnded, Story: "A", Spend: record.Spend{USD: 0.5, Sessions: 1}},
			step("A", 1, event.Gates), step("B", 1, event.Gates), step("B", 1, event.Review),
			event.Event{Kind: event.GateEnded, Story: "A", Gate: &record.Gate{Name: "test", Blocking: true, Output: "FAIL"}},
			event.Event{Kind: event.AttemptFailed, Story: "A", Attempt: 1, Text: "The gate failed."},
			event.Event{Kind: event.BugFiled, Story: "B", Attempt: 1, Text: "BUG-001"},
			step("A", 2, event.Session))
		f.tell("two", shop, step("A", 2, event.Session), event.Event{Kind: event.Activity, Story: "A", Text: "Read total.go"})
		d := f.get(shop)
		want := `/0 running
/0 setup:ended baseline:ended
A/1 session:ended gates:failed failed
B/1 session:ended gates:ended review:failed rejected
A/2 session:interrupted
A/2 session:active`
		if got := outline(d); got != want {
			f.Fatalf("timeline:\n%s\nwant:\n%s", got, want)
		}
		if steps := d.Timeline[2].Steps; steps[0].Spend.USD != 0.5 || steps[1].Gates[0].Output != "FAIL" {
			f.Errorf("the first attempt lacks its cost or its gate: %+v, %+v", steps[0], steps[1])
		}
		if d.Doing == nil || d.Doing.Worker != "two" || d.Log[len(d.Log)-1].Text != "A: Read total.go" {
			f.Errorf("doing %+v, log %v", d.Doing, d.Log)
		}

		f.tell("three", shop, saved(stopped))
		d = f.get(shop)
		if !strings.HasSuffix(outline(d), "A/2 session:interrupted\n/0 blocked") || d.Doing != nil || d.Reason != record.HaltStopped {
			f.Errorf("after a stop: %+v\n%s", d.Run, outline(d))
		}
	})
}

func TestTheTesterWorksBesideTheReview(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.tell("one", shop, saved(), step("A", 1, event.Session), step("A", 1, event.Review), step("A", 1, event.Acceptance),
			event.Event{Kind: event.SessionEnded, Story: "A", Step: event.Review, Spend: record.Spend{USD: 0.5}})
		d := f.get(shop)
		if got := outline(d); !strings.HasSuffix(got, "review:ended acceptance:active") || d.Timeline[1].Steps[1].Spend.USD != 0.5 {
			f.Errorf("the timeline, in which the review should have its cost:\n%s", got)
		}
	})
}

func TestStepsShowHowTheyEnded(t *testing.T) {
	onBoth(t, func(f *fixture) {
		rejection := &event.Ending{Story: "B", Diff: "+" + secret, RejectedBy: []event.Step{event.Review}}
		f.tell("one", shop, saved(), step("B", 1, event.Session), step("B", 1, event.Review), step("B", 1, event.Acceptance),
			event.Event{Kind: event.StoryBlocked, Story: "A", Ending: rejection},
			step("", 0, event.Final), event.Event{Kind: event.GateEnded, Gate: &record.Gate{Passed: true}},
			saved(func(r *record.Record) {
				r.EndAttempt("B", 0)
				r.State.Halt = &record.Halt{Reason: record.HaltUnconfirmed, At: time.Now()}
			}))
		d := f.get(shop)
		if got := outline(d); got != "/0 running\nB/1 session:ended review:failed acceptance:ended failed\nA/0 blocked\n/0 final:ended\n/0 blocked" {
			f.Errorf("timeline:\n%s", got)
		}
		if story, err := f.Story(f.Context(), d, "B"); err != nil || story.Diff != "+[REDACTED]" || len(story.Timeline) != 1 || len(story.Log) != 3 {
			f.Errorf("%v: %+v", err, story)
		}
	})
}

func TestDiskIsBounded(t *testing.T) {
	f, _ := embedded(t)
	f.Disk = NewDisk(t.TempDir(), logrus.New())
	f.tell("one", target("shop", 1), saved(finished(Kept+time.Hour)))
	for i := range 5 {
		line := event.Event{Kind: event.Activity, Story: "A", Text: fmt.Sprint(i, strings.Repeat("x", textBytes))}
		f.tell("one", shop, append(slices.Repeat([]event.Event{line}, 1000), saved())...)
	}
	f.Redis.FlushAll(t.Context())
	runs, err := f.Disk.Restore(t.Context(), f.Redis)
	if left, _ := os.ReadDir(f.Disk.dir); err != nil || len(runs) != 1 || len(left) != 1 || !runs[0].Queued {
		t.Fatalf("%v: restored %+v from %v", err, runs, left)
	}
	story, err := f.Story(t.Context(), f.get(shop), "A")
	info, _ := os.Stat(f.Disk.path(shop.Key(), storyLog("A")))
	if err != nil || info.Size() > maxFile || len(story.Log) != 1000 || story.Log[999].Text[:4] != "A: 4" {
		t.Errorf("%v: %d lines in %d bytes", err, len(story.Log), info.Size())
	}
}

func TestEachChangeOfStateIsToldOnce(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.tell("one", shop, saved(), saved(worked(1)), saved(worked(1), stopped), saved(worked(1), stopped), saved(worked(2)))
		f.tell("two", shop, saved(worked(2)), saved(worked(3), finished(0)))
		f.tell("late", shop, saved(worked(2)))
		f.tell("one", shop, saved(worked(3), finished(0)))
		f.tell("sweep", target("shop", 8), saved(finished(time.Hour)))
		if want := []record.Phase{record.Running, record.Blocked, record.Running, record.Done}; !slices.Equal(f.changes, want) {
			f.Errorf("changes = %v, want %v", f.changes, want)
		}
	})
}

func TestListFiltersAndPages(t *testing.T) {
	f, _ := embedded(t)
	for i, repo := range []string{"shop", "billing", "shop", "shop"} {
		f.tell("one", target(repo, i+1), saved(func(r *record.Record) {
			r.State.Started, r.State.Request.Title = started.Add(time.Duration(i)*time.Second), fmt.Sprintf("Étape %c", 'A'+i)
			if i == 2 {
				stopped(r)
			}
		}))
	}
	for want, q := range map[string]Query{
		"[4 3 2 1] of 4": {Limit: 9},
		"[3 2] of 4":     {Offset: 1, Limit: 2},
		"[] of 4":        {Offset: 9, Limit: 2},
		"[4 1] of 2":     {Repo: "ACME/shop", State: record.Running, Limit: 9},
		"[2] of 1":       {Text: "étape b", Limit: 9},
		"[3] of 1":       {Text: "#3", Limit: 9},
	} {
		list, err := f.List(t.Context(), q)
		var issues []int
		for _, run := range list.Runs {
			issues = append(issues, run.Issue)
		}
		if got := fmt.Sprintf("%v of %d", issues, list.Total); err != nil || got != want {
			t.Errorf("%+v gave %s, %v; want %s", q, got, err, want)
		}
	}
}

func TestTextIsRedactedAndBounded(t *testing.T) {
	f, server := embedded(t)
	long := strings.Repeat("x", textBytes-15) + secret + strings.Repeat("é", 5000) + "\x1b[31m" + secret
	events := []event.Event{saved(stopped, func(r *record.Record) {
		r.State.Request.Title, r.State.Halt.Message, r.State.Halt.Output = secret, long, long
		r.PRD.Stories = slices.Repeat([]prd.Story{{ID: "A", Title: secret}}, maxStories+3)
	})}
	for range maxEntries + 50 {
		events = append(events, event.Event{Kind: event.Warning, Text: "again"})
	}
	f.tell("one", shop, append(events, step("A", 1, event.Gates), event.Event{Kind: event.Activity, Text: long},
		event.Event{Kind: event.GateEnded, Story: "A", Gate: &record.Gate{Name: "test", Cmd: secret, Output: long}})...)
	d := f.get(shop)
	if len(d.Log) != maxLines || len(d.Stories) != maxStories || d.MoreStories != 3 {
		t.Errorf("%d lines, %d stories and %d more", len(d.Log), len(d.Stories), d.MoreStories)
	}
	if n := f.Redis.ZCard(t.Context(), timelineKey+shop.Key()).Val(); n != maxEntries {
		t.Errorf("%d entries, want %d", n, maxEntries)
	}
	shown, _ := json.Marshal(d)
	for _, unwanted := range []string{secret[:8], `\u001b`, strings.Repeat("é", outputBytes)} {
		if strings.Contains(string(shown), unwanted) {
			t.Errorf("the board holds %.20q", unwanted)
		}
	}
	server.FastForward(Kept)
	if keys := server.Keys(); len(keys) > 0 {
		t.Errorf("these never expire: %v", keys)
	}
}

func TestOldestRunsMakeWay(t *testing.T) {
	onBoth(t, func(f *fixture) {
		ancient, oldest := target("shop", 1), target("shop", 2)
		f.tell("one", ancient, saved(finished(Kept+time.Hour)))
		f.tell("one", oldest, step("A", 1, event.Session), saved(finished(time.Hour)))
		others := make([]redis.Z, maxRuns-1)
		for i := range others {
			others[i] = redis.Z{Score: float64(time.Now().UnixMilli()), Member: i}
		}
		f.Redis.ZAdd(f.Context(), indexKey, others...)
		f.get(oldest)
		f.tell("one", shop, saved())
		f.get(shop)
		for _, gone := range []trigger.Target{ancient, oldest} {
			_, err := f.Get(f.Context(), gone.Key())
			if left := f.Redis.Keys(f.Context(), "*:"+gone.Key()).Val(); !errors.Is(err, ErrUnknown) || len(left) > 0 {
				f.Errorf("run %s gave %v, and left %v", gone.Key(), err, left)
			}
		}
	})
}

func TestWriterOutlastsAnOutageAndAFlush(t *testing.T) {
	f, server := embedded(t)
	w := f.writer("one")
	shows := func(text string) func() bool {
		return func() bool {
			d, err := f.Get(t.Context(), shop.Key())
			return err == nil && len(d.Log) > 0 && d.Log[len(d.Log)-1].Text == text
		}
	}
	server.SetError("LOADING")
	w.Observe(shop, saved())
	for i := range 3 * maxLines {
		w.Observe(shop, event.Event{Kind: event.Activity, Text: fmt.Sprint(i)})
	}
	time.Sleep(50 * time.Millisecond)
	w.mu.Lock()
	if b := w.pending[shop.Key()]; b != nil && len(b.lists[runLog]) > maxLines {
		t.Errorf("%d lines are waiting", len(b.lists[runLog]))
	}
	w.mu.Unlock()
	server.SetError("")
	f.await("what waited for Redis", shows(fmt.Sprint(3*maxLines-1)))

	server.FlushAll()
	w.Observe(shop, event.Event{Kind: event.Activity, Text: "after"})
	f.await("the run to come back", shows("after"))
	w.Close()
	if len(f.changes) != 1 {
		t.Errorf("changes = %v, want only the start", f.changes)
	}
}

func TestObserveDoesNotWaitForRedis(t *testing.T) {
	f, server := embedded(t)
	w := f.writer("one")
	server.Lock()
	w.Observe(shop, saved())
	time.Sleep(50 * time.Millisecond)
	w.Observe(shop, saved(stopped))
	server.Unlock()
	f.await("the stop", func() bool {
		d, _ := f.Get(t.Context(), shop.Key())
		return d.State == record.Blocked
	})
}

func TestRepoURL(t *testing.T) {
	for api, want := range map[string]string{
		"":                                 "https://github.com/acme/shop",
		"https://api.acme.ghe.com":         "https://acme.ghe.com/acme/shop",
		"https://api.example.com/api/v3/":  "https://api.example.com/acme/shop",
		"https://proxy.example.com/github": "",
	} {
		if got := repoURL(api, shop.Repo); got != want {
			t.Errorf("repoURL(%q) = %q, want %q", api, got, want)
		}
	}
}
