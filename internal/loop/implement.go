package loop

import (
	"context"
	"errors"

	"ralph/internal/agent"
	"ralph/internal/agent/memory"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
)

// implement runs one session, and makes what it may keep of its files the work.
func (a *attempt) implement(ctx context.Context) error {
	if err := a.countSession(ctx); err != nil {
		return err
	}
	result, err := a.runImplementer(ctx)
	if err != nil {
		return err
	}
	learned := memory.Learned(result.Message)
	a.learned.Patterns = append(a.learned.Patterns, learned.Patterns...)
	a.learned.Gotchas = append(a.learned.Gotchas, learned.Gotchas...)
	promise := agent.ReadPromise(result.Message)
	a.complete = promise.Complete

	err = a.work.inspect(ctx)
	a.work.resetSubmodules = a.work.lane.ResetSubmodules
	violated, isFailure := errors.AsType[*failure](err)
	switch {
	case err != nil && !isFailure:
		return err
	case isFailure && violated.protected != nil:
		return a.judgeProtected(violated, promise, result)
	case promise.Blocked:
		return &failure{reason: "The agent has a question.", question: a.Redactor.String(promise.Text), final: true}
	case isFailure:
		return violated
	case result.Failure != "":
		return a.sessions.budgetErrorOr(ctx, &failure{reason: "The session failed.", output: result.Failure})
	case promise.Failed:
		return &failure{reason: "The agent gave up.", output: promise.Text}
	case promise.Disputed:
		return a.settleDispute(ctx, promise.Text)
	}
	return nil
}

// judgeProtected completes the failure of a session that made a protected change. One that says why stops the story
// at once. The work of one that broke off or gave up is not finished, so allowing its files would not be enough.
func (a *attempt) judgeProtected(f *failure, promise agent.Promise, result agent.Result) *failure {
	if reason := reasonFor(f.protected.paths, promise, result.Message); reason != "" || promise.Blocked {
		f.question = cut.Truncate(a.Redactor.String(reason), maxReason)
		f.needsWriter("The agent says that the story needs a change which is not allowed unless a writer opens")
	}
	if result.Failure != "" || promise.Failed {
		f.protected = nil
	}
	return f
}

// countSession saves the session's iteration before it starts, so that it counts even if the worker crashes.
func (a *attempt) countSession(ctx context.Context) error {
	return a.recorder.update(ctx, func(tx *record.Tx) error {
		if err := a.stillWanted(tx.Record); err != nil {
			return err
		}
		if err := a.sessions.mayImplement(ctx, tx.Record); err != nil {
			return err
		}
		tx.State.Allowance.CountSession()
		a.rec, a.kind = tx.Record, tx.Kind(a.story.ID)
		return nil
	})
}

func (a *attempt) runImplementer(ctx context.Context) (result agent.Result, err error) {
	s := a.sessions.start(a.work, a.rec, event.Session, a.story.Title)
	s.Role, s.Model = agent.Implement, a.story.Model
	if a.kind.Round {
		s.Role = agent.Loop
	}
	implementer, err := a.sessions.implementer(a.rec, s.Site)
	if err != nil {
		return result, err
	}
	if s.Prompt, err = a.prompt(ctx); err != nil {
		return result, err
	}
	err = s.run(ctx, func() (_ record.Spend, err error) {
		result, err = implementer.Run(ctx, s.Session)
		return result.Spend, err
	})
	if err == nil && result.Spend.USD > 0 {
		// The gates take long, and a crash during them should not lose the cost.
		err = a.recorder.flush(ctx, nil)
	}
	return result, err
}
