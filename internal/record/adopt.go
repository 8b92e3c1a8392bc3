package record

import (
	"slices"

	"ralph/internal/prd"
	"ralph/internal/prd/criterion"
)

// Truth says whose statuses count when an edited PRD and the record disagree.
type Truth int

const (
	// RecordWins is for a PRD that Ralph does not write to, such as an issue. Passed stories stay passed, and those
	// that have a commit or that Ralph added stay in the run although the PRD does not list them.
	RecordWins Truth = iota
	// SourceWins is for files in which Ralph keeps the statuses and its own stories, so that any difference is a
	// person's edit. The run gets exactly their stories and statuses.
	SourceWins
)

// Adopt merges a PRD that a person vouches for into the run, by id. The files that a story lists become paths that it
// may change. A story that stays passed keeps the criteria that were built, and new ones for it get a warning.
func (r *Record) Adopt(p prd.PRD, truth Truth) {
	old := r.PRD
	r.PRD = p
	r.PRD.Stories = slices.Clone(p.Stories)
	if truth == SourceWins {
		r.State.Warnings = nil
		followSource(r, old)
	} else {
		followRecord(r, old)
	}
	known := byID(old)
	for i := range r.PRD.Stories {
		now := &r.PRD.Stories[i]
		// A file format may reword the criteria of Ralph's own stories.
		if before := known[now.ID]; before != nil && (truth == RecordWins || r.Story(now.ID).Origin == "") {
			keepBuiltCriteria(r, *before, now)
			if rewritten(*before, *now) || before.Description != now.Description {
				reviseHeld(r.Story(now.ID))
			}
		}
	}
	if len(r.Unfinished()) > 0 {
		r.State.Unfinish()
	}
}

// keepBuiltCriteria keeps a pass from covering criteria that were added after it.
func keepBuiltCriteria(r *Record, before prd.Story, now *prd.Story) {
	if before.Status == prd.Done && now.Status == prd.Done && r.Story(now.ID).Result != nil && rewritten(before, *now) {
		now.Title, now.Description, now.Criteria = before.Title, before.Description, before.Criteria
		r.State.Warnings = append(slices.Clip(r.State.Warnings),
			now.ID+" has passed, so its new criteria were not built; give them a story with a new id")
	}
}

// rewritten reports whether a reviewer would be asked something else about the story.
func rewritten(before, now prd.Story) bool {
	return !slices.Equal(criterion.ToJudge(before), criterion.ToJudge(now))
}

// followRecord gives the new stories the statuses that the run knows, and puts back those that it cannot drop.
func followRecord(r *Record, old prd.PRD) {
	for _, s := range r.PRD.Stories {
		if len(s.Files) > 0 && r.Story(s.ID).Origin == "" {
			allow(r.Edit(s.ID), s.Files)
		}
	}
	listed := byID(r.PRD)
	var kept []prd.Story
	var overruled []string
	for _, before := range old.Stories {
		switch state, now := r.Story(before.ID), listed[before.ID]; {
		case now != nil:
			if keepStatus(r, before, now) {
				overruled = append(overruled, before.ID)
			}
		case state.Origin != "" || before.Status == prd.Done:
			kept = append(kept, before)
		case state.Result != nil:
			before.Status, before.BlockedReason = prd.Skipped, ""
			kept, overruled = append(kept, before), append(overruled, before.ID)
		default:
			delete(r.State.Stories, before.ID)
		}
	}
	r.PRD.Stories = append(r.PRD.Stories, kept...)
	for _, id := range overruled {
		overrule(r, id)
	}
}

// keepStatus gives now the status that the run knows, and reports whether the edit overrules the verdicts on it.
func keepStatus(r *Record, before prd.Story, now *prd.Story) (overruled bool) {
	switch state := r.Story(before.ID); {
	case before.Status == prd.Done:
		now.Status, now.BlockedReason = prd.Done, ""
	case state.SkippedBy != "" && !rewritten(before, *now):
		now.Status, now.BlockedReason = prd.Skipped, ""
	case state.SkippedBy != "":
		state.SkippedBy = ""
		return true
	case now.Status == prd.Done && state.Result != nil:
		state.AcceptedBy = "an edit to the stories"
		return true
	case now.Status == prd.Done || now.Status == prd.Skipped || state.Result != nil && rewritten(before, *now):
		return true
	case state.Block != nil && now.Status == prd.Todo:
		now.Status, now.BlockedReason = before.Status, before.BlockedReason
	}
	return false
}

// followSource forgets what the run knows wherever a person's edit has made it untrue.
func followSource(r *Record, old prd.PRD) {
	known := byID(old)
	for _, s := range r.PRD.Stories {
		switch before := known[s.ID]; {
		case before == nil:
		case Replaced(*before, s):
			r.Reopen(s.ID)
			delete(r.State.Stories, s.ID)
			delete(known, s.ID)
			r.State.Hint = ""
		case s.Status != prd.Done && r.Story(s.ID).Origin == "" && !slices.Equal(before.Criteria, s.Criteria):
			r.Reopen(s.ID)
		}
	}
	for i := range r.PRD.Stories {
		s := &r.PRD.Stories[i]
		takeEdit(r.Edit(s.ID), known[s.ID], s)
	}
	listed := byID(r.PRD)
	for id, state := range r.State.Stories {
		if listed[id] == nil {
			delete(r.State.Stories, id)
		}
		if listed[state.Parent] == nil {
			state.Parent = ""
		}
		if bug := listed[state.Waiting]; bug == nil || bug.Status == prd.Done || bug.Status == prd.Skipped {
			state.Waiting = ""
		}
	}
}

// takeEdit makes a story's state follow its files and its status. Before is nil for a new story.
func takeEdit(state *Story, before, now *prd.Story) {
	switch {
	case before != nil && state.Origin != "":
		// Not every format has a place for these.
		now.Files, now.Model = before.Files, before.Model
	case before == nil || !slices.Equal(before.Files, now.Files):
		state.Allowed = slices.Clone(now.Files)
	}
	if before == nil || before.Status == now.Status {
		return
	}
	state.Block, state.Failures, state.Rounds, state.Waiting, state.Unconfirmed, state.AcceptedBy = nil, 0, 0, "", "", ""
	if before.Status == prd.Done {
		state.Result, state.Feedback = nil, ""
	}
}

// Replaced reports whether another story has taken over an id, as when a new PRD starts at US-001 again.
func Replaced(before, now prd.Story) bool {
	return before.Title != now.Title && (len(now.Criteria) == 0 || !slices.Equal(before.Criteria, now.Criteria))
}

// Admit takes in what may change in a source while sessions can write to it: the priorities that it lists, and the
// added stories, which replace the drafts. They get no allowed paths, type or pass, since a session may have written them.
func (r *Record) Admit(source prd.PRD, added []prd.Story, drafts map[string]bool) {
	known, listed := byID(r.PRD), byID(source)
	var stories []prd.Story
	for _, s := range r.PRD.Stories {
		if now := listed[s.ID]; now != nil {
			s.Priority = now.Priority
		}
		if !drafts[s.ID] {
			stories = append(stories, s)
		}
	}
	for _, s := range added {
		s.Type = ""
		if s.Status == prd.Done {
			s.Status = prd.Todo
		}
		if stories = append(stories, s); known[s.ID] == nil {
			r.State.Unfinish()
		}
	}
	r.PRD.Stories = stories
}

// RevertUnverified gives each story that p passes or skips, and the record does not, the record's status again.
// It changes only p, and returns the ids.
func (r *Record) RevertUnverified(p *prd.PRD) (ids []string) {
	known := byID(r.PRD)
	for i := range p.Stories {
		s := &p.Stories[i]
		if before := known[s.ID]; before != nil && before.Status != s.Status && (s.Status == prd.Done || s.Status == prd.Skipped) {
			s.Status, s.BlockedReason, ids = before.Status, before.BlockedReason, append(ids, s.ID)
		}
	}
	return ids
}

// ClearStories forgets every story, so that the run can be planned again.
func (r *Record) ClearStories() { r.PRD, r.State.Stories, r.State.Loop = prd.PRD{}, nil, nil }

func byID(p prd.PRD) map[string]*prd.Story {
	stories := make(map[string]*prd.Story, len(p.Stories))
	for i := range p.Stories {
		stories[p.Stories[i].ID] = &p.Stories[i]
	}
	return stories
}
