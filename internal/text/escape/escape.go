// Package escape keeps users' and agents' text as text in markdown, commit messages and terminals.
package escape

import (
	"regexp"
	"strings"
	"unicode"
)

// gap is invisible, and stops GitHub from seeing a mention, a reference or a marker.
const gap = "\u200b"

var (
	escapeSequence = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?)`)
	closingKeyword = regexp.MustCompile("(?i)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\\s:`]*")
	reference      = regexp.MustCompile(`(?i)^(?:(?:[\w.-]+/[\w.-]+)?#|GH-|https?://[\w.:-]+/[\w.-]+/[\w.-]+/(?:issues|pull)/)\d`)
	mention        = regexp.MustCompile(`(^|[^A-Za-z0-9])@([A-Za-z0-9])`)
	codeSpan       = regexp.MustCompile("`[^`]+`")
	edgeUnderscore = regexp.MustCompile(`\b_+|_+\b`)
	blockOpener    = regexp.MustCompile(`^(\d*)([#>+=:.)/-])`)
	skipCI         = regexp.MustCompile(`(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]`)
	backticks      = regexp.MustCompile("`+")
	// GitHub would make a link of an address, and take the escapes that follow it into the link.
	addresses = strings.NewReplacer("://", ":"+gap+"//", "www.", "www"+gap+".", "@", "@"+gap)
	// A fence has to be longer than any run of backticks inside it.
	codeHazards  = strings.NewReplacer("<!--", "<"+gap+"!--", "`````````", "````````"+gap+"`")
	inlineMarkup = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "]", `\]`, "~", `\~`, "&", "&amp;", "<", "&lt;", "|", `\|`,
	)
)

// Terminal returns s as valid UTF-8 with no escape sequence, and no control character but line breaks and tabs.
func Terminal(s string) string {
	s = escapeSequence.ReplaceAllString(strings.ToValidUTF8(s, "\ufffd"), "")
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, s)
}

// OneLine is Terminal with each run of white space as one space.
func OneLine(s string) string { return strings.Join(strings.Fields(Terminal(s)), " ") }

// Plain returns one line that closes no issue and mentions no one, for where markdown is not rendered.
func Plain(s string) string {
	return mention.ReplaceAllString(detach(defuse(OneLine(s))), "$1@"+gap+"$2")
}

// Commit returns one line for a commit message. It is Plain, and does not switch CI off.
func Commit(s string) string { return skipCI.ReplaceAllString(Plain(s), "($1)") }

// defuse removes what has an effect even inside code: "fixes #12" becomes "fixes issue #12".
func defuse(s string) string {
	var out strings.Builder
	from := 0
	for _, keyword := range closingKeyword.FindAllStringIndex(s, -1) {
		start, end := keyword[0], keyword[1]
		if start > 0 && isLetter(s[start-1]) || !startsWithReference(s[end:]) {
			continue
		}
		out.WriteString(s[from:end])
		if s[end-1] != ' ' {
			out.WriteByte(' ')
		}
		out.WriteString("issue ")
		from = end
	}
	return codeHazards.Replace(out.String() + s[from:])
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func startsWithReference(s string) bool {
	const longest = 400 // a host, an owner and a repository's name
	return reference.MatchString(s[:min(len(s), longest)])
}

// detach keeps a reference at the start of s from the words before s, which may end in "fix:".
func detach(s string) string {
	if startsWithReference(strings.TrimLeft(s, " :`")) {
		return gap + s
	}
	return s
}

// Line returns markdown that shows s on one line, in a paragraph, list or table. `Code` in s stays code.
func Line(s string) string {
	s = detach(defuse(OneLine(s)))
	var out strings.Builder
	from := 0
	for _, span := range codeSpan.FindAllStringIndex(s, -1) {
		code := s[span[0]:span[1]]
		// Next to another backtick a span would change its extent; a pipe would end a table's cell.
		if strings.HasSuffix(s[:span[0]], "`") || strings.HasPrefix(s[span[1]:], "`") || strings.Contains(code, "|") {
			continue
		}
		out.WriteString(escape(s[from:span[0]]) + code)
		from = span[1]
	}
	out.WriteString(escape(s[from:]))
	return blockOpener.ReplaceAllString(out.String(), `$1\$2`)
}

func escape(s string) string {
	return addresses.Replace(edgeUnderscore.ReplaceAllStringFunc(inlineMarkup.Replace(s), func(run string) string {
		return strings.Repeat(`\_`, len(run))
	}))
}

// Code returns s as a code span, for anywhere but a table.
func Code(s string) string {
	if s = detach(defuse(OneLine(s))); s == "" {
		return ""
	}
	ticks := strings.Repeat("`", longestRun(s)+1)
	if len(ticks) > 1 {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// Fence returns s unchanged in a fenced block that it cannot close, for a prompt.
func Fence(s string) string {
	fence := strings.Repeat("`", max(3, longestRun(s)+1))
	return fence + "\n" + strings.TrimRight(s, "\n") + "\n" + fence
}

// Shown returns s as Block shows it.
func Shown(s string) string { return defuse(Terminal(s)) }

// Block returns s in a fenced block for GitHub.
func Block(s string) string { return Fence(Shown(s)) }

func longestRun(s string) int {
	longest := 0
	for _, run := range backticks.FindAllString(s, -1) {
		longest = max(longest, len(run))
	}
	return longest
}

// HTML returns s as one line of text inside an HTML element, where markdown's escapes do not work.
func HTML(s string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(Plain(s))
}
