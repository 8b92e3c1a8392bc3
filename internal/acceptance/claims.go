package acceptance

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/prd/criterion"
	"ralph/internal/record"
)

// claim is a tester's word that a test checks a criterion.
type claim struct{ criterion, file, name string }

type claims []claim

var claimsStart = regexp.MustCompile(`\{\s*"tests"\s*:`)

// readClaims reads the last list of tests in a final message. Without one, no test counts for a criterion.
func readClaims(message string, criteria []string) (found claims) {
	starts := claimsStart.FindAllStringIndex(message, -1)
	if len(starts) == 0 {
		return nil
	}
	var said struct {
		Tests []struct {
			Criterion json.Number `json:"criterion"`
			File      string      `json:"file"`
			Name      string      `json:"name"`
		} `json:"tests"`
	}
	if json.NewDecoder(strings.NewReader(message[starts[len(starts)-1][0]:])).Decode(&said) != nil {
		return nil
	}
	for _, t := range said.Tests {
		if n, _ := strconv.Atoi(t.Criterion.String()); n >= 1 && n <= len(criteria) && !criterion.IsProcess(criteria[n-1]) {
			found = append(found, claim{criteria[n-1], path.Clean(t.File), t.Name})
		}
	}
	return found
}

// name reports whether a claim is about a file.
func (cs claims) name(file string) bool {
	return slices.ContainsFunc(cs, func(c claim) bool { return c.file == file })
}

func (cs claims) rename(from, to string) {
	for i := range cs {
		if cs[i].file == from {
			cs[i].file = to
		}
	}
}

// criteriaOf returns the criteria that a test is said to check. One that no claim names has those of its file, if it
// stands for the whole file or the file is about one criterion.
func (cs claims) criteriaOf(t record.Test) []string {
	var named, ofFile []string
	for _, c := range cs {
		if c.file == t.File && !slices.Contains(ofFile, c.criterion) {
			ofFile = append(ofFile, c.criterion)
		}
		if c.file == t.File && !slices.Contains(named, c.criterion) && guard.MentionsName(t.Name, c.name) {
			named = append(named, c.criterion)
		}
	}
	if len(named) == 0 && (t.Name == t.File || len(ofFile) == 1) {
		return ofFile
	}
	return named
}
