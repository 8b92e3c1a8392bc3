package prd

import (
	"regexp"
	"strings"

	"ralph/internal/text/textfile"
)

// box is a checkbox; at and end enclose what stands between its brackets.
type box struct {
	at, end int
	ticked  bool
	// odd is set for a mark such as [-], which means different things in different tools.
	odd bool
}

// item is the first line of a list item.
type item struct {
	// indent is in columns, with a tab as four.
	indent int
	text   string
	// box is nil for a plain item.
	box *box
	// tight is set if no space follows the bullet, so that only a list around it shows that it is an item.
	tight bool
	// optional is Kiro's star after the box.
	optional bool
}

var (
	bulletPattern = regexp.MustCompile(`^[\s\x{a0}]*([-*+•–]|\d{1,4}[.)])?([\s\x{a0}]*)`)
	boxPattern    = regexp.MustCompile(`^\[(?:( ?[xX✓✔] ?)|([ \x{a0}]{0,2})|([-~/>?!.]))\](\\?\*)?(?:[\s\x{a0}]+|$)|^\[([xX ])\][\pL*]`)
	wordStart     = regexp.MustCompile("^[\\pL`\"]")
)

// itemOf reads a line as a list item, also as people mistype one: "-Beta", "-[x] a", "- [] a" or a box with no bullet.
func itemOf(l textfile.Line) (it item, ok bool) {
	if l.Role != textfile.Plain || isRule(l) {
		return it, false
	}
	m := bulletPattern.FindStringSubmatch(l.Text[:min(len(l.Text), 200)])
	bullet, spaced, at := m[1], m[2] != "", len(m[0])
	it = item{indent: indentOf(l), text: l.Text[at:]}
	if b := boxPattern.FindStringSubmatch(it.text[:min(len(it.text), 200)]); b != nil && (bullet != "" || b[1]+b[2] != "") {
		mark := b[1] + b[2] + b[3] + b[5]
		it.box = &box{at: l.Start + at + 1, end: l.Start + at + 1 + len(mark), ticked: b[1]+strings.TrimSpace(b[5]) != "", odd: b[3] != ""}
		it.text, it.optional = strings.TrimSpace(it.text[len(mark)+len("[]")+len(b[4]):]), b[4] != ""
		return it, true
	}
	it.tight = !spaced
	emphasis := bullet == "*" && strings.Contains(it.text, "*")
	return it, bullet != "" && (spaced || !emphasis && wordStart.MatchString(it.text))
}

func isItem(l textfile.Line) bool {
	it, ok := itemOf(l)
	return ok && !it.tight
}

func hasBox(l textfile.Line) bool {
	it, _ := itemOf(l)
	return it.box != nil
}

func boxesIn(lines []textfile.Line) (boxes []box) {
	for _, l := range lines {
		if it, _ := itemOf(l); it.box != nil {
			boxes = append(boxes, *it.box)
		}
	}
	return boxes
}

// unticked returns lines with their boxes cleared, so that a story's text is the same before and after it passes.
func unticked(lines []textfile.Line) (cleared []textfile.Line) {
	for _, l := range lines {
		if it, _ := itemOf(l); it.box != nil {
			l.Text = l.Text[:it.box.at-l.Start] + " " + l.Text[it.box.end-l.Start:]
		}
		cleared = append(cleared, l)
	}
	return cleared
}

func indentOf(l textfile.Line) (columns int) {
	for _, r := range l.Text {
		switch r {
		case '\t':
			columns += 4
		case ' ', '\u00a0':
			columns++
		default:
			return columns
		}
	}
	return columns
}

// nextText returns the first line that is not blank, or an empty one.
func nextText(lines []textfile.Line) textfile.Line {
	for _, l := range lines {
		if !l.IsBlank() && l.Role != textfile.Underline {
			return l
		}
	}
	return textfile.Line{}
}

// textOf joins lines, without rules and runs of blank lines.
func textOf(lines []textfile.Line) string {
	var kept []string
	for _, l := range lines {
		text := strings.TrimRight(l.Text, " \t")
		if !isRule(l) && l.Role != textfile.Underline && (text != "" || l.Role == textfile.Code || len(kept) > 0 && kept[len(kept)-1] != "") {
			kept = append(kept, text)
		}
	}
	return paragraphs(strings.Join(kept, "\n"))
}
