// Package run is one issue's life on GitHub: it authorises, decides what is next, drives the loop and publishes.
// Every entry point starts from the record and GitHub's present state, so calling one twice is harmless.
package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/git/submodule"
	"ralph/internal/proc"
	"ralph/internal/proc/egress"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record/event"
	"ralph/internal/run/sweep"
	"ralph/internal/server/datadir"
	"ralph/internal/server/hold"
	"ralph/internal/server/spend"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
)

// Queue is how runs are woken, stopped and kept apart.
type Queue interface {
	Enqueue(ctx context.Context, e trigger.Event) error
	Wake(ctx context.Context, t trigger.Target, at time.Time) error
	Interrupt(ctx context.Context, t trigger.Target) error
	InterruptAll(ctx context.Context, repo trigger.Repo) error
	Held(ctx context.Context, t trigger.Target) (bool, error)
	Lock(ctx context.Context, t trigger.Target) (unlock func(), err error)
}

// Config is what a worker's runs share.
type Config struct {
	App      *app.App
	Queue    Queue
	Data     datadir.Dir
	Log      logrus.FieldLogger
	Redactor *redact.Redactor
	Agents   agent.Host
	Sandbox  sandbox.Profile
	// Grants says which variables of Sandbox.Environ a repository's commands may see.
	Grants sandbox.Grants
	Ledger *spend.Ledger
	Holds  hold.Holds
	// Observe receives every run's events. It may be nil, and must not block.
	Observe func(trigger.Target, event.Event)
	Policy
}

// Policy is the operator's choices.
type Policy struct {
	RecordPrefix    string
	AllowedOwners   []string
	SubmoduleAccess submodule.Access
	// DailyBudgetUSD is zero for no cap.
	DailyBudgetUSD float64
	PollInterval   time.Duration
	// DashboardURL is empty when there is no dashboard to link to.
	DashboardURL string
	// NotifyURL is told when a run is ready or needs a person. It may be empty.
	NotifyURL string
	// InstallTools is false when runs use only what is on PATH.
	InstallTools bool
	// CacheLimit is how many bytes the data directory's caches, mirrors and tools may take.
	CacheLimit int64
	// Allowlist is nil where the network is open.
	Allowlist     *egress.Policy
	CommandLimits proc.Limits
	Defaults      config.Defaults
}

// Service handles events, drives runs and sweeps. It is safe for concurrent use.
type Service struct {
	cfg     Config
	sweeper *sweep.Sweeper
	refused refusedSaves
}

// New returns a service.
func New(cfg Config) *Service {
	if cfg.Observe == nil {
		cfg.Observe = func(trigger.Target, event.Event) {}
	}
	return &Service{cfg: cfg, sweeper: sweep.New(cfg.App, cfg.Queue, cfg.Log, cfg.serves), refused: newRefusedSaves()}
}

// Sweep finds what no webhook delivered, and runs that nobody holds, and queues an event for each.
func (s *Service) Sweep(ctx context.Context) error { return s.sweeper.Sweep(ctx) }

func (p Policy) serves(owner string) bool {
	return len(p.AllowedOwners) == 0 || slices.ContainsFunc(p.AllowedOwners, func(o string) bool { return strings.EqualFold(o, owner) })
}

func explainDisk(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("the worker's disk is full; free some space, or move RALPH_DATA_DIR: %w", err)
	}
	return err
}

// withLock calls do with a run's lock held.
func withLock(ctx context.Context, queue Queue, t trigger.Target, do func() error) error {
	unlock, err := queue.Lock(ctx, t)
	if err != nil {
		return err
	}
	defer unlock()
	return do()
}

// trimCaches keeps one run's caches from filling the disk for the next.
func (s *Service) trimCaches() {
	if err := s.cfg.Data.Trim(s.cfg.CacheLimit); err != nil {
		s.cfg.Log.WithError(err).Warn("trimming the caches")
	}
}
