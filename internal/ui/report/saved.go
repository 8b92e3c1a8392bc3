package report

import (
	"fmt"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// savedWork says which open stories of a halted run have uncommitted work, and where that is.
func savedWork(r *record.Record, links Links) string {
	const maxStories = 10
	var ids, sentences []string
	var anyBlocked bool
	for _, s := range r.PRD.Stories {
		switch saved := r.Story(s.ID).SavedWork(); {
		case saved == nil || saved.Patch == "" && saved.Disk == nil:
		case !r.Open(&s):
			// A blocked story has an item of its own.
			anyBlocked = anyBlocked || s.Status == prd.Blocked
		case saved.Disk != nil && len(sentences) < maxStories:
			sentences = append(sentences, onDisk("The work so far on "+text(s.ID, 80), saved.Disk))
		case saved.Patch != "":
			ids = append(ids, s.ID)
		}
	}
	if len(ids) > 0 {
		sentences = append(sentences, "The work so far on "+text(cut.Names(ids, maxStories), 1000)+" is saved.")
	}
	if len(sentences) == 0 && !anyBlocked || r.State.HaltedFor(record.HaltMerged) {
		return ""
	}
	return strings.Join(append(sentences, "Ralph goes on from saved work; "+links.command("retry --fresh")+" discards it."), " ")
}

func onDisk(subject string, d *record.DiskPatch) string {
	return fmt.Sprintf("%s is only on the disk of the worker %s, as %s, because %s. No other worker can use it.",
		subject, code(d.Worker, 100), code(d.Path, 300), text(d.Why, 100))
}
