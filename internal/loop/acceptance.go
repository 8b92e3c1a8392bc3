package loop

import (
	"context"
	"errors"
	"sync"

	"ralph/internal/acceptance"
	"ralph/internal/agent"
	"ralph/internal/check/runner"
	"ralph/internal/record"
)

// testerLane is the checkout of a story's independent tester. It is made ready while the story is implemented.
type testerLane struct {
	pool *checkoutPool
	// wait returns the lane once it is ready.
	wait   func() (*lane, error)
	cancel context.CancelFunc
}

// openTesterLane returns nil for a story that gets no tester. Close the result.
func (a *attempt) openTesterLane(ctx context.Context) *testerLane {
	if a.sessions.tester == nil || !a.kind.GetsTester {
		return nil
	}
	base, tree, plan := a.work.base, a.work.diff.Before, runner.Usable(a.work.plan.Plan, a.rec.State.Baseline)
	ctx, cancel := context.WithCancel(ctx)
	t := &testerLane{pool: a.testers, cancel: cancel, wait: sync.OnceValues(func() (ln *lane, err error) {
		err = WithoutPanic("making the tester's checkout", func() (err error) {
			if ln, err = a.testers.take(ctx, base); err == nil {
				_, _ = ln.Prepare(ctx, plan, tree) // the tester prepares again, and reports a failure then
			}
			return err
		})
		return ln, err
	})}
	go func() { _, _ = t.wait() }()
	return t
}

func (t *testerLane) close() {
	if t == nil {
		return
	}
	t.cancel()
	if ln, err := t.wait(); err == nil {
		t.pool.put(ln)
	}
}

// startTester runs the independent tester beside the caller. The caller must wait for it, and passes its own error.
// That ends the tester, unless the work will be taken up again.
func (a *attempt) startTester(ctx context.Context, s *session) (wait func(error) error) {
	request := acceptance.Request{
		Input: a.work.checkInput(), Found: a.work.found, Story: a.story, Project: a.project(ctx),
		Conventions: a.conventions(), Hint: a.hint(), Session: s.Session,
	}
	saving := ctx
	ctx, cancel := context.WithCancel(ctx)
	request.Run = func(call func() (record.Spend, error)) error { return s.run(ctx, call) }
	var result acceptance.Result
	done := make(chan error, 1)
	go func() {
		done <- WithoutPanic("testing "+a.story.ID, func() error {
			ln, err := a.testerLane.wait()
			if err == nil {
				err = ln.Reset(ctx, request.Session.Base)
			}
			if err == nil {
				request.Runner = ln.Runner
				result, err = a.sessions.tester.Test(ctx, request)
			}
			if err == nil {
				a.checkpoints.amend(saving, func(d *draft) { d.keepTests(request.Story.ID, result) })
			}
			if errors.Is(err, agent.ErrOutOfBudget) {
				return errReservationUsed
			}
			return err
		})
	}()
	return func(err error) error {
		defer cancel()
		if err != nil {
			if !isPause(err) && !errors.Is(err, errReservationUsed) {
				cancel()
			}
			<-done
			return err
		}
		if err := <-done; err != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		a.work.keepTests(result)
		return nil
	}
}

func (a *attempt) wantsTester() bool {
	return a.testerLane != nil && acceptance.Wanted(a.story, a.work.found)
}

// keepTests adds a tester's work to the draft.
func (d *draft) keepTests(id string, result acceptance.Result) {
	d.Acceptance, d.files = result.Clone(), map[string]string{}
	for i, f := range d.Acceptance.Files {
		d.Acceptance.Files[i].Stored = pendingTestPath(id, f.Path)
		d.files[pendingTestPath(id, f.Path)] = result.Objects[f.Path]
	}
}

// savedTests returns the tester's work that a draft holds.
func savedTests(d draft) acceptance.Result {
	result := acceptance.Result{Acceptance: d.Acceptance.Clone(), Objects: map[string]string{}}
	for _, f := range result.Files {
		result.Objects[f.Path] = d.files[f.Stored]
	}
	return result
}

// testObjects returns the objects of the tests' files, by their paths in the record.
func testObjects(rec *record.Record, tests *record.Acceptance) map[string]string {
	objects := map[string]string{}
	if tests != nil {
		for _, f := range tests.Files {
			objects[f.Stored] = rec.Files[f.Stored]
		}
	}
	return objects
}
