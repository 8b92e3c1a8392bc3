package run

import (
	"context"
	"slices"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/feedback"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/ui/report"
)

// applyDiscussion records the threads that have new words for Ralph. It returns the replies to Ralph's questions, which
// are the commander's to apply.
func (u *followUps) applyDiscussion(ctx context.Context, d inbox.Discussion, gh hubstate.State) ([]inbox.Command, error) {
	rec := u.store.Record()
	finder := feedback.Finder{
		Hub: u.hub, Inbox: u.inbox, Redactor: u.redactor, Record: rec, Discussion: d, Self: u.self,
		IsRequest: isRequest, Outdated: func(p app.Post) bool { return predates(p, rec) },
	}
	found, err := finder.Find(ctx, requireOpenPull(gh) == nil)
	if err == nil {
		err = u.hear(ctx, found.Items)
	}
	if err == nil && found.BotsCapped {
		err = hubstate.Optional(u.hub.CommentOnce(ctx, d.Pull, report.BotsCapped(rec.State.Allowance.BotRounds)))
	}
	return found.Answers, err
}

func (u *followUps) hear(ctx context.Context, items []feedback.Item) error {
	if len(items) == 0 {
		return nil
	}
	known := len(u.store.Record().State.Request.Handled)
	for _, item := range items {
		for _, p := range item.Posts {
			if err := u.inbox.Acknowledge(ctx, p); err != nil {
				return err
			}
		}
	}
	return u.store.Update(ctx, func(rec *record.Record) error {
		// A server that shares no lock with this one may have got here first.
		since := rec.State.Request.Handled[min(known, len(rec.State.Request.Handled)):]
		for _, item := range items {
			if slices.Contains(since, inbox.Key(item.Posts[len(item.Posts)-1])) {
				continue
			}
			for _, p := range item.Posts {
				markHandled(rec, inbox.Key(p))
			}
			if rec.State.Discussion.Hear(item.Thread, time.Now().UTC()); item.Insists && item.Thread.Reply.Outcome == "" {
				rec.ExpectChange()
			}
		}
		return nil
	})
}
