package proof

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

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
	// gateOf has, for each test file, the first gate that ran it. red has the gates in which a test failed or did not build.
	gateOf  map[string]string
	red     map[string]bool
	unbuilt bool
}

// NewSuite merges the gates' reports. Of two results for one test, a failure counts most and a skip least.
func NewSuite(gates []config.Gate, reports runner.Reports) Suite {
	s := Suite{Coverage: results.Coverage{}, index: map[results.ID]int{}, gateOf: map[string]string{}, red: map[string]bool{}}
	for _, g := range gates {
		report := reports[g.Name]
		if report == nil {
			continue
		}
		if len(report.Unbuilt) > 0 {
			s.unbuilt, s.red[g.Name] = true, true
		}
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
	s.red[gate] = s.red[gate] || test.Status == results.Failed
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
	return slices.ContainsFunc(files, func(file string) bool { return file == "" && s.knowsGate(g) || s.gateOf[file] == g.Name })
}

func (s Suite) knowsGate(g config.Gate) bool {
	_, measured := s.red[g.Name]
	return measured
}

// missingName matches what a language without a compiler says in place of a build failure.
var missingName = regexp.MustCompile(`is not a (function|constructor)|is not defined|has no attribute|does not have the attribute|` +
	`\b(ImportError|ModuleNotFoundError|NameError)\b|Cannot find (module|package)|does not provide an export`)

// failing returns those of some tests that failed here for more than a missing name, with their messages.
func (s Suite) failing(tests []results.Test) (failed []results.Test) {
	for _, test := range tests {
		if s.Has(test, results.Failed) {
			if result := s.Tests[s.index[test.ID()]]; !missingName.MatchString(result.Message) {
				failed = append(failed, result)
			}
		}
	}
	return failed
}

// near returns the test files that an edit can affect: its own file, or for a fixture or a helper those under the
// nearest directory above it that has any.
func (s Suite) near(e guard.TestEdit) (files []string) {
	if e.HoldsTests {
		return slices.DeleteFunc(slices.Compact([]string{e.OldPath, e.Path}), func(file string) bool { return !s.RunsFile(file) })
	}
	for dir := e.Path; dir != "." && len(files) == 0; {
		dir = path.Dir(dir)
		for file := range s.gateOf {
			if dir == "." || strings.HasPrefix(file, dir+"/") {
				files = append(files, file)
			}
		}
	}
	slices.Sort(files)
	return files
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
