// Package inbox finds the /ralph commands in comments, checks who gave them, and posts the answers.
package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/app"
	"ralph/internal/run/hubstate"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// Inbox reads and answers the commands in one repository. It remembers who has write access, so it should be short-lived,
// and it is not safe for concurrent use.
type Inbox struct {
	hub      *app.Repo
	self     app.Identity
	redactor *redact.Redactor
	writers  map[string]bool
}

// New returns an inbox for the App that self names.
func New(hub *app.Repo, self app.Identity, redactor *redact.Redactor) *Inbox {
	return &Inbox{hub: hub, self: self, redactor: redactor, writers: map[string]bool{}}
}

// Command is a command, and the comment that gave it.
type Command struct {
	Line
	Comment app.Comment
}

// Key names the command in the record's list of what has been handled.
func (c Command) Key() string { return fmt.Sprintf("comment:%d", c.Comment.ID) }

// Unanswered lists the commands that writers have given on some issues or pull requests, oldest first. It leaves out
// those that Ralph has answered, and those that skip picks.
func (in *Inbox) Unanswered(ctx context.Context, e trigger.Event, numbers []int, skip func(Command) bool) ([]Command, error) {
	comments, answered, err := in.comments(ctx, e, numbers)
	if err != nil {
		return nil, err
	}
	var commands []Command
	for _, comment := range comments {
		line, ok := Parse(comment.Body)
		c := Command{line, comment}
		if !ok || answered[comment.ID] || skip(c) {
			continue
		}
		can, err := in.CanWrite(ctx, comment.Author)
		if err != nil {
			return nil, err
		}
		if can {
			c.Text = in.redactor.String(c.Text)
			commands = append(commands, c)
		}
	}
	return commands, nil
}

// comments returns people's comments in order, and the ids of those that Ralph has answered.
func (in *Inbox) comments(ctx context.Context, e trigger.Event, numbers []int) ([]app.Comment, map[int64]bool, error) {
	var comments []app.Comment
	answered := map[int64]bool{}
	for _, n := range numbers {
		listed, err := in.hub.Comments(ctx, n)
		if err != nil {
			return nil, nil, err
		}
		for _, c := range listed {
			if c.Number = n; c.Author.Login != in.self.Login {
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

// Acknowledge reacts to a command, to show that Ralph has seen it.
func (in *Inbox) Acknowledge(ctx context.Context, cmd Command) error {
	return hubstate.Optional(in.hub.React(ctx, cmd.Comment.ID, "eyes"))
}

// Answer replies to a command, once.
func (in *Inbox) Answer(ctx context.Context, number int, comment int64, markdown string) error {
	_, err := in.hub.CreateComment(ctx, number, report.ReplyMarker(comment), in.redactor.String(report.Reply(comment, markdown)))
	// An answer that can never be posted must not keep later commands waiting.
	return hubstate.Optional(err)
}

// CanWrite reports whether a user is a person with write access.
func (in *Inbox) CanWrite(ctx context.Context, user app.User) (bool, error) {
	if user.Bot || user.Login == "" || strings.HasSuffix(user.Login, "[bot]") {
		return false, nil
	}
	if can, known := in.writers[user.Login]; known {
		return can, nil
	}
	can, err := in.hub.CanWrite(ctx, user.Login)
	if err == nil {
		in.writers[user.Login] = can
	}
	return can, err
}
