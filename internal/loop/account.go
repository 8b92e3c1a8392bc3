package loop

import (
	"regexp"
	"strings"

	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/textfile"
)

const (
	maxAccount = 900
	// minAccountWords keeps out a mere "Done."
	minAccountWords = 4
)

var (
	// notesHeading opens the part of a message that is for later sessions.
	notesHeading = regexp.MustCompile(`(?i)^[#*_\s]*(patterns( discovered)?|gotchas( encountered)?)[*_:#\s]*$`)
	listMarker   = regexp.MustCompile(`^\s*([-*+•]|\d{1,3}[.)])\s+`)
	forRalph     = regexp.MustCompile(`(?s)<promise>.*?</promise>|\{\s*"replies".*`)
)

// account returns, on one line, what a session's final message says of its change: its prose, without code, headings,
// or what is meant for Ralph and for later sessions.
func account(message string) string {
	var sentences []string
	inNotes := false
	for _, l := range textfile.Lines(forRalph.ReplaceAllString(cut.End(message, maxMessage), "")) {
		text, isItem := strings.TrimSpace(l.Text), listMarker.MatchString(l.Text)
		switch {
		case notesHeading.MatchString(text):
			inNotes = true
		case text == "", inNotes && (isItem || l.Text != strings.TrimLeft(l.Text, " \t")):
		case l.Role != textfile.Plain:
			inNotes = false
		default:
			if text = strings.ReplaceAll(listMarker.ReplaceAllString(text, ""), "**", ""); isItem && !strings.ContainsAny(text[max(0, len(text)-1):], ".!?:;,") {
				text += "."
			}
			sentences, inNotes = append(sentences, text), false
		}
	}
	text := escape.OneLine(strings.Join(sentences, " "))
	if len(strings.Fields(text)) < minAccountWords {
		return ""
	}
	return cut.Truncate(text, maxAccount)
}
