package run

import (
	"context"
	"slices"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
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

// requestPlanning is `/ralph plan` and `/ralph check`. Neither builds anything, so neither needs the label.
func (v *visit) requestPlanning(ctx context.Context, o order, f facts) (effect, error) {
	if !f.issue.Open {
		return nil, reply("The issue is closed.")
	}
	body, vouched, err := v.vouchedIssue(ctx, o.comment.CreatedAt)
	if err != nil {
		return nil, err
	}
	if !vouched {
		return nil, reply("Someone without write access edited the issue after this command. Check it, and give the command again.")
	}
	return func(rec *record.Record) error {
		request, isFirst := rec.State.Request, rec.State.Request.Issue == 0
		if rec.State.Branch.Name != "" && o.verb == "plan" {
			return reply("Work on this issue has begun. To change its stories, edit them and say `/ralph retry`.")
		}
		if isFirst {
			request.Issue, request.Title, request.Requester = v.target.Issue, v.Redactor.String(f.issue.Title), o.comment.Author.Login
			rec.State.Started = o.comment.CreatedAt
			rec.State.HaltWith(halt(record.HaltUnlabelled, "Nothing is built until a writer puts the `ralph` label on."))
		}
		if o.verb == "check" {
			return requestCheck(rec, body, o.comment.ID)
		}
		request.Body, request.Source, request.Unread = body, "", false
		rec.ClearStories()
		askForPlan(rec, o.text)
		rec.Retry("", nil)
		return nil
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
		check.Source = issue.Path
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
func (v *visit) approve(ctx context.Context, o order, f *facts) (effect, error) {
	shown := func(rec *record.Record) (*record.Proposal, error) {
		p, h := rec.State.Request.Proposal, rec.State.Halt
		if p == nil || p.PRD == "" || h == nil || h.Reason != record.HaltProposal {
			return nil, reply("No proposal is waiting for approval. `/ralph plan` asks for one.")
		}
		if o.comment.CreatedAt.Before(p.At.Truncate(time.Second)) {
			return nil, reply("The proposal has changed since this comment. Read it, and say `/ralph approve` again.")
		}
		return p, nil
	}
	if _, err := shown(v.store.rec); err != nil {
		return nil, err
	}
	if !f.issue.Open {
		return nil, reply("The issue is closed.")
	}
	if !hasLabel(f.issue, trigger.Label) {
		if err := v.hub.SetLabels(ctx, f.issue.Number, []string{trigger.Label}, nil); err != nil {
			return nil, err
		}
		f.issue.Labels = append(slices.Clip(f.issue.Labels), trigger.Label)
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
		approved.ApprovedBy, rec.State.Request.Proposal = o.comment.Author.Login, &approved
		rec.Adopt(stories, record.RecordWins)
		rec.Retry("", nil)
		return nil
	}, nil
}
