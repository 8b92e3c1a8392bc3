package proof

import (
	"context"
	"slices"

	"ralph/internal/git"
	"ralph/internal/record"
)

// ChangedExpectations returns a note for each edited test whose old version fails against the new code.
func (t *Trials) ChangedExpectations(ctx context.Context, tests []git.Change) (notes []record.Note, err error) {
	edited := slices.DeleteFunc(slices.Clone(tests), func(c git.Change) bool {
		return c.OldObject == "" || c.NewObject == "" || c.OldObject == c.NewObject
	})
	if len(edited) == 0 || len(t.Gates) == 0 {
		return nil, nil
	}
	if fails, err := t.oldVersionsFail(ctx, edited...); err != nil || !fails {
		return nil, err
	}
	var failing []git.Change
	if len(edited) > 1 && len(edited) <= maxSuspects {
		for _, test := range edited {
			fails, err := t.oldVersionsFail(ctx, test)
			if err != nil {
				return nil, err
			}
			if fails {
				failing = append(failing, test)
			}
		}
	}
	detail := "its old version fails with this change"
	if len(failing) == 0 {
		if failing = edited; len(edited) > 1 {
			detail = "the old version of this or another edited test fails with this change"
		}
	}
	for _, test := range failing {
		notes = append(notes, record.Note{Kind: record.ChangedExpectation, Path: test.Path, Detail: detail})
	}
	return notes, nil
}

func (t *Trials) oldVersionsFail(ctx context.Context, tests ...git.Change) (bool, error) {
	var edits []git.Edit
	for _, c := range tests {
		edits = append(edits, git.Edit{Path: c.Path, Mode: c.OldMode, Object: c.OldObject})
	}
	red, err := t.try(ctx, t.Gates, t.After, edits...)
	return red != nil, err
}
