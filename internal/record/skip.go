package record

import (
	"slices"
	"strings"

	"ralph/internal/prd"
)

// Skip gives up a story that has not passed, with its BUG stories, on a person's word. What it has committed stays.
// It returns the id of the story, or "" if there is no such one.
func (r *Record) Skip(id, by string) string {
	i := slices.IndexFunc(r.PRD.Stories, func(s prd.Story) bool { return strings.EqualFold(s.ID, id) })
	if i < 0 {
		return ""
	}
	id = r.Original(r.PRD.Stories[i].ID)
	story := r.PRD.Story(id)
	if story.Status == prd.Done || story.Status == prd.Skipped {
		return ""
	}
	for _, member := range family(r, id) {
		dropCheckpoint(r, member)
	}
	story.Status, story.BlockedReason, r.Edit(id).SkippedBy = prd.Skipped, "", by
	r.DeclineChecks(r.ChecksOf(id), GivenUp, "")
	overrule(r, id)
	if r.State.HaltedFor(HaltBlocked, HaltUnconfirmed) {
		r.State.Resume()
		r.State.Unfinish()
	}
	return id
}

// CloseProtectedPaths takes back the paths that the stories' files have opened, for stories that no person has seen.
func (r *Record) CloseProtectedPaths() {
	for _, state := range r.State.Stories {
		state.Allowed = nil
	}
}
