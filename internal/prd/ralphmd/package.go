// Package ralphmd reads and renders RALPH.md packages: a prompt, and commands whose output fills it in.
package ralphmd

import (
	"bytes"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"ralph/internal/agent/memory"
)

const (
	// FileName is the file that makes a directory a package.
	FileName = "RALPH.md"

	maxSize     = 256 << 10
	maxMessages = 25
)

// Package is a valid RALPH.md package.
type Package struct {
	// Agent is as written, and empty when the package names none; see AgentCommand.
	Agent    string
	Commands []Command
	Args     []string
	Body     string
	// Extra preserves the other top-level keys, each with its value as YAML.
	Extra    map[string]string
	Warnings []string

	// bundles is set when the package holds more than RALPH.md.
	bundles bool
}

// Command is a shell command whose output can be placed in the body.
type Command struct{ Name, Run string }

// Error is why a package or its arguments were refused. Each problem names the place and the fix.
type Error struct{ Problems []string }

func (e *Error) Error() string { return strings.Join(e.Problems, "\n") }

func refuse(format string, args ...any) error {
	return &Error{Problems: []string{fmt.Sprintf(format, args...)}}
}

// loader collects a package and what is wrong with it.
type loader struct {
	Package
	dir      fs.FS
	problems []string
}

func note(list *[]string, line int, format string, args ...any) {
	switch {
	case len(*list) > maxMessages:
	case len(*list) == maxMessages:
		*list = append(*list, FileName+": and more")
	case line == 0:
		*list = append(*list, fmt.Sprintf(format, args...))
	default:
		*list = append(*list, fmt.Sprintf("%s: line %d: ", FileName, line)+fmt.Sprintf(format, args...))
	}
}

func (l *loader) fail(line int, format string, args ...any) { note(&l.problems, line, format, args...) }
func (l *loader) warn(line int, format string, args ...any) { note(&l.Warnings, line, format, args...) }

// Load reads the package at the root of dir. One that is not valid is refused with an *Error.
func Load(dir fs.FS) (*Package, error) {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return nil, fmt.Errorf("reading the package: %w", err)
	}
	text, err := readText(dir, entries)
	if err != nil {
		return nil, err
	}
	frontmatter, body, err := split(text)
	if err != nil {
		return nil, err
	}
	l := loader{dir: dir, Package: Package{Body: body, bundles: len(entries) > 1}}
	l.readFrontmatter(frontmatter)
	// Faults in the frontmatter would make its placeholders look unknown too.
	if len(l.problems) == 0 {
		l.checkBody(strings.Count(text[:len(text)-len(body)], "\n") + 1)
	}
	if len(l.problems) > 0 {
		return nil, &Error{Problems: l.problems}
	}
	l.checkLinks()
	return &l.Package, nil
}

// readText goes by the listing, since some file systems open ralph.md when asked for RALPH.md.
func readText(dir fs.FS, entries []fs.DirEntry) (string, error) {
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == FileName }) {
		if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), FileName) }); i >= 0 {
			return "", refuse("%s is missing; rename %s to exactly that", FileName, entries[i].Name())
		}
		return "", refuse("%s is missing; a package is a directory with that file at its root", FileName)
	}
	data, err := memory.ReadBytes(dir, FileName, maxSize+1)
	switch {
	case err != nil:
		return "", refuse("%s cannot be read (%v); make it a regular file inside the package", FileName, err)
	case len(data) > maxSize:
		return "", refuse("%s is larger than %d KiB; move reference text into other files of the package", FileName, maxSize>>10)
	}
	line := 0
	for text := range bytes.Lines(data) {
		if line++; !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return "", refuse("%s: line %d: the text is not UTF-8; save the file as UTF-8", FileName, line)
		}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\uFEFF")), nil
}

// split returns the frontmatter and the body. The frontmatter starts with an empty line in place of
// its opening rule, so that its line numbers are the file's.
func split(text string) (frontmatter, body string, err error) {
	isRule := func(line string) bool { return strings.TrimRight(line, " \t\n") == "---" }
	first, rest, _ := strings.Cut(text, "\n")
	if !isRule(first) {
		return "", text, nil
	}
	at := 0
	for line := range strings.Lines(rest) {
		if isRule(line) {
			return "\n" + rest[:at], rest[at+len(line):], nil
		}
		at += len(line)
	}
	return "", "", refuse("%s: line 1: the frontmatter is never closed; end it with a line of ---", FileName)
}
