package prd

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"ralph/internal/text/textfile"
)

const (
	maxSlugBytes   = 48
	maxTitleRunes  = 200
	madeTitleRunes = 80
)

// StripComments removes HTML comments from markdown, and leaves code as it is.
func StripComments(markdown string) string { return textfile.StripComments(markdown) }

// Slug reduces s to at most 48 lower-case ASCII letters, digits and hyphens, for a branch or file name.
// It is empty if s has no Latin letter or digit.
func Slug(s string) string {
	var out []byte
	for _, r := range norm.NFKD.String(strings.ToLower(s)) {
		r = unicode.ToLower(r)
		switch {
		case len(out) > maxSlugBytes:
			return string(out[:wordBoundary(out)])
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			out = append(out, string(r)...)
		case plainLetters[r] != "":
			out = append(out, plainLetters[r]...)
		case unicode.Is(unicode.Mn, r), r == '\'', r == '’':
		case len(out) > 0 && out[len(out)-1] != '-':
			out = append(out, '-')
		}
	}
	if len(out) > maxSlugBytes {
		out = out[:wordBoundary(out)]
	}
	return strings.TrimSuffix(string(out), "-")
}

// plainLetters spells the Latin letters that do not decompose into a letter and an accent.
var plainLetters = map[rune]string{'ß': "ss", 'æ': "ae", 'œ': "oe", 'ø': "o", 'ł': "l", 'đ': "d", 'ð': "d", 'þ': "th", 'ı': "i"}

func wordBoundary(slug []byte) int {
	if i := strings.LastIndexByte(string(slug[:maxSlugBytes+1]), '-'); i > 0 {
		return i
	}
	return maxSlugBytes
}

var terminalColour = regexp.MustCompile(`\x1b\[[0-9;]*[A-Za-z]`)

// paragraphs tidies text of any length: one kind of line ending, and no other control characters but tabs.
func paragraphs(s string) string {
	s = terminalColour.ReplaceAllString(s, "")
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return -1
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n")))
}

func oneLine(s string) string { return strings.Join(strings.Fields(paragraphs(s)), " ") }

// shorten cuts s to about that many characters, at a space if one is near.
func shorten(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	s = string([]rune(s)[:limit-1])
	if i := strings.LastIndexByte(s, ' '); i > len(s)/2 {
		s = s[:i]
	}
	return s + "…"
}

func joinParagraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}

var commitCriterion = regexp.MustCompile(`(?i)^commit:\s*(\S.*)$`)

// Tidy puts a story's text in the form that every reader gives: a one-line title, made from the description if need
// be, no control characters, and the commit message that a `Commit:` criterion asks for.
func (s *Story) Tidy() {
	s.Description, s.Notes, s.BlockedReason = paragraphs(s.Description), paragraphs(s.Notes), paragraphs(s.BlockedReason)
	var criteria []string
	for _, c := range s.Criteria {
		if c = paragraphs(c); c != "" {
			criteria = append(criteria, c)
		}
		if m := commitCriterion.FindStringSubmatch(c); m != nil && s.CommitMessage == "" {
			s.CommitMessage = unwrap(m[1])
		}
	}
	s.Criteria, s.CommitMessage = criteria, shorten(oneLine(s.CommitMessage), maxTitleRunes)
	s.tidyTitle()
	if s.Status != Blocked {
		s.BlockedReason = ""
	}
}

func (s *Story) tidyTitle() {
	full := oneLine(s.Title)
	if s.Title = shorten(full, maxTitleRunes); s.Title != full {
		s.Description = joinParagraphs(full, s.Description)
	}
	if s.Title != "" {
		return
	}
	first, _, _ := strings.Cut(s.Description, "\n")
	if first == "" && len(s.Criteria) > 0 {
		first = s.Criteria[0]
	}
	s.Title = shorten(oneLine(first), madeTitleRunes)
}

// unwrap removes one pair of quotes or backticks from around s.
func unwrap(s string) string {
	if n := len(s); n > 2 && s[0] == s[n-1] && strings.ContainsAny(s[:1], "`\"'") && !strings.Contains(s[1:n-1], s[:1]) {
		return s[1 : n-1]
	}
	return s
}
