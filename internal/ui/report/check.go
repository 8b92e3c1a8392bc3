package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
		switch title, detail := strings.TrimPrefix(s.ID+": "+f.Title, ": "), cmp.Or(f.Detail, f.Title, "No detail."); {
		case !f.Blocks():
			c.add("notice", f.File, f.Line, title, detail)
		case s.Status != prd.Done:
			c.add("failure", f.File, f.Line, title, detail)
		}
	}
}

// add annotates a line, if it is one of the repository's and there is room.
func (c *CheckRun) add(level, path string, line int, title, message string) {
	if path != "" && prd.InsideRepository(path) && len(c.Annotations) < maxAnnotations {
		c.Annotations = append(c.Annotations, Annotation{
			Path: path, Line: max(1, line), Level: level,
			Title: escape.Plain(cut.Truncate(title, 200)), Message: escape.Plain(cut.Truncate(cmp.Or(message, title, "No detail."), 4000)),
		})
	}
}
