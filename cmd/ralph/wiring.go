package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"

	"ralph/app"
	"ralph/internal/agent"
	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record/event"
	"ralph/internal/run"
	"ralph/internal/server/datadir"
	"ralph/internal/server/hold"
	"ralph/internal/server/settings"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
	"ralph/jobs"
	"ralph/webhook"
)

const (
	pruneInterval  = 5 * time.Minute
	ledgerInterval = time.Minute
)

// server wires the receiver, the queue and the worker together, for `ralph serve` and `ralph demo`.
type server struct {
	cfg         settings.Server
	web, worker bool
	log         *logrus.Logger
	redactor    *redact.Redactor
	// observe, if set, receives every run's events.
	observe func(trigger.Target, event.Event)
	// webURL, if set, is where the dashboard's links to GitHub lead.
	webURL string
	// onDashboard, if set, is called once before serve answers requests, and must not block. To open a page that is
	// already signed in, set cfg.Web.AdminToken before newServer, and give a browser link("/") or link("/runs/"+key).
	// Each link works once, within two minutes.
	onDashboard func(link func(page string) string)
}

func newServer(cfg settings.Server, logTo io.Writer) *server {
	redactor := redact.New(cfg.Secrets()...)
	// A grant is a secret only in its own repositories, and in the log, which all of them share.
	log := newLogger(cfg, redactor.With(cfg.Sandbox.Grants.Secrets(cfg.Environ)...), logTo)
	return &server{cfg: cfg, web: true, worker: true, redactor: redactor, log: log}
}

func (s *server) setRole(role string) error {
	s.web, s.worker = role == "all" || role == "web", role == "all" || role == "worker"
	if !s.web && !s.worker {
		return fmt.Errorf("--role is %q; use all, web or worker", role)
	}
	if err := s.cfg.Check(s.web, s.worker); err != nil {
		return err
	}
	if role != "all" && s.cfg.RedisURL == "" {
		return fmt.Errorf("--role %s needs RALPH_REDIS_URL, since the embedded queue serves only its own process", role)
	}
	return nil
}

// serve runs until ctx ends, and then drains.
func (s *server) serve(ctx context.Context, listener net.Listener) error {
	queue, err := jobs.Open(ctx, jobs.Config{RedisURL: s.cfg.RedisURL, Log: s.log, Redactor: s.redactor})
	if err != nil {
		return err
	}
	defer queue.Close()
	monitor := s.newMonitoring(queue)
	defer monitor.close()
	routes := webhook.Routes{Ready: queue.Ping}
	if s.web {
		routes.Webhook, err = webhook.New(webhook.Config{
			Secret: s.cfg.WebhookSecret, Queue: queue, AllowedOwners: s.cfg.AllowedOwners, Log: s.log, OnDelivery: monitor.metrics.Delivery,
		})
		if err != nil {
			return err
		}
	}
	work := func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}
	if s.worker {
		if work, err = s.newWorker(ctx, queue, monitor); err != nil {
			return err
		}
	}
	monitor.restore(ctx)
	routes.Admin = monitor.admin(listener.Addr())
	httpServer := webhook.NewServer(routes)
	s.log.WithFields(logrus.Fields{"address": listener.Addr().String(), "version": version()}).Info("listening")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		// Health checks and deliveries are answered until the drain is over.
		err := work(ctx)
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if httpServer.Shutdown(closing) != nil {
			_ = httpServer.Close()
		}
		return err
	})
	return group.Wait()
}

// newWorker checks that this machine can drive runs safely, and returns the function that does.
func (s *server) newWorker(ctx context.Context, queue *jobs.Queue, monitor *monitoring) (func(context.Context) error, error) {
	if _, err := git.Check(ctx); err != nil {
		return nil, err
	}
	data, err := datadir.Open(s.cfg.DataDir)
	if err != nil {
		return nil, err
	}
	profile := sandboxProfile(s.cfg, data)
	if !profile.Enabled {
		s.log.Warn("the sandbox is off: agents and gates can read whatever this process can, the App's key included")
	} else if err := probeSandbox(ctx, profile, data); err != nil {
		return nil, err
	}
	allowlist, err := s.allowlist(ctx, data)
	if err != nil {
		return nil, err
	}
	hub, err := s.newApp(ctx, monitor.metrics.RateLimit)
	if err != nil {
		return nil, err
	}
	if err := monitor.openLedger(data); err != nil {
		return nil, err
	}
	monitor.metrics.WatchWorker(monitor.spend.Today, data.Free)
	w := s.cfg.Worker
	policy := run.Policy{
		RecordPrefix: w.RecordPrefix, AllowedOwners: s.cfg.AllowedOwners, DailyBudgetUSD: w.DailyBudgetUSD, PollInterval: w.PollInterval,
		DashboardURL: s.cfg.Web.PublicURL, SubmoduleAccess: w.SubmoduleAccess, InstallTools: w.InstallTools, NotifyURL: w.NotifyURL, CacheLimit: w.CacheLimit,
		Allowlist: allowlist, CommandLimits: s.cfg.Sandbox.Limits, Defaults: w.Defaults,
	}
	for _, warning := range w.Defaults.Warnings {
		s.log.Warn(warning)
	}
	service := run.New(run.Config{
		App: hub, Queue: queue, Data: data, Log: s.log, Redactor: s.redactor, Ledger: monitor.spend, Observe: monitor.note, Policy: policy,
		Agents:  agent.Host{Environ: s.cfg.AgentEnviron(), Worker: true, Prices: w.Prices, Redactor: s.redactor},
		Sandbox: profile, Grants: s.cfg.Sandbox.Grants, Holds: hold.Holds{Redis: queue.Redis()},
	})
	return func(ctx context.Context) error {
		go s.every(ctx, pruneInterval, "pruning the data directory", func() error { return errors.Join(data.Prune(), data.Trim(w.CacheLimit)) })
		// Reading the ledger gives Redis back whatever it has lost of this worker's spend.
		go s.every(ctx, ledgerInterval, "sharing the day's spend", func() error {
			_, err := monitor.spend.Today(ctx)
			return err
		})
		return queue.Work(ctx, jobs.Work{
			Handler: service, Concurrency: w.Concurrency, PerRepo: w.RepoConcurrency, PollInterval: w.PollInterval, Grace: w.DrainGrace,
			OnWait: monitor.metrics.Waited,
		})
	}, nil
}

// newApp signs in as the App. GitHub being away does not keep the server from starting.
func (s *server) newApp(ctx context.Context, onRateLimit func(installation int64, remaining int)) (*app.App, error) {
	hub, err := app.New(app.Config{
		AppID: s.cfg.AppID, PrivateKey: []byte(s.cfg.PrivateKey), APIURL: s.cfg.APIURL,
		Log: s.log, Redactor: s.redactor, WritesPerMinute: s.cfg.Worker.WritesPerMinute, OnRateLimit: onRateLimit,
	})
	if err != nil {
		return nil, fmt.Errorf("%w; check RALPH_PRIVATE_KEY or RALPH_PRIVATE_KEY_FILE", err)
	}
	go func() {
		if self, err := hub.Identity(ctx); err == nil {
			s.log.WithField("app", self.Slug).Info("signed in to GitHub")
		} else if ctx.Err() == nil {
			s.log.WithError(err).Error("signing in to GitHub; check RALPH_APP_ID, the key and RALPH_GITHUB_API_URL")
		}
	}()
	return hub, nil
}

func sandboxProfile(cfg settings.Server, data datadir.Dir) sandbox.Profile {
	profile := sandbox.Profile{
		Enabled: cfg.Sandbox.Enabled, Read: cfg.Sandbox.Read, Deny: []string{string(data)}, Environ: cfg.Environ, Agents: agent.Programs(),
		CredentialFiles: cfg.CloudFiles(), Withheld: cfg.Sandbox.Grants.SetupSecrets(),
	}
	for _, secret := range []string{cfg.KeyFile, cfg.ConfigDir} {
		if path, err := filepath.Abs(secret); secret != "" && err == nil {
			profile.Deny = append(profile.Deny, path)
		}
	}
	return profile
}

func probeSandbox(ctx context.Context, profile sandbox.Profile, data datadir.Dir) error {
	scratch, remove, err := data.Scratch()
	if err != nil {
		return err
	}
	defer remove()
	return proc.Probe(ctx, profile, scratch)
}

// every does a chore now, and at intervals until ctx ends.
func (s *server) every(ctx context.Context, interval time.Duration, name string, chore func() error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if err := chore(); err != nil {
			s.log.WithError(err).Warn(name)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
