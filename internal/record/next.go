package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/internal/prd"
)

// Open reports whether a story needs a session, whatever it depends on.
func (r *Record) Open(s *prd.Story) bool {
	state := r.Story(s.ID)
	return s.Status == prd.Todo && state.Block == nil && state.Waiting == "" && state.Unconfirmed == "" &&
		r.Story(r.Original(s.ID)).Block == nil
}

// finished reports whether stories that depend on s may start.
func finished(r *Record, s *prd.Story) bool {
	return s.Status == prd.Done || s.Status == prd.Skipped || r.Story(s.ID).Unconfirmed != ""
}

// storyIDs returns the ids of the stories that match, in order.
func storyIDs(r *Record, match func(*prd.Story) bool) (ids []string) {
	for i := range r.PRD.Stories {
		if s := &r.PRD.Stories[i]; match(s) {
			ids = append(ids, s.ID)
		}
	}
	return ids
}

// Unfinished returns the ids of the stories that are not passed, skipped or unconfirmed.
func (r *Record) Unfinished() []string {
	return storyIDs(r, func(s *prd.Story) bool { return !finished(r, s) })
}

// Blocked returns the ids of the stories that Ralph or a person has blocked.
func (r *Record) Blocked() []string {
	return storyIDs(r, func(s *prd.Story) bool { return s.Status == prd.Blocked })
}

// Unconfirmed returns the ids of the stories that wait for a person to accept them.
func (r *Record) Unconfirmed() []string {
	return storyIDs(r, func(s *prd.Story) bool { return r.Story(s.ID).Unconfirmed != "" && r.Story(s.ID).Parent == "" })
}

// family returns the ids of a story's original and of the BUG stories that count against it.
func family(r *Record, id string) []string {
	original := r.Original(id)
	return storyIDs(r, func(s *prd.Story) bool { return r.Original(s.ID) == original })
}

// Next returns the id of the story that a run with one lane would work on next, or "".
func (r *Record) Next() string { return next(r, nil, false) }

// NextBeside returns the id of the story that a run with several lanes should start beside the busy ones, or "".
// A story that more work waits behind goes before one of better priority.
func (r *Record) NextBeside(busy map[string]bool) string { return next(r, busy, true) }

func next(r *Record, busy map[string]bool, byChain bool) string {
	unfinished := map[string]bool{}
	var taken []string
	for i := range r.PRD.Stories {
		s := &r.PRD.Stories[i]
		unfinished[s.ID] = !finished(r, s)
		if busy[s.ID] {
			taken = append(taken, s.Files...)
		}
	}
	var chain map[string]int
	if byChain {
		chain = chainLengths(r.PRD.Stories, unfinished)
	}
	var best *prd.Story
	for i := range r.PRD.Stories {
		s := &r.PRD.Stories[i]
		waits := slices.ContainsFunc(s.DependsOn, func(id string) bool { return unfinished[id] })
		if busy[s.ID] || !r.Open(s) || waits || overlap(s.Files, taken) {
			continue
		}
		if best == nil || cmp.Or(
			cmp.Compare(r.Kind(s.ID).Rank, r.Kind(best.ID).Rank), cmp.Compare(chain[best.ID], chain[s.ID]), cmp.Compare(s.Priority, best.Priority),
		) < 0 {
			best = s
		}
	}
	if best == nil {
		return ""
	}
	return best.ID
}

// chainLengths returns, for each unfinished story, the longest chain of stories that starts with it.
func chainLengths(stories []prd.Story, unfinished map[string]bool) map[string]int {
	dependants := map[string][]string{}
	for _, s := range stories {
		for _, id := range s.DependsOn {
			if unfinished[s.ID] {
				dependants[id] = append(dependants[id], s.ID)
			}
		}
	}
	lengths := map[string]int{}
	var measure func(id string) int
	measure = func(id string) int {
		if lengths[id] == 0 {
			lengths[id] = 1
			for _, dependant := range dependants[id] {
				lengths[id] = max(lengths[id], 1+measure(dependant))
			}
		}
		return lengths[id]
	}
	for _, s := range stories {
		measure(s.ID)
	}
	return lengths
}

// overlap reports whether two lists of paths, directories and globs may name the same file.
func overlap(a, b []string) bool {
	covers := func(pattern, name string) bool {
		pattern, name = strings.Trim(strings.TrimPrefix(pattern, "./"), "/"), strings.Trim(strings.TrimPrefix(name, "./"), "/")
		matched, _ := doublestar.Match(pattern, name) // a malformed glob is only a name
		return matched || pattern == name || strings.HasPrefix(name, pattern+"/")
	}
	for _, x := range a {
		if slices.ContainsFunc(b, func(y string) bool { return covers(x, y) || covers(y, x) }) {
			return true
		}
	}
	return false
}
