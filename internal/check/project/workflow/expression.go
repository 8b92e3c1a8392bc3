package workflow

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"
)

// In evaluated text, these stand for values that only CI has. Both read as shell variables, so a script still parses.
const (
	// Unknown replaces any such value but a secret.
	Unknown = "${CI_VALUE}"
	// secretPrefix is followed by the secret's name and a closing brace.
	secretPrefix = "${CI_SECRET_"
	maxText      = 64 << 10
)

// value is the result of an expression. Scalars are kept as text, and null is the empty text.
type value struct {
	text   string
	items  []value
	fields map[string]value
	// partial marks an object whose other fields exist, but are not known here.
	partial bool
}

var unknown = value{text: Unknown, partial: true}

func text(s string) value { return value{text: s} }

func boolean(b bool) value { return text(strconv.FormatBool(b)) }

func partial(fields map[string]value) value {
	return value{text: Unknown, fields: fields, partial: true}
}

func (v value) known() bool {
	return !strings.Contains(v.text, Unknown) && !strings.Contains(v.text, secretPrefix)
}

// falsy is false for a value that is not known, so that a step under such a condition counts as running.
func (v value) falsy() bool {
	return v.fields == nil && v.items == nil && (v.text == "" || v.text == "false" || v.text == "0")
}

func (v value) field(name string) value {
	if found, ok := v.fields[strings.ToLower(name)]; ok || !v.partial {
		return found
	}
	return unknown
}

// contexts are the variables of expressions, such as matrix and env.
type contexts map[string]value

// pullRequest returns the contexts of a push to one of Ralph's pull requests, on Linux.
func pullRequest() contexts {
	no := boolean(false)
	return contexts{
		"runner": partial(map[string]value{"os": text("Linux"), "arch": text("X64"), "temp": text("$RUNNER_TEMP"), "debug": {}}),
		"github": partial(map[string]value{
			"event_name": text("pull_request"), "ref": text("refs/pull/1/merge"), "ref_type": text("branch"), "head_ref": text("ralph/1"),
			"sha": text("${GITHUB_SHA}"), "actor": text("ralph[bot]"), "workspace": text("$GITHUB_WORKSPACE"), "token": text(secretPrefix + "GITHUB_TOKEN}"),
			"event": partial(map[string]value{
				"action": text("synchronize"), "inputs": {}, "label": {}, "head_commit": {}, "schedule": {},
				"pull_request": partial(map[string]value{
					"draft": no, "merged": no, "labels": {items: []value{}}, "user": partial(map[string]value{"login": text("ralph[bot]")}),
					"head": partial(map[string]value{"repo": partial(map[string]value{"fork": no})}),
				}),
			}),
		}),
		"matrix": {}, "inputs": {}, "env": {},
	}
}

// expand replaces each ${{ }} in a string, which may be nil.
func (c contexts) expand(s *actionlint.String) string {
	if s == nil {
		return ""
	}
	return c.resolve(s.Value).text
}

// resolve is expand for a value that may be a list or an object.
func (c contexts) resolve(s string) value {
	var out strings.Builder
	for out.Len() < maxText {
		before, rest, found := strings.Cut(s, "${{")
		if out.WriteString(before); !found {
			return text(out.String())
		}
		lexer := actionlint.NewExprLexer(rest)
		node, err := actionlint.NewExprParser().Parse(lexer)
		if err != nil {
			break
		}
		v := c.eval(node)
		if s = rest[min(lexer.Offset(), len(rest)):]; out.Len() == 0 && strings.TrimSpace(s) == "" {
			return v
		}
		out.WriteString(v.text)
	}
	return unknown
}

// allows reports whether an `if` may be true.
func (c contexts) allows(condition *actionlint.String) bool {
	if condition == nil {
		return true
	}
	source := strings.TrimSpace(condition.Value)
	if !strings.Contains(source, "${{") {
		source = "${{" + source + "}}"
	}
	return !c.resolve(source).falsy()
}

// isSet reports whether a flag is known to be true.
func (c contexts) isSet(flag *actionlint.Bool) bool {
	return flag != nil && (flag.Value || c.expand(flag.Expression) == "true")
}

func (c contexts) eval(node actionlint.ExprNode) value {
	switch n := node.(type) {
	case *actionlint.NullNode:
		return value{}
	case *actionlint.StringNode:
		return text(n.Value)
	case *actionlint.BoolNode, *actionlint.IntNode, *actionlint.FloatNode:
		return text(n.Token().Value)
	case *actionlint.VariableNode:
		return partial(c).field(n.Name)
	case *actionlint.ObjectDerefNode:
		return c.member(n.Receiver, n.Property)
	case *actionlint.IndexAccessNode:
		return c.member(n.Operand, c.eval(n.Index).text)
	case *actionlint.ArrayDerefNode:
		return c.eval(n.Receiver)
	case *actionlint.NotOpNode:
		if v := c.eval(n.Operand); v.known() {
			return boolean(v.falsy())
		}
	case *actionlint.CompareOpNode:
		return compare(n.Kind, c.eval(n.Left), c.eval(n.Right))
	case *actionlint.LogicalOpNode:
		return logical(n.Kind == actionlint.LogicalOpNodeKindAnd, c.eval(n.Left), c.eval(n.Right))
	case *actionlint.FuncCallNode:
		args := make([]value, len(n.Args))
		for i, arg := range n.Args {
			args[i] = c.eval(arg)
		}
		return call(strings.ToLower(n.Callee), args)
	}
	return unknown
}

func (c contexts) member(receiver actionlint.ExprNode, name string) value {
	if variable, ok := receiver.(*actionlint.VariableNode); ok && variable.Name == "secrets" {
		return text(secretPrefix + strings.ToUpper(name) + "}")
	}
	return c.eval(receiver).field(name)
}

func logical(and bool, left, right value) value {
	switch {
	case left.known() && left.falsy() == and:
		return left
	case left.known(), and && right.falsy():
		return right
	case strings.Contains(right.text, secretPrefix):
		return right
	}
	return left
}

func compare(kind actionlint.CompareOpNodeKind, a, b value) value {
	if !a.known() || !b.known() {
		return unknown
	}
	if kind.IsEqualityOp() {
		equal := strings.EqualFold(a.text, b.text) || a.falsy() && b.falsy()
		return boolean(equal == (kind == actionlint.CompareOpNodeKindEq))
	}
	x, errA := strconv.ParseFloat(a.text, 64)
	y, errB := strconv.ParseFloat(b.text, 64)
	switch {
	case errA != nil || errB != nil:
		return boolean(false)
	case x == y:
		return boolean(kind == actionlint.CompareOpNodeKindLessEq || kind == actionlint.CompareOpNodeKindGreaterEq)
	}
	return boolean(x < y == (kind == actionlint.CompareOpNodeKindLess || kind == actionlint.CompareOpNodeKindLessEq))
}

func call(name string, args []value) value {
	switch {
	case name == "success" || name == "always":
		return boolean(true)
	case name == "failure" || name == "cancelled":
		return boolean(false)
	case name == "format" && len(args) > 0:
		var pairs []string
		for i, arg := range args[1:] {
			pairs = append(pairs, "{"+strconv.Itoa(i)+"}", arg.text)
		}
		if formatted := strings.NewReplacer(pairs...).Replace(args[0].text); len(formatted) < maxText {
			return text(formatted)
		}
	case slices.ContainsFunc(args, func(v value) bool { return !v.known() }):
	case name == "fromjson" && len(args) == 1:
		return fromJSON(args[0].text)
	case len(args) == 2:
		return search(name, args[0], strings.ToLower(args[1].text))
	}
	return unknown
}

func search(function string, in value, wanted string) value {
	whole := strings.ToLower(in.text)
	switch {
	case function == "contains" && in.items != nil:
		return boolean(slices.ContainsFunc(in.items, func(v value) bool { return strings.EqualFold(v.text, wanted) }))
	case function == "contains":
		return boolean(strings.Contains(whole, wanted))
	case function == "startswith":
		return boolean(strings.HasPrefix(whole, wanted))
	case function == "endswith":
		return boolean(strings.HasSuffix(whole, wanted))
	}
	return unknown
}
