package loop

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"ralph/internal/check"
	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/runner"
	"ralph/internal/config"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
)

// baseline tries the gates before any session, so that no story is blamed for what was already broken or cannot run.
type baseline struct {
	*shared
	rec  *record.Record
	lane *lane
	// tree is that of the commit tip. onBase is set when it is also the base's own.
	tip, tree string
	onBase    bool
	plan      project.Plan
}

// gateID identifies a found gate by its directory and command, since its name can change between searches.
func gateID(g project.Gate) string { return strings.TrimPrefix(g.WorkingDir+": "+g.Cmd, ": ") }

// untried reports whether the base has found gates that the baseline knows nothing of, as it has after a merge.
func untried(base project.Plan, known record.Baseline) bool {
	return known.Checked && slices.ContainsFunc(base.Gates, func(g project.Gate) bool {
		return !g.Configured() && !slices.Contains(known.Gates, gateID(g)) && known.Left(g.Name, g.Cmd) == nil
	})
}

func (b *baseline) check(ctx context.Context) error {
	found, err := b.try(ctx)
	if err != nil {
		return err
	}
	known := b.rec.State.Baseline
	red := !gate.Green(found.Gates)
	// A project with no tests yet is expected to be red, and a story may bring its test runner.
	excused := known.Checked || known.AllowRed || red && !guard.HasTests(b.Config.Guards, b.Repo.Tree(b.tree))
	if err := stuckGates(found, excused); err != nil {
		return err
	}
	if err := b.confirmOnBase(ctx, found); err != nil {
		return err
	}
	if red && !excused {
		if err := diskFault(b.lane.Site, check.RedGates(found.Gates)); err != nil {
			return err
		}
		if killed := gate.Killed(found.Gates); killed != nil {
			return killedPause(killed, "before any change")
		}
		return paused(record.HaltRedGates, "The gates are red before any change, so no session was started.", check.RedGates(found.Gates))
	}
	now := b.outcome(found)
	if !known.Checked && !known.AllowRed && !b.lane.Disposable() {
		if err := b.compareWithClean(ctx, now, found.Gates); err != nil {
			return err
		}
	}
	if !known.Checked && b.onBase && b.lane.SetupGrant() != nil {
		if err := b.tryWithoutGrant(ctx, now); err != nil {
			return err
		}
	}
	if reflect.DeepEqual(now, known) {
		return nil
	}
	// The first session is counted next, which saves this too.
	b.recorder.hold(func(rec *record.Record) {
		now.AllowRed = rec.State.Baseline.AllowRed
		rec.State.Baseline = now
	})
	return nil
}

// tryWithoutGrant runs setup as the finished branch will have to: with downloads in place of what only setup is granted.
func (b *baseline) tryWithoutGrant(ctx context.Context, base record.Baseline) error {
	clean, err := b.checkouts.openClean(ctx, b.tip)
	if err != nil {
		return err
	}
	defer clean.Close()
	err = clean.SetUpAsChanged(ctx, runner.Usable(b.plan, base), b.tree)
	if failed, ok := errors.AsType[*gate.CommandError](err); ok {
		return paused(record.HaltPreflight, "Setup works on the base, but would fail after any story, when it no longer gets the variables "+
			"that are granted with `:setup`. List its packages in a manifest, or grant the variables without `:setup`.", failed.Output)
	}
	return err
}

func (b *baseline) try(ctx context.Context) (runner.Findings, error) {
	known := b.rec.State.Baseline
	announced := false
	found, err := b.lane.TryPlan(ctx, b.plan, b.tree, runner.Trial{
		Tried: func(g project.Gate) bool {
			ofBase := slices.ContainsFunc(b.plans.base.Gates, func(other project.Gate) bool { return other.Name == g.Name })
			if known.Checked && (g.Configured() || !ofBase || slices.Contains(known.Gates, gateID(g))) {
				return true
			}
			if !announced {
				announced = true
				b.emit(event.Event{Kind: event.StepStarted, Step: event.Baseline})
			}
			return false
		},
		Excuse: func(g project.Gate) string { return b.excuse(ctx, g) },
		Each:   b.gateEnded(event.Event{Step: event.Baseline}),
		// Once a story has landed, a red test may be its fault.
		SetAside: !known.Checked,
	})
	for _, warning := range slices.Concat(b.plan.Warnings, found.MissingTools) {
		b.emit(event.Event{Kind: event.Warning, Text: warning})
	}
	if err != nil {
		return found, err
	}
	b.passed.Put(b.tree, found.Gates)
	b.reports.Put(b.tree, found.Reports)
	b.lane.quiet = true
	// Only the base's own code may write the caches that later checkouts start from. A run can do without them.
	if b.onBase && announced {
		if err := b.lane.SaveCache(ctx); err != nil {
			b.emit(event.Event{Kind: event.Warning, Text: err.Error()})
		}
	}
	return found, nil
}

// excuse says why a found gate that fails is not to blame: it was left to CI before, or CI passes it on the base.
func (b *baseline) excuse(ctx context.Context, g project.Gate) string {
	if left := b.rec.State.Baseline.Left(g.Name, g.Cmd); left != nil {
		return left.Reason
	}
	if b.CI != nil && g.Job != "" && b.CI(ctx, b.rec.State.Branch.Start, g.Job) == record.CIPassed {
		return "it fails here on the base, where CI passes it"
	}
	return ""
}

// stuckGates returns the pause for gates of ralph.json that cannot run. When red gates are excused, it leaves out
// those that could at least be started.
func stuckGates(found runner.Findings, excused bool) error {
	var lines []string
	for _, g := range found.Stuck {
		if !excused || !slices.ContainsFunc(found.Gates, func(ran record.Gate) bool { return ran.Name == g.Name }) {
			lines = append(lines, fmt.Sprintf("Gate %s cannot run, because %s.", g.Name, g.Reason))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	message := "A gate cannot run here, so no session was started. Install it or whatever else it lacks, or change `quality_gates` in `ralph.json`."
	return paused(record.HaltPreflight, message, strings.TrimSpace(strings.Join(append(lines, found.MissingTools...), "\n")+"\n\n"+gate.Failures(found.Gates)))
}

// confirmOnBase lets the branch do without a gate or a setup command only if the base cannot run it either.
func (b *baseline) confirmOnBase(ctx context.Context, found runner.Findings) error {
	known := b.rec.State.Baseline
	left := slices.DeleteFunc(slices.Clone(found.LeftToCI), func(g record.LeftGate) bool { return known.Left(g.Name, g.Cmd) != nil })
	skipped := slices.DeleteFunc(slices.Clone(found.SkippedSetup), func(s string) bool { return slices.Contains(known.SkippedSetup, s) })
	if b.onBase || len(left)+len(skipped) == 0 {
		return nil
	}
	base, err := b.tryBase(ctx, left)
	if err != nil {
		return err
	}
	var lines []string
	for _, g := range left {
		if (record.Baseline{LeftToCI: base.LeftToCI}).Left(g.Name, g.Cmd) == nil {
			lines = append(lines, fmt.Sprintf("Gate %s cannot run, because %s.", g.Name, g.Reason))
		}
	}
	for _, script := range skipped {
		if !slices.Contains(base.SkippedSetup, script) {
			lines = append(lines, "The setup fails: "+script)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	message := "The branch needs something that is not here and that its base does not need, so no session was started. " +
		"Provide it, or name the gates under `quality_gates` in `ralph.json`."
	return paused(record.HaltPreflight, message, strings.Join(lines, "\n"))
}

// tryBase tries the base's setup and the given gates on a checkout of the base.
func (b *baseline) tryBase(ctx context.Context, gates []record.LeftGate) (runner.Findings, error) {
	start := b.rec.State.Branch.Start
	tree, err := b.Repo.TreeOf(start)
	if err != nil {
		return runner.Findings{}, err
	}
	clean, err := b.checkouts.openClean(ctx, start)
	if err != nil {
		return runner.Findings{}, err
	}
	defer clean.Close()
	return clean.TryPlan(ctx, b.plans.base, tree, runner.Trial{
		Tried:  func(g project.Gate) bool { return record.Baseline{LeftToCI: gates}.Left(g.Name, g.Cmd) == nil },
		Excuse: func(g project.Gate) string { return b.excuse(ctx, g) },
		Each:   func(record.Gate) {},
	})
}

// outcome returns the baseline to record, and tells of each gate that it leaves to CI.
func (b *baseline) outcome(found runner.Findings) record.Baseline {
	known := b.rec.State.Baseline
	now := record.Baseline{
		Checked: true, Red: known.Checked && known.Red || !gate.Green(found.Gates), AllowRed: known.AllowRed,
		NoGates: len(b.plan.Gates) == len(found.LeftToCI) && len(found.Gates) == 0, SkippedSetup: found.SkippedSetup,
		Excused: known.Excused, Measured: known.Measured,
	}
	if !known.Checked {
		now.Excused, now.Measured = record.ExcusedBy(found.Gates, known.AllowRed), found.Measured()
		for _, g := range found.Gates {
			if names := record.TestNames(g.SetAside); len(names) > 0 {
				b.emit(event.Event{Kind: event.Warning, Text: "these tests are red before any change, and are set aside: " + cut.Names(names, maxListed) + "."})
			}
		}
	}
	for _, left := range found.LeftToCI {
		left.Reason, left.Output = b.Redactor.String(left.Reason), ""
		if before := known.Left(left.Name, left.Cmd); before != nil {
			left.CI, left.Head = before.CI, before.Head
		}
		now.LeftToCI = append(now.LeftToCI, left)
		b.emit(event.Event{Kind: event.Warning, Text: fmt.Sprintf("the gate %s is left to CI, because %s.", left.Name, left.Reason)})
	}
	for _, g := range b.plan.Gates {
		if !g.Configured() && now.Left(g.Name, g.Cmd) == nil {
			now.Gates = append(now.Gates, gateID(g))
		}
	}
	return now
}

// compareWithClean pauses the run if a gate passes in a person's own checkout and fails in a clean one. The run ends
// with a clean checkout, so it could never finish.
func (b *baseline) compareWithClean(ctx context.Context, now record.Baseline, results []record.Gate) error {
	passed := slices.DeleteFunc(project.AllCommands(b.plan.Gates), func(g config.Gate) bool {
		return !g.Blocking || !slices.ContainsFunc(results, func(r record.Gate) bool { return r.Name == g.Name && r.Passed })
	})
	if len(passed) == 0 {
		return nil
	}
	b.emit(event.Event{Kind: event.StepStarted, Step: event.CleanBaseline})
	clean, err := b.checkouts.openClean(ctx, b.tip)
	if err != nil {
		return err
	}
	defer clean.Close()
	var again runner.Results
	if _, err = clean.Prepare(ctx, runner.Usable(b.plan, now), b.tree); err == nil {
		again, err = clean.Run(ctx, passed, b.tree, runner.How{Excused: now.Excused})
	}
	output := gate.Failures(again.Gates)
	if failed, ok := errors.AsType[*gate.CommandError](err); ok {
		output = "$ " + failed.Cmd + "\n" + failed.Output
	} else if err != nil || output == "" {
		return err
	}
	own, err := b.lane.Untracked(ctx)
	if err != nil {
		return err
	}
	message := "The gates pass in your checkout and fail in a clean one, so no session was started."
	if len(own) > 0 {
		message += " Git does not hold these files of yours: " + strings.Join(cut.List(own, maxListed), ", ") + "."
	}
	return paused(record.HaltPreflight, message+" Commit what the gates need, or have `setup` in `ralph.json` make it. "+
		"If a story is to mend this, use `--allow-red`.", output)
}
