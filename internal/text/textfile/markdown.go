package textfile

import (
	"slices"
	"strings"
	"unicode"
)

// Role is what a line of markdown is.
type Role uint8

// The roles of a line.
const (
	Plain Role = iota
	Heading
	// Underline is the === or --- that makes the line above it a heading.
	Underline
	FenceOpen
	Code
	FenceClose
)

// Line is one line of markdown.
type Line struct {
	// Text has no line ending.
	Text string
	// Start is the offset of Text.
	Start int
	Role  Role
	// Level is a heading's, from 1.
	Level uint8
}

// End is the offset of the line ending.
func (l Line) End() int { return l.Start + len(l.Text) }

// IsBlank reports whether the line holds only space.
func (l Line) IsBlank() bool { return strings.TrimSpace(l.Text) == "" }

// Title returns a heading's text.
func (l Line) Title() string {
	title := strings.TrimSpace(strings.TrimLeft(strings.TrimSpace(l.Text), "#"))
	if open := strings.TrimRight(title, "#"); strings.HasSuffix(open, " ") {
		return strings.TrimSpace(open)
	}
	return title
}

// Language returns the lower-case word after an opening fence.
func (l Line) Language() string {
	word, _, _ := strings.Cut(strings.TrimLeft(l.Text, " \t`~"), " ")
	return strings.ToLower(strings.TrimSpace(word))
}

// Lines splits markdown at any line ending, and marks its headings and fenced code. It is more lenient than
// CommonMark: a fence counts at any indentation, and straight after an HTML tag.
func Lines(markdown string) []Line {
	lines := make([]Line, 0, strings.Count(markdown, "\n")+1)
	var fence Fence
	for start := 0; start < len(markdown); {
		rest := markdown[start:]
		end := strings.IndexAny(rest, "\r\n")
		if end < 0 {
			end = len(rest)
		}
		line := Line{Text: rest[:end], Start: start}
		start += end + len(Newline(rest[end:]))
		trimmed := strings.TrimSpace(line.Text)
		before := fence
		switch fence = fence.After(trimmed); {
		case before != "" && fence == "":
			line.Role = FenceClose
		case before != "":
			line.Role = Code
		case fence != "":
			line.Role = FenceOpen
		case underlines(trimmed, lines):
			above := &lines[len(lines)-1]
			line.Role, above.Role, above.Level = Underline, Heading, 2
			if trimmed[0] == '=' {
				above.Level = 1
			}
		default:
			if line.Level = headingLevel(line.Text); line.Level > 0 {
				line.Role = Heading
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func headingLevel(line string) (level uint8) {
	rest := strings.TrimLeft(line, " ")
	if len(line)-len(rest) > 3 {
		return 0
	}
	for ; level < 6 && strings.HasPrefix(rest, "#"); level++ {
		rest = rest[1:]
	}
	if rest == strings.TrimLeftFunc(rest, unicode.IsSpace) {
		return 0
	}
	return level
}

// underlines reports whether line turns the one above into a heading. That one must look like a title, because
// people also put --- straight under a paragraph as a rule.
func underlines(line string, above []Line) bool {
	n := len(above)
	if n == 0 || len(line) < 3 || strings.Trim(line, "=") != "" && strings.Trim(line, "-") != "" {
		return false
	}
	title := strings.TrimRightFunc(above[n-1].Text, unicode.IsSpace)
	alone := n == 1 || above[n-2].IsBlank()
	return alone && above[n-1].Role == Plain && title != "" &&
		!strings.ContainsAny(title[:1], " \t-*+>|{}[]0123456789") && !strings.HasSuffix(title, ".")
}

// Splice replaces the bytes from Start to End with Text.
type Splice struct {
	Start, End int
	Text       string
}

// Apply makes splices that do not overlap; those at one place go in the order given.
func Apply(text string, splices []Splice) string {
	slices.SortStableFunc(splices, func(a, b Splice) int { return a.Start - b.Start })
	var out strings.Builder
	from := 0
	for _, s := range splices {
		out.WriteString(text[from:max(from, s.Start)])
		out.WriteString(s.Text)
		from = max(from, s.End)
	}
	return out.String() + text[from:]
}
