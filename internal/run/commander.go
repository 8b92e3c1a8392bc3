package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sirupsen/logrus"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/feedback"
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
	// answerOrder tells the dashboard what came of an order.
	answerOrder func(event.Order)
}

// applyCommands applies the commands on the issue and its pull request, oldest first, whether or not they were delivered.
// The answers to Ralph's questions come last.
func (c *commander) applyCommands(ctx context.Context, e trigger.Event, d inbox.Discussion, answers []inbox.Command, gh *hubstate.State) error {
	rec, takesRequests := c.store.Record(), requireOpenPull(*gh) == nil
	pending, err := c.inbox.Unanswered(ctx, d, func(cmd inbox.Command) bool {
		return isSettled(cmd, e, rec) || takesRequests && isRequest(cmd) ||
			slices.ContainsFunc(answers, func(answer inbox.Command) bool { return answer.Key() == cmd.Key() })
	})
	if err != nil {
		return err
	}
	// Words that came with a command must not undo it, as by a retry after a stop.
	if slices.ContainsFunc(pending, func(cmd inbox.Command) bool { return !commands[cmd.Verb].readOnly }) {
		answers = nil
	}
	for _, cmd := range append(pending, answers...) {
		c.log.WithField("sender", cmd.Comment.Author.Login).WithField("command", cmd.Verb).Info("a command was given")
		if err := c.inbox.Acknowledge(ctx, cmd.Comment); err != nil {
			return err
		}
		if err := c.applyCommand(ctx, cmd, gh); err != nil {
			return err
		}
	}
	return nil
}

// isRequest reports whether a command is free text, which is for a session unless it only says thanks.
func isRequest(cmd inbox.Command) bool {
	_, known := commands[cmd.Verb]
	return cmd.IsRequest(known) || !known && feedback.IsCourtesy(cmd.Words, false)
}

// pendingCommands lists the commands in some conversations that have had neither their effect nor their answer.
func pendingCommands(ctx context.Context, in *inbox.Inbox, e trigger.Event, rec *record.Record, numbers ...int) ([]inbox.Command, error) {
	d, err := in.ReadComments(ctx, e, numbers...)
	if err != nil {
		return nil, err
	}
	return in.Unanswered(ctx, d, func(cmd inbox.Command) bool { return isSettled(cmd, e, rec) })
}

// isSettled reports whether a run has nothing to do about a command. With no record, that is every comment but e's.
func isSettled(cmd inbox.Command, e trigger.Event, rec *record.Record) bool {
	post := cmd.Comment
	if rec == nil {
		return post.ID != e.CommentID
	}
	// In a pull request's conversation, this command is no business of the run's.
	verifies := cmd.Verb == verifyVerb && post.Number != rec.State.Request.Issue && post.Kind == app.InConversation
	takenByVersion1 := post.ReviewID != 0 && handled(rec, fmt.Sprintf("review:%d", post.ReviewID))
	outdated := predates(post, rec) && (post.ID != e.CommentID || !commands[cmd.Verb].readOnly)
	return verifies || takenByVersion1 || outdated || handled(rec, cmd.Key())
}

// predates reports whether a post was written before the run was last started, which overrules it.
func predates(p app.Post, rec *record.Record) bool {
	return p.CreatedAt.Before(cmp.Or(rec.State.Request.LabelledAt, rec.State.Started))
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
	if err := c.inbox.Reply(ctx, cmd.Comment, string(r)); err != nil || c.store.Record() == nil {
		return err
	}
	return applyOnce(ctx, c.store, cmd.Key(), func(*record.Record) error { return nil })
}

// prepare looks a command up, and returns its effect or its reply.
func (c *commander) prepare(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	switch row, known := commands[cmd.Verb]; {
	case cmd.Refusal != "":
		return nil, reply(cmd.Refusal)
	case isRequest(cmd) && c.store.Record() == nil:
		return nil, noRun
	case isRequest(cmd):
		// With a pull request to work on, the follow-ups take it.
		return nil, cmp.Or[error](requireOpenPull(*gh), reply("The comment changed while Ralph read it. Say it again."))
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

// applyButtons acts on the check run's Retry button, which has nowhere to put an answer, and on the dashboard's.
func (c *commander) applyButtons(ctx context.Context, e trigger.Event, gh *hubstate.State) error {
	if _, isOrder := e.Kind.Order(); isOrder {
		return c.applyOrder(ctx, e, gh)
	}
	if e.Kind != trigger.RetryPressed {
		return nil
	}
	if can, err := c.inbox.CanWrite(ctx, app.User{Login: e.Sender}); err != nil || !can {
		return err
	}
	do, err := c.retryEffect(ctx, "", *gh)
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
	if err := in.Acknowledge(ctx, cmd.Comment); err != nil {
		return err
	}
	return in.Answer(ctx, e.Number, cmd.Comment.ID, reply)
}
