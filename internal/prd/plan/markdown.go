package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/text/escape"
)

// Markdown writes a proposal as the markdown PRD of the branch ralph/name. Its stories are in order of priority, and
// numbered from US-001.
func Markdown(p prd.PRD, name string) []byte {
	stories := slices.Clone(p.Stories)
	slices.SortStableFunc(stories, func(a, b prd.Story) int { return cmp.Compare(a.Priority, b.Priority) })
	ids := map[string]string{}
	for i, s := range stories {
		ids[s.ID] = fmt.Sprintf("US-%03d", i+1)
	}
	parts := []string{heading("# PRD: " + cmp.Or(p.Project, name)), "**Branch:** ralph/" + name, quoted(p.Description), "## User Stories"}
	for _, s := range stories {
		var needs, criteria []string
		for _, id := range s.DependsOn {
			needs = append(needs, ids[id])
		}
		for _, c := range s.Criteria {
			criteria = append(criteria, "- [ ] "+line(c))
		}
		parts = append(parts, heading("### "+ids[s.ID]+": "+s.Title))
		if s.Type != "" {
			parts = append(parts, "**Type:** "+string(s.Type))
		}
		if s.DependsOn != nil {
			parts = append(parts, "**Depends on:** "+cmp.Or(strings.Join(needs, ", "), "none"))
		}
		if len(s.Files) > 0 {
			parts = append(parts, "**Files:** "+line(strings.Join(s.Files, ", ")))
		}
		parts = append(parts, quoted(s.Description+"\n\n"+s.Notes), "**Acceptance Criteria:**\n"+strings.Join(criteria, "\n"))
	}
	return []byte(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n") + "\n")
}

// withoutComments keeps text from opening a comment, which would hide the stories after it.
func withoutComments(text string) string { return strings.ReplaceAll(text, "<!--", `<\!--`) }

func line(text string) string { return withoutComments(escape.OneLine(text)) }

func heading(text string) string {
	if text = line(text); strings.HasSuffix(text, "#") {
		// Markdown drops a heading's last run of #.
		return text + " #"
	}
	return text
}

// quoted returns a block quote, in which no line can pass for a heading, a field or a criterion.
func quoted(text string) string {
	var lines []string
	for l := range strings.Lines(withoutComments(strings.TrimSpace(escape.Terminal(text)))) {
		lines = append(lines, strings.TrimSpace("> "+l))
	}
	return strings.Join(lines, "\n")
}
