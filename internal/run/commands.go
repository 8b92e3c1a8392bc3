package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/halt"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

// command is what a /ralph verb does.
type command struct {
	// prepare asks GitHub whatever it needs to, and returns the change to make. To answer instead, it returns a reply.
	prepare func(*commander, context.Context, inbox.Command, *hubstate.State) (effect, error)
	// needsRun refuses the command on an issue that has no record.
	needsRun bool
	// readOnly commands are answered even if the run was started again before they were delivered.
	readOnly bool
}

// commands holds every /ralph verb. A new one also needs a line in report.Help.
var commands = map[string]command{
	"help":     {prepare: (*commander).help, readOnly: true},
	"status":   {prepare: (*commander).status, needsRun: true, readOnly: true},
	"plan":     {prepare: (*commander).plan},
	"check":    {prepare: (*commander).check},
	"approve":  {prepare: (*commander).approve, needsRun: true},
	"stop":     {prepare: (*commander).stop, needsRun: true},
	"retry":    {prepare: (*commander).retry, needsRun: true},
	"accept":   {prepare: (*commander).accept, needsRun: true},
	"skip":     {prepare: (*commander).skip, needsRun: true},
	"restart":  {prepare: (*commander).restart, needsRun: true},
	"fix":      {prepare: (*commander).fix, needsRun: true},
	verifyVerb: {prepare: (*commander).verify, readOnly: true},
	"update":   {prepare: (*commander).update, needsRun: true},
}

// reply is the outcome of a command that changes nothing: markdown to answer it with.
type reply string

func (r reply) Error() string { return string(r) }

// effect changes the record, or returns a reply. It runs again if someone else saves the record first.
type effect func(*record.Record) error

const noRun = reply("Ralph has no run for this issue. Someone with write access starts one by putting the `ralph` label on; " +
	"if it is on already, take it off and put it on again.")

func (*commander) help(context.Context, inbox.Command, *hubstate.State) (effect, error) {
	return nil, reply(report.Help())
}

// verify answers on an issue or in a review. In a pull request's conversation, handleVerify takes the command.
func (*commander) verify(context.Context, inbox.Command, *hubstate.State) (effect, error) {
	return nil, reply("Say `/ralph verify` on the pull request that is to be verified, in a comment outside any review.")
}

func (c *commander) status(context.Context, inbox.Command, *hubstate.State) (effect, error) {
	return nil, reply(report.Brief(c.store.Record(), c.links()))
}

func (*commander) stop(_ context.Context, cmd inbox.Command, _ *hubstate.State) (effect, error) {
	return stopEffect(cmd.Comment.Author.Login), nil
}

func stopEffect(by string) effect {
	return func(rec *record.Record) error {
		wasChecking := checking(rec)
		if wasChecking {
			rec.State.Request.Planning = nil
		}
		h := halt.New(record.HaltStopped, "The run was stopped.")
		if h.By = by; rec.Answering() {
			rec.HaltWork(h)
			return nil
		}
		if phase := rec.Phase(); phase != record.Running && phase != record.Parked {
			if wasChecking {
				return nil
			}
			return reply("The run is not going on, so there is nothing to stop.")
		}
		rec.State.HaltWith(h)
		return nil
	}
}

func (c *commander) retry(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	return c.retryEffect(ctx, cmd.Text, *gh)
}

func (c *commander) retryEffect(ctx context.Context, text string, gh hubstate.State) (effect, error) {
	if h := gh.Halt(); h != nil {
		return nil, reply(h.Message)
	}
	text, fresh := inbox.SplitFresh(text)
	hint, allow, err := inbox.SplitAllow(text)
	if err != nil {
		return nil, reply(err.Error() + ".")
	}
	body, err := c.presentBody(ctx, gh)
	if err != nil {
		return nil, err
	}
	return func(rec *record.Record) error {
		wasDone, known := rec.Phase() == record.Done, rec.State.Warnings
		if rec.State.HaltedFor(record.HaltEdited) {
			rec.State.Request.Title = c.redactor.String(gh.Issue.Title)
		}
		if goOn(rec, body, hint, allow); fresh {
			rec.DiscardSavedWork()
		}
		if wasDone && rec.Phase() == record.Done && !rec.Answering() {
			answer := "Every story has passed, so there is nothing to retry. To ask for a change, say `/ralph fix` and what to change."
			if added := slices.DeleteFunc(slices.Clone(rec.State.Warnings), func(w string) bool { return slices.Contains(known, w) }); len(added) > 0 {
				answer += "\n\n" + escape.Block(cut.Truncate(strings.Join(added, "\n"), 6000))
			}
			return reply(answer)
		}
		return nil
	}, nil
}

// presentBody returns the issue's text, or a reply if someone without write access has changed it.
func (c *commander) presentBody(ctx context.Context, gh hubstate.State) (string, error) {
	vouch, rec := c.intake.vouchedBody, c.store.Record()
	if rec.State.HaltedFor(record.HaltEdited) {
		vouch = c.intake.vouchedIssue
	} else if body := c.redactor.String(gh.Issue.Body); body == rec.State.Request.Body {
		return body, nil
	}
	body, vouched, err := vouch(ctx, time.Time{})
	if !vouched && (err == nil || errors.Is(err, app.ErrNotFound)) {
		return "", reply(askForLabel)
	}
	return body, err
}

func (*commander) accept(_ context.Context, cmd inbox.Command, _ *hubstate.State) (effect, error) {
	id, _, _ := strings.Cut(cmd.Text, "\n")
	id = strings.Trim(id, " \t`.")
	return func(rec *record.Record) error {
		waiting := rec.Unconfirmed()
		if len(waiting) == 0 {
			return reply("No story is unconfirmed, so there is nothing to accept.")
		}
		if len(rec.Accept(id, cmd.Comment.Author.Login)) == 0 {
			return reply(fmt.Sprintf("%s is not an unconfirmed story. These are: %s.", escape.Code(cut.Truncate(id, 80)), escape.Code(strings.Join(waiting, ", "))))
		}
		if rec.State.Halt == nil {
			// The branch may have moved while the run waited.
			rec.State.Unfinish()
		}
		return nil
	}, nil
}

// fix answers the bare command. With any text it is a request, which the follow-ups take.
func (*commander) fix(_ context.Context, _ inbox.Command, gh *hubstate.State) (effect, error) {
	if err := requireOpenPull(*gh); err != nil {
		return nil, err
	}
	return nil, reply("Say what to change, as in `/ralph fix Round the total to whole cents`.")
}

func (*commander) update(_ context.Context, _ inbox.Command, gh *hubstate.State) (effect, error) {
	if err := requireOpenPull(*gh); err != nil {
		return nil, err
	}
	return func(rec *record.Record) error {
		rec.ExpectChange()
		return askForMerge(rec)
	}, nil
}

// requireOpenPull returns a reply unless the run has a pull request that Ralph may still work on.
func requireOpenPull(gh hubstate.State) error {
	if gh.Pull == nil {
		return reply("The run has no pull request yet.")
	}
	if h := gh.Halt(); h != nil {
		return reply(h.Message)
	}
	return nil
}
