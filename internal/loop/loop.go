// Package loop works through a run's stories: a session, the guards, the gates and a review for each, then a commit or
// a BUG story. It knows neither GitHub nor Redis.
//
// The scheduler picks stories. An attempt runs a story's sessions and has its work, the uncommitted change in a lane of
// the checkoutPool, checked by package check. The lander commits it, the finisher gates a clean checkout at the end,
// and the recorder saves the record for all of them. Checkpoints save the work until it lands, and the budget sets
// money aside for each session.
package loop

import (
	"context"
	"errors"
	"syscall"
	"time"

	"ralph/internal/agent"
	"ralph/internal/check"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/proc/mise"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/redact"
)

// Store keeps a run's record and branch. The loop calls one method at a time.
type Store interface {
	record.Store
	// Commit makes the commit that goes with rec, without publishing it. It returns the parent when there is
	// nothing to commit, and a *record.RefusedError when the commit could never be published.
	Commit(ctx context.Context, rec *record.Record, c git.Commit) (string, error)
}

// Workspace makes checkouts.
type Workspace interface {
	Open(ctx context.Context, commit string) (*checkout.Checkout, error)
	// OpenApart returns a checkout that is never a person's own, and leaves the others as they are.
	OpenApart(ctx context.Context, commit string) (*checkout.Checkout, error)
	// OpenClean returns a checkout that holds nothing an agent wrote but what is committed.
	OpenClean(ctx context.Context, commit string) (*checkout.Checkout, error)
}

// Options are what a run needs.
type Options struct {
	Config    config.Config
	Repo      *git.Repo
	Store     Store
	Workspace Workspace
	Agents    agent.Host
	Redactor  *redact.Redactor
	Events    event.Sink
	// Owned reports whether a file holds stories or their status. It may be nil.
	Owned func(path string) bool
	// Package is the RALPH.md package that the record's Loop names.
	Package *ralphmd.Package
	// Tools gives each checkout the programs that the repository names.
	Tools mise.Provider
	// Issue returns what is known now of the run's issue. It may be nil.
	Issue func(context.Context, *record.Request) Issue
	// MayFinish returns why a branch whose checks have passed may not become ready, or nil. It may be nil.
	MayFinish func(ctx context.Context, rec *record.Record, tip string) (*record.Halt, error)
	// CI returns what the repository's own CI said of a commit, in the job of that name. It may be nil.
	CI func(ctx context.Context, commit, job string) record.CIResult
	// DailyBudget, SpendLog and Holds may each be nil.
	DailyBudget DailyBudget
	SpendLog    SpendLog
	Holds       Holds
	Disk        Disk
	// Draining, once closed, lets no new session start.
	Draining <-chan struct{}
}

func (o *Options) emit(e event.Event) {
	e.Time, e.Text = time.Now(), o.Redactor.String(e.Text)
	o.Events(e)
}

// gateEnded returns the function that reports each gate's result, as a copy of the event.
func (o *Options) gateEnded(about event.Event) func(record.Gate) {
	return func(result record.Gate) {
		about.Kind, about.Gate = event.GateEnded, &result
		o.emit(about)
	}
}

func (o *Options) owns(path string) bool { return o.Owned != nil && o.Owned(path) }

// shared is what all the stories of a run use.
type shared struct {
	*Options
	recorder  *recorder
	sessions  *sessions
	checkouts *checkoutPool
	// testers has the checkouts of independent testers, in which no implementer has worked.
	testers *checkoutPool
	plans   *plans
	passed  *check.GateCache
	reports *check.ReportCache
}

// Run works until the record says that the run is finished or halted, and returns that record.
// An error is a cancellation, trigger.ErrDraining or a fault; the record is then sound, and a later Run goes on from it.
func Run(ctx context.Context, opts Options) (*record.Record, error) {
	recorder := newRecorder(&opts)
	budget, err := newBudget(ctx, &opts, recorder)
	if err != nil {
		return nil, err
	}
	run := &shared{
		Options: &opts, recorder: recorder, sessions: &sessions{Options: &opts, recorder: recorder, budget: budget},
		checkouts: &checkoutPool{Options: &opts}, testers: &checkoutPool{Options: &opts, apart: true},
		plans: &plans{Options: &opts}, passed: &check.GateCache{}, reports: &check.ReportCache{},
	}
	defer run.checkouts.closeIdle()
	defer run.testers.closeIdle()

	err = (&scheduler{shared: run, lander: &lander{shared: run}}).run(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = &pause{*DiskHalt(err)}
	}
	stop, isStop := errors.AsType[*pause](err)
	if isStop || errors.Is(err, errHalted) {
		err = nil
	}
	// What was spent is recorded however the run ends.
	ctx, cancel := afterCancel(ctx)
	defer cancel()
	flushErr := recorder.flush(ctx, stop)
	rec, _, loadErr := recorder.load(ctx)
	return rec, errors.Join(err, flushErr, loadErr)
}

// afterCancel returns a context for what has to be saved even when ctx is cancelled. It ends a little later.
func afterCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	const grace = 30 * time.Second
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return later, func() {
		stop()
		cancel()
	}
}
