package record

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"ralph/internal/prd"
)

// AddBug adds a story under the next free BUG number, and returns its id. A finished run is no longer finished.
// A story for a red clean checkout or for red CI is counted in the allowance.
func (r *Record) AddBug(story prd.Story, state Story) string {
	switch state.Origin {
	case FromFinal:
		r.State.Allowance.FinalRounds++
	case FromCI:
		r.State.Allowance.CIRounds++
	default:
	}
	return addStory(r, bugPrefix, story, state)
}

// AddMerge adds the story that merges a commit of the base branch in. One that has yet to land takes the commit instead.
func (r *Record) AddMerge(base, commit string) {
	for _, s := range r.PRD.Stories {
		if state := r.Story(s.ID); state.Merge != "" && state.Result == nil && s.Status != prd.Skipped {
			state.Merge = commit
			return
		}
	}
	r.AddBug(prd.Story{
		Title:       "Merge " + base,
		Description: fmt.Sprintf("The branch %s has moved on, and has been merged into these files.", base),
		Criteria:    []string{"The merge keeps what both sides meant, with no conflict left"},
	}, Story{Origin: FromMerge, Merge: commit})
}

// AddRound adds the next round of the run's RALPH.md package as a story.
func (r *Record) AddRound() {
	loop := r.State.Loop
	loop.Rounds++
	addStory(r, roundPrefix, prd.Story{
		Title:       fmt.Sprintf("%s, round %d", path.Base(loop.Dir), loop.Rounds),
		Description: fmt.Sprintf("One round of the instructions in %s.", path.Join(loop.Dir, "RALPH.md")),
		Criteria:    []string{"The change is a sound, self-contained step of the kind that the instructions ask for"},
	}, Story{Origin: FromLoop})
}

// fileDefects adds the BUG story for a rejected story's defects, makes the story wait for it, and returns its id.
func fileDefects(r *Record, id string) string {
	original := *r.PRD.Story(r.Original(id))
	title := "Fix review findings in "
	if r.Story(original.ID).Acceptance.Fails() {
		title = "Pass the acceptance tests of "
	}
	bug := r.AddBug(prd.Story{
		Title:       title + original.ID,
		Description: fmt.Sprintf("%s of %s found these defects. Fix each one, and nothing else.", rejectedBy(r, id), id),
		Criteria:    defects(r, id),
		Priority:    original.Priority, Files: original.Files, Model: original.Model,
	}, Story{Origin: FromReview, Parent: original.ID})
	r.Edit(id).Waiting, r.Edit(original.ID).Waiting = bug, bug
	r.Edit(original.ID).Rounds++
	return bug
}

func addStory(r *Record, prefix string, story prd.Story, state Story) string {
	story.ID = storyID(prefix, highestNumber(r, prefix)+1)
	insertStory(r, story, state)
	return story.ID
}

func storyID(prefix string, n int) string { return fmt.Sprintf("%s%03d", prefix, n) }

func highestNumber(r *Record, prefix string) (highest int) {
	if prefix == bugPrefix {
		highest = r.State.Discussion.LastBug
	}
	for _, s := range r.PRD.Stories {
		if digits, ok := strings.CutPrefix(strings.ToUpper(s.ID), prefix); ok {
			digits, _, _ = strings.Cut(digits, "-")
			n, _ := strconv.Atoi(digits) // any other id cannot collide
			highest = max(highest, n)
		}
	}
	return highest
}

func insertStory(r *Record, story prd.Story, state Story) {
	story.Status = prd.Todo
	r.PRD.Stories = append(r.PRD.Stories, story)
	*r.Edit(story.ID) = state
	r.State.Unfinish()
}
