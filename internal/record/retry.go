package record

import (
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/text/cut"
)

// Retry lifts a halt, gives the run a fresh allowance, and gives the stories that Ralph blocked fresh attempts, the
// hint and the opened paths. When none is blocked, the stories that are left get those. When only unconfirmed stories
// are left, a hint reopens them. A hint also lets declined checks have a story again.
func (r *Record) Retry(hint string, paths []string) {
	if hint != "" && r.State.HaltedFor(HaltUnconfirmed) {
		for _, id := range r.Unconfirmed() {
			for _, member := range family(r, id) {
				s := r.Edit(member)
				s.Feedback, s.Unconfirmed = "The last work on this story was committed, but not confirmed. "+s.Unconfirmed, ""
			}
		}
	}
	if hint != "" {
		r.State.CI.Declined = nil
	}
	r.State.renew()
	targets := slices.DeleteFunc(r.Blocked(), func(id string) bool { return r.Story(id).Block == nil })
	for _, id := range targets {
		unblock(r, id)
		if hint != "" {
			r.Edit(id).Hint = JoinHints(r.Story(id).Hint, hint)
			reviseHeld(r.Edit(id))
		}
	}
	if len(targets) == 0 {
		if targets = r.Unfinished(); hint != "" {
			r.State.Hint = JoinHints(r.State.Hint, hint)
		}
	}
	for _, id := range targets {
		if len(paths) > 0 {
			allow(r.Edit(r.Original(id)), paths)
		}
	}
}

// JoinHints returns hints as one text, so that an answer does not take the place of an earlier one. The oldest go first,
// and are the first to be cut.
func JoinHints(hints ...string) (all string) {
	const most = 16 << 10
	for _, hint := range hints {
		if all != hint && !strings.HasSuffix(all, "\n\n"+hint) {
			all = strings.TrimSpace(all + "\n\n" + hint)
		}
	}
	return cut.End(all, most)
}

func allow(state *Story, paths []string) {
	state.Allowed = slices.Compact(slices.Sorted(slices.Values(slices.Concat(state.Allowed, paths))))
}

func unblock(r *Record, id string) {
	story, state := r.PRD.Story(id), r.Edit(id)
	story.Status, story.BlockedReason = prd.Todo, ""
	state.Checkpoint = state.SavedWork()
	state.Block, state.Failures, state.Killed = nil, 0, false
	r.Edit(r.Original(id)).Rounds = 0
	// A story that was blocked at a failed review goes on from that review's findings.
	ids := family(r, id)
	last := ids[len(ids)-1]
	if r.Rejected(last) {
		fileDefects(r, last)
	}
}

// Accept passes an unconfirmed story on a person's word, or all of them when id is "". It returns those that it passed.
func (r *Record) Accept(id, by string) []string {
	var accepted []string
	for _, original := range r.Unconfirmed() {
		if id != "" && !slices.ContainsFunc(family(r, original), func(member string) bool { return strings.EqualFold(member, id) }) {
			continue
		}
		for _, member := range r.Pass(original) {
			r.Edit(member).AcceptedBy = by
		}
		if r.Story(original).Commits == 0 {
			r.DeclineChecks(r.ChecksOf(original), GivenUp, "")
		}
		accepted = append(accepted, original)
	}
	if r.State.HaltedFor(HaltUnconfirmed) && len(r.Unconfirmed()) == 0 {
		r.State.LiftHalt()
	}
	return accepted
}
