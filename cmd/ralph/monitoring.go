package main

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"ralph/internal/record/event"
	"ralph/internal/server/datadir"
	"ralph/internal/server/spend"
	"ralph/internal/trigger"
	"ralph/internal/ui/dashboard"
	"ralph/internal/ui/metrics"
	"ralph/internal/ui/runview"
	"ralph/jobs"
)

// monitoring wires what an operator sees of one process: the metrics, the list of runs and the dashboard.
type monitoring struct {
	*server
	queue   *jobs.Queue
	metrics *metrics.Metrics
	runs    *runview.Writer
	// spend is nil until the ledger has been opened.
	spend *spend.Ledger
}

// newMonitoring starts watching the queue. Close the result before the queue.
func (s *server) newMonitoring(queue *jobs.Queue) *monitoring {
	m := &monitoring{server: s, queue: queue, metrics: metrics.New(version())}
	m.metrics.WatchQueue(m.depths)
	host, _ := os.Hostname() // the name is only shown
	m.runs = runview.NewWriter(runview.Config{
		Redis: queue.Redis(), Log: s.log, Redactor: s.redactor, Worker: cmp.Or(host, "worker"), APIURL: s.cfg.APIURL,
		OnChange: func(r runview.Run) { m.metrics.RunEntered(r.State, r.Reason, r.Seconds) },
	})
	return m
}

func (m *monitoring) close() { m.runs.Close() }

func (m *monitoring) depths(ctx context.Context) (metrics.Depths, error) {
	depths, err := m.queue.Depths(ctx)
	return metrics.Depths(depths), err
}

// note takes every run's events.
func (m *monitoring) note(t trigger.Target, e event.Event) {
	m.runs.Observe(t, e)
	m.metrics.Observe(e)
	if m.observe != nil {
		m.observe(t, e)
	}
}

func (m *monitoring) openLedger(data datadir.Dir) (err error) {
	m.spend, err = spend.Open(filepath.Join(string(data), "ledger"), m.queue.Redis())
	return err
}

// admin returns the handler of the paths that need the admin token, or nil when there is no token.
func (m *monitoring) admin(address net.Addr) http.Handler {
	if m.cfg.Web.AdminToken == "" {
		return nil
	}
	if len(m.cfg.Web.AdminToken) < 16 {
		m.log.Warn("RALPH_ADMIN_TOKEN is short enough to guess; make one with `openssl rand -hex 24`")
	}
	cfg := dashboard.Config{
		Token: m.cfg.Web.AdminToken, PublicURL: m.cfg.Web.PublicURL, Redis: m.queue.Redis(), Enqueue: m.queue.Enqueue,
		Depths: m.depths, Metrics: m.metrics.Handler(), Log: m.log, Version: version(),
	}
	if !m.web {
		return dashboard.MetricsOnly(cfg)
	}
	// A receiver needs a disk for nothing but the chart, so it starts without one.
	if m.spend == nil {
		if err := m.openLedger(datadir.Dir(m.cfg.DataDir)); err != nil {
			m.log.WithError(err).Warn("the dashboard will not show the spend; set RALPH_DATA_DIR to a writable directory")
		}
	}
	if m.spend != nil {
		cfg.Spend = m.spend.Days
	}
	dashboard := dashboard.New(cfg)
	if m.onDashboard != nil {
		m.onDashboard(func(page string) string { return "http://" + address.String() + dashboard.SignInLink(page) })
	}
	return dashboard
}
