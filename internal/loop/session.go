package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/agent"
	"ralph/internal/agent/memory"
	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
)

// implement runs one session, and leaves what it may keep of its files in w.tree.
func (l *loop) implement(ctx context.Context, w *work) error {
	if err := l.claim(ctx, w); err != nil {
		return err
	}
	result, err := l.session(ctx, w)
	if err != nil {
		return err
	}
	learned := memory.Learned(result.Message)
	w.learned.Patterns = append(w.learned.Patterns, learned.Patterns...)
	w.learned.Gotchas = append(w.learned.Gotchas, learned.Gotchas...)
	promise := agent.ReadPromise(result.Message)
	w.complete = promise.Complete

	err = l.inspect(ctx, w)
	w.mended = w.lane.Mended
	var violated *failure
	switch {
	case err != nil && !errors.As(err, &violated):
		return err
	case promise.Blocked:
		return &failure{reason: "The agent has a question.", question: l.Redactor.String(promise.Text), final: true}
	case violated != nil:
		return violated
	case result.Failure != "":
		return l.unlessBroke(ctx, &failure{reason: "The session failed.", output: result.Failure})
	case promise.Failed:
		return &failure{reason: "The agent gave up.", output: promise.Text}
	}
	return l.format(ctx, w)
}

// claim counts a session in the record before it starts, so that no crash makes it free.
func (l *loop) claim(ctx context.Context, w *work) error {
	return l.update(ctx, func(tx *record.Tx) error {
		if err := w.current(tx.Record); err != nil {
			return err
		}
		if err := l.mayImplement(ctx, tx.Record); err != nil {
			return err
		}
		tx.State.Allowance.CountSession()
		w.rec = tx.Record
		return nil
	})
}

func (l *loop) session(ctx context.Context, w *work) (agent.Result, error) {
	s := l.newSession(w, event.Session)
	s.Role, s.Model = agent.Implement, w.story.Model
	s.BudgetUSD = l.budget(w.rec) - w.rec.State.Allowance.USD
	if w.state().Origin == record.FromLoop {
		s.Role = agent.Loop
	}
	l.emit(w.event(event.StepStarted, event.Session, w.story.Title))
	implementer, err := l.implementer(w.rec, s.Site)
	if err != nil {
		return agent.Result{}, err
	}
	if s.Prompt, err = l.prompt(ctx, w); err != nil {
		return agent.Result{}, err
	}
	began := time.Now()
	result, err := implementer.Run(ctx, s)
	refund := err != nil && (ProviderHalt(err) != nil || errors.Is(context.Cause(ctx), trigger.ErrDraining))
	l.charge(ctx, charge{story: w.story.ID, spend: result.Spend, refund: refund})
	l.sessionEnded(w, event.Session, result.Spend, began)
	if err != nil {
		return result, providerPause(err)
	}
	if result.Spend.USD > 0 {
		err = l.update(ctx, func(*record.Tx) error { return nil })
	}
	return result, err
}

func (l *loop) newSession(w *work, step event.Step) agent.Session {
	activity := w.event(event.Activity, step, "")
	return agent.Session{
		StoryID: w.story.ID, Attempt: w.attempt(), Site: w.lane.Site, Base: w.base,
		Timeout: l.Config.Limits.SessionTimeout, IdleTimeout: l.Config.Limits.IdleTimeout,
		// The branch's copy, so that a session cannot instruct its own reviewer.
		Instructions: l.Redactor.String(Instructions(l.Repo.Tree(w.base))),
		Activity: func(line string) {
			e := activity
			e.Text = line
			l.emit(e)
		},
	}
}

func (l *loop) sessionEnded(w *work, step event.Step, spend record.Spend, began time.Time) {
	e := w.event(event.SessionEnded, step, "")
	e.Spend, e.Seconds = spend, time.Since(began).Seconds()
	l.emit(e)
}

// unlessBroke does not hold it against a story that the money ran out under its session.
func (l *loop) unlessBroke(ctx context.Context, failed *failure) error {
	rec, _, err := l.load(ctx)
	if err == nil {
		err = l.mayPay(ctx, rec)
	}
	return cmp.Or[error](err, failed)
}

// inspect takes a snapshot and holds it to the guards. What they forbid is undone, and is a *failure.
func (l *loop) inspect(ctx context.Context, w *work) error {
	violations, err := l.snapshot(ctx, w)
	if err != nil || len(violations) == 0 {
		return err
	}
	return w.violated(violations)
}

// violated returns the failure for violations that have been undone.
func (w *work) violated(violations []guard.Violation) *failure {
	var lines []string
	for _, v := range violations {
		lines = append(lines, v.Path+": "+v.Reason)
		if v.Allowable && !slices.Contains(w.wanted, v.Path) && len(w.wanted) < maxListed {
			w.wanted = append(w.wanted, v.Path)
		}
	}
	return &failure{
		reason: "The session made changes that are not allowed. They were undone, and the rest was kept.",
		output: strings.Join(shorten(lines), "\n"),
	}
}

// snapshot sets w.tree and w.changes from the lane's files, less the violations that it returns.
func (l *loop) snapshot(ctx context.Context, w *work) (violations []guard.Violation, err error) {
	tree, err := w.lane.Snapshot(ctx)
	var unreadable *git.Error
	if errors.As(err, &unreadable) && unreadable.Unwrap() == nil {
		return nil, &failure{reason: "Git cannot read the files that the session left.", output: unreadable.Stderr}
	}
	if err != nil {
		return nil, err
	}
	// Undoing one change can expose another, as when a file was renamed over a protected one.
	for range 5 {
		changes, err := l.Repo.Changes(ctx, w.start, tree)
		if err != nil {
			return nil, err
		}
		report, err := l.rules(w).Check(l.Repo.Tree(w.start), l.Repo.Tree(tree), changes)
		if err != nil {
			return nil, fmt.Errorf("checking the change: %w", err)
		}
		if report.Violations, err = l.beyondBothSides(ctx, w, tree, report.Violations); err != nil {
			return nil, err
		}
		if len(report.Violations) == 0 {
			w.tree, w.changes, w.verdict = tree, changes, verdict{result: record.Result{Notes: report.Notes}, moves: report.Moves}
			if len(violations) > 0 {
				err = w.lane.Restore(ctx, tree)
			}
			return violations, err
		}
		var undo []git.Edit
		for _, v := range report.Violations {
			undo = append(undo, v.Undo...)
		}
		violations = append(violations, report.Violations...)
		if tree, err = l.Repo.Edit(tree, undo); err != nil {
			return nil, err
		}
	}
	w.tree, w.changes = w.start, nil
	return violations, w.lane.Restore(ctx, w.start)
}

func (l *loop) rules(w *work) guard.Rules {
	allowed := slices.Concat(w.state().Allowed, w.rec.Story(w.rec.Original(w.story.ID)).Allowed)
	return guard.Rules{
		Config: l.Config.Guards, Gates: project.AllCommands(w.guarded.Gates), Setup: w.guarded.SetupScripts(), Format: l.Config.Format,
		Owned: l.Owned, Allowed: allowed, Redactor: l.Redactor,
	}
}

// format tidies the files. What the formatter does to guarded files is undone, and is not held against the session.
func (l *loop) format(ctx context.Context, w *work) error {
	if l.Config.Format == "" || len(w.changes) == 0 {
		return nil
	}
	if err := gate.Format(ctx, w.lane.Site, l.Config.Format); err != nil {
		return commandFailure(err)
	}
	_, err := l.snapshot(ctx, w)
	return err
}

// commandFailure turns a failing setup, service or format command into a failed attempt.
func commandFailure(err error) error {
	var failed *gate.CommandError
	if errors.As(err, &failed) {
		return &failure{reason: fmt.Sprintf("`%s` failed.", failed.Cmd), output: failed.Output}
	}
	return err
}

const maxListed = 30

// shorten bounds a list for a prompt or a message.
func shorten(items []string) []string {
	if len(items) <= maxListed {
		return items
	}
	return append(items[:maxListed:maxListed], fmt.Sprintf("and %d more", len(items)-maxListed))
}
