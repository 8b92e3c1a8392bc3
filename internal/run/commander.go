package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/run/store"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// commander carries out what people ask for with comments and buttons. The commands themselves are in commands.go.
type commander struct {
	issue    int
	hub      *app.Repo
	store    *store.Store
	inbox    *inbox.Inbox
	intake   *intake
	links    func() report.Links
	redactor *redact.Redactor
	log      logrus.FieldLogger
}

// applyCommands applies the commands on the issue and its pull request, oldest first, whether or not they were delivered.
func (c *commander) applyCommands(ctx context.Context, e trigger.Event, gh *hubstate.State) error {
	if gh.Issue.Number == 0 || c.store.Record() == nil && e.Kind != trigger.Commented {
		return nil
	}
	numbers := []int{c.issue}
	if gh.Pull != nil {
		numbers = append(numbers, gh.Pull.Number)
	}
	pending, err := pendingCommands(ctx, c.inbox, e, c.store.Record(), numbers...)
	if err != nil {
		return err
	}
	for _, cmd := range pending {
		c.log.WithField("sender", cmd.Comment.Author.Login).WithField("command", cmd.Verb).Info("a command was given")
		if err := c.inbox.Acknowledge(ctx, cmd); err != nil {
			return err
		}
		if err := c.applyCommand(ctx, cmd, gh); err != nil {
			return err
		}
	}
	return nil
}

// pendingCommands lists the commands that have had neither their effect nor their answer. With no record, that is only
// the comment that e is about.
func pendingCommands(ctx context.Context, in *inbox.Inbox, e trigger.Event, rec *record.Record, numbers ...int) ([]inbox.Command, error) {
	return in.Unanswered(ctx, e, numbers, func(cmd inbox.Command) bool {
		if rec == nil {
			return cmd.Comment.ID != e.CommentID
		}
		// On a pull request, this command is no business of the run's.
		verifies := cmd.Verb == verifyVerb && cmd.Comment.Number != rec.State.Request.Issue
		return verifies || handled(rec, cmd.Key()) || outdated(cmd, e, rec)
	})
}

// outdated reports whether a command was given before the run was last started, which overrules it.
func outdated(cmd inbox.Command, e trigger.Event, rec *record.Record) bool {
	if cmd.Comment.ID == e.CommentID && commands[cmd.Verb].readOnly {
		return false
	}
	return cmd.Comment.CreatedAt.Before(cmp.Or(rec.State.Request.LabelledAt, rec.State.Started))
}

// applyCommand gives a command either its effect or its answer, and never twice.
func (c *commander) applyCommand(ctx context.Context, cmd inbox.Command, gh *hubstate.State) error {
	do, err := c.prepare(ctx, cmd, gh)
	if err == nil {
		err = applyOnce(ctx, c.store, cmd.Key(), do)
	}
	var r reply
	if !errors.As(err, &r) {
		return err
	}
	if err := c.inbox.Answer(ctx, cmd.Comment.Number, cmd.Comment.ID, string(r)); err != nil || c.store.Record() == nil {
		return err
	}
	return applyOnce(ctx, c.store, cmd.Key(), func(*record.Record) error { return nil })
}

// prepare looks a command up, and returns its effect or its reply.
func (c *commander) prepare(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	switch row, known := commands[cmd.Verb]; {
	case !known:
		return nil, reply(fmt.Sprintf("%s is not a command.\n\n%s", escape.Code("/ralph "+cut.Truncate(cmd.Verb, 40)), report.Help()))
	case row.needsRun && c.store.Record() == nil:
		return nil, noRun
	default:
		return row.prepare(c, ctx, cmd, gh)
	}
}

// applyOnce saves an effect together with its key, unless the record already has that key.
func applyOnce(ctx context.Context, s *store.Store, key string, do effect) error {
	return s.Update(ctx, func(rec *record.Record) error {
		if handled(rec, key) {
			return record.ErrUnchanged
		}
		markHandled(rec, key)
		return do(rec)
	})
}

// applyButtons acts on the check run's Retry button and the dashboard's. Neither has anywhere to put an answer.
func (c *commander) applyButtons(ctx context.Context, e trigger.Event, gh hubstate.State) error {
	var do effect
	var err error
	switch e.Kind {
	case trigger.OperatorStop:
		do = stopEffect("")
	case trigger.OperatorRetry:
		do, err = c.retryEffect(ctx, "", gh)
	case trigger.RetryPressed:
		if can, err := c.inbox.CanWrite(ctx, app.User{Login: e.Sender}); err != nil || !can {
			return err
		}
		do, err = c.retryEffect(ctx, "", gh)
	default:
		return nil
	}
	if err == nil {
		err = applyOnce(ctx, c.store, "button:"+e.Delivery, do)
	}
	var r reply
	if errors.As(err, &r) {
		c.log.WithField("reason", string(r)).Info("a button did nothing")
		return nil
	}
	return err
}

// answerOnOtherPull answers a command on a pull request that is not Ralph's.
func answerOnOtherPull(ctx context.Context, in *inbox.Inbox, e trigger.Event) error {
	pending, err := pendingCommands(ctx, in, e, nil, e.Number)
	if err != nil || len(pending) == 0 {
		return err
	}
	cmd, reply := pending[0], "This pull request is not one of Ralph's, so nothing was done. `/ralph verify` gathers the evidence for it."
	if cmd.Verb == "help" {
		reply = report.Help()
	}
	if err := in.Acknowledge(ctx, cmd); err != nil {
		return err
	}
	return in.Answer(ctx, e.Number, cmd.Comment.ID, reply)
}
