package loop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/internal/agent/memory"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/review"
)

const bugPrefix = "BUG-"

// settle writes what verified work means into rec, and returns the events that tell of it.
func (l *loop) settle(rec *record.Record, w *work) []event.Event {
	id := w.story.ID
	state := endAttempt(rec, w)
	if state.Origin == record.FromLoop && endRound(rec, w) {
		return nil
	}
	result := w.result
	for _, image := range w.images {
		rec.Attach(image.path, image.object)
		result.Artifacts = append(result.Artifacts, image.path)
	}
	state.Result, state.Feedback = &result, ""
	delete(rec.Files, patchPath(id))

	var outcome string
	var events []event.Event
	switch {
	case result.Review != nil && !result.Review.Passed:
		outcome, events = "failed its review", l.reject(rec, w)
	case w.unconfirmed != "":
		unconfirm(rec, id, w.unconfirmed)
		outcome, events = "unconfirmed", []event.Event{w.event(event.StoryUnconfirmed, "", w.unconfirmed)}
	default:
		outcome = "passed"
		for _, member := range slices.Backward(pass(rec, id)) {
			events = append(events, event.Event{Kind: event.StoryPassed, Story: member, Text: rec.PRD.Story(member).Title})
		}
	}
	if rec.Story(rec.Original(id)).Block == nil {
		rec.State.Health.BlockedInARow = 0
	}
	return append(events, l.memorise(rec, w, outcome)...)
}

// chain returns the original of a story, and then the BUG stories that count against it.
func chain(rec *record.Record, id string) []string {
	original := rec.Original(id)
	var ids []string
	for _, s := range rec.PRD.Stories {
		if rec.Original(s.ID) == original {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// pass marks a story's whole chain as passed, and returns it.
func pass(rec *record.Record, id string) []string {
	ids := chain(rec, id)
	for _, member := range ids {
		rec.PRD.Story(member).Status = prd.Done
		state := rec.Edit(member)
		state.Waiting, state.Unconfirmed = "", ""
	}
	return ids
}

// reject answers a failed review with a BUG story or, after too many, blocks the original.
func (l *loop) reject(rec *record.Record, w *work) []event.Event {
	original := rec.Original(w.story.ID)
	if rounds := rec.Story(original).Rounds; rounds >= l.Config.Review.MaxRounds {
		reason := fmt.Sprintf("The review still fails after %d BUG stories (`review.max_rounds`). The work so far is committed.", rounds)
		setBlock(rec, original, &record.Block{Reason: reason, Output: strings.Join(review.Defects(*w.result.Review), "\n")})
		return []event.Event{{Kind: event.StoryBlocked, Story: original, Text: reason}}
	}
	return []event.Event{w.event(event.BugFiled, "", fileDefects(rec, w.story.ID))}
}

// fileDefects adds the BUG story for a story's failed review, and returns its id.
func fileDefects(rec *record.Record, id string) string {
	original := *rec.PRD.Story(rec.Original(id))
	bug := AddBug(rec, record.FromReview, prd.Story{
		Title:       "Fix review findings in " + original.ID,
		Description: fmt.Sprintf("The review of %s found these defects. Fix each one, and nothing else.", id),
		Criteria:    review.Defects(*rec.Story(id).Result.Review),
		Priority:    original.Priority, Files: original.Files, Model: original.Model,
	})
	rec.Edit(bug).Parent = original.ID
	rec.Edit(id).Waiting, rec.Edit(original.ID).Waiting = bug, bug
	rec.Edit(original.ID).Rounds++
	return bug
}

// AddBug adds a story under the next free BUG number, and returns its id. A finished run is no longer finished.
func AddBug(rec *record.Record, origin record.Origin, story prd.Story) string {
	return addStory(rec, bugPrefix, origin, story)
}

func addStory(rec *record.Record, prefix string, origin record.Origin, story prd.Story) string {
	highest := 0
	for _, s := range rec.PRD.Stories {
		if digits, ok := strings.CutPrefix(strings.ToUpper(s.ID), prefix); ok {
			digits, _, _ = strings.Cut(digits, "-")
			n, _ := strconv.Atoi(digits) // any other id cannot collide
			highest = max(highest, n)
		}
	}
	story.ID, story.Status = fmt.Sprintf("%s%03d", prefix, highest+1), prd.Todo
	rec.PRD.Stories = append(rec.PRD.Stories, story)
	*rec.Edit(story.ID) = record.Story{Origin: origin}
	rec.State.Finish = nil
	return story.ID
}

func patchPath(id string) string { return "patches/" + fileName(id) + ".patch" }

// block records that the work's story needs a person. The patch is a stored object, or "".
func (l *loop) block(rec *record.Record, w *work, f *failure, patch string) {
	b := &record.Block{Reason: f.reason, Question: f.question, Output: f.output, Allow: w.wanted}
	if !f.final {
		b.Reason = fmt.Sprintf("Every attempt failed (`max_attempts` is %d). %s", l.Config.Limits.MaxAttempts, f.reason)
	}
	if f.question != "" {
		rec.Edit(w.story.ID).Feedback = "The last session stopped to ask: " + f.question
	}
	if patch != "" {
		b.Patch = patchPath(w.story.ID)
		rec.Attach(b.Patch, patch)
	}
	setBlock(rec, w.story.ID, b)
	rec.Progress = memory.Append(rec.Progress, l.entry(w, "blocked: "+f.reason))
}

func setBlock(rec *record.Record, id string, b *record.Block) {
	story := rec.PRD.Story(id)
	story.Status, story.BlockedReason = prd.Blocked, strings.TrimSpace(b.Reason+" "+b.Question)
	rec.Edit(id).Block = b
	rec.State.Health.BlockedInARow++
}

// memorise writes the progress entry, and lets the librarian count stories that taught nothing.
func (l *loop) memorise(rec *record.Record, w *work, outcome string) []event.Event {
	entry := l.entry(w, outcome)
	rec.Progress = memory.Append(rec.Progress, entry)
	before := rec.State.Health.Untaught
	rec.State.Health.Untaught = memory.Untaught(before, l.Config.Memory, entry.Files, w.learned)
	if rec.State.Health.Untaught <= before || !l.librarianAsks(rec) {
		return nil
	}
	text := fmt.Sprintf("%d stories have changed code without adding to %s; the next session is asked to record what it learns.",
		rec.State.Health.Untaught, l.Config.Memory.PatternsFile)
	return []event.Event{w.event(event.Warning, "", text)}
}

func (l *loop) librarianAsks(rec *record.Record) bool {
	after := l.Config.Memory.LibrarianAfter
	return after > 0 && rec.State.Health.Untaught >= after
}

func (l *loop) entry(w *work, outcome string) memory.Entry {
	e := memory.Entry{Time: time.Now().UTC(), Story: w.story.ID, Title: w.story.Title, Outcome: outcome, Learnings: w.learned}
	for _, c := range w.changes {
		e.Files = append(e.Files, c.Path)
	}
	return e
}
