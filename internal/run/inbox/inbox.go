// Package inbox reads what people say to Ralph, decides whose words may be passed on, and posts the answers.
package inbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/run/hubstate"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
	"ralph/internal/ui/report"
)

// Inbox reads and answers posts in one repository. It remembers who has write access, so it should be short-lived,
// and it is not safe for concurrent use.
type Inbox struct {
	hub      *app.Repo
	self     app.Identity
	redactor *redact.Redactor
	writers  map[string]bool
	// config is the ralph.json of branch, once it has been read.
	branch   string
	defaults config.Defaults
	config   *config.Config
}

// New returns an inbox for the App that self names.
func New(hub *app.Repo, self app.Identity, redactor *redact.Redactor) *Inbox {
	return &Inbox{hub: hub, self: self, redactor: redactor, writers: map[string]bool{}}
}

// Key names a post in the record's list of what has been handled.
func Key(p app.Post) string {
	if p.Kind == app.InReview {
		// "review:ID" is how version 1 named a review together with its comments.
		return fmt.Sprintf("summary:%d", p.ID)
	}
	return fmt.Sprintf("%s:%d", p.Kind, p.ID)
}

// Discussion is all that has been written on an issue and its pull request, by anyone. Nothing in it has been vetted.
type Discussion struct {
	// Pull is zero if no pull request's reviews were read.
	Pull                int
	Comments, Summaries []app.Post
	Threads             []app.Thread
	// answered has the keys of the comments that Ralph has answered.
	answered map[string]bool
}

// Answered reports whether Ralph has answered a comment in its conversation.
func (d Discussion) Answered(p app.Post) bool { return d.answered[Key(p)] }

// Posts returns every post, oldest first.
func (d Discussion) Posts() []app.Post {
	posts := slices.Concat(d.Comments, d.Summaries)
	for _, t := range d.Threads {
		posts = append(posts, t.Posts...)
	}
	slices.SortStableFunc(posts, func(a, b app.Post) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return posts
}

// Read reads an issue's comments and, unless pull is zero, its pull request's comments and reviews.
// After an error, what it returns is incomplete but sound.
func (in *Inbox) Read(ctx context.Context, e trigger.Event, issue, pull int) (Discussion, error) {
	if pull == 0 {
		return in.ReadComments(ctx, e, issue)
	}
	d, err := in.ReadComments(ctx, e, issue, pull)
	// The threads go first, so that each one's review is among the summaries.
	if d.Pull = pull; err == nil {
		d.Threads, err = in.hub.Threads(ctx, pull)
	}
	if err == nil {
		d.Summaries, err = in.hub.Summaries(ctx, pull)
	}
	verdicts := map[int64]string{}
	for _, review := range d.Summaries {
		verdicts[review.ID] = review.Verdict
	}
	for _, t := range d.Threads {
		for i, p := range t.Posts {
			t.Posts[i].Verdict = verdicts[p.ReviewID]
		}
	}
	return d, err
}

// ReadComments reads only the conversations of some issues or pull requests.
func (in *Inbox) ReadComments(ctx context.Context, e trigger.Event, numbers ...int) (Discussion, error) {
	d := Discussion{answered: map[string]bool{}}
	for _, n := range numbers {
		listed, err := in.hub.Conversation(ctx, n)
		if err != nil {
			return Discussion{}, err
		}
		d.Comments = append(d.Comments, listed...)
	}
	for _, c := range d.Comments {
		if id, ok := report.RepliesTo(c.Body); ok && in.self.Is(c.Author.Login) {
			d.answered[Key(app.Post{Kind: app.InConversation, ID: id})] = true
		}
	}
	// A delivery can arrive before GitHub lists its comment.
	if e.Kind == trigger.Commented && !slices.ContainsFunc(d.Comments, func(c app.Post) bool { return c.ID == e.CommentID }) {
		d.Comments = append(d.Comments, app.Post{
			Kind: app.InConversation, ID: e.CommentID, Number: e.Number, Author: app.User{Login: e.Sender}, Body: e.Body,
			CreatedAt: cmp.Or(e.At, time.Now()), Edited: e.Edited,
		})
	}
	slices.SortFunc(d.Comments, func(a, b app.Post) int { return cmp.Compare(a.ID, b.ID) })
	return d, nil
}

// Command is a post that addresses Ralph.
type Command struct {
	Message
	Comment app.Post
	// OnPull is set when the post is on the run's pull request.
	OnPull bool
	// Refusal is markdown that says why the command may not be carried out, or is empty.
	Refusal string
}

// Key names the command in the record's list of what has been handled.
func (c Command) Key() string { return Key(c.Comment) }

// Addressed returns a post as a command, and reports whether it addresses Ralph.
func (in *Inbox) Addressed(d Discussion, p app.Post) (Command, bool) {
	message, ok := Read(p.Body, in.self.Slug)
	if ok && message.Verb == "" && message.Words == "" && p.Kind == app.InConversation {
		message.Verb = "help"
	}
	return Command{Message: message, Comment: p, OnPull: p.Number == d.Pull}, ok && !in.self.Is(p.Author.Login)
}

// Unanswered lists the commands that writers have given, oldest first. It leaves out those that Ralph has answered, and
// those that skip picks.
func (in *Inbox) Unanswered(ctx context.Context, d Discussion, skip func(Command) bool) ([]Command, error) {
	var commands []Command
	for _, post := range d.Posts() {
		cmd, ok := in.Addressed(d, post)
		if !ok || d.Answered(post) || skip(cmd) {
			continue
		}
		can, err := in.CanWrite(ctx, post.Author)
		if err == nil && can {
			cmd, can, err = in.vetCommand(ctx, d, cmd)
		}
		if err != nil {
			return nil, err
		}
		if can {
			commands = append(commands, cmd)
		}
	}
	return commands, nil
}

// vetCommand reads a command again from its vetted text, and reports whether that still is a person's command.
func (in *Inbox) vetCommand(ctx context.Context, d Discussion, cmd Command) (_ Command, ok bool, err error) {
	texts, err := in.Vet(ctx, cmd.Comment)
	if err != nil {
		return cmd, false, err
	}
	if cmd.Refusal = texts[0].Refusal(cmd.Comment); cmd.Refusal != "" {
		cmd.Text, cmd.Words = "", ""
		// A listed bot that can write is not answered, or the two might never stop.
		role, err := in.RoleOf(ctx, cmd.Comment.Author)
		return cmd, role == Writer, err
	}
	cmd.Comment.Body = texts[0].Body
	cmd, ok = in.Addressed(d, cmd.Comment)
	cmd.Text, cmd.Words = in.redactor.String(cmd.Text), in.redactor.String(cmd.Words)
	return cmd, ok, nil
}

// Acknowledge reacts to a post, to show that Ralph has seen it.
func (in *Inbox) Acknowledge(ctx context.Context, p app.Post) error {
	return hubstate.Optional(in.hub.MarkSeen(ctx, p))
}

// Answer replies to a comment in a conversation, once.
func (in *Inbox) Answer(ctx context.Context, number int, comment int64, markdown string) error {
	_, err := in.hub.CreateComment(ctx, number, report.ReplyMarker(comment), in.redactor.String(report.Reply(comment, markdown)))
	// An answer that can never be posted must not keep later commands waiting.
	return hubstate.Optional(err)
}

// Reply answers a post where it stands, unless Ralph has already given that answer. A review is answered in the conversation.
func (in *Inbox) Reply(ctx context.Context, to app.Post, markdown string) error {
	switch markdown = in.redactor.String(markdown); to.Kind {
	case app.InThread:
		return hubstate.Optional(in.hub.ReplyToThread(ctx, to.Number, to.ID, report.ReplyMarker(to.ID), markdown))
	case app.InReview:
		return hubstate.Optional(in.hub.CommentOnce(ctx, to.Number, report.ReviewReply(to.ID, markdown)))
	default:
		return hubstate.Optional(in.hub.CommentOnce(ctx, to.Number, report.Reply(to.ID, markdown)))
	}
}
