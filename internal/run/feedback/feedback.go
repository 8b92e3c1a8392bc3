// Package feedback finds, in all that was written on a run's issue and pull request, the new words that are for Ralph.
package feedback

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/inbox"
	"ralph/internal/text/redact"
	"ralph/internal/ui/report"
)

// Finder looks at one discussion, once.
type Finder struct {
	Hub      *app.Repo
	Inbox    *inbox.Inbox
	Redactor *redact.Redactor
	Record   *record.Record
	inbox.Discussion
	Self app.Identity
	// IsRequest tells free text from a command. Outdated picks the comments that a later start of the run overrules.
	IsRequest func(inbox.Command) bool
	Outdated  func(app.Post) bool

	found Found
	// states is read only when there is something new.
	states map[int64]app.ThreadState
}

// Found is what a discussion holds that has had no effect yet.
type Found struct {
	Items []Item
	// Answers are replies to Ralph's questions, as the commands that they stand for.
	Answers []inbox.Command
	// BotsCapped is set when a trusted bot's words were left alone, because bots have had their rounds.
	BotsCapped bool
}

// Item is a thread, with the posts that are new in it.
type Item struct {
	Thread record.Thread
	Posts  []app.Post
	// Insists is set on a writer's `/ralph fix`, which says that there is a change to make.
	Insists bool
}

// draft is a topic before its posts are vetted.
type draft struct {
	// thread is nil unless the topic is on lines.
	thread *app.Thread
	// posts are in order, and hold all of fresh.
	posts, fresh []app.Post
}

// Find returns what is new. Unless open is set, there is no pull request to work on, and it only looks for answers.
func (f *Finder) Find(ctx context.Context, open bool) (Found, error) {
	if err := f.findAnswer(ctx, open); err != nil || !open {
		return f.found, err
	}
	requests, err := f.findRequests(ctx)
	if err != nil {
		return f.found, err
	}
	drafts, err := f.findThreads(ctx, requests)
	if err != nil {
		return f.found, err
	}
	for _, p := range requests {
		drafts = append(drafts, draft{posts: append(f.before(p, drafts), p), fresh: []app.Post{p}})
	}
	err = f.describe(ctx, drafts)
	return f.found, err
}

// handled reports whether a post has had its effect, or is about to as an answer.
func (f *Finder) handled(p app.Post) bool {
	keys := f.Record.State.Request.Handled
	return f.Answered(p) || slices.Contains(keys, inbox.Key(p)) || p.ReviewID != 0 && slices.Contains(keys, fmt.Sprintf("review:%d", p.ReviewID)) ||
		slices.ContainsFunc(f.found.Answers, func(cmd inbox.Command) bool { return cmd.Key() == inbox.Key(p) })
}

// words returns what a post says in its author's own words, whether it addresses Ralph, and whether it is a command.
func (f *Finder) words(p app.Post) (words string, addressed, isCommand bool) {
	cmd, addressed := f.Inbox.Addressed(f.Discussion, p)
	if !addressed {
		return inbox.OwnWords(p.Body), false, false
	}
	// "/ralph fix Round it" has a sentence after the verb, and "/ralph fix the total" is one.
	if rest, ok := strings.CutPrefix(cmd.Words, "fix"); ok && cmd.Verb == "fix" && cmd.Text != "" && !strings.HasPrefix(rest, " "+strings.ToLower(cmd.Text[:1])) {
		cmd.Words = cmd.Text
	}
	return cmd.Words, true, !f.IsRequest(cmd)
}

// asks reports whether a post is a question of Ralph's.
func (f *Finder) asks(p app.Post) bool { return f.Self.Is(p.Author.Login) && report.Asks(p.Body) }

// counts reports whether a post is new, says something, and is by a writer or by a bot that has rounds left.
func (f *Finder) counts(ctx context.Context, p app.Post, afterQuestion, botsToo bool) (bool, error) {
	if f.Self.Is(p.Author.Login) || strings.TrimSpace(p.Body) == "" || f.handled(p) {
		return false, nil
	}
	if words, _, isCommand := f.words(p); isCommand || IsCourtesy(words, afterQuestion) {
		return false, nil
	}
	role, err := f.Inbox.RoleOf(ctx, p.Author)
	if err != nil || role != inbox.TrustedBot || !botsToo {
		return role == inbox.Writer, err
	}
	review, err := f.Inbox.ReviewConfig(ctx)
	capped := f.Record.State.Allowance.BotRounds >= review.MaxRounds
	f.found.BotsCapped = f.found.BotsCapped || capped
	return !capped, err
}

// findRequests returns the comments and the reviews' summaries that are for Ralph.
func (f *Finder) findRequests(ctx context.Context) (requests []app.Post, err error) {
	// asked has the conversations in which a question of Ralph's has had no answer.
	asked := map[int]bool{}
	for _, p := range slices.Concat(f.Comments, f.Summaries) {
		words, addressed, isCommand := f.words(p)
		answers := false
		if p.Kind == app.InConversation && asked[p.Number] && !isCommand && (addressed || !inbox.MentionsSomeone(words)) {
			if answers, err = f.Inbox.CanWrite(ctx, p.Author); err != nil {
				return nil, err
			}
		}
		asked[p.Number] = asked[p.Number] && !answers || f.asks(p)
		if !addressed && !answers && p.Verdict != app.ChangesRequested || p.Kind == app.InConversation && f.Outdated(p) {
			continue
		}
		ok, err := f.counts(ctx, p, answers, true)
		if err != nil {
			return nil, err
		}
		if ok {
			requests = append(requests, p)
		}
	}
	return requests, nil
}

// findThreads returns the threads with new words. A writer who points Ralph at comments brings more of them in.
func (f *Finder) findThreads(ctx context.Context, requests []app.Post) (drafts []draft, err error) {
	wanted, err := f.wantedBy(ctx, requests)
	if err != nil {
		return nil, err
	}
	for i, t := range f.Threads {
		d := draft{thread: &f.Threads[i], posts: t.Posts}
		if d.fresh, err = f.newIn(ctx, t, wanted); err != nil {
			return nil, err
		}
		if len(d.fresh) > 0 {
			drafts = append(drafts, d)
		}
	}
	if len(f.Threads) == 0 || len(drafts)+len(requests) == 0 {
		return nil, nil
	}
	f.states, err = f.Hub.ThreadStates(ctx, f.Pull)
	for i, d := range drafts {
		if f.states[d.posts[0].ID].Resolved {
			drafts[i].fresh = slices.DeleteFunc(d.fresh, func(p app.Post) bool {
				_, addressed, _ := f.words(p)
				return !addressed || f.handled(p)
			})
		}
	}
	return slices.DeleteFunc(drafts, func(d draft) bool { return len(d.fresh) == 0 }), err
}

// scope is how many of the unresolved threads are taken.
type scope int

const (
	newWords scope = iota
	// approvalsToo adds the comments that came with an approval.
	approvalsToo
	// answeredToo also adds the threads that had a reply but no change.
	answeredToo
)

func (f *Finder) wantedBy(ctx context.Context, requests []app.Post) (wanted scope, err error) {
	for _, p := range requests {
		if words, addressed, _ := f.words(p); !addressed || !refers(words) {
			continue
		}
		texts, err := f.Inbox.Vet(ctx, p)
		if err != nil {
			return wanted, err
		}
		if texts[0].Withheld != "" || texts[0].Role != inbox.Writer {
			continue
		}
		if wanted = max(wanted, approvalsToo); f.isFix(p) {
			wanted = answeredToo
		}
	}
	return wanted, nil
}

func (f *Finder) isFix(p app.Post) bool {
	cmd, addressed := f.Inbox.Addressed(f.Discussion, p)
	return addressed && cmd.Verb == "fix"
}

// newIn returns the posts of a thread that are to be answered.
func (f *Finder) newIn(ctx context.Context, t app.Thread, wanted scope) (fresh []app.Post, err error) {
	// Once Ralph has spoken in a thread, bots are not heard there, so two of them cannot keep each other talking.
	spoke := false
	for i, p := range t.Posts {
		spoke = spoke || f.Self.Is(p.Author.Login)
		if _, addressed, _ := f.words(p); p.Verdict == app.Approved && !addressed && wanted == newWords {
			continue
		}
		ok, err := f.counts(ctx, p, i > 0 && f.asks(t.Posts[i-1]), !spoke)
		if err != nil {
			return nil, err
		}
		if ok {
			fresh = append(fresh, p)
		}
	}
	if len(fresh) > 0 || wanted != answeredToo || f.isTaken(t) {
		return fresh, nil
	}
	for _, p := range slices.Backward(t.Posts) {
		if words, _, isCommand := f.words(p); isCommand || IsCourtesy(words, false) {
			continue
		}
		if role, err := f.Inbox.RoleOf(ctx, p.Author); err != nil || role == inbox.Writer || role == inbox.TrustedBot {
			return []app.Post{p}, err
		}
	}
	return nil, nil
}

// isTaken reports whether a thread waits for a session, or has a story.
func (f *Finder) isTaken(t app.Thread) bool {
	return f.storyOf(t) != "" || slices.ContainsFunc(f.Record.State.Discussion.Waiting, func(w record.Thread) bool { return holds(t, w) })
}

// storyOf returns the last story that was made of a thread, or "".
func (f *Finder) storyOf(t app.Thread) string {
	for _, s := range slices.Backward(f.Record.PRD.Stories) {
		if slices.ContainsFunc(f.Record.Story(s.ID).Threads, func(taken record.Thread) bool { return holds(t, taken) }) {
			return s.ID
		}
	}
	return ""
}

func holds(t app.Thread, taken record.Thread) bool {
	return (taken.Topic == nil || taken.Topic.Place == record.OnLines) && slices.ContainsFunc(t.Posts, func(p app.Post) bool { return p.ID == taken.Comment })
}

// maxContext is how many earlier posts come with a request.
const maxContext = 30

// before returns what a request needs of the earlier posts: the exchanges with Ralph in its conversation and, if it
// refers to what was said, all else but the threads that are resolved or in this round. A review that does not address
// Ralph only brings its own author's posts.
func (f *Finder) before(request app.Post, taken []draft) (posts []app.Post) {
	words, toRalph, _ := f.words(request)
	all := refers(words) || inbox.MentionsSomeone(strings.ReplaceAll(words, "@"+f.Self.Slug, ""))
	rest := f.Discussion
	rest.Threads = slices.DeleteFunc(slices.Clone(f.Threads), func(t app.Thread) bool {
		return f.states[t.Posts[0].ID].Resolved || slices.ContainsFunc(taken, func(d draft) bool { return d.posts[0] == t.Posts[0] })
	})
	for _, p := range rest.Posts() {
		said, addressed, isCommand := f.words(p)
		isReply := f.Self.Is(p.Author.Login) && report.IsReply(p.Body)
		switch {
		case !precedes(p, request), said == "", isCommand, f.Self.Is(p.Author.Login) && !isReply:
		case slices.ContainsFunc(taken, func(d draft) bool { return slices.Contains(d.fresh, p) }):
		case all && (toRalph || p.Author == request.Author), p.Kind != app.InThread && (isReply || addressed && f.handled(p)):
			posts = append(posts, p)
		}
	}
	return posts[max(0, len(posts)-maxContext):]
}

// precedes reports whether a post came before another, on the same issue or pull request.
func precedes(p, later app.Post) bool {
	if p.Kind == later.Kind {
		return p.Number == later.Number && p.ID < later.ID
	}
	return p.Number == later.Number && !p.CreatedAt.After(later.CreatedAt)
}
