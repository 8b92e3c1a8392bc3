package report

import (
	"strings"

	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
)

// DataVersion is the version of Data. It changes when a key is removed or changes its meaning, not when one is added.
const DataVersion = 1

// Data is a run's evidence, for programs. None of its own lists is ever null.
type Data struct {
	Version  int           `json:"version"`
	Title    string        `json:"title"`
	Branch   record.Branch `json:"branch"`
	Phase    record.Phase  `json:"phase"`
	Halt     *record.Halt  `json:"halt,omitempty"`
	Headline string        `json:"headline"`
	Counts   Counts        `json:"counts"`
	Spend    record.Spend  `json:"spend"`
	Seconds  float64       `json:"seconds"`
	// NeedsYourEyes has the items of that part of the description, in markdown.
	NeedsYourEyes []string        `json:"needs_your_eyes"`
	Stories       []StoryData     `json:"stories"`
	Baseline      record.Baseline `json:"baseline"`
	// Ungated is set when no gate has checked the work.
	Ungated  bool              `json:"ungated"`
	LeftToCI []record.LeftGate `json:"left_to_ci"`
	Finish   *record.Finish    `json:"finish,omitempty"`
}

// Counts are the figures of the headline.
type Counts struct {
	Stories  int `json:"stories"`
	Passed   int `json:"passed"`
	Criteria int `json:"criteria"`
	// Tested and Reviewed count the verified criteria that a test shows, and those that only the reviewer vouches for.
	Tested   int `json:"criteria_tested"`
	Reviewed int `json:"criteria_reviewed"`
	// Independent counts those of the tested that the independent tester's tests show.
	Independent int `json:"criteria_tested_independently"`
	// ByStanding counts the criteria as they stand after any BUG stories.
	ByStanding map[record.Standing]int `json:"criteria_by_standing"`
}

// StoryData is a story and all that has happened to it.
type StoryData struct {
	ID       string     `json:"id"`
	Title    string     `json:"title"`
	Type     prd.Type   `json:"type"`
	Status   prd.Status `json:"status"`
	Standing string     `json:"standing"`
	// Criteria are as they stand after any BUG stories; the result has them as its own review left them.
	Criteria []record.Criterion `json:"criteria"`
	*record.Story
}

// NewData returns what Text describes.
func NewData(r *record.Record) Data {
	v := newView(r, Links{})
	d := Data{
		Version: DataVersion, Title: Title(r, config.Git{}), Branch: r.State.Branch, Phase: r.Phase(), Halt: r.State.Halt,
		Headline: Headline(r), Counts: Counts{ByStanding: map[record.Standing]int{}}, Spend: r.State.Spend, Seconds: r.State.Seconds,
		NeedsYourEyes: withoutBullets(v.needsEyes()), Stories: []StoryData{}, Baseline: r.State.Baseline,
		Ungated: Ungated(r), LeftToCI: append([]record.LeftGate{}, r.LeftToCI()...), Finish: r.State.Finish,
	}
	d.Counts.Passed, d.Counts.Stories = Progress(r)
	tally := criteriaTally(r)
	d.Counts.Criteria, d.Counts.Tested, d.Counts.Independent, d.Counts.Reviewed = tally.All, tally.Tested, tally.Independent, tally.Reviewed
	for _, s := range r.PRD.Stories {
		story := StoryData{
			ID: s.ID, Title: s.Title, Type: s.ExpectedType(), Status: s.Status, Standing: Standing(r, s),
			Criteria: []record.Criterion{}, Story: r.Story(s.ID),
		}
		for _, c := range v.criteria(s) {
			if story.Criteria = append(story.Criteria, c.Criterion); counts(r, s) {
				d.Counts.ByStanding[c.Standing]++
			}
		}
		d.Stories = append(d.Stories, story)
	}
	return d
}

// withoutBullets returns the text of list items. It is never nil.
func withoutBullets(items []string) []string {
	texts := []string{}
	for _, item := range items {
		texts = append(texts, strings.TrimPrefix(strings.TrimPrefix(item, emptyBox), "- "))
	}
	return texts
}
