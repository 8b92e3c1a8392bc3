package dashboard

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/server/spend"
	"ralph/internal/trigger"
	"ralph/internal/ui/metrics"
	"ralph/internal/ui/runview"
)

const token = "the-admin-token"

// site is a dashboard whose runs come from a worker that shares only Redis with it.
type site struct {
	*testing.T
	*Dashboard
	url   string
	redis *miniredis.Miniredis

	mu     sync.Mutex
	orders []trigger.Event
}

func newSite(t *testing.T) *site {
	s := &site{T: t, redis: miniredis.RunT(t)}
	rdb := redis.NewClient(&redis.Options{Addr: s.redis.Addr(), MaxRetries: -1})
	log := logrus.New()
	log.SetOutput(io.Discard)
	s.Dashboard = New(Config{
		Token: token, Redis: rdb, Log: log, Version: "test", Metrics: metrics.New("test").Handler(), Spend: sampleSpend,
		Depths: func(context.Context) (metrics.Depths, error) {
			return metrics.Depths{Running: 2, Ready: 1, Scheduled: 1}, nil
		},
		Enqueue: func(_ context.Context, e trigger.Event) error {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.orders = append(s.orders, e)
			return nil
		},
	})
	mounts := http.NewServeMux()
	mounts.Handle("/", s.Dashboard)
	mounts.Handle("/ralph/", http.StripPrefix("/ralph", s.Dashboard))
	server := httptest.NewServer(mounts)
	s.url = server.URL
	t.Cleanup(func() {
		server.Close()
		_ = rdb.Close()
	})
	return s
}

func sampleSpend(_ context.Context, n int) ([]spend.Day, error) {
	days := make([]spend.Day, n)
	for i := range days {
		days[i].Date = time.Now().UTC().AddDate(0, 0, i+1-n)
		if i%7 != 3 && i%7 != 4 {
			days[i].USD = 4.37 + float64(i*i*7%19) + float64(i)/2
		}
	}
	return days, nil
}

func (s *site) queued() []trigger.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orders
}

func (s *site) tell(t trigger.Target, events ...event.Event) {
	w := runview.NewWriter(runview.Config{Redis: s.cfg.Redis, Log: s.cfg.Log, Worker: "worker-1"})
	for _, e := range events {
		w.Observe(t, e)
	}
	w.Close()
}

func target(repo string, issue int) trigger.Target {
	return trigger.Target{Repo: trigger.Repo{Installation: 3, ID: int64(len(repo)), Owner: "acme", Name: repo}, Issue: issue}
}

var (
	shop     = target("shop", 42)
	shopPage = "/runs/" + shop.Key()
)

// newRun returns a run that started some minutes ago, of whose stories the first few have passed.
func newRun(title string, minutes, passed, total int, usd float64) *record.Record {
	rec := &record.Record{State: record.State{
		Started: time.Now().Add(-time.Duration(minutes) * time.Minute), Seconds: 1260, Health: record.Health{Working: true},
		Request: &record.Request{Title: title, Requester: "writer", PullRequest: 43}, Spend: record.Spend{USD: usd, Sessions: 4},
		Branch: record.Branch{Name: "ralph/42-discount-codes"},
	}}
	titles := []string{"Store discount codes", "Apply a code to the total", "Refuse expired codes", "Show the saving on the receipt"}
	for i := range total {
		story := prd.Story{ID: "US-00" + string(rune('1'+i)), Title: titles[i%len(titles)], Status: prd.Todo}
		if i < passed {
			story.Status, *rec.Edit(story.ID) = prd.Done, record.Story{Attempts: i + 1, Spend: record.Spend{USD: usd / float64(passed), Sessions: 2}}
		}
		rec.PRD.Stories = append(rec.PRD.Stories, story)
	}
	return rec
}

func halted(rec *record.Record, reason record.HaltReason, message string) *record.Record {
	rec.State.Halt = &record.Halt{Reason: reason, Message: message, At: rec.State.Started.Add(21 * time.Minute)}
	return rec
}

func saved(rec *record.Record) event.Event { return event.Event{Kind: event.Saved, Record: rec} }

// fill puts a run in each state on the board; that of shop is in its third story.
func (s *site) fill() {
	waiting, done := newRun("Export invoices as CSV", 2, 0, 3, 0), newRun("Paginate the orders API", 1700, 5, 5, 7.92)
	waiting.State.Health.Working, done.State.Finish = false, &record.Finish{At: time.Now().Add(-27 * time.Hour)}
	parked := halted(newRun("Move sessions to PostgreSQL", 190, 3, 8, 11.06), record.HaltUsageLimit, "The agent's usage limit was reached.")
	parked.State.Halt.Until = time.Now().Add(time.Hour)
	s.tell(target("billing", 118), saved(waiting))
	s.tell(target("billing", 112), saved(halted(newRun("Round VAT per line", 75, 1, 3, 4.18), record.HaltBlocked, "`US-002` needs an answer.")))
	s.tell(target("accounts", 9), saved(parked))
	s.tell(target("shop", 37), saved(done))

	rec := newRun("Discount codes at checkout", 24, 2, 4, 3.41)
	at, events := rec.State.Started, []event.Event{saved(rec)}
	add := func(seconds int, e event.Event) {
		at = at.Add(time.Duration(seconds) * time.Second)
		e.Time = at
		events = append(events, e)
	}
	add(1, event.Event{Kind: event.StepStarted, Step: event.Setup})
	add(14, event.Event{Kind: event.StepStarted, Step: event.Baseline})
	for _, a := range []struct {
		story, number int
		fails         bool
	}{{0, 1, false}, {1, 1, true}, {1, 2, false}, {2, 1, false}} {
		story := rec.PRD.Stories[a.story]
		tell := func(seconds int, kind event.Kind, step event.Step, text string, usd float64) {
			gate := &record.Gate{Name: "test", Cmd: "go test ./...", Blocking: true, Passed: !a.fails, Output: "--- FAIL: TestTotal\n    total_test.go:31: got 1799, want 1800"}
			if kind != event.GateEnded {
				gate = nil
			}
			add(seconds, event.Event{
				Kind: kind, Story: story.ID, Attempt: a.number, Step: step, Text: text, Gate: gate, Seconds: float64(seconds), Spend: record.Spend{USD: usd, Sessions: 1},
			})
		}
		tell(9, event.StepStarted, event.Session, story.Title, 0)
		for _, line := range []string{"Read discount/code.go", "Edit discount/code_test.go", "Bash go test ./discount"} {
			tell(40, event.Activity, event.Session, line, 0)
		}
		if a.story == 2 {
			break
		}
		tell(140+70*a.number, event.SessionEnded, event.Session, "", 0.62+0.2*float64(a.number))
		tell(1, event.StepStarted, event.Gates, "", 0)
		tell(12, event.GateEnded, event.Gates, "", 0)
		if a.fails {
			tell(1, event.AttemptFailed, "", "The gate `test` failed.", 0)
			continue
		}
		tell(1, event.StepStarted, event.Review, "", 0)
		tell(48, event.SessionEnded, event.Review, "", 0.37)
		tell(2, event.StoryPassed, "", story.Title, 0)
	}
	s.tell(shop, events...)
}
