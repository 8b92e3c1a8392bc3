// Package command follows a shell command through the scripts, package scripts and make targets of a tree, without
// running anything. It says what the command comes down to, and whether a change alters that.
package command

import (
	"path"
	"strings"

	"ralph/internal/check/filetree"
)

var set = filetree.Set

// Command is a shell command and where it runs.
type Command struct {
	// Subject names it in a sentence, such as: the gate "test".
	Subject string
	Script  string
	Dir     string
	Env     map[string]string
}

// Call is one program that a command may start. A call under a condition is listed like any other.
type Call struct {
	// Args are the program and its arguments. Wrappers are the words before them, such as "sudo" or "uv run".
	Args, Wrappers []string
	Dir            string
	// Indirect is set for a call inside a script, a package script or a recipe.
	Indirect bool
	// Followed is set when the calls that this one makes are listed after it.
	Followed bool
}

// Program returns the name of the program, without its directory.
func (c Call) Program() string { return path.Base(c.Args[0]) }

// String returns the program's name and its arguments.
func (c Call) String() string { return strings.Join(append([]string{c.Program()}, c.Args[1:]...), " ") }

// HoldsUnknown reports whether the text of a call has a part that only running the command could give.
func HoldsUnknown(text string) bool { return strings.Contains(text, dynamicText) }

// Calls lists what a command may start, in order. A script that it runs in all of a workspace's packages is followed
// into the directories given as packages.
func Calls(tree *filetree.Tree, c Command, packages []string) []Call {
	t := newTracer(tree)
	t.follow(c)
	manifests := make([]string, len(packages))
	for i, dir := range packages {
		manifests[i] = path.Join(dir, packageFile)
	}
	t.followWorkspaces(manifests)
	return t.calls
}

// Makefile is the targets that make knows in one directory.
type Makefile struct{ parsed *makefile }

// ReadMakefile reads a directory's makefile, with those that it includes.
func ReadMakefile(tree *filetree.Tree, dir string) Makefile {
	return Makefile{loadMakefile(tree, makeCall{dir: dir})}
}

// Source returns the file that defines a target, or "" when there is no such target.
func (m Makefile) Source(target string) string {
	if rules := m.parsed.rules[target]; len(rules) > 0 {
		return rules[0].file
	}
	return ""
}

// IsMakefile reports whether make reads a file of that name by itself.
func IsMakefile(base string) bool {
	return base == "GNUmakefile" || base == "makefile" || base == "Makefile"
}
