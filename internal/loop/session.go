package loop

import (
	"context"
	"errors"
	"path/filepath"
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

// session is a step of an attempt in which an agent works in the story's checkout.
type session struct {
	// Session lacks only what depends on the role: Role, Model and Prompt.
	agent.Session
	sessions *sessions
	// started is the event that announced the step.
	started event.Event
}

// start announces a step, and returns its session. It may spend what rec leaves of the budget.
func (s *sessions) start(w *work, rec *record.Record, step event.Step, title string) *session {
	one := &session{sessions: s, started: w.event(event.StepStarted, step, title)}
	one.Session = agent.Session{
		StoryID: w.story.ID, Attempt: w.attemptNumber(), Site: w.lane.Site, Base: w.base,
		BudgetUSD: s.budgetUSD(rec) - rec.State.Allowance.USD,
		Timeout:   s.Config.Limits.SessionTimeout, IdleTimeout: s.Config.Limits.IdleTimeout,
		// The branch's copy, so that a session cannot instruct its own reviewer.
		Instructions: s.Redactor.String(Instructions(s.Repo.Tree(w.base))),
		Activity: func(line string) {
			e := one.started
			e.Kind, e.Text = event.Activity, line
			s.emit(e)
		},
	}
	s.emit(one.started)
	return one
}

// run calls the agent, and counts what it spent even if it fails. A fault of the model's provider becomes a pause.
func (one *session) run(ctx context.Context, call func() (record.Spend, error)) error {
	s, began := one.sessions, time.Now()
	spend, err := call()
	halt := ProviderHalt(err)
	// Only an implementing session was counted as an iteration.
	refund := one.started.Step == event.Session && err != nil && (halt != nil || errors.Is(context.Cause(ctx), trigger.ErrDraining))
	s.recorder.addSpend(one.started, spend, refund)
	if s.DailyBudget != nil && spend.USD > 0 {
		ctx, cancel := afterCancel(ctx)
		defer cancel()
		s.DailyBudget.Spend(ctx, spend.USD)
	}
	ended := one.started
	ended.Kind, ended.Text, ended.Spend, ended.Seconds = event.SessionEnded, "", spend, time.Since(began).Seconds()
	s.emit(ended)
	if halt != nil {
		return &pause{*halt}
	}
	return err
}
