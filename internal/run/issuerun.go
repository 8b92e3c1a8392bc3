package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/run/publish"
	"ralph/internal/run/remote"
	"ralph/internal/run/store"
	"ralph/internal/trigger"
)

// issueRun is one issue's run, opened for one event or for one drive.
type issueRun struct {
	target   trigger.Target
	hub      *app.Repo
	info     app.Info
	self     app.Identity
	queue    Queue
	log      logrus.FieldLogger
	defaults config.Defaults
	// dir is scratch space that lasts until the run is closed.
	dir string

	store     *store.Store
	inbox     *inbox.Inbox
	publisher *publish.Publisher
	intake    *intake
	commander *commander
	followUps *followUps
}

// open reads an issue's record from GitHub. Call closeRun when done with it.
func (s *Service) open(ctx context.Context, t trigger.Target) (r *issueRun, closeRun func(), err error) {
	r = &issueRun{target: t, hub: s.cfg.App.Repo(t.Repo), queue: s.cfg.Queue}
	if r.self, err = s.cfg.App.Identity(ctx); err != nil {
		return nil, nil, err
	}
	if r.info, err = r.hub.Info(ctx); err != nil {
		return nil, nil, err
	}
	r.target.Repo.Owner, r.target.Repo.Name = r.info.Owner, r.info.Name
	r.log = s.cfg.Log.WithFields(logrus.Fields{"repository": r.target.Repo.FullName(), "issue": t.Issue})
	if r.info.Archived || !s.cfg.serves(r.info.Owner) {
		return nil, nil, fmt.Errorf("the repository is archived, or its owner is not allowed: %w", app.ErrGone)
	}
	dir, remove, err := s.cfg.Data.Scratch()
	if err != nil {
		return nil, nil, explainDisk(err)
	}
	repo, err := git.Init(ctx, filepath.Join(dir, "git"), git.Isolated())
	if err != nil {
		remove()
		return nil, nil, explainDisk(err)
	}
	closeRun = func() {
		repo.Close()
		remove()
	}
	r.dir = dir
	r.store = &store.Store{
		Repo: repo, Remote: remote.Repo{Hub: r.hub, URL: r.info.CloneURL}, Ref: fmt.Sprintf("%s%d", s.cfg.RecordPrefix, t.Issue),
		Fallback: store.FallbackRef(s.cfg.RecordPrefix, strconv.Itoa(t.Issue)), Author: git.Identity{Name: r.self.Login, Email: r.self.Email},
	}
	if err := r.store.Fetch(ctx); err != nil {
		closeRun()
		return nil, nil, explainDisk(err)
	}
	r.connect(&s.cfg)
	return r, closeRun, nil
}

// connect makes the parts that work on the run's store.
func (r *issueRun) connect(cfg *Config) {
	r.inbox, r.defaults = inbox.New(r.hub, r.self, cfg.Redactor), cfg.Defaults
	r.publisher = &publish.Publisher{
		Hub: r.hub, Info: r.info, Self: r.self, Target: r.target, Store: r.store,
		Redactor: cfg.Redactor, Log: r.log, Observe: cfg.Observe, DashboardURL: cfg.DashboardURL, NotifyURL: cfg.NotifyURL, HasWebhook: cfg.App.HasWebhook,
	}
	r.intake = &intake{issue: r.target.Issue, hub: r.hub, store: r.store, inbox: r.inbox, redactor: cfg.Redactor, log: r.log}
	r.commander = &commander{
		issue: r.target.Issue, hub: r.hub, store: r.store, inbox: r.inbox, intake: r.intake,
		links: r.publisher.Links, redactor: cfg.Redactor, log: r.log,
		answerOrder: func(o event.Order) { cfg.Observe(r.target, event.Event{Kind: event.Ordered, Order: &o}) },
	}
	r.followUps = &followUps{hub: r.hub, self: r.self, store: r.store, inbox: r.inbox, redactor: cfg.Redactor}
}

// name tells the run from an earlier one of the same issue. It is safe as a file's name.
func (r *issueRun) name() string {
	return fmt.Sprintf("%s-%d", r.target.Key(), r.store.Record().State.Started.UnixMilli())
}

func (r *issueRun) fetchState(ctx context.Context, rec *record.Record) (hubstate.State, error) {
	return hubstate.Fetch(ctx, r.hub, r.target.Issue, rec)
}

func (r *issueRun) locked(ctx context.Context, do func() error) error {
	return withLock(ctx, r.queue, r.target, do)
}

// applyRequests writes into the record what people have asked for since it was last read.
func (r *issueRun) applyRequests(ctx context.Context, e trigger.Event, gh *hubstate.State) error {
	// Whoever acts may have just been given access. A label is rare enough to be worth a request each time.
	if e.Kind == trigger.Labelled {
		r.hub.ForgetAccess(e.Sender, 0)
	} else {
		r.hub.ForgetAccess(e.Sender, time.Minute)
	}
	if err := errors.Join(r.intake.applyLabel(ctx, e, gh), r.followRetarget(ctx, *gh)); err != nil {
		return err
	}
	if err := r.applyDiscussion(ctx, e, gh); err != nil || r.store.Record() == nil {
		return err
	}
	if err := r.commander.applyButtons(ctx, e, gh); err != nil {
		return err
	}
	if err := errors.Join(r.haltIfEnded(ctx, *gh), r.intake.noteEdit(ctx, *gh)); err != nil {
		return err
	}
	return r.followUps.apply(ctx, *gh)
}

// applyDiscussion applies the comments and reviews. A fault in reading threads keeps no command from its effect.
func (r *issueRun) applyDiscussion(ctx context.Context, e trigger.Event, gh *hubstate.State) error {
	if gh.Issue.Number == 0 || r.store.Record() == nil && e.Kind != trigger.Commented {
		return nil
	}
	d, answers, err := r.readDiscussion(ctx, e, *gh)
	return errors.Join(err, r.commander.applyCommands(ctx, e, d, answers, gh))
}

// readDiscussion records the threads that are for Ralph, and returns the rest for the commander, even after an error.
func (r *issueRun) readDiscussion(ctx context.Context, e trigger.Event, gh hubstate.State) (d inbox.Discussion, answers []inbox.Command, err error) {
	pull := 0
	if gh.Pull != nil {
		pull = gh.Pull.Number
	}
	if d, err = r.inbox.Read(ctx, e, r.target.Issue, pull); err != nil || r.store.Record() == nil {
		return d, nil, err
	}
	r.inbox.TrustBotsOf(r.store.Record().State.Branch.Base, r.defaults)
	answers, err = r.followUps.applyDiscussion(ctx, d, gh)
	return d, answers, err
}

// haltIfEnded halts a run in progress that people have closed, merged or unlabelled.
func (r *issueRun) haltIfEnded(ctx context.Context, gh hubstate.State) error {
	return r.store.Update(ctx, func(rec *record.Record) error {
		h := ending(rec, gh)
		if h == nil {
			return record.ErrUnchanged
		}
		if rec.Answering() {
			rec.HaltWork(h)
		} else {
			rec.State.HaltWith(h)
		}
		return nil
	})
}

// dispatch wakes a run that has work to do, and interrupts one that may do no more.
func (r *issueRun) dispatch(ctx context.Context) error {
	rec := r.store.Record()
	halted := (rec.Phase() == record.Blocked || rec.Phase() == record.Done && rec.ThreadsHalt() != nil) && !rec.Answering()
	if halted && rec.State.Health.Working && !checking(rec) {
		if err := r.queue.Interrupt(ctx, r.target); err != nil {
			return err
		}
	}
	if at, ok := due(rec, time.Now()); ok {
		return r.queue.Wake(ctx, r.target, at)
	}
	return nil
}
