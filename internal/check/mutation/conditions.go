package mutation

import (
	"regexp"
	"strings"

	"ralph/internal/check/syntax"
)

var ifHead = regexp.MustCompile(`^(?:\} else |else |el)?if\b\s*`)

// negation turns round the condition of an `if`.
func (s *source) negation(line syntax.Span) []breakage {
	head := ifHead.FindString(s.breakable[line.From:line.To])
	from := line.From + len(head)
	if head == "" || from == line.To {
		return nil
	}
	condition, not := syntax.Span{From: from, To: from}, "!("
	switch s.Language {
	case syntax.Python:
		condition.To, not = s.Block(from).From-1, "not ("
	case syntax.Go, syntax.Rust:
		condition.To = s.Block(from).From - 1
		condition.From += strings.LastIndexByte(s.Code[from:max(from, condition.To)], ';') + 1
	case syntax.Shell:
		return []breakage{{Span: condition, with: "! ", how: "the condition negated"}}
	default:
		if s.Code[from] == '(' {
			condition = syntax.Span{From: from + 1, To: s.Closer(from)}
		}
	}
	if condition.To <= condition.From {
		return nil
	}
	condition = s.Trim(condition)
	if code := s.breakable[condition.From:condition.To]; strings.Trim(code, "_") == "" || strings.HasPrefix(code, "let ") {
		return nil
	}
	return []breakage{{Span: condition, with: not + s.TextIn(condition) + ")", how: quote(s.TextIn(condition)) + " negated"}}
}

var (
	connective = regexp.MustCompile(`\s(&&|\|\||and|or)(?:\s|$)`)
	// boundary ends an operand of a connective.
	boundary = regexp.MustCompile(`&&|\|\||\b(?:and|or|if|elif|else|for|while|return|case|assert|lambda|yield)\b|=>|->|[,;{}]|\s\?\s|:(?:\s|$)|\s[-+*/|&:]?=\s|[()\[\]]`)
	// nullGuard is an operand that only keeps its neighbour from crashing.
	nullGuard = regexp.MustCompile(`\b(?:nil|null|None|undefined|typeof|instanceof|isinstance|hasattr|let)\b|^!?(?:ok|_+)$`)
	compares  = regexp.MustCompile(`[=!<>]=|\s[<>]\s`)
)

// halves drops each side of `&&` and `||` in turn. The side stays in the code, unevaluated, so that its names stay in use.
func (s *source) halves(line syntax.Span) (found []breakage) {
	if s.Language == syntax.Shell {
		return nil
	}
	code := s.breakable[line.From:line.To]
	// Elsewhere a connective often chooses a default, and is no decision.
	if !ifHead.MatchString(code) && !compares.MatchString(code) && !strings.HasPrefix(code, "return ") {
		return nil
	}
	seen := map[syntax.Span]bool{}
	for _, at := range connective.FindAllStringSubmatchIndex(code, -1) {
		skip := map[string]string{"&&": "(true || ", "||": "(false && ", "and": "(True or ", "or": "(False and "}[code[at[2]:at[3]]]
		if s.Language == syntax.Ruby {
			skip = strings.ToLower(skip)
		}
		for _, side := range []syntax.Span{s.operandAfter(line, line.From+at[3]), s.operandBefore(line, line.From+at[2])} {
			if side.From < side.To && !seen[side] && !nullGuard.MatchString(s.breakable[side.From:side.To]) {
				seen[side] = true
				found = append(found, breakage{Span: side, with: skip + s.TextIn(side) + ")", rank: halfCondition, how: quote(s.TextIn(side)) + " dropped from the condition"})
			}
		}
	}
	return found
}

// operandAfter returns the operand that starts at an offset, or nothing if it goes on beyond the line.
func (s *source) operandAfter(line syntax.Span, from int) syntax.Span {
	for i := from; i <= line.To; {
		at := boundary.FindStringIndex(s.Code[i:line.To])
		if at == nil {
			return s.Trim(syntax.Span{From: from, To: line.To})
		}
		if c := s.Code[i+at[0]]; c != '(' && c != '[' {
			return s.Trim(syntax.Span{From: from, To: i + at[0]})
		}
		i = s.Closer(i+at[0]) + 1
	}
	return syntax.Span{}
}

// operandBefore returns the operand that ends at an offset, or nothing if it began before the line.
func (s *source) operandBefore(line syntax.Span, to int) syntax.Span {
	from := line.From
	for i := from; i < to; {
		at := boundary.FindStringIndex(s.Code[i:to])
		if at == nil {
			break
		}
		start := i + at[0]
		switch c := s.Code[start]; {
		case (c == '(' || c == '[') && s.Closer(start) < to:
			i = s.Closer(start) + 1
		case c == ')' || c == ']':
			return syntax.Span{}
		default:
			i += at[1]
			from = i
		}
	}
	return s.Trim(syntax.Span{From: from, To: to})
}
