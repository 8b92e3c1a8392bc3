package review

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/proof"
	"ralph/internal/check/results"
	"ralph/internal/record"
)

var testReference = regexp.MustCompile("(?i)(?:^|[^\\w./-])test: ?[`'\"]?")

// citedTest returns the name of a passing test that evidence cites, and whether Ralph saw it able to fail. Of several
// it prefers one that can. The name is "" when none resolves.
func citedTest(req Request, evidence string) (name string, canFail bool) {
	evidence = evidence[:min(len(evidence), maxEvidence)]
	for _, match := range testReference.FindAllStringIndex(evidence, maxCitations) {
		named := testsStarting(req.Passing, evidence[match[1]:])
		if len(named) == 0 {
			continue
		}
		// A name that several tests share counts only if each of them can fail.
		all := !slices.ContainsFunc(named, func(t results.Test) bool {
			return !slices.ContainsFunc(req.Tests, func(own record.Test) bool { return own.Name == t.Name && own.File == t.File && own.Fails != "" })
		})
		if all {
			return named[0].Name, true
		}
		if name == "" {
			name = named[0].Name
		}
	}
	return name, false
}

// testsStarting returns the tests with the longest name, whole or without its groups, that starts the text.
func testsStarting(tests []results.Test, text string) (found []results.Test) {
	longest := 0
	for _, t := range tests {
		for _, name := range slices.Compact([]string{t.Name, proof.ShortName(t.Name)}) {
			rest, starts := strings.CutPrefix(text, name)
			if rest = strings.TrimLeft(rest, ".:"); !starts || name == "" || len(name) < longest || rest != "" && strings.IndexByte(delimiters+")]", rest[0]) < 0 {
				continue
			}
			if len(name) > longest {
				found, longest = nil, len(name)
			}
			found = append(found, t)
		}
	}
	return found
}
