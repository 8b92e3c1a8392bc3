package prd

import (
	"slices"
	"strings"
	"unicode"

	"ralph/internal/text/textfile"
)

// section is the markdown of one story.
type section struct {
	description string
	criteria    []string
	boxes       []box
	// labelled is set if the criteria stood under a label such as "Acceptance".
	labelled bool
	fields   map[string]field
	// doubts are the lines that look like criteria or a status, and were read as description.
	doubts []doubt
}

// gather is what a section's reader is doing with list items.
type gather int

const (
	gatherNothing gather = iota
	gatherItems
	// gatherBoxes follows a label amid the criteria, which may be a subheading of theirs or a new subject.
	gatherBoxes
)

// criteriaList is where a reader is in the list under one label.
type criteriaList struct {
	mode gather
	// level is that of the label, if it is a heading, and indent that of the last item.
	level, indent int
	// open is set while the last criterion can take more lines, and fresh until there is a first.
	open, fresh bool
	// subLevel is the level of the subheadings that divide the list from its start.
	subLevel int
	// unsure is set after a label that ended the list, but may have been a subheading of it.
	unsure bool
}

// boldLevel is the level of a bold line that serves as a heading.
const boldLevel = 7

// sectionReader sorts a story's lines into criteria, fields and description.
type sectionReader struct {
	section
	criteriaList
	// items are the criteria, each in its pieces.
	items [][]string
	// prose is what stands under a criteria label outside any list, and inline what stands on the label's own line.
	prose, inline, body []string
	// belowHeading is set from the first heading on. There, a status would be part of some other subject.
	belowHeading bool
	strayStatus  []doubt
	// needs are the values of the lines that state dependencies.
	needs []string
}

// readSection reads a story's lines. Without a label for the criteria, its checkboxes and scenarios are taken for them.
func readSection(lines []textfile.Line) section {
	r := sectionReader{section: section{fields: map[string]field{}}}
	r.labelled = slices.ContainsFunc(lines, opensCriteria)
	if !r.labelled {
		r.mode = gatherBoxes
	}
	for i := 0; i < len(lines); {
		i += r.read(lines[i:])
	}
	for _, pieces := range r.items {
		r.criteria = append(r.criteria, unescape(oneLine(strings.Join(pieces, " "))))
	}
	if len(r.criteria) == 0 {
		r.criteria = r.prose
	} else {
		r.criteria = append(r.inline, r.criteria...)
	}
	if f, stated := r.fields["dependson"]; stated {
		f.value = strings.Join(r.needs, ", ")
		r.fields["dependson"] = f
	}
	if _, stated := r.fields["status"]; !stated {
		r.doubts = append(r.doubts, r.strayStatus...)
	}
	r.description = unquoteBlock(r.body)
	return r.section
}

// read takes the first of lines, and any that belong to it. It returns how many it took.
func (r *sectionReader) read(lines []textfile.Line) int {
	l := lines[0]
	if l.Role == textfile.Underline || isRule(l) {
		return 1
	}
	r.belowHeading = r.belowHeading || l.Role == textfile.Heading
	for _, take := range []func([]textfile.Line) int{r.takeDependencies, r.takeStatedField, r.takeScenarios, r.takeHeadedCriterion} {
		if n := take(lines); n > 0 {
			return n
		}
	}
	r.take(l)
	return 1
}

// takeDependencies adds to the story's dependencies. Only a plain `Depends on: a, b` is left out of the description.
func (r *sectionReader) takeDependencies(lines []textfile.Line) int {
	f, n := statedDependencies(lines)
	name, own, _ := label(lines[0])
	listed := r.mode == gatherItems && isItem(lines[0])
	vague := !anyID.MatchString(f.value)
	aside := r.belowHeading && lines[0].Role != textfile.Heading && !strings.Contains(lines[0].Text, "**")
	if n == 0 || vague && (listed || aside) || listed && !strings.HasPrefix(name, "depend") {
		return 0
	}
	if r.needs = append(r.needs, f.value); len(r.needs) == 1 {
		r.fields["dependson"] = f
	}
	if lines[0].Role == textfile.Heading {
		r.takeHeading(lines[0])
		lines, n = lines[1:], n-1
		r.keep(lines[:n])
		return n + 1
	}
	if own.value == "" || name == "requires" || strings.HasPrefix(name, "prerequisite") {
		r.keep(lines[:n])
	}
	return n
}

// keep puts lines in the description as they are.
func (r *sectionReader) keep(lines []textfile.Line) {
	r.open = false
	for _, l := range lines {
		r.body = append(r.body, strings.TrimRightFunc(l.Text, unicode.IsSpace))
	}
}

// takeStatedField takes a line that is only a field. Below a heading, that has to be bold, and is never the status.
func (r *sectionReader) takeStatedField(lines []textfile.Line) int {
	l := lines[0]
	name, f, isLabel := label(l)
	switch {
	case l.Role == textfile.Heading && f.value == "":
		if f = valueUnder(lines[1:]); r.takeField(name, f) && name == "status" {
			return 1 + slices.Index(lines, f.line)
		}
		return 0
	case isLabel && (l.Role == textfile.Heading || !r.belowHeading || name != "status" && strings.Contains(l.Text, "**")) && r.takeField(name, f):
		return 1
	}
	r.doubtStatus(l)
	return 0
}

// doubtStatus notes a line that looks like a status, and was not taken for one.
func (r *sectionReader) doubtStatus(l textfile.Line) {
	quoted := strings.HasPrefix(l.Text, ">") && len(r.body) > 0 && isQuotedProse(r.body[len(r.body)-1])
	if status, _ := StatusOf(seemingStatus(l)); status != Todo && !quoted && (r.mode != gatherItems || !isItem(l)) {
		r.strayStatus = append(r.strayStatus, doubt{l.Start, `this status is not read; put a line such as "**Status:** done" straight under the story's title`})
	}
}

// takeField records the first field of each name. Among the criteria, "- Status: 200" is a criterion.
func (r *sectionReader) takeField(name string, f field) bool {
	name = fieldNames[name]
	_, seen := r.fields[name]
	if name == "" || name == "dependson" || seen || f.value == "" || r.mode == gatherItems && isItem(f.line) {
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

func (r *sectionReader) take(l textfile.Line) {
	name, f, isLabel := label(l)
	switch {
	case opensCriteria(l):
		r.criteriaList = criteriaList{mode: gatherItems, level: int(l.Level), fresh: f.value == ""}
		if f.value == "" {
			break
		}
		if r.prose = append(r.prose, f.value); len(r.items) == 0 && !strings.HasSuffix(f.value, ":") && !strings.HasPrefix(f.value, "(") {
			r.inline = append(r.inline, f.value)
		}
	case l.Role == textfile.Heading:
		r.takeHeading(l)
	case l.Role != textfile.Plain:
		r.body = append(r.body, l.Text)
	case r.takeItem(l):
	case l.IsBlank():
		if n := len(r.body); n > 0 && r.body[n-1] != "" {
			r.body = append(r.body, "")
		}
	case r.open && indentOf(l) > 0:
		r.items[len(r.items)-1] = append(r.items[len(r.items)-1], l.Text)
	case name == "description" || name == "userstory" && f.value != "":
		r.body = append(r.body, f.value)
	case isLabel && r.mode == gatherItems && r.level == 0:
		r.takeLabel(l, name, f)
	default:
		r.takeProse(l)
	}
}

// divides reports whether a heading or a bold label is a subheading of the criteria, and notes the level of the first.
func (r *sectionReader) divides(name string, level int) bool {
	beside := r.level == 0 || level > r.level || level == r.level && level >= 4
	if r.mode != gatherItems || !beside || otherSubject.MatchString(name) {
		return false
	}
	if r.fresh && r.subLevel == 0 {
		r.subLevel = level
	}
	return r.subLevel > 0 && level >= r.subLevel
}

func (r *sectionReader) takeHeading(l textfile.Line) {
	name, level := foldLabel(l.Title()), int(l.Level)
	r.open, r.unsure = false, false
	if r.labelled && !r.divides(name, level) && (r.level == 0 || level <= r.level) {
		r.mode, r.unsure = gatherNothing, r.mode == gatherItems && level >= 4 && !otherSubject.MatchString(name)
	}
	r.body = append(r.body, "## "+l.Title())
}

// takeLabel decides whether a label amid the criteria ends them. A sentence such as "And on a phone:" does not.
func (r *sectionReader) takeLabel(l textfile.Line, name string, f field) {
	bold, known := strings.ContainsAny(l.Text[:f.start-l.Start], "*_"), otherSubject.MatchString(name)
	ends := bold && !r.divides(name, boldLevel) || !bold && known && f.value == ""
	if r.takeProse(l); ends && len(r.items) > 0 {
		r.mode, r.unsure = gatherBoxes, !known
	}
}

func (r *sectionReader) takeProse(l textfile.Line) {
	if r.keep([]textfile.Line{l}); r.mode == gatherItems && !strings.HasPrefix(l.Text, "<") {
		r.prose, r.fresh = append(r.prose, strings.TrimSpace(l.Text)), false
	}
}

// takeItem makes a list item a criterion, or part of the one that it is nested in.
func (r *sectionReader) takeItem(l textfile.Line) bool {
	it, ok := itemOf(l)
	nested := r.open && it.indent > r.indent
	if !ok || it.tight && (nested || r.mode == gatherNothing) {
		return false
	}
	if !nested && (r.mode == gatherNothing || r.mode == gatherBoxes && it.box == nil) {
		if r.unsure {
			r.doubts = append(r.doubts, doubt{l.Start, "this list is read as description; if it holds criteria, move it up to the others"})
		}
		r.unsure = false
		return false
	}
	if it.box != nil {
		r.boxes = append(r.boxes, *it.box)
	}
	if nested {
		r.items[len(r.items)-1] = append(r.items[len(r.items)-1], "-", it.text)
	} else {
		r.items, r.indent, r.open, r.fresh = append(r.items, []string{it.text}), it.indent, true, false
	}
	return true
}

// takeHeadedCriterion takes a subheading of the criteria that has no list under it for one criterion, with its text.
func (r *sectionReader) takeHeadedCriterion(lines []textfile.Line) int {
	l := lines[0]
	if l.Role != textfile.Heading || opensCriteria(l) || !r.divides(foldLabel(l.Title()), int(l.Level)) {
		return 0
	}
	pieces, n := []string{l.Title()}, 1
	for ; n < len(lines) && (lines[n].Role != textfile.Heading || lines[n].Level > l.Level); n++ {
		if _, listed := itemOf(lines[n]); listed || lines[n].Role != textfile.Plain || scenarioStart.MatchString(lines[n].Text) {
			return 0
		}
		if name, _, _ := label(lines[n]); fieldOf(name) != "" {
			break
		}
		if !lines[n].IsBlank() && !isRule(lines[n]) {
			pieces = append(pieces, lines[n].Text)
		}
	}
	if len(pieces) > 1 {
		pieces[0] = strings.TrimSuffix(pieces[0], ":") + ":"
	}
	r.items, r.open, r.fresh = append(r.items, pieces), false, false
	return n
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
