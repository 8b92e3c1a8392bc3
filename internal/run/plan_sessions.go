package run

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"ralph/internal/agent"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/prd/plan"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/halt"
	"ralph/internal/run/inbox"
	"ralph/internal/run/store"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// planSessions does the work of `/ralph plan` and `/ralph check`.
type planSessions struct {
	issue    int
	store    *store.Store
	inbox    *inbox.Inbox
	base     *baseBranch
	agents   agent.Host
	budget   dailyBudget
	draining <-chan struct{}
	observe  func(event.Event)
}

// run runs the read-only sessions that were asked for.
func (p *planSessions) run(ctx context.Context) error {
	asked := p.store.Record().State.Request.Planning
	planner, done, err := p.newPlanner(ctx, asked)
	var conclude func(*record.Record)
	if err == nil {
		defer done()
		p.observe(event.Event{Kind: event.StepStarted, Step: event.Plan, Time: time.Now()})
		if asked.Check {
			conclude, err = p.check(ctx, planner, asked)
		} else {
			conclude, err = p.propose(ctx, planner, asked)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	err = planningHalt(err)
	var stop halt.Error
	if asked.Check && errors.As(err, &stop) {
		err = p.inbox.Answer(ctx, p.issue, asked.Comment, "The stories could not be checked.\n\n"+escape.Block(cut.Truncate(stop.Message+"\n"+stop.Output, 6000)))
		conclude = func(*record.Record) {}
	}
	if err != nil {
		return err
	}
	return p.store.Update(ctx, func(rec *record.Record) error {
		// A newer request has the next turn.
		if !stillAsked(rec, asked) {
			return record.ErrUnchanged
		}
		rec.State.Request.Planning = nil
		conclude(rec)
		return nil
	})
}

func stillAsked(rec *record.Record, asked *record.Planning) bool {
	now := rec.State.Request.Planning
	return now != nil && now.Comment == asked.Comment && slices.Equal(now.Answers, asked.Answers)
}

// mayStart returns why no planning session may start, or nil.
func (p *planSessions) mayStart(ctx context.Context) error {
	select {
	case <-p.draining:
		return trigger.ErrDraining
	default:
	}
	h, err := p.budget.Exhausted(ctx)
	if h != nil {
		return halt.Error{Halt: h}
	}
	return err
}

// recordSpend records one session's cost at once, so that a crash loses no more than the session in flight.
func (p *planSessions) recordSpend(ctx context.Context, asked *record.Planning, spend record.Spend, took time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	p.budget.Spend(ctx, spend.USD)
	p.observe(event.Event{Kind: event.SessionEnded, Step: event.Plan, Spend: spend, Seconds: took.Seconds(), Time: time.Now()})
	return p.store.Update(ctx, func(rec *record.Record) error {
		rec.State.Spend.Add(spend)
		if stillAsked(rec, asked) {
			paid := *rec.State.Request.Planning
			paid.USD += spend.USD
			rec.State.Request.Planning = &paid
		}
		return nil
	})
}

func planningHalt(err error) error {
	var unreadable *plan.UnreadableError
	if errors.As(err, &unreadable) {
		return halt.CannotStart("The planning session gave no usable answer.", unreadable.Reason)
	}
	if h := loop.ProviderHalt(err); h != nil {
		h.At = time.Now().UTC()
		return halt.Error{Halt: h}
	}
	return err
}

// newPlanner returns a planner in a checkout of the base branch.
func (p *planSessions) newPlanner(ctx context.Context, asked *record.Planning) (planner *plan.Planner, done func(), err error) {
	var began time.Time
	planner = &plan.Planner{
		Spend: record.Spend{USD: asked.USD},
		Before: func(ctx context.Context) error {
			began = time.Now()
			return p.mayStart(ctx)
		},
		After: func(ctx context.Context, spend record.Spend) error {
			return p.recordSpend(ctx, asked, spend, time.Since(began))
		},
	}
	if err := p.base.read(ctx); err != nil {
		return nil, nil, err
	}
	checkouts, err := p.base.checkouts(p.base.name(), p.store.Record().State.Branch.Start)
	if err != nil {
		return nil, nil, err
	}
	co, err := checkouts.Open(ctx, p.base.commit)
	if err != nil {
		return nil, nil, err
	}
	if planner.Agent, err = p.agents.New(p.base.config.Agent); err == nil {
		err = planner.Agent.Check(ctx, co.Site)
	}
	if err != nil {
		co.Close()
		return nil, nil, halt.CannotStart("The agent cannot run, so no session was started.", err.Error())
	}
	planner.Session = agent.Session{
		Site: co.Site, Base: p.base.commit, Instructions: loop.Instructions(p.store.Repo.Tree(p.base.commit)),
		Timeout: p.base.config.Limits.SessionTimeout, IdleTimeout: p.base.config.Limits.IdleTimeout, BudgetUSD: p.base.config.Limits.Budget(0),
		Activity: func(line string) {
			p.observe(event.Event{Kind: event.Activity, Step: event.Plan, Text: line, Time: time.Now()})
		},
	}
	return planner, co.Close, nil
}

func (p *planSessions) propose(ctx context.Context, planner *plan.Planner, asked *record.Planning) (func(*record.Record), error) {
	request := p.store.Record().State.Request
	brief := plan.Brief{Idea: request.Title + "\n\n" + prd.StripComments(request.Body), Answers: asked.Answers}
	if earlier := request.Proposal; earlier != nil {
		brief.Earlier = earlier.PRD + strings.Join(earlier.Questions, "\n")
	}
	outcome, err := planner.Propose(ctx, brief)
	proposal := &record.Proposal{Questions: outcome.Questions, Answers: asked.Answers, At: time.Now().UTC()}
	message := "Ralph has questions before it can propose stories. Nothing has been built."
	if len(outcome.Questions) == 0 {
		proposal.PRD, message = escape.Shown(string(prd.Marshal(outcome.PRD))), "Ralph proposes these stories. Nothing is built until a writer approves them."
	}
	return func(rec *record.Record) {
		rec.State.Request.Proposal = proposal
		rec.State.Warnings = p.base.renewWarnings(rec.State.Warnings, outcome.PRD, true)
		haltUnlessHalted(rec, halt.New(record.HaltProposal, message))
	}, err
}

func (p *planSessions) check(ctx context.Context, planner *plan.Planner, asked *record.Planning) (func(*record.Record), error) {
	var stories prd.PRD
	var err error
	if asked.Source != "" {
		stories, _, err = p.base.readStories(asked.Source)
	} else {
		stories, err = prd.Unmarshal([]byte(asked.PRD))
	}
	if err != nil {
		return nil, err
	}
	doubts, err := planner.Check(ctx, stories)
	if err == nil {
		err = p.inbox.Answer(ctx, p.issue, asked.Comment, report.Doubts(doubts))
	}
	return func(*record.Record) {}, err
}
