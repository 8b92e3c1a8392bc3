package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// minLength is the length of the shortest secret, and the size of the index's keys.
	minLength = 8
	// maxLength is the longest text that is searched for in one piece. A Writer's overlap must exceed it.
	maxLength = 16 << 10
)

// spellings returns the texts that give secret away, each of minLength to maxLength bytes.
func spellings(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < minLength {
		return nil
	}
	texts := slices.Concat(escaped(trimmed), encoded(trimmed), encoded(secret))
	for line := range strings.Lines(strings.ReplaceAll(trimmed, `\n`, "\n")) {
		// Every key has the same BEGIN and END lines.
		if line = strings.TrimSpace(line); len(line) >= minLength && !strings.HasPrefix(line, "-----") {
			texts = append(texts, escaped(line)...)
		}
	}
	var pieces []string
	for _, text := range texts {
		for start := 0; start+maxLength < len(text); start += maxLength - 1 {
			pieces = append(pieces, text[start:start+maxLength])
		}
		pieces = append(pieces, text[max(0, len(text)-maxLength):])
	}
	slices.Sort(pieces)
	return slices.Compact(pieces)
}

// escaped returns s as itself and as it appears in URLs, JSON strings and log fields.
func escaped(s string) []string {
	query := url.QueryEscape(s)
	texts := []string{
		s, query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(s), url.User(s).String(),
		unquoted(strconv.Quote(s)),
	}
	if quoted, err := json.Marshal(s); err == nil {
		texts = append(texts, unquoted(string(quoted)))
	}
	return texts
}

func unquoted(s string) string { return s[1 : len(s)-1] }

// encoded returns s in base64: alone, and at each alignment within a longer text such as "user:password".
func encoded(s string) []string {
	var texts []string
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		texts = append(texts, encoding.EncodeToString([]byte(s)))
		for shift := range 3 {
			text := encoding.EncodeToString(append(make([]byte, shift), s...))
			// Keep only the characters whose six bits all come from s.
			texts = append(texts, text[(shift*8+5)/6:(shift+len(s))*8/6])
		}
	}
	return texts
}
