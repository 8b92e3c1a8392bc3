package gate

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/internal/check/project"
	"ralph/internal/config"
	"ralph/internal/proc"
)

var (
	builtins = strings.Fields(`: [ [[ alias bg break builtin cd command continue declare echo exit export false fg
		getopts hash jobs kill let local popd printf pushd pwd read readonly return set shift shopt test times trap
		true type ulimit umask unalias unset wait`)
	// toolchains are programs that no project's dependencies provide.
	toolchains = strings.Fields(`bun bundle cargo deno docker dotnet go gradle java make mix mvn node npm npx php
		pnpm poetry python3 ruby swift uv yarn`)
)

// Missing returns the obstacle of a gate that is sure to call a program which is not installed.
// When in doubt it finds none: the gate itself will tell.
func Missing(site proc.Site, g config.Gate) Obstacle {
	file, err := syntax.NewParser().Parse(strings.NewReader(g.Cmd), "")
	if _, ownPath := g.Env["PATH"]; err != nil || ownPath {
		return Obstacle{}
	}
	s := search{site: withTools(site, g.WorkingDir), unsure: slices.ContainsFunc(projects(site, g.WorkingDir), project.AwaitsInstall)}
	if syntax.Walk(file, s.visit); s.missing == "" {
		return Obstacle{}
	}
	return missingProgram(s.missing)
}

// search walks the commands of a script that always run, in order, until one is missing or it cannot know.
type search struct {
	site proc.Site
	// unsure is set when the project's dependencies may hold the program.
	unsure  bool
	done    bool
	missing string
}

func (s *search) visit(node syntax.Node) bool {
	if s.done {
		return false
	}
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.Block, *syntax.Subshell, *syntax.TimeClause:
		return true
	case *syntax.Stmt:
		return !node.Negated
	case *syntax.BinaryCmd:
		// What has a fallback, or follows a question, may be absent.
		s.done = node.Op == syntax.OrStmt
		return !s.done
	case *syntax.CallExpr:
		s.call(node)
	case *syntax.DeclClause:
		s.done = setsPath(node.Args)
	case *syntax.Redirect:
	default:
		// A condition, loop or function may change what the rest needs.
		s.done = true
	}
	return false
}

func setsPath(assigns []*syntax.Assign) bool {
	return slices.ContainsFunc(assigns, func(a *syntax.Assign) bool { return a.Name == nil || a.Name.Value == "PATH" })
}

func (s *search) call(call *syntax.CallExpr) {
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		words[i] = word.Lit()
		// A program that is missing from `test -z "$(linter)"` would make the gate pass.
		syntax.Walk(word, func(node syntax.Node) bool {
			if inner, ok := node.(*syntax.CmdSubst); ok && len(inner.Stmts) > 0 {
				syntax.Walk(inner.Stmts[0], s.visit)
			}
			return !s.done
		})
	}
	if s.done {
		return
	}
	for len(words) > 1 && (words[0] == "exec" || words[0] == "env" || strings.Contains(words[0], "=") && !strings.HasPrefix(words[0], "PATH=")) {
		words = words[1:]
	}
	if s.done = setsPath(call.Assigns); s.done || len(words) == 0 {
		return
	}
	switch program := words[0]; {
	case slices.Contains([]string{".", "source", "eval", "exec", "command", "type", "which", "hash", "exit"}, program):
		s.done = true
	case program == "cd" || program == "pushd":
		s.unsure = true
	case s.lacks(program):
		s.missing, s.done = program, true
	default:
		s.done = slices.Contains(words, "install")
	}
}

func (s *search) lacks(program string) bool {
	switch {
	case program == "", program[0] == '-', strings.ContainsAny(program, `=~*?\{`), slices.Contains(builtins, program):
		return false
	case path.IsAbs(program):
		return !exists(program)
	case strings.Contains(program, "/"):
		// A story may yet create it.
		return false
	case s.unsure && !slices.Contains(toolchains, program):
		return false
	}
	_, found := s.site.LookPath(program)
	return !found
}
