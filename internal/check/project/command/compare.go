package command

import (
	"maps"
	"slices"

	"ralph/internal/check/filetree"
	"ralph/internal/git"
)

// Alteration is a changed file that alters what a command does.
type Alteration struct {
	Path string
	// What completes a sentence that starts with "This file".
	What string
	// Reverted is the file without the offending part; nil when the whole change to it must be undone.
	Reverted []byte
}

// comparison is the state of one call to Alterations.
type comparison struct {
	before, after *filetree.Tree
	// touched finds a change by either of its paths; paths are its keys in order.
	touched map[string]git.Change
	paths   []string
	found   []Alteration
}

// Alterations returns the changes between two trees that alter what the commands do in the first.
// touched holds each change under its old and its new path.
func Alterations(before, after *filetree.Tree, touched map[string]git.Change, commands []Command) []Alteration {
	if len(touched) == 0 {
		return nil
	}
	c := &comparison{before: before, after: after, touched: touched, paths: slices.Sorted(maps.Keys(touched))}
	t := newTracer(before)
	for _, command := range commands {
		t.follow(command)
	}
	t.followWorkspaces(c.paths)
	for _, name := range c.paths {
		folded := filetree.Fold(name)
		if subject, ok := t.scripts[folded]; ok {
			c.forbid(name, "is run by "+subject+" and is protected")
		} else if subject, ok := t.shadows[folded]; ok && !t.parsed[name] && before.Stat(name) == nil {
			c.forbid(name, "would take the place of what "+subject+" runs")
		}
	}
	c.guardPackages(t.packages)
	c.guardGoals(t)
	return c.found
}

func (c *comparison) forbid(path, what string) { c.revertPart(path, what, nil) }

func (c *comparison) revertPart(path, what string, content []byte) {
	c.found = append(c.found, Alteration{Path: path, What: what, Reverted: content})
}

// edited reports whether a changed path is a regular file now, and was not renamed.
func (c *comparison) edited(name string) bool {
	change, ok := c.touched[name]
	return ok && change.Path == change.OldPath && c.after.IsFile(name)
}
