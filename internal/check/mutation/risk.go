package mutation

import (
	"fmt"
	"regexp"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

var hazards = []struct {
	what string
	sign *regexp.Regexp
}{
	{"access control or secrets", regexp.MustCompile(`(?i)authoris|authoriz|authent|permission|password|secret|credential|crypt|\btoken|\badmin`)},
	{"commands or queries", regexp.MustCompile(`(?i)\bexec|\beval\b|subprocess|\bsystem\(|\b(select|insert|update|delete)\b.*\b(from|into|set)\b|innerHTML`)},
	{"deleting data", regexp.MustCompile(`(?i)\brm -|removeall|rmtree|unlink|\bdrop (table|column)|\btruncate\b`)},
	{"concurrency", regexp.MustCompile(`(?i)mutex|\block\(|\bgo func|\bthread|atomic|\bchan\b`)},
	{"money", regexp.MustCompile(`(?i)price|amount|payment|invoice|refund|discount|\bcents\b|\btax\b`)},
}

var branching = regexp.MustCompile(`\b(if|elif|elsif|unless|for|while|case|catch|except|rescue)\b`)

// behaviourRisk puts a change of behaviour before every other hunk.
const behaviourRisk = 100

// weigh scores a hunk by what it touches, how much it replaces and how much it branches, and says why.
func weigh(h *hunk) (risk int, reason string) {
	switch h.class {
	case guard.Test:
		return 6, "Rewrites an existing test."
	case guard.TestConfig:
		return 8, "Changes how tests or lint run."
	case guard.Manifest:
		return 5, "Changes dependencies or the build."
	case guard.Source:
	default:
		return 1, "Changes configuration or data."
	}
	added := h.addedCode()
	words := added + code(h.Path, h.removed)
	branches := len(branching.FindAllString(added, 10))
	risk = behaviourRisk + 2*branches + min(len(h.added)/10, 5) + min(2*len(h.removed), 10)
	switch {
	case len(h.removed) == 0:
		reason = "Adds " + lines(len(h.added))
	case len(h.added) == 0:
		reason = "Removes " + lines(len(h.removed))
	default:
		reason = "Rewrites " + lines(len(h.removed))
	}
	if !h.behaviour {
		return 2, reason + " at " + quote(words) + "."
	}
	if branches > 0 {
		reason += " of branching code"
	}
	reason += " at " + quote(words)
	for _, hazard := range hazards {
		if hazard.sign.MatchString(words) {
			return risk + 10, reason + ", and seems to touch " + hazard.what + "."
		}
	}
	return risk, reason + "."
}

func lines(n int) string {
	if n == 1 {
		return "1 line"
	}
	return fmt.Sprintf("%d lines", n)
}

// quote gives the start of some code as a code span.
func quote(code string) string {
	line, _, _ := strings.Cut(code, "\n")
	if before, _, found := strings.Cut(line, "|"); found {
		line = before + "…" // a bar cannot stand in a code span
	}
	return "`" + cut.Truncate(escape.OneLine(strings.ReplaceAll(line, "`", "'")), 50) + "`"
}
