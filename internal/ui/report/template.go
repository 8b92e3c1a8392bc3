package report

import (
	"fmt"
	"regexp"
	"strings"

	"ralph/internal/record"
	"ralph/internal/text/textfile"
)

// maxTemplate leaves Ralph's own part most of a description.
const maxTemplate = 16 << 10

var (
	// issueBlank matches a place for the issue's number at the end of a line, as in "Fixes #" or "Closes # (issue)".
	issueBlank     = regexp.MustCompile(`(?i)\b((?:close|fix|resolve|relate|ref|issue)\w*(?: to)?:?[ \t]+#)[ \t]*(?:[(<\[{][\w #-]*[)>\]}]|x{2,}|n{2,}|issue[\w-]*|_+|\.\.\.)?[ \t]*$`)
	summaryHeading = regexp.MustCompile(`(?i)^\W*(description|summary|overview|(proposed )?changes|what)\b`)
)

// FromTemplate returns a repository's pull request template, with the issue's number and a summary where it leaves a
// place for them. It ticks no box. A template that is too long is left out.
func FromTemplate(template string, r *record.Record) string {
	if strings.TrimSpace(template) == "" || len(template) > maxTemplate {
		return ""
	}
	lines, request := strings.Split(strings.TrimRight(template, " \t\n"), "\n"), r.State.Request
	summarised := request == nil
	// With the comments blanked out, every line keeps its place and its length.
	for i, l := range textfile.Lines(textfile.BlankComments(strings.Join(lines, "\n"))) {
		switch at := issueBlank.FindStringSubmatchIndex(l.Text); {
		case i >= len(lines):
		case at != nil && request != nil && l.Role == textfile.Plain:
			blank := strings.TrimRight(l.Text[at[3]:], " \t")
			lines[i] = fmt.Sprintf("%s%d%s", lines[i][:at[3]], request.Issue, lines[i][at[3]+len(blank):])
		case !summarised && l.Role == textfile.Heading && summaryHeading.MatchString(l.Title()):
			lines[i] += fmt.Sprintf("\n\n%s (#%d). Ralph's own description is below.\n", text(request.Title, 200), request.Issue)
			summarised = true
		}
	}
	filled := strings.Join(lines, "\n")
	// What the template leaves open would swallow Ralph's part.
	if strings.LastIndex(filled, "<!--") > strings.LastIndex(filled, "-->") {
		filled += " -->"
	}
	if strings.Count("\n"+filled, "\n```")%2 == 1 {
		filled += "\n```"
	}
	return filled
}
