// Package mutation decides where a reviewer should look first, partly by breaking changed lines to see whether a test notices.
package mutation

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"ralph/internal/check/guard"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/record"
)

const (
	// A reading order is a few hunks, and more only for those that no test notices.
	shown          = 5
	shownUnnoticed = 15
)

// Outcome is what the tests made of a mutant.
type Outcome int

// The outcomes. Broken means that the code did not build, which says nothing about the tests.
const (
	Broken Outcome = iota
	Green
	Red
)

// Input is a change and the means to test it.
type Input struct {
	// Patch is the whole change, with no lines of context; Head has the files after it.
	Patch  string
	Head   fs.FS
	Guards config.Guards
	// Owned reports the files that Ralph itself writes. It may be nil.
	Owned func(path string) bool
	// Coverage is empty when it was not measured. Every line is then taken to run.
	Coverage results.Coverage
	// Refactored reports the lines that are meant to change no behaviour: they are neither broken nor listed as unrun. It
	// may be nil.
	Refactored func(path string, line int) bool
	// Budget bounds the trying, and is zero to try nothing. GateTime is how long one run of the gates took.
	Budget, GateTime time.Duration
	// Try runs the tests on a mutant. It is nil when no gate runs tests.
	Try func(context.Context, Mutant) (Outcome, error)
}

// Run probes the change, and returns the reading order.
func Run(ctx context.Context, in Input) (record.Reading, error) {
	hunks, reading := split(in)
	list := candidates(hunks)
	reading.Candidates = len(list)
	switch {
	case len(list) == 0:
	case in.Budget == 0:
		reading.Skipped = "`probe_timeout` is 0"
	case in.Try == nil:
		reading.Skipped = "no gate runs tests"
	case in.GateTime > in.Budget:
		reading.Skipped = fmt.Sprintf("one run of the gates takes longer than `probe_timeout` (%.0f s)", in.Budget.Seconds())
	default:
		if err := probe(ctx, in, list); err != nil {
			return reading, err
		}
	}
	for _, c := range list {
		c.report(&reading)
	}
	for _, h := range hunks {
		if n := len(h.unrun()); n > 0 {
			h.Reason += " No test runs " + lines(n) + " of it."
		}
	}
	reading.Hunks = choose(hunks)
	return reading, nil
}

// choose returns the hunks that no test notices, and then the first of the rest.
func choose(hunks []*hunk) (order []record.Hunk) {
	for _, unnoticed := range []bool{true, false} {
		for _, h := range hunks {
			room := len(order) < shown || unnoticed && len(order) < shownUnnoticed
			// Outside source code the reason is the same for the whole file, so it is given once.
			if room && h.Unnoticed == unnoticed && (h.class == guard.Source || !slices.ContainsFunc(order, func(o record.Hunk) bool { return o.Path == h.Path })) {
				order = append(order, h.Hunk)
			}
		}
	}
	return order
}
