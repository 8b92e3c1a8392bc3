package run

import (
	"context"
	"fmt"
	"strings"

	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

func (*commander) skip(_ context.Context, cmd inbox.Command, _ *hubstate.State) (effect, error) {
	id, _, _ := strings.Cut(strings.Join(strings.Fields(cmd.Text), " "), " ")
	return skipEffect(strings.Trim(id, "`*.,:"), cmd.Comment.Author.Login), nil
}

func skipEffect(id, by string) effect {
	return func(rec *record.Record) error {
		if rec.Skip(id, by) != "" {
			return nil
		}
		left := append(rec.Unfinished(), rec.Unconfirmed()...)
		if len(left) == 0 {
			return reply("No story is left to do, so there is nothing to skip.")
		}
		return reply(fmt.Sprintf("Say which story to give up, as in %s. These are left: %s.",
			escape.Code("/ralph skip "+left[0]), escape.Code(strings.Join(cut.List(left, 30), ", "))))
	}
}

// restart closes the pull request, and starts the issue again from its present text.
func (c *commander) restart(ctx context.Context, cmd inbox.Command, gh *hubstate.State) (effect, error) {
	if h := (hubstate.State{Issue: gh.Issue}).Halt(); h != nil {
		return nil, reply(h.Message)
	}
	body, err := c.presentBody(ctx, *gh)
	if err != nil {
		return nil, err
	}
	if pull := gh.Pull; pull != nil && pull.Open {
		note := fmt.Sprintf("Closed by `/ralph restart`. The work on #%d starts afresh on a new branch; this branch is kept.", c.issue)
		if err := hubstate.Optional(c.hub.CommentOnce(ctx, pull.Number, note)); err != nil {
			return nil, err
		}
		if err := c.hub.ClosePull(ctx, pull.Number); err != nil {
			return nil, err
		}
	}
	gh.Pull = nil
	return func(rec *record.Record) error {
		_, commit := c.store.Latest()
		rec.Restart(commit)
		rec.State.Request.Requester = cmd.Comment.Author.Login
		goOn(rec, body, cmd.Text, nil)
		return nil
	}, nil
}
