package report

import (
	"fmt"
	"slices"

	"ralph/internal/prd"
	"ralph/internal/record"
)

// view is a record with what it takes to describe it in one pass.
type view struct {
	*record.Record
	links Links
	// bugs are the BUG stories that count against each story, oldest first.
	bugs map[string][]prd.Story
	// fixer is the BUG story that followed each story's failed review.
	fixer map[string]string
}

func newView(r *record.Record, links Links) view {
	v := view{Record: r, links: links, bugs: map[string][]prd.Story{}, fixer: map[string]string{}}
	for _, s := range r.PRD.Stories {
		parent := r.Story(s.ID).Parent
		if parent == "" {
			continue
		}
		previous := parent
		if earlier := v.bugs[parent]; len(earlier) > 0 {
			previous = earlier[len(earlier)-1].ID
		}
		v.fixer[previous], v.bugs[parent] = s.ID, append(v.bugs[parent], s)
	}
	return v
}

// judged is a criterion with the commit that its evidence refers to.
type judged struct {
	record.Criterion
	commit string
	// fixedBy is the BUG story that met a criterion which the story itself did not.
	fixedBy string
}

// criteria returns where each of a story's criteria stands now.
func (v view) criteria(s prd.Story) []judged {
	result := v.Story(s.ID).Result
	if result == nil {
		criteria := make([]judged, len(s.Criteria))
		for i, c := range s.Criteria {
			criteria[i].Criterion = record.Criterion{Text: c, Standing: record.Unverified}
		}
		return criteria
	}
	settled := result.Criteria
	if result.Review != nil {
		settled = result.Review.Criteria
	}
	criteria := make([]judged, len(settled))
	for i, c := range settled {
		criteria[i] = judged{Criterion: c, commit: result.Commit}
		if c.Standing == record.Unmet && s.Status == prd.Done {
			criteria[i] = v.repaired(s.ID, c)
		}
		criteria[i] = withAcceptance(criteria[i], v.Story(v.Original(s.ID)).Acceptance)
	}
	return criteria
}

// criteriaCount counts criteria. A verified one is tested, only reviewed, or about the process and settled by Ralph.
// Independent counts those of the tested that the independent tester's tests show.
type criteriaCount struct{ All, Tested, Independent, Reviewed, Settled int }

func (n criteriaCount) String() string {
	verified := fmt.Sprintf("%d of %s verified", n.Verified(), count(n.All, "criterion", "criteria"))
	if n.Tested+n.Reviewed == 0 {
		return verified
	}
	ways := fmt.Sprintf("%d tested, %d reviewed", n.Tested-n.Independent, n.Reviewed)
	if n.Independent > 0 {
		ways = fmt.Sprintf("%d tested independently, %s", n.Independent, ways)
	}
	if n.Settled > 0 {
		ways += fmt.Sprintf(", %d by Ralph", n.Settled)
	}
	return verified + " (" + ways + ")"
}

// Verified returns how many criteria are known to hold.
func (n criteriaCount) Verified() int { return n.Tested + n.Reviewed + n.Settled }

func (v view) tally(stories ...prd.Story) (n criteriaCount) {
	for _, s := range stories {
		for _, c := range v.criteria(s) {
			switch n.All++; {
			case c.Standing != record.Verified:
			case c.Tested:
				if n.Tested++; c.Independent {
					n.Independent++
				}
			case c.Process:
				n.Settled++
			default:
				n.Reviewed++
			}
		}
	}
	return n
}

// criteriaTally counts the criteria of the stories to be done.
func criteriaTally(r *record.Record) criteriaCount {
	return newView(r, Links{}).tally(slices.DeleteFunc(slices.Clone(r.PRD.Stories), func(s prd.Story) bool { return !counts(r, s) })...)
}

// repaired returns an unmet criterion of a story that has since passed, as the last BUG story for it left it.
func (v view) repaired(id string, c record.Criterion) judged {
	now := judged{Criterion: record.Criterion{Text: c.Text, Standing: record.Unverified, Note: "it was unmet, and no later review gave evidence for it"}}
	for _, bug := range v.bugs[v.Original(id)] {
		result := v.Story(bug.ID).Result
		if result == nil || result.Review == nil {
			continue
		}
		for _, later := range result.Review.Criteria {
			if later.Standing == record.Verified && later.Text == c.Text {
				now = judged{Criterion: later, commit: result.Commit, fixedBy: bug.ID}
			}
		}
	}
	return now
}
