package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/agent/memory"
	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
)

const maxPatch = 10 << 20

// errSuperseded means that the story was finished, changed or removed while it was being worked on.
var errSuperseded = errors.New("the story is no longer the one that was picked")

// work is one story's attempts, from its pick to its commit or its block.
type work struct {
	story prd.Story
	// rec is the run as the present attempt found it.
	rec  *record.Record
	lane *lane
	// base is the commit that the work goes on top of. Its change is the difference between the trees start and
	// tree; start is base's own tree unless the story is a merge.
	base, start, tree string
	changes           []git.Change
	// guarded are the branch's gates, whose definitions the story may not change; plan adds those that it brings.
	guarded, plan treePlan
	// gates are those that last judged the work.
	gates []config.Gate
	// conflicts are the files that were handed to a session with conflict markers.
	conflicts []string
	// mended are the submodules in which the last session's edits were undone.
	mended []string
	// written is set while tree is a session's finished work that has yet to be judged.
	written bool
	since   time.Time
	history
	verdict
}

// history is what a story's attempts leave for the next.
type history struct {
	// redTree and redPrint identify the last failure of the gates.
	redTree, redPrint string
	// wanted are the guarded paths that sessions tried to change.
	wanted  []string
	learned memory.Learnings
	// complete is set when a RALPH.md round says that the loop's work is done.
	complete bool
}

// verdict is what Ralph found out about a tree.
type verdict struct {
	result record.Result
	images []image
	moves  []guard.Move
	// unconfirmed says why a passing review is not enough.
	unconfirmed string
}

func (w *work) state() *record.Story { return w.rec.Story(w.story.ID) }

// origin returns what started the chain of stories that this one belongs to.
func (w *work) origin() record.Origin { return w.rec.Story(w.rec.Original(w.story.ID)).Origin }

// prepare readies the lane, which holds tree, for the work's plan.
func (w *work) prepare(ctx context.Context, tree string) (locks []git.Edit, err error) {
	return w.lane.Prepare(ctx, runner.Usable(w.plan.Plan, w.rec.State.Baseline), tree)
}

// runnable returns those of the gates that are not left to CI.
func (w *work) runnable(gates []project.Gate) []config.Gate {
	return w.lane.Runnable(gates, w.rec.State.Baseline)
}

func (w *work) attempt() int { return w.state().Failures + 1 }

func (w *work) event(kind event.Kind, step event.Step, text string) event.Event {
	return event.Event{Kind: kind, Story: w.story.ID, Attempt: w.attempt(), Step: step, Text: text}
}

// current returns why the work may no longer change rec, or nil.
func (w *work) current(rec *record.Record) error {
	if rec.State.Halt != nil {
		return errHalted
	}
	s := rec.PRD.Story(w.story.ID)
	if s == nil || !rec.Open(s) || s.Description != w.story.Description || !slices.Equal(s.Criteria, w.story.Criteria) {
		return errSuperseded
	}
	return nil
}

// failure is an attempt that did not get to a commit.
type failure struct {
	// reason is one sentence; output is what a command printed.
	reason, output string
	question       string
	// final blocks the story whatever attempts it has left.
	final bool
}

func (f *failure) Error() string { return f.reason }

// carry takes a story through its attempts. It returns nil once the story is committed or blocked.
func (l *loop) carry(ctx context.Context, id string) error {
	rec, tip, err := l.load(ctx)
	if err != nil {
		return err
	}
	story := rec.PRD.Story(id)
	if story == nil {
		return errSuperseded
	}
	w := &work{story: *story, rec: rec, base: tip, since: time.Now()}
	if w.lane, err = l.takeLane(ctx, tip); err != nil {
		return err
	}
	defer l.putLane(w.lane)
	if err := l.begin(ctx, w); err != nil {
		return err
	}
	for {
		err := l.attempt(ctx, w)
		var failed *failure
		if !errors.As(err, &failed) || ctx.Err() != nil {
			w.lane.quiet = err == nil
			return errors.Join(err, l.shelve(ctx, w, err))
		}
		if blocked, err := l.fail(ctx, w, failed); blocked || err != nil {
			return err
		}
		if err := l.catchUp(ctx, w); err != nil {
			return err
		}
	}
}

// begin gives the lane the files that the first attempt starts from.
func (l *loop) begin(ctx context.Context, w *work) (err error) {
	if w.start, err = l.Repo.TreeOf(w.base); err != nil {
		return err
	}
	w.guarded = l.knownPlan(ctx, w.start)
	w.plan = w.guarded
	// A setup that fails here is tried again after the session, and then fails the attempt.
	var failed *gate.CommandError
	if _, err := w.prepare(ctx, w.start); err != nil && !errors.As(err, &failed) {
		return err
	}
	w.tree, w.lane.Merging = w.start, w.state().Merge
	if w.state().Merge != "" {
		if err := l.mergeBase(ctx, w); err != nil {
			return err
		}
	}
	if object := w.rec.Files[w.state().Pending]; object != "" {
		// Work that no longer applies is done again.
		if patch, err := l.Repo.ReadBlob(object, maxPatch); err == nil && w.lane.Apply(ctx, patch) == nil {
			w.written = true
		}
	}
	return nil
}

// attempt returns nil once the work has landed, and a *failure when a session could do better.
func (l *loop) attempt(ctx context.Context, w *work) (err error) {
	if w.written {
		err = l.inspect(ctx, w)
	} else {
		err = l.implement(ctx, w)
	}
	if err != nil {
		return err
	}
	w.written = true
	if err := l.verify(ctx, w); err != nil {
		return err
	}
	return l.land(ctx, w)
}

// fail records a failed attempt, and blocks the story if that was its last.
func (l *loop) fail(ctx context.Context, w *work, f *failure) (blocked bool, err error) {
	f.reason, f.output = l.Redactor.String(f.reason), l.Redactor.String(f.output)
	blocked = f.final || w.attempt() >= l.Config.Limits.MaxAttempts
	var patch string
	if blocked {
		if patch, err = l.savePatch(ctx, w); err != nil {
			return false, err
		}
	}
	note := func(tx *record.Tx) error {
		if err := w.current(tx.Record); err != nil {
			return err
		}
		ended := tx.EndAttempt(w.story.ID, time.Since(w.since))
		ended.Fail(strings.TrimSpace(f.reason + "\n\n" + f.output))
		if blocked {
			l.block(tx.Record, ended, w, f, patch)
		}
		return nil
	}
	if err = l.update(ctx, note); refusal(err) != nil && patch != "" {
		// The server may object to the patch for the reason that it objected to the commit.
		patch = ""
		err = l.update(ctx, note)
	}
	if err != nil {
		return false, err
	}
	if !f.final {
		l.emit(w.event(event.AttemptFailed, "", f.reason))
	}
	if blocked {
		l.emit(w.event(event.StoryBlocked, "", strings.TrimSpace(f.reason+" "+f.question)))
	}
	w.written, w.since = false, time.Now()
	return blocked, nil
}

// shelve keeps a finished session's work when a pause, and nothing wrong with the work, comes before its commit.
func (l *loop) shelve(ctx context.Context, w *work, cause error) error {
	var p *pause
	if !w.written || cause == nil || !errors.As(cause, &p) && !errors.Is(context.Cause(ctx), trigger.ErrDraining) {
		return nil
	}
	ctx, cancel := grace(ctx)
	defer cancel()
	patch, err := l.savePatch(ctx, w)
	if err != nil || patch == "" {
		return err
	}
	return l.update(ctx, func(tx *record.Tx) error {
		if w.current(tx.Record) == nil {
			path := "pending/" + fileName(w.story.ID) + ".patch"
			tx.Attach(path, patch)
			tx.Edit(w.story.ID).KeepPending(path)
		}
		return nil
	})
}

// savePatch stores the work's change, and returns "" when there is none or it is too large to keep.
func (l *loop) savePatch(ctx context.Context, w *work) (object string, err error) {
	if w.tree == w.start {
		return "", nil
	}
	patch, err := l.Repo.BinaryPatch(ctx, w.start, w.tree, maxPatch)
	if errors.Is(err, git.ErrTooLarge) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("saving the patch of %s: %w", w.story.ID, err)
	}
	return l.Repo.WriteBlob(patch)
}

func refusal(err error) *record.RefusedError {
	var refused *record.RefusedError
	errors.As(err, &refused)
	return refused
}
