// Package signs points out plain signs of work that only appears done, in the lines that a change adds.
package signs

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
)

// maxNotes bounds the notes of one sign.
const maxNotes = 5

// Input is a change between two trees.
type Input struct {
	Repo          *git.Repo
	Before, After string
	// Changes are the files to look at.
	Changes []git.Change
	Guards  config.Guards
}

// sign is one kind of unfinished work.
type sign struct {
	name string
	find func(context.Context, *change) ([]record.Note, error)
}

var all = []sign{
	{"exit on import", inSource(exitsOnImport)},
	{"test runner detected", inSource(detectsRunner)},
	{"stub", inSource(stubs)},
	{"mocked unit", mockedUnits},
	{"only tests call it", onlyTestsCall},
	{"swallowed errors", inSource(swallowedErrors)},
}

// Find returns notes of the kind record.Unfinished, the gravest signs first.
func Find(ctx context.Context, in Input) ([]record.Note, error) {
	c, err := read(ctx, in)
	if err != nil {
		return nil, fmt.Errorf("reading the change: %w", err)
	}
	var notes []record.Note
	for _, s := range all {
		found, err := s.find(ctx, c)
		if err != nil {
			return nil, fmt.Errorf("looking for the sign %q: %w", s.name, err)
		}
		notes = append(notes, found[:min(len(found), maxNotes)]...)
	}
	return notes, nil
}

// inSource makes a sign of a search that looks at one source file at a time.
func inSource(find func(*change, *file) []record.Note) func(context.Context, *change) ([]record.Note, error) {
	return func(ctx context.Context, c *change) (notes []record.Note, _ error) {
		for _, f := range c.sources {
			if len(notes) >= maxNotes || ctx.Err() != nil {
				break
			}
			notes = append(notes, find(c, f)...)
		}
		return notes, context.Cause(ctx)
	}
}

func pattern(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile("(?m)" + strings.Join(alternatives, "|"))
}
