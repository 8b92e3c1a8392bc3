package textfile

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Node is one value in a JSON document. The zero Node is a value that is not there, and can be read like any other.
// Names match whatever their letter case, underscores, hyphens and spaces; of two that match, the last counts.
type Node struct {
	// Name is the key that the value stands under, as it is written.
	Name  string
	value *hujson.Value
	style *style
}

// style is the layout that a document's new values follow.
type style struct{ newline, indent string }

// Tree parses text as JSON does, and returns its root.
func Tree(text string) (Node, error) {
	v, err := JSON(text)
	if err != nil {
		return Node{}, err
	}
	s := &style{newline: Newline(text), indent: "  "}
	if items, _ := container(&v); len(items) > 0 {
		if indent, _ := indentation(items[0].first.BeforeExtra); indent != "" {
			s.indent = indent
		}
	}
	return Node{value: &v, style: s}, nil
}

// Fold reduces a name to what matching looks at: "Acceptance_Criteria" becomes "acceptancecriteria".
func Fold(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' || r == '\u00a0' {
			return -1
		}
		return r
	}, name))
}

func (n Node) kind() hujson.Kind {
	if n.value == nil {
		return 0
	}
	return n.value.Value.Kind()
}

// Exists reports whether the value is there, even as null.
func (n Node) Exists() bool { return n.value != nil }

// IsNull reports whether the value is null or is not there.
func (n Node) IsNull() bool { return n.kind() == 0 || n.kind() == 'n' }

// IsObject reports whether the value is an object.
func (n Node) IsObject() bool { return n.kind() == '{' }

// IsArray reports whether the value is an array.
func (n Node) IsArray() bool { return n.kind() == '[' }

// IsString reports whether the value is a string.
func (n Node) IsString() bool { return n.kind() == '"' }

// Offset is where the value began in the parsed text.
func (n Node) Offset() int {
	if n.value == nil {
		return 0
	}
	return n.value.StartOffset
}

// Text returns a string's content, a number or boolean as it is written, and "" for anything else.
func (n Node) Text() string {
	if n.IsNull() {
		return ""
	}
	literal, ok := n.value.Value.(hujson.Literal)
	switch {
	case !ok:
		return ""
	case n.IsString() && !bytes.ContainsRune(literal, '\\'):
		return string(literal[1 : len(literal)-1])
	}
	return literal.String()
}

// Source returns the value's text with every edit; for the root, the whole document.
func (n Node) Source() string { return string(n.value.Pack()) }

// Indent returns one level of the document's indentation.
func (n Node) Indent() string { return n.style.indent }

// Compact returns the value as standard JSON on one line.
func (n Node) Compact() string {
	v := n.value.Clone()
	v.Minimize()
	return string(v.Pack())
}

// Children yields an object's members or an array's elements.
func (n Node) Children() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		if n.value == nil {
			return
		}
		switch v := n.value.Value.(type) {
		case *hujson.Object:
			for i := range v.Members {
				m := &v.Members[i]
				if !yield(Node{Name: Node{value: &m.Name}.Text(), value: &m.Value, style: n.style}) {
					return
				}
			}
		case *hujson.Array:
			for i := range v.Elements {
				if !yield(Node{value: &v.Elements[i], style: n.style}) {
					return
				}
			}
		}
	}
}

// First returns the first of Children.
func (n Node) First() Node {
	for child := range n.Children() {
		return child
	}
	return Node{}
}

// Members is an object's members by folded name, for looking up many.
type Members map[string]Node

// Members indexes an object; for any other value the result is empty.
func (n Node) Members() Members {
	if !n.IsObject() {
		return nil
	}
	members := Members{}
	for child := range n.Children() {
		members[Fold(child.Name)] = child
	}
	return members
}

// Get returns the member with the earliest of the names that the object has.
func (m Members) Get(names ...string) Node {
	for _, name := range names {
		if n, ok := m[Fold(name)]; ok {
			return n
		}
	}
	return Node{}
}

// Get is Members().Get.
func (n Node) Get(names ...string) Node { return n.Members().Get(names...) }

// Quote returns s as a JSON string.
func Quote(s string) string { return string(hujson.String(s)) }

// QuoteAll returns a JSON array of strings.
func QuoteAll(list []string) string {
	quoted := make([]string, len(list))
	for i, s := range list {
		quoted[i] = Quote(s)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// Enclose makes the value the only element of a new array, leaving its own text as it is.
func (n Node) Enclose() {
	newline := hujson.Extra(n.style.newline)
	n.value.Value = &hujson.Array{Elements: []hujson.Value{{BeforeExtra: newline, Value: n.value.Value}}, AfterExtra: newline}
}

// Replace puts other JSON in the value's place. Here and below, source must be valid JSON.
func (n Node) Replace(source string) { n.value.Value = n.build(source, nil) }

// Set replaces an object's member, or adds it at the end. Nodes of the object's members are stale afterwards.
func (n Node) Set(name, source string) {
	object, ok := n.value.Value.(*hujson.Object)
	if !ok {
		return
	}
	if member := n.Get(name); member.Exists() {
		member.Replace(source)
		return
	}
	member := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name)}}
	member.Value.BeforeExtra = hujson.Extra(" ")
	if len(object.Members) > 0 && len(object.Members[len(object.Members)-1].Value.BeforeExtra) == 0 {
		member.Value.BeforeExtra = nil
	}
	n.makeRoom(len(object.Members), item{&member.Name, &member.Value}, source)
	object.Members = append(object.Members, member)
}

// Insert adds an element to an array before the one at index, or at the end if there is none.
func (n Node) Insert(index int, source string) {
	array, ok := n.value.Value.(*hujson.Array)
	if !ok {
		return
	}
	index = min(index, len(array.Elements))
	var element hujson.Value
	n.makeRoom(index, item{&element, &element}, source)
	array.Elements = slices.Insert(array.Elements, index, element)
}

// Append adds an element to the end of an array.
func (n Node) Append(source string) {
	if array, ok := n.value.Value.(*hujson.Array); ok {
		n.Insert(len(array.Elements), source)
	}
}

// Delete removes an object's members of that name.
func (n Node) Delete(name string) {
	n.DeleteFunc(func(child Node) bool { return Fold(child.Name) == Fold(name) })
}

// DeleteFunc removes the children that match, and keeps the comments around them.
func (n Node) DeleteFunc(match func(Node) bool) {
	if n.value == nil {
		return
	}
	items, tail := container(n.value)
	gone := make([]bool, len(items))
	for i, child := range slices.Collect(n.Children()) {
		gone[i] = match(child)
	}
	closeGaps(items, gone, tail)
	switch v := n.value.Value.(type) {
	case *hujson.Object:
		v.Members = without(v.Members, gone)
	case *hujson.Array:
		v.Elements = without(v.Elements, gone)
	}
}

func without[T any](all []T, gone []bool) []T {
	kept := make([]T, 0, len(all))
	for i, v := range all {
		if !gone[i] {
			kept = append(kept, v)
		}
	}
	return kept
}

// build parses source, spread over lines if lead, the space before it, starts a line.
func (n Node) build(source string, lead hujson.Extra) hujson.ValueTrimmed {
	var spread bytes.Buffer
	if indent, ok := indentation(lead); ok && json.Indent(&spread, []byte(source), indent, n.style.indent) == nil {
		source = strings.ReplaceAll(spread.String(), "\n", n.style.newline)
	}
	v, err := hujson.Parse([]byte(source))
	if err != nil {
		panic("textfile: an edit is not JSON: " + err.Error())
	}
	return v.Value
}
