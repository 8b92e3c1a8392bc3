package report

import (
	"cmp"
	"fmt"
	"slices"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const maxAnnotations = 50

// CheckRun is what the check on the run's head shows.
type CheckRun struct {
	Title, Summary, Conclusion string
	Annotations                []Annotation
}

// Annotation is a finding at its line.
type Annotation struct {
	Path                  string
	Line                  int
	Level, Title, Message string
}

// Check describes the run's head. Only a finished run is a success.
func Check(r *record.Record, links Links) CheckRun {
	check := CheckRun{Title: heading(r) + ": " + Headline(r), Conclusion: "neutral"}
	switch r.Phase() {
	case record.Done:
		check.Conclusion = "success"
	case record.Blocked:
		check.Conclusion = "failure"
	}
	var gates []record.Gate
	// GitHub shows only the head's annotations, so it gets every finding that stands, the newest first.
	for _, s := range slices.Backward(r.PRD.Stories) {
		result := r.Story(s.ID).Result
		if result == nil {
			continue
		}
		if result.Commit == r.State.Branch.Head {
			gates = result.Gates
		}
		if result.Review != nil {
			check.annotate(s, result.Review.Findings)
		}
	}
	if r.State.Finish != nil {
		gates = r.State.Finish.Gates
	}
	var lines []string
	for _, g := range gates {
		lines = append(lines, fmt.Sprintf("- %s %s in %.1f s: %s", code(g.Name, 100), g.Outcome(), g.Seconds, code(g.Cmd, 300)))
	}
	check.Summary = paragraphs(unchecked(r), Headline(r), Halt(r, links), section("### Gates", fit(lines, "\n", 20000)))
	return check
}

func (c *CheckRun) annotate(s prd.Story, findings []record.Finding) {
	for _, f := range findings {
		fixed := f.Blocks() && s.Status == prd.Done
		if fixed || f.File == "" || !prd.InsideRepository(f.File) || len(c.Annotations) == maxAnnotations {
			continue
		}
		level := "notice"
		if f.Blocks() {
			level = "failure"
		}
		c.Annotations = append(c.Annotations, Annotation{
			Path: f.File, Line: max(1, f.Line), Level: level,
			Title:   escape.Plain(cut.Truncate(s.ID+": "+f.Title, 200)),
			Message: escape.Plain(cut.Truncate(cmp.Or(f.Detail, f.Title, "No detail."), 4000)),
		})
	}
}
