package syntax

import (
	"regexp"
	"strings"
)

// lexer knows just enough of a language to tell code from comments and strings.
type lexer struct {
	// slashes is set for // and /* */ comments, and hash for # comments.
	slashes, hash bool
	// short are the quotes of strings that end on their line; long, of those that need not.
	short string
	long  []string
	// rawLong is set when a backslash in a long string escapes nothing.
	rawLong bool
	// lifetimes is set when ' starts a character only if one follows, and r#" starts a raw string.
	lifetimes bool
	// patterns is set for /regular expressions/.
	patterns bool
}

// Span is the bytes from From up to To.
type Span struct{ From, To int }

// Holds reports whether an offset is in the span.
func (s Span) Holds(offset int) bool { return s.From <= offset && offset < s.To }

type tokenKind int

const (
	codeToken tokenKind = iota
	commentToken
	stringToken
)

// Blank replaces comments and the insides of strings with spaces, keeping every offset and line.
func (l Language) Blank(source string) string {
	return lexers[l].blank(source, func(tokenKind, Span) {})
}

// blank is Blank that also reports each span that it blanks.
func (l lexer) blank(source string, found func(tokenKind, Span)) string {
	out := []byte(source)
	for i := 0; i < len(source); {
		kind, span, next := l.token(source, i)
		if kind != codeToken {
			found(kind, span)
		}
		for j := span.From; j < span.To; j++ {
			if out[j] != '\n' {
				out[j] = ' '
			}
		}
		i = next
	}
	return string(out)
}

// token returns the span to blank in the token at i, and where the next token starts.
func (l lexer) token(source string, i int) (kind tokenKind, blank Span, next int) {
	rest := source[i:]
	comment := func(end string) (tokenKind, Span, int) {
		next := len(source)
		if n := strings.Index(rest[1:], end); n >= 0 {
			next = i + 1 + n + len(end)
		}
		return commentToken, Span{i, next}, next
	}
	switch {
	case rest[0] == '\\':
		return codeToken, Span{}, i + 2
	case l.slashes && strings.HasPrefix(rest, "//"), l.hash && rest[0] == '#' && (i == 0 || source[i-1] <= ' '):
		return comment("\n")
	case l.slashes && strings.HasPrefix(rest, "/*"):
		return comment("*/")
	}
	if inside, next := l.literal(source, i); next > 0 {
		return stringToken, inside, next
	}
	return codeToken, Span{}, i + 1
}

// maxLiteral bounds the look ahead for a literal that only a pattern can tell.
const maxLiteral = 500

var (
	rustCharacter = regexp.MustCompile(`^'(?:[^'\\\n]|\\.)'`)
	rustRaw       = regexp.MustCompile(`^r(#+)"`)
	patternStart  = regexp.MustCompile(`(?:[(,=:\[!&|?;]|=>|\breturn)\s*$`)
	patternBody   = regexp.MustCompile(`^/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*\])+/`)
)

// literal returns the inside of the string that starts at i and where the next token starts, or 0 if none starts there.
func (l lexer) literal(source string, i int) (inside Span, next int) {
	ahead := source[i:min(len(source), i+maxLiteral)]
	var short string
	switch {
	case l.lifetimes && ahead[0] == '\'':
		short = rustCharacter.FindString(ahead)
	case l.lifetimes && strings.HasPrefix(ahead, "r#"):
		if m := rustRaw.FindStringSubmatch(ahead); m != nil {
			end := closing(source, i+len(m[0]), `"`+m[1], false, false)
			return Span{i + len(m[0]), end}, end + 1 + len(m[1])
		}
	case l.patterns && ahead[0] == '/' && patternStart.MatchString(source[max(0, i-20):i]):
		short = patternBody.FindString(ahead)
	}
	if short != "" {
		return Span{i + 1, i + len(short) - 1}, i + len(short)
	}
	for _, quote := range l.long {
		if strings.HasPrefix(ahead, quote) {
			end := closing(source, i+len(quote), quote, !l.rawLong, false)
			return Span{i + len(quote), end}, end + len(quote)
		}
	}
	if strings.IndexByte(l.short, ahead[0]) >= 0 {
		// A quote that is never closed is an apostrophe, or part of a regular expression.
		if end := closing(source, i+1, ahead[:1], true, true); end < len(source) {
			return Span{i + 1, end}, end + 1
		}
	}
	return Span{}, 0
}

// closing returns the offset of the quote that ends a string, or the source's length.
func closing(source string, i int, quote string, escapes, oneLine bool) int {
	for ; i < len(source) && (!oneLine || source[i] != '\n'); i++ {
		if escapes && source[i] == '\\' {
			i++
		} else if strings.HasPrefix(source[i:], quote) {
			return i
		}
	}
	return len(source)
}
