// Package issuetext reads what an issue says besides its stories: its prose, its writers' comments, its attachments and
// the issues that it lists. Of all but the body, it passes on only what package inbox trusts.
package issuetext

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"ralph/app"
	"ralph/internal/config"
	"ralph/internal/loop"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/run/hubstate"
	"ralph/internal/run/inbox"
	"ralph/internal/text/cut"
	"ralph/internal/text/redact"
)

const (
	// Sessions get an issue's latest maxComments comments, as far as they fit in maxCommentBytes.
	maxComments     = 100
	maxCommentBytes = 40 << 10
)

// Reader reads one issue. It is safe for concurrent use.
type Reader struct {
	Hub      *app.Repo
	Info     app.Info
	Self     app.Identity
	Redactor *redact.Redactor
	Defaults config.Defaults
	Number   int
	// IsCommand reports whether a word after /ralph is a command, and not the start of free text.
	IsCommand func(verb string) bool
	// Dir is where attachments are saved.
	Dir string

	mu sync.Mutex
	// request and branch are what Read was given, and issue is what it found.
	request *record.Request
	branch  string
	issue   loop.Issue
	// count is how many comments the issue was last seen to have; stale is set when that has changed since it was read.
	count *int
	stale bool
	files map[string]attachment
}

// NoteCount takes the issue's number of comments, or nil if the server does not say, whenever it is seen.
func (r *Reader) NoteCount(count *int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale, r.count = r.stale || count == nil || r.count == nil || *count != *r.count, count
}

// Read reads the issue. The bots that count are those of the branch's ralph.json.
func (r *Reader) Read(ctx context.Context, request *record.Request, branch string) (_ loop.Issue, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.request, r.branch, r.stale = request, branch, false
	r.issue, err = r.read(ctx, prose(request))
	return r.issue, err
}

// ReadDiscussion is Read without the issue's own text.
func (r *Reader) ReadDiscussion(ctx context.Context, request *record.Request, branch string) (loop.Issue, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.request, r.branch = request, branch
	return r.read(ctx, "")
}

// Current returns what Read did, with any comments and adopted edit that have come since, if GitHub answers.
func (r *Reader) Current(ctx context.Context, request *record.Request) loop.Issue {
	r.mu.Lock()
	defer r.mu.Unlock()
	if request.Body != r.request.Body {
		r.request, r.stale = request, true
	}
	if r.stale {
		if issue, err := r.read(ctx, prose(r.request)); err == nil {
			r.issue, r.stale = issue, false
		}
	}
	return r.issue
}

// prose returns what the issue's body says that its stories do not.
func prose(request *record.Request) string {
	if request.Epic != nil || request.Proposal != nil {
		return strings.TrimSpace(prd.StripComments(request.Body))
	}
	issue, _ := prd.FromIssue(request.Title, request.Body) // one that cannot be read has no run
	return issue.Prose
}

func (r *Reader) newInbox(branch string) *inbox.Inbox {
	in := inbox.New(r.Hub, r.Self, r.Redactor)
	in.TrustBotsOf(branch, r.Defaults)
	return in
}

func (r *Reader) read(ctx context.Context, prose string) (issue loop.Issue, err error) {
	comments, withheld, err := r.comments(ctx, r.newInbox(r.branch), r.Number)
	if err != nil {
		return issue, err
	}
	sources := []string{prd.StripComments(r.request.Body), comments}
	if r.request.Epic != nil {
		sources = append(sources, r.request.Epic.Attachments...)
	}
	files, missing := r.attachments(ctx, strings.Join(sources, "\n"))
	if files != "" {
		issue.Dirs = []string{r.Dir}
	}
	issue.Text = strings.Join(slices.DeleteFunc([]string{prose, comments, files}, func(part string) bool { return part == "" }), "\n\n")
	issue.Withheld = append(withheld, missing...)
	return issue, nil
}

// comments returns the comments on an issue that may be passed on, and a sentence for each kind that may not.
// Commands are left out, since they have their own effect.
func (r *Reader) comments(ctx context.Context, in *inbox.Inbox, number int) (text string, withheld []string, err error) {
	posts, err := r.Hub.Conversation(ctx, number)
	if err != nil {
		return "", nil, hubstate.Optional(err)
	}
	posts = slices.DeleteFunc(posts, func(p app.Post) bool {
		message, _ := inbox.Read(p.Body, r.Self.Slug)
		return r.IsCommand(message.Verb) || r.Self.Is(p.Author.Login)
	})
	older := max(0, len(posts)-maxComments)
	posts = posts[older:]
	if len(posts) == 0 {
		return "", nil, nil
	}
	texts, err := in.Vet(ctx, posts...)
	if err != nil {
		return "", nil, err
	}
	var kept, outsiders []string
	size := 0
	for i, t := range slices.Backward(texts) {
		words, author := r.Redactor.String(inbox.OwnWords(t.Body)), posts[i].Author
		switch {
		case t.Role == inbox.Outsider && author.Bot:
			// Few bots' comments are meant for an engineer.
		case t.Role == inbox.Outsider:
			outsiders = append(outsiders, inbox.Name(author))
		case t.Withheld != "":
			withheld = append(withheld, fmt.Sprintf("A comment by %s on #%d was withheld, because %s.", inbox.Name(author), number, t.Withheld))
		case size+len(words) > maxCommentBytes:
			older++
		case words != "":
			who := "a maintainer"
			if t.Role == inbox.TrustedBot {
				who = "a bot"
			}
			kept, size = append(kept, fmt.Sprintf("%s, %s, commented:\n%s", author.Login, who, words)), size+len(words)
		}
	}
	slices.Reverse(kept)
	if len(outsiders) > 0 {
		withheld = append(withheld, fmt.Sprintf("Comments on #%d by %s were withheld, because they have no write access. A writer can repeat what matters.",
			number, cut.Names(slices.Compact(slices.Sorted(slices.Values(outsiders))), 5)))
	}
	if older > 0 {
		withheld = append(withheld, fmt.Sprintf("%d older comments on #%d were withheld: sessions get the latest %d, up to %d KiB.", older, number, maxComments, maxCommentBytes>>10))
	}
	return strings.Join(kept, "\n\n"), withheld, nil
}
