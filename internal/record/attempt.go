package record

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/prd"
)

// maxIdleRounds is how many rounds in a row may change nothing before a package's loop ends.
const maxIdleRounds = 2

// Attempt is an attempt at a story that has just ended. Its methods record how.
type Attempt struct {
	rec   *Record
	id    string
	state *Story
}

// EndAttempt counts an attempt and its time, and drops the story's saved work. An attempt that ends also
// shows that the worker and the model's provider are working.
func (r *Record) EndAttempt(id string, took time.Duration) Attempt {
	state := r.Edit(id)
	state.Attempts++
	state.Seconds += took.Seconds()
	dropCheckpoint(r, id)
	r.State.Health.ResetCrashes()
	r.State.Health.Outages = 0
	return Attempt{r, id, state}
}

// Fail counts a failure. The feedback goes to the next session.
func (a Attempt) Fail(feedback string) {
	a.state.Failures++
	a.state.Feedback = feedback
}

// NoteKilledGate records that a gate died with the story's change.
func (a Attempt) NoteKilledGate() { a.state.Killed = true }

// Block makes the story wait for a person.
func (a Attempt) Block(b *Block) {
	if b.Question != "" {
		a.state.Feedback = strings.TrimSpace("The last session stopped to ask: " + b.Question + "\n\n" + b.Output)
	}
	block(a.rec, a.id, b)
}

// Pass records the result and passes the story. It returns the ids of all the stories that pass with it.
func (a Attempt) Pass(result Result) []string {
	a.keep(result)
	a.endBlockedStreak()
	return a.rec.Pass(a.id)
}

// Unconfirm records the result, and leaves the pass to a person.
func (a Attempt) Unconfirm(result Result, why string) {
	a.keep(result)
	a.endBlockedStreak()
	unconfirm(a.rec, a.id, why)
}

// Reject records a result that failed its review or an acceptance test, and returns the id of the BUG story for its
// defects. When the original story has had maxRounds of those, it is blocked instead, and the id is "".
func (a Attempt) Reject(result Result, maxRounds int) (bug string) {
	a.keep(result)
	original := a.rec.Original(a.id)
	if rounds := a.rec.Story(original).Rounds; rounds >= maxRounds {
		stillFails := "The review still fails"
		if a.rec.Story(original).Acceptance.Fails() {
			stillFails = "An acceptance test fails"
		}
		block(a.rec, original, &Block{
			Reason: fmt.Sprintf("%s after %d BUG stories (`review.max_rounds`). The work so far is committed.", stillFails, rounds),
			Output: strings.Join(defects(a.rec, a.id), "\n"),
		})
		return ""
	}
	a.endBlockedStreak()
	return fileDefects(a.rec, a.id)
}

func (a Attempt) keep(result Result) {
	a.state.Result, a.state.Feedback = &result, ""
	a.rec.State.Baseline.EndExcuses(result.Gates)
}

func (a Attempt) endBlockedStreak() { a.rec.State.Health.BlockedInARow = 0 }

// Committed notes the commit that holds the result.
func (a Attempt) Committed(commit string) {
	if a.state.Result != nil {
		result := *a.state.Result
		result.Commit = commit
		a.state.Result = &result
		a.state.Commits++
	}
}

// EndRound counts a round of a RALPH.md package, which ends when a round says that it is complete or too many change
// nothing. A round that changed nothing is taken out of the stories.
func (a Attempt) EndRound(changed, complete bool) {
	loop := a.rec.State.Loop
	if changed {
		loop.Idle = 0
	} else {
		loop.Idle++
		a.rec.PRD.Stories = slices.DeleteFunc(a.rec.PRD.Stories, func(s prd.Story) bool { return s.ID == a.id })
		delete(a.rec.State.Stories, a.id)
	}
	loop.Ended = complete || loop.Idle >= maxIdleRounds
}

// AnswerThreads notes that each of the story's review comments has had its last answer.
func (s *Story) AnswerThreads() {
	for i := range s.Threads {
		s.Threads[i].Answered = true
	}
}
