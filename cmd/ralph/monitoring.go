package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/server/datadir"
	"ralph/internal/server/spend"
	"ralph/internal/trigger"
	"ralph/internal/ui/dashboard"
	"ralph/internal/ui/metrics"
	"ralph/internal/ui/runview"
	"ralph/jobs"
)

// maxRechecked bounds what a restart asks GitHub for the sake of the dashboard.
const maxRechecked = 50

// monitoring wires what an operator sees of one process: the metrics, the list of runs and the dashboard.
type monitoring struct {
	*server
	queue   *jobs.Queue
	metrics *metrics.Metrics
	runs    *runview.Writer
	// disk is nil unless there is a dashboard on the embedded queue.
	disk *runview.Disk
	// spend is nil until the ledger has been opened.
	spend *spend.Ledger
}

// newMonitoring starts watching the queue. Close the result before the queue.
func (s *server) newMonitoring(queue *jobs.Queue) *monitoring {
	m := &monitoring{server: s, queue: queue, metrics: metrics.New(version())}
	m.metrics.WatchQueue(m.depths)
	if s.cfg.RedisURL == "" && s.cfg.Web.AdminToken != "" {
		m.disk = runview.NewDisk(filepath.Join(s.cfg.DataDir, "dashboard"), s.log)
	}
	host, _ := os.Hostname() // the name is only shown
	m.runs = runview.NewWriter(runview.Config{
		Redis: queue.Redis(), Log: s.log, Redactor: s.redactor, Worker: cmp.Or(host, "worker"), APIURL: s.cfg.APIURL,
		WebURL: s.webURL, Disk: m.disk,
		OnChange: func(r runview.Run) { m.metrics.RunEntered(r.State, r.Reason, r.Seconds) },
	})
	return m
}

// restore brings back the runs from before a restart. People may have closed some meanwhile, which no sweep would find,
// so the unfinished ones that changed last are looked at again.
func (m *monitoring) restore(ctx context.Context) {
	if m.disk == nil {
		return
	}
	runs, err := m.disk.Restore(ctx, m.queue.Redis())
	runs = slices.DeleteFunc(runs, func(r runview.Run) bool {
		return r.Closed || r.State == record.Done || r.State == record.Blocked && !r.NeedsPerson
	})
	for _, r := range runs[:min(len(runs), maxRechecked)] {
		err = errors.Join(err, m.queue.Enqueue(ctx, trigger.Event{Kind: trigger.Changed, Repo: r.Repo, Number: r.Issue}))
	}
	if err != nil {
		m.log.WithError(err).Warn("the dashboard may lack runs from before the restart")
	}
	go m.every(ctx, 24*time.Hour, "pruning the dashboard's files", m.disk.Prune)
}

func (m *monitoring) close() { m.runs.Close() }

func (m *monitoring) depths(ctx context.Context) (metrics.Depths, error) {
	depths, err := m.queue.Depths(ctx)
	return metrics.Depths(depths), err
}

// note takes every run's events.
func (m *monitoring) note(t trigger.Target, e event.Event) {
	// Nobody could read an embedded queue's list of runs without the token.
	if m.cfg.RedisURL != "" || m.disk != nil {
		m.runs.Observe(t, e)
	}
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
		Disk: m.disk, Depths: m.depths, Metrics: m.metrics.Handler(), Log: m.log, Version: version(),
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
		cfg.Ledger = m.spend
	}
	dashboard := dashboard.New(cfg)
	if m.onDashboard != nil {
		m.onDashboard(func(page string) string { return "http://" + address.String() + dashboard.SignInLink(page) })
	}
	return dashboard
}
