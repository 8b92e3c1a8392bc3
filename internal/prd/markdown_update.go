package prd

import (
	"cmp"
	"strings"

	"ralph/internal/text/textfile"
)

const statusLabel, reasonLabel = "**Status:** ", "**Blocked reason:** "

// UpdateMarkdown is Update for a markdown PRD. A story that is done has its boxes ticked; what boxes cannot show
// goes in a `**Status:**` line under its heading.
func UpdateMarkdown(data []byte, p PRD) ([]byte, error) {
	text, enc, err := Decode(data)
	if err != nil {
		return nil, err
	}
	r := report{text: text}
	doc := scanMarkdown(textfile.Lines(textfile.BlankComments(text)))
	_, drafts := r.readMarkdown(doc)
	if err := r.err(); err != nil {
		return nil, err
	}
	e := editor{text: text, newline: textfile.Newline(text), words: vocabulary{}}
	for _, s := range doc.stories {
		e.words.learn(s.fields["status"].value)
	}
	wanted, added := match(drafts, p)
	for i, want := range wanted {
		if want != nil && !drafts[i].Shows(*want) {
			e.setStatus(doc, doc.stories[i], drafts[i].Status, *want)
		}
	}
	last := doc.stories[len(doc.stories)-1]
	for _, s := range added {
		e.insertAfter(doc.lastLine(last), storyLines(s, last.heading.Level, doc.storyWord())...)
	}
	return enc.Encode(textfile.Apply(text, e.splices)), nil
}

// editor collects changes to lines of text.
type editor struct {
	text, newline string
	words         vocabulary
	splices       []textfile.Splice
}

func (e *editor) replace(start, end int, text string) {
	e.splices = append(e.splices, textfile.Splice{Start: start, End: end, Text: text})
}

// insertAfter adds lines below l, and below any comment that opens on it.
func (e *editor) insertAfter(l textfile.Line, lines ...string) {
	at := l.End()
	if own := e.text[l.Start:at]; own != l.Text && strings.LastIndex(own, "<!--") > strings.LastIndex(own, "-->") {
		if i := strings.Index(e.text[at:], "-->"); i >= 0 {
			at += i + len("-->")
		}
	}
	e.replace(at, at, e.newline+strings.Join(lines, e.newline))
}

// remove undoes insertAfter for a field's line, unless the line has a comment to keep.
func (e *editor) remove(f field) {
	start := len(strings.TrimSuffix(strings.TrimSuffix(e.text[:f.line.Start], "\n"), "\r"))
	if e.text[f.line.Start:f.line.End()] != f.line.Text {
		start = f.line.Start + len(f.line.Text) - len(strings.TrimLeft(f.line.Text, " "))
		e.replace(start, f.end, "")
		return
	}
	e.replace(start, max(f.end, f.line.End()), "")
}

// setReason keeps a blocked story's reason in its field, or else in a new line below anchor.
func (e *editor) setReason(fields map[string]field, anchor textfile.Line, label string, want Story) {
	f, exists := fields["blockedreason"]
	switch needed := want.Status == Blocked && want.BlockedReason != ""; {
	case needed && exists:
		e.replace(f.start, f.end, quote(want.BlockedReason))
	case needed:
		e.insertAfter(anchor, label+quote(want.BlockedReason))
	case exists:
		e.remove(f)
	}
}

// setBoxes ticks a finished story's boxes, and clears those of a story that would otherwise look finished.
func (e *editor) setBoxes(boxes []box, was, status Status) {
	reopened := status != Done && (was == Done || allTicked(boxes))
	for _, b := range boxes {
		if status == Done && !b.ticked {
			e.replace(b.at, b.end, "x")
		} else if reopened && b.ticked {
			e.replace(b.at, b.end, " ")
		}
	}
}

func (e *editor) setStatus(doc markdown, s markdownStory, was Status, want Story) {
	status := cmp.Or(want.Status, Todo)
	e.setBoxes(s.boxes, was, status)
	anchor := s.heading
	if s.first < len(doc.lines) && doc.lines[s.first].Role == textfile.Underline {
		anchor = doc.lines[s.first]
	}
	needed := status != s.unstated() && (status != Done || len(s.boxes) == 0)
	f, exists := s.fields["status"]
	ours := exists && f.line.Start-anchor.End() <= len(e.newline) && e.words[Todo]+e.words[Doing] == "" &&
		f.line.Text == statusLabel+string(was)
	switch {
	case ours && !needed:
		e.remove(f)
	case exists:
		e.replace(f.start, f.end, e.words.word(status, f.value))
		if ours {
			anchor = f.line
		}
	case needed:
		e.insertAfter(anchor, statusLabel+string(status))
	}
	e.setReason(s.fields, anchor, reasonLabel, want)
}

// lastLine returns the last line of a story that has something on it.
func (doc markdown) lastLine(s markdownStory) textfile.Line {
	i := s.last - 1
	for i >= s.first && (doc.lines[i].IsBlank() || isRule(doc.lines[i]) || strings.EqualFold(strings.TrimSpace(doc.lines[i].Text), "[/PRD]")) {
		i--
	}
	return doc.lines[i]
}

func storyLines(s Story, level uint8, word string) []string {
	heading := strings.Repeat("#", int(level)) + " "
	if !plainStoryID.MatchString(s.ID) {
		heading += word + " "
	}
	heading += s.ID + ": " + escape(oneLine(s.Title))
	if strings.HasSuffix(heading, "#") {
		// Markdown drops a heading's last run of #, so it is given one to drop.
		heading += " #"
	}
	lines := []string{"", heading}
	if s.Status == Blocked || s.Status == Skipped || s.Status == Done && len(s.Criteria) == 0 {
		lines = append(lines, statusLabel+string(s.Status))
	}
	if s.Status == Blocked && s.BlockedReason != "" {
		lines = append(lines, reasonLabel+quote(s.BlockedReason))
	}
	if s.Type != "" {
		lines = append(lines, "**Type:** "+string(s.Type))
	}
	if len(s.DependsOn) > 0 {
		lines = append(lines, "**Depends on:** "+strings.Join(s.DependsOn, ", "))
	}
	if s.Description != "" {
		lines = append(append(lines, ""), quoteBlock(s.Description)...)
	}
	return append(append(lines, "", "**Acceptance Criteria:**"), criteriaBoxes(s)...)
}
