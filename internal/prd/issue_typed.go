package prd

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// IssueBox matches a box whose text starts with an issue: #12, owner/name#12, its address, or a link to that.
// Its groups are the mark, the repository as a name and in an address, and the number.
var IssueBox = regexp.MustCompile(`^\s*(?:[-*+]|\d{1,3}[.)])\s*\[([ xX])\]\s+(?:\[[^\]]*\]\(|<|\*\*)?` +
	`(?:([\w.-]+/[\w.-]+)?#|GH-|https?://[^/\s]+/([\w.-]+/[\w.-]+)/issues/)(\d{1,9})\b`)

func listsIssue(l textfile.Line) bool {
	return l.Role == textfile.Plain && IssueBox.MatchString(l.Text)
}

// warnOfTasks names the boxes under a heading such as "Tasks" in an issue whose stories they are not.
func (r *report) warnOfTasks(lines []textfile.Line, why string) {
	var open []textfile.Line
	for _, t := range scanChecklist(lines, true).tasks {
		if !t.box.ticked && !listsIssue(t.head[0]) {
			open = append(open, t.head[0])
		}
	}
	r.warnOfBoxes(open, why)
}

// readTyped reads an issue's text as it was meant: with JSON out of a fence that shares its line, and, if that holds no
// stories, out of a quote.
func readTyped(title, text string) (Issue, error) {
	r := report{text: text}
	read := func(text string) (Issue, error) {
		text = r.unfence(text)
		visible := textfile.BlankComments(text)
		return issueReader{title: title, text: text, visible: visible, lines: textfile.Lines(visible)}.read()
	}
	issue, err := read(text)
	// Comments go first, since what is code in the quoted text is no guide to what GitHub hides.
	if plain, at := unquoted(textfile.BlankComments(text)); at != nowhere && err == nil {
		switch quoted, quotedErr := read(plain); {
		case issue.Kind == KindProse && (quoted.Kind != KindProse || quotedErr != nil):
			issue, err = quoted, quotedErr
		case issue.Kind == KindStories && (quotedErr != nil || len(quoted.PRD.Stories) > len(issue.PRD.Stories) || issue.Ticket && !quoted.Ticket):
			r.warn(at, "the stories in this quote are not read, because the issue has others; take the > away to have them built")
		}
	}
	issue.Warnings = append(issue.Warnings, slices.Compact(r.warnings.list())...)
	return issue, err
}

var quoteMarks = regexp.MustCompile(`^(?: {0,3}> ?)+`)

// unquoted returns markdown without its quote marks, and the offset of the first. Columns stay, but for nested quotes.
func unquoted(markdown string) (plain string, first int) {
	var splices []textfile.Splice
	for _, l := range textfile.Lines(markdown) {
		if marks := quoteMarks.FindString(l.Text); marks != "" && l.Role == textfile.Plain {
			splices = append(splices, textfile.Splice{Start: l.Start, End: l.Start + len(marks), Text: "  "[:min(2, len(marks))]})
		}
	}
	if len(splices) == 0 {
		return markdown, nowhere
	}
	first = splices[0].Start
	return textfile.Apply(markdown, splices), first
}

var (
	jsonFence   = regexp.MustCompile("(?i)^\\s*`{3,}\\s*(?:json[5c]?)?\\s*")
	sharedFence = regexp.MustCompile("[}\\]]\\s*(`{3,})\\s*$")
)

// unfence blanks out both fences of JSON that shares a line with either, which makes it bare JSON.
func (r *report) unfence(text string) string {
	out, lines := []byte(text), textfile.Lines(textfile.BlankComments(text))
	var fence textfile.Fence
	for i := 0; i < len(lines); i++ {
		l, inside := lines[i], fence != ""
		opener := jsonFence.FindString(l.Text)
		if fence = fence.After(l.Text); inside || fence == "" || opener == "" {
			continue
		}
		rest := l.Text[len(opener):]
		if start := rest + nextText(lines[i+1:]).Text; !jsonStart.MatchString(start) {
			continue
		}
		n := slices.IndexFunc(lines[i+1:], func(l textfile.Line) bool { return fence.After(l.Text) == "" || sharedFence.MatchString(l.Text) })
		if rest == "" && (n < 0 || fence.After(lines[i+1+n].Text) == "") {
			continue
		}
		if strings.Trim(rest, "{[ \t") != "" {
			r.warn(l.Start, "GitHub does not show what follows the fence on this line, but it is read; move it to the next line")
		}
		textfile.Blank(out[l.Start : l.Start+len(opener)])
		if fence = ""; n >= 0 {
			i += 1 + n
			textfile.Blank(out[lines[i].Start+len(strings.TrimRight(lines[i].Text, "` \t")) : lines[i].End()])
		}
	}
	return string(out)
}
