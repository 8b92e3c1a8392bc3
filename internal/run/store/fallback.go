package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/record"
)

// FallbackPrefix starts the branches that hold records on a server which refuses other refs.
const FallbackPrefix = "refs/heads/ralph-records/"

// FallbackRef returns where the record of that name goes if prefix is refused, or "" if prefix is for branches already.
func FallbackRef(prefix, name string) string {
	if strings.HasPrefix(prefix, "refs/heads/") {
		return ""
	}
	return FallbackPrefix + name
}

// FellBack reports whether the record is at Fallback.
func (s *Store) FellBack() bool { return s.fellBack.Load() }

// RecordRef returns the ref that holds the record, or that a new one is tried at first.
func (s *Store) RecordRef() string {
	if s.FellBack() {
		return s.Fallback
	}
	return s.Ref
}

// fetchEither fetches refs, of which Ref is the first. Where there is no such ref, Fallback's id takes its place.
func (s *Store) fetchEither(ctx context.Context, fetch func(context.Context, *git.Repo, ...string) ([]string, error), refs []string) ([]string, error) {
	if s.Fallback == "" {
		return fetch(ctx, s.Repo, refs...)
	}
	ids, err := fetch(ctx, s.Repo, append(slices.Clip(refs), s.Fallback)...)
	if err != nil {
		return nil, err
	}
	fallback := ids[len(refs)]
	if s.fellBack.Store(ids[0] == "" && fallback != ""); s.FellBack() {
		ids[0] = fallback
	}
	return ids[:len(refs)], nil
}

// fallBack returns err, the outcome of pushing a record's first commit to Ref. After a refusal it tries Fallback instead.
// A record never moves later, since two workers might then each go on with their own.
func (s *Store) fallBack(ctx context.Context, rec *record.Record, commit string, err error) error {
	first, refused := errors.AsType[*record.RefusedError](err)
	if !refused || s.Fallback == "" {
		return err
	}
	if err = s.push(ctx, rec, "", []git.Update{{Ref: s.Fallback, New: commit}}); err == nil {
		s.fellBack.Store(true)
	}
	if second, refused := errors.AsType[*record.RefusedError](err); refused {
		return &record.RefusedError{
			Reason: fmt.Sprintf("GitHub refused the run's record, both as `%s` and as the branch `%s`. Exclude such branches from the "+
				"repository's rules, or have the operator set `RALPH_RECORD_PREFIX` to a prefix that it accepts.", s.Ref, strings.TrimPrefix(s.Fallback, "refs/heads/")),
			Output: first.Output + "\n" + second.Output,
		}
	}
	return err
}
