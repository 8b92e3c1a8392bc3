package mutation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/check/syntax"
)

// rank orders breakages: the lower, the likelier to change what the code does in a way that an assertion sees.
type rank int

const (
	decision rank = iota
	arithmetic
	value
	result
	effect
	halfCondition
	// unfair may well change nothing that matters. A test may notice, but none has to.
	unfair
)

// breakage replaces a span of a file.
type breakage struct {
	syntax.Span
	with, how string
	line      int
	rank      rank
}

// breakages returns the ways to break a line.
func (s *source) breakages(n int) []breakage {
	line := s.Line(n)
	if !s.acts(n) || line.To-line.From > maxLine || s.passesErrorOn(n) || s.returnsError(line) {
		return nil
	}
	found := slices.Concat(s.operators(line), s.numbers(line), s.halves(line))
	if !slices.ContainsFunc(found, func(b breakage) bool { return b.rank == decision }) {
		found = append(found, s.negation(line)...)
	}
	found = append(found, s.literals(line, len(found) == 0)...)
	if len(found) == 0 {
		found = s.statement(n)
	}
	for i := range found {
		found[i].line = n
	}
	return found
}

// maxLine is the length of the longest line that a person wrote.
const maxLine = 500

var goFailure = regexp.MustCompile(`^return (?:(?:-?\d+|" *"|nil|false|true|[\w.]+\{\}), )*(?:err|\w+Err|(?:\w+\.)?[eE]rr[A-Z]\w*)$|^return (?:.*, )?(?:errors\.New|\w+\.Errorf|&?[\w.]*Error)[({]`)

// returnsError reports whether a Go line returns an error, beside which the other values mean nothing.
func (s *source) returnsError(line syntax.Span) bool {
	return s.Language == syntax.Go && goFailure.MatchString(s.CodeIn(line))
}

var opposites = map[string]string{
	"===": "!==", "!==": "===", "==": "!=", "!=": "==", "<=": ">", ">=": "<", "<": ">=", ">": "<=",
	"is not": "is", "is": "is not", "not in": "in", "=": "!=", "-z": "-n", "-n": "-z",
	"-eq": "-ne", "-ne": "-eq", "-lt": "-ge", "-ge": "-lt", "-gt": "-le", "-le": "-gt",
	"true": "false", "false": "true", "True": "False", "False": "True",
	"+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "%": "*", "+=": "-=", "-=": "+=", "*=": "+=", "/=": "*=", "++": "--", "--": "++",
}

// operator finds, in its first group, something that has an opposite.
type operator struct {
	find *regexp.Regexp
	rank rank
}

var (
	comparison   = operator{regexp.MustCompile(`[^=!<>-](===|!==|==|!=|<=|>=)(?:[^=>]|$)`), decision}
	order        = operator{regexp.MustCompile(`\S ([<>]) \S`), decision}
	boolean      = operator{regexp.MustCompile(`\b(true|false|True|False)\b`), value}
	spacedSum    = operator{regexp.MustCompile(`[\w)\]?] (//|[-+*/]=|[-+*/%]) [\w($-]`), arithmetic}
	tightSum     = operator{regexp.MustCompile(`(?:[\w)](//|[-+*/%])|\]([-+/%]))[\w(]`), arithmetic}
	step         = operator{regexp.MustCompile(`^[\w.\[\]]+(\+\+|--);?$`), arithmetic}
	pythonWords  = operator{regexp.MustCompile(`\s(is not|is|not in)\s`), decision}
	shellTest    = operator{regexp.MustCompile(`\s(-eq|-ne|-lt|-ge|-gt|-le|==?|!=)\s`), decision}
	shellEmpty   = operator{regexp.MustCompile(`(?:\[|\btest) (-[zn])\s`), decision}
	usual        = []operator{comparison, order, boolean, spacedSum, step}
	exponentSign = regexp.MustCompile(`\b[\d.]+[eE]$`)
)

func (s *source) operatorsFor(code string) []operator {
	switch {
	case s.Language == syntax.Go:
		return append(slices.Clip(usual), tightSum)
	case s.Language == syntax.Python:
		return append(slices.Clip(usual), tightSum, pythonWords)
	case s.Language == syntax.Shell && strings.Contains(code, "(("):
		return []operator{comparison, spacedSum}
	case s.Language == syntax.Shell:
		return []operator{shellTest, shellEmpty}
	}
	return usual
}

func (s *source) operators(line syntax.Span) (found []breakage) {
	code := s.breakable[line.From:line.To]
	for _, op := range s.operatorsFor(code) {
		// Each search starts where the last operator ended, since two may share an operand of one letter.
		for from := 0; from < len(code); {
			match := op.find.FindStringSubmatchIndex(code[from:])
			if match == nil {
				break
			}
			at := syntax.Span{From: line.From + from + max(match[2], match[len(match)-2]), To: line.From + from + max(match[3], match[len(match)-1])}
			if from = at.To - line.From; !exponentSign.MatchString(s.Code[line.From:at.From]) {
				found = append(found, s.replace(at, opposites[s.CodeIn(at)], op.rank))
			}
		}
	}
	return found
}

func (s *source) replace(at syntax.Span, with string, r rank) breakage {
	return breakage{Span: at, with: with, rank: r, how: fmt.Sprintf("%s changed to %s", quote(s.TextIn(at)), quote(with))}
}

var (
	number          = regexp.MustCompile(`[\w.$]+`)
	beforeCompared  = regexp.MustCompile(`(?:[=!<>]=|[^=-][<>]|-(?:[lg][te]|eq|ne))\s*$`)
	beforeThreshold = regexp.MustCompile(`(?:[^=-][<>]=?|-[lg][te])\s*$|(?:\b(?:const|final|static)\b[^=]*|^[A-Z][A-Z\d_]*(?::[^=]*)?\s*)=\s*$`)
	afterThreshold  = regexp.MustCompile(`^\s*[<>]`)
)

// numbers adds one to each number. A threshold becomes 0 instead, since few honest tests sit exactly on it.
func (s *source) numbers(line syntax.Span) (found []breakage) {
	code := s.breakable[line.From:line.To]
	for _, at := range number.FindAllStringIndex(code, -1) {
		before, digits, after := code[:at[0]], code[at[0]:at[1]], code[at[1]:]
		whole, fraction, isDecimal := strings.Cut(digits, ".")
		n, err := strconv.ParseUint(whole, 0, 31)
		if err != nil || strings.Trim(fraction, "0123456789") != "" || s.Language == syntax.Shell && !isShellNumber(before, after) {
			continue
		}
		with := strconv.FormatUint(n+1, 10)
		switch {
		case n == 0 && beforeCompared.MatchString(before):
			continue // turning the comparison round has tried it
		case n > 0 && s.isThreshold(line, before, after):
			with, fraction = "0", "0"
		}
		if isDecimal {
			with += "." + fraction
		}
		found = append(found, s.replace(syntax.Span{From: line.From + at[0], To: line.From + at[1]}, with, value))
	}
	return found
}

// isThreshold reports whether the number between two texts stands beside an order, or is given a constant's name.
func (s *source) isThreshold(line syntax.Span, before, after string) bool {
	global := s.Language == syntax.Go && strings.HasSuffix(before, " = ") && s.FunctionAt(line.From) == nil
	return global || beforeThreshold.MatchString(before) || afterThreshold.MatchString(after)
}

// isShellNumber reports whether the digits between two texts are a word of their own, and no failure's exit status.
// Others name a stream or a parameter, or are part of a pattern.
func isShellNumber(before, after string) bool {
	starts := before != "" && strings.Contains(" \t=(", before[len(before)-1:])
	ends := after == "" || strings.Contains(" \t;)", after[:1])
	return starts && ends && !strings.HasSuffix(before, "exit ")
}

var (
	decisiveBefore = regexp.MustCompile(`(?:[=!]=|\bcase|\breturn|=>|\b(?:Some|Ok|equals)\()\s*$`)
	// shellString is a line whose quotes are surely the shell's, and not those of a program in a longer string.
	shellString   = regexp.MustCompile(`^(?:(?:(?:el)?if |while )?\[\[? |(?:local )?\w+=["'] *["']$)`)
	decisiveAfter = regexp.MustCompile(`^\s*(?:[=!]=|=>|\.equals\()`)
)

// literals replaces the strings that are compared or returned. With anyString it also takes one other, unless it is prose.
func (s *source) literals(line syntax.Span, anyString bool) (found []breakage) {
	if s.Language == syntax.Shell && !shellString.MatchString(s.CodeIn(line)) {
		return nil
	}
	first, _ := slices.BinarySearchFunc(s.Strings, line.From+1, func(inside syntax.Span, from int) int { return inside.From - from })
	for _, inside := range s.Strings[first:] {
		if inside.To >= line.To {
			break
		}
		text, mark := s.TextIn(inside), s.breakable[inside.From-1]
		before, after := s.Code[line.From:inside.From-1], s.Code[inside.To+1:line.To]
		// A string with placeholders may hold the only use of a name.
		if mark != '"' && mark != '\'' || strings.ContainsAny(text, "%{$") || text == "X" || text == "" && !strings.HasSuffix(before, "return ") {
			continue
		}
		if decisiveBefore.MatchString(before) || decisiveAfter.MatchString(after) || anyString && len(found) == 0 && strings.Count(text, " ") < 2 {
			with := string(mark) + "X" + string(mark)
			found = append(found, s.replace(syntax.Span{From: inside.From - 1, To: inside.To + 1}, with, value))
		}
	}
	return found
}
