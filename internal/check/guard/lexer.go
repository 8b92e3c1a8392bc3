package guard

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
	// lifetimes is set when ' starts a character only if one follows.
	lifetimes bool
}

// blank replaces comments and the insides of strings with spaces, keeping every offset and line.
func (l lexer) blank(source string) string {
	out := []byte(source)
	for i := 0; i < len(source); {
		from, to, next := l.token(source, i)
		for j := from; j < to; j++ {
			if out[j] != '\n' {
				out[j] = ' '
			}
		}
		i = next
	}
	return string(out)
}

// token returns the span to blank in the token at i, and where the next token starts.
func (l lexer) token(source string, i int) (from, to, next int) {
	rest := source[i:]
	through := func(end string) int {
		if n := strings.Index(rest[1:], end); n >= 0 {
			return i + 1 + n + len(end)
		}
		return len(source)
	}
	switch {
	case rest[0] == '\\':
		return i, i, i + 2
	case l.slashes && strings.HasPrefix(rest, "//"), l.hash && rest[0] == '#' && (i == 0 || source[i-1] <= ' '):
		end := through("\n")
		return i, end, end
	case l.slashes && strings.HasPrefix(rest, "/*"):
		end := through("*/")
		return i, end, end
	case l.lifetimes && strings.HasPrefix(rest, `'"'`):
		return i + 1, i + 2, i + 3
	}
	for _, quote := range l.long {
		if strings.HasPrefix(rest, quote) {
			end := closing(source, i+len(quote), quote, !l.rawLong, false)
			return i + len(quote), end, end + len(quote)
		}
	}
	if strings.IndexByte(l.short, rest[0]) >= 0 {
		// A quote that is never closed is an apostrophe, or part of a regular expression.
		if end := closing(source, i+1, rest[:1], true, true); end < len(source) {
			return i + 1, end, end + 1
		}
	}
	return i, i, i + 1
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

var word = regexp.MustCompile(`\w+`)

func wordsOf(text string) map[string]bool {
	words := map[string]bool{}
	for _, w := range word.FindAllString(text, -1) {
		words[w] = true
	}
	return words
}

// captured returns the span of the first group that matched.
func captured(match []int) (from, to int) {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return match[i], match[i+1]
		}
	}
	return match[0], match[1]
}

func findAll(re *regexp.Regexp, text string) [][]int {
	if re == nil {
		return nil
	}
	return re.FindAllStringSubmatchIndex(text, -1)
}
