package hubstate

import (
	"slices"
	"strings"

	"ralph/app"
	"ralph/internal/record"
)

// The labels that show a run's state.
const (
	LabelRunning = "ralph:running"
	LabelBlocked = "ralph:blocked"
	LabelDone    = "ralph:done"
)

// HasLabel ignores letter case, as GitHub does.
func HasLabel(issue app.Issue, label string) bool {
	return slices.ContainsFunc(issue.Labels, func(l string) bool { return strings.EqualFold(l, label) })
}

// LabelFor returns the label that shows a record's state.
func LabelFor(rec *record.Record) string {
	switch {
	case rec.Phase() == record.Done:
		return LabelDone
	case rec.State.Halt != nil && rec.State.Halt.NeedsPerson():
		return LabelBlocked
	default:
		return LabelRunning
	}
}
