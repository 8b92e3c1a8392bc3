package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/git/checkout"
	"ralph/internal/loop"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/server/datadir"
	"ralph/internal/trigger"
)

const (
	// maxCrashes is how often in a row a run may kill its worker, or fail, without getting anywhere.
	maxCrashes = 5
	// maxOutages is how often in a row the model's provider may park a run. With the waits between, it is about a day.
	maxOutages    = 54
	maxOutageWait = 30 * time.Minute
	// leaveTimeout bounds the bookkeeping after a run ends or is cancelled.
	leaveTimeout = 3 * time.Minute
)

// drive is a visit by the one worker that holds the run.
type drive struct {
	*visit
	draining <-chan struct{}
	// base is the tip of the base branch, and cfg the ralph.json that it holds.
	base     string
	cfg      config.Config
	warnings []string
	contents contents
	watcher  *watcher
	// orphaned is set when the last worker died, perhaps before it had published its last push.
	orphaned bool
}

// halted is a reason to stop that is found outside the loop.
type halted struct{ *record.Halt }

func (h halted) Error() string { return h.Message }

func cannotStart(message, output string) error {
	h := halt(record.HaltPreflight, message)
	h.Output = output
	return halted{h}
}

// Drive works on a run until it is finished, halted or cancelled. Once draining is closed it starts no session.
func (s *Service) Drive(ctx context.Context, t trigger.Target, draining <-chan struct{}) error {
	v, leave, err := s.open(ctx, t)
	if err != nil {
		return s.unlessGone(t.Repo, err)
	}
	defer leave()
	if v.store.rec == nil {
		return nil
	}
	d := &drive{visit: v, draining: draining}
	defer func() { d.contents.close() }()
	entered, err := d.enter(ctx)
	if err != nil {
		return s.unlessGone(t.Repo, err)
	}
	if entered {
		err = explainDisk(d.work(ctx))
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, trigger.ErrLeaseLost) {
		return nil
	}
	if errors.Is(err, app.ErrGone) {
		return s.unlessGone(t.Repo, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	return s.unlessGone(t.Repo, d.leave(ctx, entered, err))
}

// enter marks the run as being worked on, unless there is nothing to do. Finding the mark there counts a crash.
func (d *drive) enter(ctx context.Context) (entered bool, err error) {
	f, err := d.look(ctx, d.store.rec)
	if err != nil {
		return false, err
	}
	if err := d.heedEnding(ctx, f); err != nil {
		return false, err
	}
	err = d.store.update(ctx, func(rec *record.Record) error {
		at, ok := due(rec, time.Now())
		if entered = ok && at.IsZero(); !entered {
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
			giveUp(rec, halt(record.HaltCrashes, fmt.Sprintf("The worker died %d times in a row on this run, and it got no further. "+
				"Look in the worker's log, and at the memory that the sessions and gates need.", health.Crashes)))
		}
		health.SetWorking(entered)
		return nil
	})
	return entered, err
}

// giveUp halts a run, unless a person has already.
func giveUp(rec *record.Record, h *record.Halt) {
	if rec.Phase() == record.Running {
		rec.State.HaltWith(h)
	}
	if checking(rec) {
		rec.State.Request.Planning = nil
	}
}

// leave records how the work ended and publishes it. It returns an error when the run should be tried again.
func (d *drive) leave(ctx context.Context, entered bool, cause error) error {
	// From here on only the record is written, so the branch need not be fetched, or exist.
	var fenced *record.Halt
	if rec, _, err := d.store.Load(ctx); err == nil && d.store.rec.Phase() == record.Running {
		fenced = rec.State.Halt
	}
	d.store.branch = nil
	var fault error
	if entered {
		err := d.store.update(ctx, func(rec *record.Record) error {
			if rec.State.Request.Issue == 0 {
				return record.ErrUnchanged
			}
			if fenced != nil {
				giveUp(rec, fenced)
			}
			fault = d.conclude(rec, cause)
			countOutage(rec)
			return nil
		})
		if err != nil {
			return errors.Join(cause, err)
		}
	}
	if d.watcher != nil {
		if err := d.watcher.publishHeads(ctx); err != nil {
			d.log.WithError(err).Warn("an earlier commit has no check run")
		}
	}
	return errors.Join(fault, d.locked(ctx, func() error { return d.announce(ctx, entered && fault == nil) }))
}

// conclude writes the end of the work into rec, and returns cause if it is a fault that is worth another try.
func (d *drive) conclude(rec *record.Record, cause error) error {
	health := &rec.State.Health
	health.SetWorking(false)
	var stop halted
	var refused *record.RefusedError
	var limited *app.RateLimitError
	switch {
	case cause == nil, errors.Is(cause, trigger.ErrInterrupted), errors.Is(cause, trigger.ErrDraining):
	case errors.As(cause, &stop):
		stop.Message, stop.Output = d.Redactor.String(stop.Message), d.Redactor.String(stop.Output)
		giveUp(rec, stop.Halt)
	case errors.As(cause, &refused):
		return d.conclude(rec, cannotStart(refused.Reason, refused.Output))
	case errors.As(cause, &limited):
		return cause
	default:
		if health.CountCrash(); health.Crashes < maxCrashes && !errors.Is(cause, syscall.ENOSPC) {
			return cause
		}
		d.log.WithError(cause).Error("the run keeps failing")
		h := halt(record.HaltFault, "The worker could not go on with this run. Its operator should look at this error.")
		h.Output = cause.Error()
		return d.conclude(rec, halted{h})
	}
	return nil
}

// countOutage makes a run that the provider keeps parking wait ever longer, and in the end ask for a person.
func countOutage(rec *record.Record) {
	if rec.Phase() != record.Parked || rec.State.Halt.Reason != record.HaltUsageLimit {
		return
	}
	rec.State.Health.CountOutage()
	h, outages := *rec.State.Halt, rec.State.Health.Outages
	if outages >= maxOutages {
		h.Until = time.Time{}
		h.Message = fmt.Sprintf("The model's provider refused or was unavailable %d times in a row, so the run no longer resumes by itself. "+
			"Check the provider's status and the account's limits. No attempt was used.", outages)
	} else if doublings := outages - 3; doublings > 0 {
		// The first few times, the provider's own word stands.
		wait := min(time.Minute<<min(doublings, 5), maxOutageWait)
		if earliest := time.Now().UTC().Add(wait); h.Until.Before(earliest) {
			h.Until = earliest
		}
	}
	rec.State.HaltWith(&h)
}

// announce publishes the newest record. With again, it also sees to whatever comes next.
func (d *drive) announce(ctx context.Context, again bool) error {
	if err := d.store.fetch(ctx); err != nil || d.store.rec == nil {
		return err
	}
	f, err := d.look(ctx, d.store.rec)
	if err == nil {
		// The repository may have been renamed since the run began.
		d.info, err = d.hub.Info(ctx)
	}
	if err != nil {
		return err
	}
	if err := d.heedEnding(ctx, f); err != nil {
		return err
	}
	if again {
		// A review, a red CI run or a conflict may have come while the run was busy.
		if err := d.followUp(ctx, f); err != nil {
			d.log.WithError(err).Warn("the pull request could not be checked for follow-up work")
		}
	}
	rec := d.store.rec
	d.log.WithField("state", rec.Phase()).Info("the worker is leaving the run")
	if at, ok := due(rec, time.Now()); ok && (again || !at.IsZero()) {
		if err := d.Queue.Wake(ctx, d.target, at); err != nil {
			return err
		}
	}
	return d.publish(ctx, f, nil)
}

func (d *drive) work(ctx context.Context) error {
	if free, err := d.Data.Free(); err == nil && free < datadir.MinFree {
		return fmt.Errorf("%d MiB free: %w", free>>20, syscall.ENOSPC)
	}
	if d.store.rec.State.Request.Planning != nil {
		return d.plan(ctx)
	}
	if err := d.readBase(ctx); err != nil {
		return err
	}
	if err := d.readSource(ctx); err != nil {
		return err
	}
	opts, err := d.options(ctx)
	if err != nil {
		return err
	}
	if err := d.openBranch(ctx); err != nil || d.store.rec.Phase() != record.Running {
		return err
	}
	if err := d.openPull(ctx); err != nil {
		return err
	}
	if err := d.mergeBase(ctx); err != nil {
		return err
	}
	d.fetchRewritten(ctx)
	if opts.Workspace, err = d.farm(d.store.rec.State.Branch.Name); err != nil {
		return err
	}
	tools, release, err := d.tools()
	if err != nil {
		return err
	}
	defer release()
	opts.Tools = tools
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	watcher, stop := d.watch(ctx, interrupt)
	defer stop()
	transcript := d.openTranscript()
	defer transcript.close()
	d.watcher = watcher
	opts.Events = func(e event.Event) {
		watcher.note(e)
		transcript.note(e)
		d.observe(e)
	}
	_, err = loop.Run(ctx, opts)
	return err
}

// fence is asked before each push to the branch. Obeying an undelivered `/ralph stop` moves the record, so the push
// then fails.
func (d *drive) fence(ctx context.Context, rec *record.Record) (*record.Halt, error) {
	f, err := d.look(ctx, rec)
	if err == nil {
		_, err = d.heedStop(ctx, rec, f)
	}
	if err != nil {
		return nil, err
	}
	ended := forbidden(f)
	// That was all that the watcher's next poll would ask.
	if ended == nil && d.watcher != nil {
		d.watcher.poll.Reset(d.watcher.pollGap())
	}
	return ended, nil
}

func (d *drive) observe(e event.Event) {
	event.Log(d.log, e)
	d.Observe(d.target, e)
}

func (d *drive) farm(branch string) (checkout.Farm, error) {
	cache, err := d.Data.Cache(d.target.Repo.ID)
	return checkout.Farm{
		// The branch may still hold a submodule that the base has dropped since they parted.
		Source: d.contents.source(d.store, d.base, cmp.Or(d.store.rec.State.Branch.Start, d.base)), Read: d.contents.readable(),
		Dir: filepath.Join(d.dir, "checkouts"), Cache: cache, Branch: branch,
		Site: d.site,
	}, err
}

// site returns a confined place for this repository's commands.
func (d *drive) site(layout sandbox.Layout) (proc.Site, error) {
	layout.Grant = d.Grants(d.target.Repo.FullName())
	policy, env, err := d.Sandbox.Prepare(layout)
	return proc.Site{Dir: layout.Checkout, Temp: layout.Temp, Env: env, Sandbox: policy, Redactor: d.Redactor}, err
}
