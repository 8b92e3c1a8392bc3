package record

import (
	"slices"

	"ralph/internal/prd"
)

// CI is what is known of the repository's own checks on the run's pull request. Replace its lists, never change them.
type CI struct {
	// Declined are the checks that get no story until they have been green.
	Declined []RedCheck `json:"declined,omitempty"`
	// Red are the checks that fail on a finished run's head, and have no story.
	Red []RedCheck `json:"red,omitempty"`
	// StatusesHidden is set when CI seems to report through commit statuses, which the App may not read.
	StatusesHidden bool `json:"statuses_hidden,omitempty"`
}

// RedCheck is a failed check that gets no story.
type RedCheck struct {
	Name  string   `json:"name"`
	Cause RedCause `json:"cause"`
	// Said is the session's reason for NoChangeHelps, and GitHub's words for RunnerFailed.
	Said     string `json:"said,omitempty"`
	Required bool   `json:"required,omitempty"`
	// Run is set when the cause only holds for that run of the check.
	Run int64 `json:"run,omitempty"`
}

// Blocks reports whether the run needs a person for as long as the check is red.
func (c RedCheck) Blocks() bool { return c.Required || c.Cause == OutOfRounds }

// RedCause is why a failed check gets no story.
type RedCause string

// The reasons for which a failed check gets no story.
const (
	NoChangeHelps RedCause = "no_change"
	// GivenUp means that a person skipped the check's story, or accepted it with no change.
	GivenUp       RedCause = "given_up"
	RunnerFailed  RedCause = "runner"
	Cancelled     RedCause = "cancelled"
	AllowedToFail RedCause = "allowed"
	RedOnBase     RedCause = "base"
	NotRequired   RedCause = "not_required"
	OutOfRounds   RedCause = "rounds"
)

// Closure is why a story for failed checks ended without a pass.
type Closure string

// The reasons for which such a story ends.
const (
	ClosedGreen    Closure = "green"
	ClosedIgnored  Closure = "ignored"
	ClosedNoChange Closure = "no_change"
)

// Equal reports whether the two say the same.
func (c CI) Equal(other CI) bool {
	return slices.Equal(c.Declined, other.Declined) && slices.Equal(c.Red, other.Red) && c.StatusesHidden == other.StatusesHidden
}

// Blocking returns the red checks that need a person.
func (c CI) Blocking() []RedCheck {
	return slices.DeleteFunc(slices.Clone(c.Red), func(check RedCheck) bool { return !check.Blocks() })
}

// WorkIsDone reports whether the run is finished, or would be but for red checks.
func (r *Record) WorkIsDone() bool {
	return r.State.Finish != nil && (r.State.Halt == nil || r.State.HaltedFor(HaltChecks))
}

// NoteCI records what CI says of a run whose work is done. The run is halted with h, or finished if that is nil.
func (r *Record) NoteCI(ci CI, h *Halt) { r.State.CI, r.State.Halt = ci, h }

// ChecksOf returns the names of the failed checks that a story is to mend, itself or through the story that it repairs.
func (r *Record) ChecksOf(id string) []string { return r.Story(r.Original(id)).Checks }

// DeclineChecks gives checks no further story.
func (r *Record) DeclineChecks(names []string, cause RedCause, said string) {
	declined := slices.DeleteFunc(slices.Clone(r.State.CI.Declined), func(c RedCheck) bool { return slices.Contains(names, c.Name) })
	for _, name := range names {
		declined = append(declined, RedCheck{Name: name, Cause: cause, Said: said})
	}
	r.State.CI.Declined = declined
}

// HasDefect reports whether the last review of a story's committed work found a defect, which no check can excuse.
func (r *Record) HasDefect(id string) bool {
	committed, defect := false, false
	for _, member := range family(r, id) {
		if result := r.Story(member).Result; result != nil {
			committed = committed || result.Commit != ""
			defect = result.Review != nil && slices.ContainsFunc(result.Review.Findings, Finding.Blocks)
		}
	}
	return committed && (defect || r.Story(r.Original(id)).Acceptance.Fails())
}

// ClosableCheckStories returns the stories that end when their checks no longer fail. One whose commit is being
// repaired after a review is left to finish.
func (r *Record) ClosableCheckStories() []string {
	return storyIDs(r, func(s *prd.Story) bool {
		state := r.Story(s.ID)
		if len(state.Checks) == 0 || s.Status == prd.Done || s.Status == prd.Skipped || r.HasDefect(s.ID) {
			return false
		}
		return state.Commits == 0 || !slices.ContainsFunc(family(r, s.ID), func(id string) bool { return r.Open(r.PRD.Story(id)) })
	})
}

// CloseCheckStory ends a story for failed checks, with its BUG stories. What it has committed stays. A run that was
// halted on its account goes on.
func (r *Record) CloseCheckStory(id string, why Closure) {
	id = r.Original(id)
	for _, member := range family(r, id) {
		dropCheckpoint(r, member)
		r.Edit(member).Closed = why
	}
	story := r.PRD.Story(id)
	story.Status, story.BlockedReason = prd.Skipped, ""
	overrule(r, id)
	if r.State.HaltedFor(HaltBlocked, HaltUnconfirmed) || r.State.HaltedFor(HaltBudget, HaltIterations) && len(r.Unfinished()) == 0 {
		r.State.Resume()
		r.State.Unfinish()
	}
}
