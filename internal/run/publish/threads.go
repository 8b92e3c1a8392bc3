package publish

import (
	"context"
	"fmt"
	"slices"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/ui/report"
)

// MaxThreads is how many of a review's comments become criteria. A later one has none, and is told so.
const MaxThreads = 50

// answerThreads tells each review comment what came of it, once that is known.
func (p *Publisher) answerThreads(ctx context.Context, rec *record.Record) error {
	for _, story := range rec.PRD.Stories {
		threads := rec.Story(story.ID).Threads
		if !slices.ContainsFunc(threads, func(t record.Thread) bool { return !t.Answered }) {
			continue
		}
		if err := p.answerStory(ctx, rec, story); err != nil {
			return err
		}
		if story.Status != prd.Done {
			// A retry may yet give the threads their commit.
			continue
		}
		err := p.Store.Update(ctx, func(rec *record.Record) error {
			rec.Story(story.ID).AnswerThreads()
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Publisher) answerStory(ctx context.Context, rec *record.Record, story prd.Story) error {
	number := rec.State.Request.PullRequest
	for _, thread := range rec.Story(story.ID).Threads {
		answer := fmt.Sprintf("Not done: Ralph takes the first %d comments of a review. Ask for this in another.", MaxThreads)
		if thread.Criterion > 0 {
			answer = report.ThreadAnswer(rec, p.Links(), story.ID, thread.Criterion)
		}
		if answer == "" {
			return nil
		}
		// ReplyToThread gives no answer twice.
		marker := fmt.Sprintf("<!-- ralph:thread %s -->", story.ID)
		if err := hubstate.Optional(p.Hub.ReplyToThread(ctx, number, thread.Comment, marker, p.Redactor.String(answer))); err != nil {
			return err
		}
	}
	return nil
}
