// Package results reads what each test did, and which lines ran, from an unmodified test command.
package results

import "slices"

// Status is what a test did.
type Status int

// The statuses of a test.
const (
	Passed Status = iota
	Failed
	Skipped
)

// Test is one test's result.
type Test struct {
	// Name is what the runner calls the test, with the groups around it. File is the path, from the repository's root, of
	// the file that declares it, or "" when that is not known. Together they identify it in every run of the same files.
	Name, File string
	Status     Status
	// Message is the start of a failure's text, with the expected and the actual value where the runner gives them.
	Message string
}

// ID identifies a test within a gate.
type ID struct{ File, Name string }

// ID returns the test's identity.
func (t Test) ID() ID { return ID{t.File, t.Name} }

// Report is what one run of a gate showed. A nil one means that the gate could not be measured.
type Report struct {
	Tests []Test
	// Unbuilt are the test files or packages that did not compile or load, or whose process ended before its tests did.
	Unbuilt []string
	// Coverage is empty when it was not asked for, or could not be measured.
	Coverage Coverage
}

// With returns the tests that have a status.
func (r *Report) With(status Status) []Test {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Tests), func(t Test) bool { return t.Status != status })
}

// Coverage has the source files that were measured, by their path from the repository's root.
type Coverage map[string]FileCoverage

// FileCoverage says which lines of a file ran. A line in neither list holds no code, or was not measured.
type FileCoverage struct {
	// Run and NotRun are sorted, and count from 1.
	Run, NotRun []int
	// TestFiles are the test files whose tests run this file's code; nil when that is not known.
	TestFiles []string
}

// Request says what to measure.
type Request struct {
	Coverage bool
	// Only are the files whose tests are wanted; nil wants all. A runner that cannot select runs more, and never fewer.
	Only []string
}
