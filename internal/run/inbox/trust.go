package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/ui/report"
)

// Role is what someone's words count for.
type Role int

// The roles. Only an outsider's words are never passed on.
const (
	Outsider Role = iota
	Writer
	TrustedBot
	Ralph
)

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

// TrustBotsOf makes the inbox trust the bots that a branch's ralph.json lists, over the defaults. Until then it trusts none.
func (in *Inbox) TrustBotsOf(branch string, defaults config.Defaults) {
	in.branch, in.defaults, in.config = branch, defaults, nil
}

// Config returns that branch's ralph.json, or the zero value if that is not valid.
func (in *Inbox) Config(ctx context.Context) (config.Config, error) {
	if in.branch == "" {
		return config.Config{}, nil
	}
	if in.config == nil {
		cfg, err := BranchConfig(ctx, in.hub, in.branch, in.defaults)
		if err != nil {
			return cfg, err
		}
		in.config = &cfg
	}
	return *in.config, nil
}

// BranchConfig asks GitHub for a branch's ralph.json, and reads it over the defaults. One that is not valid gives the zero value.
func BranchConfig(ctx context.Context, hub *app.Repo, branch string, defaults config.Defaults) (config.Config, error) {
	data, err := hub.File(ctx, branch, config.FileName)
	if errors.Is(err, app.ErrNotFound) {
		data, err = []byte("{}"), nil
	}
	if cfg, _, invalid := defaults.Parse(data); err == nil && invalid == nil {
		return cfg, nil
	}
	return config.Config{}, err
}

// ReviewConfig returns that branch's settings for reviews.
func (in *Inbox) ReviewConfig(ctx context.Context) (config.Review, error) {
	cfg, err := in.Config(ctx)
	return cfg.Review, err
}

// RoleOf returns a user's role. An account that is listed as a bot is one, even if it can write.
func (in *Inbox) RoleOf(ctx context.Context, user app.User) (Role, error) {
	if in.self.Is(user.Login) {
		return Ralph, nil
	}
	review, err := in.ReviewConfig(ctx)
	if err != nil {
		return Outsider, err
	}
	if slices.ContainsFunc(review.TrustedBots, func(bot string) bool { return strings.EqualFold(bot, user.Login) }) {
		return TrustedBot, nil
	}
	if can, err := in.CanWrite(ctx, user); err != nil || !can {
		return Outsider, err
	}
	return Writer, nil
}

// Text is something that was written on GitHub, once it is known who wrote it and who last edited it.
type Text struct {
	// Role is the author's.
	Role Role
	// Body is empty when the text is withheld. It is not yet redacted.
	Body string
	// Withheld is empty, or completes "It was withheld, because ...".
	Withheld string
}

// Refusal returns markdown that says why the text of a post cannot be taken as a command, or "".
func (t Text) Refusal(p app.Post) string {
	if t.Withheld == "" && t.Role == Writer {
		return ""
	}
	return report.Withheld(p.HTMLURL, cmp.Or(t.Withheld, "a bot wrote it or last edited it, and bots give no commands"))
}

// Judge is the rule for every text that reaches a session or is applied: no outsider wrote it, or last edited it.
// For an issue, take edit from app.Repo.LastEdit.
func (in *Inbox) Judge(ctx context.Context, author app.User, edit app.Edit) (Text, error) {
	role, err := in.RoleOf(ctx, author)
	if err != nil || role == Outsider {
		return Text{Withheld: "its author " + lacks(author)}, err
	}
	if !edit.At.IsZero() {
		editor, err := in.RoleOf(ctx, edit.Editor)
		if err != nil || editor == Outsider {
			return Text{Role: role, Withheld: fmt.Sprintf("it was last edited by %s, who %s", Name(edit.Editor), lacks(edit.Editor))}, err
		}
		if editor == TrustedBot {
			// A bot's words get no more weight by standing under a writer's name.
			role = TrustedBot
		}
	}
	return Text{Role: role, Body: edit.Body}, nil
}

// Name returns a user's login for a sentence.
func Name(user app.User) string {
	if user.Login == "" {
		return "an unknown account"
	}
	return "`" + user.Login + "`"
}

func lacks(user app.User) string {
	if user.Bot {
		return "is not in `review.trusted_bots`"
	}
	return "has no write access"
}

// Vet applies Judge to posts, in their order. Each body is read again together with its editor.
func (in *Inbox) Vet(ctx context.Context, posts ...app.Post) ([]Text, error) {
	var ids []string
	for _, p := range posts {
		if p.NodeID != "" {
			ids = append(ids, p.NodeID)
		}
	}
	edits, err := in.hub.LastEdits(ctx, ids)
	// Where their times show no edit, a `/ralph stop` and the like need not wait for the GraphQL API.
	if err != nil && slices.ContainsFunc(posts, func(p app.Post) bool { return p.Edited || p.Kind == app.InReview }) {
		return nil, err
	}
	texts := make([]Text, len(posts))
	for i, p := range posts {
		edit, known := edits[p.NodeID]
		if !known {
			if edit.Body = p.Body; p.Edited {
				edit.At = p.CreatedAt
			}
		}
		if texts[i], err = in.Judge(ctx, p.Author, edit); err != nil {
			return nil, err
		}
	}
	return texts, nil
}
