package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"ralph/internal/agent"
	"ralph/internal/agent/memory"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/internal/trigger"
)

// maxMessage is how much of the end of a session's message is saved with its work.
const maxMessage = 8 << 10

// implement runs one session, and makes what it may keep of its files the work. It saves them however the session ends.
func (a *attempt) implement(ctx context.Context) error {
	result, started, err := a.runImplementer(ctx)
	if !started {
		return err
	}
	// The session is paid for, so its files are saved even if the run is ending.
	saving, cancel := afterCancel(ctx)
	defer cancel()
	if err != nil {
		return errors.Join(err, a.saveCutShort(saving, whyCutShort(ctx, err)))
	}
	a.cutShort = ""
	a.hear(result.Message)
	failed, err := a.judgeSession(saving, result)
	if err != nil {
		return err
	}
	if failed != nil {
		return a.beforeFailing(ctx, failed, result.Failure != "")
	}
	a.rewordReplies(result.Message)
	a.written = true
	saved := a.work.draft(record.NeedsChecks)
	saved.Message = cut.End(result.Message, maxMessage)
	return a.checkpoints.save(saving, saved)
}

// hear takes in a session's final message.
func (a *attempt) hear(message string) {
	learned := memory.Learned(message)
	a.learned.Patterns = append(a.learned.Patterns, learned.Patterns...)
	a.learned.Gotchas = append(a.learned.Gotchas, learned.Gotchas...)
	a.promise, a.account = agent.ReadPromise(message), account(message)
}

// judgeSession holds a session's files to the guards, and returns its failure, or nil if the work can be checked.
func (a *attempt) judgeSession(ctx context.Context, result agent.Result) (*failure, error) {
	err := a.work.inspect(ctx)
	a.work.resetSubmodules = a.work.lane.ResetSubmodules
	violated, isFailure := errors.AsType[*failure](err)
	switch {
	case err != nil && !isFailure:
		return nil, err
	case isFailure && violated.protected != nil:
		return a.judgeProtected(violated, a.promise, result), nil
	case a.promise.Blocked:
		return &failure{reason: "The agent has a question.", question: a.Redactor.String(a.promise.Text), final: true}, nil
	case isFailure:
		return violated, nil
	case result.Failure != "":
		return &failure{reason: "The session failed.", output: result.Failure}, nil
	case a.promise.Failed:
		return &failure{reason: "The agent gave up.", output: a.promise.Text}, nil
	}
	return nil, nil
}

// beforeFailing returns a session's failure. If the run is ending, or the session broke off as the budget ran out, no
// attempt is counted, so the files are saved here.
func (a *attempt) beforeFailing(ctx context.Context, failed *failure, brokeOff bool) error {
	saving, cancel := afterCancel(ctx)
	defer cancel()
	instead := cmp.Or(context.Cause(ctx), diskFault(a.work.lane.Site, failed.output))
	if instead == nil && brokeOff && !failed.final {
		instead = a.sessions.budget.spentError(saving)
	}
	if instead == nil {
		return failed
	}
	return errors.Join(instead, a.saveCutShort(saving, whyCutShort(ctx, instead)))
}

// saveCutShort saves the files of a session that did not finish, less what the guards forbid.
func (a *attempt) saveCutShort(ctx context.Context, why string) error {
	before := a.checkpoints.latest().after
	violations, err := a.work.snapshot(ctx)
	if _, unreadable := errors.AsType[*failure](err); unreadable || err == nil && a.work.diff.After == before {
		return nil
	}
	if err != nil {
		return err
	}
	var undone []string
	for _, v := range violations {
		undone = append(undone, v.Path)
	}
	if a.cutShort = why; len(undone) > 0 {
		a.cutShort += " Its changes to these files were not allowed, and were undone: " + cut.Names(undone, maxListed) + "."
	}
	saved := a.work.draft(record.NeedsSession)
	saved.CutShort = a.Redactor.String(a.cutShort)
	return a.checkpoints.save(ctx, saved)
}

// whyCutShort words, for the next session, the error that ended one.
func whyCutShort(ctx context.Context, err error) string {
	p, isPause := errors.AsType[*pause](err)
	switch {
	case errors.Is(context.Cause(ctx), trigger.ErrDraining):
		return "Its worker was shut down."
	case ctx.Err() != nil:
		return "The run was stopped."
	case errors.Is(err, errReservationUsed), isPause && (p.halt.Reason == record.HaltBudget || p.halt.Reason == record.HaltDailyBudget):
		return "It used up the money that was set aside for it."
	case isPause && p.halt.Provider != "":
		return "The model's provider reached a limit or was unavailable."
	default:
		return "The machine that it ran on had a fault."
	}
}

// judgeProtected completes the failure of a session that made a protected change. One that says why stops the story
// at once. The work of one that broke off or gave up is not finished, so allowing its files would not be enough.
func (a *attempt) judgeProtected(f *failure, promise agent.Promise, result agent.Result) *failure {
	if reason := reasonFor(f.protected.paths, promise, result.Message); reason != "" || promise.Blocked {
		f.question = cut.Truncate(a.Redactor.String(reason), maxReason)
		f.needsWriter("The agent says that the story needs a change that only someone with write access can allow, to")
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
		if err := a.sessions.mayImplement(tx.Record); err != nil {
			return err
		}
		tx.State.Allowance.CountSession()
		if a.rec = tx.Record; a.waiting == nil {
			a.kind = tx.Kind(a.story.ID)
		}
		return nil
	})
}

// runImplementer reports with started whether the agent was called, and so may have changed files.
func (a *attempt) runImplementer(ctx context.Context) (result agent.Result, started bool, err error) {
	implementer, err := a.sessions.implementer(a.rec, a.work.lane.Site)
	if err != nil {
		return result, false, err
	}
	funds, err := a.reserve(ctx, a.Draining, implementer.Provider())
	if err != nil {
		return result, false, err
	}
	defer funds.release(ctx)
	if err := a.countSession(ctx); err != nil {
		return result, false, err
	}
	s := a.sessions.start(ctx, a.work, funds, event.Session, a.story.Title)
	s.providers = []string{implementer.Provider()}
	s.Role, s.Model = agent.Implement, a.story.Model
	if a.kind.Round {
		s.Role = agent.Loop
	}
	if s.Prompt, err = a.prompt(ctx); err != nil {
		return result, false, err
	}
	err = s.run(ctx, func() (_ record.Spend, err error) {
		if result, err = implementer.Run(ctx, s.Session); err == nil && result.OutOfBudget {
			err = agent.ErrOutOfBudget
		}
		return result.Spend, err
	})
	return result, true, a.askForMore(err, funds)
}

// reserve waits until a session with those providers may start, and sets money aside for it. It gives up when stop is closed.
func (a *attempt) reserve(ctx context.Context, stop <-chan struct{}, providers ...string) (*reservation, error) {
	funds, err := a.sessions.budget.reserve(ctx, stop, a.leastUSD)
	if err != nil {
		return nil, err
	}
	if a.Holds != nil {
		if halt := a.Holds.Check(ctx, providers); halt != nil {
			funds.release(ctx)
			return nil, &pause{*halt}
		}
	}
	return funds, nil
}

// askForMore returns err. If that is a used reservation, the story's next one is twice as large, where the budget allows.
func (a *attempt) askForMore(err error, used *reservation) error {
	if !errors.Is(err, errReservationUsed) {
		return err
	}
	if a.refills++; a.refills > maxRefills {
		return paused(record.HaltBudget, fmt.Sprintf("Sessions for %s used up the money that was set aside for them %d times. Split the story, or raise `budget.usd`.", a.story.ID, maxRefills), "")
	}
	a.leastUSD = 2 * used.usd
	return err
}
