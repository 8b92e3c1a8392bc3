package metrics

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

func scrape(t *testing.T, m *Metrics) string {
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

func expect(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

// busy returns metrics that have seen one of everything.
func busy() *Metrics {
	m := New("1.2.3")
	m.WatchQueue(func(context.Context) (Depths, error) {
		return Depths{Events: 1, Ready: 2, Scheduled: 3, Running: 4}, nil
	})
	m.WatchWorker(func(context.Context) (float64, error) { return 12.5, nil }, func() (uint64, error) { return 4096, nil })
	m.Delivery("issues", 202)
	m.Waited("runs", 2*time.Second)
	m.RateLimit(9, 4000)
	m.RunEntered(record.Done, "", 90)
	m.RunEntered(record.Blocked, record.HaltBudget, 5)
	for _, e := range []event.Event{
		{Kind: event.SessionEnded, Step: event.Review, Seconds: 30, Spend: record.Spend{USD: 0.25, InputTokens: 10, CachedTokens: 20, OutputTokens: 30}},
		{Kind: event.SessionEnded, Step: event.Session, Spend: record.Spend{Unpriced: 1}},
		{Kind: event.GateEnded, Gate: &record.Gate{Name: "test", Passed: true, Flaky: true, Seconds: 3}},
		{Kind: event.AttemptFailed, Story: "A"},
		{Kind: event.StoryPassed, Story: "A", Seconds: 60},
		{Kind: event.BugFiled, Step: event.Final},
		{Kind: event.Activity, Story: "A", Text: "Read total.go"},
	} {
		m.Observe(e)
	}
	return m
}

func TestCounts(t *testing.T) {
	expect(t, scrape(t, busy()),
		`ralph_build_info{version="1.2.3"} 1`,
		`ralph_deliveries_total{event="issues",status="202"} 1`,
		`ralph_redis_up 1`,
		`ralph_queue_depth{queue="runs",state="scheduled"} 3`,
		`ralph_queue_wait_seconds_sum{queue="runs"} 2`,
		`ralph_runs_total{reason="budget",state="blocked"} 1`,
		`ralph_runs_total{reason="fault",state="blocked"} 0`,
		`ralph_run_duration_seconds_sum 90`,
		`ralph_stories_total{outcome="passed"} 1`,
		`ralph_stories_total{outcome="rejected"} 0`,
		`ralph_story_duration_seconds_sum{outcome="passed"} 60`,
		`ralph_failed_attempts_total 1`,
		`ralph_session_duration_seconds_sum{step="review"} 30`,
		`ralph_gate_duration_seconds_sum{outcome="flaky"} 3`,
		`ralph_tokens_total{kind="cached"} 20`,
		`ralph_cost_usd_total 0.25`,
		`ralph_unpriced_sessions_total 1`,
		`ralph_spend_today_usd 12.5`,
		`ralph_data_dir_free_bytes 4096`,
		`ralph_github_rate_limit_remaining{installation="9"} 4000`,
	)
}

func TestOddInputNeitherPanicsNorAddsSeries(t *testing.T) {
	m := New("test")
	m.Observe(event.Event{Kind: event.SessionEnded, Step: event.Session, Spend: record.Spend{USD: math.NaN(), InputTokens: -5}})
	m.RunEntered(record.Blocked, "edited by hand \xff", 0)
	for id := range int64(3 * maxInstallations) {
		m.RateLimit(id, 1)
	}
	m.limits.seen.Add(-1, reading{0, time.Now().Add(-limitWindow)})
	page := scrape(t, m)
	expect(t, page, `ralph_cost_usd_total 0`, `ralph_tokens_total{kind="input"} 0`, `ralph_runs_total{reason="other",state="blocked"} 1`)
	if n := strings.Count(page, "{installation="); n != maxInstallations-1 {
		t.Errorf("%d installations are shown, want the %d with a recent reading", n, maxInstallations-1)
	}
}

func TestUnknownDepthIsNotZero(t *testing.T) {
	m := New("test")
	m.WatchQueue(func(context.Context) (Depths, error) { return Depths{}, errors.New("refused") })
	page := scrape(t, m)
	expect(t, page, "ralph_redis_up 0")
	if strings.Contains(page, "ralph_queue_depth") {
		t.Error("a depth is shown while Redis is away")
	}
}

func TestAlertsAndManualNameRealMetrics(t *testing.T) {
	page, names := scrape(t, busy()), regexp.MustCompile(`\bralph_[a-z_]+`)
	var manual string
	for _, path := range []string{"../../../deploy/alerts.yml", "../../../docs/operations.md"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		manual = string(text)
		for _, name := range names.FindAllString(manual, -1) {
			if !strings.Contains(page, "# TYPE "+name+" ") {
				t.Errorf("%s names %s, which does not exist", path, name)
			}
		}
	}
	for _, match := range regexp.MustCompile(`# TYPE (ralph_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(manual, "`"+match[1]+"`") {
			t.Errorf("the manual leaves out %s", match[1])
		}
	}
}
