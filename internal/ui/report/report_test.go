package report_test

import (
	"strings"
	"testing"

	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

const (
	start = "<!-- ralph:start -->"
	end   = "<!-- ralph:end -->"
)

func TestDescriptionHasFourParts(t *testing.T) {
	t.Parallel()
	wantInOrder(t, report.Description(sample(1, plain), links, ""),
		"**1 of 3 stories passed · 3 of 6 criteria verified (1 tested, 1 reviewed, 1 by Ralph) · $1.50 · 3 min**", "Closes #1",
		"## Needs your eyes", "**blocked**", "> words", "**unconfirmed**", "Changed expectation", "whose old version now fails",
		"Looks unfinished", "untested", "- [ ] ", "Unverified", "No test runs", "New dependency",
		"## Read in this order", "1. [`words:2-6`]("+links.Repo+"/blob/"+head+"/words#L2-L6) — **No test notices this.**", "4 of 5", "1 lock file, 2 pure moves",
		"## Stories", "<details>", "passed after 1 fix, 3 of 5 verified", "**Measured**", "1 attempt", "flaky", "/blob/0123456/artifacts/words", "✓ gated",
		"**The reviewer said**", "/words#L3", "src/fix.go#L9), after BUG-0", "blocker, fixed by BUG-0", "Finding (minor)", "BUG-0", "Proven", "</details>")
}

func TestLocalReportHasNoLinksOrMarkers(t *testing.T) {
	t.Parallel()
	r := sample(1, plain)
	r.State.Request = nil
	text := report.Text(r)
	wantInOrder(t, text, "1 of 3 stories passed", "`ralph run --allow words`", "`ralph accept MAYBE-0`", "`words:2-6`", "## Stories")
	if strings.Contains(text, "](") || strings.Contains(text, "<!--") || strings.Contains(text, "Closes") {
		t.Errorf("the report is:\n%s", text)
	}
}

func TestNothingToSeeAndNoGates(t *testing.T) {
	t.Parallel()
	r := &record.Record{PRD: prd.PRD{Stories: []prd.Story{{ID: "US-1", Status: prd.Done}}}}
	r.Edit("US-1").Result = &record.Result{Commit: head}
	r.State.Spend = record.Spend{Sessions: 2, Unpriced: 2}
	text := report.Text(r)
	wantInOrder(t, text, "No gates ran", "1 of 1 story passed · cost unknown")
	if got := report.Cost(record.Spend{USD: 1.5, Sessions: 2, Estimated: 1}); got != "an estimated $1.50" {
		t.Errorf("an estimate is shown as %q", got)
	}
	if strings.Contains(text, "Needs your eyes") {
		t.Errorf("an empty part is shown:\n%s", text)
	}
}

func TestAPersonsEditsAreKept(t *testing.T) {
	t.Parallel()
	r := sample(1, plain)
	own := report.Description(r, links, "")
	ticked := strings.Replace(own, "- [ ] ", "- [X] ", 1)
	r.State.Spend.USD = 2
	const above, below = "Above, on `" + start + "`.\n\n", "\n\nBelow.\n- [x] mine"
	for name, edited := range map[string]string{
		"as it was":        ticked,
		"with CRLF":        strings.ReplaceAll(ticked, "\n", "\r\n"),
		"no start marker":  strings.Replace(ticked, start+"\n", "", 1),
		"no end marker":    strings.Replace(ticked, "\n\n"+end, "", 1),
		"no marker at all": strings.NewReplacer(start+"\n", "", "\n\n"+end, "").Replace(ticked),
	} {
		want := above + strings.NewReplacer("- [ ] ", "- [x] ", "$1.50", "$2.00").Replace(own) + below
		got := report.Description(r, links, above+edited+below)
		if got != want || report.Description(r, links, got) != got {
			t.Errorf("%s, the description becomes:\n%s", name, got)
		}
	}
}

func TestTextAfterALostEndIsKept(t *testing.T) {
	t.Parallel()
	r := sample(1, plain)
	own := report.Description(r, links, "")
	got := report.Description(r, links, own[:strings.Index(own, "## Stories")]+"My notes.")
	wantInOrder(t, got, "My notes.", start, "## Stories", end)
	if strings.Count(got, start) != 1 || report.Description(r, links, got) != got {
		t.Errorf("the description does not settle:\n%s", got)
	}
}

func TestEveryStoryKeepsALineBeforeAnyLosesIt(t *testing.T) {
	t.Parallel()
	wantInOrder(t, report.Description(sample(40, plain), links, ""), "## Stories", "<summary><b>US-0", "\n- **MAYBE-39** words — unconfirmed\n")
}

func TestCheckAnnotatesTheFindingsThatStand(t *testing.T) {
	t.Parallel()
	r := sample(1, plain)
	check := report.Check(r, links)
	if a := check.Annotations; check.Conclusion != "success" || len(a) != 1 || a[0].Path != "src/minor.go" || a[0].Line != 5 || a[0].Level != "notice" {
		t.Errorf("after the fix the check is %+v", check)
	}
	r.PRD.Stories[0].Status, r.State.Finish = prd.Todo, nil
	check = report.Check(r, links)
	if a := check.Annotations; check.Conclusion != "neutral" || len(a) != 2 || a[0].Level != "failure" || !strings.Contains(check.Summary, "flaky") {
		t.Errorf("before the fix the check is %+v", check)
	}
}

func TestThreadAnswers(t *testing.T) {
	t.Parallel()
	r := sample(1, plain)
	wantInOrder(t, report.ThreadAnswer(r, links, "US-0words.", 1), "Addressed in", "/commit/1111111", "/commit/"+head)
	wantInOrder(t, report.ThreadAnswer(r, links, "US-0words.", 4), "Addressed in", "please check it")
	wantInOrder(t, report.ThreadAnswer(r, links, "ASK-0", 1), "Not done: ASK-0 is blocked")
	wantInOrder(t, report.ThreadAnswer(r, links, "MAYBE-0", 1), "Not done: the session changed nothing")
	r.Edit("MAYBE-0").Unconfirmed = ""
	if answer := report.ThreadAnswer(r, links, "MAYBE-0", 1); answer != "" {
		t.Errorf("an open story has the answer %q", answer)
	}
}

func TestCommitMessages(t *testing.T) {
	t.Parallel()
	commit := report.Commit{Type: "feat", Story: prd.Story{ID: "US-1", Title: "Add totals"}, Issue: 4}
	for want, cfg := range map[string]config.Git{
		"feat: US-1 - Add totals\n\nRalph-Story: US-1\n":          {},
		"[bot] US-1 - Add totals\n\nRalph-Story: US-1\n":          {CommitPrefix: "[bot]"},
		"feat(US-1): Add totals\n\nRefs: #4\nRalph-Story: US-1\n": {CommitTemplate: "{type}({id}): {title}\n\nRefs: #{issue}"},
	} {
		if got := report.CommitMessage(cfg, commit); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
