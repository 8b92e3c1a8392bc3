package command

import (
	"maps"
	"path"
	"strings"

	"ralph/internal/check/filetree"
)

// maxDepth and maxSteps bound how far one command is followed through the scripts and targets that it runs.
const (
	maxDepth = 24
	maxSteps = 20000
)

// tracer follows commands through a tree, and collects what defines them.
type tracer struct {
	tree *filetree.Tree
	// subject names the command being followed, such as: the gate "test".
	subject string
	steps   int
	// scripts are protected whole, and shadows may not be created. Both map a folded path to its subject.
	scripts, shadows map[string]string
	// parsed are protected in part, so they are exempt from shadows, which then stops only their other spellings.
	parsed   map[string]bool
	packages map[string]*nodePackage
	// workspaces are the scripts that are run in every package beneath a directory.
	workspaces []workspaceCall
	goals      []makeGoal
	makefiles  map[makeCall]*makefile
	visited    map[string]bool
	calls      []Call
}

// scope is what a command inherits.
type scope struct {
	dir   string
	vars  map[string]string
	depth int
	// indirect is set inside a script, a package script or a recipe.
	indirect bool
	// testing is set where the programs that run are likely to be the ones under test: inside a script, or where
	// a check reads their output.
	testing bool
}

func (s scope) child() scope {
	s.vars = maps.Clone(s.vars)
	s.depth++
	return s
}

// first reports whether something is being followed for the first time.
func (t *tracer) first(key ...string) bool {
	joined := strings.Join(key, "\x00")
	seen := t.visited[joined]
	t.visited[joined] = true
	return !seen
}

// pin returns the file that a path leads to, if there is one, and protects the links on the way.
func (t *tracer) pin(name string) (file string, ok bool) {
	file, links := t.tree.Resolve(name)
	for _, link := range links {
		t.scripts[filetree.Fold(link)] = t.subject
	}
	return file, file != "" && t.tree.IsFile(file)
}

func newTracer(tree *filetree.Tree) *tracer {
	return &tracer{
		tree: tree, scripts: map[string]string{}, shadows: map[string]string{}, parsed: map[string]bool{},
		packages: map[string]*nodePackage{}, makefiles: map[makeCall]*makefile{}, visited: map[string]bool{},
	}
}

func (t *tracer) follow(c Command) {
	t.subject, t.steps = c.Subject, 0
	s := scope{dir: path.Join(".", c.Dir), vars: map[string]string{}}
	maps.Copy(s.vars, c.Env)
	t.shell(c.Script, s)
}
