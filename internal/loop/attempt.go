package loop

import (
	"context"
	"errors"
	"strings"
	"time"

	"ralph/internal/agent/memory"
	"ralph/internal/check"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
	"ralph/review"
)

// attempt is the present try at a story: a session, the checks and a review. The next one starts from its files.
type attempt struct {
	*shared
	*picked
	work  *work
	began time.Time
	// written is set while the work is a session's finished change that has yet to be judged.
	written bool
	// learned is what the story's sessions have noted for later ones.
	learned memory.Learnings
	// complete is set when a RALPH.md round says that the loop's work is done.
	complete bool
	// unconfirmed says why the work's result is not enough for a pass.
	unconfirmed string
	// testerLane is nil unless the story gets an independent tester.
	testerLane *testerLane
	// overruling is the review that last overruled an acceptance test, or nil.
	overruling *review.Verdict
}

// attemptStory takes a story through its attempts. It returns nil once the story is committed or blocked.
func attemptStory(ctx context.Context, run *shared, lander *lander, id string) error {
	rec, tip, err := run.recorder.load(ctx)
	if err != nil {
		return err
	}
	story := rec.PRD.Story(id)
	if story == nil {
		return errSuperseded
	}
	a := &attempt{shared: run, picked: &picked{story: *story, kind: rec.Kind(id), rec: rec}, began: time.Now()}
	ln, err := run.checkouts.take(ctx, tip)
	if err != nil {
		return err
	}
	defer run.checkouts.put(ln)
	a.work = &work{shared: run, picked: a.picked, lane: ln, base: tip}
	if a.written, err = a.work.begin(ctx); err != nil {
		return err
	}
	if err := a.work.addLockedTests(ctx); err != nil {
		return err
	}
	a.testerLane = a.openTesterLane(ctx)
	defer a.testerLane.close()
	for {
		err := a.run(ctx)
		if err == nil {
			err = lander.land(ctx, a)
		}
		failed, isFailure := errors.AsType[*failure](err)
		if !isFailure || ctx.Err() != nil {
			ln.quiet = err == nil
			return errors.Join(err, a.savePending(ctx, err))
		}
		if blocked, err := a.fail(ctx, failed); blocked || err != nil {
			return err
		}
		if err := a.work.catchUp(ctx); err != nil {
			return err
		}
	}
}

// run returns nil when the work is ready to land, and a *failure when a session could do better.
func (a *attempt) run(ctx context.Context) (err error) {
	if a.written {
		err = a.work.inspect(ctx)
	} else {
		err = a.implement(ctx)
	}
	if err == nil {
		err = a.work.format(ctx)
	}
	if err != nil {
		return err
	}
	a.written = true
	return a.verify(ctx)
}

// verify has the work checked and reviewed. A failed review is a result; only what rules out a commit is a *failure.
func (a *attempt) verify(ctx context.Context) error {
	w := a.work
	// Nothing that was found about an earlier attempt's files holds for these.
	a.unconfirmed, w.result, w.found = "", record.Result{}, check.Evidence{}
	if a.kind.GetsTester {
		w.owed = owedTests{}
	}
	if a.kind.Round && w.empty() {
		return nil
	}
	if a.settledByDispute() {
		if w.result.Review = &a.overruling.Review; !a.overruling.Anchored && a.rec.Story(a.state().Parent).Result.Proof != record.Proven {
			a.unconfirmed = unanchored
		}
		_, err := w.runChecks(ctx, check.GatesOnly()...)
		return err
	}
	// A clean merge holds no one's work but the two sides', so only the gates judge it.
	if w.empty() && (a.kind.Merge && len(w.conflicts) == 0 || a.kind.MayChangeNothing) {
		return w.verify(ctx, check.GatesOnly()...)
	}
	if err := w.verify(ctx, check.All()...); err != nil {
		return err
	}
	return a.judge(ctx)
}

// fail records a failed attempt, and blocks the story if that was its last.
func (a *attempt) fail(ctx context.Context, f *failure) (blocked bool, err error) {
	f.reason, f.output = a.Redactor.String(f.reason), a.Redactor.String(f.output)
	blocked = f.final || a.attemptNumber() >= a.Config.Limits.MaxAttempts
	var saved savedWork
	if blocked {
		if saved, err = a.work.saveBlocked(ctx, f); err != nil {
			return false, err
		}
	}
	note := func(tx *record.Tx) error {
		if err := a.stillWanted(tx.Record); err != nil {
			return err
		}
		ended := tx.EndAttempt(a.story.ID, time.Since(a.began))
		ended.Fail(strings.TrimSpace(f.reason + "\n\n" + f.output))
		if blocked {
			a.recordBlock(tx.Record, ended, f, saved)
		}
		return nil
	}
	if err = a.recorder.update(ctx, note); refusal(err) != nil && saved.patch != "" {
		// The server may object to the patch for the reason that it objected to the commit.
		saved = savedWork{}
		err = a.recorder.update(ctx, note)
	}
	if err != nil {
		return false, err
	}
	if !f.final {
		a.emit(a.event(event.AttemptFailed, "", f.reason))
	}
	if blocked {
		a.emit(a.event(event.StoryBlocked, "", strings.TrimSpace(f.reason+" "+f.question)))
	}
	a.written, a.began = false, time.Now()
	return blocked, nil
}

// savePending keeps a finished session's work in the record when a pause or a shutdown comes before its commit.
func (a *attempt) savePending(ctx context.Context, cause error) error {
	if !a.written || cause == nil || !isPause(cause) && !errors.Is(context.Cause(ctx), trigger.ErrDraining) {
		return nil
	}
	ctx, cancel := afterCancel(ctx)
	defer cancel()
	patch, err := a.work.savePatch(ctx, a.work.diff.After)
	if err != nil || patch == "" {
		return err
	}
	return a.recorder.update(ctx, func(tx *record.Tx) error {
		if a.stillWanted(tx.Record) == nil {
			path := pendingPatchPath(a.story.ID)
			tx.Attach(path, patch)
			tx.Edit(a.story.ID).KeepPending(path)
		}
		return nil
	})
}
