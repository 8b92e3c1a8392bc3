package dashboard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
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
	url    string
	redis  *miniredis.Miniredis
	dir    string
	ledger *spend.Ledger

	mu     sync.Mutex
	orders []trigger.Event
}

func newSite(t *testing.T) *site { return startSite(t, t.TempDir(), false) }

// startSite starts with an empty Redis. With embedded, that stands for the one inside a process, so dir keeps the runs.
func startSite(t *testing.T, dir string, embedded bool) *site {
	s := &site{T: t, redis: miniredis.RunT(t), dir: dir}
	rdb := redis.NewClient(&redis.Options{Addr: s.redis.Addr(), MaxRetries: -1})
	log := logrus.New()
	log.SetOutput(io.Discard)
	var disk *runview.Disk
	var err, restoreErr error
	if s.ledger, err = spend.Open(dir, rdb); embedded {
		disk = runview.NewDisk(dir, log)
		_, restoreErr = disk.Restore(t.Context(), rdb)
	}
	if err := errors.Join(err, restoreErr); err != nil {
		t.Fatal(err)
	}
	s.Dashboard = New(Config{
		Token: token, Redis: rdb, Disk: disk, Log: log, Version: "test", Metrics: metrics.New("test").Handler(), Ledger: withHistory{s.ledger},
		Depths: func(context.Context) (metrics.Depths, error) {
			return metrics.Depths{Running: 1, Ready: 1, Scheduled: 1}, nil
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

// withHistory is a ledger with sample amounts on the days before today.
type withHistory struct{ *spend.Ledger }

func (l withHistory) Days(ctx context.Context, n int) ([]spend.Day, error) {
	days, err := l.Ledger.Days(ctx, n)
	for i := range len(days) - 1 {
		if i%7 != 3 && i%7 != 4 {
			days[i].USD = 4.37 + float64(i*i*7%19) + float64(i)/2
			days[i].Items = map[spend.Item]float64{{}: days[i].USD}
		}
	}
	return days, err
}

func (s *site) queued() []trigger.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.orders
}

func (s *site) tell(t trigger.Target, events ...event.Event) {
	w := runview.NewWriter(runview.Config{Redis: s.cfg.Redis, Disk: s.cfg.Disk, Log: s.cfg.Log, Worker: "worker-1"})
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
	billing  = target("billing", 112)
	search   = target("shop", 51)
	shopPage = "/runs/" + shop.Key()
)

// newRun returns a run that started some minutes ago, of whose stories the first few have passed.
func newRun(title string, minutes, passed, total int, usd float64) *record.Record {
	rec := &record.Record{State: record.State{
		Started: time.Now().Add(-time.Duration(minutes) * time.Minute), Seconds: 1260, Health: record.Health{Working: true},
		Request: &record.Request{Title: title, Requester: "writer", PullRequest: 43}, Spend: record.Spend{USD: usd, Sessions: int(2 * usd)},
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
	s.tell(billing, saved(asking()))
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
			if a.fails {
				gate.Failures = []record.Test{{Name: "TestTotal", File: "discount/total_test.go", Message: "got 1799, want 1800"}}
			}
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

// longQuestion ends after 500 characters.
var longQuestion = "Should VAT be rounded on each line, or once on the total?\n" +
	strings.Repeat("The invoices in testdata do both, and the two ways differ by a cent on 14 of them. ", 6) + "Which do your accountants expect?"

func asking() *record.Record {
	rec := halted(newRun("Round VAT per line", 75, 1, 3, 4.18), record.HaltBlocked, "A story is blocked.")
	rec.State.Request.PullRequest = 113
	rec.EndAttempt("US-002", time.Minute).Block(&record.Block{Reason: "The agent has a question.", Question: longQuestion})
	return rec
}

// fillFailures adds a run whose first story broke a guard, a test and its review, and then drowned in the next one's log;
// a plan; and a blocked run whose issue is closed.
func (s *site) fillFailures() {
	rec := newRun("Search by order number", 50, 0, 2, 2.75)
	rec.State.Request.PullRequest = 52
	rec.PRD.Stories[0].Title, rec.PRD.Stories[0].Criteria = "Find an order by its number", []string{"A number finds its order"}
	events := []event.Event{saved(rec.Clone())}
	add := func(attempt int, more ...event.Event) {
		for _, e := range more {
			e.Story, e.Attempt = "US-001", attempt
			events = append(events, e)
		}
	}
	step := func(name event.Step) event.Event { return event.Event{Kind: event.StepStarted, Step: name} }
	add(1, step(event.Session), event.Event{Kind: event.Activity, Text: "Edit search/query.go"}, event.Event{
		Kind: event.AttemptFailed, Text: "The session made changes that are not allowed.",
		Ending: &event.Ending{Story: "US-001", Output: ".github/workflows/ci.yml: it is a workflow"},
	})
	add(2, step(event.Session), event.Event{Kind: event.SessionEnded, Step: event.Session, CutShort: true})
	noise := strings.Repeat("ok   shop/other\n", 300)
	add(2, step(event.Session), step(event.Gates),
		event.Event{Kind: event.GateEnded, Gate: &record.Gate{Name: "test", Cmd: "go test ./...", Blocking: true, Output: noise + "got 0 orders, want 1\n" + noise}},
		event.Event{Kind: event.AttemptFailed, Text: "The gates failed: test."})
	review := &record.Review{
		Criteria: []record.Criterion{{Text: "A number finds its order", Standing: record.Verified, Path: "search/query.go", Line: 9}},
		Findings: []record.Finding{{Severity: record.Blocker, File: "search/query.go", Line: 12, Title: "The number goes into the SQL as text", Detail: "Use a parameter."}},
	}
	rec.Edit("US-001").Rounds = 2
	ended := rec.EndAttempt("US-001", time.Minute)
	ended.Reject(record.Result{Review: review, Proof: record.Proven, Gates: []record.Gate{{Name: "test", Passed: true}}}, 2)
	ended.Committed("4f2a9c1d")
	add(3, step(event.Session), step(event.Gates), step(event.Review), step(event.Acceptance), event.Event{
		Kind: event.StoryBlocked, Text: "The review still fails.", Ending: &event.Ending{
			Story: "US-001", RejectedBy: []event.Step{event.Review},
			Diff: "diff --git a/search/query.go b/search/query.go\n--- a/search/query.go\n+++ b/search/query.go\n@@ -11,2 +11,2 @@\n func byNumber(n string) string {\n-\treturn all\n+\treturn all + \" WHERE number = \" + n\n",
		},
	})
	for i := range 320 {
		events = append(events, event.Event{Kind: event.Activity, Story: "US-002", Text: fmt.Sprint("Read file ", i)})
	}
	s.tell(search, append(events, saved(halted(rec, record.HaltBlocked, "A story is blocked.")))...)

	closed := saved(asking())
	closed.Hosted.Closed, closed.Record.State.Request.Title = true, "Abandoned"
	s.tell(target("billing", 11), closed)
	plan := halted(newRun("Gift cards", 30, 0, 0, 0.4), record.HaltProposal, "A plan waits for approval.")
	plan.State.Request.PullRequest = 0
	plan.State.Request.Proposal = &record.Proposal{At: proposed, PRD: string(prd.Marshal(newRun("", 0, 0, 2, 0).PRD))}
	s.tell(target("shop", 60), saved(plan))
}

var proposed = time.Date(2026, 3, 2, 9, 14, 0, 0, time.UTC)

// fillLedger spends amounts that do not add up when each is rounded by itself.
func (s *site) fillLedger() {
	item := func(t trigger.Target, role event.Step) spend.Item {
		return spend.Item{Run: t.Key(), Role: string(role)}
	}
	err := errors.Join(
		s.ledger.AddDoubt(s.Context(), item(target("accounts", 9), event.Session), spend.Doubt{Unpriced: 2}),
		s.ledger.AddDoubt(s.Context(), item(billing, event.Review), spend.Doubt{Estimated: 1}))
	for item, usd := range map[spend.Item]float64{
		item(shop, event.Session): 2.304, item(shop, event.Review): 1.104, item(billing, event.Session): 3.004,
		item(billing, event.Review): 1.174, item(target("shop", 77), event.Acceptance): 0.404,
	} {
		err = errors.Join(err, s.ledger.Add(s.Context(), item, usd))
	}
	if err != nil {
		s.Fatal(err)
	}
}
