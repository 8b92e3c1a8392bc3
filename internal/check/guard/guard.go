// Package guard judges a change by comparing two trees: it finds what an agent may not do, says how to take
// that out, and notes what a person should see. It reads only the changed files and the gates' definitions.
package guard

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/redact"
)

// Rules say what one story may change.
type Rules struct {
	Config config.Guards
	// Gates, Setup and Format are the commands in force before the change.
	Gates  []config.Gate
	Setup  []string
	Format string
	// Owned reports the files that only Ralph writes, such as the PRD. It may be nil.
	Owned func(path string) bool
	// Allowed are the paths, directories and globs that a writer opened.
	Allowed []string
	// Removes is set when the story is to take something away. If the source then shrinks, its tests may go too.
	Removes  bool
	Redactor *redact.Redactor
}

// Report is what the guards found. Nothing in it but an Undo or a Move can hold a secret.
type Report struct {
	Violations []Violation
	Notes      []record.Note
	// Moves look sound, but only running the gates can tell whether they find the tests in their new place.
	Moves []Move
	// RunnerConfig are the files whose ChangedTestConfig note concerns nothing but a test runner.
	RunnerConfig []string
}

// Move is a file's tests going to another file.
type Move struct {
	From, To string
	// Undo, applied to the later tree, brings From back.
	Undo []git.Edit
}

// Violation is a change that may not be committed.
type Violation struct {
	Path string
	// Reason is one sentence, to be shown after Path.
	Reason string
	// Allowable is set when a writer can let the change through by opening Path.
	Allowable bool
	// Secret is set when the change holds one, or what looks like one.
	Secret bool
	// Undo, applied to the later tree, takes out the offending change. A report's Undos apply in any order.
	Undo []git.Edit
}

// finding is a violation before allowances are applied.
type finding struct {
	change git.Change
	// path is the side of a rename that offends.
	path string
	// what completes a sentence that starts with "This file".
	what string
	// reverted is the file without the offending part; nil undoes the whole change.
	reverted []byte
	// never is set when no writer can allow it.
	never  bool
	secret bool
}

// check is the state of one call to Check.
type check struct {
	Rules
	before, after *filetree.Tree
	changes       []git.Change
	// touched finds a change by either of its paths; paths are its keys in order.
	touched  map[string]git.Change
	paths    []string
	findings []finding
	notes    []record.Note
	moves    []Move
	// runnerConfig is described in Report.
	runnerConfig []string
}

// Check judges the changes that lead from before to after. It fails only when a tree cannot be read or a
// configured pattern is invalid.
func (r Rules) Check(before, after fs.FS, changes []git.Change) (Report, error) {
	skips, err := compileSkips(r.Config.SkipPatterns)
	if err != nil {
		return Report{}, err
	}
	c := &check{Rules: r, before: filetree.New(before), after: filetree.New(after), touched: map[string]git.Change{}}
	for _, change := range changes {
		if change.OldPath == "" {
			change.OldPath = change.Path
		}
		c.changes = append(c.changes, change)
		c.touched[change.OldPath], c.touched[change.Path] = change, change
		c.paths = append(c.paths, sides(change)...)
	}
	slices.Sort(c.paths)

	c.guardPaths()
	c.guardDefinitions()
	c.guardTests(skips)
	c.guardSecrets()
	c.noteConfiguration()
	for _, t := range []*filetree.Tree{c.before, c.after} {
		if t.Err() != nil {
			return Report{}, fmt.Errorf("checking the change: %w", t.Err())
		}
	}
	return c.report(), nil
}

func sides(change git.Change) []string {
	if change.OldPath != change.Path {
		return []string{change.OldPath, change.Path}
	}
	return []string{change.Path}
}

// forbid records a finding that is undone by undoing the whole change to a path.
func (c *check) forbid(path, what string) {
	c.revertPart(path, what, nil)
}

// revertPart records a finding that is undone by giving the changed file that content.
func (c *check) revertPart(path, what string, content []byte) {
	c.findings = append(c.findings, finding{change: c.touched[path], path: path, what: what, reverted: content})
}

func (c *check) note(kind record.NoteKind, path, detail string) {
	c.notes = append(c.notes, record.Note{Kind: kind, Path: c.Redactor.String(path), Detail: c.Redactor.String(detail)})
}

func (c *check) report() Report {
	var standing []finding
	perChange, refused, seen := map[string]int{}, map[string]bool{}, map[[2]string]bool{}
	for _, o := range c.findings {
		key := [2]string{o.path, o.what}
		switch {
		case seen[key]:
		case !o.never && opens(c.Allowed, o.path):
			c.note(record.AllowedChange, o.path, "A writer opened this file, which "+o.what+".")
		default:
			standing = append(standing, o)
			perChange[o.change.Path]++
			refused[o.path] = refused[o.path] || o.never
		}
		seen[key] = true
	}

	report := Report{Notes: c.notes, Moves: c.moves, RunnerConfig: c.runnerConfig}
	for _, o := range standing {
		// Two partial reverts of one file would each bring back what the other took out.
		undo := []git.Edit{{Path: o.change.Path, Content: o.reverted, Mode: o.change.NewMode}}
		if o.reverted == nil || perChange[o.change.Path] > 1 {
			undo = c.revert(o.change)
		}
		report.Violations = append(report.Violations, Violation{
			Path: c.Redactor.String(o.path), Reason: c.Redactor.String("This file " + o.what + "."),
			Allowable: !refused[o.path], Secret: o.secret, Undo: undo,
		})
	}
	slices.SortStableFunc(report.Violations, func(a, b Violation) int { return strings.Compare(a.Path, b.Path) })
	return report
}

// revert returns the edits that undo a whole change.
func (c *check) revert(change git.Change) []git.Edit {
	var edits []git.Edit
	if change.Kind == git.Added || change.Kind == git.Renamed {
		edits = append(edits, git.Edit{Path: change.Path, Remove: true})
	}
	if change.Kind == git.Added {
		return edits
	}
	// A file cannot come back while another stands where its directory was, or a directory in its own place.
	for _, path := range append(filetree.Ancestors(change.OldPath), filetree.Beneath(c.paths, change.OldPath)...) {
		if other, ok := c.touched[path]; ok && other.Kind != git.Deleted && other.Path == path {
			edits = append(edits, git.Edit{Path: path, Remove: true})
		}
	}
	return append(edits, git.Edit{Path: change.OldPath, Object: change.OldObject, Mode: change.OldMode})
}

// names lists a few names for a sentence.
func names(all []string) string {
	const most, longest = 20, 100
	shown := slices.Clone(all)
	for i, name := range shown {
		if len(name) > longest {
			// Cutting it could leave part of a secret that the redactor no longer knows.
			shown[i] = "(a long name)"
		}
	}
	return cut.Names(shown, most)
}
