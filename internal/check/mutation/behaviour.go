package mutation

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/check/syntax"
)

// minMovedLine is the length from which a line that is removed in one hunk and added in another is taken to have moved.
const minMovedLine = 24

// findBehaviour notes in each source hunk what changes behaviour. A line that was only moved, indented or given another
// comment does not, and neither does one that the input calls refactored, or one in an example.
func findBehaviour(in Input, hunks []*hunk) {
	hunks = slices.DeleteFunc(slices.Clone(hunks), func(h *hunk) bool { return h.class != guard.Source || guard.IsSample(h.Path) })
	refactored := func(h *hunk, n int) bool { return in.Refactored != nil && in.Refactored(h.Path, n) }
	removedIn := map[string][]*hunk{}
	for _, h := range hunks {
		if len(h.removed) == 0 {
			continue
		}
		old := readSource(h.Path, strings.Join(h.removed, ""))
		for n := 1; n <= old.Lines(); n++ {
			if old.acts(n) {
				removedIn[old.essence(n)] = append(removedIn[old.essence(n)], h)
				h.behaviour = len(h.added) == 0 && !refactored(h, h.Line)
			}
		}
	}
	for _, h := range hunks {
		if h.source == nil {
			h.behaviour = true
			continue
		}
		h.coverage = in.Coverage[h.Path]
		for n := h.at + 1; n <= h.at+len(h.added); n++ {
			line := h.source.essence(n)
			moved := slices.Contains(removedIn[line], h) || len(line) >= minMovedLine && len(removedIn[line]) > 0
			if h.source.acts(n) && !moved && !refactored(h, n) {
				h.acting, h.behaviour = append(h.acting, n), true
			}
		}
	}
}

// essence returns a line without its indentation and comment.
func (s *source) essence(n int) string { return s.TextIn(s.Line(n)) }

var inert = regexp.MustCompile(`^\s*($|//|#|\*[ /]|\*$|--\s|[(){}\[\],;"']+\s*$|(import|package|use|using)\s|from\s+\S+\s+import\s)`)

var goImport = regexp.MustCompile(`^\t([\w.]+ )?"[\w./-]+"\s*$`)

// code returns those lines of a file that are more than space, a comment, a bracket or an import, joined.
func code(name string, lines []string) string {
	f := syntax.Parse(name, strings.Join(lines, ""))
	return codeIn(f, 1, lines)
}

// addedCode is code for the added lines, which are read with the file around them where that is known.
func (h *hunk) addedCode() string {
	if h.source == nil {
		return code(h.Path, h.added)
	}
	return codeIn(h.source.File, h.at+1, h.added)
}

func codeIn(f *syntax.File, first int, lines []string) string {
	var kept strings.Builder
	for i, line := range lines {
		span := f.Line(first + i)
		imports := f.Language == syntax.Go && goImport.MatchString(line) && !strings.HasPrefix(line, "\treturn ")
		// A line inside a string is data, unless the string is Python's documentation.
		data := f.Language != syntax.Python && f.InString(span.From) && strings.TrimSpace(line) != ""
		if data || span.From < span.To && !imports && !inert.MatchString(line) && !strings.HasPrefix(f.CodeIn(span), `"""`) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
