package metrics

import (
	"context"
	"strconv"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	readTimeout      = 2 * time.Second
	maxInstallations = 100
	// limitWindow is how long GitHub takes to renew a rate limit.
	limitWindow = time.Hour
)

var (
	redisUp    = prometheus.NewDesc("ralph_redis_up", "Whether Redis answered this scrape.", nil, nil)
	queueDepth = prometheus.NewDesc("ralph_queue_depth", "Jobs of the whole installation.", []string{"queue", "state"}, nil)
	spentToday = prometheus.NewDesc("ralph_spend_today_usd", "What all workers have spent since midnight UTC.", nil, nil)
	diskFree   = prometheus.NewDesc("ralph_data_dir_free_bytes", "Room left in the data directory.", nil, nil)
	remaining  = prometheus.NewDesc("ralph_github_rate_limit_remaining", "Requests left this hour.", []string{"installation"}, nil)
)

// Depths counts the work of all workers.
type Depths struct {
	Events                    int
	Ready, Scheduled, Running int
}

// gauges are read at each scrape. One that cannot be read is left out, rather than shown as zero.
type gauges struct {
	descs []*prometheus.Desc
	read  func(ctx context.Context, set setter)
}

type setter func(desc *prometheus.Desc, value float64, labels ...string)

func (g gauges) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range g.descs {
		out <- desc
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	g.read(ctx, func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	})
}

// WatchQueue adds the queue's depths, and whether they could be read. Call it once.
func (m *Metrics) WatchQueue(depths func(context.Context) (Depths, error)) {
	m.registry.MustRegister(gauges{[]*prometheus.Desc{redisUp, queueDepth}, func(ctx context.Context, set setter) {
		d, err := depths(ctx)
		if err != nil {
			set(redisUp, 0)
			return
		}
		set(redisUp, 1)
		set(queueDepth, float64(d.Events), "events", "open")
		set(queueDepth, float64(d.Ready), "runs", "ready")
		set(queueDepth, float64(d.Scheduled), "runs", "scheduled")
		set(queueDepth, float64(d.Running), "runs", "running")
	}})
}

// WatchWorker adds the day's spend and the room on the disk. Call it once.
func (m *Metrics) WatchWorker(today func(context.Context) (float64, error), free func() (uint64, error)) {
	m.registry.MustRegister(gauges{[]*prometheus.Desc{spentToday, diskFree}, func(ctx context.Context, set setter) {
		if usd, err := today(ctx); err == nil {
			set(spentToday, usd)
		}
		if bytes, err := free(); err == nil {
			set(diskFree, float64(bytes))
		}
	}})
}

type reading struct {
	remaining int
	at        time.Time
}

// rateLimits reports the installations that were heard from last, until their limits have been renewed.
type rateLimits struct {
	gauges
	seen *lru.Cache[int64, reading]
}

func newRateLimits() *rateLimits {
	seen, _ := lru.New[int64, reading](maxInstallations) // only a size below one is an error
	return &rateLimits{seen: seen, gauges: gauges{[]*prometheus.Desc{remaining}, func(_ context.Context, set setter) {
		for _, id := range seen.Keys() {
			if r, ok := seen.Peek(id); ok && time.Since(r.at) < limitWindow {
				set(remaining, float64(r.remaining), strconv.FormatInt(id, 10))
			}
		}
	}}}
}
