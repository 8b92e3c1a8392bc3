package redact

import (
	"bytes"
	"regexp"
	"slices"
)

// Match is a credential that was recognised by its shape.
type Match struct {
	// Kind names it for a person, as in "GitHub token".
	Kind string
	// Line is where it starts, counted from 1.
	Line int
	// Value is its text.
	Value string
}

// Recognise returns the private keys and provider tokens in b, in order. Documentation's placeholders are left out.
func Recognise(b []byte) []Match {
	found := findTokens(b)
	opened := -1
	for _, line := range new(keyScanner).scan(b) {
		if line.header != opened {
			opened = line.header
			found = append(found, token{"private key", span{start: opened}})
		}
		found[len(found)-1].end = line.end
	}
	slices.SortFunc(found, func(a, b token) int { return a.start - b.start })

	var matches []Match
	line, counted := 1, 0
	for _, t := range found {
		line += bytes.Count(b[counted:t.start], []byte("\n"))
		counted = t.start
		matches = append(matches, Match{Kind: t.kind, Line: line, Value: string(b[t.start:t.end])})
	}
	return matches
}

type token struct {
	kind string
	span
}

// alphabet is a set of bytes.
type alphabet [256]bool

func newAlphabet(chars string) *alphabet {
	var a alphabet
	for _, c := range []byte(chars) {
		a[c] = true
	}
	return &a
}

// run returns how many bytes at the start of b are in the alphabet.
func (a *alphabet) run(b []byte) int {
	for i, c := range b {
		if !a[c] {
			return i
		}
	}
	return len(b)
}

const (
	lower        = "abcdefghijklmnopqrstuvwxyz"
	upperDigits  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	alphanumeric = lower + upperDigits
)

var (
	plain   = newAlphabet(alphanumeric)
	capital = newAlphabet(upperDigits)
	dashed  = newAlphabet(alphanumeric + "_-")
	dotted  = newAlphabet(alphanumeric + "_-.")
	base64s = newAlphabet(alphanumeric + "+/=")
	phrase  = newAlphabet(lower + "_-.")
)

// shape describes a provider's tokens: a prefix, then a body of shortest to longest (0: any number of) characters.
type shape struct {
	kind              string
	prefixes          []string
	body              *alphabet
	shortest, longest int
}

var shapes = []shape{
	{"GitHub token", []string{"ghp_", "gho_", "ghu_", "ghr_"}, plain, 30, 0},
	{"GitHub token", []string{"ghs_"}, dotted, 16, 0},
	{"GitHub token", []string{"github_pat_"}, dashed, 36, 0},
	{"GitLab token", []string{"glpat-"}, dotted, 20, 0},
	{"Anthropic key", []string{"sk-ant-"}, dashed, 32, 0},
	{"OpenAI key", []string{"sk-proj-", "sk-svcacct-", "sk-admin-"}, dashed, 32, 0},
	{"OpenAI key", []string{"sk-"}, plain, 48, 48},
	{"OpenRouter key", []string{"sk-or-v1-"}, plain, 48, 0},
	{"Google key", []string{"AIza"}, dashed, 35, 35},
	{"AWS key", []string{"AKIA", "ASIA"}, capital, 16, 16},
	{"Slack token", []string{"xoxb-", "xoxp-", "xoxa-", "xapp-"}, dashed, 24, 0},
	{"Stripe key", []string{"sk_live_", "rk_live_"}, plain, 20, 0},
	{"npm token", []string{"npm_"}, plain, 36, 36},
	{"PyPI token", []string{"pypi-AgE"}, dashed, 50, 0},
	{"Hugging Face token", []string{"hf_"}, plain, 34, 34},
	{"Docker token", []string{"dckr_pat_"}, dashed, 27, 0},
}

// tokenOpens tells which pairs of bytes start a prefix of some shape.
var tokenOpens = func() (opens [256][256]bool) {
	for _, s := range shapes {
		for _, prefix := range s.prefixes {
			opens[prefix[0]][prefix[1]] = true
		}
	}
	return opens
}()

func findTokens(b []byte) []token {
	var found []token
	for i := 0; i+1 < len(b); i++ {
		if !tokenOpens[b[i]][b[i+1]] || !startsWord(b, i) {
			continue
		}
		if kind, length := readToken(b[i:]); length > 0 {
			if !isPlaceholder(b[i : i+length]) {
				found = append(found, token{kind, span{i, i + length}})
			}
			i += length - 1
		}
	}
	return found
}

// readToken returns the token at the start of b, or a length of 0.
func readToken(b []byte) (kind string, length int) {
	for _, s := range shapes {
		for _, prefix := range s.prefixes {
			if !hasPrefix(b, prefix) {
				continue
			}
			body := b[len(prefix):]
			if s.longest > 0 {
				body = body[:min(len(body), s.longest+1)]
			}
			body = bytes.TrimRight(body[:s.body.run(body)], ".")
			if len(body) >= s.shortest && (s.longest == 0 || len(body) <= s.longest) {
				return s.kind, len(prefix) + len(body)
			}
		}
	}
	return "", 0
}

// escapeEnd matches an escape that ends in a letter or digit without being part of a word.
var escapeEnd = regexp.MustCompile(`(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2}|\[[0-9;]*m)$`)

func startsWord(b []byte, i int) bool {
	if i == 0 || !plain[b[i-1]] {
		return true
	}
	before := b[max(0, i-16):i]
	return bytes.ContainsAny(before, `\%[`) && escapeEnd.Match(before)
}

// isPlaceholder reports whether text is a sample such as ghp_xxxx, or words such as ghs_your_token_goes_here.
func isPlaceholder(text []byte) bool {
	if bytes.HasSuffix(text, []byte("EXAMPLE")) || bytes.HasSuffix(bytes.ToLower(text), []byte("xxxxxxxx")) {
		return true
	}
	separators := bytes.Count(text, []byte("_")) + bytes.Count(text, []byte("-"))
	return separators > 2 && phrase.run(text) == len(text)
}
