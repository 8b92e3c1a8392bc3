// Package run is one issue's life on GitHub: it authorises, decides what is next, drives the loop and publishes.
// Every entry point starts from the record and GitHub's present state, so calling one twice is harmless.
package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/agent"
	"ralph/internal/git"
	"ralph/internal/git/submodule"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/server/datadir"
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
	// Grants returns the names of the variables that a repository's commands may see.
	Grants func(fullName string) []string
	Ledger *spend.Ledger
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
	// InstallTools is false when runs use only what is on PATH.
	InstallTools bool
}

// Service handles events, drives runs and sweeps. It is safe for concurrent use.
type Service struct {
	Config
	sweeper sweeper
}

// New returns a service.
func New(cfg Config) *Service {
	if cfg.Observe == nil {
		cfg.Observe = func(trigger.Target, event.Event) {}
	}
	return &Service{Config: cfg}
}

func (s *Service) serves(owner string) bool {
	return len(s.AllowedOwners) == 0 || slices.ContainsFunc(s.AllowedOwners, func(o string) bool { return strings.EqualFold(o, owner) })
}

// visit is one look at one run.
type visit struct {
	*Service
	target trigger.Target
	hub    *app.Repo
	info   app.Info
	self   app.Identity
	log    logrus.FieldLogger
	// dir is scratch space that lasts as long as the visit.
	dir   string
	store *store
	// writers remembers who has write access.
	writers map[string]bool
	// commentsRead is how many comments there were when none was a stop.
	commentsRead atomic.Pointer[[2]int]
}

// open starts a visit and reads the record. Call leave when it is over.
func (s *Service) open(ctx context.Context, t trigger.Target) (v *visit, leave func(), err error) {
	v = &visit{Service: s, target: t, hub: s.App.Repo(t.Repo), writers: map[string]bool{}}
	if v.self, err = s.App.Identity(ctx); err != nil {
		return nil, nil, err
	}
	if v.info, err = v.hub.Info(ctx); err != nil {
		return nil, nil, err
	}
	v.target.Repo.Owner, v.target.Repo.Name = v.info.Owner, v.info.Name
	v.log = s.Log.WithFields(logrus.Fields{"repository": v.target.Repo.FullName(), "issue": t.Issue})
	if v.info.Archived || !s.serves(v.info.Owner) {
		return nil, nil, fmt.Errorf("the repository is archived, or its owner is not allowed: %w", app.ErrGone)
	}
	dir, remove, err := s.Data.Scratch()
	if err != nil {
		return nil, nil, explainDisk(err)
	}
	repo, err := git.Init(ctx, filepath.Join(dir, "git"), git.Isolated())
	if err != nil {
		remove()
		return nil, nil, explainDisk(err)
	}
	leave = func() {
		repo.Close()
		remove()
	}
	v.dir = dir
	v.store = &store{
		repo: repo, remote: remote{hub: v.hub, url: v.info.CloneURL}, ref: fmt.Sprintf("%s%d", s.RecordPrefix, t.Issue),
		author: git.Identity{Name: v.self.Login, Email: v.self.Email},
	}
	if err := v.store.fetch(ctx); err != nil {
		leave()
		return nil, nil, explainDisk(err)
	}
	return v, leave, nil
}

func (v *visit) canWrite(ctx context.Context, user app.User) (bool, error) {
	if user.Bot || user.Login == "" || strings.HasSuffix(user.Login, "[bot]") {
		return false, nil
	}
	if can, known := v.writers[user.Login]; known {
		return can, nil
	}
	can, err := v.hub.CanWrite(ctx, user.Login)
	if err == nil {
		v.writers[user.Login] = can
	}
	return can, err
}

// facts are GitHub's present state of a run.
type facts struct {
	issue app.Issue
	// pull is nil until there is one.
	pull *app.Pull
}

// comments counts those on the issue and on the pull request. It is nil if the server does not say.
func (f facts) comments() *[2]int {
	if f.issue.Comments == nil || f.pull == nil || f.pull.Comments == nil {
		return nil
	}
	return &[2]int{*f.issue.Comments, *f.pull.Comments}
}

// look reads GitHub's present state. A deleted issue counts as closed.
func (v *visit) look(ctx context.Context, rec *record.Record) (facts, error) {
	issue, err := v.hub.Issue(ctx, v.target.Issue)
	if err != nil && !errors.Is(err, app.ErrNotFound) {
		return facts{}, err
	}
	f := facts{issue: issue}
	if rec != nil && rec.State.Request.PullRequest != 0 {
		pull, err := v.hub.Pull(ctx, rec.State.Request.PullRequest)
		if err != nil {
			return facts{}, err
		}
		f.pull = &pull
	}
	return f, nil
}

// unlessGone drops the error of a repository that Ralph no longer serves: nothing can be done or said there.
func (s *Service) unlessGone(repo trigger.Repo, err error) error {
	if errors.Is(err, app.ErrGone) {
		s.Log.WithField("repository", repo.FullName()).WithError(err).Info("the repository is out of reach")
		return nil
	}
	return err
}
