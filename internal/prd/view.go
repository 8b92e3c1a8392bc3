package prd

import (
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// View chooses among the ways of reading one source.
type View struct {
	// Group makes one story of each heading of a checklist.
	Group bool `json:"group,omitempty"`
	// Tag names one of the lists in a Task Master file.
	Tag string `json:"tag,omitempty"`
}

// defaultTag is Task Master's name for the list of a file that has no tags.
const defaultTag = "master"

// tagsOf returns the members of root that are Task Master's tags.
func tagsOf(root textfile.Node) (tags []textfile.Node) {
	for child := range root.Children() {
		if root.IsObject() && child.Get("tasks").IsArray() {
			tags = append(tags, child)
		}
	}
	return tags
}

// hasSeveralTags reports whether there is a choice to make. An empty tag, which Task Master leaves behind, is none.
func hasSeveralTags(root textfile.Node) bool {
	used := slices.DeleteFunc(tagsOf(root), func(tag textfile.Node) bool { return !describesWork(tag.Get("tasks").First()) })
	return len(used) > 1 && !root.Get(listKeys...).Exists()
}

func tagList(root textfile.Node) string {
	var names []string
	for _, tag := range tagsOf(root) {
		names = append(names, oneLine(tag.Name))
	}
	return shorten(strings.Join(names, ", "), 1000)
}

// findTagged is findShape within one tag, if one is named.
func (r *report) findTagged(root textfile.Node, tag string) (shape, bool) {
	tags := tagsOf(root)
	if tag == "" || tag == defaultTag && len(tags) == 0 {
		return r.findShape(root)
	}
	i := slices.IndexFunc(tags, func(n textfile.Node) bool { return n.Name == tag })
	if i < 0 {
		i = slices.IndexFunc(tags, func(n textfile.Node) bool { return strings.EqualFold(n.Name, tag) })
	}
	switch {
	case len(tags) == 0:
		r.fail(nowhere, "there is no tag %.60q, because the file has no tags; leave the tag out", tag)
	case i < 0:
		r.fail(nowhere, "there is no tag %.60q; choose one of %s", tag, tagList(root))
	default:
		return r.findShape(tags[i])
	}
	return shape{}, false
}

// readView reads the "group" and "tag" beside an issue's "prd".
func (r *report) readView(pointer textfile.Node) (v View) {
	group, tag := pointer.Get("group"), pointer.Get("tag")
	var ok bool
	if v.Group, ok = truth(group); !ok && !group.IsNull() {
		r.fail(group.Offset(), `"group" must be true or false`)
	}
	if v.Tag = oneLine(tag.Text()); tag.IsObject() || tag.IsArray() {
		r.fail(tag.Offset(), `"tag" must be the name of one tag, such as "master"`)
	}
	for n := range pointer.Children() {
		if key := textfile.Fold(n.Name); key != "group" && key != "tag" && (nearly(key, "group") || nearly(key, "tag")) {
			r.warn(n.Offset(), `%.40q is not read; write "group" or "tag"`, n.Name)
		}
	}
	return v
}
