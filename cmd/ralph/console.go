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

// console wires what an operator sees of one process: the metrics, the board and the dashboard.
type console struct {
	*server
	queue   *jobs.Queue
	metrics *metrics.Metrics
	board   *runview.Writer
	// spend is nil until the ledger has been opened.
	spend *spend.Ledger
}

// newConsole returns a console, which must be closed before the queue.
func (s *server) newConsole(queue *jobs.Queue) *console {
	c := &console{server: s, queue: queue, metrics: metrics.New(version())}
	c.metrics.WatchQueue(c.depths)
	host, _ := os.Hostname() // the name is only shown
	c.board = runview.NewWriter(runview.Config{
		Redis: queue.Redis(), Log: s.log, Redactor: s.redactor, Worker: cmp.Or(host, "worker"), APIURL: s.cfg.APIURL,
		OnChange: func(r runview.Run) { c.metrics.RunEntered(r.State, r.Reason, r.Seconds) },
	})
	return c
}

func (c *console) close() { c.board.Close() }

func (c *console) depths(ctx context.Context) (metrics.Depths, error) {
	depths, err := c.queue.Depths(ctx)
	return metrics.Depths(depths), err
}

// note takes every run's events.
func (c *console) note(t trigger.Target, e event.Event) {
	c.board.Observe(t, e)
	c.metrics.Observe(e)
	if c.observe != nil {
		c.observe(t, e)
	}
}

func (c *console) openLedger(data datadir.Dir) (err error) {
	c.spend, err = spend.Open(filepath.Join(string(data), "ledger"), c.queue.Redis())
	return err
}

// admin returns the handler of the paths that need the admin token, or nil when there is no token.
func (c *console) admin(address net.Addr) http.Handler {
	if c.cfg.Web.AdminToken == "" {
		return nil
	}
	if len(c.cfg.Web.AdminToken) < 16 {
		c.log.Warn("RALPH_ADMIN_TOKEN is short enough to guess; make one with `openssl rand -hex 24`")
	}
	cfg := dashboard.Config{
		Token: c.cfg.Web.AdminToken, PublicURL: c.cfg.Web.PublicURL, Redis: c.queue.Redis(), Enqueue: c.queue.Enqueue,
		Depths: c.depths, Metrics: c.metrics.Handler(), Log: c.log, Version: version(),
	}
	if !c.web {
		return dashboard.MetricsOnly(cfg)
	}
	// A receiver needs a disk for nothing but the chart, so it starts without one.
	if c.spend == nil {
		if err := c.openLedger(datadir.Dir(c.cfg.DataDir)); err != nil {
			c.log.WithError(err).Warn("the dashboard will not show the spend; set RALPH_DATA_DIR to a writable directory")
		}
	}
	if c.spend != nil {
		cfg.Spend = c.spend.Days
	}
	dashboard := dashboard.New(cfg)
	if c.onDashboard != nil {
		c.onDashboard(func(page string) string { return "http://" + address.String() + dashboard.SignInLink(page) })
	}
	return dashboard
}
