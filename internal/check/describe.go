package check

import (
	"context"
	"errors"
	"slices"
	"strings"

	"ralph/internal/record"
)

// Describe returns All, and then the probe, for a change that Ralph did not make and cannot undo. What the guards would
// refuse is a note, and fails nothing.
func Describe() (checks []Check) {
	for _, check := range All() {
		checks = append(checks, func(ctx context.Context, j *Job) error {
			err := check(ctx, j)
			failed, ok := errors.AsType[*Failure](err)
			if !ok || len(failed.Violations) == 0 {
				return err
			}
			for _, v := range failed.Violations {
				detail := "it " + strings.TrimSuffix(strings.TrimPrefix(v.Reason, "This file "), ".")
				j.Evidence.Notes = append(j.Evidence.Notes, record.Note{Kind: record.Guarded, Path: v.Path, Detail: detail})
			}
			return nil
		})
	}
	return append(checks, mergeGuarded, probe)
}

// mergeGuarded drops what the guards read in a file whose tests were seen to go, and makes one note of those with one cause.
func mergeGuarded(_ context.Context, j *Job) error {
	var notes []record.Note
	paths := map[string][]string{}
	for _, n := range j.Evidence.Notes {
		measured := slices.ContainsFunc(j.Evidence.Notes, func(other record.Note) bool { return other.Path == n.Path && len(other.Tests) > 0 })
		switch {
		case n.Kind != record.Guarded:
			notes = append(notes, n)
		case measured && !strings.Contains(n.Detail, "secret"):
		default:
			if paths[n.Detail] = append(paths[n.Detail], n.Path); len(paths[n.Detail]) == 1 {
				notes = append(notes, n)
			}
		}
	}
	for i, n := range notes {
		if n.Kind == record.Guarded && len(paths[n.Detail]) > 1 {
			notes[i].Detail += "; " + NoteOnFiles(n.Kind, paths[n.Detail]).Detail
		}
	}
	j.Evidence.Notes = notes
	return nil
}

// Result returns the part of the evidence that is recorded.
func (e Evidence) Result() record.Result {
	return record.Result{Gates: e.Gates, Type: e.Type, Proof: e.Proof, Tests: e.Tests, Unrun: e.Unrun, Unmeasured: e.Unmeasured, Notes: e.Notes}
}
