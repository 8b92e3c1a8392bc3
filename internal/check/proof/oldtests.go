package proof

import (
	"context"
	"slices"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// OldTests is what became of the tests that Before has.
type OldTests struct {
	// Failing are those whose old version fails on the new code.
	Failing []results.Test
	// Stopped are those that no longer run, and that were neither moved nor renamed.
	Stopped []results.Test
	// Notes are about edited files of which no gate gives results.
	Notes []record.Note
}

// HoldOldTests runs Before's version of each test that changed, moved or vanished against the new code. configs are
// the changes to test runners' own files, which are taken back too.
func (t *Trials) HoldOldTests(ctx context.Context, edits []guard.TestEdit, configs []git.Change) (old OldTests, err error) {
	vanished := t.Parent.Where(func(test results.Test) bool {
		return test.Status != results.Skipped && (!t.Now.knows(test) || t.Now.Has(test, results.Skipped))
	})
	old.Stopped = t.withoutSuccessors(vanished)
	rewrites := slices.DeleteFunc(slices.Clone(edits), func(e guard.TestEdit) bool { return e.OnlyAdds })
	files := union(filesOf(vanished), t.Parent.near(rewrites))
	if len(configs) > 0 || t.Parent.RunsFile("") && len(rewrites) > 0 {
		files = filesOf(t.Parent.Tests)
	}
	if back := putBack(edits, configs); len(files) > 0 && len(back) > 0 {
		found, err := t.run(ctx, files, t.After, back...)
		if err != nil {
			return old, err
		}
		passed := t.Parent.Where(func(test results.Test) bool { return test.Status == results.Passed })
		if old.Failing, err = t.confirm(ctx, found.failing(passed), t.Before, t.After, back...); err != nil {
			return old, err
		}
	}
	if t.Parent.RunsFile("") {
		// Results that name no file have covered every file.
		return old, nil
	}
	unmeasured := slices.DeleteFunc(rewrites, func(e guard.TestEdit) bool {
		return t.Parent.RunsFile(e.OldPath) || t.wouldName(t.Parent, e.OldPath) || !e.HoldsTests && t.Parent.Measured()
	})
	old.Notes, err = t.oldFilesFail(ctx, unmeasured)
	return old, err
}

// withoutSuccessors drops the vanished tests that now run in another file, and those of a file that gained as many as it lost.
func (t *Trials) withoutSuccessors(vanished []results.Test) []results.Test {
	arrived, gained := map[string]bool{}, map[string]int{}
	for _, test := range t.Now.Tests {
		if test.Status != results.Skipped && !t.Parent.knows(test) {
			arrived[ShortName(test.Name)] = true
			gained[test.File]++
		}
	}
	vanished = slices.DeleteFunc(slices.Clone(vanished), func(test results.Test) bool { return !t.Now.knows(test) && arrived[ShortName(test.Name)] })
	for _, test := range vanished {
		gained[test.File]--
	}
	return slices.DeleteFunc(vanished, func(test results.Test) bool { return !t.Now.knows(test) && gained[test.File] >= 0 })
}

// putBack returns the edits that give After the tests, fixtures and configuration of Before, and no others.
func putBack(edits []guard.TestEdit, configs []git.Change) (back []git.Edit) {
	edits = slices.Clone(edits)
	for _, c := range configs {
		edits = append(edits, guard.TestEdit{Change: c})
	}
	var restored []git.Edit
	for _, e := range edits {
		switch {
		case e.Inline != nil && e.Kind != git.Deleted:
			restored = append(restored, oldVersion(e, e.Path))
		case e.Inline != nil:
		case e.Kind == git.Added:
			back = append(back, git.Edit{Path: e.Path, Remove: true})
		case e.Kind == git.Renamed:
			back, restored = append(back, git.Edit{Path: e.Path, Remove: true}), append(restored, oldVersion(e, e.OldPath))
		default:
			restored = append(restored, oldVersion(e, e.Path))
		}
	}
	return append(back, restored...)
}

// oldVersion returns the edit that writes a file's old tests at path.
func oldVersion(e guard.TestEdit, path string) git.Edit {
	if e.Inline != nil {
		return git.Edit{Path: path, Mode: e.NewMode, Content: e.Inline.OldTests}
	}
	return git.Edit{Path: path, Mode: e.OldMode, Object: e.OldObject}
}

// Regressions returns the tests that fail twice on After, or do not build there, and that pass on Before or are new in edits.
func (t *Trials) Regressions(ctx context.Context, edits []guard.TestEdit) ([]results.Test, error) {
	edited := map[string]bool{}
	for _, e := range edits {
		edited[e.Path], edited[e.OldPath] = true, true
	}
	broken := t.Now.Where(func(test results.Test) bool {
		return test.Status == results.Failed && (t.Parent.Has(test, results.Passed) || edited[test.File] && !t.Parent.knows(test))
	})
	if t.Now.unbuilt || !t.Now.Measured() {
		broken = append(broken, t.Parent.Where(func(test results.Test) bool {
			return test.Status == results.Passed && !t.Now.knows(test) && (!edited[test.File] || !t.Now.RunsFile(test.File) && t.exists(test.File))
		})...)
	}
	if len(broken) == 0 {
		return nil, nil
	}
	again, err := t.run(ctx, filesOf(broken), t.After)
	return slices.DeleteFunc(broken, func(test results.Test) bool { return again.Has(test, results.Passed) }), err
}

func (t *Trials) exists(file string) bool {
	_, err := t.Repo.Tree(t.After).Stat(file)
	return err == nil
}

// SeesEveryTest reports whether each gate gave a result for each test on Before, so that none can stop running unseen.
func (t *Trials) SeesEveryTest() bool {
	return t.Parent.Measured() && !slices.ContainsFunc(t.Gates, func(g config.Gate) bool { return !t.Parent.gates[g.Name] })
}

// NewlySkipped returns the tests that the change adds and that are skipped.
func (t *Trials) NewlySkipped() []results.Test {
	old := map[string]bool{}
	for _, test := range t.Parent.Tests {
		old[ShortName(test.Name)] = true
	}
	return t.Now.Where(func(test results.Test) bool { return test.Status == results.Skipped && !old[ShortName(test.Name)] })
}

// ShortName returns a test's name without the modules and groups around it, which change when it moves.
func ShortName(name string) string {
	for _, separator := range []string{" > ", "::"} {
		name = name[max(0, strings.LastIndex(name, separator)):]
		name = strings.TrimPrefix(name, separator)
	}
	if !strings.ContainsAny(name, " /[") {
		name = name[strings.LastIndex(name, ".")+1:]
	}
	return name
}
