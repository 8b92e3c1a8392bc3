package signs

import (
	"regexp"
	"strings"

	"ralph/internal/check/syntax"
	"ralph/internal/record"
)

var (
	// catchAlls match the head of a handler for every error.
	catchAlls = map[syntax.Language]*regexp.Regexp{
		syntax.Python:     pattern(`\bexcept(?:\s+\(?(?:Base)?Exception\)?(?:\s+as\s+\w+)?)?\s*:`),
		syntax.JavaScript: pattern(`\bcatch\s*(?:\([\w\s:]*\))?\s*\{`),
		syntax.Java:       pattern(`\bcatch\s*\(\s*(?:final\s+)?(?:Exception|Throwable|RuntimeException)\s+\w+\s*\)\s*\{`),
	}
	// discards drop every error with no handler at all.
	discards = map[syntax.Language]*regexp.Regexp{
		syntax.Python: pattern(`\bsuppress\((?:Base)?Exception\)`),
		syntax.Go:     pattern(`(?:^[ \t]*|\{ |_ = )recover\(\)(?:[ \t\r]*$| \})`),
		syntax.Rust:   pattern(`\blet _ = (?:\w+::)*catch_unwind\b`),
	}
	emptyHandler = regexp.MustCompile(`^(?:\s|;|pass|\.\.\.)*$`)
)

// swallowedErrors gives one note for a file that catches every error and does nothing about it.
func swallowedErrors(c *change, f *file) []record.Note {
	found := f.productMatches(discards[f.Language])
	for _, at := range f.productMatches(catchAlls[f.Language]) {
		body := f.Block(at[0])
		explained := !emptyHandler.MatchString(f.TextIn(body)) || f.Language == syntax.Python && strings.Contains(f.restOfLine(body.To), "#")
		if emptyHandler.MatchString(f.CodeIn(body)) && !explained || idle.MatchString(f.CodeIn(body)) && c.callsAdded(f.tried(at[0])) {
			found = append(found, at)
		}
	}
	if len(found) == 0 || isTooling(f.Path) {
		return nil
	}
	return []record.Note{f.note(found[0][0], f.holder(found[0][0])+" catches every error and drops it, so a failure there looks like success.")}
}

func (f *file) restOfLine(offset int) string {
	rest, _, _ := strings.Cut(f.Text[offset:], "\n")
	return rest
}

var tryHead = regexp.MustCompile(`^try\b`)

// tried returns the code from the `try` to the handler at an offset.
func (f *file) tried(handler int) string {
	for n := f.LineAt(handler); n > 0; n-- {
		if line := f.Line(n); line.From < handler && tryHead.MatchString(f.CodeIn(line)) {
			return f.Code[line.From:handler]
		}
	}
	return ""
}

// callsAdded reports whether some code calls a function that the change adds.
func (c *change) callsAdded(code string) bool {
	for _, fn := range c.added {
		if strings.Contains(code, fn.Name) && calls(fn.Name).MatchString(code) {
			return true
		}
	}
	return false
}
