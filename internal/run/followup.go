package run

import (
	"context"

	"ralph/internal/record"
)

// followUp turns what has happened to the pull request into stories.
func (v *visit) followUp(ctx context.Context, f facts) error {
	if f.pull == nil || forbidden(f) != nil {
		return nil
	}
	if err := recordCIResults(ctx, v.hub, v.store); err != nil {
		return err
	}
	if err := v.heedReviews(ctx, *f.pull); err != nil || v.store.rec.Phase() != record.Done {
		return err
	}
	if request := v.store.rec.State.Request; request.Update || request.Unread {
		// It was asked for while a worker was past the point where it merges and reads the stories.
		return v.store.update(ctx, func(rec *record.Record) error {
			rec.State.Unfinish()
			return nil
		})
	}
	if f.pull.Conflicts && !handled(v.store.rec, "conflict:"+f.pull.HeadSHA) {
		return v.once(ctx, "conflict:"+f.pull.HeadSHA, askForMerge)
	}
	return v.heedCI(ctx, *f.pull)
}

// requestFollowUp is `/ralph fix` and `/ralph update`.
func requestFollowUp(o order, f facts) (effect, error) {
	if f.pull == nil {
		return nil, reply("The run has no pull request yet.")
	}
	if h := forbidden(f); h != nil {
		return nil, reply(h.Message)
	}
	if o.verb == "fix" && o.text == "" {
		return nil, reply("Say what to change, as in `/ralph fix Round the total to whole cents`.")
	}
	return func(rec *record.Record) error {
		goOn(rec)
		if o.verb == "update" {
			return askForMerge(rec)
		}
		addFeedback(rec, o.comment.Author.Login, []string{o.text})
		return nil
	}, nil
}

// goOn lifts a halt that only waited for a person to say what to do. A stop, or a spent budget, still takes a retry.
func goOn(rec *record.Record) {
	if rec.State.HaltedFor(record.HaltUnconfirmed, record.HaltBlocked) {
		rec.State.Resume()
	}
}
