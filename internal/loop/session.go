package loop

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"ralph/internal/acceptance"
	"ralph/internal/agent"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/trigger"
	"ralph/review"
)

// sessions starts the sessions of every role, within the run's limits, and accounts for them.
type sessions struct {
	*Options
	recorder *recorder
	budget   *budget
	// panel is set by checkAgents, and stays nil when review is off.
	panel *review.Panel
	// tester is set by checkAgents, and stays nil when there is none.
	tester *acceptance.Tester
}

// implementer returns the agent for a checkout. A package's own agent may be a script inside it.
func (s *sessions) implementer(rec *record.Record, site proc.Site) (_ agent.Agent, err error) {
	chosen := s.Config.Agent
	if s.Package != nil && s.Package.Agent != "" {
		chosen.Mode = "cli"
		if chosen.Command, err = s.Package.AgentCommand(filepath.Join(site.Dir, rec.State.Loop.Dir)); err != nil {
			return nil, err
		}
	}
	return s.Agents.New(chosen)
}

// checkAgents checks that the implementer, the reviewers and the tester can run.
func (s *sessions) checkAgents(ctx context.Context, rec *record.Record, site proc.Site) error {
	implementer, err := s.implementer(rec, site)
	if err != nil {
		return err
	}
	if err := implementer.Check(ctx, site); err != nil || !s.Config.Review.Enabled {
		return err
	}
	if s.panel, err = review.New(s.Agents, s.Config.Review.Reviewers); err != nil {
		return err
	}
	if err := s.panel.Check(ctx, site); err != nil {
		return err
	}
	s.tester, err = acceptance.New(ctx, s.Agents, s.Config, site)
	return err
}

// mayImplement returns why no implementing session may start, or nil.
func (s *sessions) mayImplement(rec *record.Record) error {
	select {
	case <-s.Draining:
		return trigger.ErrDraining
	default:
	}
	if limit := s.Config.Limits.Iterations(plannedStories(rec)); rec.State.Allowance.Iterations >= limit {
		return paused(record.HaltIterations, fmt.Sprintf("The run has used all %d of its sessions (`max_iterations`).", limit), "")
	}
	return s.spent(rec)
}

// session is a step of an attempt in which an agent works in the story's checkout.
type session struct {
	// Session lacks only what depends on the role: Role, Model and Prompt.
	agent.Session
	sessions *sessions
	// started is the event that announced the step.
	started event.Event
	// providers are those of the session's agents. Unless it is set, they are the reviewers'.
	providers []string
	// answered tells the installation, once, that the session's providers serve again.
	answered func()
}

// start announces a step, and returns its session, which may spend the funds.
func (s *sessions) start(ctx context.Context, w *work, funds *reservation, step event.Step, title string) *session {
	one := &session{sessions: s, started: w.event(event.StepStarted, step, title)}
	one.providers = Providers(s.Agents, s.Config.Review.Reviewers...)
	one.answered = sync.OnceFunc(func() {
		if s.Holds != nil {
			s.Holds.Answered(ctx, one.providers)
		}
	})
	one.Session = agent.Session{
		StoryID: w.story.ID, Attempt: w.attemptNumber(), Site: w.lane.Site, Base: w.base, BudgetUSD: funds.usd, ReadDirs: w.issue(ctx, w.rec).Dirs,
		Timeout: s.Config.Limits.SessionTimeout, IdleTimeout: s.Config.Limits.IdleTimeout, MCP: s.Config.MCPServers,
		// The branch's copy, so that a session cannot instruct its own reviewer.
		Instructions: s.Redactor.String(Instructions(s.Repo.Tree(w.base))),
		Activity: func(line string) {
			e := one.started
			e.Kind, e.Text = event.Activity, line
			s.emit(e)
		},
		Spent: func(usd float64) {
			// With several providers, one reply says nothing of the others.
			if funds.spend(ctx, step, usd); len(one.providers) == 1 {
				one.answered()
			}
		},
	}
	s.emit(one.started)
	return one
}

// run calls the agent, and counts what it spent even if it fails. A fault that is not the story's becomes a pause.
func (one *session) run(ctx context.Context, call func() (record.Spend, error)) error {
	s, began := one.sessions, time.Now()
	spend, err := call()
	halt := AgentHalt(err)
	// Only an implementing session was counted as an iteration.
	refund := one.started.Step == event.Session && err != nil && (halt != nil || errors.Is(context.Cause(ctx), trigger.ErrDraining))
	s.recorder.addSpend(one.started, spend, refund)
	ended := one.started
	ended.Kind, ended.Text, ended.Spend, ended.Seconds = event.SessionEnded, "", spend, time.Since(began).Seconds()
	ended.CutShort = err != nil || ctx.Err() != nil
	s.emit(ended)
	switch {
	case halt != nil:
		return s.pauseFor(ctx, halt)
	case errors.Is(err, agent.ErrOutOfBudget):
		return errReservationUsed
	case err == nil:
		one.answered()
	}
	return err
}

// pauseFor returns the pause for an agent's fault, and has the installation hold the other runs of its provider.
func (s *sessions) pauseFor(ctx context.Context, halt *record.Halt) error {
	if halt.Provider != "" && s.Holds != nil {
		halt = s.Holds.Hold(context.WithoutCancel(ctx), halt)
	}
	return &pause{*halt}
}
