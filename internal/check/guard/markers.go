package guard

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/git"
)

// site is a kind of marker on one declaration. The name is empty outside any declaration.
type site struct{ name, marker string }

// renamedTest stands for the name of any test that lost its own, so that renaming one does not make it new.
const renamedTest = "\x00"

// hook matches the helpers that a framework calls for every test.
var hook = regexp.MustCompile(`(?i)^(?:set_?up.*|tear_?down.*|oneTimeSetUp|before.*|init|TestMain|pytestmark|__test__)$`)

// guardMarkers forbids new skip markers on tests that existed, and new focus markers anywhere.
func (c *check) guardMarkers(revisions []revision) {
	origins := map[string]*suite{}
	for _, r := range revisions {
		for _, name := range r.lost() {
			origins[name] = r.old
		}
	}
	for _, r := range revisions {
		added := newHistory(r, origins).added()
		if len(added) == 0 {
			continue
		}
		what := fmt.Sprintf("turns existing tests off with %s on line %d", names([]string{added[0].text}), r.new.line(added[0].offset)+1)
		earlier := r.old
		for name := range r.new.tests {
			// A new file that takes the place of a deleted one is reverted from that.
			if origin := origins[name]; r.change.Kind == git.Added && origin != nil && c.touched[origin.path].Kind == git.Deleted {
				earlier = origin
			}
		}
		c.revertPart(r.change.Path, what, withoutMarkers(earlier.source, r.new, added))
	}
}

// history tells the declarations of a changed file that existed before from those that are new.
type history struct {
	now *suite
	// existed is set when the file held tests before.
	existed bool
	// known are the names that the file had, or that moved into it.
	known map[string]bool
	// established are the declarations that are, or hold, something known.
	established map[*declaration]bool
	// renamed is set when tests left the file, so that a new name may be an old test.
	renamed bool
	// had counts the markers that were there already.
	had map[site]int
}

func newHistory(r revision, origins map[string]*suite) *history {
	h := &history{now: r.new, known: map[string]bool{}, established: map[*declaration]bool{}, had: map[site]int{}}
	h.existed, h.renamed = r.old.holdsTests(), len(r.lost()) > 0
	earlier := map[*suite]bool{r.old: true}
	for _, d := range r.old.declarations {
		h.known[d.name] = true
	}
	for name := range r.new.tests {
		if origin := origins[name]; origin != nil && !h.known[name] {
			h.known[name], earlier[origin] = true, true
		}
	}
	present := map[string]bool{}
	for _, d := range r.new.declarations {
		present[d.name] = true
		for up := d; h.known[d.name] && up != nil && !h.established[up]; up = up.parent {
			h.established[up] = true
		}
	}
	for s := range earlier {
		for _, m := range s.markers {
			at := site{marker: m.text}
			if d := s.owners[s.line(m.offset)]; d != nil && present[d.name] {
				at.name = d.name
			} else if d != nil {
				at.name = renamedTest
			}
			h.had[at]++
		}
	}
	return h
}

// added returns the new markers that bear on existing tests, in the order of the file.
func (h *history) added() []marker {
	var added []marker
	skippers := map[string]bool{}
	judge := func(m marker) {
		d := h.now.owners[h.now.line(m.offset)]
		switch {
		case h.excused(d, m):
		case m.focus || h.reachesOldTests(d):
			added = append(added, m)
		case d != nil && d.kind == helperDeclaration:
			skippers[d.name] = true
		}
	}
	for _, m := range h.now.markers {
		judge(m)
	}
	// A new helper that skips is harmless until an existing test uses it.
	if helpers := maps.Clone(skippers); len(helpers) > 0 {
		for _, at := range word.FindAllStringIndex(h.now.blanked, -1) {
			if name := h.now.blanked[at[0]:at[1]]; helpers[name] {
				judge(marker{text: name, offset: at[0]})
			}
		}
	}
	slices.SortStableFunc(added, func(a, b marker) int { return a.offset - b.offset })
	return added
}

// excused uses up one of the markers that the declaration had before.
func (h *history) excused(d *declaration, m marker) bool {
	at := site{marker: m.text}
	if d != nil {
		at.name = d.name
	}
	if h.had[at] == 0 && d != nil && !h.known[d.name] {
		at.name = renamedTest
	}
	if h.had[at] == 0 {
		return false
	}
	h.had[at]--
	return true
}

func (h *history) reachesOldTests(d *declaration) bool {
	switch {
	case d == nil:
		return h.existed || len(h.known) > 0
	case h.established[d]:
		return true
	case d.kind != helperDeclaration:
		return h.renamed
	case hook.MatchString(d.name) || h.isAutouse(d):
		return h.reachesOldTests(d.parent)
	}
	return false
}

// isAutouse reports whether a helper is a pytest fixture that every test gets.
func (h *history) isAutouse(d *declaration) bool {
	s := h.now
	return d.line > 0 && strings.Contains(s.blanked[s.lineStarts[d.line-1]:s.lineStarts[d.line]], "autouse")
}

// withoutMarkers returns the file without the markers, or nil when only undoing all of its change is safe.
func withoutMarkers(earlier string, s *suite, added []marker) []byte {
	if !slices.ContainsFunc(added, func(m marker) bool { return m.cut[1] == 0 }) {
		var out []byte
		kept := 0
		for _, m := range added {
			out = append(out, s.source[kept:max(kept, m.cut[0])]...)
			kept = max(kept, m.cut[1])
		}
		return append(out, s.source[kept:]...)
	}
	if earlier == "" {
		return nil
	}
	lines := map[int]bool{}
	for _, m := range added {
		lines[s.line(m.offset)] = true
	}
	reverted, ok := revertHunks(earlier, s.source, func(line int, _ string) bool { return lines[line] })
	if !ok || nesting(s.lang.syntax.Blank(reverted)) != nesting(s.blanked) {
		return nil
	}
	return []byte(reverted)
}

// nesting is how many brackets are left open; a revert that changes it has cut a block in two.
func nesting(blanked string) int {
	return strings.Count(blanked, "{") + strings.Count(blanked, "(") - strings.Count(blanked, "}") - strings.Count(blanked, ")")
}
