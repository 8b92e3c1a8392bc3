package prd

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"ralph/internal/text/textfile"
)

// Ticket is a markdown ticket. Its Story has no ID, which comes from the file's name, and its Status is empty if
// the ticket states none.
type Ticket struct {
	Story
	// Alias is the id in the front matter, by which other tickets may name this one.
	Alias string
	// Created is the date in the front matter, as it is written.
	Created string
	// Doing is set on a claimed ticket, and Ranked on one with a priority.
	Doing, Ranked bool
	// Formal is set if it has a status or a section of criteria, which other markdown rarely does.
	Formal bool
	// FrontMatter is set if its status is in front matter, which a PRD's is not.
	FrontMatter bool
}

// ticket is the text of a Ticket.
type ticket struct {
	section
	title string
	// front holds the front matter's fields by folded key, and closer is its last line.
	front  map[string]field
	closer *textfile.Line
	opener textfile.Line
	// lead is the text above its first section.
	lead []textfile.Line
}

// ParseTicket reads a markdown ticket, with or without front matter.
func ParseTicket(data []byte) (Ticket, []string, error) {
	text, _, err := Decode(data)
	if err != nil {
		return Ticket{}, nil, err
	}
	r := report{text: text}
	t := r.readTicket(r.scanTicketFile(text))
	return t, r.warnings.list(), r.err()
}

var (
	// sharedKeys may stand in the front matter or in the text; frontKeys are all that the front matter is read for.
	sharedKeys = []string{"status", "type", "priority", "model", "files", "blockedreason", "blockedby", "dependencies", "dependson"}
	frontKeys  = append([]string{"id", "title", "objective", "name", "created", "note", "notes", "reason"}, sharedKeys...)
)

var frontKey = regexp.MustCompile(`^["']?(\pL[\pL\d _-]*?)["']?[ \t]*:(?:[ \t\x{a0}]+|$)`)

func (r *report) scanTicket(lines []textfile.Line) ticket {
	t := ticket{front: map[string]field{}}
	isDashes := func(l textfile.Line) bool { return strings.TrimRight(l.Text, " \t") == "---" }
	if open := frontMatterStart(lines, isDashes); open >= 0 {
		end := open + 1 + slices.IndexFunc(lines[open+1:], isDashes)
		if end == open {
			r.fail(lines[open].Start, "the front matter is never closed; end it with a line of ---")
			return t
		}
		t.opener, t.closer = lines[open], &lines[end]
		t.front = frontFields(lines[open+1 : end])
		lines = slices.Concat(lines[:open], lines[end+1:])
	}
	first := slices.IndexFunc(lines, func(l textfile.Line) bool { return l.Role == textfile.Heading })
	if first >= 0 && lines[first].Level == 1 && !isSectionName(foldLabel(lines[first].Title())) {
		t.title = lines[first].Title()
		lines = slices.Concat(lines[:first], lines[first+1:])
	}
	t.section, t.lead = readSection(lines), lines
	if i := slices.IndexFunc(lines, func(l textfile.Line) bool { return l.Role == textfile.Heading || opensCriteria(l) }); i >= 0 {
		t.lead = lines[:i]
	}
	return t
}

// scanTicketFile also takes a status that is quoted, or shares its line. In an issue, a quote is someone else's words.
func (r *report) scanTicketFile(text string) ticket {
	t := r.scanTicket(textfile.Lines(textfile.BlankComments(text)))
	for _, l := range t.lead {
		if f, ok := embeddedStatus(l); ok && t.all()["status"].line.Text == "" {
			t.fields["status"] = f
		}
	}
	return t
}

// frontMatterStart returns the index of the opening ---, which only blank lines or a title may precede, or -1.
func frontMatterStart(lines []textfile.Line, isDashes func(textfile.Line) bool) int {
	titled := false
	for i, l := range lines {
		switch {
		case isDashes(l):
			rest := lines[i+1:]
			next := slices.IndexFunc(rest, func(l textfile.Line) bool { return !l.IsBlank() && !strings.HasPrefix(l.Text, "#") })
			if next >= 0 && frontKey.MatchString(rest[next].Text) && (!titled || slices.ContainsFunc(rest, isDashes)) {
				return i
			}
			return -1
		case l.IsBlank():
		case titled:
			return -1
		default:
			titled = true
		}
	}
	return -1
}

func isSectionName(name string) bool {
	return isCriteriaLabel(name) || fieldNames[name] != "" ||
		slices.Contains([]string{"what", "why", "description", "summary", "problem", "goal", "context", "overview", "background"}, name)
}

// frontFields reads each key of the front matter by itself, so that one line which is not YAML, such as a title
// with a colon in it, is taken as text and spoils nothing else.
func frontFields(lines []textfile.Line) map[string]field {
	fields := map[string]field{}
	for i, l := range slices.Backward(lines) {
		m := frontKey.FindStringSubmatch(l.Text)
		if m == nil {
			continue
		}
		key := textfile.Fold(m[1])
		if !slices.Contains(frontKeys, key) && fieldOf(key) == "dependson" {
			key = "dependson"
		}
		if _, seen := fields[key]; seen || !slices.Contains(frontKeys, key) {
			continue
		}
		first, _, _ := strings.Cut(l.Text[len(m[0]):], " #")
		if strings.HasPrefix(first, `"`) {
			first = l.Text[len(m[0]):textfile.TokenEnd(l.Text, len(m[0]))]
		} else if strings.HasPrefix(first, "#") {
			first = ""
		}
		f := field{line: l, start: l.Start + len(m[0]), value: strings.TrimSpace(l.Text[len(m[0]):])}
		f.end = f.start + len(strings.TrimRight(first, " \t"))
		entry := []string{"key: " + l.Text[len(m[0]):]}
		for _, next := range lines[i+1:] {
			if frontKey.MatchString(next.Text) {
				break
			}
			if entry = append(entry, next.Text); !next.IsBlank() && !strings.HasPrefix(strings.TrimSpace(next.Text), "#") {
				f.end = next.End()
			}
		}
		if value, ok := yamlValue(strings.Join(entry, "\n")); ok {
			f.value = value
		}
		fields[key] = f
	}
	return fields
}

// maxYAMLBytes bounds what is handed to the YAML parser.
const maxYAMLBytes = 64 << 10

// yamlValue returns the scalar in `key: value`, or the items of a list joined by commas.
func yamlValue(entry string) (string, bool) {
	var doc struct{ Key yaml.Node }
	if len(entry) > maxYAMLBytes || yaml.Unmarshal([]byte(entry), &doc) != nil {
		return "", false
	}
	if doc.Key.Tag == "!!null" {
		return "", true
	}
	values := []string{doc.Key.Value}
	for _, item := range doc.Key.Content {
		values = append(values, item.Value)
	}
	return strings.TrimSpace(strings.TrimPrefix(strings.Join(values, ", "), ", ")), true
}

// all returns the ticket's fields, with those of the front matter over those of the text.
func (t ticket) all() map[string]field {
	fields := map[string]field{}
	for name, f := range t.fields {
		fields[name] = f
	}
	for _, key := range sharedKeys {
		if f, ok := t.front[key]; ok && (f.value != "" || fields[fieldNames[key]].value == "") {
			fields[fieldNames[key]] = f
		}
	}
	return fields
}

func (r *report) readTicket(t ticket) Ticket {
	fields := t.all()
	d := draft{at: fields["priority"].start}
	d.Title = cmp.Or(t.front["title"].value, t.title, t.front["objective"].value, t.front["name"].value)
	d.Description, d.Criteria = t.description, t.criteria
	r.readFields(&d, fields)
	if f, ok := t.front["blockedreason"]; ok {
		d.BlockedReason = f.value
	}
	d.Notes = cmp.Or(t.front["note"].value, t.front["notes"].value)
	out := Ticket{Alias: t.front["id"].value, Created: t.front["created"].value, Ranked: d.ranked, Formal: t.labelled}
	_, out.FrontMatter = t.front["status"]
	if f := fields["status"]; f.value != "" {
		status, known := statusWord(f.value)
		d.Status, out.Formal = status, true
		if status == Doing {
			d.Status, out.Doing = Todo, true
		}
		// In a queue, a word such as "draft" means that the ticket is not ready to be taken.
		if !known {
			d.Status, d.BlockedReason = Blocked, fmt.Sprintf("its status is %.40q; set it to todo when it is ready", f.value)
			r.warn(f.start, "the status %.40q is unknown, so the ticket is blocked; use todo, doing, done or blocked", f.value)
		}
	}
	if d.Status == "" || d.Status == Todo {
		r.warnOfDoubts(t.doubts)
	}
	d.BlockedReason = cmp.Or(d.BlockedReason, t.front["reason"].value, d.Notes)
	titled := d.Title != ""
	r.tidy(&d)
	if out.Story = d.Story; !titled {
		out.Title = ""
	}
	return out
}

// UpdateTicket returns a ticket with want's status, which may be Doing, and its reason if it is blocked.
func UpdateTicket(data []byte, want Story) ([]byte, error) {
	text, enc, err := Decode(data)
	if err != nil {
		return nil, err
	}
	r := report{text: text}
	t := r.scanTicketFile(text)
	if err := r.err(); err != nil {
		return nil, err
	}
	want.Status = cmp.Or(want.Status, Todo)
	e := editor{text: text, newline: textfile.Newline(text)}
	fields := t.all()
	f, stated := fields["status"]
	word := e.words.word(want.Status, f.value)
	switch {
	case t.closer == nil && !stated:
		e.replace(0, 0, strings.Join(append(frontMatter(want), "---", ""), e.newline))
	case !stated:
		e.insertAfter(t.opener, "status: "+word)
		e.setReason(fields, t.opener, "blocked_reason: ", want)
	case t.closer != nil && f.start < t.closer.Start:
		e.replace(f.start, f.end, yamlWord(text, f, word))
		e.setReason(fields, lastLineOf(text, f), "blocked_reason: ", want)
	default:
		e.replace(f.start, f.end, word)
		e.setReason(fields, f.line, reasonLabel, want)
	}
	return enc.Encode(textfile.Apply(text, e.splices)), nil
}

// yamlWord writes word as the old value was written: in the same quotes, and after a space.
func yamlWord(text string, old field, word string) string {
	switch was := text[old.start:old.end]; {
	case strings.HasPrefix(was, `"`), strings.HasPrefix(was, "'"):
		word = was[:1] + word + was[:1]
	case was == "" && old.end < old.line.End():
		word += " "
	}
	if strings.HasSuffix(text[:old.start], ":") {
		return " " + word
	}
	return word
}

// lastLineOf returns the end of a field whose value may go on past its own line.
func lastLineOf(text string, f field) textfile.Line {
	end := max(f.end, f.line.End())
	return textfile.Line{Text: text[f.line.Start:end], Start: f.line.Start}
}

func frontMatter(s Story) []string {
	lines := []string{"---", "status: " + string(cmp.Or(s.Status, Todo))}
	if s.Status == Blocked && s.BlockedReason != "" {
		lines = append(lines, "blocked_reason: "+quote(s.BlockedReason))
	}
	return lines
}

// MarshalTicket writes a story as a new ticket.
func MarshalTicket(s Story) []byte {
	lines := append(frontMatter(s), "title: "+quote(s.Title))
	if s.Type != "" {
		lines = append(lines, "type: "+string(s.Type))
	}
	if len(s.DependsOn) > 0 {
		lines = append(lines, "depends_on: "+textfile.QuoteAll(s.DependsOn))
	}
	lines = append(lines, "---")
	if s.Description != "" {
		lines = append(append(lines, ""), quoteBlock(s.Description)...)
	}
	lines = append(append(lines, "", "# Acceptance", ""), criteriaBoxes(s)...)
	return []byte(strings.Join(lines, "\n") + "\n")
}
