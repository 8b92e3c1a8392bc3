package record

import (
	"slices"
	"testing"

	"ralph/internal/prd"
)

func TestAGreenCheckExcusesNoDefect(t *testing.T) {
	unmet := &Review{Criteria: []Criterion{{Text: "It passes", Standing: Unmet}}}
	defect := &Review{Findings: []Finding{{Severity: Blocker, Title: "It skips the test"}}}
	for name, c := range map[string]struct {
		review   *Review
		rounds   int
		closable bool
	}{
		"blocked for a criterion": {unmet, 0, true},
		"blocked for a defect":    {defect, 0, false},
		"being repaired":          {unmet, 1, false},
	} {
		r := &Record{}
		id := r.AddBug(prd.Story{Title: "Make it pass"}, Story{Origin: FromCI, Checks: []string{"unit"}})
		ended := r.EndAttempt(id, 0)
		ended.Reject(Result{Review: c.review}, c.rounds)
		ended.Committed("abc")
		if got := slices.Contains(r.ClosableCheckStories(), id); got != c.closable {
			t.Errorf("%s: closable is %t", name, got)
		}
		if r.Skip(id, "writer"); len(r.State.CI.Declined) != 1 {
			t.Errorf("%s: after a skip the declined checks are %v", name, r.State.CI.Declined)
		}
		if r.Retry("Try the lock file", nil); len(r.State.CI.Declined) != 0 {
			t.Errorf("%s: after a hint the declined checks are %v", name, r.State.CI.Declined)
		}
	}
}
