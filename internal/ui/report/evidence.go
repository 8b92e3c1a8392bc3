package report

import (
	"fmt"
	"slices"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const (
	legend = "_Measured_ is what Ralph ran and saw. _The reviewer said_ is a model's judgement; Ralph checked only that its evidence exists."
	// maxDetails is the most bytes that one story takes, with its BUG stories.
	maxDetails = 16000
)

// stories gives each story a line, and then its evidence in place of that for as long as there is room.
func (v view) stories(room int) string {
	var originals []prd.Story
	var items []string
	room -= len(legend)
	spare := room - noteRoom
	for _, s := range v.PRD.Stories {
		if v.Story(s.ID).Parent == "" {
			line := fmt.Sprintf("- %s — %s", storyName(s), text(Standing(v.Record, s), 120))
			originals, items, spare = append(originals, s), append(items, line), spare-len(line)-1
		}
	}
	for i, s := range originals {
		details := v.details(s) + "\n"
		if spare -= len(details) - len(items[i]); spare < 0 {
			break
		}
		items[i] = details
	}
	if list := fit(items, "\n", room); list != "" {
		return paragraphs(legend, list)
	}
	return ""
}

func (v view) details(s prd.Story) string {
	parts := v.evidence(s)
	standing := Standing(v.Record, s)
	for _, bug := range v.bugs[s.ID] {
		parts = append(parts, fmt.Sprintf("#### %s %s — %s", text(bug.ID, 100), text(bug.Title, 160), text(Standing(v.Record, bug), 120)))
		parts = append(parts, v.evidence(bug)...)
	}
	if n := len(v.bugs[s.ID]); n > 0 && s.Status == prd.Done {
		standing += " after " + count(n, "fix", "fixes")
	}
	if n := v.tally(s); n.All > 0 && v.Story(s.ID).Result != nil {
		standing += fmt.Sprintf(", %d of %d verified", n.Verified(), n.All)
	}
	html := func(s string, limit int) string { return escape.HTML(cut.Truncate(s, limit)) }
	summary := fmt.Sprintf("<b>%s</b> %s — %s", html(s.ID, 100), html(s.Title, 160), html(standing, 120))
	return folded(summary, fit(parts, "\n\n", maxDetails))
}

func (v view) evidence(s prd.Story) []string {
	state := v.Story(s.ID)
	effort := fmt.Sprintf("%s, %s, %s", count(state.Attempts, "attempt", "attempts"), Cost(state.Spend), Duration(state.Seconds))
	result := state.Result
	if result == nil {
		var criteria []string
		for _, c := range s.Criteria {
			criteria = append(criteria, "- "+text(c, 400))
		}
		if effort = "No commit after " + effort + "."; state.Attempts == 0 {
			effort = "Ralph has not worked on this story."
		}
		return []string{effort, section("**Criteria**", fit(criteria, "\n", 4000))}
	}
	commit := "- No commit, as nothing changed: " + effort
	if result.Commit != "" {
		commit = "- Commit " + v.links.commit(result.Commit) + ": " + effort
	}
	facts, opinions := v.findings(s, append([]string{commit}, v.measured(result, state)...))
	source := "**Not reviewed**"
	if result.Review != nil {
		source = "**The reviewer said**"
	}
	return []string{section("**Measured**", fit(facts, "\n", 7000)), section(source, fit(opinions, "\n", 8000))}
}

// findings adds a story's criteria and its review to the measured facts, or else to the reviewer's opinions.
func (v view) findings(s prd.Story, measured []string) (facts, opinions []string) {
	facts = measured
	for _, c := range v.criteria(s) {
		if c.Standing == record.Verified && v.isDefect(s, c.Text) {
			c.Text = "Fixed: " + c.Text
		}
		if c.Process || c.Independent {
			facts = append(facts, v.criterionLine(c))
		} else {
			opinions = append(opinions, v.criterionLine(c))
		}
	}
	if review := v.Story(s.ID).Result.Review; review != nil {
		for _, f := range review.Findings {
			opinions = append(opinions, v.findingLine(s, f))
		}
	}
	return facts, opinions
}

// isDefect reports whether a criterion of a BUG story is a finding, which says what was wrong and not what should hold.
func (v view) isDefect(s prd.Story, criterion string) bool {
	original := v.Story(v.Story(s.ID).Parent).Result
	return original != nil && original.Review != nil &&
		!slices.ContainsFunc(original.Review.Criteria, func(c record.Criterion) bool { return c.Text == criterion })
}

func (v view) measured(result *record.Result, state *record.Story) (lines []string) {
	if len(result.Gates) > 0 {
		lines = append(lines, "- Gates: "+gateSummary(result.Gates))
	}
	if said := proofText(result); said != "" {
		lines = append(lines, "- "+said)
	}
	if len(result.Unrun) > 0 {
		lines = append(lines, "- No test runs "+v.places(result.Commit, result.Unrun)+".")
	}
	if len(result.Unmeasured) > 0 {
		lines = append(lines, "- Unmeasured: which lines the tests run in "+codeNames(result.Unmeasured)+".")
	}
	for _, path := range result.Artifacts {
		lines = append(lines, "- Screenshot "+v.links.recorded(code(path, 300), path))
	}
	return append(lines, v.acceptanceLines(state)...)
}

func (v view) criterionLine(c judged) string {
	line := text(c.Text, 400)
	switch {
	case c.Standing == record.Unmet:
		return "- ✗ " + line + " — not met" + aside(c.Note)
	case c.Standing == record.Manual:
		return "- ? " + line + " — only a person can check this"
	case c.Standing != record.Verified:
		return "- ? " + line + " — unverified" + aside(c.Note)
	case c.Path != "":
		line += " — " + v.links.lines(c.commit, c.Path, c.Line, 0)
	case c.Gate != "":
		line += " — gate " + code(c.Gate, 100)
	}
	if c.Independent {
		line += " — **tested independently** by " + code(c.Test, 200)
	} else if c.Tested {
		line += " — **tested** by " + code(c.Test, 200)
	} else if c.Test != "" {
		line += " — " + code(c.Test, 200) + " passes, but was not seen able to fail"
	}
	if c.fixedBy != "" {
		line += ", after " + text(c.fixedBy, 100)
	}
	return "- ✓ " + line
}

func (v view) findingLine(s prd.Story, f record.Finding) string {
	line := "- Finding (" + text(string(f.Severity), 20)
	if fixer := v.fixer[s.ID]; f.Blocks() && s.Status == prd.Done && fixer != "" {
		line += ", fixed by " + text(fixer, 100)
	}
	line += "): " + text(f.Title, 200)
	if f.File != "" {
		line += " — " + v.links.lines(v.Story(s.ID).Result.Commit, f.File, f.Line, 0)
	}
	if f.Detail != "" {
		line += " — " + text(f.Detail, 300)
	}
	return line
}
