package check

import (
	"context"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/check/guard"
	"ralph/internal/check/mutation"
	"ralph/internal/check/signs"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

const (
	maxPatch = 10 << 20
	// maxPlaces bounds a list of files or lines in the evidence.
	maxPlaces = 50
)

// patch returns the change as a diff without context.
func (j *Job) patch(ctx context.Context) (_ string, err error) {
	if j.patchOf != j.After {
		if j.patchText, err = j.Repo.Patch(ctx, j.Before, j.After, 0, maxPatch); err == nil {
			j.patchOf = j.After
		}
	}
	return j.patchText, err
}

func (j *Job) diff(ctx context.Context) ([]*gitdiff.File, error) {
	patch, err := j.patch(ctx)
	files, _, _ := gitdiff.Parse(strings.NewReader(patch)) // a patch that was cut short still has its first files
	return files, err
}

// changedLines returns the change as package mutation takes it.
func (j *Job) changedLines(ctx context.Context) (mutation.Input, error) {
	patch, err := j.patch(ctx)
	in := mutation.Input{Patch: patch, Head: j.Repo.Tree(j.After), Guards: j.Config.Guards, Owned: j.Owned, Refactored: j.Refactored}
	if j.trials != nil {
		in.Coverage = j.trials.Now.Coverage
	}
	return in, err
}

// listUnrun lists the changed lines that no test runs, and the changed source of which that is not known.
func listUnrun(ctx context.Context, j *Job) error {
	source := j.sourceChanges()
	if len(source) == 0 {
		return nil
	}
	for _, c := range source {
		if _, measured := j.trials.Now.Coverage[c.Path]; !measured && c.NewObject != "" && len(j.Evidence.Unmeasured) < maxPlaces && j.changesCode(c) {
			j.Evidence.Unmeasured = append(j.Evidence.Unmeasured, j.Redactor.String(c.Path))
		}
	}
	if len(j.trials.Now.Coverage) == 0 {
		return nil
	}
	in, err := j.changedLines(ctx)
	unrun := mutation.Unrun(in)
	j.Evidence.Unrun = unrun[:min(len(unrun), maxPlaces)]
	return err
}

// findSigns notes plain signs of unfinished work.
func findSigns(ctx context.Context, j *Job) error {
	notes, err := signs.Find(ctx, signs.Input{Repo: j.Repo, Before: j.Before, After: j.After, Changes: j.Changes, Guards: j.Config.Guards})
	j.Evidence.Notes = append(j.Evidence.Notes, notes...)
	return err
}

// noteBinaries notes the new files that no reviewer can read, in one note.
func noteBinaries(ctx context.Context, j *Job) error {
	if !slices.ContainsFunc(j.Changes, func(c git.Change) bool { return c.Kind == git.Added }) {
		return nil
	}
	files, err := j.diff(ctx)
	var names []string
	for _, f := range files {
		if f.IsNew && f.IsBinary && guard.Classify(j.Config.Guards, f.NewName) != guard.Lock {
			names = append(names, j.Redactor.String(f.NewName))
		}
	}
	if len(names) > 0 {
		j.Evidence.Notes = append(j.Evidence.Notes, NoteOnFiles(record.NewBinary, names))
	}
	return err
}

// NoteOnFiles returns one note about one or more files.
func NoteOnFiles(kind record.NoteKind, names []string) record.Note {
	note := record.Note{Kind: kind, Path: names[0]}
	if len(names) > 1 {
		note.Detail = "also " + cut.Names(names[1:], maxNotedFiles)
	}
	return note
}

// probe orders the change for reading, and breaks its lines to see whether a test notices.
func probe(ctx context.Context, j *Job) error {
	in, err := j.changedLines(ctx)
	if err != nil {
		return err
	}
	in.Budget = j.Config.Limits.ProbeTimeout
	if j.trials != nil && len(j.trials.Gates) > 0 {
		if in.GateTime, in.Try = j.trials.GateTime, j.trials.Mutant; in.Budget > 0 {
			j.announce(StepProbe)
		}
	}
	j.Evidence.Reading, err = mutation.Run(ctx, in)
	return err
}
