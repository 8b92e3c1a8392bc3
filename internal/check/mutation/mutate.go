package mutation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// mutant is a file with one hunk broken.
type mutant struct{ content, how string }

var opposites = map[string]string{
	"===": "!==", "!==": "===", "==": "!=", "!=": "==", "<=": ">", ">=": "<", "<": ">=", ">": "<=",
	"-eq": "-ne", "-ne": "-eq", "-lt": "-ge", "-ge": "-lt", "-gt": "-le", "-le": "-gt",
	"true": "false", "false": "true", "True": "False", "False": "True", "+": "-", "-": "+", "*": "+",
}

// mutations find, in their first group, something to change. The likeliest to alter behaviour come first.
var mutations = []*regexp.Regexp{
	regexp.MustCompile(`[^=!<>](===|!==|==|!=|<=|>=)[^=>]`),
	regexp.MustCompile(`\s(-eq|-ne|-lt|-ge|-gt|-le)\s`),
	regexp.MustCompile(`\b(?:if|elif|while|for|return)\b.*\s([<>])\s`),
	regexp.MustCompile(`\b(true|false|True|False)\b`),
	regexp.MustCompile(`[\w)]\s([+*-])\s[\w($]`),
	regexp.MustCompile(`[^\w.$&{](\d{1,9})\b[^.>]`),
}

var (
	stringOrComment = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\s(?://|#\s).*`)
	stringConstant  = regexp.MustCompile(`["']([A-Za-z][^"'\\]*)["']`)
)

const maxMutants = 4

// mutants returns ways to break a hunk: undoing it first if it replaced something, and last if it is new.
func mutants(h *hunk, content string) []mutant {
	file := strings.SplitAfter(content, "\n")
	if h.at+len(h.added) > len(file) {
		return nil
	}
	with := func(lines []string) string {
		return strings.Join(slices.Concat(file[:h.at], lines, file[h.at+len(h.added):]), "")
	}
	var list []mutant
	live := liveLines(h.Path, h.added)
	for i, pattern := range append(slices.Clip(mutations), stringConstant) {
		for n, line := range h.added {
			if !live[n] || len(list) == maxMutants-1 {
				continue
			}
			changed, how := mutate(line, pattern, i < len(mutations))
			if changed == "" {
				continue
			}
			list = append(list, mutant{with(slices.Replace(slices.Clone(h.added), n, n+1, changed)), fmt.Sprintf("%s on line %d", how, h.at+n+1)})
			break
		}
	}
	if len(h.removed) > 0 {
		return append([]mutant{{with(h.removed), "this change undone"}}, list...)
	}
	return append(list, mutant{with(nil), "these lines removed"})
}

// mutate changes the first match of pattern in a line, or returns "". With inCode, strings and comments do not count.
func mutate(line string, pattern *regexp.Regexp, inCode bool) (changed, how string) {
	searched := line
	if inCode {
		searched = stringOrComment.ReplaceAllStringFunc(line, func(s string) string { return strings.Repeat("_", len(s)) })
	}
	match := pattern.FindStringSubmatchIndex(searched + "\n")
	if match == nil {
		return "", ""
	}
	was := line[match[2]:match[3]]
	now := opposites[was]
	if n, err := strconv.Atoi(was); err == nil {
		now = strconv.Itoa(n + 1)
	}
	if !inCode {
		return line[:match[2]] + "X" + line[match[2]:], "a changed string"
	}
	return line[:match[2]] + now + line[match[3]:], fmt.Sprintf("`%s` changed to `%s`", was, now)
}
