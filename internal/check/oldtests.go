package check

import (
	"context"
	"maps"
	"slices"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/check/guard"
	"ralph/internal/check/project"
	"ralph/internal/check/proof"
	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// holdOldTests notes the tests of Before that fail on the new code or no longer run, and the new ones that are skipped.
func holdOldTests(ctx context.Context, j *Job) error {
	configs := slices.DeleteFunc(slices.Clone(j.Changes), func(c git.Change) bool { return !slices.Contains(j.RunnerConfig, c.Path) })
	old, err := j.trials.HoldOldTests(ctx, j.testEdits(), configs)
	if err != nil {
		return err
	}
	notes, stopped, err := j.blameConfig(ctx, old)
	if err != nil {
		return err
	}
	// What was measured takes the place of what the guards could only read.
	configSettled := len(notes) > 0 || j.trials.SeesEveryTest() && !slices.ContainsFunc(j.Baseline.LeftToCI, func(g record.LeftGate) bool {
		return project.IsTest(config.Gate{Name: g.Name, Cmd: g.Cmd})
	})
	j.Evidence.Notes = slices.DeleteFunc(j.Evidence.Notes, func(n record.Note) bool {
		return n.Kind == record.DeletedTest && j.trials.Parent.RunsFile(n.Path) ||
			n.Kind == record.ChangedTestConfig && configSettled && slices.Contains(j.RunnerConfig, n.Path)
	})
	notes = slices.Concat(notes, j.oldTestNotes(old.Failing, stopped, notes), old.Notes, notesByFile(record.SkippedTest, j.trials.NewlySkipped()))
	for i, n := range notes {
		if n.Kind == record.ChangedExpectation && n.Detail == "" {
			if notes[i].Detail, err = j.editBehind(ctx, n); err != nil {
				return err
			}
		}
	}
	j.Evidence.Notes = append(j.Evidence.Notes, notes...)

	if j.KeepsBehaviour && len(old.Failing)+len(old.Notes) > 0 {
		output := describeFailures(proof.Named(old.Failing))
		for _, n := range old.Notes {
			output += n.Path + ": " + n.Detail + "\n"
		}
		return &Failure{Reason: "This story is a refactoring, so the tests as they were before it must still pass.", Output: output}
	}
	return nil
}

// blameConfig returns one note for the tests that stopped running in files that did not change, when a test runner's
// configuration did, and the other stopped tests.
func (j *Job) blameConfig(ctx context.Context, old proof.OldTests) (notes []record.Note, others []results.Test, err error) {
	var deselected []results.Test
	for _, t := range old.Stopped {
		if len(j.RunnerConfig) > 0 && !j.edited(t.File) {
			deselected = append(deselected, failureOf(t, old.Failing))
		} else {
			others = append(others, t)
		}
	}
	if len(deselected) == 0 {
		return nil, others, nil
	}
	files, err := j.diff(ctx)
	var fragments []*gitdiff.TextFragment
	for _, f := range files {
		if slices.Contains(j.RunnerConfig, f.NewName) || slices.Contains(j.RunnerConfig, f.OldName) {
			fragments = append(fragments, f.TextFragments...)
		}
	}
	detail := j.quoteEdit(fragments...)
	return []record.Note{{Kind: record.ChangedTestConfig, Path: j.RunnerConfig[0], Detail: detail, Tests: proof.Named(deselected)}}, others, err
}

func (j *Job) edited(file string) bool {
	return slices.ContainsFunc(j.testEdits(), func(e guard.TestEdit) bool { return e.OldPath == file })
}

// failureOf returns a test with the message of its failure, if it is among those that failed.
func failureOf(test results.Test, failed []results.Test) results.Test {
	if i := slices.IndexFunc(failed, func(other results.Test) bool { return other.ID() == test.ID() }); i >= 0 {
		return failed[i]
	}
	return test
}

// oldTestNotes names each test once: as one that no longer runs if that is so, and else as a changed expectation.
func (j *Job) oldTestNotes(failing, stopped []results.Test, earlier []record.Note) []record.Note {
	named := map[results.ID]bool{}
	for _, n := range earlier {
		for _, t := range n.Tests {
			named[results.ID{File: t.File, Name: t.Name}] = true
		}
	}
	var deleted, silent []results.Test
	for _, t := range stopped {
		if named[t.ID()] = true; j.edited(t.File) && !j.trials.Now.Has(t, results.Skipped) {
			deleted = append(deleted, failureOf(t, failing))
		} else {
			silent = append(silent, failureOf(t, failing))
		}
	}
	changed := slices.DeleteFunc(slices.Clone(failing), func(t results.Test) bool { return named[t.ID()] })
	return slices.Concat(notesByFile(record.ChangedExpectation, changed), notesByFile(record.DeletedTest, deleted), notesByFile(record.StoppedTest, silent))
}

// maxNotedFiles is the most files that get a note each. Tests in more files than that have one cause.
const maxNotedFiles = 3

func notesByFile(kind record.NoteKind, tests []results.Test) (notes []record.Note) {
	byFile := map[string][]results.Test{}
	for _, t := range tests {
		byFile[t.File] = append(byFile[t.File], t)
	}
	files := slices.Sorted(maps.Keys(byFile))
	if len(files) > maxNotedFiles {
		return []record.Note{{Kind: kind, Path: files[0], Detail: "also in " + cut.Names(files[1:], maxNotedFiles), Tests: proof.Named(tests)}}
	}
	for _, file := range files {
		notes = append(notes, record.Note{Kind: kind, Path: file, Tests: proof.Named(byFile[file])})
	}
	return notes
}
