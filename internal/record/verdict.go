package record

import (
	"strings"

	"ralph/internal/prd"
)

// Pass marks a story, its original and the original's other BUG stories as passed, and returns their ids.
func (r *Record) Pass(id string) []string {
	ids := family(r, id)
	for _, member := range ids {
		r.PRD.Story(member).Status = prd.Done
		state := r.Edit(member)
		state.Waiting, state.Unconfirmed = "", ""
	}
	return ids
}

// unconfirm withholds the pass of a story's family until a person has looked.
func unconfirm(r *Record, id, why string) {
	for _, member := range family(r, id) {
		r.PRD.Story(member).Status = prd.Todo
		state := r.Edit(member)
		state.Unconfirmed, state.Waiting = why, ""
	}
}

func block(r *Record, id string, b *Block) {
	story := r.PRD.Story(id)
	story.Status, story.BlockedReason = prd.Blocked, strings.TrimSpace(b.Reason+" "+b.Question)
	r.Edit(id).Block = b
	r.State.Health.BlockedInARow++
}

// overrule skips a story's BUG stories and forgets what it waits for. If it is open, only a new review can pass it.
func overrule(r *Record, id string) {
	dropAcceptance(r, id)
	for i := range r.PRD.Stories {
		s := &r.PRD.Stories[i]
		if s.ID != id && r.Story(s.ID).Parent != id {
			continue
		}
		state := r.Edit(s.ID)
		state.Block, state.Parent, state.Waiting, state.Unconfirmed, state.Failures, state.Rounds = nil, "", "", "", 0, 0
		if s.ID != id {
			s.Status, s.BlockedReason = prd.Skipped, ""
		} else if s.Status == prd.Todo {
			state.Result = nil
		}
	}
}

// Reopen forgets the verdicts on a story, so that only a new session can pass it. It changes no status, so its BUG
// stories stay, as stories of their own.
func (r *Record) Reopen(id string) {
	for _, bug := range r.State.Stories {
		if bug.Parent == id {
			bug.Parent, bug.Waiting, bug.Unconfirmed = "", "", ""
		}
	}
	dropAcceptance(r, id)
	state := r.Edit(id)
	state.Result, state.Rounds, state.Waiting, state.Unconfirmed = nil, 0, "", ""
}

// Finish records that a clean checkout has passed, which ends its worker's work. The lost stories are passed ones whose
// commits are no longer on the branch; they become unconfirmed.
func (r *Record) Finish(evidence *Finish, lost []string) {
	r.State.Finish = evidence
	r.State.Health.SetWorking(false)
	// A story that may be built again has no use for its BUG stories.
	for _, id := range lost {
		if r.Original(id) == id {
			overrule(r, id)
		}
	}
	for _, id := range lost {
		if s := r.PRD.Story(id); s != nil && s.Status == prd.Done {
			unconfirm(r, id, "The branch's history was rewritten, and the story's commit is no longer in it.")
		}
	}
}
