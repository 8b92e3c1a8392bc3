package feedback

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/record"
	"ralph/internal/run/inbox"
	"ralph/internal/text/cut"
)

const (
	// maxPosts is how many posts of a thread are passed on, and maxHunk how many bytes of the diff that leads up to it.
	maxPosts = 50
	maxHunk  = 4000
)

// describe vets the drafts' posts, all at once, and makes an item of each draft.
func (f *Finder) describe(ctx context.Context, drafts []draft) error {
	var posts []app.Post
	for i, d := range drafts {
		drafts[i].posts = slices.Concat(f.summaryOf(d), d.posts)
		posts = append(posts, drafts[i].posts...)
	}
	texts, err := f.Inbox.Vet(ctx, posts...)
	if err != nil {
		return err
	}
	for _, d := range drafts {
		item := f.item(d, texts[:len(d.posts)])
		// A refusal is counted in no round, so a bot that got one might go on for ever.
		item.Thread.Answered = item.Thread.Reply.Outcome != "" && texts[slices.Index(d.posts, d.fresh[0])].Role != inbox.Writer
		f.found.Items, texts = append(f.found.Items, item), texts[len(d.posts):]
	}
	return nil
}

// summaryOf returns the summary of the review that a thread's new words came in, unless that is a request of its own.
func (f *Finder) summaryOf(d draft) []app.Post {
	i := slices.IndexFunc(f.Summaries, func(p app.Post) bool { return d.thread != nil && p.ID == d.fresh[0].ReviewID })
	if i < 0 || f.Summaries[i].Verdict == app.ChangesRequested {
		return nil
	}
	if words, addressed, _ := f.words(f.Summaries[i]); words == "" || addressed {
		return nil
	}
	return f.Summaries[i : i+1]
}

func (f *Finder) item(d draft, texts []inbox.Text) Item {
	last := d.fresh[len(d.fresh)-1]
	topic := &record.Topic{Place: record.Place(last.Kind), Number: last.Number, First: last.ID, FromBot: true}
	if t := d.thread; t != nil {
		topic.First = t.Posts[0].ID
		topic.Code = &record.Code{Path: t.Path, Commit: t.Commit, From: t.From, To: t.To, Removed: t.Removed, Hunk: f.Redactor.String(cut.End(t.Hunk, maxHunk))}
	}
	item := Item{Thread: record.Thread{Comment: last.ID, Topic: topic}, Posts: d.fresh}
	var fresh []app.Post
	for i, p := range d.posts {
		isNew := slices.Contains(d.fresh, p) || f.stillWaits(item.Thread, p)
		if i > 1 && i < len(d.posts)-maxPosts && !isNew {
			note(topic, fmt.Sprintf("Only the start of the thread and its last %d comments were passed on.", maxPosts))
			continue
		}
		if p.Body = texts[i].Body; texts[i].Withheld != "" {
			note(topic, fmt.Sprintf("A comment by %s was withheld, because %s.", inbox.Name(p.Author), texts[i].Withheld))
		} else if f.addPost(topic, p, isNew) {
			fresh, topic.FromBot = append(fresh, p), topic.FromBot && texts[i].Role != inbox.Writer
		}
	}
	if len(fresh) == 0 {
		item.Thread.Reply = record.Reply{Outcome: record.Refused, Reason: "Nothing was done. Say it again in a comment of your own."}
		return item
	}
	topic.Tone = f.tone(topic, fresh)
	item.Insists = !topic.FromBot && topic.Tone != record.Question && slices.ContainsFunc(fresh, f.isFix)
	f.addSuggestion(&item.Thread, fresh)
	return item
}

// stillWaits reports whether a post is new in a thread that this one replaces.
func (f *Finder) stillWaits(t record.Thread, p app.Post) bool {
	waiting := f.Record.State.Discussion.Waiting
	i := slices.IndexFunc(waiting, t.SameTopic)
	return i >= 0 && record.Place(p.Kind) == t.Topic.Place &&
		slices.ContainsFunc(waiting[i].Topic.Posts, func(old record.Post) bool { return old.New && old.ID == p.ID })
}

func note(topic *record.Topic, sentence string) {
	if !slices.Contains(topic.Withheld, sentence) {
		topic.Withheld = append(topic.Withheld, sentence)
	}
}

// addPost adds a vetted post to a topic, and reports whether it is a new one that says something.
func (f *Finder) addPost(topic *record.Topic, p app.Post, isNew bool) bool {
	words, addressed, _ := f.words(p)
	if words == "" && !addressed {
		if isNew {
			note(topic, "What a comment quotes or hides is not read, since it may be anyone's words.")
		}
		return false
	}
	if len(p.Body) > inbox.MaxWords && strings.HasSuffix(words, "…") {
		note(topic, fmt.Sprintf("Only the first %d bytes of a comment by %s were read.", inbox.MaxWords, inbox.Name(p.Author)))
	}
	if p.Kind == app.InThread && topic.Code == nil {
		i := slices.IndexFunc(f.Threads, func(t app.Thread) bool {
			return slices.ContainsFunc(t.Posts, func(in app.Post) bool { return in.ID == p.ID })
		})
		words = fmt.Sprintf("On %s: %s", record.Code{Path: f.Threads[i].Path, From: f.Threads[i].From, To: f.Threads[i].To}, words)
	}
	topic.Posts = append(topic.Posts, record.Post{ID: p.ID, Author: p.Author.Login, Text: f.Redactor.String(words), New: isNew})
	return isNew
}

func (f *Finder) tone(topic *record.Topic, fresh []app.Post) record.Tone {
	words := topic.Words()
	switch {
	case isQuestion(words):
		return record.Question
	case topic.Code == nil && len(words) <= maxPointer && refers(words):
		return record.Pointer
	case !topic.FromBot && slices.ContainsFunc(fresh, func(p app.Post) bool { return p.Verdict == app.ChangesRequested || f.isFix(p) }):
		return record.Demand
	default:
		return ""
	}
}

// addSuggestion notes that a thread's new words are one suggestion, and nothing after it.
func (f *Finder) addSuggestion(t *record.Thread, fresh []app.Post) {
	code := t.Topic.Code
	if len(fresh) != 1 || code == nil || code.To == 0 || code.Removed {
		return
	}
	words, _, _ := f.words(fresh[0])
	s := readSuggestion(words)
	if s == nil {
		return
	}
	if lines := strings.Join(s.Lines, "\n"); f.Redactor.String(lines) != lines {
		t.Reply = record.Reply{Outcome: record.Refused, Reason: "The suggestion was not applied, because it holds what looks like a secret."}
		return
	}
	t.Topic.Suggestion = s
}
