package loop

import (
	"context"
	"slices"
	"strings"

	"ralph/internal/check/gate"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/review"
)

// gateWork installs what w.tree needs and runs the gates on it.
func (l *loop) gateWork(ctx context.Context, w *work) error {
	before := w.plan.Gates
	if w.plan = l.extend(ctx, w.plan, w.tree); w.state().Merge != "" {
		// The gates that a new base brings may not run here, which the next baseline finds out.
		w.plan.Gates = before
	}
	if err := l.install(ctx, w); err != nil {
		return commandFailure(err)
	}
	// A merge, or a story that changes nothing, is judged by every gate.
	if w.gates = w.runnable(w.plan.Gates); w.state().Merge == "" && len(w.changes) > 0 && w.origin() != record.FromFinal {
		w.gates = w.runnable(w.plan.Affected(paths(w.changes)))
	}
	fixes, err := l.judge(ctx, w)
	if err == nil && len(fixes) > 0 {
		err = l.takeFixes(ctx, w, fixes)
	}
	if err != nil {
		return err
	}
	results := w.result.Gates
	if gate.Green(results) {
		return nil
	}
	failed := gateFailure(results)
	if len(w.mended) > 0 {
		failed.reason += " They ran without the edits in " + strings.Join(shorten(w.mended), ", ") + ": no commit can hold a change inside a submodule."
	}
	sign := gate.Fingerprint(results)
	if w.tree == w.redTree && sign == w.redPrint {
		failed.reason += " The last session changed nothing, and the failure is the same."
		failed.final = true
	}
	w.redTree, w.redPrint = w.tree, sign
	return failed
}

// judge gives w.tree its gates' results. It returns what they rewrote in the files that the story changed.
func (l *loop) judge(ctx context.Context, w *work) (fixes []git.Edit, err error) {
	var known bool
	if w.result.Gates, known = l.remembered(w.tree, w.gates); known {
		return nil, nil
	}
	l.emit(w.event(event.StepStarted, event.Gates, ""))
	results, err := l.runGates(ctx, w.lane.Runner, w.gates, w.tree, w.event("", event.Gates, ""))
	if err != nil {
		return nil, err
	}
	changed := paths(w.changes)
	for _, c := range results.Rewritten {
		if c.Kind == git.Modified && slices.Contains(changed, c.Path) {
			fixes = append(fixes, c.Apply()...)
		}
	}
	w.result.Gates = results.Gates
	w.images, err = l.collectImages(ctx, w.lane.Site, w.story.ID)
	return fixes, err
}

// takeFixes makes what a gate rewrote, as a linter with --write does, part of the work, and judges the result.
// A gate that rewrites the files on every run is mending nothing, and the work then stays as it was.
func (l *loop) takeFixes(ctx context.Context, w *work, fixes []git.Edit) error {
	original, results := w.tree, w.result.Gates
	fixed, err := l.Repo.Edit(w.tree, fixes)
	if err != nil {
		return err
	}
	if err := l.replaceWork(ctx, w, fixed); err != nil || w.tree == original {
		return err
	}
	if fixes, err = l.judge(ctx, w); err != nil || len(fixes) == 0 {
		return err
	}
	err = l.replaceWork(ctx, w, original)
	w.result.Gates = results
	return err
}

// replaceWork makes tree the work, less whatever the guards undo, and keeps what is known of it.
func (l *loop) replaceWork(ctx context.Context, w *work, tree string) error {
	if err := w.lane.Restore(ctx, tree); err != nil {
		return err
	}
	judged := w.verdict
	_, err := l.snapshot(ctx, w)
	w.verdict = judged
	return err
}

// install runs setup if the work changed a manifest. The lock files that this updates become part of the work.
func (l *loop) install(ctx context.Context, w *work) error {
	locks, err := w.prepare(ctx, w.tree)
	if err != nil || len(locks) == 0 || len(w.changes) == 0 {
		return err
	}
	tree, err := l.Repo.Edit(w.tree, locks)
	if err != nil {
		return err
	}
	err = l.replaceWork(ctx, w, tree)
	w.lane.SetUpFor(w.tree)
	return err
}

// doubtLeftGates takes back the verdict on a criterion, such as "Tests pass", that also concerns a gate left to CI.
func (w *work) doubtLeftGates(criteria []record.Criterion) {
	for _, left := range w.rec.LeftToCI() {
		if slices.ContainsFunc(w.result.Gates, func(ran record.Gate) bool { return ran.Name == left.Name }) {
			continue
		}
		asIfRed := append(slices.Clip(w.result.Gates), record.Gate{Name: left.Name, Cmd: left.Cmd})
		for i, c := range criteria {
			if c.Process && c.Gate != "" && review.Settle([]string{c.Text}, asIfRed)[0].Standing != record.Verified {
				criteria[i].Standing, criteria[i].Gate, criteria[i].Note = record.Unverified, "", "The gate "+left.Name+" is left to CI."
			}
		}
	}
}

func gateFailure(results []record.Gate) *failure {
	var names []string
	for _, r := range results {
		if r.Blocking && !r.Passed {
			names = append(names, r.Name)
		}
	}
	return &failure{reason: "The gates failed: " + strings.Join(names, ", ") + ".", output: gate.Failures(results)}
}
