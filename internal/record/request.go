package record

import (
	"slices"
	"time"

	"ralph/internal/prd"
)

// Epic is what a run knows of the other issues that its stories come from.
type Epic struct {
	// Issues has, by a story's id, the issue that it comes from.
	Issues map[string]int `json:"issues,omitempty"`
	// Withheld has a sentence for each issue that is not built, and Notes one for what else of them is not passed on.
	Withheld []string `json:"withheld,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// Attachments are the addresses of their files.
	Attachments []string `json:"attachments,omitempty"`
}

// Edit is a change to an issue's text that its run has not adopted.
type Edit struct {
	// Sum identifies the new text.
	Sum      string `json:"sum"`
	ByWriter bool   `json:"by_writer,omitempty"`
}

// EarlierRun is a run of the same issue that was given up.
type EarlierRun struct {
	Branch      string `json:"branch,omitempty"`
	PullRequest int    `json:"pull_request,omitempty"`
	// Record is the last commit of its record, which is in the history of the present one.
	Record string `json:"record"`
}

// Restart forgets all of a run but who asked for it and what has been answered. Commit is the old record's.
func (r *Record) Restart(commit string) {
	old := r.State.Request
	earlier := EarlierRun{Branch: r.State.Branch.Name, PullRequest: old.PullRequest, Record: commit}
	*r = Record{State: State{Started: time.Now().UTC(), Request: &Request{
		Issue: old.Issue, Title: old.Title, Requester: old.Requester, LabelEvent: old.LabelEvent, LabelledAt: old.LabelledAt,
		Handled: old.Handled, Earlier: append(slices.Clip(old.Earlier), earlier),
	}}}
}

// Retarget makes another branch the run's base. A merge of the old one that has yet to land is given up, and one of the
// new one is asked for in its place.
func (r *Record) Retarget(base string) {
	r.State.Branch.Base, r.State.Branch.Retargeted = base, true
	for i, s := range r.PRD.Stories {
		if state := r.Story(s.ID); state.Merge != "" && state.Result == nil && s.Status != prd.Skipped {
			dropCheckpoint(r, s.ID)
			r.PRD.Stories[i].Status, r.PRD.Stories[i].BlockedReason, state.Block = prd.Skipped, "", nil
			r.State.Request.Update = true
		}
	}
}
