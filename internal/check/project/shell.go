package project

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var plainWord = regexp.MustCompile(`^[\w./:@%+=,-]+$`)

// quote returns text as one word for a shell.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// grouped returns a script in a form that can follow && without a change in its meaning.
func grouped(script string) string {
	if strings.Contains(script, "||") || strings.ContainsAny(script, ";\n") {
		return "(" + script + ")"
	}
	return script
}

// statement is one command of a script.
type statement struct {
	text string
	// simple is set for a command whose effect on later ones, if it has any, is only through files.
	simple bool
	// writes is set when it redirects output to a file.
	writes bool
}

// statements splits a script at its line ends and at each &&. It returns nil for one that does not parse.
func statements(script string) (all []statement) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	var split func(*syntax.Stmt)
	split = func(s *syntax.Stmt) {
		if both, ok := s.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt && !isCondition(both.X) {
			split(both.X)
			split(both.Y)
			return
		}
		all = append(all, newStatement(s))
	}
	for _, s := range file.Stmts {
		split(s)
	}
	return all
}

var conditions = set("[ test grep command which")

// isCondition reports whether a command before && asks a question, so that its failure is not the script's.
func isCondition(s *syntax.Stmt) bool {
	switch cmd := s.Cmd.(type) {
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.OrStmt || isCondition(cmd.X) || isCondition(cmd.Y)
	case *syntax.CallExpr:
		return len(cmd.Args) > 0 && conditions[cmd.Args[0].Lit()]
	}
	return true
}

var (
	statefulPrograms = set("source . set shopt pushd popd trap eval umask alias")
	continuation     = regexp.MustCompile(`\s*\\\n\s*`)
)

func newStatement(s *syntax.Stmt) statement {
	var text strings.Builder
	_ = syntax.NewPrinter(syntax.SingleLine(!hasHereDocument(s))).Print(&text, s) // a builder does not fail
	st := statement{text: strings.TrimSpace(text.String()), simple: !s.Background && !changesShell(s)}
	if !hasHereDocument(s) {
		st.text = continuation.ReplaceAllString(st.text, " ")
	}
	st.writes = slices.ContainsFunc(s.Redirs, func(r *syntax.Redirect) bool {
		return (r.Op == syntax.RdrOut || r.Op == syntax.AppOut) && !strings.HasPrefix(r.Word.Lit(), "/dev/")
	})
	return st
}

// changesShell reports whether a statement sets something for the commands after it, also inside an if or a loop.
func changesShell(s *syntax.Stmt) (found bool) {
	syntax.Walk(s, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst:
			return false
		case *syntax.CallExpr:
			found = found || len(n.Args) == 0 || statefulPrograms[n.Args[0].Lit()]
		case *syntax.DeclClause, *syntax.FuncDecl:
			found = true
		}
		return !found
	})
	return found
}

func hasHereDocument(s *syntax.Stmt) (found bool) {
	syntax.Walk(s, func(node syntax.Node) bool {
		if r, ok := node.(*syntax.Redirect); ok && r.Hdoc != nil {
			found = true
		}
		return !found
	})
	return found
}

// bashOnly matches what parses as POSIX shell, but means something else there.
var bashOnly = regexp.MustCompile(`\[\[| == |&>|\{\S*,\S*\}|\b(?:source|pushd|shopt) |pipefail|\becho -e\b|\n`)

// asGate returns a script of a workflow, which bash runs, as a command for sh.
func asGate(script, shell string) string {
	_, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	switch {
	case shell == "bash" && (strings.Contains(script, " | ") || strings.Contains(script, "\n")):
		// GitHub adds pipefail only when the step names its shell.
		return "bash -eo pipefail -c " + quote(script)
	case err != nil || bashOnly.MatchString(script):
		return "bash -e -c " + quote(script)
	}
	return script
}
