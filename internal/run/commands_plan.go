package run

import (
	"context"
	"slices"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
)

const maxAnswers = 20

// askForPlan has the next worker propose stories, given what writers have said so far.
func askForPlan(rec *record.Record, answer string) {
	request := rec.State.Request
	var answers []string
	if request.Planning != nil {
		answers = request.Planning.Answers
	} else if request.Proposal != nil {
		answers = request.Proposal.Answers
	}
	if answer != "" {
		answers = append(slices.Clip(answers[max(0, len(answers)-maxAnswers):]), answer)
	}
	request.Planning = &record.Planning{Answers: answers}
}

func (c *commander) plan(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	return c.requestPlanning(ctx, cmd, *gh, func(rec *record.Record, body string) error {
		if rec.State.Branch.Name != "" {
			return reply("Work on this issue has begun. To change its stories, edit them and say `/ralph retry`.")
		}
		request := rec.State.Request
		request.Body, request.Source, request.Unread = body, "", false
		rec.ClearStories()
		askForPlan(rec, cmd.Text)
		rec.Retry("", nil)
		return nil
	})
}

func (c *commander) check(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	return c.requestPlanning(ctx, cmd, *gh, func(rec *record.Record, body string) error {
		return requestCheck(rec, body, cmd.Comment.ID)
	})
}

// requestPlanning returns an effect that starts the record if need be, and calls then with the issue's text.
// `/ralph plan` and `/ralph check` build nothing, so neither needs the label.
func (c *commander) requestPlanning(ctx context.Context, cmd inbox.Command, gh hubstate.State, then func(rec *record.Record, body string) error) (effect, error) {
	if !gh.Issue.Open {
		return nil, reply("The issue is closed.")
	}
	body, vouched, err := c.intake.vouchedIssue(ctx, cmd.Comment.CreatedAt)
	if err != nil {
		return nil, err
	}
	if !vouched {
		return nil, reply("Someone without write access edited the issue after this command. Check it, and give the command again.")
	}
	return func(rec *record.Record) error {
		request, isFirst := rec.State.Request, rec.State.Request.Issue == 0
		if isFirst {
			request.Issue, request.Title, request.Requester = c.issue, c.redactor.String(gh.Issue.Title), cmd.Comment.Author.Login
			rec.State.Started = cmd.Comment.CreatedAt
			rec.State.HaltWith(halt.New(record.HaltUnlabelled, "Nothing is built until someone with write access puts the `ralph` label on."))
		}
		return then(rec, body)
	}, nil
}

func requestCheck(rec *record.Record, body string, comment int64) error {
	request := rec.State.Request
	if rec.Phase() == record.Running || rec.Phase() == record.Parked {
		return reply("The run is going on. Say `/ralph stop` first, or wait until it ends.")
	}
	issue, err := prd.FromIssue(request.Title, body)
	if err != nil {
		return reply("The PRD cannot be read.\n\n" + escape.Block(cut.Truncate(invalidPRD(err).Output, 6000)))
	}
	check := &record.Planning{Check: true, Comment: comment}
	switch {
	case issue.Kind == prd.KindSource:
		check.Source, check.View = issue.Path, issue.View
	case issue.Kind == prd.KindStories:
		check.PRD = string(prd.Marshal(issue.PRD))
	case request.Proposal != nil && request.Proposal.PRD != "":
		check.PRD = request.Proposal.PRD
	default:
		return reply("The issue holds no stories to check. `/ralph plan` proposes some.")
	}
	request.Planning = check
	return nil
}

// approve starts the proposal that the writer was looking at.
func (c *commander) approve(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	shown := func(rec *record.Record) (*record.Proposal, error) {
		p, h := rec.State.Request.Proposal, rec.State.Halt
		if p == nil || p.PRD == "" || h == nil || h.Reason != record.HaltProposal {
			return nil, reply("No proposal is waiting for approval. `/ralph plan` asks for one.")
		}
		if cmd.Comment.CreatedAt.Before(p.At.Truncate(time.Second)) {
			return nil, reply("The proposal has changed since this comment. Read it, and say `/ralph approve` again.")
		}
		return p, nil
	}
	if _, err := shown(c.store.Record()); err != nil {
		return nil, err
	}
	if !gh.Issue.Open {
		return nil, reply("The issue is closed.")
	}
	if !hubstate.HasLabel(gh.Issue, trigger.Label) {
		if err := c.hub.SetLabels(ctx, gh.Issue.Number, []string{trigger.Label}, nil); err != nil {
			return nil, err
		}
		gh.Issue.Labels = append(slices.Clip(gh.Issue.Labels), trigger.Label)
	}
	return func(rec *record.Record) error {
		p, err := shown(rec)
		if err != nil {
			return err
		}
		stories, err := prd.Unmarshal([]byte(p.PRD))
		if err != nil {
			return err
		}
		approved := *p
		approved.ApprovedBy, rec.State.Request.Proposal = cmd.Comment.Author.Login, &approved
		rec.Adopt(stories, record.RecordWins)
		rec.Retry("", nil)
		return nil
	}, nil
}
