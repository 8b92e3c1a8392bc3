package prd

import (
	"encoding/json"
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

// box is a checkbox; at is the offset of the character between its brackets.
type box struct {
	at     int
	ticked bool
}

// section is the markdown of one story.
type section struct {
	description string
	criteria    []string
	boxes       []box
	// labelled is set if the criteria stood under a label such as "Acceptance".
	labelled bool
	fields   map[string]field
}

// fieldNames maps each folded label to the field that it sets.
var fieldNames = map[string]string{
	"status": "status", "priority": "priority", "model": "model", "files": "files", "type": "type",
	"dependson": "dependson", "dependencies": "dependson", "blockedby": "dependson",
	"blockedreason": "blockedreason", "branch": "branch", "branchname": "branch",
}

var (
	itemPattern  = regexp.MustCompile(`^([\s\x{a0}]*)(?:[-*+•]|\d{1,4}[.)])[\s\x{a0}]+(?:\[([ xX])\](?:[\s\x{a0}]+|$))?`)
	labelPattern = regexp.MustCompile(`^\s*([-*+]\s+)?(?:(?:\*\*|__)([^*_]{1,60}?)(?::\s*(?:\*\*|__)|(?:\*\*|__)\s*(?::|$))|(\pL[\pL _-]{0,40}):)[\s\x{a0}]*`)
)

// label splits `**Name:** value`, `Name: value` or a heading into a folded name and the value.
func label(l textfile.Line) (name string, f field, ok bool) {
	f = field{start: l.End(), end: l.End(), line: l}
	if l.Role == textfile.Heading {
		return foldLabel(l.Title()), f, true
	}
	if l.Role != textfile.Plain || !strings.ContainsAny(l.Text, ":*_") {
		return "", f, false
	}
	m := labelPattern.FindStringSubmatch(l.Text[:min(len(l.Text), 200)])
	if m == nil {
		return "", f, false
	}
	f.value = strings.TrimRightFunc(l.Text[len(m[0]):], unicode.IsSpace)
	f.start = l.Start + len(m[0])
	f.end = f.start + len(f.value)
	return foldLabel(m[2] + m[3]), f, true
}

// foldLabel keeps only letters, so that "3. ✅ Acceptance criteria:" is "acceptancecriteria".
func foldLabel(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

func isCriteriaLabel(name string) bool {
	return strings.HasSuffix(name, "acceptancecriteria") || strings.HasPrefix(name, "acceptancecriteri") ||
		slices.Contains([]string{"acceptance", "acceptancetests", "criteria", "ac", "definitionofdone", "donewhen", "successcriteria"}, name)
}

func isRule(l textfile.Line) bool {
	text := strings.TrimSpace(l.Text)
	return l.Role == textfile.Plain && len(text) >= 3 && strings.Trim(text, "-*_ ") == ""
}

// gather is what a section's reader is doing with list items.
type gather int

const (
	gatherNothing gather = iota
	gatherItems
	// gatherBoxes follows a label amid the criteria, which may be a subheading of theirs or a new subject.
	gatherBoxes
)

// sectionReader sorts a story's lines into criteria, fields and description.
type sectionReader struct {
	section
	mode gather
	// level is that of the heading over the criteria, and indent that of their first item.
	level, indent int
	// items are the criteria, each in its pieces; open is set while the last can take more.
	items [][]string
	open  bool
	// prose is what stands under a criteria label outside any list.
	prose, body []string
}

// readSection reads a story's lines. Without a label for the criteria, its checkboxes are taken for them.
func readSection(lines []textfile.Line) section {
	r := sectionReader{section: section{fields: map[string]field{}}, indent: -1}
	r.labelled = slices.ContainsFunc(lines, opensCriteria)
	if !r.labelled {
		r.mode = gatherBoxes
	}
	// Below a heading, only a bold label makes a field, and never the status: that would be part of some other subject.
	preamble, statusLine := true, -1
	for i, l := range lines {
		name, f, isLabel := label(l)
		switch {
		case l.Role == textfile.Underline || isRule(l) || l.Start == statusLine:
			continue
		case l.Role == textfile.Heading:
			if preamble = false; r.takeField(name, valueUnder(lines[i+1:])) && name == "status" {
				statusLine = r.fields[name].line.Start
				continue
			}
		case isLabel && (preamble || name != "status" && strings.Contains(l.Text, "**")) && r.takeField(name, f):
			continue
		}
		r.take(l, name, f, isLabel)
	}
	for _, pieces := range r.items {
		r.criteria = append(r.criteria, unescape(oneLine(strings.Join(pieces, " "))))
	}
	if len(r.criteria) == 0 {
		r.criteria = r.prose
	}
	r.description = unquoteBlock(r.body)
	return r.section
}

func opensCriteria(l textfile.Line) bool {
	name, _, ok := label(l)
	return isCriteriaLabel(name) || !ok && l.Role == textfile.Plain && len(l.Text) < 40 && foldLabel(l.Text) == "acceptancecriteria"
}

// valueUnder returns the first line below a heading as its value.
func valueUnder(lines []textfile.Line) field {
	for _, l := range lines {
		if l.IsBlank() || l.Role == textfile.Underline {
			continue
		}
		if l.Role != textfile.Plain {
			break
		}
		value := strings.TrimSpace(l.Text)
		start := l.Start + strings.Index(l.Text, value)
		return field{value: value, start: start, end: start + len(value), line: l}
	}
	return field{}
}

// takeField records the first field of each name. Among the criteria, "- Status: 200" is a criterion.
func (r *sectionReader) takeField(name string, f field) bool {
	name, isField := fieldNames[name]
	_, seen := r.fields[name]
	if !isField || seen || f.value == "" || r.mode == gatherItems && itemPattern.MatchString(f.line.Text) {
		return false
	}
	if _, known := statusWord(f.value); name == "status" && !known && strings.ContainsAny(f.value, "0123456789") {
		return false
	}
	if name == "type" && TypeOf(f.value) == "" {
		return false
	}
	r.fields[name] = f
	return true
}

func (r *sectionReader) take(l textfile.Line, name string, f field, isLabel bool) {
	item := itemPattern.FindStringSubmatchIndex(l.Text[:min(len(l.Text), 200)])
	indented := l.Text != strings.TrimLeftFunc(l.Text, unicode.IsSpace)
	switch {
	case opensCriteria(l):
		r.mode, r.level, r.indent, r.open = gatherItems, int(l.Level), -1, false
		if l.Role != textfile.Heading && f.value != "" {
			r.prose = append(r.prose, f.value)
		}
	case l.Role == textfile.Heading:
		if r.open = false; r.labelled && (r.level == 0 || int(l.Level) <= r.level) {
			r.mode = gatherNothing
		}
		r.body = append(r.body, "## "+l.Title())
	case l.Role != textfile.Plain:
		r.body = append(r.body, l.Text)
	case item != nil && r.takeItem(l, item):
	case l.IsBlank():
		if n := len(r.body); n > 0 && r.body[n-1] != "" {
			r.body = append(r.body, "")
		}
	case r.open && indented:
		r.items[len(r.items)-1] = append(r.items[len(r.items)-1], l.Text)
	case name == "description":
		r.body = append(r.body, f.value)
	default:
		r.takeProse(l, isLabel)
	}
}

func (r *sectionReader) takeProse(l textfile.Line, isLabel bool) {
	r.open = false
	r.body = append(r.body, strings.TrimRightFunc(l.Text, unicode.IsSpace))
	switch {
	case r.mode != gatherItems:
	case isLabel && r.level == 0 && len(r.items) > 0:
		r.mode = gatherBoxes
	case !strings.HasPrefix(l.Text, "<"):
		r.prose = append(r.prose, strings.TrimSpace(l.Text))
	}
}

// takeItem makes a list item a criterion, or part of the one that it is nested in.
func (r *sectionReader) takeItem(l textfile.Line, m []int) bool {
	indent, hasBox := m[3], m[4] >= 0
	nested := r.open && indent > r.indent
	if !nested && (r.mode == gatherNothing || r.mode == gatherBoxes && !hasBox) {
		return false
	}
	if hasBox {
		r.boxes = append(r.boxes, box{at: l.Start + m[4], ticked: l.Text[m[4]] != ' '})
	}
	if text := l.Text[m[1]:]; nested {
		r.items[len(r.items)-1] = append(r.items[len(r.items)-1], "-", text)
	} else {
		r.items, r.indent, r.open = append(r.items, []string{text}), indent, true
	}
	return true
}

// SplitCriteria reads criteria from one text: its list items, or else its lines.
func SplitCriteria(text string) []string {
	return readSection(textfile.Lines("Acceptance:\n" + text)).criteria
}

// CriteriaIn splits markdown into its criteria and the rest.
func CriteriaIn(markdown string) (criteria []string, rest string) {
	s := readSection(textfile.Lines(textfile.BlankComments(markdown)))
	return s.criteria, s.description
}

// readFields fills in what a story's fields say, all but its status.
func (r *report) readFields(d *draft, fields map[string]field) {
	r.rank(d, fields["priority"].value)
	d.Type = TypeOf(fields["type"].value)
	d.Model = unwrap(fields["model"].value)
	d.BlockedReason = unquote(fields["blockedreason"].value)
	d.Files = splitReferences(fields["files"].value)
	if f, ok := fields["dependson"]; ok {
		d.DependsOn = append([]string{}, splitReferences(f.value)...)
	}
}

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

// escape keeps text that Ralph writes into markdown from opening a comment; unescape undoes it.
func escape(text string) string   { return strings.ReplaceAll(text, "<!--", `<\!--`) }
func unescape(text string) string { return strings.ReplaceAll(text, `<\!--`, "<!--") }

// quote makes any text one line that is also a YAML string; unquote undoes it.
func quote(text string) string {
	return quoteEscapes.Replace(textfile.Quote(paragraphs(text)))
}

var quoteEscapes = strings.NewReplacer("<!--", `\u003c!--`, "\u2028", `\u2028`, "\u2029", `\u2029`, "\ufeff", `\ufeff`, "\ufffe", `\ufffe`, "\uffff", `\uffff`)

func unquote(text string) (plain string) {
	if json.Unmarshal([]byte(text), &plain) != nil || !strings.HasPrefix(text, `"`) {
		return text
	}
	return plain
}

// quoteBlock makes text a block quote, in which no line can pass for a heading, a field or a criterion.
func quoteBlock(text string) (lines []string) {
	for line := range strings.SplitSeq(escape(paragraphs(text)), "\n") {
		lines = append(lines, strings.TrimSpace("> "+line))
	}
	return lines
}

// unquoteBlock joins lines, and undoes quoteBlock if that is all they are.
func unquoteBlock(lines []string) string {
	text := strings.TrimSpace(strings.Join(lines, "\n"))
	var plain []string
	for line := range strings.SplitSeq(text, "\n") {
		rest, quoted := strings.CutPrefix(line, ">")
		if !quoted {
			return text
		}
		plain = append(plain, strings.TrimPrefix(rest, " "))
	}
	return unescape(strings.Join(plain, "\n"))
}

// checklist writes criteria as checkboxes.
func checklist(s Story) (lines []string) {
	mark := " "
	if s.Status == Done {
		mark = "x"
	}
	for _, c := range s.Criteria {
		lines = append(lines, "- ["+mark+"] "+escape(oneLine(c)))
	}
	return lines
}
