package publish

import (
	"context"
	"fmt"
	"slices"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/ui/report"
)

// replier tells threads what came of them. Telling one twice changes nothing on GitHub.
type replier struct {
	*Publisher
	// sent has the replies that need not be looked for again.
	sent map[string]bool
}

// answerThreads posts the replies that are due, and notes in the record those that were a thread's last.
func (p *Publisher) answerThreads(ctx context.Context, rec *record.Record) error {
	r := replier{p, map[string]bool{}}
	finished, err := r.replyAll(ctx, rec)
	if err != nil {
		return err
	}
	told, err := r.tellWaiting(ctx, rec)
	settled := rec.State.Discussion.Settled
	if err != nil || len(finished)+len(told)+len(settled) == 0 {
		return err
	}
	return p.Store.Update(ctx, func(rec *record.Record) error {
		for _, id := range finished {
			rec.Story(id).AnswerThreads()
		}
		rec.State.Discussion.Posted(settled)
		rec.State.Discussion.Tell(told)
		return nil
	})
}

// replyAll posts every reply that is known, and returns the stories whose threads will need no other.
func (r replier) replyAll(ctx context.Context, rec *record.Record) (finished []string, err error) {
	for _, t := range rec.State.Discussion.Settled {
		if err := r.reply(ctx, rec, "", t); err != nil {
			return nil, err
		}
	}
	for _, story := range rec.PRD.Stories {
		threads := rec.Story(story.ID).Threads
		if !slices.ContainsFunc(threads, func(t record.Thread) bool { return !t.Answered }) {
			continue
		}
		for _, t := range threads {
			if err := r.reply(ctx, rec, story.ID, t); err != nil {
				return nil, err
			}
		}
		// A retry may yet give any other story's threads their commit.
		if story.Status == prd.Done || story.Status == prd.Skipped {
			finished = append(finished, story.ID)
		}
	}
	return finished, nil
}

func (r replier) reply(ctx context.Context, rec *record.Record, id string, t record.Thread) error {
	if t.Topic == nil {
		return r.replyAsVersion1(ctx, rec, id, t)
	}
	markdown, resolved := report.ThreadReply(rec, r.Links(), id, t)
	key := fmt.Sprint(t.Comment, markdown)
	if markdown == "" || r.sent[key] {
		return nil
	}
	err := r.post(ctx, t, markdown)
	if err == nil && resolved && t.Topic.Place == record.OnLines {
		err = hubstate.Optional(r.resolve(ctx, t))
	}
	r.sent[key] = err == nil
	return err
}

func (r replier) post(ctx context.Context, t record.Thread, markdown string) error {
	to := app.Post{Kind: app.PostKind(t.Topic.Place), ID: t.Comment, Number: t.Topic.Number}
	return inbox.New(r.Hub, r.Self, r.Redactor).Reply(ctx, to, markdown)
}

// resolve resolves a thread, unless a person has said more in it, which that would hide.
func (r replier) resolve(ctx context.Context, t record.Thread) error {
	threads, err := r.Hub.Threads(ctx, t.Topic.Number)
	i := slices.IndexFunc(threads, func(listed app.Thread) bool { return listed.Posts[0].ID == t.Topic.First })
	if err != nil || i < 0 {
		return err
	}
	in := inbox.New(r.Hub, r.Self, r.Redactor)
	for _, p := range threads[i].Posts {
		// The answer to a question of the story's is part of what it did.
		if p.ID <= t.Comment || r.wasAnswer(t, p) {
			continue
		}
		if can, err := in.CanWrite(ctx, p.Author); can || err != nil {
			return err
		}
	}
	states, err := r.Hub.ThreadStates(ctx, t.Topic.Number)
	if state := states[t.Topic.First]; err == nil && state.NodeID != "" && !state.Resolved {
		return r.Hub.ResolveThread(ctx, state.NodeID)
	}
	return err
}

// wasAnswer reports whether a later post in a thread has had its effect, and is in no other round.
func (r replier) wasAnswer(t record.Thread, p app.Post) bool {
	rec := r.Store.Record()
	later := func(other record.Thread) bool { return other.SameTopic(t) && other.Comment >= p.ID }
	for _, s := range rec.State.Stories {
		if slices.ContainsFunc(s.Threads, later) {
			return false
		}
	}
	return slices.Contains(rec.State.Request.Handled, inbox.Key(p)) && !slices.ContainsFunc(slices.Concat(rec.State.Discussion.Waiting, rec.State.Discussion.Settled), later)
}

// tellWaiting tells people's threads why they get no session, unless the run will get to them by itself.
func (r replier) tellWaiting(ctx context.Context, rec *record.Record) (told []record.Thread, err error) {
	h := rec.ThreadsHalt()
	for _, t := range rec.State.Discussion.Waiting {
		if h == nil || !h.Until.IsZero() || t.Told || t.Topic.FromBot {
			continue
		}
		if err := r.post(ctx, t, report.ThreadWaits(t, h, r.Links())); err != nil {
			return nil, err
		}
		told = append(told, t)
	}
	return told, nil
}

// replyAsVersion1 answers a thread that an earlier release took, in that release's words.
func (r replier) replyAsVersion1(ctx context.Context, rec *record.Record, id string, t record.Thread) error {
	answer := "Not done: Ralph takes the first 50 comments of a review. Ask for this in another."
	if t.Criterion > 0 {
		answer = report.ThreadAnswer(rec, r.Links(), id, t.Criterion)
	}
	if answer == "" {
		return nil
	}
	marker := fmt.Sprintf("<!-- ralph:thread %s -->", id)
	return hubstate.Optional(r.Hub.ReplyToThread(ctx, rec.State.Request.PullRequest, t.Comment, marker, r.Redactor.String(answer)))
}
