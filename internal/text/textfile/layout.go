package textfile

import (
	"bytes"
	"slices"

	"github.com/tailscale/hujson"
)

const jsonSpace = " \t\r\n"

// item is a member or an element: first has the space before it, and last the space after it.
// In hujson, a container has a trailing comma exactly when its last item's AfterExtra is not nil.
type item struct{ first, last *hujson.Value }

// container returns the items of an object or array, and the space before its closing bracket.
func container(v *hujson.Value) (items []item, tail *hujson.Extra) {
	switch c := v.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			items = append(items, item{&c.Members[i].Name, &c.Members[i].Value})
		}
		return items, &c.AfterExtra
	case *hujson.Array:
		for i := range c.Elements {
			items = append(items, item{&c.Elements[i], &c.Elements[i]})
		}
		return items, &c.AfterExtra
	}
	return nil, nil
}

// indentation returns the blanks that start the last line of extra, if extra holds a line break.
func indentation(extra hujson.Extra) (string, bool) {
	i := bytes.LastIndexAny(extra, "\r\n")
	if i < 0 {
		return "", false
	}
	line := extra[i+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))]), true
}

// makeRoom gives a new item its value and the layout of its neighbours, before it is inserted at index.
func (n Node) makeRoom(index int, added item, source string) {
	items, tail := container(n.value)
	lead := n.lead(items, *tail)
	added.last.Value = n.build(source, lead)
	added.first.BeforeExtra = lead

	following := tail
	if index < len(items) {
		following = &items[index].first.BeforeExtra
	} else if index > 0 && items[index-1].last.AfterExtra != nil {
		added.last.AfterExtra = hujson.Extra{}
	}
	if _, ownLine := indentation(lead); ownLine {
		remark := endOfLineComment(*following)
		added.first.BeforeExtra, *following = slices.Concat(remark, lead), (*following)[len(remark):]
	} else if index == 0 && len(items) > 0 {
		added.first.BeforeExtra, *following = *following, lead
	} else if index == 0 {
		added.first.BeforeExtra = nil
	}
}

// lead is the space that goes before a container's next item.
func (n Node) lead(items []item, tail hujson.Extra) hujson.Extra {
	if len(items) == 0 {
		if indent, ok := indentation(tail); ok {
			return hujson.Extra(n.style.newline + indent + n.style.indent)
		}
		return nil
	}
	before := items[len(items)-1].first.BeforeExtra
	if indent, ok := indentation(before); ok {
		return hujson.Extra(n.style.newline + indent)
	}
	if len(before) == 0 && len(items) > 1 {
		return nil
	}
	return hujson.Extra(" ")
}

// endOfLineComment returns the start of extra if that is a comment which ends the line, and so belongs to what
// came before.
func endOfLineComment(extra hujson.Extra) hujson.Extra {
	end := bytes.IndexAny(extra, "\r\n")
	if end < 0 {
		return nil
	}
	comment := bytes.TrimSpace(extra[:end])
	if bytes.HasPrefix(comment, []byte("//")) || len(comment) > 3 && bytes.Index(comment[2:], []byte("*/")) == len(comment)-4 {
		return extra[:end]
	}
	return nil
}

// closeGaps hands the comments of the items that are going to whatever follows them.
func closeGaps(items []item, gone []bool, tail *hujson.Extra) {
	if !slices.Contains(gone, true) {
		return
	}
	trailingComma := items[len(items)-1].last.AfterExtra != nil
	var comments hujson.Extra
	var last *hujson.Value
	for i, it := range items {
		if gone[i] {
			comments = joinExtra(joinExtra(comments, commentsOf(it.first.BeforeExtra)), commentsOf(it.last.AfterExtra))
			continue
		}
		if last == nil && i > 0 && len(comments) == 0 && len(commentsOf(it.first.BeforeExtra)) == 0 {
			it.first.BeforeExtra = items[0].first.BeforeExtra
		}
		it.first.BeforeExtra, comments, last = joinExtra(comments, it.first.BeforeExtra), nil, it.last
	}
	*tail = joinExtra(comments, *tail)
	switch {
	case last == nil:
	case trailingComma:
		last.AfterExtra = append(hujson.Extra{}, last.AfterExtra...)
	default:
		*tail, last.AfterExtra = slices.Concat(last.AfterExtra, *tail), nil
	}
}

// commentsOf returns extra if it holds a comment, and nothing if it is only space.
func commentsOf(extra hujson.Extra) hujson.Extra {
	if len(bytes.Trim(extra, jsonSpace)) == 0 {
		return nil
	}
	return extra
}

// joinExtra appends b to a, which it may overwrite, without leaving an empty line between them.
func joinExtra(a, b hujson.Extra) hujson.Extra {
	if bytes.HasPrefix(b, []byte("\n")) || bytes.HasPrefix(b, []byte("\r\n")) {
		a = bytes.TrimRight(a, jsonSpace)
	}
	return append(a, b...)
}
