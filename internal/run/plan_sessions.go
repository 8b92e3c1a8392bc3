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
	"ralph/internal/run/issuetext"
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
	spendLog spendLog
	holds    *providerHolds
	text     *issuetext.Reader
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

// recordSpend records one session's cost at once, so that a crash loses no more than the session in flight.
func (p *planSessions) recordSpend(ctx context.Context, asked *record.Planning, spend record.Spend, took time.Duration, cutShort bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	p.observe(event.Event{Kind: event.SessionEnded, Step: event.Plan, Spend: spend, Seconds: took.Seconds(), CutShort: cutShort, Time: time.Now()})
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
	if errors.Is(err, agent.ErrOutOfBudget) {
		return halt.CannotStart("The planning session used up the money that was left for it (`budget.usd`, `RALPH_DAILY_BUDGET_USD`).", "")
	}
	if h := loop.AgentHalt(err); h != nil {
		h.At = time.Now().UTC()
		return halt.Error{Halt: h}
	}
	return err
}

// newPlanner returns a planner in a checkout of the base branch.
func (p *planSessions) newPlanner(ctx context.Context, asked *record.Planning) (planner *plan.Planner, done func(), err error) {
	planner = &plan.Planner{Spend: record.Spend{USD: asked.USD}}
	err = p.store.Update(ctx, func(rec *record.Record) error {
		before := rec.State.Spend.USD
		if !rec.CatchUpSpend(p.spendLog.Total(ctx)) {
			return record.ErrUnchanged
		}
		if paid := *asked; stillAsked(rec, asked) {
			paid.USD += rec.State.Spend.USD - before
			rec.State.Request.Planning, planner.Spend.USD = &paid, paid.USD
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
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
	planner.Agent = planningAgent{planner.Agent, p, asked}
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
	// The planner gets the issue's own text as its idea.
	issue, err := p.text.ReadDiscussion(ctx, request, p.base.name())
	if err != nil {
		return nil, err
	}
	// `/ralph plan` on an issue that has no label builds nothing.
	automatic := p.base.config.AutoApprove && !request.LabelledAt.IsZero()
	brief := plan.Brief{Idea: request.Title + "\n\n" + prd.StripComments(request.Body), Answers: asked.Answers, Discussion: issue.Text, Unattended: automatic}
	if earlier := request.Proposal; earlier != nil {
		brief.Earlier = earlier.PRD + strings.Join(earlier.Questions, "\n")
	}
	planner.Session.ReadDirs = issue.Dirs
	outcome, err := planner.Propose(ctx, brief)
	proposal := &record.Proposal{Questions: outcome.Questions, Assumptions: outcome.Assumptions, Answers: asked.Answers, At: time.Now().UTC()}
	message := "Ralph has questions before it can propose stories. Nothing has been built."
	if len(outcome.Questions) == 0 {
		proposal.PRD, message = escape.Shown(string(prd.Marshal(outcome.PRD))), "Ralph proposes these stories. Nothing is built until a writer approves them."
	}
	return func(rec *record.Record) {
		rec.State.Request.Proposal, rec.State.Request.Withheld = proposal, issue.Withheld
		if automatic && proposal.PRD != "" && rec.Phase() == record.Running {
			proposal.ApprovedBy = record.AutoApproved
			rec.Adopt(outcome.PRD, record.RecordWins)
			rec.CloseProtectedPaths()
			return
		}
		rec.State.Warnings = p.base.renewWarnings(rec.State.Warnings, outcome.PRD, true)
		haltUnlessHalted(rec, halt.New(record.HaltProposal, message))
	}, err
}

func (p *planSessions) check(ctx context.Context, planner *plan.Planner, asked *record.Planning) (func(*record.Record), error) {
	var stories prd.PRD
	var err error
	if asked.Source != "" {
		_, stories, _, err = p.base.readStories(asked.Source, asked.View)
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

// planningAgent runs an agent's sessions within the installation's limits, and records what each costs.
type planningAgent struct {
	agent.Agent
	*planSessions
	asked *record.Planning
}

func (p planningAgent) Run(ctx context.Context, s agent.Session) (agent.Result, error) {
	// leastUSD is what a session waits for while others hold the day's budget.
	const leastUSD = 5
	select {
	case <-p.draining:
		return agent.Result{}, trigger.ErrDraining
	default:
	}
	providers := []string{p.Provider()}
	if h := p.holds.Check(ctx, providers); h != nil {
		return agent.Result{}, halt.Error{Halt: h}
	}
	day, h, err := p.budget.Reserve(ctx, min(leastUSD, s.BudgetUSD), s.BudgetUSD)
	if h != nil {
		err = halt.Error{Halt: h}
	}
	if err != nil {
		return agent.Result{}, err
	}
	defer day.Release(ctx)
	total, began := p.store.Record().State.Spend.USD, time.Now()
	s.BudgetUSD, s.Spent = day.USD(), func(usd float64) {
		total += usd
		day.Spend(ctx, event.Plan, usd)
		p.spendLog.Write(ctx, total)
	}
	result, err := p.Agent.Run(ctx, s)
	if h := loop.AgentHalt(err); h != nil && h.Provider != "" {
		h.At = time.Now().UTC()
		err = halt.Error{Halt: p.holds.Hold(context.WithoutCancel(ctx), h)}
	} else if err == nil {
		p.holds.Answered(ctx, providers)
	}
	return result, errors.Join(err, p.recordSpend(ctx, p.asked, result.Spend, time.Since(began), err != nil || ctx.Err() != nil))
}
