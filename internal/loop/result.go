package loop

import (
	"fmt"
	"slices"
	"time"

	"ralph/internal/agent/memory"
	"ralph/internal/check"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

// recordResult writes the verdict on verified work into rec, and returns the events that tell of it.
func (a *attempt) recordResult(rec *record.Record, ended record.Attempt) []event.Event {
	id := a.story.ID
	if a.kind.Round {
		if ended.EndRound(!a.work.empty(), a.promise.Complete); a.work.empty() {
			return nil
		}
	}
	result := a.work.result
	if result.Account = a.account; len(a.work.leftOut) > 0 {
		note := check.NoteOnFiles(record.LeftOut, a.work.leftOut)
		note.Path, note.Detail = a.Redactor.String(note.Path), a.Redactor.String(note.Detail)
		result.Notes = append(slices.Clip(result.Notes), note)
	}
	for _, image := range a.work.found.Images {
		path := imagePath(id, image)
		rec.Attach(path, image.Object)
		result.Artifacts = append(result.Artifacts, path)
	}
	if a.kind.GetsTester {
		rec.SetAcceptance(map[string]*record.Acceptance{id: nil})
	}
	a.work.owed.save(rec, true)

	var outcome string
	var events []event.Event
	switch {
	case result.Review != nil && !result.Review.Passed || len(a.work.owed.Failing()) > 0:
		var step event.Step
		if outcome = "failed its review"; len(a.work.owed.Failing()) > 0 {
			outcome, step = "failed an acceptance test", event.Acceptance
		}
		if bug := ended.Reject(result, a.Config.Review.MaxRounds); bug != "" {
			events = []event.Event{a.event(event.BugFiled, step, bug)}
		} else {
			original := rec.Original(id)
			events = []event.Event{{Kind: event.StoryBlocked, Story: original, Text: rec.Story(original).Block.Reason}}
		}
	case a.unconfirmed != "":
		ended.Unconfirm(result, a.unconfirmed)
		outcome, events = "unconfirmed", []event.Event{a.event(event.StoryUnconfirmed, "", a.unconfirmed)}
	default:
		outcome = "passed"
		for _, member := range slices.Backward(ended.Pass(result)) {
			events = append(events, event.Event{Kind: event.StoryPassed, Story: member, Text: rec.PRD.Story(member).Title})
		}
	}
	return append(events, a.recordProgress(rec, outcome)...)
}

// recordBlock writes into rec that the story needs a person. Patch is the path of its work, if the record has that.
func (a *attempt) recordBlock(rec *record.Record, ended record.Attempt, f *failure, patch string, protected []string) {
	b := &record.Block{Reason: f.reason, Question: f.question, Output: f.output, Allow: a.work.wanted, Patch: patch}
	if f.question != "" {
		b.At = time.Now().UTC()
	}
	if !f.final {
		b.Reason = fmt.Sprintf("Every attempt failed (`max_attempts` is %d). %s", a.Config.Limits.MaxAttempts, f.reason)
	}
	if len(protected) > 0 {
		b.Allow = protected[:min(len(protected), maxListed)]
		ended.Hold(b.Patch, protected)
	}
	ended.Block(b)
	rec.Progress = memory.Append(rec.Progress, a.progressEntry("blocked: "+f.reason))
}

// recordProgress writes the progress entry, and counts the story if it changed code and added no notes.
func (a *attempt) recordProgress(rec *record.Record, outcome string) []event.Event {
	entry := a.progressEntry(outcome)
	rec.Progress = memory.Append(rec.Progress, entry)
	before := rec.State.Health.StoriesSinceNotes
	rec.State.Health.SetStoriesSinceNotes(memory.StoriesSinceNotes(before, a.Config.Memory, entry.Files, a.learned))
	if rec.State.Health.StoriesSinceNotes <= before || !a.notesAreDue(rec) {
		return nil
	}
	text := fmt.Sprintf("%d stories have changed code without adding to %s; the next session is asked to record what it learns.",
		rec.State.Health.StoriesSinceNotes, a.Config.Memory.PatternsFile)
	return []event.Event{a.event(event.Warning, "", text)}
}

// notesAreDue reports whether so many stories have added no notes that the next session is asked for some.
func (a *attempt) notesAreDue(rec *record.Record) bool {
	after := a.Config.Memory.LibrarianAfter
	return after > 0 && rec.State.Health.StoriesSinceNotes >= after
}

func (a *attempt) progressEntry(outcome string) memory.Entry {
	e := memory.Entry{Time: time.Now().UTC(), Story: a.story.ID, Title: a.story.Title, Outcome: outcome, Learnings: a.learned}
	for _, c := range a.work.diff.Changes {
		e.Files = append(e.Files, c.Path)
	}
	return e
}
