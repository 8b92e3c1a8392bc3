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
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

// Check examines a change. It adds what it finds to the job's evidence, and returns a *Failure if the change is unsound.
type Check func(context.Context, *Job) error

// All returns the checks of a change, in order. Each may rely on those before it having passed.
func All() []Check {
	return []Check{guards, Gates, proveTests, compareExpectations, followMoves, requireProof}
}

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
)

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
	// ProofOptional exempts the change from `proof: require`.
	ProofOptional bool
	// Passed spares the gates that have passed on the same tree. It may be nil.
	Passed *GateCache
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
	Proof  record.Proof
	Notes  []record.Note
}

// Job is one call of Run, as its checks see it.
type Job struct {
	Input
	Evidence Evidence
	// trials runs the test gates on other trees. It is nil until Gates has passed.
	trials *proof.Trials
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
	return j.Evidence, err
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

// guards fails a change in which Compare found violations.
func guards(_ context.Context, j *Job) error { return violationFailure(j.Violations) }
