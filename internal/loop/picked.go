package loop

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// errSuperseded means that the story was finished, changed or removed while it was being worked on.
var errSuperseded = errors.New("the story is no longer the one that was picked")

// picked is a story as it was when the scheduler picked it.
type picked struct {
	story prd.Story
	kind  record.Kind
	// rec is the run as the present attempt found it.
	rec *record.Record
	// waiting is set while the story is only some threads, and not in the record.
	waiting []record.Thread
}

// threads returns the threads that the story is to answer. Those that version 1 took are only criteria.
func (p *picked) threads() []record.Thread {
	if p.waiting != nil {
		return p.waiting
	}
	return only(p.state().Threads, func(t record.Thread) bool { return t.Topic != nil })
}

func (p *picked) state() *record.Story { return p.rec.Story(p.story.ID) }

func (p *picked) attemptNumber() int { return p.state().Failures + 1 }

// hint returns all of writers' advice for the story, or "".
func (p *picked) hint() string {
	return record.JoinHints(p.rec.State.Hint, p.rec.Story(p.state().Parent).Hint, p.state().Hint)
}

// intent returns what the story's change is meant to do. A BUG story from a review is more of the work that it repairs.
func (p *picked) intent() check.Intent {
	original := cmp.Or(p.rec.PRD.Story(p.state().Parent), &p.story)
	text := slices.Concat([]string{original.Title, p.story.Title, p.story.Description}, p.story.Criteria)
	// A type that is only guessed from a title is too unsure to fail an attempt.
	in := check.Intent{
		Story: strings.Join(text, "\n"), Type: original.ExpectedType(), KeepsBehaviour: original.Type == prd.Refactor && original.ID == p.story.ID,
		ProofOptional: p.kind.RepairsBranch,
	}
	if in.Type == prd.Refactor {
		in.Refactored = func(string, int) bool { return true }
	}
	return in
}

func (p *picked) event(kind event.Kind, step event.Step, text string) event.Event {
	return event.Event{Kind: kind, Story: p.story.ID, Attempt: p.attemptNumber(), Step: step, Text: text}
}

// stillWanted returns why work on the story may no longer change rec, or nil.
func (p *picked) stillWanted(rec *record.Record) error {
	if p.waiting != nil && rec.ThreadsHalt() == nil {
		return nil
	}
	if rec.State.Halt != nil || p.waiting != nil {
		return errHalted
	}
	if !p.isOpen(rec) || !slices.Equal(rec.PRD.Story(p.story.ID).Criteria, p.story.Criteria) || rec.PRD.Story(p.story.ID).Description != p.story.Description {
		return errSuperseded
	}
	return nil
}

// isOpen reports whether rec still has the story open, and no one has discarded its work.
func (p *picked) isOpen(rec *record.Record) bool {
	s := rec.PRD.Story(p.story.ID)
	return s != nil && rec.Open(s) && !record.Replaced(p.story, *s) && rec.Story(s.ID).Discards == p.state().Discards
}

// asked identifies what a session is asked to do.
func (p *picked) asked() string {
	words := []string{p.story.Title, p.story.Description, p.story.Notes, p.rec.PRD.Description, p.hint(), p.state().Merge}
	if request := p.rec.State.Request; request != nil {
		issue, _ := prd.FromIssue(request.Title, request.Body) // one that cannot be read has no prose
		words = append(words, issue.Prose)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", append(words, p.story.Criteria...)))
	return hex.EncodeToString(sum[:8])
}
