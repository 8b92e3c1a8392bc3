package mutation

import (
	"cmp"
	"slices"

	"ralph/internal/record"
)

// maxUnrun bounds what Unrun returns.
const maxUnrun = 200

// Unrun returns the runs of changed source lines that hold behaviour and that no test runs, in the order of the files.
// Lines with nothing between them but brackets, comments and the like are one run.
func Unrun(in Input) []record.Hunk {
	hunks, _ := split(in)
	slices.SortFunc(hunks, func(a, b *hunk) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line)) })
	var runs []record.Hunk
	for _, h := range hunks {
		for _, n := range h.unrun() {
			if last := len(runs) - 1; last >= 0 && runs[last].Path == h.Path && h.joins(runs[last].EndLine, n) {
				runs[last].EndLine = n
				continue
			}
			if len(runs) == maxUnrun {
				return runs
			}
			runs = append(runs, record.Hunk{Path: h.Path, Line: n, EndLine: n, Reason: "No test runs " + quote(h.source.TextIn(h.source.Line(n))) + "."})
		}
	}
	return runs
}

func (h *hunk) isUnrun(n int) bool {
	_, found := slices.BinarySearch(h.coverage.NotRun, n)
	return found
}

// unrun returns the hunk's lines that no test runs and that one should.
func (h *hunk) unrun() []int {
	return slices.DeleteFunc(slices.Clone(h.acting), func(n int) bool { return !h.isUnrun(n) || h.source.isRoutine(n) })
}

// isRoutine reports whether a line only logs, or passes an error on.
func (s *source) isRoutine(n int) bool {
	if around := s.Around(n); around >= 0 && s.Code[around] == '(' && logLine.MatchString(s.CodeIn(s.Line(s.LineAt(around)))) {
		return true
	}
	return s.passesErrorOn(n) || logLine.MatchString(s.CodeIn(s.Line(n)))
}

// joins reports whether no line between two holds behaviour that runs, or that the change left alone.
func (h *hunk) joins(from, to int) bool {
	for n := from + 1; n < to; n++ {
		_, ran := slices.BinarySearch(h.coverage.Run, n)
		if h.source.acts(n) && (ran || n < h.Line) {
			return false
		}
	}
	return true
}
