package loop

import (
	"fmt"
	"slices"
	"time"

	"ralph/internal/agent/memory"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// settle writes what verified work means into rec, and returns the events that tell of it.
func (l *loop) settle(rec *record.Record, ended record.Attempt, w *work) []event.Event {
	id := w.story.ID
	if rec.Kind(id).Round {
		if ended.EndRound(len(w.changes) > 0, w.complete); len(w.changes) == 0 {
			return nil
		}
	}
	result := w.result
	for _, image := range w.images {
		rec.Attach(image.path, image.object)
		result.Artifacts = append(result.Artifacts, image.path)
	}
	delete(rec.Files, patchPath(id))

	var outcome string
	var events []event.Event
	switch {
	case result.Review != nil && !result.Review.Passed:
		outcome = "failed its review"
		if bug := ended.Reject(result, l.Config.Review.MaxRounds); bug != "" {
			events = []event.Event{w.event(event.BugFiled, "", bug)}
		} else {
			original := rec.Original(id)
			events = []event.Event{{Kind: event.StoryBlocked, Story: original, Text: rec.Story(original).Block.Reason}}
		}
	case w.unconfirmed != "":
		ended.Unconfirm(result, w.unconfirmed)
		outcome, events = "unconfirmed", []event.Event{w.event(event.StoryUnconfirmed, "", w.unconfirmed)}
	default:
		outcome = "passed"
		for _, member := range slices.Backward(ended.Pass(result)) {
			events = append(events, event.Event{Kind: event.StoryPassed, Story: member, Text: rec.PRD.Story(member).Title})
		}
	}
	return append(events, l.memorise(rec, w, outcome)...)
}

func patchPath(id string) string { return "patches/" + fileName(id) + ".patch" }

// block records that the work's story needs a person. The patch is a stored object, or "".
func (l *loop) block(rec *record.Record, ended record.Attempt, w *work, f *failure, patch string) {
	b := &record.Block{Reason: f.reason, Question: f.question, Output: f.output, Allow: w.wanted}
	if !f.final {
		b.Reason = fmt.Sprintf("Every attempt failed (`max_attempts` is %d). %s", l.Config.Limits.MaxAttempts, f.reason)
	}
	if patch != "" {
		b.Patch = patchPath(w.story.ID)
		rec.Attach(b.Patch, patch)
	}
	ended.Block(b)
	rec.Progress = memory.Append(rec.Progress, l.entry(w, "blocked: "+f.reason))
}

// memorise writes the progress entry, and lets the librarian count stories that taught nothing.
func (l *loop) memorise(rec *record.Record, w *work, outcome string) []event.Event {
	entry := l.entry(w, outcome)
	rec.Progress = memory.Append(rec.Progress, entry)
	before := rec.State.Health.StoriesSinceNotes
	rec.State.Health.SetStoriesSinceNotes(memory.StoriesSinceNotes(before, l.Config.Memory, entry.Files, w.learned))
	if rec.State.Health.StoriesSinceNotes <= before || !l.librarianAsks(rec) {
		return nil
	}
	text := fmt.Sprintf("%d stories have changed code without adding to %s; the next session is asked to record what it learns.",
		rec.State.Health.StoriesSinceNotes, l.Config.Memory.PatternsFile)
	return []event.Event{w.event(event.Warning, "", text)}
}

func (l *loop) librarianAsks(rec *record.Record) bool {
	after := l.Config.Memory.LibrarianAfter
	return after > 0 && rec.State.Health.StoriesSinceNotes >= after
}

func (l *loop) entry(w *work, outcome string) memory.Entry {
	e := memory.Entry{Time: time.Now().UTC(), Story: w.story.ID, Title: w.story.Title, Outcome: outcome, Learnings: w.learned}
	for _, c := range w.changes {
		e.Files = append(e.Files, c.Path)
	}
	return e
}
