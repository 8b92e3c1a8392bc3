package mutation

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/syntax"
)

var (
	// emptyReturn already returns what an early return would.
	emptyReturn = regexp.MustCompile(`^(?:return\b)?(?:[\s,;]|nil|null|None|undefined|false|0|""|[\w.]+\{\}|Ok\(\(\)\)|Self::default\(\)|_+)*$`)
	// goConstant returns what may be its type's zero value.
	goConstant = regexp.MustCompile(`^return (?:[a-z]{3,}\.)?[A-Z]\w*(?:, nil)?$`)
	// action is a call, or an assignment to a member.
	action = regexp.MustCompile(`(?s)^(?:await )?[A-Za-z][\w.:]*(?:\(.*\)\??|(?:\.\w+|\[.*\]) = .*)$`)
	// housekeeping is what a passing test cannot tell from its absence.
	housekeeping = regexp.MustCompile(`(?i)^(?:await )?(?:(?:if|for|while|switch|return|func|super|this|assert)\(|(?:[\w.]+\.)?(?:r?(?:un)?lock|close|cancel|stop|flush|done|release|dispose|drop|clear(?:timeout|interval)|unref|helper)\w*\()`)
	shellCommand = regexp.MustCompile(`^(?:echo|printf|cat|cp|mv|rm|mkdir|touch)\s`)
)

// statement breaks a line that has no operator or value to change: it returns nothing, or skips the line's effect.
func (s *source) statement(n int) []breakage {
	line := s.Line(n)
	whole := syntax.Span{From: line.From, To: s.StatementEnd(line.From)}
	code, fn := s.breakable[whole.From:whole.To], s.FunctionAt(line.From)
	switch {
	case s.Language == syntax.Shell && shellCommand.MatchString(code) && !s.Continues(n):
		return []breakage{{Span: whole, with: "true || " + s.TextIn(whole), rank: effect, how: quote(s.TextIn(whole)) + " skipped"}}
	case fn == nil || fn.Expression || !s.startsStatement(n):
		return nil
	case strings.HasPrefix(code, "return ") && !emptyReturn.MatchString(code):
		found := s.returnEarly(fn, line.From, "nothing returned in place of "+quote(strings.TrimPrefix(s.TextIn(whole), "return ")))
		if s.Language == syntax.Go && goConstant.MatchString(code) {
			found[0].rank = unfair
		}
		return found
	case action.MatchString(code) && !housekeeping.MatchString(code):
		return s.skip(whole)
	}
	return nil
}

// startsStatement reports whether a line is no part of an expression that began before it.
func (s *source) startsStatement(n int) bool {
	around := s.Around(n)
	inBlock := around < 0 || s.Language != syntax.Python && s.Code[around] == '{'
	return inBlock && !s.Continues(n) && !strings.HasSuffix(s.CodeIn(s.Line(n-1)), ",")
}

func (s *source) skip(statement syntax.Span) []breakage {
	text := s.TextIn(statement)
	b := breakage{Span: statement, rank: effect, how: quote(text) + " skipped"}
	switch {
	case s.Language == syntax.Python:
		b.with = "if False: " + text
	case s.Language == syntax.JavaScript || s.Language == syntax.Java:
		b.with = "if (false) " + text
	case s.Language == syntax.Go:
		b.with = "if false { " + text + " }"
	case s.Language == syntax.Rust && strings.HasPrefix(s.Code[statement.To:], ";"):
		b.with = "if false { " + text + "; }"
	default:
		return nil
	}
	return []breakage{b}
}

// emptied makes a function do nothing, and is for one that has no other breakage.
func (s *source) emptied(fn *syntax.Function) []breakage {
	first := s.firstAction(fn)
	if first < 0 {
		return nil
	}
	how := quote(fn.Name) + " made to do nothing"
	found := s.returnEarly(fn, first, how)
	if fn.Expression {
		found = []breakage{{Span: fn.Body, with: "void (" + s.TextIn(fn.Body) + ")" + s.asNever(), rank: result, how: how}}
	}
	for i := range found {
		found[i].line = s.LineAt(first)
		if body := s.breakable[fn.Body.From:fn.Body.To]; emptyReturn.MatchString(strings.TrimSpace(body)) || fn.Name == "Error" || housekeeping.MatchString(fn.Name+"(") {
			found[i].rank = unfair
		}
	}
	return found
}

// firstAction returns the offset of the first statement in a function that does something, or -1.
func (s *source) firstAction(fn *syntax.Function) int {
	body := s.live[fn.Body.From:fn.Body.To]
	if onlyStructure.MatchString(body) {
		return -1
	}
	if s.Language == syntax.Python {
		return s.Trim(fn.Body).From + s.docstring(fn)
	}
	return s.Trim(fn.Body).From
}

// docstring returns how far the statement after a Python function's docstring is from the start of the body.
func (s *source) docstring(fn *syntax.Function) int {
	body := s.Trim(fn.Body)
	if !strings.ContainsAny(s.Code[body.From:body.From+1], `"'`) {
		return 0
	}
	return s.Trim(syntax.Span{From: min(body.To, s.StatementEnd(body.From)), To: body.To}).From - body.From
}

// returnEarly puts, before the statement at an offset, one that returns the empty value of the function's type.
func (s *source) returnEarly(fn *syntax.Function, at int, how string) []breakage {
	var with string
	switch s.Language {
	case syntax.Go:
		zeros := make([]string, len(fn.Results))
		for i, kind := range fn.Results {
			zeros[i] = "*new(" + kind + ")"
		}
		with = "if true { return " + strings.Join(zeros, ", ") + " }; "
	case syntax.Python:
		with = "return None; "
		if n := s.LineAt(at); s.Line(n).From == at {
			with = "return None\n" + s.Text[at-s.Indent(n):at]
		}
	case syntax.JavaScript:
		// TypeScript narrows no types in code that it knows to be unreachable.
		with = "if (Date.now()) return undefined" + s.asNever() + "; "
	case syntax.Java:
		with = fmt.Sprintf("if (true) return%s; ", javaZero(fn.Results[0]))
	case syntax.Rust:
		with = "if true { return Default::default(); } "
		if len(fn.Results) > 0 && strings.Contains(strings.SplitN(fn.Results[0], "<", 2)[0], "Result") {
			with = "if true { return Ok(Default::default()); } "
		}
	default:
		with = "return; "
	}
	return []breakage{{Span: syntax.Span{From: at, To: at}, with: with, rank: result, how: how}}
}

// asNever returns the cast with which TypeScript takes a value for any type.
func (s *source) asNever() string {
	if strings.Contains(path.Ext(s.Path), "ts") {
		return " as never"
	}
	return ""
}

func javaZero(kind string) string {
	switch {
	case slices.Contains([]string{"void", "public", "protected", "private"}, kind): // a constructor has only its modifier
		return ""
	case kind == "boolean":
		return " false"
	case slices.Contains([]string{"int", "long", "short", "byte", "char", "float", "double"}, kind):
		return " 0"
	}
	return " null"
}
