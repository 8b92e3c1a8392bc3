package local

import (
	"context"
	"errors"

	"ralph/internal/check/gate"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/mise"
	"ralph/internal/record"
	"ralph/internal/text/redact"
)

// GatePlan returns what the configuration names, and what is found in the files as they are on disk.
func (w *Workdir) GatePlan(ctx context.Context) (project.Plan, error) {
	files, err := w.files(ctx)
	if err != nil {
		return project.Plan{}, err
	}
	return project.Resolve(w.Config, files), nil
}

// GateFindings is a plan, and what came of checking it.
type GateFindings struct {
	Plan  project.Plan
	Found runner.Findings
	// Failed is the setup or service command that kept the gates from being tried, if any.
	Failed *gate.CommandError
}

// ListGates returns the plan and the tools that PATH lacks for it. It runs no gate.
func (w *Workdir) ListGates(ctx context.Context) (GateFindings, error) {
	plan, err := w.GatePlan(ctx)
	if err != nil {
		return GateFindings{}, err
	}
	_, missing, err := mise.OnPath{}.Provide(ctx, proc.Site{Dir: w.Root, Env: CommandEnviron()}, plan.Versions())
	return GateFindings{Plan: plan, Found: runner.Findings{MissingTools: runner.WorthSaying(plan, missing)}}, err
}

// TryGates runs the setup and the gates on a clean checkout of HEAD.
func (w *Workdir) TryGates(ctx context.Context, say func(string)) (result GateFindings, err error) {
	if w.Repo == nil {
		return result, ErrNoRepository
	}
	sites := Sites{Env: CommandEnviron(), Redactor: redact.New(secretValues()...)}
	err = w.Repo.withCleanCheckouts(ctx, sites, func(checkouts checkout.Factory, repo *git.Repo, commit string) error {
		co, err := checkouts.OpenClean(ctx, commit)
		if err != nil {
			return err
		}
		clean := runner.New(co, runner.Options{Config: w.Config, Repo: repo, Tools: mise.OnPath{}, OnSetup: func() { say("installing dependencies") }})
		defer clean.Close()
		tree, err := repo.TreeOf(commit)
		if err != nil {
			return err
		}
		plan := project.Resolve(w.Config, repo.Tree(tree))
		found, err := clean.TryPlan(ctx, plan, tree, runner.Trial{Each: func(g record.Gate) { say("gate " + g.Name + " " + g.Outcome()) }})
		result = GateFindings{Plan: plan, Found: found}
		if failed, ok := errors.AsType[*gate.CommandError](err); ok {
			result.Failed, err = failed, nil
		}
		return err
	})
	return result, err
}
