package prd

import (
	"fmt"
	"strings"

	"ralph/internal/text/textfile"
)

// Limits on what is read.
const (
	MaxBytes = 5 << 20
	// MaxStories does not count BUG stories, so that a full PRD can still take them; as many again may be added.
	MaxStories = 1000
	// MaxIDBytes leaves room for an id to be part of a file name.
	MaxIDBytes = 200

	maxMessages = 50
)

// Error is a refusal. Each problem names its place and its fix.
type Error struct{ Problems []string }

func (e *Error) Error() string { return strings.Join(e.Problems, "\n") }

func refuse(format string, args ...any) *Error {
	return &Error{Problems: []string{fmt.Sprintf(format, args...)}}
}

func tooManyStories() *Error {
	return refuse("there are more than 1,000 stories, which is the limit; split them into several PRDs")
}

// Decode returns a file's text, or refuses a file that is too large or is not Unicode.
func Decode(data []byte) (string, textfile.Encoding, error) {
	if len(data) > MaxBytes {
		return "", textfile.UTF8, refuse("the text is larger than the limit of 5 MiB; split it, or link to long material")
	}
	text, enc, err := textfile.Decode(data)
	if err != nil {
		return "", enc, refuse("%v", err)
	}
	return text, enc, nil
}

// nowhere is the offset of a message that has no place in a text.
const nowhere = -1

// report collects a bounded number of messages about one text.
type report struct {
	text string
	// linesAbove is how many lines of an issue come before text.
	linesAbove         int
	problems, warnings messages
}

type messages struct {
	kept    []string
	dropped int
}

func (m messages) list() []string {
	if m.dropped > 0 {
		return append(m.kept, fmt.Sprintf("and %d more", m.dropped))
	}
	return m.kept
}

func (r *report) add(m *messages, at int, format string, args ...any) {
	if len(m.kept) == maxMessages {
		m.dropped++
		return
	}
	message := fmt.Sprintf(format, args...)
	if at != nowhere {
		line, column := textfile.Position(r.text, at)
		message = fmt.Sprintf("line %d, column %d: %s", r.linesAbove+line, column, message)
	}
	m.kept = append(m.kept, message)
}

func (r *report) fail(at int, format string, args ...any) { r.add(&r.problems, at, format, args...) }
func (r *report) warn(at int, format string, args ...any) { r.add(&r.warnings, at, format, args...) }

func (r *report) err() error {
	if len(r.problems.kept) == 0 {
		return nil
	}
	return &Error{Problems: r.problems.list()}
}
