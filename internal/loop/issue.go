package loop

import (
	"context"
	"slices"
	"strings"

	"ralph/internal/record"
)

// Issue is what a run's issue says besides its stories, as far as that may be passed on.
type Issue struct {
	Text string
	// Dirs hold the attachments that Text names.
	Dirs []string
	// Withheld has a sentence for each thing that was left out.
	Withheld []string
}

// issue returns what sessions are told of the issue, and has the record say what they are not.
func (s *shared) issue(ctx context.Context, rec *record.Record) Issue {
	if s.Issue == nil {
		return Issue{}
	}
	issue := s.Issue(ctx, rec.State.Request)
	if !slices.Equal(issue.Withheld, rec.State.Request.Withheld) {
		s.recorder.hold(func(rec *record.Record) { rec.State.Request.Withheld = issue.Withheld })
	}
	return issue
}

// project returns what a reviewer or a tester is told of the whole work.
func (a *attempt) project(ctx context.Context) string {
	text := a.issue(ctx, a.rec).Text
	if text != "" {
		text = "The change must also respect what the issue says.\n\n" + text
	}
	return strings.TrimSpace(a.rec.PRD.Description + "\n\n" + text)
}
