package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tailscale/hujson"

	"ralph/internal/text/cut"
	"ralph/internal/text/textfile"
)

const maxMessages = 25

type kind = hujson.Kind

const (
	kindNull   kind = 'n'
	kindBool   kind = 't'
	kindNumber kind = '0'
	kindString kind = '"'
	kindArray  kind = '['
	kindObject kind = '{'
)

// source is the file being read, and what has been said about it.
type source struct {
	name, text         string
	problems, warnings messages
}

// messages keeps the first few and counts the rest, since each costs a scan of the file for its line.
type messages struct {
	kept    []string
	dropped int
}

func (m *messages) add(v value, say func() string) {
	if len(m.kept) == maxMessages {
		m.dropped++
		return
	}
	line, column := textfile.Position(v.file.text, v.node.StartOffset)
	subject := "the file"
	if v.path != "" {
		subject = strconv.Quote(v.path)
	}
	m.kept = append(m.kept, fmt.Sprintf("%s: line %d, column %d: %s %s", v.file.name, line, column, subject, say()))
}

func (m *messages) all(file string) []string {
	if m.dropped == 0 {
		return m.kept
	}
	return append(slices.Clone(m.kept), fmt.Sprintf("%s: and %d more", file, m.dropped))
}

// value is a JSON value that knows its place.
type value struct {
	file *source
	path string
	node hujson.Value
}

// member is an entry of an object.
type member struct {
	name       string
	key, value value
}

// parseJSON returns an *Error for a file that cannot be read.
func parseJSON(name string, data []byte) (value, error) {
	if len(data) > MaxSize {
		return value{}, refuse("%s is larger than %d KiB; move long commands into scripts", name, MaxSize>>10)
	}
	text, _, err := textfile.Decode(data)
	var node hujson.Value
	if err == nil {
		node, err = textfile.JSON(text)
	}
	if err != nil {
		return value{}, refuse("%s: %v", name, err)
	}
	return value{file: &source{name: name, text: text}, node: node}, nil
}

func (v value) kind() kind {
	if k := v.node.Value.Kind(); k != 'f' {
		return k
	}
	return kindBool
}

func (v value) literal() string { return string(v.node.Value.(hujson.Literal)) }

func (v value) text() string { return v.node.Value.(hujson.Literal).String() }

func (v value) number() float64 {
	n, _ := strconv.ParseFloat(v.literal(), 64) // An overflow is an infinity, which no range admits.
	return n
}

func (v value) members() []member {
	var members []member
	for _, m := range v.node.Value.(*hujson.Object).Members {
		name := m.Name.Value.(hujson.Literal).String()
		path := shorten(name)
		if v.path != "" {
			path = v.path + "." + path
		}
		members = append(members, member{name, value{v.file, path, m.Name}, value{v.file, path, m.Value}})
	}
	return members
}

func (v value) elements() []value {
	var elements []value
	for i, node := range v.node.Value.(*hujson.Array).Elements {
		elements = append(elements, value{v.file, fmt.Sprintf("%s[%d]", v.path, i), node})
	}
	return elements
}

func (v value) warn(say func() string) { v.file.warnings.add(v, say) }

func (v value) fail(format string, args ...any) {
	v.file.problems.add(v, func() string { return fmt.Sprintf(format, args...) })
}

// reject reports that the value is not what its key wants.
func (v value) reject(wants string) {
	var found string
	switch v.kind() {
	case kindObject:
		found = "an object"
	case kindArray:
		found = "a list"
	default:
		found = shorten(v.literal())
	}
	v.fail("is %s; make it %s", found, wants)
}

// shorten returns the start of the user's text, fit for one line of a message.
func shorten(s string) string {
	const limit = 64
	if len(s) > limit {
		s = cut.Start(s, limit) + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
