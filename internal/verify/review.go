package verify

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"ralph/internal/acceptance"
	"ralph/internal/agent"
	"ralph/internal/agent/memory"
	"ralph/internal/check"
	"ralph/internal/check/runner"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/prd/criterion"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/review"
)

// Limits on what is taken from an issue or a description.
const (
	maxCriteria    = 50
	maxDescription = 20000
)

// leastUSD is the least that is worth starting a review with, which is not taken up again if the money runs out.
const leastUSD = 5

// Review is what the reviewer and the independent tester need.
type Review struct {
	// Story must hold only words that may reach a prompt.
	Story  prd.Story
	Agents agent.Host
	// DailyBudget may be nil.
	DailyBudget loop.DailyBudget
}

// StoryFrom returns the story that an issue or a description asks for. With no criteria in it, its title is the one.
func StoryFrom(id, title, body string) prd.Story {
	story := prd.Story{ID: id, Title: title}
	if issue, err := prd.FromIssue(title, body); err == nil && issue.Kind == prd.KindStories && !issue.Ticket {
		story.Description = issue.PRD.Description
		for _, s := range issue.PRD.Stories {
			story.Criteria = append(story.Criteria, criterion.ToJudge(s)...)
		}
	} else {
		story.Criteria, story.Description = prd.CriteriaIn(prd.StripComments(body))
	}
	story.Criteria, story.Description = story.Criteria[:min(len(story.Criteria), maxCriteria)], cut.Truncate(strings.TrimSpace(story.Description), maxDescription)
	story.Criteria = criterion.ToJudge(story)
	return story
}

// judges are the reviewers and the tester of one verification.
type judges struct {
	*verifier
	panel *review.Panel
	// tester may be nil.
	tester *acceptance.Tester
	// day is what is set aside of the daily budget, or nil, and budgetUSD what the two may spend together.
	day       loop.DailyReservation
	budgetUSD float64
	// mu guards the result's spend.
	mu sync.Mutex
}

// newJudges returns nil when no review is wanted. It checks that the agents can run, before any gate does.
func (v *verifier) newJudges(ctx context.Context, head *runner.Runner) (_ *judges, err error) {
	if v.Review == nil {
		return nil, nil
	}
	j, cfg := &judges{verifier: v}, v.Config
	cfg.Review.Enabled = true
	if j.panel, err = review.New(v.Review.Agents, cfg.Review.Reviewers); err == nil {
		err = j.panel.Check(ctx, head.Site)
	}
	if err == nil {
		j.tester, err = acceptance.New(ctx, v.Review.Agents, cfg, head.Site)
	}
	if err != nil {
		return nil, &StartError{"The review cannot start.", v.Redactor.String(err.Error())}
	}
	return j, nil
}

// judge adds a review, and beside it the tester's work. What keeps a model from answering is said in the result.
func (j *judges) judge(ctx context.Context, head *runner.Runner, found check.Evidence) error {
	if j.result.Failure != "" {
		j.result.NoReview = "The checks failed first."
		return nil
	}
	if j.budgetUSD = j.Config.Limits.Budget(1); j.Review.DailyBudget != nil {
		day, halt, err := j.Review.DailyBudget.Reserve(ctx, min(j.budgetUSD, leastUSD), j.budgetUSD)
		if halt != nil {
			j.result.NoReview = halt.Message
		}
		if halt != nil || err != nil {
			return err
		}
		defer day.Release(ctx)
		j.day, j.budgetUSD = day, day.USD()
	}
	var both sync.WaitGroup
	var testErr error
	if j.tester != nil && acceptance.Wanted(j.Review.Story, found) {
		both.Go(func() { testErr = loop.WithoutPanic("testing", func() error { return j.test(ctx, found) }) })
	}
	err := j.review(ctx, head, found)
	both.Wait()
	return errors.Join(err, testErr)
}

func (j *judges) review(ctx context.Context, head *runner.Runner, found check.Evidence) error {
	request, err := review.NewRequest(ctx, j.Repo, j.in.Diff, found)
	if err != nil {
		return err
	}
	// A reviewer expects the change to be uncommitted.
	if err := head.ResetWith(ctx, j.Base, j.in.After); err != nil {
		return err
	}
	request.Story, request.Conventions, request.Guards, request.Session = j.Review.Story, j.conventions(), j.Config.Guards, j.session(ctx, event.Review)
	request.Session.Site, request.TestsSuffice = head.Site, !found.ChangesSource
	var verdict review.Verdict
	err = j.run(event.Review, func() (_ record.Spend, err error) {
		verdict, err = j.panel.Judge(ctx, request, func() error { return head.Restore(ctx, j.in.After) })
		return verdict.Spend, err
	})
	if why := j.modelFault(err); why != "" {
		j.result.NoReview = why
		return nil
	}
	if j.result.Review = &verdict.Review; len(verdict.Unseen) > 0 {
		j.result.Notes = append(j.result.Notes, check.NoteOnFiles(record.Unreviewed, verdict.Unseen))
	}
	review.UnverifyLeftGates(verdict.Review.Criteria, found.Gates, j.in.Baseline.LeftToCI)
	return err
}

func (j *judges) test(ctx context.Context, found check.Evidence) error {
	own, err := j.open(ctx, j.Base)
	if err != nil {
		return err
	}
	defer own.Close()
	request := acceptance.Request{
		Input: j.in, Found: found, Story: j.Review.Story, Conventions: j.conventions(), Session: j.session(ctx, event.Acceptance),
		Run: func(call func() (record.Spend, error)) error { return j.run(event.Acceptance, call) },
	}
	request.Runner = own
	result, err := j.tester.Test(ctx, request)
	if j.result.Acceptance = result.Acceptance; j.modelFault(err) != "" {
		j.result.Acceptance, err = &record.Acceptance{Problem: j.modelFault(err)}, nil
	}
	return err
}

// modelFault returns the words for an error that is the model's or its provider's, and otherwise "".
func (j *judges) modelFault(err error) string {
	if _, unreadable := errors.AsType[*review.UnreadableError](err); unreadable || loop.AgentHalt(err) != nil || errors.Is(err, agent.ErrOutOfBudget) {
		return j.Redactor.String(err.Error())
	}
	return ""
}

func (j *judges) conventions() string {
	return memory.Context(j.Repo.Tree(j.Base), j.Config.Memory, "", check.Paths(j.in.Changes))
}

// session announces a step, and returns its session. The reviewer and the tester get half of the budget each.
func (j *judges) session(ctx context.Context, step event.Step) agent.Session {
	j.announce(step)
	return agent.Session{
		StoryID: j.Review.Story.ID, Attempt: 1, Base: j.Base, BudgetUSD: j.budgetUSD / 2,
		Timeout: j.Config.Limits.SessionTimeout, IdleTimeout: j.Config.Limits.IdleTimeout,
		Instructions: j.Redactor.String(loop.Instructions(j.Repo.Tree(j.Base))),
		Spent: func(usd float64) {
			if j.day != nil {
				j.day.Spend(ctx, step, usd)
			}
		},
	}
}

// run calls an agent, and counts what it spent even if it fails.
func (j *judges) run(step event.Step, call func() (record.Spend, error)) error {
	began := time.Now()
	spend, err := call()
	j.emit(event.Event{Kind: event.SessionEnded, Step: step, Spend: spend, Seconds: time.Since(began).Seconds()})
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.result.Spend.Add(spend); step == event.Acceptance {
		j.result.TesterSpend.Add(spend)
	}
	return err
}
