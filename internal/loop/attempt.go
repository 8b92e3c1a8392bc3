package loop

import (
	"context"
	"errors"
	"strings"
	"time"

	"ralph/internal/agent"
	"ralph/internal/agent/memory"
	"ralph/internal/check"
	"ralph/internal/record"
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
	// promise is what the last session that finished declared, and account what it said of its change.
	promise agent.Promise
	account string
	// cutShort says why the last session did not finish, or is empty.
	cutShort    string
	checkpoints *checkpoints
	// refills counts the reservations that the story's sessions have used up, and leastUSD is the least that the next needs.
	refills  int
	leastUSD float64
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
	a.checkpoints = &checkpoints{shared: run, story: *a.picked, attempts: rec.Story(id).Attempts}
	ln, err := run.checkouts.take(ctx, tip)
	if err != nil {
		return err
	}
	defer run.checkouts.put(ln)
	a.work = &work{shared: run, picked: a.picked, lane: ln, base: tip}
	if err := a.begin(ctx); err != nil {
		return err
	}
	if a.kind.Exact {
		return a.applySuggestions(ctx, lander)
	}
	a.testerLane = a.openTesterLane(ctx)
	defer a.testerLane.close()
	for {
		err := a.run(ctx)
		if err == nil {
			err = lander.land(ctx, a)
		}
		if errors.Is(err, errReservationUsed) && ctx.Err() == nil {
			continue
		}
		failed, isFailure := errors.AsType[*failure](err)
		if isFailure && ctx.Err() == nil {
			err = diskFault(ln.Site, failed.output)
		}
		if !isFailure || err != nil {
			ln.quiet = err == nil
			return errors.Join(err, a.checkpoints.flush(ctx))
		}
		if blocked, err := a.fail(ctx, failed); blocked || err != nil {
			return err
		}
		if err := a.work.catchUp(ctx); err != nil {
			return err
		}
	}
}

// begin gives the lane the files that the first attempt starts from, and takes up where any saved work left off.
func (a *attempt) begin(ctx context.Context) (err error) {
	w := a.work
	if a.written, err = w.begin(ctx); err != nil {
		return err
	}
	saved, err := w.resume(ctx)
	if err != nil {
		return err
	}
	if err := w.addLockedTests(ctx); err != nil {
		return err
	}
	a.checkpoints.last = w.draft(record.NeedsChecks)
	if saved == nil {
		return nil
	}
	a.cutShort = saved.CutShort
	if a.written = saved.Next == record.NeedsChecks; a.written {
		a.hear(saved.Message)
		last := &a.checkpoints.last
		last.Message, last.Verdict, last.Acceptance, last.files = saved.Message, saved.Verdict, saved.Acceptance, testObjects(a.rec, saved.Acceptance)
	}
	return nil
}

// run returns nil when the work is ready to land, and a *failure when a session could do better.
func (a *attempt) run(ctx context.Context) (err error) {
	if a.written {
		err = a.work.inspect(ctx)
	} else {
		err = a.implement(ctx)
	}
	if err == nil && a.promise.Disputed {
		err = a.settleDispute(ctx, a.promise.Text)
	}
	if err == nil && a.promise.NoChange {
		err = a.declineChecks(ctx)
	}
	if err == nil {
		err = a.work.format(ctx)
	}
	if err != nil {
		return err
	}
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

// fail records a failed attempt with its work, and blocks the story if that was its last.
func (a *attempt) fail(ctx context.Context, f *failure) (blocked bool, err error) {
	f.reason, f.output = a.Redactor.String(f.reason), a.Redactor.String(f.output)
	blocked = f.final || a.attemptNumber() >= a.Config.Limits.MaxAttempts
	saved, path := a.work.draft(record.NeedsSession), pendingPatchPath(a.story.ID)
	if f.sound {
		saved = a.checkpoints.latest()
	}
	var protected []string
	if blocked {
		path = blockedPatchPath(a.story.ID)
		if saved, protected, err = a.work.withProtected(ctx, saved, f); err != nil {
			return false, err
		}
	}
	ctx, cancel := afterCancel(ctx)
	defer cancel()
	var now *record.Record
	err = a.checkpoints.endAttempt(ctx, saved, path, func(tx *record.Tx, attach func() *record.Checkpoint) error {
		if err := a.stillWanted(tx.Record); err != nil {
			return err
		}
		ended := tx.EndAttempt(a.story.ID, time.Since(a.began))
		if ended.Fail(strings.TrimSpace(f.reason + "\n\n" + f.output)); f.killed {
			ended.NoteKilledGate()
		}
		if checkpoint := attach(); blocked {
			a.recordBlock(tx.Record, ended, f, checkpoint.Patch, protected)
		}
		now = tx.Record
		return nil
	})
	if errors.Is(err, errHalted) && !f.sound {
		// The attempt is not counted, but its files are kept.
		err = errors.Join(err, a.checkpoints.save(ctx, a.work.draft(record.NeedsSession)))
	}
	if err != nil {
		return false, err
	}
	a.announceFailure(ctx, f, blocked)
	a.rec, a.written, a.cutShort, a.began = now, false, "", time.Now()
	return blocked, nil
}
