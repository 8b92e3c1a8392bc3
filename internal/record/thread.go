package record

import (
	"fmt"
	"strings"
)

// Thread is something that was said to Ralph on its pull request, and that gets a reply of its own.
type Thread struct {
	// Criterion is the one of its story that it became, counted from 1, or else zero.
	Criterion int `json:"criterion"`
	// Comment is the newest post that the reply is for.
	Comment  int64 `json:"comment"`
	Answered bool  `json:"answered,omitempty"`
	// Topic is nil in records of version 1, whose threads are all on lines. Replace it, never change it.
	Topic *Topic `json:"topic,omitempty"`
	Reply Reply  `json:"reply,omitzero"`
	// Told is set once the thread has been told why it has to wait.
	Told bool `json:"told,omitempty"`
	// Counted is set once a bot's thread has been counted in a round.
	Counted bool `json:"counted,omitempty"`
	// Alone is set on a suggestion that failed together with others.
	Alone bool `json:"alone,omitempty"`
}

// Place is where on GitHub something was said.
type Place string

// The places of a topic.
const (
	InConversation Place = "comment"
	InReview       Place = "review"
	OnLines        Place = "thread"
)

// Tone is what a topic's new words seem to want. It is a guess from their form, and the session has the last word.
type Tone string

// The tones of a topic. A remark has none.
const (
	Question Tone = "question"
	// Demand is a `/ralph fix` or a review that requests changes, unless it only asks a question.
	Demand Tone = "demand"
	// Pointer only refers to other comments, as "see my comments" does.
	Pointer Tone = "pointer"
)

// Topic is what a thread is about, as far as that may be passed on.
type Topic struct {
	Place Place `json:"place"`
	// Number is the or the pull request's. First is the post that starts the thread.
	Number int   `json:"number"`
	First  int64 `json:"first"`
	// Code is nil unless the place is OnLines.
	Code  *Code  `json:"code,omitempty"`
	Posts []Post `json:"posts,omitempty"`
	// Withheld has a sentence for each thing that was left out of Posts.
	Withheld []string `json:"withheld,omitempty"`
	Tone     Tone     `json:"tone,omitempty"`
	// FromBot is set when no person wrote any of the new words.
	FromBot bool `json:"from_bot,omitempty"`
	// Suggestion is set when the new words are one suggestion, which needs no session.
	Suggestion *Suggestion `json:"suggestion,omitempty"`
}

// Code is the part of a file that a thread is on.
type Code struct {
	Path string `json:"path"`
	// From and To are lines of the file at Commit, and zero for all of it. With Removed, they are lines of the base.
	Commit  string `json:"commit,omitempty"`
	From    int    `json:"from,omitempty"`
	To      int    `json:"to,omitempty"`
	Removed bool   `json:"removed,omitempty"`
	// Hunk is the end of the diff up to the last line.
	Hunk string `json:"hunk,omitempty"`
}

// String returns the file and its lines, as in "cart.go:3-5".
func (c Code) String() string {
	switch {
	case c.To == 0:
		return c.Path
	case c.From == c.To:
		return fmt.Sprintf("%s:%d", c.Path, c.To)
	default:
		return fmt.Sprintf("%s:%d-%d", c.Path, c.From, c.To)
	}
}

// Post is one person's words in a topic.
type Post struct {
	ID     int64  `json:"id"`
	Author string `json:"author"`
	Text   string `json:"text"`
	// New is set on the words that the reply is for. The rest is context.
	New bool `json:"new,omitempty"`
}

// Suggestion is the lines that are to replace those of a thread.
type Suggestion struct {
	Lines []string `json:"lines,omitempty"`
	// HasProse is set when its comment says more.
	HasProse bool `json:"has_prose,omitempty"`
}

// Words returns the topic's new words.
func (t *Topic) Words() string {
	var words []string
	for _, p := range t.Posts {
		if p.New && p.Text != "" {
			words = append(words, p.Text)
		}
	}
	return strings.Join(words, "\n\n")
}

// Author returns who wrote the last of the new words.
func (t *Topic) Author() (login string) {
	for _, p := range t.Posts {
		if p.New {
			login = p.Author
		}
	}
	return login
}

// Outcome is what came of a thread.
type Outcome string

// The outcomes of a thread.
const (
	Changed   Outcome = "changed"
	Unchanged Outcome = "unchanged"
	// Unclear means that files were changed, perhaps for other threads.
	Unclear Outcome = "unclear"
	// Replied is an answer from a session that changed files, and did not say for which threads.
	Replied Outcome = "replied"
	// AsksBack means that the session needs an answer first.
	AsksBack Outcome = "asks_back"
	// Refused means that Ralph could not do it, and Reply.Reason says why.
	Refused Outcome = "refused"
)

// Reply is what a thread is to be told.
type Reply struct {
	Outcome Outcome `json:"outcome"`
	// Text is the session's words. Reason is Ralph's plain text, and Output a command's.
	Text   string `json:"text,omitempty"`
	Reason string `json:"reason,omitempty"`
	Output string `json:"output,omitempty"`
}

// SameTopic reports whether two threads are the same one on GitHub.
func (t Thread) SameTopic(other Thread) bool {
	return t.Topic != nil && other.Topic != nil && t.Topic.Place == other.Topic.Place && t.Topic.First == other.Topic.First
}
