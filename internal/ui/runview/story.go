package runview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ralph/internal/record"
	"ralph/internal/ui/report"
)

// ErrUnknownStory means that a run on the board has no such story.
var ErrUnknownStory = errors.New("the run has no such story")

// StoryFacts are the parts of the record that only a story's own page shows.
type StoryFacts struct {
	Description string   `json:"description,omitempty"`
	Criteria    []string `json:"criteria,omitempty"`
	// Family are the story that this one repairs, and the others that repair it.
	Family []string      `json:"family,omitempty"`
	Block  *record.Block `json:"block,omitempty"`
	// Failure is what the next session is told of the last one.
	Failure  string           `json:"failure,omitempty"`
	Hint     string           `json:"hint,omitempty"`
	Findings []record.Finding `json:"findings,omitempty"`
	// FailedTests are the independent tester's.
	FailedTests []record.Test `json:"failed_tests,omitempty"`
	// Evidence is markdown.
	Evidence string `json:"evidence,omitempty"`
	Commit   string `json:"commit,omitempty"`
}

// StoryDetail is all that the board knows of a story.
type StoryDetail struct {
	Story
	StoryFacts
	Timeline []*Attempt `json:"timeline"`
	// Diff is the change as the last attempt left it.
	Diff string `json:"diff,omitempty"`
	Log  []Line `json:"log"`
}

func (w *Writer) storyFacts(s snapshot) map[string]StoryFacts {
	rec, all, families := s.rec, map[string]StoryFacts{}, map[string][]string{}
	stories := first(rec.PRD.Stories, maxStories)
	for _, story := range stories {
		families[rec.Original(story.ID)] = append(families[rec.Original(story.ID)], story.ID)
	}
	evidence := report.Evidence(rec, report.Links{Repo: s.run.RepoURL, Record: s.commit})
	for _, story := range stories {
		state, original := rec.Story(story.ID), rec.Original(story.ID)
		f := StoryFacts{
			Description: w.text(story.Description, 4*outputBytes), Criteria: w.lines(story.Criteria),
			Family:  w.lines(slices.DeleteFunc(slices.Clone(families[original]), func(id string) bool { return id == story.ID })),
			Failure: w.text(state.Feedback, wholeBytes), Hint: w.text(state.Hint, wholeBytes), Evidence: w.cfg.Redactor.String(evidence[story.ID]),
		}
		if b := state.Block; b != nil {
			f.Failure = ""
			f.Block = &record.Block{Reason: w.line(b.Reason, outputBytes), Question: w.text(b.Question, wholeBytes), Output: w.text(b.Output, wholeBytes)}
		}
		for _, t := range first(rec.Story(original).Acceptance.With(record.TestFailed), maxItems) {
			f.FailedTests = append(f.FailedTests, w.test(t.Test, outputBytes))
		}
		if result := state.Result; result != nil {
			f.Commit, f.Findings = w.line(result.Commit, nameBytes), w.findings(result.Review)
		}
		all[w.line(story.ID, nameBytes)] = f
	}
	return all
}

func (w *Writer) findings(review *record.Review) []record.Finding {
	if review == nil {
		return nil
	}
	findings := slices.Clone(first(review.Findings, maxItems))
	for i := range findings {
		f := &findings[i]
		f.File, f.Title, f.Detail = w.line(f.File, textBytes), w.line(f.Title, textBytes), w.text(f.Detail, 2*outputBytes)
	}
	return findings
}

func (w *Writer) test(t record.Test, limit int) record.Test {
	return record.Test{Name: w.line(t.Name, textBytes), File: w.line(t.File, textBytes), Message: w.text(t.Message, limit)}
}

// Story returns one of a run's stories, or ErrUnknownStory.
func (r Reader) Story(ctx context.Context, run Detail, id string) (StoryDetail, error) {
	i := slices.IndexFunc(run.Stories, func(s Story) bool { return s.ID == id })
	if i < 0 {
		return StoryDetail{}, ErrUnknownStory
	}
	stored, err := listsOf(r.Disk, r.Redis).read(ctx, run.ID, storyFacts(id), storyDiff(id), storyTimeline(id), storyLog(id))
	if err != nil {
		return StoryDetail{}, fmt.Errorf("reading a story of run %s: %w", run.ID, err)
	}
	d := StoryDetail{Story: run.Stories[i], Timeline: fold(decode[entry](stored[storyTimeline(id)]...)), Log: decode[Line](stored[storyLog(id)]...)}
	if facts := decode[StoryFacts](stored[storyFacts(id)]...); len(facts) > 0 {
		d.StoryFacts = facts[0]
	}
	// Before the first attempt, a diff is that of a run which was restarted.
	if diff := decode[string](stored[storyDiff(id)]...); len(diff) > 0 && d.Attempts > 0 {
		d.Diff = diff[0]
	}
	if len(d.Timeline) == 0 {
		d.Timeline = slices.DeleteFunc(slices.Clone(run.Timeline), func(a *Attempt) bool { return a.Story != id })
	}
	for _, a := range d.Timeline {
		for _, s := range a.Steps {
			if s.Status == Active && !d.Active {
				s.Status = Interrupted
			}
		}
	}
	return d, nil
}
