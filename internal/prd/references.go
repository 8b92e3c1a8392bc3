package prd

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

var (
	referenceSeparator = regexp.MustCompile(`\s*(?:[,;&]|\band\s)\s*`)
	referenceRemark    = regexp.MustCompile(`\]?\([^()]*\)`)
)

// splitReferences reads "US-001 (login), `US-002` and #3".
func splitReferences(text string) (list []string) {
	for _, part := range referenceSeparator.Split(referenceRemark.ReplaceAllString(text, ""), -1) {
		if part = strings.TrimRight(strings.Trim(part, " `#[]\"'"), "."); !isNothing(part) {
			list = append(list, strings.TrimPrefix(part, "- "))
		}
	}
	return list
}

const (
	referenceWord = `(?:tasks?|(?:user )?stor(?:y|ies)|steps?|requirements?|iterations?)`
	groupWord     = `(?:phase|stage|milestone|sprint|part)`
	// oneReference matches T012, US-1, 2.1, #3, "task 4" and "Phase 2".
	oneReference  = `(?:(?:` + referenceWord + `|` + groupWord + `)\s+)?#?(?:[a-z]{1,10}[-_]?)?\d+(?:\.\d+)*[a-z]?\b`
	referenceList = oneReference + `(?:[\x60*_\]]*(?:\s*\([^()]*\))?\s*(?:,\s*and|[,&+/–-]|and|to|through)\s*[\x60*_\[]*` + oneReference + `)*`
)

var (
	referencePattern = regexp.MustCompile(`(?i)` + oneReference)
	referencePrefix  = regexp.MustCompile(`(?i)^` + referenceWord + `\s+#?`)
	// anyID matches a text with a story's id in it, as "Node 18" has not.
	anyID = regexp.MustCompile(`(?i)\b[a-z]{1,10}[-_]?\d|#\d|\b(?:` + referenceWord + `|` + groupWord + `)\s+\d|^[\d., ]+$`)
	// dependencyPhrase matches "depends on T1 and T2" anywhere in a text. The first group is a wording that can mean nothing else.
	dependencyPhrase = regexp.MustCompile(`(?i)(?:^|[^\pL])(?:(dep[ea]nd(?:s|ent|ing)? ?(?:up)?on|blocked by|(?:depends|dependenc(?:y|ies)|deps|requires|prerequisites?)[*_]*:)|` +
		`requires|after|needs)[:*_\s\x60\[]+(` + referenceList + `)`)
	// remarkedReference matches "US-001: why", and gives the id.
	remarkedReference = regexp.MustCompile(`(?i)^[*\x60\[]*(` + oneReference + `)[*\x60\]]*(?::|\s+[-–—]\s)`)
)

// statedDependencies reads the dependencies that lines start with: a label or a heading with its value or its list,
// or "Depends on US-001". It returns them as one field, and how many lines they take.
func statedDependencies(lines []textfile.Line) (f field, n int) {
	l := lines[0]
	name, f, _ := label(l)
	if fieldOf(name) != "dependson" {
		text := strings.TrimLeft(l.Text[:min(len(l.Text), 500)], " \t*_(")
		m := dependencyPhrase.FindStringSubmatch(text)
		if l.Role != textfile.Plain || isItem(l) || m == nil || !strings.HasPrefix(text, m[0]) || !anyID.MatchString(m[2]) ||
			m[1] == "" && strings.Trim(text[len(m[0]):], " \t.*_)`") != "" {
			return f, 0
		}
		return field{value: m[2], start: l.Start, end: l.End(), line: l}, 1
	}
	n = 1
	if f.value == "" {
		f.value, n = dependenciesUnder(lines)
	}
	// Prerequisites are more often tools than stories.
	if strings.HasPrefix(name, "prerequisite") && !anyID.MatchString(f.value) {
		return f, 0
	}
	return f, n
}

// dependenciesUnder returns the list, or else the line, under a label, and how many lines that makes with the label.
func dependenciesUnder(lines []textfile.Line) (list string, n int) {
	l := lines[0]
	var values []string
	for i := 1; i < len(lines); i++ {
		it, listed := itemOf(lines[i])
		if lines[i].IsBlank() && len(values) == 0 || lines[i].Role == textfile.Underline {
			continue
		}
		if !listed || it.box != nil && !remarkedReference.MatchString(it.text+":") || isItem(l) && it.indent <= indentOf(l) {
			break
		}
		if m := remarkedReference.FindStringSubmatch(it.text); m != nil {
			it.text = m[1]
		}
		values, n = append(values, it.text), i+1
	}
	if below := valueUnder(lines[1:]); n == 0 && below.value != "" && !hasBox(below.line) {
		if _, _, isLabel := label(below.line); l.Role == textfile.Heading || !isLabel && below.line == lines[1] && !isItem(l) {
			values, n = []string{below.value}, 1+slices.Index(lines, below.line)
		}
	}
	return strings.Join(values, ", "), n
}

// referenceKey is what the ways of naming one story have in common: "Task 3", "#3" and "3", or "Phase 2" and "phase-2".
func referenceKey(reference string) string {
	return strings.ToLower(strings.Join(strings.Fields(referencePrefix.ReplaceAllString(strings.Trim(reference, "#*`_[] "), "")), "-"))
}

// mention is a reference in running text.
type mention struct {
	name string
	// through is set if it ends a range that the mention before it starts.
	through bool
	// firm is set if the words before it can only mean a dependency.
	firm bool
}

var rangeMark = regexp.MustCompile(`(?i)^\s*(?:[-–]|to|through)\s*$`)

// mentionsIn splits a match of referenceList.
func mentionsIn(list string, firm bool) (found []mention) {
	list, end := referenceRemark.ReplaceAllString(list, ""), 0
	for _, at := range referencePattern.FindAllStringIndex(list, MaxStories) {
		found, end = append(found, mention{name: list[at[0]:at[1]], through: end > 0 && rangeMark.MatchString(list[end:at[0]]), firm: firm}), at[1]
	}
	return found
}

// dependenciesIn returns what a text says that it depends on. "After 5 minutes" names nothing.
func dependenciesIn(text string) (found []mention) {
	for _, m := range dependencyPhrase.FindAllStringSubmatch(text, MaxStories) {
		if m[1] != "" || strings.Trim(m[2][:1], "0123456789") != "" {
			found = append(found, mentionsIn(m[2], m[1] != "")...)
		}
	}
	return found
}
