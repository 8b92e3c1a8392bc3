package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

// maxThreads is how many of a review's comments become criteria. A later one has none, and is told so.
const maxThreads = 50

func addFeedback(rec *record.Record, by string, criteria []string, threads ...record.Thread) {
	rec.AddBug(prd.Story{
		Title:       "Make the changes that " + by + " asked for",
		Description: "A maintainer read the pull request and asked for these changes.",
		Criteria:    criteria,
	}, record.Story{Origin: record.FromFeedback, Threads: threads})
}

// heedReviews makes one BUG story of each writer's review that requests changes.
func (v *visit) heedReviews(ctx context.Context, pull app.Pull) error {
	reviews, err := v.hub.Reviews(ctx, pull.Number)
	if err != nil {
		return optional(err)
	}
	for _, review := range reviews {
		key := fmt.Sprintf("review:%d", review.ID)
		if !strings.EqualFold(review.State, "CHANGES_REQUESTED") || handled(v.store.rec, key) {
			continue
		}
		can, err := v.canWrite(ctx, review.Author)
		if err == nil && can {
			err = v.heedReview(ctx, pull, review, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) heedReview(ctx context.Context, pull app.Pull, review app.Review, key string) error {
	comments, err := v.hub.ReviewComments(ctx, pull.Number)
	if err != nil {
		return err
	}
	var criteria []string
	var threads []record.Thread
	if body := ownWords(review.Body); body != "" {
		criteria = append(criteria, v.Redactor.String(body))
	}
	for _, c := range comments {
		words := ownWords(c.Body)
		if c.ReviewID != review.ID || c.Author.Login != review.Author.Login || words == "" {
			continue
		}
		thread := record.Thread{Comment: cmp.Or(c.InReplyTo, c.ID)}
		if len(threads) < maxThreads {
			place := c.Path
			if c.Line > 0 {
				place = fmt.Sprintf("%s:%d", c.Path, c.Line)
			}
			criteria = append(criteria, v.Redactor.String(place+": "+words))
			thread.Criterion = len(criteria)
		}
		threads = append(threads, thread)
	}
	return v.once(ctx, key, func(rec *record.Record) error {
		if len(criteria) > 0 {
			addFeedback(rec, review.Author.Login, criteria, threads...)
			goOn(rec)
		}
		return nil
	})
}

// answerThreads tells each review comment what came of it, once that is known.
func (v *visit) answerThreads(ctx context.Context, rec *record.Record) error {
	for _, story := range rec.PRD.Stories {
		threads := rec.Story(story.ID).Threads
		if !slices.ContainsFunc(threads, func(t record.Thread) bool { return !t.Answered }) {
			continue
		}
		if err := v.answerStory(ctx, rec, story); err != nil {
			return err
		}
		if story.Status != prd.Done {
			// A retry may yet give the threads their commit.
			continue
		}
		err := v.store.update(ctx, func(rec *record.Record) error {
			rec.Story(story.ID).AnswerThreads()
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) answerStory(ctx context.Context, rec *record.Record, story prd.Story) error {
	number := rec.State.Request.PullRequest
	for _, thread := range rec.Story(story.ID).Threads {
		answer := fmt.Sprintf("Not done: Ralph takes the first %d comments of a review. Ask for this in another.", maxThreads)
		if thread.Criterion > 0 {
			answer = report.ThreadAnswer(rec, v.links(), story.ID, thread.Criterion)
		}
		if answer == "" {
			return nil
		}
		// ReplyToThread gives no answer twice.
		marker := fmt.Sprintf("<!-- ralph:thread %s -->", story.ID)
		if err := optional(v.hub.ReplyToThread(ctx, number, thread.Comment, marker, v.Redactor.String(answer))); err != nil {
			return err
		}
	}
	return nil
}
