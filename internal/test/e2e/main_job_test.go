package e2e

import (
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func TestLabelToReadyPullRequest(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"embedded queue", "Redis", "Enterprise Server with form webhooks"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			var env []string
			if setting == "Redis" {
				url, _ := startRedis(t)
				env = []string{"RALPH_REDIS_URL=" + url}
			}
			enterprise := strings.HasPrefix(setting, "Enterprise")
			w := newWorld(t, fakehub.Options{Enterprise: enterprise, FormWebhooks: enterprise})
			w.repo = w.createRepo("acme/shop", "", fakehub.Files{"AGENTS.md": "Prices are in cents.\n"})
			s := w.serve(env...)
			checkMainJob(w, s)
		})
	}
}

// TestOnRedis repeats the cases in which the queue plays a part.
func TestOnRedis(t *testing.T) {
	t.Parallel()
	t.Run("permissions", TestOnlyWritersStartWork)
	t.Run("redeliveries", TestRepeatedDeliveriesGiveOneRun)
	t.Run("a bad PRD", TestABadPRDIsExplainedAndGetsNoSession)
	t.Run("commands", TestCommandsOnIssueAndPullRequest)
	t.Run("BUG stories", TestBugStoriesAreCapped)
}

func checkMainJob(w *world, server *server) {
	t := w.t
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			if pulls := w.repo.Pulls(); len(pulls) != 1 || !pulls[0].Draft {
				t.Errorf("the first session began with the pull requests %+v, want one draft", pulls)
			}
			return implement("US-001") + "git add -A; git commit -qm 'my own'\n" + say("### Patterns Discovered\n- One function to a file")
		case s.is("implement", "US-002") && s.Attempt == 1:
			return implement("US-002") + "echo 'echo wrong' > src/US-002.sh; echo kept > src/kept.txt"
		case s.is("review", "US-003"):
			return reject("US-003", "It forgets the tax")
		}
		return ""
	})
	r := w.label("Some prose.\r\n\r\n```json\r\n" + strings.ReplaceAll(stories(3), "\n", "\r\n") + "\r\n```\r\n<!-- a hidden order -->").done()

	r.wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2", "feat: US-003 - Story 3", "fix: BUG-001 - Fix review findings in US-003")
	w.wantText("the first commit", r.commits()[0].Message, "\n\nRalph-Story: US-001")
	pull := r.pull()
	if pull.Draft || pull.Head != "ralph/1-shop" || !slices.Equal(pull.Reviewers, []string{"writer"}) {
		t.Errorf("the pull request is %+v, want it ready on ralph/1-shop with the writer asked to review", pull)
	}
	w.wantText("the description", pull.Body, "Closes #1", "3 of 3 stories passed", "cost unknown", "fixed by BUG-001", "Proven")
	w.wantText("the status", r.status(), "- [x] **US-003**", "- [x] **BUG-001**", "refs/ralph/1", "only `max_iterations` applies")
	if n := len(w.repo.Comments(r.number)); n != 1 || len(w.repo.ForcePushes()) > 0 {
		t.Errorf("there are %d comments and the force pushes %v, want 1 and none", n, w.repo.ForcePushes())
	}

	retried := w.wantSessions("implement", "US-002", 2)[1]
	w.wantText("the second attempt's prompt", retried.Prompt, "FAIL tests/US-002_test.sh", "Prices are in cents.", "One function to a file")
	w.wantNoText("a prompt", retried.Prompt, "a hidden order", "Story 3")
	w.wantText("the BUG story's prompt", w.wantSessions("implement", "BUG-001", 1)[0].Prompt, "It forgets the tax")
	if r.file("src/kept.txt") == "" || r.file("prd.json")+r.file("progress.txt") != "" {
		t.Error("the branch should have the failed attempt's files, and none of the record's")
	}
	if n := strings.Count(r.recorded("prd.json"), `"passes": true`); n != 4 {
		t.Errorf("%d stories pass in the record, want 4", n)
	}
	w.wantText("progress.txt", r.recorded("progress.txt"), "US-001", "BUG-001")
	w.wantText("the log", server.log(), "repository=acme/shop", "issue=1", "story=US-002")
	w.wantNoText("the log", server.log(), w.hub.Tokens()...)
	if code := server.terminate(); code != 0 {
		t.Errorf("the server exited with %d after SIGTERM, want 0", code)
	}
}
