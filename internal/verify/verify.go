// Package verify gathers a story's evidence for a change that Ralph did not make. It commits nothing, and knows neither
// GitHub nor a run.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd"
	"ralph/internal/proc/mise"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/redact"
)

// probeTime takes the place of the default probe_timeout, since a person is waiting.
const probeTime = 30 * time.Second

// Options are a change, and the means to check it.
type Options struct {
	// Config is the base branch's.
	Config config.Config
	Repo   *git.Repo
	// Base is the merge base of the commit Head and the branch BaseName.
	BaseName, Base, Head string
	// Title says what kind of change it is. It reaches no prompt.
	Title string
	// Open returns a clean checkout.
	Open func(ctx context.Context, commit string) (*checkout.Checkout, error)
	// SaveCache lets Base write the caches that later checkouts start from.
	SaveCache bool
	Tools     mise.Provider
	Redactor  *redact.Redactor
	Events    event.Sink
	// Review is nil unless the reviewer and the tester are asked for.
	Review *Review
	// NoReview says why Review is nil although it was asked for.
	NoReview string
}

// StartError says why no evidence can be gathered, through no fault of the change.
type StartError struct{ Reason, Output string }

func (e *StartError) Error() string { return strings.TrimSpace(e.Reason + "\n\n" + e.Output) }

// verifier is the state of one call to Run.
type verifier struct {
	Options
	in     check.Input
	result record.Verification
}

// Run returns the evidence. A change that is at fault is a result, and no error.
func Run(ctx context.Context, opts Options) (*record.Verification, error) {
	began := time.Now()
	if opts.Config.Limits.ProbeTimeout == config.Default().Limits.ProbeTimeout {
		opts.Config.Limits.ProbeTimeout = probeTime
	}
	v := &verifier{Options: opts, result: record.Verification{BaseName: opts.BaseName, Base: opts.Base, Head: opts.Head, NoReview: opts.NoReview}}
	if err := v.compare(ctx); err != nil {
		return nil, err
	}
	head, err := v.open(ctx, opts.Head)
	if err != nil {
		return nil, err
	}
	defer head.Close()
	judges, err := v.newJudges(ctx, head)
	if err == nil {
		err = v.tryBase(ctx)
	}
	if err != nil {
		return nil, err
	}
	found, err := v.check(ctx, head)
	if err == nil && judges != nil {
		err = judges.judge(ctx, head, found)
	}
	v.result.Seconds = time.Since(began).Seconds()
	return &v.result, err
}

func (v *verifier) emit(e event.Event) {
	e.Time, e.Text = time.Now(), v.Redactor.String(e.Text)
	v.Events(e)
}

func (v *verifier) announce(step event.Step) {
	v.emit(event.Event{Kind: event.StepStarted, Step: step})
}

func (v *verifier) gateEnded(g record.Gate) { v.emit(event.Event{Kind: event.GateEnded, Gate: &g}) }

func (v *verifier) open(ctx context.Context, commit string) (*runner.Runner, error) {
	co, err := v.Open(ctx, commit)
	if err != nil {
		return nil, err
	}
	return runner.New(co, runner.Options{Config: v.Config, Repo: v.Repo, Tools: v.Tools, OnSetup: func() { v.announce(event.Setup) }}), nil
}

// compare reads the change and the base's plan.
func (v *verifier) compare(ctx context.Context) error {
	before, err := v.Repo.TreeOf(v.Base)
	if err != nil {
		return err
	}
	after, err := v.Repo.TreeOf(v.Head)
	if err != nil {
		return err
	}
	if before == after {
		return &StartError{Reason: fmt.Sprintf("There is no change to verify: the files are those of `%s`.", v.BaseName)}
	}
	plan := project.Resolve(v.Config, v.Repo.Tree(before))
	v.in = check.Input{
		Config: v.Config, Repo: v.Repo, Redactor: v.Redactor, Plan: plan, AllGates: true, Passed: &check.GateCache{}, Reports: &check.ReportCache{},
		Intent: check.Intent{Story: v.Title, Type: prd.Story{Title: v.Title}.ExpectedType(), ProofOptional: true},
	}
	if v.in.Type == prd.Refactor {
		v.in.Refactored = func(string, int) bool { return true }
	}
	v.in.Diff, err = check.Compare(ctx, v.Repo, guard.Rules{
		Config: v.Config.Guards, Gates: project.Commands(plan.Gates), Setup: plan.SetupScripts(), Format: v.Config.Format,
		Removes: guard.SpeaksOfRemoving(v.Title), Redactor: v.Redactor,
	}, before, after)
	return err
}

// tryBase finds out what is red or cannot run before the change.
func (v *verifier) tryBase(ctx context.Context) error {
	base, err := v.open(ctx, v.Base)
	if err != nil {
		return err
	}
	defer base.Close()
	v.announce(event.Baseline)
	found, err := base.TryPlan(ctx, v.in.Plan, v.in.Before, runner.Trial{Each: v.gateEnded, SetAside: true})
	for _, warning := range slices.Concat(v.in.Plan.Warnings, found.MissingTools) {
		v.emit(event.Event{Kind: event.Warning, Text: warning})
	}
	if failed, ok := errors.AsType[*gate.CommandError](err); ok {
		return &StartError{fmt.Sprintf("`%s` fails before the change. Correct it, or `setup` or `services` in `ralph.json`.", failed.Cmd), failed.Output}
	}
	if err != nil {
		return err
	}
	if len(found.Stuck) > 0 {
		g := found.Stuck[0]
		return &StartError{fmt.Sprintf("The gate `%s` cannot run, because %s. Provide that, or change `quality_gates` in `ralph.json`.", g.Name, g.Reason), g.Output}
	}
	v.in.Passed.Put(v.in.Before, found.Gates)
	v.in.Reports.Put(v.in.Before, found.Reports)
	v.in.Baseline = record.Baseline{
		Checked: true, Red: !gate.Green(found.Gates), SkippedSetup: found.SkippedSetup, Excused: record.ExcusedBy(found.Gates, true), Measured: found.Measured(),
	}
	for _, left := range found.LeftToCI {
		left.Reason, left.Output = v.Redactor.String(left.Reason), ""
		v.in.Baseline.LeftToCI = append(v.in.Baseline.LeftToCI, left)
	}
	if v.SaveCache {
		if err := base.SaveCache(ctx); err != nil {
			v.emit(event.Event{Kind: event.Warning, Text: err.Error()})
		}
	}
	return nil
}

var steps = map[check.Step]event.Step{check.StepGates: event.Final, check.StepProof: event.Proof, check.StepProbe: event.Probe}

// check runs a story's checks on the head. After a failure, it still gives what needs no gate.
func (v *verifier) check(ctx context.Context, head *runner.Runner) (check.Evidence, error) {
	v.in.Plan = v.in.Plan.Extend(v.Config, v.Repo.Tree(v.in.After))
	in := v.in
	in.Runner, in.OnGate, in.OnStep = head, v.gateEnded, func(step check.Step) { v.announce(steps[step]) }
	found, err := check.Run(ctx, in, check.Describe()...)
	if failed, ok := errors.AsType[*check.Failure](err); ok {
		v.result.Failure, v.result.Output = v.Redactor.String(failed.Reason), v.Redactor.String(failed.Output)
		gates := found.Gates
		in.Notes = found.Notes
		found, err = check.Run(ctx, in, check.WithoutGates()...)
		found.Gates = gates
	}
	// Without a story to say what was meant, a change that leaves the source alone owes no proof.
	if !found.ChangesSource {
		found.Type = prd.Chore
	}
	if len(found.Gates) == 0 {
		// The report's first line says that nothing ran.
		found.Proof, found.Unmeasured = "", nil
	}
	v.result.Result, v.result.Reading, v.result.Baseline = found.Result(), found.Reading, v.in.Baseline
	v.result.Commit = v.Head
	v.result.Baseline.EndExcuses(found.Gates)
	return found, err
}
