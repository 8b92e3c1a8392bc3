// Package acceptance is the independent tester: a fresh session writes tests from a story's criteria, without having seen
// the implementer's, and Ralph runs them. It changes nothing but the checkout that it is given.
package acceptance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"ralph/internal/agent"
	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/check/proof"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/prd/criterion"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// maxProblem bounds the words of a session or a command in a Problem.
const maxProblem = 300

// Tester writes acceptance tests. It is safe for concurrent use.
type Tester struct{ agent.Agent }

// Enabled reports whether cfg asks for a tester. A shell command may not know the role, so it has to be asked for outright.
func Enabled(host agent.Host, cfg config.Config) bool {
	if cfg.Acceptance.Enabled != nil || !cfg.Review.Enabled {
		return cfg.Review.Enabled && *cfg.Acceptance.Enabled
	}
	a, _ := host.New(cfg.Acceptance.Agent) // New reports one that cannot be made
	return !agent.IsShellCommand(a)
}

// New returns the tester that cfg asks for, or nil when there is to be none. It checks that the tester can run, which
// spends nothing.
func New(ctx context.Context, host agent.Host, cfg config.Config, site proc.Site) (*Tester, error) {
	if !Enabled(host, cfg) {
		return nil, nil
	}
	a, err := host.New(cfg.Acceptance.Agent)
	if err == nil && !slices.Contains(cfg.Review.Reviewers, cfg.Acceptance.Agent) {
		err = a.Check(ctx, site)
	}
	if err != nil {
		return nil, fmt.Errorf("checking the independent tester (`acceptance` in ralph.json): %w", err)
	}
	return &Tester{a}, nil
}

// Request is a change whose checks have passed.
type Request struct {
	// Input has the tester's own checkout as its Runner, at the commit Session.Base.
	check.Input
	Found check.Evidence
	Story prd.Story
	// Project is the PRD's description, and Conventions are the repository's AGENTS.md files.
	Project, Conventions, Hint string
	// Session lacks its Role, Prompt and Site.
	Session agent.Session
	// Run calls the agent, and accounts for what it spends.
	Run func(call func() (record.Spend, error)) error
}

// Result is the tester's work. No file has a place in the record yet.
type Result struct {
	*record.Acceptance
	// Objects has each file's content, by its path.
	Objects map[string]string
}

func problem(text string) Result { return Result{Acceptance: &record.Acceptance{Problem: text}} }

// Wanted reports whether a change has anything for a tester: source that changed, and a criterion about what it does.
func Wanted(story prd.Story, found check.Evidence) bool {
	return found.ChangesSource && slices.ContainsFunc(criterion.ToJudge(story), func(c string) bool { return !criterion.IsProcess(c) })
}

// Test has tests written, and runs them. What goes wrong with the session or its tests is the result's Problem; the
// error is agent.ErrOutOfBudget, or that of the agent, ctx, Run or the machine.
func (t *Tester) Test(ctx context.Context, req Request) (Result, error) {
	req.Story.Criteria = criterion.ToJudge(req.Story)
	result, err := t.test(ctx, req)
	if failed, ok := errors.AsType[*check.Failure](check.CommandFailure(err)); ok {
		return problem("In its checkout, " + req.Redactor.String(failed.Reason)), nil
	}
	return result, err
}

func (t *Tester) test(ctx context.Context, req Request) (Result, error) {
	given, err := withoutImplementersTests(req.Input)
	if err != nil {
		return Result{}, err
	}
	if err := req.Runner.Restore(ctx, given); err != nil {
		return Result{}, err
	}
	if _, err := req.Runner.Prepare(ctx, runner.Usable(req.Plan, req.Baseline), given); err != nil {
		return Result{}, err
	}
	gates := proof.TestGates(req.Runner.Runnable(req.Plan.Gates, req.Baseline), req.Found.Gates)
	if len(gates) == 0 {
		return problem("It was not started, since no gate that runs tests has passed."), nil
	}
	said, err := t.write(ctx, req)
	if err != nil {
		return Result{}, err
	}
	if said.Failure != "" {
		return problem("Its session failed: " + cut.Truncate(req.Redactor.String(escape.OneLine(said.Failure)), maxProblem)), nil
	}
	work, err := collect(ctx, req, given, readClaims(said.Message, req.Story.Criteria))
	if err != nil || len(work.Tests) == 0 {
		return problem(cmp.Or(work.problem, "It left no new test file.")), err
	}
	if err := req.Runner.Restore(ctx, req.After); err != nil {
		return Result{}, err
	}
	found, err := check.TryNewTests(ctx, req.Input, req.Found.Gates, work.Added)
	return work.result(found, req), err
}

// write runs the session, and then the project's formatter.
func (t *Tester) write(ctx context.Context, req Request) (said agent.Result, err error) {
	s := req.Session
	s.Role, s.Site = agent.Acceptance, req.Runner.Site
	if s.Prompt, err = prompt(req); err != nil {
		return said, err
	}
	err = req.Run(func() (_ record.Spend, err error) {
		if said, err = t.Run(ctx, s); err == nil && said.OutOfBudget {
			err = agent.ErrOutOfBudget
		}
		return said.Spend, err
	})
	if err == nil && said.Failure == "" && req.Config.Format != "" {
		_ = gate.Format(ctx, s.Site, req.Config.Format) // a file that it cannot read shows as one that does not build
	}
	return said, err
}

func (w written) result(found check.NewTests, req Request) Result {
	r := Result{Acceptance: &record.Acceptance{Problem: w.problem, Tests: found.Tests}, Objects: map[string]string{}}
	for _, e := range w.Files {
		r.Files = append(r.Files, record.AcceptanceFile{Path: e.Path, Executable: e.Mode == git.ModeExecutable, Unfit: found.Unfit})
		r.Objects[e.Path] = e.Object
	}
	for i, t := range r.Tests {
		r.Tests[i].Criteria, r.Tests[i].Message = w.claims.criteriaOf(t.Test), req.Redactor.String(t.Message)
	}
	return r
}
