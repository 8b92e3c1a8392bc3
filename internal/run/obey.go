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
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// reply is the outcome of a command that changes nothing: markdown to answer it with.
type reply string

func (r reply) Error() string { return string(r) }

// effect changes the record, or returns a reply.
type effect func(*record.Record) error

const noRun = reply("Ralph has no run for this issue. Someone with write access starts one by putting the `ralph` label on; " +
	"if it is on already, take it off and put it on again.")

// obey gives a command either its effect or its answer, and never twice.
func (v *visit) obey(ctx context.Context, o order, f *facts) error {
	do, err := v.interpret(ctx, o, f)
	if err == nil {
		err = v.once(ctx, o.key(), do)
	}
	var r reply
	if !errors.As(err, &r) {
		return err
	}
	if err := v.answer(ctx, o.comment.Number, o.comment.ID, string(r)); err != nil || v.store.rec == nil {
		return err
	}
	return v.once(ctx, o.key(), func(*record.Record) error { return nil })
}

// once saves an effect together with the note that it has been had.
func (v *visit) once(ctx context.Context, key string, do effect) error {
	return v.store.update(ctx, func(rec *record.Record) error {
		if handled(rec, key) {
			return record.ErrUnchanged
		}
		markHandled(rec, key)
		return do(rec)
	})
}

func (v *visit) interpret(ctx context.Context, o order, f *facts) (effect, error) {
	by := o.comment.Author.Login
	switch o.verb {
	case "help":
		return nil, reply(report.Help())
	case "plan", "check":
		return v.requestPlanning(ctx, o, *f)
	case "status", "stop", "retry", "accept", "approve", "fix", "update":
		if v.store.rec == nil {
			return nil, noRun
		}
	default:
		return nil, reply(fmt.Sprintf("%s is not a command.\n\n%s", escape.Code("/ralph "+cut.Truncate(o.verb, 40)), report.Help()))
	}
	switch o.verb {
	case "status":
		return nil, reply(report.Brief(v.store.rec, v.links()))
	case "stop":
		return stop(by), nil
	case "retry":
		return v.retry(ctx, o.text, *f)
	case "accept":
		return accept(o.text, by), nil
	case "approve":
		return v.approve(ctx, o, f)
	default:
		return requestFollowUp(o, *f)
	}
}

func stop(by string) effect {
	return func(rec *record.Record) error {
		wasChecking := checking(rec)
		if wasChecking {
			rec.State.Request.Planning = nil
		}
		if phase := rec.Phase(); phase != record.Running && phase != record.Parked {
			if wasChecking {
				return nil
			}
			return reply("The run is not going on, so there is nothing to stop.")
		}
		h := halt(record.HaltStopped, "The run was stopped.")
		h.By = by
		rec.State.HaltWith(h)
		return nil
	}
}

func (v *visit) retry(ctx context.Context, text string, f facts) (effect, error) {
	if h := forbidden(f); h != nil {
		return nil, reply(h.Message)
	}
	hint, allow, err := splitAllow(text)
	if err != nil {
		return nil, reply(err.Error() + ".")
	}
	body := v.Redactor.String(f.issue.Body)
	if body != v.store.rec.State.Request.Body {
		var vouched bool
		if body, vouched, err = v.vouchedBody(ctx, time.Time{}); err != nil && !errors.Is(err, app.ErrNotFound) {
			return nil, err
		}
		if !vouched {
			return nil, reply(askForLabel)
		}
	}
	return func(rec *record.Record) error {
		wasDone, known := rec.Phase() == record.Done, rec.State.Warnings
		restart(rec, body, hint, allow)
		if wasDone && rec.Phase() == record.Done {
			answer := "Every story has passed, so there is nothing to retry. To ask for a change, say `/ralph fix` and what to change."
			if news := slices.DeleteFunc(slices.Clone(rec.State.Warnings), func(w string) bool { return slices.Contains(known, w) }); len(news) > 0 {
				answer += "\n\n" + escape.Block(cut.Truncate(strings.Join(news, "\n"), 6000))
			}
			return reply(answer)
		}
		return nil
	}, nil
}

func accept(text, by string) effect {
	id, _, _ := strings.Cut(text, "\n")
	id = strings.Trim(id, " \t`.")
	return func(rec *record.Record) error {
		waiting := rec.Unconfirmed()
		if len(waiting) == 0 {
			return reply("No story is unconfirmed, so there is nothing to accept.")
		}
		if len(rec.Accept(id, by)) == 0 {
			return reply(fmt.Sprintf("%s is not an unconfirmed story. These are: %s.", escape.Code(cut.Truncate(id, 80)), escape.Code(strings.Join(waiting, ", "))))
		}
		if rec.State.Halt == nil {
			// The branch may have moved while the run waited.
			rec.State.Unfinish()
		}
		return nil
	}
}

// heedButtons obeys the check run's Retry button and the dashboard. Neither has anywhere to put an answer.
func (v *visit) heedButtons(ctx context.Context, e trigger.Event, f facts) error {
	var do effect
	var err error
	switch e.Kind {
	case trigger.OperatorStop:
		do = stop("")
	case trigger.OperatorRetry:
		do, err = v.retry(ctx, "", f)
	case trigger.RetryPressed:
		if can, err := v.canWrite(ctx, app.User{Login: e.Sender}); err != nil || !can {
			return err
		}
		do, err = v.retry(ctx, "", f)
	default:
		return nil
	}
	if err == nil {
		err = v.once(ctx, "button:"+e.Delivery, do)
	}
	var r reply
	if errors.As(err, &r) {
		v.log.WithField("reason", string(r)).Info("a button did nothing")
		return nil
	}
	return err
}
