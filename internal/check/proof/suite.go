package proof

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/guard"
	"ralph/internal/check/results"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/record"
)

// maxNamed bounds the tests that a note or a proof names.
const maxNamed = 50

// Suite is what the tests of several gates did on one tree. Its zero value has no tests.
type Suite struct {
	Tests    []results.Test
	Coverage results.Coverage
	index    map[results.ID]int
	// gateOf has, for each test file, the first gate that ran it.
	gateOf map[string]string
	// gates are those that gave a result, and languages the extensions of their test files.
	gates, languages map[string]bool
	unbuilt          bool
}

// NewSuite merges the gates' reports. Of two results for one test, a failure counts most and a skip least.
func NewSuite(gates []config.Gate, reports runner.Reports) Suite {
	s := Suite{Coverage: results.Coverage{}, index: map[results.ID]int{}, gateOf: map[string]string{}, gates: map[string]bool{}, languages: map[string]bool{}}
	for _, g := range gates {
		report := reports[g.Name]
		if report == nil {
			continue
		}
		s.unbuilt = s.unbuilt || len(report.Unbuilt) > 0
		for _, test := range report.Tests {
			s.add(g.Name, test)
		}
		for file, lines := range report.Coverage {
			if other, twice := s.Coverage[file]; twice {
				lines = merged(lines, other)
			}
			s.Coverage[file] = lines
		}
	}
	return s
}

func (s *Suite) add(gate string, test results.Test) {
	if _, known := s.gateOf[test.File]; !known && test.Status != results.Skipped {
		s.gateOf[test.File] = gate
	}
	s.gates[gate], s.languages[path.Ext(test.File)] = true, true
	switch at, seen := s.index[test.ID()]; {
	case !seen:
		s.index[test.ID()], s.Tests = len(s.Tests), append(s.Tests, test)
	case test.Status == results.Failed || s.Tests[at].Status == results.Skipped:
		s.Tests[at] = test
	}
}

func merged(a, b results.FileCoverage) results.FileCoverage {
	both := results.FileCoverage{Run: union(a.Run, b.Run)}
	both.NotRun = slices.DeleteFunc(union(a.NotRun, b.NotRun), func(line int) bool {
		_, ran := slices.BinarySearch(both.Run, line)
		return ran
	})
	if a.TestFiles != nil && b.TestFiles != nil {
		both.TestFiles = union(a.TestFiles, b.TestFiles)
	}
	return both
}

func union[T int | string](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Measured reports whether any test's result is known.
func (s Suite) Measured() bool { return len(s.Tests) > 0 }

// Has reports whether a test ended with that status.
func (s Suite) Has(test results.Test, status results.Status) bool {
	at, ok := s.index[test.ID()]
	return ok && s.Tests[at].Status == status
}

func (s Suite) knows(test results.Test) bool {
	_, ok := s.index[test.ID()]
	return ok
}

// Where returns the tests that pick accepts.
func (s Suite) Where(pick func(results.Test) bool) []results.Test {
	return slices.DeleteFunc(slices.Clone(s.Tests), func(t results.Test) bool { return !pick(t) })
}

// RunsFile reports whether a test of that file ran.
func (s Suite) RunsFile(file string) bool { return s.gateOf[file] != "" }

// runs reports whether a gate is needed for the tests in some files, or for any test when files is nil.
func (s Suite) runs(g config.Gate, files []string) bool {
	if files == nil {
		files = slices.Collect(maps.Keys(s.gateOf))
	}
	return slices.ContainsFunc(files, func(file string) bool { return file == "" && s.gates[g.Name] || s.gateOf[file] == g.Name })
}

// missingName matches what a language without a compiler says in place of a build failure. wrongValue matches the same
// words where a value, and not a name, is at fault.
var (
	missingName = regexp.MustCompile(`is not a (function|constructor)|is not defined|has no attribute|does not have the attribute|` +
		`\b(ImportError|ModuleNotFoundError|NameError)\b|Cannot find (module|package)|does not provide an export`)
	wrongValue = regexp.MustCompile(`'(NoneType|[a-z]+)' object has no attribute|` +
		`\.(map|filter|forEach|reduce|find|includes|join|split|slice|trim|replace|push|then|toFixed|startsWith) is not a function`)
)

func lacksName(message string) bool {
	return missingName.MatchString(message) && !wrongValue.MatchString(message)
}

// failing returns those of some tests that failed here for more than a missing name, with their messages.
func (s Suite) failing(tests []results.Test) (failed []results.Test) {
	for _, test := range tests {
		if s.Has(test, results.Failed) {
			if result := s.Tests[s.index[test.ID()]]; !lacksName(result.Message) {
				failed = append(failed, result)
			}
		}
	}
	return failed
}

// near returns the test files that edits can affect: an edit's own file, or for a fixture or a helper those under the
// nearest directory above it that has any.
func (s Suite) near(edits []guard.TestEdit) []string {
	holdsTests, dirs, files := map[string]bool{}, map[string]bool{}, []string{}
	for file := range s.gateOf {
		for _, dir := range filetree.Ancestors(file) {
			holdsTests[dir] = true
		}
	}
	for _, e := range edits {
		if e.HoldsTests {
			files = append(files, e.OldPath, e.Path)
			continue
		}
		dir := path.Dir(e.Path)
		for dir != "." && !holdsTests[dir] {
			dir = path.Dir(dir)
		}
		dirs[dir] = true
	}
	for file := range s.gateOf {
		if dirs["."] || slices.ContainsFunc(filetree.Ancestors(file), func(dir string) bool { return dirs[dir] }) {
			files = append(files, file)
		}
	}
	return slices.DeleteFunc(union(files, nil), func(file string) bool { return !s.RunsFile(file) })
}

// groupsOf returns those of some tests that have a subtest among members.
func groupsOf(members, tests []results.Test) []results.Test {
	groups := map[results.ID]bool{}
	for _, m := range members {
		for i := range m.Name {
			if m.Name[i] == '/' || strings.HasPrefix(m.Name[i:], " > ") {
				groups[results.ID{File: m.File, Name: m.Name[:i]}] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(tests), func(t results.Test) bool { return !groups[t.ID()] })
}

func filesOf(tests []results.Test) (files []string) {
	for _, t := range tests {
		files = append(files, t.File)
	}
	return union(files, nil)
}

func without(tests, others []results.Test) []results.Test {
	drop := map[results.ID]bool{}
	for _, t := range others {
		drop[t.ID()] = true
	}
	return slices.DeleteFunc(slices.Clone(tests), func(t results.Test) bool { return drop[t.ID()] })
}

// Named returns the first of some tests as the record keeps them.
func Named(tests []results.Test) (named []record.Test) {
	for _, t := range tests[:min(len(tests), maxNamed)] {
		named = append(named, record.Test{Name: t.Name, File: t.File, Message: t.Message})
	}
	return named
}
