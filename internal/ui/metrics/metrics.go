// Package metrics counts what one process does, for Prometheus. No label holds users' text, so the series are bounded.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"ralph/internal/record"
	"ralph/internal/record/event"
)

var (
	waitBuckets = []float64{.01, .05, .25, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600}
	workBuckets = []float64{1, 5, 15, 60, 180, 600, 1800, 3600, 2 * 3600, 6 * 3600, 24 * 3600}
)

// A record lives in a user's repository, so its reason becomes a label only if it is one of these.
var reasons = map[record.Phase][]record.HaltReason{
	record.Running: {""},
	record.Done:    {""},
	record.Parked:  {record.HaltDailyBudget, record.HaltUsageLimit, record.HaltAccount, record.HaltDisk},
	record.Blocked: {
		record.HaltStopped, record.HaltUnlabelled, record.HaltClosed, record.HaltMerged, record.HaltInvalidPRD, record.HaltEdited,
		record.HaltPreflight, record.HaltRedGates, record.HaltBudget, record.HaltIterations, record.HaltDailyBudget,
		record.HaltUsageLimit, record.HaltAccount, record.HaltBlocked, record.HaltUnconfirmed, record.HaltCrashes,
		record.HaltFault, record.HaltProposal, record.HaltChecks,
	},
}

var storyOutcomes = map[event.Kind]string{
	event.StoryPassed: "passed", event.StoryUnconfirmed: "unconfirmed", event.StoryBlocked: "blocked", event.BugFiled: "rejected",
}

// Metrics is safe for concurrent use, and none of its methods waits.
type Metrics struct {
	registry *prometheus.Registry
	limits   *rateLimits

	deliveries, runs, stories, tokens *prometheus.CounterVec
	failures, cost, unpriced          prometheus.Counter

	waits, storyTime, sessionTime, gateTime *prometheus.HistogramVec
	runTime                                 prometheus.Histogram
}

// New returns a process's metrics.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	times := func(name, help string, buckets []float64, label string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	m := &Metrics{
		registry: registry, limits: newRateLimits(),
		deliveries:  counters("ralph_deliveries_total", "Webhook deliveries, by event and the status of the answer.", "event", "status"),
		runs:        counters("ralph_runs_total", "Times that a run entered a state.", "state", "reason"),
		stories:     counters("ralph_stories_total", "Stories, by outcome.", "outcome"),
		tokens:      counters("ralph_tokens_total", "Tokens that sessions used.", "kind"),
		failures:    counters("ralph_failed_attempts_total", "Attempts at a story that committed nothing.").WithLabelValues(),
		cost:        counters("ralph_cost_usd_total", "What sessions cost, where that is known.").WithLabelValues(),
		unpriced:    counters("ralph_unpriced_sessions_total", "Sessions of unknown cost.").WithLabelValues(),
		waits:       times("ralph_queue_wait_seconds", "How long jobs waited for a slot.", waitBuckets, "queue"),
		storyTime:   times("ralph_story_duration_seconds", "Time from taking up a story to landing its work.", workBuckets, "outcome"),
		sessionTime: times("ralph_session_duration_seconds", "How long agents' sessions took.", workBuckets, "step"),
		gateTime:    times("ralph_gate_duration_seconds", "How long gates took.", workBuckets, "outcome"),
		runTime: with.NewHistogram(prometheus.HistogramOpts{
			Name: "ralph_run_duration_seconds", Help: "Time worked on a run by when it was done.", Buckets: workBuckets,
		}),
	}
	with.NewGauge(prometheus.GaugeOpts{
		Name: "ralph_build_info", Help: "Always 1, with the release as a label.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	registry.MustRegister(m.limits, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.startAtZero()
	return m
}

// startAtZero makes the series that alerts watch: Prometheus sees no increase in one that first appears at 1.
func (m *Metrics) startAtZero() {
	for state, known := range reasons {
		for _, reason := range known {
			m.runs.WithLabelValues(string(state), string(reason))
		}
	}
	for _, outcome := range storyOutcomes {
		m.stories.WithLabelValues(outcome)
	}
	m.addSpend(record.Spend{})
}

// Handler serves the metrics to whoever asks.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Delivery counts an answer to a webhook. The caller bounds the names of events.
func (m *Metrics) Delivery(event string, status int) {
	m.deliveries.WithLabelValues(event, strconv.Itoa(status)).Inc()
}

// Waited records how long a job waited in a queue.
func (m *Metrics) Waited(queue string, waited time.Duration) {
	m.waits.WithLabelValues(queue).Observe(waited.Seconds())
}

// RateLimit records what is left of an installation's requests.
func (m *Metrics) RateLimit(installation int64, remaining int) {
	m.limits.seen.Add(installation, reading{remaining, time.Now()})
}

// RunEntered counts a run's change of state, after it was worked on for so many seconds.
func (m *Metrics) RunEntered(state record.Phase, reason record.HaltReason, seconds float64) {
	if !slices.Contains(reasons[state], reason) {
		reason = "other"
	}
	m.runs.WithLabelValues(string(state), string(reason)).Inc()
	if state == record.Done {
		m.runTime.Observe(seconds)
	}
}

// Observe counts one of a run's events.
func (m *Metrics) Observe(e event.Event) {
	switch e.Kind {
	case event.SessionEnded:
		m.sessionTime.WithLabelValues(string(e.Step)).Observe(e.Seconds)
		m.addSpend(e.Spend)
	case event.GateEnded:
		m.gateTime.WithLabelValues(gateOutcome(e.Gate)).Observe(e.Gate.Seconds)
	case event.AttemptFailed:
		m.failures.Inc()
	default:
		outcome := storyOutcomes[e.Kind]
		if outcome == "" || e.Story == "" {
			return
		}
		m.stories.WithLabelValues(outcome).Inc()
		if e.Seconds > 0 {
			m.storyTime.WithLabelValues(outcome).Observe(e.Seconds)
		}
	}
}

func (m *Metrics) addSpend(s record.Spend) {
	grow(m.cost, s.USD)
	grow(m.unpriced, float64(s.Unpriced))
	grow(m.tokens.WithLabelValues("input"), float64(s.InputTokens))
	grow(m.tokens.WithLabelValues("cached"), float64(s.CachedTokens))
	grow(m.tokens.WithLabelValues("output"), float64(s.OutputTokens))
}

// grow guards a counter, which panics on a negative amount, against the figures that agents report.
func grow(c prometheus.Counter, amount float64) {
	if amount > 0 {
		c.Add(amount)
	}
}

func gateOutcome(g *record.Gate) string {
	switch {
	case g.Flaky:
		return "flaky"
	case g.Passed:
		return "passed"
	case g.TimedOut:
		return "timed_out"
	default:
		return "failed"
	}
}
