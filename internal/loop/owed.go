package loop

import (
	"context"
	"maps"
	"slices"

	"ralph/internal/acceptance"
	"ralph/internal/check"
	"ralph/internal/check/guard"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// maxQuotedTest is the most bytes of an acceptance test that a prompt shows.
const maxQuotedTest = 16 << 10

// owedTests are the acceptance tests that a story's work must pass, or that were written for it.
type owedTests struct {
	check.Acceptance
	// locked are the files that are committed with the work, and that no session may change.
	locked []git.Edit
}

// owedBy returns the tests of a story whose work starts from tree.
func owedBy(rec *record.Record, id string, tree *git.Tree) owedTests {
	o := owedTests{Acceptance: check.Acceptance{ByStory: rec.AcceptanceOwed(id), Objects: maps.Clone(rec.Files)}}
	o.lock(tree)
	return o
}

// lock chooses the files to commit. None takes the place of another, or of a file of the tree.
func (o *owedTests) lock(tree *git.Tree) {
	o.locked = nil
	for _, id := range slices.Sorted(maps.Keys(o.ByStory)) {
		for _, f := range o.ByStory[id].ToCommit() {
			taken := slices.ContainsFunc(o.locked, func(e git.Edit) bool { return e.Path == f.Path })
			if object, err := tree.Object(f.Path); !taken && (err != nil || object == o.Objects[f.Stored]) {
				o.locked = append(o.locked, o.Edit(f))
			}
		}
	}
}

// locks reports whether the file that an edit adds is locked.
func (o *owedTests) locks(file git.Edit) bool {
	return slices.ContainsFunc(o.locked, func(e git.Edit) bool { return e.Path == file.Path && e.Object == file.Object })
}

// violations returns one for each locked file that tree has changed or lacks.
func (o *owedTests) violations(tree *git.Tree) (found []guard.Violation) {
	for _, e := range o.locked {
		if object, err := tree.Object(e.Path); err != nil || object != e.Object {
			found = append(found, guard.Violation{Path: e.Path, Reason: "This file is an acceptance test, which you may dispute but not change.", Undo: []git.Edit{e}})
		}
	}
	return found
}

// save writes the tests into rec. With landed, the locked files are now on the branch.
func (o *owedTests) save(rec *record.Record, landed bool) {
	saved := map[string]*record.Acceptance{}
	for id, a := range o.ByStory {
		saved[id] = a.Clone()
		for i, f := range a.Files {
			rec.Attach(f.Stored, o.Objects[f.Stored])
			saved[id].Files[i].Committed = f.Committed || landed && o.locks(o.Edit(f))
		}
	}
	rec.SetAcceptance(saved)
}

// addLockedTests puts the locked files into the work.
func (w *work) addLockedTests(ctx context.Context) error {
	if len(w.owed.locked) == 0 {
		return nil
	}
	_, err := w.snapshot(ctx)
	return err
}

// keepTests makes a tester's work part of the story's result.
func (w *work) keepTests(result acceptance.Result) {
	w.owed.ByStory, w.owed.Objects = map[string]*record.Acceptance{w.story.ID: result.Acceptance}, map[string]string{}
	for i, f := range result.Files {
		result.Files[i].Stored = acceptancePath(w.story.ID, f.Path)
		w.owed.Objects[result.Files[i].Stored] = result.Objects[f.Path]
	}
}

// owedTest is a failing acceptance test as a prompt shows it.
type owedTest struct {
	record.AcceptanceTest
	// Source is set, once for each file, when the file is not in the checkout.
	Source string
}

// failingTests returns the tests that fail. With all, each file is quoted, whether or not the checkout has it.
func (w *work) failingTests(all bool) (tests []owedTest) {
	quoted := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(w.owed.ByStory)) {
		a := w.owed.ByStory[id]
		for _, t := range a.With(record.TestFailed) {
			test := owedTest{AcceptanceTest: t}
			if i := slices.IndexFunc(a.Files, func(f record.AcceptanceFile) bool { return f.Path == t.File }); i >= 0 && !quoted[t.File] && (all || !w.owed.locks(w.owed.Edit(a.Files[i]))) {
				source, _ := w.Repo.ReadBlob(w.owed.Objects[a.Files[i].Stored], maxPatch) // the failure alone has to do
				test.Source, quoted[t.File] = cut.Truncate(string(source), maxQuotedTest), true
			}
			tests = append(tests, test)
		}
	}
	return tests[:min(len(tests), maxListed)]
}
