package report

import (
	"fmt"
	"regexp"
	"strings"

	"ralph/internal/record"
)

// Ralph rewrites only what lies between the markers.
const (
	startMarker = "<!-- ralph:start -->"
	endMarker   = "<!-- ralph:end -->"
	lastLine    = "<sub>Ralph keeps this description current. Your own text above or below it is kept, and so are your ticks.</sub>"
	emptyBox    = "- [ ] "
)

// Where a person has deleted a marker, the first or last line of Ralph's text stands in for it.
var (
	starts = []*regexp.Regexp{
		regexp.MustCompile(startMarker + `[ \t]*\r?\n`),
		regexp.MustCompile(`(?m)^(> \*\*(No gates ran|Red before any change|\d+ (gate|test)s? (is|are)) ?(.*\s+>)*.*\s+)?(` +
			regexp.QuoteMeta(accountsLead) + `\s+(>.*\s+)+(The messages of the other .*\s+)?)?\*\*\d+ of \d+ stor(y|ies) passed · `),
	}
	ends = []*regexp.Regexp{
		regexp.MustCompile(`(?m)^` + endMarker),
		regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(lastLine)),
	}
	strayMarker = regexp.MustCompile(`(?m)^(` + startMarker + `|` + endMarker + `)[ \t]*(\r?\n|\z)`)
	tickedBox   = regexp.MustCompile(`(?m)^- \[[xX]\] (.*\S)`)
)

// Description returns the pull request's body. What a person wrote outside Ralph's markers in the existing one is
// kept, and so are the boxes that they ticked inside. If their text leaves no room, existing is returned as it is.
func Description(r *record.Record, links Links, existing string) string {
	before, old, after := cutOwn(existing)
	if partOf, _, _ := strings.Cut(closes(r), "\n"); strings.HasPrefix(partOf, "Part of") {
		// Ralph filled that line of the template in when the whole issue was still to be built.
		before = regexp.MustCompile(fmt.Sprintf(`(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):? #%d\b`, r.State.Request.Issue)).ReplaceAllLiteralString(before, partOf)
	}
	opening, closing := startMarker+"\n", "\n\n"+lastLine+"\n\n"+endMarker
	body := newView(r, links).describe(Limit - len(before) - len(opening) - len(closing) - len(after))
	if body == "" {
		return existing
	}
	return before + opening + keepTicks(old, body) + closing + after
}

// cutOwn cuts a description around Ralph's text. When in doubt, text is the person's.
func cutOwn(body string) (before, own, after string) {
	if start := findFirst(starts, body); start != nil {
		rest := body[start[0]:]
		if end := findFirst(ends, rest); end != nil {
			return strayMarker.ReplaceAllString(body[:start[0]], ""), rest[:end[1]], strayMarker.ReplaceAllString(rest[end[1]:], "")
		}
	}
	if before = strayMarker.ReplaceAllString(body, ""); strings.TrimSpace(before) == "" {
		return "", "", ""
	}
	return before + "\n\n", body, ""
}

// findFirst returns where the first pattern that matches does.
func findFirst(patterns []*regexp.Regexp, s string) []int {
	for _, pattern := range patterns {
		if at := pattern.FindStringIndex(s); at != nil {
			return at
		}
	}
	return nil
}

func keepTicks(old, body string) string {
	ticked := map[string]bool{}
	for _, box := range tickedBox.FindAllStringSubmatch(old, -1) {
		ticked[box[1]] = true
	}
	lines := strings.Split(body, "\n")
	for i, line := range lines {
		if box, ok := strings.CutPrefix(line, emptyBox); ok && ticked[strings.TrimSpace(box)] {
			lines[i] = "- [x] " + box
		}
	}
	return strings.Join(lines, "\n")
}
