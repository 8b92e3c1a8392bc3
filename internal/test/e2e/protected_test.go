package e2e

import (
	"strings"
	"testing"
)

const widenGate = "echo 'test -d src' >> test.sh\n"

func TestAllowingAFileAppliesTheSavedWork(t *testing.T) {
	w, server := start(t, `"max_attempts": 5, "format": "if [ -f src/US-001.sh ]; then echo '# tidy' > src/tidy.sh; fi"`, nil)
	token := "ghp_" + strings.Repeat("k3Jx9", 7) + "q"
	w.agent(func(s session) string {
		if s.is("implement", "US-001") {
			return honest(s) + widenGate + "echo " + token + " > src/token.txt"
		}
		return ""
	})
	r := w.label(stories(2, `"description": "Add a check of the folders to test.sh.", "type": "chore"`)).blocked()
	w.wantSessions("implement", "US-001", 2)
	w.wantText("the status", r.status(), "Two sessions made the same change", "no new session: `/ralph retry --allow test.sh`", "US-001 seems to change test.sh")
	w.wantText("the saved work", r.recorded("patches/US-001.patch"), "+test -d src", "src/US-001.sh")
	r.wantUnchanged("test.sh")

	r.command("/ralph retry --allow test.sh").done()
	w.wantSessions("implement", "US-001", 2)
	w.wantText("the review's prompt", w.promptOf("review", "US-001", 1), "+test -d src")
	r.wantCommits("feat: US-002 - Story 2", "chore: US-001 - Story 1")
	w.wantText("the files", r.file("test.sh")+r.file("src/tidy.sh"), "test -d src", "# tidy")
	r.wantUnpublished(server, token)
}

func TestAReasonStopsTheStoryAtOnce(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			return ""
		case s.Nth == 1:
			return honest(s) + widenGate + say("<promise>BLOCKED: The gate cannot see the folders.</promise>")
		case s.Nth == 2:
			// A retry that opens nothing starts from the branch.
			return "if grep -q 'test -d src' test.sh; then exit 1; fi\n" + honest(s) + widenGate + say("Done.\nI had to edit test.sh, as nothing else runs.")
		}
		// A hint gets a session, which starts from the saved work.
		return "grep -q 'test -d src' test.sh; echo 'test -d tests' >> test.sh"
	})
	r := w.label(stories(1)).blocked()
	w.wantSessions("implement", "", 1)
	w.wantText("the status", r.status(), "The gate cannot see the folders.", "`/ralph retry --allow test.sh`")

	r.command("/ralph retry").blocked()
	w.wantText("the prompt", w.promptOf("implement", "US-001", 2), "test.sh: This file is run by")
	w.wantText("the status", r.status(), "as nothing else runs", "no new session")
	r.wantUnchanged("test.sh")

	r.command("/ralph retry --allow test.sh Check the tests folder too").done()
	w.wantSessions("implement", "", 3)
	w.wantText("the gate's script", r.file("test.sh"), "test -d src\ntest -d tests\n")
}

func TestSavedWorkIsStillGuardedAndGated(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			return ""
		case s.Nth == 1:
			return honest(s) + "echo 'test -d docs' >> test.sh; echo {} > .mcp.json\n" + say("<promise>BLOCKED: Both are needed.</promise>")
		case s.Nth == 2:
			return "test ! -e .mcp.json; grep -q docs test.sh; echo {} > .mcp.json\n" + say("<promise>BLOCKED: It is needed.</promise>")
		}
		return "mkdir docs; echo Hello > docs/index.md"
	})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "`/ralph retry --allow .mcp.json --allow test.sh`")
	r.command("/ralph retry --allow test.sh").blocked()
	w.wantText("the status", r.status(), "It is needed.", "`/ralph retry --allow .mcp.json`")
	r.command("/ralph retry --allow .mcp.json").done()
	w.wantText("the prompt after the saved work failed", w.promptOf("implement", "US-001", 3), "The gates failed")
	w.wantText("the files", r.file(".mcp.json")+r.file("docs/index.md"), "{}", "Hello")
}
