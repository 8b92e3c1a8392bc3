package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

func storyOrder(sessions []session) []string {
	var ids []string
	for _, s := range sessions {
		ids = append(ids, s.Story)
	}
	return ids
}

func TestPickOrder(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.is("review", "US-003") {
			return reject("US-003", "Wrong")
		}
		return ""
	})
	w.label(stories(5, `"priority": 1, "dependsOn": ["US-004"]`, `"priority": 3`, `"priority": 2`, `"priority": 3`, `"priority": 1, "passes": true`)).done()
	want := []string{"US-003", "BUG-001", "US-002", "US-004", "US-001"}
	if got := storyOrder(w.sessions("implement", "")); !slices.Equal(got, want) {
		t.Errorf("the order was %v, want %v", got, want)
	}
}

func TestAQuestionBlocksOnlyItsStory(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-001") && s.Nth == 1 {
			return "echo draft > src/draft.sh\n" + say("<promise>BLOCKED: Which currency?</promise>")
		}
		return ""
	})
	r := w.label(stories(3, "", `"dependsOn": ["US-001"]`)).blocked()
	w.wantText("the status", r.status(), "Which currency?", "patches/US-001.patch")
	w.wantText("the patch", r.recorded("patches/US-001.patch"), "+draft")
	w.wantText("the next story's prompt", w.wantSessions("implement", "US-003", 1)[0].Prompt, "- US-001: Story 1")
	r.wantCommits("feat: US-003 - Story 3")
	if !r.pull().Draft || r.file("src/draft.sh") != "" {
		t.Error("the pull request should be a draft without the blocked story's files")
	}

	r.command("/ralph retry Euros.").done()
	w.wantText("the prompt", w.wantSessions("implement", "US-001", 2)[1].Prompt, "Which currency?", "Euros.")
	r.wantCommits("feat: US-003 - Story 3", "feat: US-001 - Story 1", "feat: US-002 - Story 2")
}

func TestFailedAttemptsBlockAndTwoInARowStop(t *testing.T) {
	w, _ := start(t, `"max_attempts": 4`, nil)
	w.agent(func(s session) string {
		if s.Story == "US-002" {
			return "echo false > tests/new_test.sh\n" + say("<promise>COMPLETE</promise>")
		}
		return implement("US-001") + []string{
			"exit 3", say("<promise>FAILED: no idea</promise>"), "echo false > tests/a_test.sh", "echo 'false # again' > tests/a_test.sh",
		}[s.Attempt-1]
	})
	r := w.label(stories(3)).blocked()
	w.wantText("the third prompt", w.wantSessions("implement", "US-001", 4)[2].Prompt, "no idea")
	// The same failure on an unchanged tree ends a story early.
	w.wantSessions("implement", "US-002", 2)
	w.wantSessions("", "US-003", 0)
	w.wantSessions("review", "", 0)
	w.wantText("the status", r.status(), "Two stories in a row", "FAIL tests/a_test.sh", "changed nothing")
	r.wantCommits()
}

func TestBugStoriesAreCapped(t *testing.T) {
	w, _ := start(t, `"review": {"max_rounds": 2}`, nil)
	w.agent(func(s session) string {
		if s.Role == "review" && s.Story != "BUG-003" {
			return reject(s.Story, "Defect seen in "+s.Story)
		}
		return ""
	})
	r := w.label(stories(2, "", `"dependsOn": ["US-001"]`)).blocked()
	if got, want := storyOrder(w.sessions("implement", "")), []string{"US-001", "BUG-001", "BUG-002"}; !slices.Equal(got, want) {
		t.Errorf("the sessions were for %v, want %v", got, want)
	}
	w.wantText("the status", r.status(), "after 2 BUG stories", "Defect seen in BUG-002")
	w.wantNoText("prd.json", r.recorded("prd.json"), `"passes": true`)

	w.agent(func(session) string { return "" })
	r.command("/ralph retry").done()
	w.wantText("the prompt", w.wantSessions("implement", "BUG-003", 1)[0].Prompt, "Defect seen in BUG-002")
	w.wantNoText("prd.json", r.recorded("prd.json"), `"passes": false`)
}

func TestAnUnreadableReviewIsNeitherAPassNorABug(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.is("review", "US-001"):
			return []string{"exit 1", say("Looks good to me!"), say(`{"verdict": "fail", "criteria": [], "findings": []}`)}[s.Nth-1]
		case s.is("review", "US-002") && s.Nth == 1:
			return "exit 1"
		}
		return ""
	})
	r := w.label(stories(2)).blocked()
	w.wantSessions("review", "US-001", 3)
	w.wantNoText("prd.json", r.recorded("prd.json"), "BUG-")
	r.wantCommits("feat: US-002 - Story 2")
}

func TestRedGatesStopARunBeforeAnySession(t *testing.T) {
	w, _ := start(t, "", fakehub.Files{"src/greet.sh": "echo broken\n"})
	w.agent(func(s session) string {
		if s.Role == "implement" {
			return implement(s.Story) + "echo 'echo hello' > src/greet.sh"
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "red before any change", "FAIL tests/greet_test.sh")
	w.wantSessions("", "", 0)
	r.command("/ralph retry").done()
	w.wantText("the prompt", w.wantSessions("implement", "", 1)[0].Prompt, "gates were red")
}

func TestANewProjectMayStartRed(t *testing.T) {
	w, _ := start(t, `"quality_gates": {"test": {"cmd": "sh tests/US-001_test.sh"}}`,
		fakehub.Files{"test.sh": fakehub.Deleted, "tests/greet_test.sh": fakehub.Deleted})
	w.agent(func(s session) string { return "mkdir -p tests\n" + honest(s) })
	w.label(stories(1)).done()
	w.wantText("the prompt", w.wantSessions("implement", "", 1)[0].Prompt, "that is normal")
}

func TestFoundGatesAreOnlyEverAdded(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "make")
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", "", fakehub.Files{"ralph.json": fmt.Sprintf(`{"agent_command": "puppet %s", "max_atempts": 2}`, w.url)})
	w.serve()
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return implement("US-001") + `printf 'test:\n\tsh test.sh\n' > Makefile`
		case s.is("implement", "US-002") && s.Attempt == 1:
			return implement("US-002") + "echo 'echo wrong' > src/US-002.sh"
		}
		return ""
	})
	r := w.label(stories(2)).done()
	w.wantText("the prompt", w.wantSessions("implement", "US-002", 2)[1].Prompt, "make test", "FAIL tests/US-002_test.sh")
	w.wantText("the status", r.status(), "max_atempts", "max_attempts")
}

func TestFormatSetupAndGateByProducts(t *testing.T) {
	w, _ := start(t, `"setup": "echo installed > deps.txt", "format": "sed -i.bak 's/  */ /g' src/*.sh ralph.json; rm src/*.bak *.bak",
		"quality_gates": {
			"test": {"cmd": "test -f deps.txt && sh test.sh && echo x > coverage.txt && echo '# gated' >> src/greet.sh"},
			"flaky": {"cmd": "rm \"$TMPDIR/flake\" || { touch \"$TMPDIR/flake\"; false; }"},
			"advice": {"cmd": "false", "blocking": false}}`, nil)
	w.agent(func(s session) string {
		if s.Role == "implement" {
			return implement(s.Story) + "echo 'echo    US-001' > src/US-001.sh; mkdir node_modules; echo x > node_modules/x.js"
		}
		return ""
	})
	r := w.label(stories(1)).done()
	w.wantSessions("implement", "", 1)
	if got := r.file("src/US-001.sh"); got != "echo US-001\n" {
		t.Errorf("the committed file is %q, want it formatted", got)
	}
	if extra := r.file("deps.txt") + r.file("coverage.txt") + r.file("node_modules/x.js"); extra != "" || strings.Contains(r.file("src/greet.sh"), "gated") {
		t.Errorf("by-products were committed: %q", extra)
	}
	w.wantText("the description", r.pull().Body, "flaky)", "failed (not blocking)")
}

func TestEveryShapeOfStoriesInAnIssue(t *testing.T) {
	ticket := "---\r\nstatus: todo\r\ntitle: Print lists\r\n---\r\n# What\r\nLists fit a page.\r\n# Acceptance\r\n- It prints its id\r\n"
	w, _ := start(t, "", fakehub.Files{"docs/tickets/print.md": ticket, "docs/tickets/TEMPLATE.md": ticket})
	w.agent(func(s session) string {
		if s.is("review", "print") {
			return reject("print", "Too wide")
		}
		return ""
	})
	var runs []run
	for _, body := range []string{
		"<details><summary>PRD</summary>\n\n```json\n" + stories(1) + "\n```\n\n</details>",
		"### PRD\n\n```json\n" + stories(1) + "\n```\n\n### Notes\n\n_No response_",
		`{"id": "US-001", "title": "Story 1", "criteria": [{"text": "It prints its id"}]}`,
		"# PRD: Shop\n\n## User Stories\n\n### US-001: Story 1\n\n**Acceptance Criteria:**\n- [ ] It prints its id\n",
	} {
		runs = append(runs, w.label(body))
	}
	for _, r := range runs {
		r.done().wantCommits("feat: US-001 - Story 1")
	}

	r := w.label(`{"prd": "docs/tickets"}`).done()
	r.wantCommits("feat: print - Print lists", "fix: BUG-001 - Fix review findings in print")
	if got, want := r.file("docs/tickets/print.md"), strings.Replace(ticket, "todo", "done", 1); got != want {
		t.Errorf("the ticket is %q, want %q", got, want)
	}
	w.wantText("the BUG ticket", r.file("docs/tickets/BUG-001.md"), "status: done", "Too wide")
	w.wantText("the status", w.label(`{"prd": "docs/nowhere"}`).blocked().status(), "docs/nowhere")
}
