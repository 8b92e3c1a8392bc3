package textfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// MaxDepth is how deeply JSON may nest.
const MaxDepth = 64

const maxValues = 500_000

// JSON parses JSON that may have comments and trailing commas. Offsets in the result are those of text, and Pack
// gives text back. Every failure is an *Error.
func JSON(text string) (hujson.Value, error) {
	if err := checkLimits(text); err != nil {
		return hujson.Value{}, err
	}
	// The parser wants a newline after a final // comment.
	v, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return hujson.Value{}, explain(text, err)
	}
	v.AfterExtra = v.AfterExtra[:len(v.AfterExtra)-1]
	return v, nil
}

// TokenEnd returns the end of the JSON string or comment that starts at i, or else i+1.
// A string that is not closed ends with its line.
func TokenEnd(text string, i int) int {
	past := func(closer string) int {
		if n := strings.Index(text[i+2:], closer); n >= 0 {
			return i + 2 + n + len(closer)
		}
		return len(text)
	}
	switch {
	case text[i] == '"':
		for i++; i < len(text) && text[i] != '"' && text[i] != '\n'; i++ {
			if text[i] == '\\' {
				i++
			}
		}
	case strings.HasPrefix(text[i:], "//"):
		return past("\n")
	case strings.HasPrefix(text[i:], "/*"):
		return past("*/")
	}
	return min(i+1, len(text))
}

// checkLimits refuses what would cost the parser too much stack or memory.
func checkLimits(text string) error {
	depth, values := 0, 0
	for i := 0; i < len(text); i = TokenEnd(text, i) {
		switch text[i] {
		case '{', '[':
			if depth++; depth > MaxDepth {
				return errorAt(text, i, fmt.Sprintf("nested more than %d levels deep; flatten it", MaxDepth))
			}
			values++
		case '}', ']':
			depth--
		case ',':
			values++
		}
		if values > maxValues {
			return errorAt(text, i, "more than 500,000 values, which is the limit; move bulk data to another file")
		}
	}
	return nil
}

// explain turns the parser's error, whose only record of the place is its text, into a cause and a fix.
func explain(text string, err error) *Error {
	if strings.TrimSpace(text) == "" {
		return errorAt(text, 0, "the JSON is empty; it should start with { or [")
	}
	var line, column, at int
	if _, scanErr := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); scanErr == nil {
		for l := range strings.Lines(text + "\n") {
			if line--; line == 0 {
				break
			}
			at += len(l)
		}
		at = min(at+column-1, len(text))
	}
	problem := errors.Unwrap(err).Error()
	switch {
	case strings.HasPrefix(problem, "parsing comment"):
		return errorAt(text, at, "this comment is never closed; end it with */")
	case strings.HasPrefix(problem, "parsing string"):
		return explainString(text, lastString(text))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errorAt(text, len(strings.TrimRight(text, " \t\r\n")), "the JSON ends too early; add the missing } or ]")
	case strings.HasPrefix(problem, `invalid literal: "`):
		return explainString(text, at)
	}
	if cause := strayCharacter(text[at:]); cause != "" {
		return errorAt(text, at, cause)
	}
	return errorAt(text, at, misplaced(text, at, problem))
}

func lastString(text string) (start int) {
	for i := 0; i < len(text); i = TokenEnd(text, i) {
		if text[i] == '"' {
			start = i
		}
	}
	return start
}

const curlyQuotes = "“”„‟‘’‚«»＂"

const curlyCause = `%c is a curly quote, as word processors write; replace curly quotes with straight ones (")`

// explainString finds the fault in the string that opens at start.
func explainString(text string, start int) *Error {
	body := text[start:TokenEnd(text, start)]
	for i := 1; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			n := escapeLength(body[i:])
			if n == 0 {
				return errorAt(text, start+i, `this backslash starts no valid escape; write \\ for a backslash`)
			}
			i += n - 1
		case c < ' ' && c != '\n' && c != '\r':
			return errorAt(text, start+i, fmt.Sprintf(`a raw tab or control character in a string; write \u%04x`, c))
		}
	}
	if i := strings.LastIndexAny(body, "“”"); i >= 0 {
		r, _ := utf8.DecodeRuneInString(body[i:])
		return errorAt(text, start+i, fmt.Sprintf(curlyCause, r))
	}
	return errorAt(text, start, `this string is not closed on its line; add the closing ", or write a line break as \n`)
}

func escapeLength(s string) int {
	switch {
	case len(s) >= 2 && strings.Contains(`"\/bfnrt`, s[1:2]):
		return 2
	case len(s) >= 6 && s[1] == 'u' && strings.Trim(s[2:6], "0123456789abcdefABCDEF") == "":
		return 6
	}
	return 0
}

// strayCharacter explains a character that is wrong wherever it stands outside a string.
func strayCharacter(rest string) string {
	r, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.ContainsRune(curlyQuotes, r):
		return fmt.Sprintf(curlyCause, r)
	case r == '\u00a0' || r == '\u202f' || r == '\u2007':
		return fmt.Sprintf("a non-breaking space (%U), as web pages and word processors write; use ordinary spaces", r)
	case !unicode.IsPrint(r):
		return fmt.Sprintf("an invisible character (%U); delete it", r)
	case r == '\'':
		return `JSON has no single quotes; use double quotes (")`
	case strings.HasPrefix(rest, "...") || r == '…':
		return "an ellipsis (...) stands for something left out; write it in full or delete it"
	case strings.HasPrefix(rest, "```"):
		return "a markdown code fence; delete the lines of ``` around the JSON"
	case strings.HasPrefix(rest, "<<<<<<<"):
		return "a merge conflict marker; resolve the conflict"
	}
	return ""
}

// misplaced explains a token that the grammar does not allow at this point.
func misplaced(text string, at int, problem string) string {
	r, _ := utf8.DecodeRuneInString(text[at:])
	word, isWord := strings.CutPrefix(problem, "invalid literal: ")
	switch {
	case strings.TrimSpace(text[:at]) == "":
		return fmt.Sprintf("this is not JSON: it starts with %q, and should start with { or [", r)
	case isWord:
		return fmt.Sprintf("%.40q is not a JSON value; put names and text in double quotes, and write true, false and null in lower case", word)
	case strings.HasSuffix(problem, "after top-level value"):
		return fmt.Sprintf("unexpected %q after the end of the JSON; delete it, or look for a missing { or [ before it", r)
	case strings.HasSuffix(problem, "after object name"):
		return fmt.Sprintf("expected a colon after the name, found %q; write \"name\": value", r)
	case strings.HasSuffix(problem, "object name"):
		return "expected a name in double quotes; add the name, or close the object before this with }"
	case strings.Contains(problem, "after object value"):
		return fmt.Sprintf(`expected a comma or }, found %q; add the missing one before it, and write a quote inside a string as \"`, r)
	case strings.Contains(problem, "after array value"):
		return fmt.Sprintf(`expected a comma or ], found %q; add the missing one before it, and write a quote inside a string as \"`, r)
	case r == '#':
		return "JSON comments start with //, not #; change or delete this one"
	}
	return fmt.Sprintf("expected a value, found %q; add the value or delete the character", r)
}
