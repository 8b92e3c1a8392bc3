package report

import (
	"fmt"
	"slices"
	"strings"

	"ralph/internal/record"
)

// withAcceptance returns a criterion as the independent tester's tests leave it. They add nothing to one that the
// reviewer found unmet.
func withAcceptance(c judged, a *record.Acceptance) judged {
	if c.Process || c.Standing == record.Unmet {
		return c
	}
	about := func(t record.AcceptanceTest) bool { return slices.Contains(t.Criteria, c.Text) }
	failed, passed := a.With(record.TestFailed), a.With(record.TestPassed)
	if i := slices.IndexFunc(failed, about); i >= 0 {
		c.Criterion = record.Criterion{Text: c.Text, Standing: record.Unmet, Note: "the acceptance test " + failed[i].Name + " fails"}
	} else if i := slices.IndexFunc(passed, func(t record.AcceptanceTest) bool { return about(t) && t.Fails != "" }); i >= 0 {
		c.Standing, c.Note, c.Test, c.Tested, c.Independent = record.Verified, "", passed[i].Name, true, true
	}
	return c
}

// testLink names an acceptance test, and links to its file in the record.
func (v view) testLink(a *record.Acceptance, t record.AcceptanceTest) string {
	name := code(t.Name, 160)
	if i := slices.IndexFunc(a.Files, func(f record.AcceptanceFile) bool { return f.Path == t.File }); i >= 0 && a.Files[i].Stored != "" {
		name = v.links.recorded(name, a.Files[i].Stored)
	}
	if t.Name == t.File {
		return name
	}
	return name + " in " + code(t.File, 200)
}

func failure(t record.Test) string { return code(strings.Join(strings.Fields(t.Message), " "), 240) }

// acceptanceEyes returns the failing and the disputed tests of a story.
func (v view) acceptanceEyes(prefix string, a *record.Acceptance) (items []eyesItem) {
	if a == nil {
		return nil
	}
	for _, t := range a.Tests {
		if t.Outcome == record.TestFailed {
			items = append(items, eyesItem{failedCheck, "- " + prefix + "The acceptance test " + v.testLink(a, t) + " fails with " + failure(t.Test)})
		}
		if t.Dispute == nil {
			continue
		}
		ruling := "A second reviewer agreed, and the test was dropped."
		if t.Dispute.Ruling != "" {
			ruling = "A second reviewer kept the test" + aside(t.Dispute.Ruling) + "."
		}
		items = append(items, eyesItem{brokenOldTest, fmt.Sprintf("- %sThe implementer disputed the acceptance test %s%s. %s", prefix, v.testLink(a, t), aside(t.Dispute.Objection), ruling)})
	}
	return items
}

// acceptanceLines says what came of the independent tester's work.
func (v view) acceptanceLines(state *record.Story) (lines []string) {
	a := state.Acceptance
	if a == nil {
		return nil
	}
	heading := "- Independent tester"
	if state.TesterSpend.Sessions > 0 {
		heading += " (" + Cost(state.TesterSpend) + ")"
	}
	lines = []string{strings.TrimSpace(heading + ": " + text(a.Problem, 600))}
	if len(a.Tests) == 0 {
		lines[0] += " That neither passes nor blocks anything."
	}
	for _, t := range a.Tests {
		lines = append(lines, "  - "+v.testLink(a, t)+" "+testOutcome(a, t))
	}
	return lines
}

func testOutcome(a *record.Acceptance, t record.AcceptanceTest) string {
	const noWeight = ", so it neither passes nor blocks anything"
	switch {
	case t.Outcome == record.TestFailed:
		return "fails"
	case t.Outcome == record.TestOverruled:
		return "was dropped after a dispute"
	case t.Outcome == record.TestFlaky:
		return "is flaky" + noWeight
	case t.Outcome != record.TestPassed:
		return "does not build, or no gate runs it" + noWeight
	case slices.ContainsFunc(a.Files, func(f record.AcceptanceFile) bool { return f.Path == t.File && f.Committed }):
		return "passes, and was committed with a fix"
	case t.Fails == record.WithoutChange:
		return "passes, and fails without the change"
	case t.Fails == record.WhenBroken:
		return "passes, and fails when the new code is broken"
	default:
		return "passes, but was not seen able to fail"
	}
}

// testerSpend returns what the independent testers of a run have cost.
func testerSpend(r *record.Record) (spend record.Spend) {
	for _, s := range r.PRD.Stories {
		spend.Add(r.Story(s.ID).TesterSpend)
	}
	return spend
}

// costWithTester describes a cost, and the tester's part of it.
func costWithTester(all, tester record.Spend) string {
	if tester.USD == 0 {
		return Cost(all)
	}
	return fmt.Sprintf("%s (%s for the tester)", Cost(all), dollars(tester))
}
