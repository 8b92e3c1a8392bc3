// Package mutation decides where a reviewer should look first, partly by breaking changed lines to see whether a test notices.
package mutation

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

const (
	// A reading order is a few hunks, and more only for those that no test notices.
	shown          = 5
	shownUnnoticed = 15
	// minTrialTime is the shortest time after which a broken hunk counts as having hung the tests.
	minTrialTime = 20 * time.Second
)

// Outcome is what the gates made of a broken hunk.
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
	// Budget bounds the trying, and is zero to try nothing. GateTime is how long one run of the gates took.
	Budget, GateTime time.Duration
	// Try runs the gates with one file replaced. It is nil when no gate runs tests.
	Try func(context.Context, git.Edit) (Outcome, error)
}

// Run returns the reading order.
func Run(ctx context.Context, in Input) (record.Reading, error) {
	hunks, reading := split(in)
	slices.SortStableFunc(hunks, func(a, b *hunk) int { return cmp.Compare(b.risk, a.risk) })
	candidates := slices.DeleteFunc(slices.Clone(hunks), func(h *hunk) bool { return !h.source })
	reading.Candidates = len(candidates)
	switch {
	case len(candidates) == 0:
	case in.Budget == 0:
		reading.Skipped = "`probe_timeout` is 0"
	case in.Try == nil:
		reading.Skipped = "no gate runs tests"
	case in.GateTime > in.Budget:
		reading.Skipped = fmt.Sprintf("one run of the gates takes longer than `probe_timeout` (%.0f s)", in.Budget.Seconds())
	default:
		if err := tryAll(ctx, in, candidates, &reading); err != nil {
			return reading, err
		}
	}
	reading.Hunks = choose(hunks)
	return reading, nil
}

// choose returns the hunks that no test notices, and then the riskiest of the rest.
func choose(hunks []*hunk) (order []record.Hunk) {
	for _, unnoticed := range []bool{true, false} {
		for _, h := range hunks {
			room := len(order) < shown || unnoticed && len(order) < shownUnnoticed
			// Outside source code the reason is the same for the whole file, so it is given once.
			if room && h.Unnoticed == unnoticed && (h.source || !slices.ContainsFunc(order, func(o record.Hunk) bool { return o.Path == h.Path })) {
				order = append(order, h.Hunk)
			}
		}
	}
	return order
}

func tryAll(ctx context.Context, in Input, hunks []*hunk, reading *record.Reading) error {
	budget, cancel := context.WithTimeout(ctx, in.Budget)
	defer cancel()
	for _, h := range hunks {
		content, err := fs.ReadFile(in.Head, h.Path)
		if err != nil {
			continue // too large to edit
		}
		outcome, how, err := tryHunk(budget, in, h, string(content))
		if budget.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		reading.Tried++
		switch outcome {
		case Red:
			reading.Noticed++
			h.Reason += " A test notices if it breaks."
		case Green:
			h.Unnoticed, h.Reason = true, fmt.Sprintf("The gates stay green with %s.", how)
		case Broken:
			h.Reason += " Breaking it only stopped the build, so it may be untested."
		}
	}
	return context.Cause(ctx)
}

// tryHunk breaks a hunk in one way after another, until one builds.
func tryHunk(ctx context.Context, in Input, h *hunk, content string) (outcome Outcome, how string, err error) {
	for _, m := range mutants(h, content) {
		trial, cancel := context.WithTimeout(ctx, max(minTrialTime, 5*in.GateTime))
		outcome, err = in.Try(trial, git.Edit{Path: h.Path, Mode: h.mode, Content: []byte(m.content)})
		hung := trial.Err() != nil && ctx.Err() == nil
		cancel()
		if hung {
			return Red, m.how, nil
		}
		if err != nil || outcome != Broken {
			return outcome, m.how, err
		}
	}
	return Broken, "", nil
}
