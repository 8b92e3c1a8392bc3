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
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// plan runs the read-only sessions that were asked for.
func (d *drive) plan(ctx context.Context) error {
	asked := d.store.rec.State.Request.Planning
	planner, done, err := d.newPlanner(ctx, asked)
	var conclude func(*record.Record)
	if err == nil {
		defer done()
		d.observe(event.Event{Kind: event.StepStarted, Step: event.Plan, Time: time.Now()})
		if asked.Check {
			conclude, err = d.check(ctx, planner, asked)
		} else {
			conclude, err = d.propose(ctx, planner, asked)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	err = planningHalt(err)
	var stop halted
	if asked.Check && errors.As(err, &stop) {
		err = d.answer(ctx, d.target.Issue, asked.Comment, "The stories could not be checked.\n\n"+escape.Block(cut.Truncate(stop.Message+"\n"+stop.Output, 6000)))
		conclude = func(*record.Record) {}
	}
	if err != nil {
		return err
	}
	return d.store.update(ctx, func(rec *record.Record) error {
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

// mayPlan returns why no planning session may start, or nil.
func (d *drive) mayPlan(ctx context.Context) error {
	select {
	case <-d.draining:
		return trigger.ErrDraining
	default:
	}
	h, err := purse{d.visit}.Exhausted(ctx)
	if h != nil {
		return halted{h}
	}
	return err
}

// payForPlan records one session's cost at once, so that a crash loses no more than the session in flight.
func (d *drive) payForPlan(ctx context.Context, asked *record.Planning, spend record.Spend, took time.Duration) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	purse{d.visit}.Spend(ctx, spend.USD)
	d.observe(event.Event{Kind: event.SessionEnded, Step: event.Plan, Spend: spend, Seconds: took.Seconds(), Time: time.Now()})
	return d.store.update(ctx, func(rec *record.Record) error {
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
		return cannotStart("The planning session gave no usable answer.", unreadable.Reason)
	}
	if h := loop.ProviderHalt(err); h != nil {
		h.At = time.Now().UTC()
		return halted{h}
	}
	return err
}

// newPlanner returns a planner in a checkout of the base branch.
func (d *drive) newPlanner(ctx context.Context, asked *record.Planning) (planner *plan.Planner, done func(), err error) {
	var began time.Time
	planner = &plan.Planner{
		Spend: record.Spend{USD: asked.USD},
		Before: func(ctx context.Context) error {
			began = time.Now()
			return d.mayPlan(ctx)
		},
		After: func(ctx context.Context, spend record.Spend) error {
			return d.payForPlan(ctx, asked, spend, time.Since(began))
		},
	}
	if err := d.readBase(ctx); err != nil {
		return nil, nil, err
	}
	farm, err := d.farm(d.baseName())
	if err != nil {
		return nil, nil, err
	}
	co, err := farm.Open(ctx, d.base)
	if err != nil {
		return nil, nil, err
	}
	if planner.Agent, err = d.Agents.New(d.cfg.Agent); err == nil {
		err = planner.Agent.Check(ctx, co.Site)
	}
	if err != nil {
		co.Close()
		return nil, nil, cannotStart("The agent cannot run, so no session was started.", err.Error())
	}
	planner.Session = agent.Session{
		Site: co.Site, Base: d.base, Instructions: loop.Instructions(d.store.repo.Tree(d.base)),
		Timeout: d.cfg.Limits.SessionTimeout, IdleTimeout: d.cfg.Limits.IdleTimeout, BudgetUSD: d.cfg.Limits.Budget(0),
		Activity: func(line string) {
			d.observe(event.Event{Kind: event.Activity, Step: event.Plan, Text: line, Time: time.Now()})
		},
	}
	return planner, co.Close, nil
}

func (d *drive) propose(ctx context.Context, planner *plan.Planner, asked *record.Planning) (func(*record.Record), error) {
	request := d.store.rec.State.Request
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
		giveUp(rec, halt(record.HaltProposal, message))
	}, err
}

func (d *drive) check(ctx context.Context, planner *plan.Planner, asked *record.Planning) (func(*record.Record), error) {
	var stories prd.PRD
	var err error
	if asked.Source != "" {
		stories, _, err = d.readStories(asked.Source)
	} else {
		stories, err = prd.Unmarshal([]byte(asked.PRD))
	}
	if err != nil {
		return nil, err
	}
	doubts, err := planner.Check(ctx, stories)
	if err == nil {
		err = d.answer(ctx, d.target.Issue, asked.Comment, report.Doubts(doubts))
	}
	return func(*record.Record) {}, err
}
