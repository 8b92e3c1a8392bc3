// Package loop works through a run's stories: a session, the guards, the gates and a review for each, then a commit or
// a BUG story. It knows neither GitHub nor Redis.
package loop

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"ralph/internal/agent"
	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd/ralphmd"
	"ralph/internal/proc/mise"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
	"ralph/review"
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
	// OpenClean returns a checkout that holds nothing an agent wrote but what is committed.
	OpenClean(ctx context.Context, commit string) (*checkout.Checkout, error)
}

// Purse is a limit on spending that several runs share.
type Purse interface {
	Spend(ctx context.Context, usd float64)
	// Empty returns why no session may start now, or nil.
	Empty(ctx context.Context) (*record.Halt, error)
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
	// CI returns what the repository's own CI said of a commit, in the job of that name. It may be nil.
	CI func(ctx context.Context, commit, job string) record.CIResult
	// Purse may be nil.
	Purse Purse
	// Draining, once closed, lets no new session start.
	Draining <-chan struct{}
}

type loop struct {
	Options
	// panel is nil when review is off.
	panel *review.Panel
	books books
	// base is the plan of the commit start, the newest of the base branch that the branch holds.
	base  project.Plan
	start string
	// landing is held by the one story that may move the branch.
	landing sync.Mutex

	mu   sync.Mutex
	plan treePlan
	idle []*lane
	// green remembers the gates that passed on a tree.
	green map[gateKey]record.Gate
}

// pause is a halt that the loop has yet to write into the record.
type pause struct{ halt record.Halt }

func (p *pause) Error() string { return p.halt.Message }

func paused(reason record.HaltReason, message, output string) error {
	return &pause{record.Halt{Reason: reason, Message: message, Output: output}}
}

// errHalted means that someone else has written a halt into the record.
var errHalted = errors.New("the run is halted")

// Run works until the record says that the run is finished or halted, and returns that record.
// An error is a cancellation, trigger.ErrDraining or a fault; the record is then sound, and a later Run goes on from it.
func Run(ctx context.Context, opts Options) (*record.Record, error) {
	l := &loop{Options: opts, green: map[gateKey]record.Gate{}}
	l.books.since = time.Now()
	defer l.closeLanes()

	err := l.run(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	var stop *pause
	if errors.As(err, &stop) || errors.Is(err, errHalted) {
		err = nil
	}
	// What was spent is recorded however the run ends.
	ctx, cancel := grace(ctx)
	defer cancel()
	if stop != nil || l.books.unsaved() {
		err = errors.Join(err, l.update(ctx, func(tx *record.Tx) error {
			if stop != nil && tx.State.Halt == nil {
				tx.State.HaltWith(l.stamp(stop.halt))
			}
			return nil
		}))
	}
	rec, _, loadErr := l.load(ctx)
	return rec, errors.Join(err, loadErr)
}

// grace returns a context for the bookkeeping that follows a cancellation.
func grace(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

func (l *loop) stamp(halt record.Halt) *record.Halt {
	halt.At = time.Now().UTC()
	halt.Message, halt.Output = l.Redactor.String(halt.Message), l.Redactor.String(halt.Output)
	return &halt
}

// run ends because every pass through it starts a session, which the limits count, or follows someone else's change.
func (l *loop) run(ctx context.Context) error {
	for prepared := false; ; {
		rec, tip, err := l.load(ctx)
		if err != nil {
			return err
		}
		if rec.State.Halt != nil || rec.State.Finish != nil {
			return nil
		}
		if err := stuck(rec); err != nil {
			return err
		}
		switch idle := rec.Next() == ""; {
		case l.start != rec.State.Branch.Start:
			prepared, err = false, l.findGates(rec.State.Branch.Start)
		case !prepared && (!idle || untried(l.base, rec.State.Baseline)):
			prepared, err = true, l.preflight(ctx, rec, tip)
		case idle && rec.State.Looping():
			err = l.addRound(ctx)
		case idle:
			err = l.finish(ctx, rec, tip)
		default:
			err = l.schedule(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// findGates takes the plan from the base, so that no commit of the branch can take a gate away.
func (l *loop) findGates(start string) error {
	tree, err := l.Repo.TreeOf(start)
	if err != nil {
		return err
	}
	l.base, l.start = project.Resolve(l.Config, l.Repo.Tree(tree)), start
	l.plan = treePlan{l.base, tree}
	return nil
}

type carried struct {
	id  string
	err error
}

// schedule carries ready stories, as many at once as are allowed, until none is left or one must stop the rest.
func (l *loop) schedule(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	busy, done := map[string]bool{}, make(chan carried)
	var stop error
	for {
		for stop == nil {
			var id string
			if id, stop = l.pick(ctx, busy); id == "" {
				break
			}
			busy[id] = true
			go func() { done <- carried{id, l.carrySafely(ctx, id)} }()
		}
		if len(busy) == 0 {
			return stop
		}
		ended := <-done
		delete(busy, ended.id)
		if ended.err == nil || errors.Is(ended.err, errSuperseded) {
			continue
		}
		// Sessions in flight are paid for, so a pause lets them end.
		var p *pause
		if !errors.As(ended.err, &p) && !errors.Is(ended.err, trigger.ErrDraining) {
			cancel(ended.err)
		}
		if stop == nil {
			stop = ended.err
		}
	}
}

func (l *loop) pick(ctx context.Context, busy map[string]bool) (string, error) {
	rec, _, err := l.load(ctx)
	if err != nil {
		return "", err
	}
	lanes := 1
	if declaresGraph(rec) {
		lanes = max(1, l.Config.Parallel)
	}
	if len(busy) >= lanes || rec.State.Halt != nil || rec.State.Health.BlockedInARow >= maxBlockedInARow {
		return "", nil
	}
	if rec.State.Branch.Start != l.start {
		// A merge has brought a new base, whose gates have to be tried first.
		return "", nil
	}
	id := rec.Next()
	if lanes > 1 {
		id = rec.NextBeside(busy)
	}
	// A merge that another story overtakes has to be made again, so it runs alone.
	for other := range busy {
		if rec.Story(other).Merge+rec.Story(id).Merge != "" {
			return "", nil
		}
	}
	return id, nil
}

// carrySafely keeps a bug that one repository's files provoke from ending every other run on the worker.
func (l *loop) carrySafely(ctx context.Context, id string) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("working on %s: panic: %v", id, v)
		}
	}()
	return l.carry(ctx, id)
}

func (l *loop) emit(e event.Event) {
	e.Time, e.Text = time.Now(), l.Redactor.String(e.Text)
	l.Events(e)
}
