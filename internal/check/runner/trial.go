package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/check/gate"
	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/proc/mise"
	"ralph/internal/record"
)

// Trial says how to try a plan on code that no story has changed yet.
type Trial struct {
	// Tried reports whether a gate is known to work here, and so need not run. It may be nil.
	Tried func(project.Gate) bool
	// Excuse returns a reason, from outside the checkout, why a found gate that fails is not to blame, or "". It may be nil.
	Excuse func(project.Gate) string
	// Each gets the result of each gate that could run.
	Each func(record.Gate)
	// SetAside lets a gate pass without its red tests, if they are few.
	SetAside bool
}

// Findings are what a trial showed.
type Findings struct {
	// Gates are the results of those that could run.
	Gates   []record.Gate
	Reports Reports
	// LeftToCI are the found gates that cannot run here.
	LeftToCI []record.LeftGate
	// Stuck are the blocking gates of ralph.json that cannot run here. Those that were started are among Gates too.
	Stuck []record.LeftGate
	// SkippedSetup are the found setup commands that failed, and that the gates must do without.
	SkippedSetup []string
	// MissingTools has a sentence for each tool that is absent or of the wrong version.
	MissingTools []string
}

// Measured returns the names of the gates that gave a result for each test.
func (f Findings) Measured() (names []string) {
	for _, g := range f.Gates {
		if g.Tests != nil {
			names = append(names, g.Name)
		}
	}
	return names
}

// trial is the state of one call to TryPlan.
type trial struct {
	Trial
	Findings
	*sequence
	// skipped holds the setup commands that failed, each with the reason.
	skipped map[project.Setup]string
}

// TryPlan prepares the checkout and runs the plan's gates, and tells a gate that fails from one that cannot run here.
// A setup command or a service that the plan cannot do without fails with a *gate.CommandError.
func (r *Runner) TryPlan(ctx context.Context, plan project.Plan, tree string, how Trial) (Findings, error) {
	t := &trial{Trial: how, skipped: map[project.Setup]string{}}
	_, err := r.prepare(ctx, plan, tree, func(s project.Setup, failed *gate.CommandError) bool { return t.skipSetup(r, s, failed) })
	t.MissingTools = WorthSaying(plan, r.missingTools)
	if err != nil {
		return t.Findings, err
	}
	if t.sequence, err = r.newSequence(tree, ArtifactDir); err != nil {
		return t.Findings, err
	}
	for _, g := range plan.Gates {
		if err := t.try(ctx, plan, g); err != nil {
			return t.Findings, err
		}
	}
	t.Reports = t.reports
	return t.Findings, t.end(ctx)
}

// WorthSaying returns a sentence for each missing tool, but for those of which CI itself uses several versions.
func WorthSaying(plan project.Plan, missing []mise.Missing) (sentences []string) {
	for _, m := range missing {
		if !slices.ContainsFunc(plan.Tools, func(tool project.Tool) bool { return tool.Name == m.Tool.Name && tool.OneOfMany }) {
			sentences = append(sentences, m.Reason)
		}
	}
	return sentences
}

// skipSetup reports whether the plan goes on without a setup command that failed.
func (t *trial) skipSetup(r *Runner, s project.Setup, failed *gate.CommandError) bool {
	obstacle := gate.Diagnose(r.Site, s.Dir, failed.Output)
	// A registry that is away is a reason to wait, and not to do without the gates.
	if s.Configured() || !s.Optional && (obstacle.Reason == "" || obstacle.Unreachable) {
		return false
	}
	t.SkippedSetup = append(t.SkippedSetup, s.Script())
	t.skipped[s] = "its setup, `" + s.Cmd + "`, fails here"
	if obstacle.Reason != "" {
		t.skipped[s] += ": " + obstacle.Reason
	}
	return true
}

func (t *trial) try(ctx context.Context, plan project.Plan, g project.Gate) error {
	obstacle := gate.Obstacle{Reason: g.Unusable}
	if obstacle.Reason == "" && g.Blocking {
		obstacle = gate.Missing(t.site, g.Gate)
	}
	if obstacle.Reason != "" {
		return t.cannotRun(ctx, g, obstacle, "")
	}
	if t.Tried != nil && t.Tried(g) {
		return nil
	}
	result, err := t.runGate(ctx, g)
	if err != nil {
		return err
	}
	if g.Blocking && !result.Passed {
		obstacle = gate.Diagnose(t.site, g.WorkingDir, result.Output)
		switch {
		case g.Configured() && obstacle.Reason != "" && !obstacle.Unreachable:
			t.Stuck = append(t.Stuck, leftGate(g, obstacle, result.Output))
		case !g.Configured():
			if obstacle.Reason = cmp.Or(obstacle.Reason, t.otherCause(plan, g, result)); obstacle.Reason != "" {
				return t.cannotRun(ctx, g, obstacle, result.Output)
			}
		}
	}
	t.count(result)
	return nil
}

// runGate gives a blocking gate that fails a second run, and then sets its red tests aside if it may.
func (t *trial) runGate(ctx context.Context, g project.Gate) (record.Gate, error) {
	result, err := t.measure(ctx, g.Gate)
	if err == nil && g.Blocking && !result.Passed && (g.Configured() || !result.TimedOut) {
		result, err = t.runAgain(ctx, g.Gate, result)
	}
	if err == nil && t.SetAside && g.Blocking && mostlyPasses(result, t.reports[g.Name]) && !project.StopsAtFailedTest(t.opts.Repo.Tree(t.tree), g.Gate) {
		result = setAside(result)
	}
	return result, err
}

func (t *trial) count(result record.Gate) {
	t.Gates = append(t.Gates, result)
	t.Each(result)
}

// otherCause returns a reason for a found gate's failure that its output does not give, or "".
func (t *trial) otherCause(plan project.Plan, g project.Gate, result record.Gate) string {
	if result.TimedOut {
		return fmt.Sprintf("it takes more than %.0f s here; a gate in ralph.json can have a longer `timeout`", g.Timeout.Seconds())
	}
	for _, s := range plan.Setup {
		if reason := t.skipped[s]; reason != "" && s.Serves(g) {
			return reason
		}
	}
	for _, missing := range t.missingTools {
		if slices.Contains(g.Tools, missing.Tool.Name) {
			return "it fails without the right " + missing.Tool.Name + ": " + strings.TrimSuffix(missing.Reason, ".")
		}
	}
	if g.Doubt != "" || t.Excuse == nil {
		return g.Doubt
	}
	return t.Excuse(g)
}

func leftGate(g project.Gate, obstacle gate.Obstacle, output string) record.LeftGate {
	return record.LeftGate{Name: g.Name, Cmd: g.Cmd, Reason: obstacle.Reason, Program: obstacle.Program, Job: g.Job, Output: output}
}

// cannotRun leaves a found gate to CI, and keeps its fallback if that passes.
func (t *trial) cannotRun(ctx context.Context, g project.Gate, obstacle gate.Obstacle, output string) error {
	left := leftGate(g, obstacle, output)
	if g.Configured() {
		t.Stuck = append(t.Stuck, left)
		return nil
	}
	if g.Fallback != nil {
		result, err := t.judge(ctx, *g.Fallback)
		if err != nil {
			return err
		}
		if left.Fallback = result.Passed; left.Fallback {
			t.count(result)
		}
	}
	t.LeftToCI = append(t.LeftToCI, left)
	return nil
}

// Usable returns the plan without the setup that failed on the base.
func Usable(plan project.Plan, base record.Baseline) project.Plan {
	plan.Setup = slices.DeleteFunc(slices.Clone(plan.Setup), func(s project.Setup) bool { return slices.Contains(base.SkippedSetup, s.Script()) })
	return plan
}

// Runnable returns the gates that are not left to CI. One that only lacked a program runs once a story has brought it.
func (r *Runner) Runnable(gates []project.Gate, base record.Baseline) (runnable []config.Gate) {
	for _, g := range gates {
		switch left := base.Left(g.Name, g.Cmd); {
		case g.Unusable != "":
		case left == nil, left.Program != "" && gate.Installed(r.Site, g.WorkingDir, left.Program):
			runnable = append(runnable, g.Gate)
		case left.Fallback && g.Fallback != nil:
			runnable = append(runnable, *g.Fallback)
		}
	}
	return runnable
}
