package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/run/publish"
)

func addFeedback(rec *record.Record, by string, criteria []string, threads ...record.Thread) {
	rec.AddBug(prd.Story{
		Title:       "Make the changes that " + by + " asked for",
		Description: "A maintainer read the pull request and asked for these changes.",
		Criteria:    criteria,
	}, record.Story{Origin: record.FromFeedback, Threads: threads})
}

// applyReviews makes one BUG story of each writer's review that requests changes.
func (u *followUps) applyReviews(ctx context.Context, pull app.Pull) error {
	reviews, err := u.hub.Reviews(ctx, pull.Number)
	if err != nil {
		return hubstate.Optional(err)
	}
	for _, review := range reviews {
		key := fmt.Sprintf("review:%d", review.ID)
		if !strings.EqualFold(review.State, "CHANGES_REQUESTED") || handled(u.store.Record(), key) {
			continue
		}
		can, err := u.inbox.CanWrite(ctx, review.Author)
		if err == nil && can {
			err = u.applyReview(ctx, pull, review, key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *followUps) applyReview(ctx context.Context, pull app.Pull, review app.Review, key string) error {
	comments, err := u.hub.ReviewComments(ctx, pull.Number)
	if err != nil {
		return err
	}
	var criteria []string
	var threads []record.Thread
	if body := inbox.OwnWords(review.Body); body != "" {
		criteria = append(criteria, u.redactor.String(body))
	}
	for _, c := range comments {
		words := inbox.OwnWords(c.Body)
		if c.ReviewID != review.ID || c.Author.Login != review.Author.Login || words == "" {
			continue
		}
		thread := record.Thread{Comment: cmp.Or(c.InReplyTo, c.ID)}
		if len(threads) < publish.MaxThreads {
			place := c.Path
			if c.Line > 0 {
				place = fmt.Sprintf("%s:%d", c.Path, c.Line)
			}
			criteria = append(criteria, u.redactor.String(place+": "+words))
			thread.Criterion = len(criteria)
		}
		threads = append(threads, thread)
	}
	return applyOnce(ctx, u.store, key, func(rec *record.Record) error {
		if len(criteria) > 0 {
			addFeedback(rec, review.Author.Login, criteria, threads...)
			liftHalt(rec)
		}
		return nil
	})
}
