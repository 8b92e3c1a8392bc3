package feedback

import (
	"context"
	"slices"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/inbox"
)

// question returns when Ralph asked what the run now waits for, and the command that answers it. The verb is empty if
// there is no such question.
func (f *Finder) question() (asked time.Time, verb string) {
	state := f.Record.State
	if p := state.Request.Proposal; state.HaltedFor(record.HaltProposal) && p != nil && len(p.Questions) > 0 {
		return p.At, "plan"
	}
	if !f.mayRetry() {
		return asked, ""
	}
	for _, id := range f.Record.Blocked() {
		// Opening a protected file takes the command itself.
		if b := f.Record.Story(id).Block; b != nil && b.Question != "" && len(b.Allow) == 0 && b.At.After(asked) {
			asked, verb = b.At, "retry"
		}
	}
	return asked, verb
}

// mayRetry reports whether plain words may make blocked stories go on. They never lift a stop or a spent budget.
func (f *Finder) mayRetry() bool {
	return f.Record.State.Halt == nil || f.Record.State.HaltedFor(record.HaltBlocked)
}

// findAnswer looks for a writer's plain reply to a question that holds up a story or a plan, and for one in the thread
// of a blocked story. There is one at most, since it changes what the run waits for.
func (f *Finder) findAnswer(ctx context.Context, open bool) error {
	var replies []app.Post
	for _, t := range f.Threads {
		if last := t.Posts[len(t.Posts)-1]; open && f.mayRetry() && f.isBlocked(f.storyOf(t)) {
			replies = append(replies, last)
		}
	}
	asked, verb := f.question()
	if verb == "plan" || verb == "retry" && open {
		for _, p := range f.Comments {
			words, addressed, _ := f.words(p)
			if !p.CreatedAt.Before(asked.Truncate(time.Second)) && !f.Outdated(p) && !f.isFix(p) && (addressed || !inbox.MentionsSomeone(words)) {
				replies = append(replies, p)
			}
		}
	}
	for _, p := range replies {
		if words, _, _ := f.words(p); words == "" || isQuestion(words) || readSuggestion(words) != nil {
			continue
		}
		ok, err := f.counts(ctx, p, true, false)
		if err != nil {
			return err
		}
		if ok {
			return f.takeAnswer(ctx, p, verb == "plan")
		}
	}
	return nil
}

func (f *Finder) isBlocked(id string) bool {
	return id != "" && slices.ContainsFunc(f.Record.Blocked(), func(blocked string) bool { return f.Record.Original(blocked) == id })
}

func (f *Finder) takeAnswer(ctx context.Context, p app.Post, toPlanner bool) error {
	texts, err := f.Inbox.Vet(ctx, p)
	if err != nil {
		return err
	}
	p.Body = texts[0].Body
	words, _, _ := f.words(p)
	cmd := inbox.Command{Comment: p, Refusal: texts[0].Refusal(p)}
	if cmd.Verb, cmd.Text = "retry", f.Redactor.String(words); toPlanner {
		cmd.Verb = "plan"
	}
	f.found.Answers = append(f.found.Answers, cmd)
	return nil
}
