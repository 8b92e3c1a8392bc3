package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// revertHunks undoes each run of changed lines that adds an offending one, and keeps the rest of the change.
// Lines count from 0 in the later text. It reports false when an offending line is in no such run.
func revertHunks(before, after string, offends func(line int, text string) bool) (string, bool) {
	lines := slices.Collect(strings.Lines(after))
	var out strings.Builder
	next, clean := 0, true
	keep := func(until int) {
		for ; next < min(until, len(lines)); next++ {
			clean = clean && !offends(next, lines[next])
			out.WriteString(lines[next])
		}
	}
	for _, h := range hunks(before, after) {
		keep(h.from)
		offending := false
		for n := h.from; n < h.to; n++ {
			offending = offending || offends(n, lines[n])
		}
		if offending {
			out.WriteString(strings.Join(h.removed, ""))
			next = h.to
		}
	}
	keep(len(lines))
	return out.String(), clean
}

// hunk is a run of lines in the later text, and the lines that they replaced.
type hunk struct {
	from, to int
	removed  []string
}

// hunks uses the anchored diff, which takes O(n log n) time whatever the texts.
func hunks(before, after string) []hunk {
	var found []hunk
	line, started, open := 0, false, false
	for text := range strings.Lines(string(diff.Diff("a", []byte(before), "b", []byte(after)))) {
		switch {
		case text[0] == '@':
			var oldStart, oldCount, newStart int
			_, err := fmt.Sscanf(text, "@@ -%d,%d +%d", &oldStart, &oldCount, &newStart)
			line, started, open = max(newStart-1, 0), err == nil, false
		case !started || text[0] == '\\':
		case text[0] == ' ':
			line, open = line+1, false
		default:
			if !open {
				found, open = append(found, hunk{from: line, to: line}), true
			}
			if h := &found[len(found)-1]; text[0] == '-' {
				h.removed = append(h.removed, text[1:])
			} else {
				line++
				h.to = line
			}
		}
	}
	return found
}
