package run

import (
	"context"
	"errors"
	"fmt"

	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
)

// operator stands where a command has its author's login. No login has a space.
const operator = "the operator"

// orderNotes says on the issue what each of the dashboard's orders did.
var orderNotes = map[string]string{
	"stop": "stopped the run", "retry": "had the run go on", "accept": "accepted work that was unconfirmed",
	"skip": "gave up a story", "approve": "approved the plan", "plan": "asked for a new plan", "update": "had the base merged in",
}

// applyOrder carries out an order from the dashboard once, and notes it on the issue. If it does nothing, the dashboard
// is told why.
func (c *commander) applyOrder(ctx context.Context, e trigger.Event, gh *hubstate.State) (err error) {
	verb, _ := e.Kind.Order()
	key, text := "button:"+e.Delivery, c.redactor.String(e.Text)
	if !handled(c.store.Record(), key) {
		var do effect
		var cmd inbox.Command
		cmd.Verb, cmd.Text, cmd.Comment.Author.Login, cmd.Comment.CreatedAt = verb, text, operator, e.At
		if do, err = c.prepareOrder(ctx, cmd, gh); err == nil {
			err = applyOnce(ctx, c.store, key, do)
		}
	}
	if why, refused := errors.AsType[reply](err); refused {
		c.log.WithField("reason", string(why)).Info("a button did nothing")
		c.answerOrder(event.Order{ID: e.Delivery, Refusal: string(why)})
		return nil
	}
	if err != nil {
		return err
	}
	c.answerOrder(event.Order{ID: e.Delivery})
	if gh.Issue.Number == 0 {
		return nil
	}
	// The marker tells two orders with the same words apart.
	note := fmt.Sprintf("<!-- ralph:order %x -->\nFrom the dashboard, %s %s.", e.Delivery, operator, orderNotes[verb])
	if text != "" {
		note += "\n\n" + escape.Block(text)
	}
	return hubstate.Optional(c.hub.CommentOnce(ctx, c.issue, note))
}

func (c *commander) prepareOrder(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	switch {
	case orderNotes[cmd.Verb] == "":
		return nil, reply("The worker does not know this order. Upgrade it.")
	case cmd.Verb == "plan":
		return replanEffect(cmd.Text, *gh)
	case (cmd.Verb == "accept" || cmd.Verb == "skip") && gh.Halt() != nil:
		return nil, reply(gh.Halt().Message)
	default:
		return commands[cmd.Verb].prepare(c, ctx, cmd, gh)
	}
}

// replanEffect answers a proposal. Unlike `/ralph plan` it keeps the text that a writer vouched for, since the dashboard
// does not show the issue.
func replanEffect(answer string, gh hubstate.State) (effect, error) {
	if !gh.Issue.Open {
		return nil, reply("The issue is closed.")
	}
	return func(rec *record.Record) error {
		if !rec.State.HaltedFor(record.HaltProposal) {
			return reply("No proposal is waiting for an answer.")
		}
		askForPlan(rec, answer)
		rec.Retry("", nil)
		return nil
	}, nil
}

// closeOrder answers an order whose handling is over. Only an order's first answer counts, so this one is seen when the
// order never reached a record.
func (s *Service) closeOrder(e trigger.Event, err error) {
	if _, isOrder := e.Kind.Order(); isOrder && err == nil {
		const why = "Ralph could not read or save this run's record. Check that the App is still installed, and the repository not archived."
		s.cfg.Observe(trigger.Target{Repo: e.Repo, Issue: e.Number}, event.Event{Kind: event.Ordered, Order: &event.Order{ID: e.Delivery, Refusal: why}})
	}
}
