package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/text/escape/escapetest"
)

// part returns what a description has under a heading.
func (r run) part(heading string) string {
	_, rest, _ := strings.Cut(r.pull().Body, "\n## "+heading+"\n")
	text, _, _ := strings.Cut(rest, "\n## ")
	return strings.TrimSpace(text)
}

// ralphCheck returns Ralph's one check run on a commit.
func (r run) ralphCheck(sha string) fakehub.CheckRun {
	r.t.Helper()
	var checks []fakehub.CheckRun
	await(r.t, "a check run on "+sha, func() bool {
		checks = slices.DeleteFunc(r.repo.CheckRuns(sha), func(c fakehub.CheckRun) bool { return c.Name != "Ralph" })
		return len(checks) > 0
	})
	if len(checks) != 1 {
		r.t.Fatalf("the commit %s has %d check runs of Ralph's, want 1", sha, len(checks))
	}
	return checks[0]
}

func TestDescriptionAndChecks(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return implement("US-001") + `echo lock > yarn.lock; echo 'echo hi' > src/greet.sh; sed -i.old s/hello/hi/ tests/greet_test.sh; rm tests/*.old`
		case s.is("review", "US-001"):
			return say(`{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": "src/US-001.sh:1"}, {"index": 2, "met": null},
				{"index": 3, "met": true, "evidence": "src/nowhere.sh:9"}],
				"findings": [{"severity": "minor", "file": "src/greet.sh", "line": 1, "title": "Terse </details> @maintainer", "detail": "closes #1"}]}`)
		case s.is("review", "US-002"):
			return reject("US-002", "It forgets the tax")
		case s.is("implement", "US-003") && s.Nth == 1:
			return say("<promise>BLOCKED: Which currency?</promise>")
		case s.is("implement", "US-003"):
			return "echo 'echo US-003' > src/US-003.sh"
		}
		return ""
	})
	other := w.repo.OpenIssue("stranger", "Another matter", "")
	body := strings.Replace(stories(3), `"It prints its id"`, `"It prints its id", "It looks friendly", "It is quick"`, 1)
	r := w.label(strings.Replace(body, "Story 1", "Greet | <img src=x> @maintainer, fixes #1", 1)).blocked()
	w.wantText("Needs your eyes", r.part("Needs your eyes"), "**US-003** Story 3 is **blocked**", "> Which currency?")

	pull := r.pull()
	const above, below = "My note above.\r\n\r\n", "\r\n\r\nMy note below."
	w.repo.EditBody("writer", pull.Number, above+strings.NewReplacer("- [ ] ", "- [x] ", "\n", "\r\n").Replace(pull.Body)+below)
	stuck := r.ralphCheck(pull.HeadSHA)
	press := func(who string) {
		if err := w.repo.PressButton(who, stuck.ID, "retry"); err != nil {
			t.Fatal(err)
		}
	}
	press("reader")
	w.wantText("the answer after a reader's press", w.ask(pull.Number, "/ralph status"), "Ralph is blocked")
	r.resume(func() { press("writer") }).done()

	pull = r.pull()
	commits := r.commits()
	if !strings.HasPrefix(pull.Body, above) || !strings.HasSuffix(pull.Body, below) {
		t.Errorf("a person's text is lost:\n%s", pull.Body)
	}
	w.wantText("the description", pull.Body, "**3 of 3 stories passed · 3 of 5 criteria verified (0 tested, 3 reviewed) · cost unknown · ")
	w.wantText("Needs your eyes", r.part("Needs your eyes"),
		"- [x] **US-001** Check by hand: It looks friendly", "Unverified: It is quick", "Changed expectation in [`tests/greet_test.sh`]", "**US-003** The change is untested")
	w.wantNoText("Needs your eyes", r.part("Needs your eyes"), "Which currency?")
	w.wantText("Read in this order", r.part("Read in this order"), "/blob/"+pull.HeadSHA+"/src/greet.sh#L1)", "Set aside: 1 lock file.", "`probe_timeout` is 0")
	w.wantText("Stories", r.part("Stories"), "/commit/"+commits[0].SHA, "/blob/"+commits[0].SHA+"/src/US-001.sh#L1)", "Gates: `test` passed", "Proven",
		"**Measured**", "**The reviewer said**", "fixed by BUG-001): It forgets the tax", "2 attempts")
	if page := escapetest.Render(t, pull.Body); len(escapetest.Mentions(page.Prose)) > 0 || strings.Contains(pull.Body, "<img") || strings.Count(pull.Body, "</details>") != 3 {
		t.Errorf("a title or a finding is more than text:\n%s", pull.Body)
	}

	checkTheChecks(r, stuck)
	if _, err := w.repo.Merge("writer", pull.Number); err != nil || !w.repo.Issue(other).Open || w.repo.Issue(r.number).Open {
		t.Errorf("the merge should close the run's issue and no other; its error is %v", err)
	}
}

// checkTheChecks looks at a finished run whose second commit was rejected, and whose check was stuck when it was blocked.
func checkTheChecks(r run, stuck fakehub.CheckRun) {
	commits := r.commits()
	for _, commit := range commits {
		r.wantText("the check on "+commit.Subject, r.ralphCheck(commit.SHA).Summary, "`test` passed")
	}
	if a := r.ralphCheck(commits[1].SHA).Annotations; len(a) == 0 || a[0].Path != "src/US-002.sh" || a[0].Level != "failure" {
		r.t.Errorf("the rejected commit has the annotations %+v", a)
	}
	last := r.ralphCheck(r.pull().HeadSHA)
	if stuck.Conclusion != "failure" || last.Conclusion != "success" || len(last.Actions) > 0 || len(last.Annotations) != 1 || last.Annotations[0].Level != "notice" {
		r.t.Errorf("the check was %+v when blocked, and is %+v when finished", stuck, last)
	}
}

func TestTheHunkThatNoTestCoversComesFirst(t *testing.T) {
	shop := func(value int) (script string) {
		for _, name := range []string{"price", "refund", "colour", "discount", "payment"} {
			script += fmt.Sprintf("%s() {\n  echo %d\n}\n\n", name, value)
		}
		return script
	}
	w, _ := start(t, `"probe_timeout": 300`, fakehub.Files{"src/shop.sh": shop(1)})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return approve("src/shop.sh:2")
		}
		return "cat > src/shop.sh <<'END'\n" + shop(2) + "END\n" +
			`echo '. src/shop.sh; for f in price refund discount payment; do [ "$($f)" = 2 ]; done' > tests/shop_test.sh`
	})
	r := w.label(stories(1)).done()

	order := r.part("Read in this order")
	first, _, _ := strings.Cut(order, "\n")
	w.wantText("the first hunk", first, "1. [`src/shop.sh:10`]", "#L10)", "**No test notices this.**")
	w.wantText("the reading order", order, "5. [", "5 of 5 changed source hunks", "the tests noticed 4")
	if strings.Count(order, "No test notices") != 1 || r.file("src/shop.sh") != shop(2) {
		t.Errorf("only one hunk is unnoticed, and no breakage may reach the branch:\n%s\n%s", order, r.file("src/shop.sh"))
	}
	w.wantNoText("the description", r.pull().Body, "Needs your eyes")
}

func TestSlowGatesSkipTheProbe(t *testing.T) {
	w, _ := start(t, `"probe_timeout": 1, "proof": "off", "quality_gates": {"test": {"cmd": "sleep 1.1; sh test.sh"}}`, nil)
	w.wantText("the reading order", w.label(stories(1)).done().part("Read in this order"), "src/US-001.sh", "skipped", "takes longer than `probe_timeout` (1 s)")
}

func TestScreenshots(t *testing.T) {
	const image = "GIF89a the cart"
	w, _ := start(t, "", fakehub.Files{
		"tests/browser_test.sh": `printf '` + image + `' > "$RALPH_ARTIFACTS/cart.gif"; echo words > "$RALPH_ARTIFACTS/notes.txt"` + "\n",
	})
	w.agent(func(s session) string {
		if s.Role != "review" {
			return ""
		}
		path := regexp.MustCompile(`/[\w./-]+/cart\.gif`).FindString(s.Prompt)
		if shown, err := os.ReadFile(path); string(shown) != image {
			t.Errorf("the reviewer was pointed at %q, which holds %q: %v", path, shown, err)
		}
		// The sandbox has to let the reviewer read it too.
		return "cat " + path + " > /dev/null\n" + honest(s)
	})
	r := w.label(stories(1)).done()

	link := regexp.MustCompile(`Screenshot \[.*\]\(.*/blob/(\w+)/(.*)\)`).FindAllStringSubmatch(r.part("Stories"), -1)
	if len(link) != 1 {
		t.Fatalf("want one screenshot in:\n%s", r.pull().Body)
	}
	if kept, err := w.repo.File(link[0][1], link[0][2]); kept != image || r.recorded(link[0][2]) != image {
		t.Errorf("the link %q leads to %q: %v", link[0][0], kept, err)
	}
}
