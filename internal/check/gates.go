package check

import (
	"context"
	"maps"
	"slices"

	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// gates installs what the change needs, and runs the gates that it affects. An empty change is judged by every gate.
func gates(ctx context.Context, j *Job) error {
	if err := j.install(ctx); err != nil {
		return CommandFailure(err)
	}
	wanted := j.Plan.Gates
	if !j.AllGates && len(j.Changes) > 0 {
		wanted = j.Plan.Affected(Paths(j.Changes))
	}
	runnable := j.Runner.Runnable(wanted, j.Baseline)
	fixes, err := j.runGates(ctx, runnable)
	if err == nil && len(fixes) > 0 && j.Amend != nil {
		err = j.takeFixes(ctx, runnable, fixes)
	}
	if err != nil {
		return err
	}
	// A gate that the change does not affect says of After what it said of Before.
	known := j.Reports.Get(j.Before)
	for _, g := range runnable {
		delete(known, g.Name)
	}
	maps.Copy(known, j.reports)
	j.Reports.Put(j.After, known)
	j.startTrials(runnable)
	return GateFailure(j.Evidence.Gates)
}

// install runs setup if the change touches a manifest. The lock files that this updates become part of the change.
func (j *Job) install(ctx context.Context) error {
	locks, err := j.Runner.Prepare(ctx, runner.Usable(j.Plan, j.Baseline), j.After)
	if err != nil || len(locks) == 0 || len(j.Changes) == 0 || j.Amend == nil {
		return err
	}
	tree, err := j.Repo.Edit(j.After, locks)
	if err != nil {
		return err
	}
	err = j.amend(ctx, tree)
	j.Runner.SetUpFor(j.After)
	return err
}

func (j *Job) amend(ctx context.Context, tree string) error {
	amended, err := j.Amend(ctx, tree)
	if err == nil {
		j.Diff = amended
	}
	return err
}

// runGates puts the gates' results for After into the evidence. It returns what they rewrote in the changed files.
func (j *Job) runGates(ctx context.Context, gates []config.Gate) (fixes []git.Edit, err error) {
	var known bool
	j.Evidence.Gates, known = j.Passed.Get(j.After, gates...)
	j.reports = j.Reports.Get(j.After)
	if known && !slices.ContainsFunc(j.Evidence.Gates, func(g record.Gate) bool { return g.Tests != nil && j.reports[g.Name] == nil }) {
		return nil, nil
	}
	j.announce(StepGates)
	results, err := j.Runner.Run(ctx, gates, j.After, runner.How{Excused: j.excused(), Coverage: len(j.sourceChanges()) > 0, Each: j.OnGate})
	if err != nil {
		return nil, err
	}
	j.Passed.Put(j.After, results.Gates)
	changed := Paths(j.Changes)
	for _, c := range results.Rewritten {
		if c.Kind == git.Modified && slices.Contains(changed, c.Path) {
			fixes = append(fixes, c.Apply()...)
		}
	}
	j.Evidence.Gates, j.reports = results.Gates, results.Reports
	j.Evidence.Images, err = j.collectImages()
	return fixes, err
}

// takeFixes makes what a gate rewrote, as a linter with --write does, part of the change, and runs the gates again.
// A gate that rewrites the files on every run is fixing nothing, and the change then stays as it was.
func (j *Job) takeFixes(ctx context.Context, gates []config.Gate, fixes []git.Edit) error {
	original, results, reports := j.After, j.Evidence.Gates, j.reports
	fixed, err := j.Repo.Edit(original, fixes)
	if err != nil {
		return err
	}
	if err := j.amend(ctx, fixed); err != nil || j.After == original {
		return err
	}
	if fixes, err = j.runGates(ctx, gates); err != nil || len(fixes) == 0 {
		return err
	}
	j.Evidence.Gates, j.reports = results, reports
	return j.amend(ctx, original)
}
