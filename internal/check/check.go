// Package check finds out whether a change is sound. It takes two trees and a checkout, and knows nothing of runs,
// stories or agents.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/proof"
	"ralph/internal/check/results"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

// Check examines a change. It adds what it finds to the job's evidence, and returns a *Failure if the change is unsound.
type Check func(context.Context, *Job) error

// All returns the checks of a change, in order. Each may rely on those before it having passed.
func All() []Check {
	return []Check{guards, gates, keepGreenTests, holdAcceptance, readParent, followMoves, proveTests, requireProof, holdOldTests, listUnrun, findSigns, noteBinaries}
}

// GatesOnly returns the checks of a change that needs no evidence but its gates and the acceptance tests that exist.
func GatesOnly() []Check { return []Check{gates, keepGreenTests, holdAcceptance} }

// Final returns the checks of a branch whose commits have each been through All. With several, the branch as a whole is
// held to its base's tests too.
func Final(severalCommits bool) []Check {
	if severalCommits {
		return []Check{gates, keepGreenTests, holdAcceptance, readParent, holdOldTests, listUnrun, findSigns, probe}
	}
	return []Check{gates, keepGreenTests, holdAcceptance, listUnrun, findSigns, probe}
}

// WithoutGates returns the part of Final that needs no Runner.
func WithoutGates() []Check { return []Check{findSigns, probe} }

// Diff is the change from the tree Before to the tree After, and what the guards found in it.
type Diff struct {
	Before, After string
	Changes       []git.Change
	guard.Report
}

// Compare returns the change between two trees, held to the rules.
func Compare(ctx context.Context, repo *git.Repo, rules guard.Rules, before, after string) (d Diff, err error) {
	d.Before, d.After = before, after
	if d.Changes, err = repo.Changes(ctx, before, after); err != nil {
		return d, err
	}
	if d.Report, err = rules.Check(repo.Tree(before), repo.Tree(after), d.Changes); err != nil {
		return d, fmt.Errorf("checking the change: %w", err)
	}
	return d, nil
}

// Paths returns the files that changes touch, under their old and new names.
func Paths(changes []git.Change) (names []string) {
	for _, c := range changes {
		names = append(names, slices.Compact([]string{c.OldPath, c.Path})...)
	}
	return names
}

// Step names a slow part of the checks, for showing progress.
type Step string

// The steps that are announced.
const (
	StepGates Step = "gates"
	StepProof Step = "proof"
	StepProbe Step = "probe"
)

// Intent is what a change is meant to do.
type Intent struct {
	// Story is the text that asks for it, and Type the kind of work; empty means a feature.
	Story string
	Type  prd.Type
	// KeepsBehaviour fails a change on which an old test fails.
	KeepsBehaviour bool
	// ProofOptional exempts the change from `proof: require`.
	ProofOptional bool
	// Refactored reports the lines that are meant to do what they did. It may be nil.
	Refactored func(path string, line int) bool
}

// Input is a change and the means to check it.
type Input struct {
	Diff
	Config   config.Config
	Repo     *git.Repo
	Redactor *redact.Redactor
	// Runner holds After, and nothing has run in it since it was opened, restored or given a snapshot.
	Runner *runner.Runner
	// Plan has the setup and the gates. Baseline says which of them cannot run here; it may be empty.
	Plan     project.Plan
	Baseline record.Baseline
	// AllGates runs every gate, and not only those that the change affects.
	AllGates bool
	Intent
	// Acceptance has the tests that the change must pass besides the gates.
	Acceptance Acceptance
	// Owned reports the files that Ralph itself writes. It may be nil.
	Owned func(path string) bool
	// Passed spares the gates that have passed on the same tree, and Reports a run of them on Before. Either may be nil.
	Passed  *GateCache
	Reports *ReportCache
	// Amend offers a tree with what setup or a gate rewrote, such as a lock file, in place of After. It makes Runner hold
	// as much of that tree as it accepts, and returns the change as it then is. When it is nil, the change stays as given.
	Amend func(ctx context.Context, tree string) (Diff, error)
	// OnStep and OnGate report progress. Either may be nil.
	OnStep func(Step)
	OnGate func(record.Gate)
}

// Evidence is what the checks found.
type Evidence struct {
	Gates []record.Gate
	// Images are those that the gates saved; nil when their results came from Input.Passed.
	Images []Image
	// Passing are all the tests that passed.
	Passing []results.Test
	// ChangesSource is set when source changed, other than its comments and the tests inside it.
	ChangesSource bool
	// OnlyTests is set when nothing else changed. The rest are described in package record.
	OnlyTests  bool
	Type       prd.Type
	Proof      record.Proof
	Tests      []record.Test
	Unrun      []record.Hunk
	Unmeasured []string
	Notes      []record.Note
	Reading    record.Reading
}

// Job is one call of Run, as its checks see it.
type Job struct {
	Input
	Evidence Evidence
	// trials runs the test gates on other trees. It is nil until the gates have run.
	trials *proof.Trials
	// reports are what each test did on After.
	reports runner.Reports
	// edits and patchText are kept for the trees editsOf and patchOf.
	edits                       []guard.TestEdit
	editsOf, patchText, patchOf string
}

// Run applies checks in order until one fails, and returns the evidence so far. The error is a *Failure when the
// change is at fault. Afterwards the runner holds the change again.
func Run(ctx context.Context, in Input, checks ...Check) (_ Evidence, err error) {
	j := &Job{Input: in, Evidence: Evidence{Notes: slices.Clone(in.Notes)}}
	for _, check := range checks {
		if err = check(ctx, j); err != nil {
			break
		}
	}
	if j.trials != nil {
		if restoreErr := j.trials.Restore(ctx); restoreErr != nil {
			if _, unsound := errors.AsType[*Failure](err); unsound {
				// The checkout is in no state for anyone to act on the failure.
				err = nil
			}
			err = errors.Join(err, restoreErr)
		}
	}
	j.redact()
	return j.Evidence, err
}

// redact takes secrets out of the source that the evidence quotes.
func (j *Job) redact() {
	for i, n := range j.Evidence.Notes {
		j.Evidence.Notes[i].Detail = j.Redactor.String(n.Detail)
	}
	for _, hunks := range [][]record.Hunk{j.Evidence.Unrun, j.Evidence.Reading.Hunks} {
		for i, h := range hunks {
			hunks[i].Reason = j.Redactor.String(h.Reason)
		}
	}
}

func (j *Job) announce(step Step) {
	if j.OnStep != nil {
		j.OnStep(step)
	}
}

// changesOf returns the changes to files of one class.
func (j *Job) changesOf(class guard.Class) []git.Change {
	return slices.DeleteFunc(slices.Clone(j.Changes), func(c git.Change) bool { return guard.Classify(j.Config.Guards, c.Path) != class })
}

// sourceChanges returns the changes to source, other than to the tests inside it.
func (j *Job) sourceChanges() []git.Change {
	onlyTests := map[string]bool{}
	for _, e := range j.testEdits() {
		onlyTests[e.Path] = e.Inline != nil && !e.Inline.CodeChanged
	}
	return slices.DeleteFunc(j.changesOf(guard.Source), func(c git.Change) bool { return onlyTests[c.Path] })
}

// guards fails a change in which Compare found violations.
func guards(_ context.Context, j *Job) error { return violationFailure(j.Violations) }
