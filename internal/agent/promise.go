package agent

import (
	"regexp"
	"strings"

	"ralph/internal/text/textfile"
)

// Promise is what a final message declares. At most one of its flags is set.
type Promise struct {
	Blocked, Disputed, NoChange, Failed, Complete bool
	// Text is the question or the reason.
	Text string
}

var (
	promiseTag = regexp.MustCompile(`(?i)^<promise>\s*(BLOCKED|DISPUTED|NO_CHANGE|FAILED|COMPLETE)\s*(?::(.*))?</promise>$`)
)

// ReadPromise finds the tags that stand on a line of their own, outside code fences.
// Each of BLOCKED, DISPUTED, NO_CHANGE, FAILED and COMPLETE outranks the next; of two alike, the later counts.
func ReadPromise(message string) Promise {
	var found Promise
	var fence textfile.Fence
	for line := range strings.Lines(strings.TrimPrefix(message, "\ufeff")) {
		line = strings.TrimSpace(line)
		if fence = fence.After(line); fence != "" {
			continue
		}
		m := promiseTag.FindStringSubmatch(line)
		if m == nil || strings.Contains(strings.ToLower(m[2]), "</promise>") {
			continue
		}
		switch kind, text := strings.ToUpper(m[1]), strings.TrimSpace(m[2]); {
		case kind == "BLOCKED":
			found = Promise{Blocked: true, Text: text}
		case found.Blocked:
		case kind == "DISPUTED":
			found = Promise{Disputed: true, Text: text}
		case found.Disputed:
		case kind == "NO_CHANGE":
			found = Promise{NoChange: true, Text: text}
		case found.NoChange:
		case kind == "FAILED":
			found = Promise{Failed: true, Text: text}
		case !found.Failed:
			found = Promise{Complete: true, Text: text}
		}
	}
	return found
}
