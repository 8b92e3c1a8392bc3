package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// order is a writer's command that has had neither its effect nor its answer.
type order struct {
	command
	comment app.Comment
}

func (o order) key() string { return fmt.Sprintf("comment:%d", o.comment.ID) }

// heedCommands obeys the commands on the issue and its pull request, oldest first, whether or not they were delivered.
func (v *visit) heedCommands(ctx context.Context, e trigger.Event, f *facts) error {
	if f.issue.Number == 0 || v.store.rec == nil && e.Kind != trigger.Commented {
		return nil
	}
	numbers := []int{v.target.Issue}
	if f.pull != nil {
		numbers = append(numbers, f.pull.Number)
	}
	orders, err := v.orders(ctx, e, v.store.rec, numbers...)
	if err != nil {
		return err
	}
	for _, o := range orders {
		v.log.WithField("sender", o.comment.Author.Login).WithField("command", o.verb).Info("a command was given")
		if err := v.acknowledge(ctx, o); err != nil {
			return err
		}
		if err := v.obey(ctx, o, f); err != nil {
			return err
		}
	}
	return nil
}

// orders lists what is to be obeyed. With no record, that is only the comment that e is about.
func (v *visit) orders(ctx context.Context, e trigger.Event, rec *record.Record, numbers ...int) ([]order, error) {
	comments, answered, err := v.comments(ctx, e, numbers)
	if err != nil {
		return nil, err
	}
	var orders []order
	for _, c := range comments {
		cmd, ok := parseCommand(c.Body)
		o := order{cmd, c}
		if !ok || answered[c.ID] || rec == nil && c.ID != e.CommentID || rec != nil && (handled(rec, o.key()) || outdated(o, e, rec)) {
			continue
		}
		can, err := v.canWrite(ctx, c.Author)
		if err != nil {
			return nil, err
		}
		if can {
			o.text = v.Redactor.String(o.text)
			orders = append(orders, o)
		}
	}
	return orders, nil
}

// comments returns people's comments in order, and the ids of those that Ralph has answered.
func (v *visit) comments(ctx context.Context, e trigger.Event, numbers []int) ([]app.Comment, map[int64]bool, error) {
	var comments []app.Comment
	answered := map[int64]bool{}
	for _, n := range numbers {
		listed, err := v.hub.Comments(ctx, n)
		if err != nil {
			return nil, nil, err
		}
		for _, c := range listed {
			if c.Number = n; c.Author.Login != v.self.Login {
				comments = append(comments, c)
			} else if id, ok := report.RepliesTo(c.Body); ok {
				answered[id] = true
			}
		}
	}
	// A delivery can arrive before GitHub lists its comment.
	if e.Kind == trigger.Commented && !slices.ContainsFunc(comments, func(c app.Comment) bool { return c.ID == e.CommentID }) {
		comments = append(comments, app.Comment{
			ID: e.CommentID, Number: e.Number, Author: app.User{Login: e.Sender}, Body: e.Body, CreatedAt: cmp.Or(e.At, time.Now()),
		})
	}
	slices.SortFunc(comments, func(a, b app.Comment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, answered, nil
}

// outdated reports whether a command was given before the run was last started, which overrules it.
func outdated(o order, e trigger.Event, rec *record.Record) bool {
	if o.comment.ID == e.CommentID && (o.verb == "help" || o.verb == "status") {
		return false
	}
	return o.comment.CreatedAt.Before(cmp.Or(rec.State.Request.LabelledAt, rec.State.Started))
}

func (v *visit) acknowledge(ctx context.Context, o order) error {
	return optional(v.hub.React(ctx, o.comment.ID, "eyes"))
}

// answer replies to a command, once.
func (v *visit) answer(ctx context.Context, number int, comment int64, markdown string) error {
	_, err := v.hub.CreateComment(ctx, number, report.ReplyMarker(comment), v.Redactor.String(report.Reply(comment, markdown)))
	// An answer that can never be posted must not keep later commands waiting.
	return optional(err)
}

// answerElsewhere answers a command on a pull request that is not Ralph's.
func (v *visit) answerElsewhere(ctx context.Context, e trigger.Event) error {
	orders, err := v.orders(ctx, e, nil, e.Number)
	if err != nil || len(orders) == 0 {
		return err
	}
	o, reply := orders[0], "This pull request is not one of Ralph's, so nothing was done."
	if o.verb == "help" {
		reply = report.Help()
	}
	if err := v.acknowledge(ctx, o); err != nil {
		return err
	}
	return v.answer(ctx, e.Number, o.comment.ID, reply)
}
