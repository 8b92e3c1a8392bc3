// Package cut shortens texts and lists. It never splits a character.
package cut

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const ellipsis = "…"

// Start returns at most the first limit bytes of s.
func Start(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	limit = max(limit, 0)
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// End returns at most the last limit bytes of s. It does not keep the rest of s in memory.
func End(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	start := len(s) - max(limit, 0)
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return strings.Clone(s[start:])
}

// Truncate is Start that ends a shortened text with an ellipsis, within the limit.
func Truncate(s string, limit int) string {
	switch {
	case len(s) <= limit:
		return s
	case limit < len(ellipsis):
		return ""
	}
	return Start(s, limit-len(ellipsis)) + ellipsis
}

// List returns the first items, and then one that says how many more there are.
func List(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// Names joins the first names for a sentence, as in "a, b and 3 more".
func Names(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:most], ", ") + " " + List(names, most)[most]
}

// Buffer is a writer that keeps only the start of what it is given.
type Buffer struct {
	// Limit is how many bytes it keeps.
	Limit int
	// OnFull, if set, is called for each write that does not fit.
	OnFull func()
	Kept   []byte
	// Overflowed is set once anything has been dropped.
	Overflowed bool
}

func (b *Buffer) Write(p []byte) (int, error) {
	room := min(len(p), b.Limit-len(b.Kept))
	if b.Kept = append(b.Kept, p[:room]...); room < len(p) {
		if b.Overflowed = true; b.OnFull != nil {
			b.OnFull()
		}
	}
	return len(p), nil
}
