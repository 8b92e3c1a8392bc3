package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"ralph/app"
	"ralph/internal/loop"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/halt"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/issuetext"
	"ralph/internal/run/store"
	"ralph/internal/server/datadir"
	"ralph/internal/trigger"
)

const (
	// maxCrashes is how often in a row a run may kill its worker, or fail, without getting anywhere.
	maxCrashes = 5
	// maxOutages is how often in a row a run may be refused by its provider, or find the disk full. With a provider's
	// waits between, it is about a week.
	maxOutages = 340
	// leaveTimeout bounds the bookkeeping after a run ends or is cancelled.
	leaveTimeout = 3 * time.Minute
)

// driver is the one worker that holds a run, from taking it up to leaving it.
type driver struct {
	cfg      *Config
	run      *issueRun
	draining <-chan struct{}
	base     *baseBranch
	stops    *stopFinder
	holds    *providerHolds
	issue    *issuetext.Reader
	// watcher is nil until the loop starts.
	watcher *watcher
	// orphaned is set when the last worker died, perhaps before it had published its last push.
	orphaned bool
}

func (s *Service) newDriver(r *issueRun, draining <-chan struct{}) *driver {
	return &driver{
		cfg: &s.cfg, run: r, draining: draining,
		base: &baseBranch{worker: &s.cfg, store: r.store, repo: r.target.Repo, defaultBranch: r.info.DefaultBranch, dir: r.dir},
		issue: &issuetext.Reader{
			Hub: r.hub, Info: r.info, Self: r.self, Redactor: s.cfg.Redactor, Number: r.target.Issue, Dir: attachmentDir(r.dir),
			Defaults: s.cfg.Defaults, IsCommand: func(verb string) bool { return commands[verb].prepare != nil },
		},
		holds: &providerHolds{holds: s.cfg.Holds, run: r, trying: map[string]bool{}},
		stops: &stopFinder{target: r.target, hub: r.hub, self: r.self, redactor: s.cfg.Redactor, handle: s.Handle},
	}
}

// Drive works on a run until it is finished, halted or cancelled. Once draining is closed it starts no session.
// A target that is a pull request is verified instead.
func (s *Service) Drive(ctx context.Context, t trigger.Target, draining <-chan struct{}) error {
	s = s.forRepo(t.Repo)
	s.trimCaches()
	defer s.trimCaches()
	r, closeRun, err := s.open(ctx, t)
	if err != nil {
		return hubstate.UnlessGone(s.cfg.Log, t.Repo, err)
	}
	defer closeRun()
	if r.store.Record() == nil {
		return hubstate.UnlessGone(s.cfg.Log, t.Repo, s.verifyPull(ctx, r))
	}
	r.store.Pin()
	d := s.newDriver(r, draining)
	defer func() { d.base.contents.Close() }()
	if admitted, err := d.holds.admit(ctx, r.store.Record().ThreadsHalt()); !admitted {
		return err
	}
	// A new run's base is fetched while the run is being entered.
	if rec := r.store.Record(); rec.Phase() == record.Running && rec.State.Branch.Name == "" && checkDisk(d.cfg.Data) == nil {
		defer d.base.prefetch(ctx)()
	}
	entered, err := d.enter(ctx)
	if err != nil {
		return hubstate.UnlessGone(s.cfg.Log, t.Repo, d.explainRefusal(ctx, err))
	}
	if entered {
		err = d.work(ctx)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, trigger.ErrLeaseLost) {
		return nil
	}
	if errors.Is(err, app.ErrGone) {
		return hubstate.UnlessGone(s.cfg.Log, t.Repo, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if err = d.leave(ctx, entered, err); errors.Is(err, store.ErrRestarted) {
		return nil
	}
	return hubstate.UnlessGone(s.cfg.Log, t.Repo, err)
}

// enter marks the run as being worked on, unless there is nothing to do. If it is marked already, the last worker died,
// and that counts as a crash.
func (d *driver) enter(ctx context.Context) (entered bool, err error) {
	gh, err := d.run.fetchState(ctx, d.run.store.Record())
	if err != nil {
		return false, err
	}
	d.issue.NoteCount(gh.Issue.Comments)
	if err := errors.Join(d.run.haltIfEnded(ctx, gh), d.run.followRetarget(ctx, gh)); err != nil {
		return false, err
	}
	err = d.run.store.Update(ctx, func(rec *record.Record) error {
		at, ok := due(rec, time.Now())
		// The time of a provider's halt is only an estimate, and its hold has let the run through.
		if entered = ok && (at.IsZero() || rec.ThreadsHalt().Provider != ""); !entered {
			return record.ErrUnchanged
		}
		health := &rec.State.Health
		if rec.Phase() == record.Parked {
			rec.State.LiftHalt()
		}
		if d.orphaned = health.Working; d.orphaned {
			health.CountCrash()
		}
		if entered = health.Crashes < maxCrashes; !entered {
			haltUnlessHalted(rec, halt.New(record.HaltCrashes, fmt.Sprintf("The worker died %d times in a row on this run, and it got no further. "+
				"Look in the worker's log, and at the memory that the sessions and gates need.", health.Crashes)))
		}
		health.SetWorking(entered)
		return nil
	})
	return entered, err
}

// haltUnlessHalted halts whatever work is still going on, and drops a pending `/ralph check`.
func haltUnlessHalted(rec *record.Record, h *record.Halt) {
	if rec.Phase() == record.Running || !checking(rec) {
		rec.HaltWork(h)
	}
	if checking(rec) {
		rec.State.Request.Planning = nil
	}
}

// leave records how the work ended and publishes it. It returns an error when the run should be tried again.
func (d *driver) leave(ctx context.Context, entered bool, cause error) error {
	// From here on only the record is written, so the branch need not be fetched, or exist.
	var fenced *record.Halt
	if rec, _, err := d.run.store.Load(ctx); err == nil && d.run.store.Record().Phase() == record.Running {
		fenced = rec.State.Halt
	}
	d.run.store.DetachBranch()
	var fault error
	if entered {
		err := d.run.store.Update(ctx, func(rec *record.Record) error {
			// The save that finishes a run has said all there is to say.
			if rec.State.Request.Issue == 0 || cause == nil && rec.State.Finish != nil && !rec.State.Health.Working {
				return record.ErrUnchanged
			}
			if fenced != nil {
				haltUnlessHalted(rec, fenced)
			}
			d.base.noteRefusals(rec)
			fault = d.conclude(rec, cause)
			countOutage(rec)
			return nil
		})
		if err != nil {
			return errors.Join(cause, d.explainRefusal(ctx, err))
		}
	}
	if d.watcher != nil {
		if err := d.watcher.live.PublishEarlierHeads(ctx); err != nil {
			d.run.log.WithError(err).Warn("an earlier commit has no check run")
		}
	}
	return errors.Join(fault, d.run.locked(ctx, func() error { return d.publishEnd(ctx, entered && fault == nil) }))
}

// explainRefusal returns err. If that is a record which the server does not take, only the status can say so.
func (d *driver) explainRefusal(ctx context.Context, err error) error {
	refused, ok := errors.AsType[*record.RefusedError](err)
	if !ok {
		return err
	}
	shown := *refused
	if disk := d.disk(); disk.HasWork() {
		shown.Reason += fmt.Sprintf(" The uncommitted work is on the disk of the worker %s, in `%s`, and that worker goes on from it.", disk.Worker, disk.Dir)
	}
	return errors.Join(err, d.run.locked(ctx, func() error {
		gh, err := d.run.fetchState(ctx, d.run.store.Record())
		if err != nil {
			return err
		}
		return d.run.publisher.PublishRefusal(ctx, gh, &shown)
	}))
}

// disk returns where this worker keeps the run's work that the record cannot take.
func (d *driver) disk() loop.Disk {
	host, _ := os.Hostname() // the name is only shown
	return loop.Disk{Worker: cmp.Or(host, "unnamed"), Dir: d.cfg.Data.SavedWork(d.run.name())}
}

// conclude writes the end of the work into rec, and returns cause if it is a fault that is worth another try.
func (d *driver) conclude(rec *record.Record, cause error) error {
	health := &rec.State.Health
	health.SetWorking(false)
	var stop halt.Error
	var refused *record.RefusedError
	var limited *app.RateLimitError
	switch {
	case cause == nil, errors.Is(cause, trigger.ErrInterrupted), errors.Is(cause, trigger.ErrDraining):
	case errors.As(cause, &stop):
		stop.Message, stop.Output = d.cfg.Redactor.String(stop.Message), d.cfg.Redactor.String(stop.Output)
		haltUnlessHalted(rec, stop.Halt)
	case errors.As(cause, &refused):
		return d.conclude(rec, halt.CannotStart(refused.Reason, refused.Output))
	case errors.As(cause, &limited):
		return cause
	case errors.Is(cause, syscall.ENOSPC):
		return d.conclude(rec, halt.Error{Halt: loop.DiskHalt(cause)})
	default:
		if health.CountCrash(); health.Crashes < maxCrashes {
			return cause
		}
		d.run.log.WithError(cause).Error("the run keeps failing")
		h := halt.New(record.HaltFault, "The worker could not go on with this run. Its operator should look at this error.")
		h.Output = cause.Error()
		return d.conclude(rec, halt.Error{Halt: h})
	}
	return nil
}

// countOutage makes a run that keeps being refused, or keeps finding the disk full, ask for a person in the end.
func countOutage(rec *record.Record) {
	if rec.Phase() != record.Parked || rec.State.HaltedFor(record.HaltDailyBudget) {
		return
	}
	if rec.State.Health.CountOutage(); rec.State.Health.Outages >= maxOutages {
		h := *rec.State.Halt
		h.Until, h.Follows = time.Time{}, false
		h.Message = fmt.Sprintf("%s That happened %d times in a row, so the run no longer resumes by itself.", h.Message, maxOutages)
		rec.State.HaltWith(&h)
	}
}

// publishEnd publishes the newest record. With again, it also looks for follow-up work, and wakes the run if it has any.
func (d *driver) publishEnd(ctx context.Context, again bool) error {
	if err := d.run.store.Fetch(ctx); err != nil || d.run.store.Record() == nil {
		return err
	}
	gh, err := d.run.fetchState(ctx, d.run.store.Record())
	if err == nil {
		// The repository may have been renamed since the run began.
		d.run.publisher.Info, err = d.run.hub.Info(ctx)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(d.run.haltIfEnded(ctx, gh), d.run.intake.noteEdit(ctx, gh)); err != nil {
		return err
	}
	if again {
		// A review, a red CI run or a conflict may have come while the run was busy.
		_, _, err := d.run.readDiscussion(ctx, trigger.Event{}, gh)
		if err := errors.Join(err, d.run.followUps.apply(ctx, gh)); err != nil {
			d.run.log.WithError(err).Warn("the pull request could not be checked for follow-up work")
		}
	}
	rec := d.run.store.Record()
	d.run.log.WithField("state", rec.Phase()).Info("the worker is leaving the run")
	if at, ok := due(rec, time.Now()); ok && (again || !at.IsZero()) {
		if err := d.cfg.Queue.Wake(ctx, d.run.target, at); err != nil {
			return err
		}
	}
	return d.run.publisher.Publish(ctx, gh)
}

func checkDisk(data datadir.Dir) error {
	if free, err := data.Free(); err == nil && free < datadir.MinFree {
		return fmt.Errorf("%d MiB free: %w", free>>20, syscall.ENOSPC)
	}
	return nil
}

func (d *driver) work(ctx context.Context) error {
	if err := checkDisk(d.cfg.Data); err != nil {
		return err
	}
	if err := d.readListedIssues(ctx); err != nil {
		return err
	}
	if d.run.store.Record().State.Request.Planning != nil {
		sessions := &planSessions{
			issue: d.run.target.Issue, store: d.run.store, inbox: d.run.inbox, base: d.base, agents: d.cfg.Agents,
			budget: newDailyBudget(d.cfg, d.run), spendLog: newSpendLog(d.cfg, d.run), holds: d.holds, text: d.issue, draining: d.draining, observe: d.observe,
		}
		return sessions.run(ctx)
	}
	if err := d.base.read(ctx); err != nil {
		return err
	}
	if err := d.readSource(ctx); err != nil {
		return err
	}
	opts, err := d.options(ctx)
	if err != nil {
		return err
	}
	// A run that has to wait for its provider opens no pull request.
	if h := d.holds.Check(ctx, loop.Providers(d.cfg.Agents, d.base.config.Agent)); h != nil {
		h.At = time.Now().UTC()
		return halt.Error{Halt: h}
	}
	branch := &branchSetup{issue: d.run.target.Issue, hub: d.run.hub, store: d.run.store, base: d.base}
	if err := branch.open(ctx, d.fence); err != nil {
		return err
	}
	if ready, err := d.prepareBranch(ctx, branch); err != nil || !ready {
		return err
	}
	opts.Config.Git, opts.MayFinish = d.base.config.Git, branch.mayFinish
	at := d.run.store.Record().State.Branch
	if opts.Workspace, err = d.base.checkouts(at.Name, at.Start); err != nil {
		return err
	}
	tools, release, err := d.base.tools()
	if err != nil {
		return err
	}
	defer release()
	opts.Tools = tools
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	watcher, stop := d.watch(ctx, interrupt)
	defer stop()
	transcript := openTranscript(d.cfg.Data.Log(d.run.target.Key()), d.run.log)
	defer transcript.close()
	d.watcher = watcher
	opts.Events = func(e event.Event) {
		watcher.live.Note(e)
		transcript.note(e)
		d.observe(e)
	}
	_, err = loop.Run(ctx, opts)
	return err
}

// fence is asked before each push to the branch, and returns why the run must end, or nil. It also applies a
// `/ralph stop` that no webhook delivered; that changes the record, so the push then fails.
func (d *driver) fence(ctx context.Context, rec *record.Record) (*record.Halt, error) {
	gh, err := d.run.fetchState(ctx, rec)
	if err == nil {
		_, err = d.stops.apply(ctx, rec, gh)
	}
	if err != nil {
		return nil, err
	}
	d.issue.NoteCount(gh.Issue.Comments)
	ended := gh.Halt()
	// The watcher's next poll would only repeat these requests, so it is put off.
	if ended == nil && d.watcher != nil {
		d.watcher.poll.Reset(d.watcher.pollGap)
	}
	return ended, nil
}

func (d *driver) observe(e event.Event) {
	event.Log(d.run.log, e)
	newDailyBudget(d.cfg, d.run).markDoubts(e)
	_, e.Hosted.Commit = d.run.store.Latest()
	d.cfg.Observe(d.run.target, e)
}
