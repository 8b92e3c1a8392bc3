package guard

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"ralph/internal/git"
	"ralph/internal/record"
)

// revision is a file's tests before and after a change.
type revision struct {
	change   git.Change
	old, new *suite
}

// lost returns the tests that are no longer in the file.
func (r revision) lost() []string {
	return missingFrom(r.new.tests, r.old.tests)
}

func missingFrom[V, W any](have map[string]V, want map[string]W) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(name string) bool {
		_, ok := have[name]
		return ok
	})
}

// arrivals are the places where a change put tests: by a test's name, and by a new file's whole content.
type arrivals struct {
	byName, byContent map[string][]*suite
}

// guardTests forbids taking tests out of the run.
func (c *check) guardTests(skips []*regexp.Regexp) {
	var revisions []revision
	arrived := arrivals{map[string][]*suite{}, map[string][]*suite{}}
	for _, change := range c.changes {
		r := revision{change, readSuite(c.Config, c.before, change.OldPath, skips), readSuite(c.Config, c.after, change.Path, skips)}
		if r.old.lineStarts == nil && r.new.lineStarts == nil {
			continue
		}
		revisions = append(revisions, r)
		for _, name := range missingFrom(r.old.tests, r.new.tests) {
			arrived.byName[name] = append(arrived.byName[name], r.new)
		}
		if change.Kind == git.Added {
			arrived.byContent[r.new.source] = append(arrived.byContent[r.new.source], r.new)
		}
	}
	removed := &removedCode{check: c}
	for _, r := range revisions {
		if r.old.holdsTests() {
			c.guardRemoval(r, arrived, removed)
		}
	}
	c.guardMarkers(revisions)
}

func (c *check) guardRemoval(r revision, arrived arrivals, removed *removedCode) {
	old := r.old
	succeeds := func(s *suite) bool { return s.succeeds(old) }
	lost := r.lost()
	gone := slices.DeleteFunc(slices.Clone(lost), func(name string) bool {
		return slices.ContainsFunc(arrived.byName[name], succeeds)
	})
	heirs := arrived.byContent[old.source]
	if len(lost) > 0 && len(gone) == 0 {
		heirs = slices.Concat(heirs, arrived.byName[lost[0]])
	}
	heir := slices.IndexFunc(heirs, succeeds)

	var what string
	switch {
	case r.change.Kind == git.Renamed && !r.new.succeeds(old):
		if heir < 0 {
			c.forbid(old.path, fmt.Sprintf("was renamed to %q, where it is no longer run as a test", r.change.Path))
			return
		}
	case r.change.Kind == git.Deleted:
		what = "is a test file and was deleted while the code that it covers remains"
	case old.emptiedIn(r.new):
		what = "was emptied of its tests while the code that they cover remains"
	default:
		if len(gone) > 0 && len(r.new.tests) < len(old.tests) {
			c.note(record.DeletedTest, r.change.Path, "Removed or renamed: "+names(gone)+".")
		}
		if r.change.Kind == git.Renamed {
			c.move(r.change, r.change.Path)
		}
		return
	}
	if heir >= 0 {
		c.move(r.change, heirs[heir].path)
		return
	}
	if subject := removed.coveredBy(old); subject != "" {
		c.note(record.DeletedTest, old.path, "Deleted with the code that it covers, in "+subject+".")
		return
	}
	if c.Removes && removed.sourceShrinks() {
		c.note(record.DeletedTest, old.path, "Deleted by a story that removes code.")
		return
	}
	c.forbid(old.path, what)
}

func (c *check) move(change git.Change, to string) {
	if !opens(c.Allowed, change.OldPath) {
		c.moves = append(c.moves, Move{From: change.OldPath, To: to, Undo: c.revert(change)})
	}
}

// succeeds reports whether tests that ran in an earlier file still run in this one.
func (s *suite) succeeds(old *suite) bool {
	if s.lineStarts == nil || s.lang != old.lang || setAside(s.path) && !setAside(old.path) {
		return false
	}
	if old.named {
		return s.named || s.inline && len(s.tests) > 0
	}
	return s.holdsTests() || s.inline
}
