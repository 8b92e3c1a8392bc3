package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

// urgency orders what needs a person's eyes, the worst first.
type urgency int

const (
	waitsForPerson urgency = iota
	failedCheck
	brokenOldTest
	unfinishedWork
	noProof
	uncheckedCriterion
	unreadFile
	unrunLines
	otherChange
)

type eyesItem struct {
	urgency urgency
	text    string
}

var noteKinds = map[record.NoteKind]eyesItem{
	record.ChangedExpectation: {brokenOldTest, "Changed expectation in"},
	record.DeletedTest:        {brokenOldTest, "Deleted a test in"},
	record.StoppedTest:        {brokenOldTest, "Tests no longer run in"},
	record.Unfinished:         {unfinishedWork, "Looks unfinished:"},
	record.SkippedTest:        {noProof, "New tests are skipped in"},
	record.Unreviewed:         {unreadFile, "Too large to show the reviewer:"},
	record.NewBinary:          {unreadFile, "New binary file"},
	record.LeftOut:            {otherChange, "Left out of the commit as build output:"},
	record.AllowedChange:      {otherChange, "Allowed change to the protected file"},
	record.Guarded:            {brokenOldTest, "Guarded change in"},
	record.ChangedTestConfig:  {otherChange, "Changed test or lint configuration:"},
	record.NewDependency:      {otherChange, "New dependency in"},
}

// needsEyes lists what a person should act on, the worst first.
func (v view) needsEyes() (lines []string) {
	var items []eyesItem
	for _, s := range v.PRD.Stories {
		items = append(items, v.storyEyes(s)...)
	}
	items = slices.Concat(items, v.finalEyes(), v.refusedEyes())
	for _, line := range ciNotes(v.Record) {
		items = append(items, eyesItem{failedCheck, line})
	}
	for _, line := range slices.Concat(notBuilt(v.Record), assumptions(v.Record)) {
		items = append(items, eyesItem{uncheckedCriterion, line})
	}
	slices.SortStableFunc(items, func(a, b eyesItem) int { return cmp.Compare(a.urgency, b.urgency) })
	for _, item := range items {
		lines = append(lines, item.text)
	}
	return lines
}

func (v view) storyEyes(s prd.Story) (items []eyesItem) {
	for _, line := range slices.Concat(needsPerson(v.Record, v.links, s, 0), givenUp(v.Record, v.links, s), closedWork(v.Record, v.links, s)) {
		items = append(items, eyesItem{waitsForPerson, line})
	}
	state, id := v.Story(s.ID), storyID(s.ID)+" "
	if state.Result == nil {
		return items
	}
	if s.ID == "" {
		id = ""
	}
	items = append(items, v.acceptanceEyes(id, state.Acceptance)...)
	for _, c := range v.criteria(s) {
		switch c.Standing {
		case record.Manual:
			items = append(items, eyesItem{uncheckedCriterion, fmt.Sprintf("%s%sCheck by hand: %s", emptyBox, id, text(c.Text, 400))})
		case record.Unverified:
			items = append(items, eyesItem{uncheckedCriterion, fmt.Sprintf("- %sUnverified: %s%s", id, text(c.Text, 300), aside(c.Note))})
		}
	}
	for _, n := range state.Result.Notes {
		// A later story may finish the work, so in the end only the final head's signs count.
		if n.Kind != record.Unfinished || v.State.Finish == nil {
			items = append(items, v.noteEyes(id, state.Result.Commit, n))
		}
	}
	if state.Merge == "" && lacksProof(state.Result) {
		items = append(items, eyesItem{noProof, "- " + id + proofText(state.Result)})
	}
	return items
}

// finalEyes returns what the final head shows and no story's own notes have said.
func (v view) finalEyes() (items []eyesItem) {
	finish := v.State.Finish
	if finish == nil {
		return nil
	}
	noted, tested := map[string]bool{}, false
	for _, s := range v.State.Stories {
		if s.Result == nil {
			continue
		}
		tested = tested || s.Result.Proof != record.Untested && s.Result.Proof != record.NotRun
		for _, n := range s.Result.Notes {
			for _, subject := range subjects(n) {
				noted[subject] = true
			}
		}
	}
	for _, n := range finish.Notes {
		if n.Kind == record.Unfinished || slices.ContainsFunc(subjects(n), func(subject string) bool { return !noted[subject] }) {
			items = append(items, v.noteEyes("", finish.Head, n))
		}
	}
	// Where no story brought a test, that is the one cause.
	if len(finish.Unrun) > 0 && tested {
		items = append(items, eyesItem{unrunLines, "- No test runs " + v.places(finish.Head, finish.Unrun) + "."})
	}
	return items
}

// subjects returns the tests that a note is about, or else its file.
func subjects(n record.Note) []string {
	if len(n.Tests) == 0 {
		return []string{n.Path}
	}
	return record.TestNames(n.Tests)
}

// maxFailuresShown is how many of a note's tests are shown with their failure.
const maxFailuresShown = 3

func (v view) noteEyes(prefix, commit string, n record.Note) eyesItem {
	item := noteKinds[n.Kind]
	if n.Kind == record.DeletedTest {
		if commit = ""; len(n.Tests) == 0 {
			item.text = "Deleted a test along with its code:"
		}
	}
	if n.Kind == record.LeftOut {
		commit = ""
	}
	place := "the suite"
	if n.Path != "" {
		place = v.links.lines(commit, n.Path, n.Line, 0)
	}
	item.text = "- " + prefix + item.text + " " + place + aside(n.Detail)
	if n.Kind == record.ChangedTestConfig && len(n.Tests) > 0 {
		item.urgency, item.text = brokenOldTest, item.text+". These tests no longer run"
	}
	var failures, others []string
	for _, t := range n.Tests {
		if t.Message != "" && len(failures) < maxFailuresShown {
			failures = append(failures, code(t.Name, 120)+", whose old version now fails with "+failure(t))
		} else {
			others = append(others, t.Name)
		}
	}
	if len(others) > 0 {
		failures = append(failures, codeNames(others))
	}
	if len(failures) > 0 {
		item.text += ": " + strings.Join(failures, "; ")
	}
	return item
}

// places links to the first of some runs of lines.
func (v view) places(commit string, hunks []record.Hunk) string {
	const most = 10
	links := make([]string, len(hunks))
	for i, h := range hunks[:min(len(hunks), most)] {
		links[i] = v.links.lines(commit, h.Path, h.Line, h.EndLine)
	}
	return cut.Names(links, most)
}

func aside(s string) string {
	if s == "" {
		return ""
	}
	return " (" + text(s, 300) + ")"
}
