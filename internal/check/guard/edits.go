package guard

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/config"
	"ralph/internal/git"
)

// TestEdit is what a change does to a test file, a fixture, or the tests inside a source file.
type TestEdit struct {
	git.Change
	// HoldsTests is false for a fixture or a helper.
	HoldsTests bool
	// AddsTests is set when it declares a new test, and OnlyAdds when nothing else differs, so that the old ones run as they did.
	AddsTests, OnlyAdds bool
	// Inline is nil unless the file is source with tests inside.
	Inline *Inline
	// changed says, for the name of each test that the file now declares, whether its text is new.
	changed map[string]bool
}

// Inline has the two mixtures of a source file's versions.
type Inline struct {
	// OldTests is the new code with the old tests, and NewTests the old code with the new tests.
	OldTests, NewTests []byte
	CodeChanged        bool
}

// TestEdits returns the changes that touch tests.
func TestEdits(cfg config.Guards, before, after fs.FS, changes []git.Change) (edits []TestEdit) {
	was, now := filetree.New(before), filetree.New(after)
	for _, c := range changes {
		if c.OldPath == "" {
			c.OldPath = c.Path
		}
		old, current := readSuite(cfg, was, c.OldPath, nil), readSuite(cfg, now, c.Path, nil)
		e := TestEdit{Change: c, HoldsTests: old.holdsTests() || current.holdsTests()}
		if Classify(cfg, c.Path) != Test && Classify(cfg, c.OldPath) != Test {
			oldCode, oldTests := old.splitInline()
			code, tests := current.splitInline()
			if !e.HoldsTests || oldTests == tests {
				continue
			}
			e.Inline = &Inline{[]byte(code + oldTests), []byte(oldCode + tests), strings.TrimSpace(oldCode) != strings.TrimSpace(code)}
		}
		e.compare(old, current)
		edits = append(edits, e)
	}
	return edits
}

// Changes reports whether the edit adds or rewrites the test that a runner gives that name. In doubt it does.
func (e TestEdit) Changes(test string) bool {
	known := false
	for name, changed := range e.changed {
		if MentionsName(test, name) {
			if known = true; changed {
				return true
			}
		}
	}
	return !known
}

// MentionsName reports whether text holds name, other than as part of a longer word.
func MentionsName(text, name string) bool {
	inWord := func(i int) bool { return i >= 0 && i < len(text) && wordByte(text[i]) }
	for from := 0; name != ""; {
		at := strings.Index(text[from:], name)
		if at < 0 {
			break
		}
		if at += from; !inWord(at-1) && !inWord(at+len(name)) {
			return true
		}
		from = at + 1
	}
	return false
}

func wordByte(b byte) bool {
	return b == '_' || b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
}

func (e *TestEdit) compare(old, current *suite) {
	oldTexts, oldLines := old.texts(nil)
	texts, lines := current.texts(func(name string) bool { return old.tests[name] == 0 })
	e.changed = map[string]bool{}
	for name, text := range texts {
		e.changed[name] = text != oldTexts[name]
	}
	e.AddsTests = e.HoldsTests && e.Kind == git.Added || len(missingFrom(old.tests, current.tests)) > 0
	e.OnlyAdds = e.Kind == git.Added || e.Kind == git.Modified && e.HoldsTests && e.Inline == nil && slices.Equal(oldLines, lines)
}

// texts returns the text of each test by its name, and the file's lines outside the tests that leave picks. Both are
// without space and lone brackets. leave may be nil.
func (s *suite) texts(leave func(test string) bool) (byName map[string]string, lines []string) {
	parts := map[string][]string{}
	for n, line := range strings.Split(s.source, "\n") {
		if line = strings.TrimSpace(line); strings.Trim(line, "(){}[];,") == "" {
			continue
		}
		left := false
		for d := s.owners[n]; d != nil; d = d.parent {
			if d.kind == testDeclaration {
				parts[d.name], left = append(parts[d.name], line), left || leave != nil && leave(d.name)
			}
		}
		if !left {
			lines = append(lines, line)
		}
	}
	byName = map[string]string{}
	for name, part := range parts {
		byName[name] = strings.Join(part, "\n")
	}
	return byName, lines
}

var inlineTests = regexp.MustCompile(`#\[(?:cfg\((?:all\()?test\b[^\]]*|(?:\w+::)*test)\][^;{]*\{`)

// splitInline separates a Rust file's test modules and test functions from its code.
func (s *suite) splitInline() (code, tests string) {
	var kept, cut strings.Builder
	at := 0
	for s.inline {
		match := inlineTests.FindStringIndex(s.blanked[at:])
		if match == nil {
			break
		}
		end := at + match[1]
		for depth := 1; depth > 0 && end < len(s.blanked); end++ {
			depth += strings.Count(s.blanked[end:end+1], "{") - strings.Count(s.blanked[end:end+1], "}")
		}
		kept.WriteString(s.source[at : at+match[0]])
		cut.WriteString("\n" + s.source[at+match[0]:end] + "\n")
		at = end
	}
	return kept.String() + s.source[at:], cut.String()
}
