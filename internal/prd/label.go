package prd

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"ralph/internal/text/textfile"
)

// field is a labelled value in markdown, such as `**Status:** todo`.
type field struct {
	value string
	// start and end enclose the value, and line is the whole of the line that holds it.
	start, end int
	line       textfile.Line
}

// fieldNames maps each folded label to the field that it sets.
var fieldNames = map[string]string{
	"status": "status", "priority": "priority", "model": "model", "files": "files", "type": "type",
	"dependson": "dependson", "dependencies": "dependson", "blockedby": "dependson", "dependency": "dependson", "depends": "dependson",
	"deps": "dependson", "requires": "dependson", "prerequisites": "dependson", "prerequisite": "dependson",
	"blockedreason": "blockedreason", "branch": "branch", "branchname": "branch",
}

// fieldOf returns the field that a folded label sets, or "".
func fieldOf(name string) string {
	if nearly(name, "dependson") || nearly(name, "dependencies") {
		return "dependson"
	}
	return fieldNames[name]
}

var (
	labelPattern = regexp.MustCompile(`^\s*([-*+]\s+)?(?:(?:\*\*|__)([^*_]{1,60}?)(?::\s*(?:\*\*|__)|(?:\*\*|__)\s*(?::|$))|(\pL[\pL _-]{0,40}):)[\s\x{a0}]*`)
	// enclosedField matches a heading, or a line in bold or italics, that holds both a name and its value.
	enclosedField = regexp.MustCompile(`^\s*(?:##+\s+[*_]*|(?:[-*+]\s+)?[*_]{1,2})(\pL[\pL ]{0,20})[*_]*:[*_]*[\s\x{a0}]+([^\s*_].*?)[\s*_]*$`)
)

// label splits `**Name:** value`, `Name: value`, `## Name: value` or any other heading into a folded name and the value.
func label(l textfile.Line) (name string, f field, ok bool) {
	f = field{start: l.End(), end: l.End(), line: l}
	if l.Role != textfile.Heading && (l.Role != textfile.Plain || !strings.ContainsAny(l.Text, ":*_")) {
		return "", f, false
	}
	m := labelPattern.FindStringSubmatch(l.Text[:min(len(l.Text), 200)])
	if len(l.Text) < 500 && (l.Role == textfile.Heading || m == nil || strings.Contains(m[2], ":")) {
		if at := enclosedField.FindStringSubmatchIndex(l.Text); at != nil && mayBeEnclosed(foldLabel(l.Text[at[2]:at[3]])) {
			return foldLabel(l.Text[at[2]:at[3]]), field{value: l.Text[at[4]:at[5]], start: l.Start + at[4], end: l.Start + at[5], line: l}, true
		}
	}
	if l.Role == textfile.Heading {
		return foldLabel(l.Title()), f, true
	}
	if m == nil {
		return "", f, false
	}
	f.value = strings.TrimRightFunc(l.Text[len(m[0]):], unicode.IsSpace)
	f.start = l.Start + len(m[0])
	f.end = f.start + len(f.value)
	return foldLabel(m[2] + m[3]), f, true
}

// mayBeEnclosed leaves out the fields whose names also start titles, as in "## Model: User".
func mayBeEnclosed(name string) bool { return name == "status" || fieldOf(name) == "dependson" }

// foldLabel keeps only letters, so that "3. ✅ Acceptance criteria:" is "acceptancecriteria".
func foldLabel(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// namesCriteria reports whether a folded label is a name for criteria, and isCriteriaLabel whether it at least ends in one.
func namesCriteria(name string) bool {
	return strings.HasPrefix(name, "acceptancecriteri") || nearly(name, "acceptancecriteria") || slices.Contains([]string{
		"acceptance", "acceptancetests", "acceptancescenarios", "criteria", "ac", "definitionofdone", "donewhen", "successcriteria", "exitcriteria",
	}, name)
}

func isCriteriaLabel(name string) bool {
	return strings.HasSuffix(name, "acceptancecriteria") || namesCriteria(name)
}

func opensCriteria(l textfile.Line) bool {
	name, _, ok := label(l)
	bare := !ok && l.Role == textfile.Plain && len(l.Text) < 40 && !strings.ContainsAny(l.Text, `>"[`)
	return isCriteriaLabel(name) || bare && foldLabel(l.Text) == "acceptancecriteria"
}

// otherSubject matches the folded labels of what often follows the criteria.
var otherSubject = regexp.MustCompile(`note|detail|file|scope|nongoal|task|step|technical|implementation|design|reference|link|question|` +
	`example|context|background|depend|risk|estimate|effort|priority|resource|related|hint|description|assumption|testing|testplan|^tests?$|^why`)

func isRule(l textfile.Line) bool {
	text := strings.TrimSpace(l.Text)
	return l.Role == textfile.Plain && len(text) >= 3 && strings.Trim(text, "-*_ ") == ""
}

// valueUnder returns the first line below a heading as its value.
func valueUnder(lines []textfile.Line) field {
	l := nextText(lines)
	if l.Role != textfile.Plain || l.Text == "" {
		return field{}
	}
	value := strings.TrimSpace(l.Text)
	start := l.Start + strings.Index(l.Text, value)
	return field{value: value, start: start, end: start + len(value), line: l}
}

// nearly reports whether a folded name is word, but for one slip of the hand, or two in a long word.
func nearly(name, word string) bool { return withinEdits(name, word, 1+len(word)/12) }

func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case a == "" || b == "":
		return len(a)+len(b) <= edits
	case edits == 0:
		return false
	case len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && withinEdits(a[2:], b[2:], edits-1):
		return true
	}
	return withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1) || withinEdits(a[1:], b[1:], edits-1)
}
