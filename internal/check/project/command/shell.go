package command

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// checkoutRoot stands for the checkout's absolute path, and dynamicText for text that only running could give.
	checkoutRoot = "/\x01"
	dynamicText  = "\x00"
	maxWord      = 4096
	maxScript    = 256 << 10
)

// locate turns a command's argument into a path in the tree.
func (s scope) locate(arg string) (string, bool) {
	dir := s.dir
	if rest, ok := strings.CutPrefix(arg, checkoutRoot); ok {
		dir, arg = ".", "./"+rest
	}
	name := path.Join(dir, arg)
	return name, arg != "" && !path.IsAbs(arg) && !strings.Contains(arg, dynamicText) && !strings.HasPrefix(name+"/", "../")
}

// cd stays where it is when the directory cannot be known.
func (s *scope) cd(arg string) {
	if arg == "-" {
		arg = s.vars["OLDPWD"]
	}
	if dir, ok := s.locate(arg); ok {
		s.vars["OLDPWD"], s.dir = s.lookup("PWD"), dir
	}
}

func (s scope) lookup(name string) string {
	if name == "PWD" {
		return checkoutRoot + "/" + s.dir
	}
	if value, ok := s.vars[name]; ok {
		return value
	}
	return dynamicText
}

// shell follows the commands of a script, up to any syntax error.
func (t *tracer) shell(script string, s scope) {
	if s.depth > maxDepth {
		return
	}
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script[:min(len(script), maxScript)])) {
		if err != nil {
			return
		}
		t.walk(stmt, &s)
	}
}

var outputCheckers = set("grep egrep fgrep rg diff cmp jq")

func (t *tracer) walk(root syntax.Node, s *scope) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if t.steps > maxSteps {
			return false
		}
		switch n := node.(type) {
		case *syntax.Stmt:
			if call, ok := n.Cmd.(*syntax.CallExpr); ok {
				t.call(call, n.Redirs, s)
			}
		case *syntax.DeclClause:
			s.assign(n.Args)
		case *syntax.Subshell:
			t.walkApart(n.Stmts, *s, false)
			return false
		case *syntax.CmdSubst:
			t.walkApart(n.Stmts, *s, true)
			return false
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe || n.Op == syntax.PipeAll {
				t.pipe(n, *s)
				return false
			}
		}
		return true
	})
}

// walkApart follows statements whose changes of directory and variables do not last.
func (t *tracer) walkApart(stmts []*syntax.Stmt, s scope, testing bool) {
	s = s.child()
	s.testing = s.testing || testing
	for _, stmt := range stmts {
		t.walk(stmt, &s)
	}
}

func (t *tracer) pipe(pipe *syntax.BinaryCmd, s scope) {
	s.depth-- // The stages of a long pipeline are siblings.
	from, to := s.argv(pipe.X.Cmd), s.argv(pipe.Y.Cmd)
	if len(from) > 1 && from[0] == "cat" && len(to) > 0 && shells[path.Base(to[0])] {
		t.command(append(to[:1:1], from[1]), &s)
	}
	t.walkApart([]*syntax.Stmt{pipe.X}, s, len(to) > 0 && outputCheckers[to[0]])
	t.walkApart([]*syntax.Stmt{pipe.Y}, s, false)
}

func (t *tracer) call(call *syntax.CallExpr, redirects []*syntax.Redirect, s *scope) {
	t.steps++
	argv := s.argv(call)
	s.assign(call.Assigns)
	for _, r := range redirects {
		if _, interprets := interpreterOf(argv); r.Op == syntax.RdrIn && interprets {
			argv = append(argv, s.expand(r.Word.Parts))
		}
	}
	t.command(argv, s)
}

func (s *scope) assign(assigns []*syntax.Assign) {
	const maxVariables = 256
	for _, a := range assigns {
		if a.Name != nil && a.Value != nil && len(s.vars) < maxVariables {
			s.vars[a.Name.Value] = s.expand(a.Value.Parts)
		}
	}
}

// argv expands a simple command's words; it is nil for any other command.
func (s scope) argv(cmd syntax.Command) []string {
	call, ok := cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	var argv []string
	for _, w := range call.Args {
		text := s.expand(w.Parts)
		if _, unquoted := w.Parts[0].(*syntax.ParamExp); unquoted {
			argv = append(argv, strings.Fields(text)...)
		} else {
			argv = append(argv, text)
		}
	}
	return argv
}

func (s scope) expand(parts []syntax.WordPart) string {
	var out strings.Builder
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			out.WriteString(unescape(p.Value))
		case *syntax.SglQuoted:
			out.WriteString(p.Value)
		case *syntax.DblQuoted:
			out.WriteString(s.expand(p.Parts))
		case *syntax.ParamExp:
			out.WriteString(s.parameter(p))
		case *syntax.CmdSubst:
			out.WriteString(s.output(p))
		default:
			out.WriteString(dynamicText)
		}
		if out.Len() > maxWord && len(parts) > 1 {
			return dynamicText
		}
	}
	return out.String()
}

var unescape = strings.NewReplacer(`\\`, `\`, `\`, "").Replace

func (s scope) parameter(p *syntax.ParamExp) string {
	if p.Param == nil {
		return dynamicText
	}
	value := s.lookup(strings.Replace(p.Param.Value, "BASH_SOURCE", "0", 1))
	if p.Exp == nil {
		return value
	}
	defaults := p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull
	switch {
	case defaults && value != dynamicText:
		return value
	case defaults && p.Exp.Word != nil:
		return s.expand(p.Exp.Word.Parts)
	}
	return dynamicText
}

// output knows the few command substitutions with which scripts find their way about.
func (s scope) output(sub *syntax.CmdSubst) string {
	if len(sub.Stmts) != 1 {
		return dynamicText
	}
	cmd := sub.Stmts[0].Cmd
	if both, ok := cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
		if argv := s.argv(both.X.Cmd); len(argv) > 1 && argv[0] == "cd" {
			s = s.child()
			s.cd(argv[len(argv)-1])
			cmd = both.Y.Cmd
		}
	}
	switch argv := s.argv(cmd); {
	case len(argv) == 0:
	case argv[0] == "pwd":
		return s.lookup("PWD")
	case argv[0] == "dirname" && !strings.Contains(argv[len(argv)-1], dynamicText):
		return path.Dir(argv[len(argv)-1])
	case slices.Equal(argv, []string{"git", "rev-parse", "--show-toplevel"}):
		return checkoutRoot
	}
	return dynamicText
}
