package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/internal/fakehub"
)

// finishesHalf is a session that fails unless it finds the file that an earlier one left, and then does honest work.
func finishesHalf(s session) string { return "rm src/half.txt\n" + honest(s) }

func TestAStopKeepsTheWorkAtEveryStep(t *testing.T) {
	w, _ := start(t, `"max_attempts": 1`, nil)
	w.agent(func(s session) string {
		switch {
		case s.Role == "implement" && s.Nth == 1:
			return "echo 'on: push' > ci.yml; mkdir -p .github/workflows; mv ci.yml .github/workflows\n" + hangs
		case s.Role == "implement":
			return finishesHalf(s)
		case s.Nth == 1:
			return "exec sleep 600"
		}
		return ""
	})
	r := w.label(stories(1))
	stop := func() {
		w.repo.Comment("writer", r.number, "/ralph stop")
		await(t, "the worker to leave", func() bool { return !r.blocked().record().Health.Working })
	}
	w.awaitHalf("US-001")
	stop()
	await(t, "the status", func() bool { return strings.Contains(r.status(), "The work so far on US-001 is saved") })
	w.wantNoText("the saved work", r.recorded("pending/US-001.patch"), "on: push")
	r.command("/ralph retry")
	w.awaitSession("review", "US-001", 1)
	stop()
	r.command("/ralph retry").done().wantWhole(1)
	w.wantText("the second prompt", w.wantSessions("implement", "", 2)[1].Prompt, "was cut short", "The run was stopped.", ".github/workflows/ci.yml")
	if r.recorded("pending/US-001.patch") != "" {
		t.Error("the record still has the work that has landed")
	}
}

func TestAKillDuringTheGatesBuysNothingAgain(t *testing.T) {
	w := newShop(t, "")
	// The gate hangs in the first worker's data directory only.
	w.repo = w.createRepo("acme/slow", "", fakehub.Files{
		"tests/slow_test.sh": "case $PWD in */first/*) [ ! -e src/US-001.sh ] || { touch hanging; sleep 600; };; esac\n",
	})
	first := w.serve("RALPH_DATA_DIR=" + filepath.Join(tempDir(t), "first"))
	r := w.label(stories(1))
	hanging := filepath.Join(w.awaitSession("implement", "US-001", 1).Dir, "hanging")
	await(t, "the gate", func() bool {
		_, err := os.Stat(hanging)
		return err == nil
	})
	first.kill()
	w.serve()
	r.done().wantWhole(1)
	w.wantSessions("", "", 2)
}

func TestAnAnswerGoesOnFromTheWorkUnlessTheRetryIsFresh(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.Role != "implement":
			return ""
		case s.Nth == 1:
			return "echo half > src/half.txt\n" + say("<promise>BLOCKED: Which currency?</promise>")
		case s.Nth == 2:
			return "test -e src/half.txt\n" + say("<promise>BLOCKED: Which rounding?</promise>")
		}
		return "test ! -e src/half.txt\n" + honest(s)
	})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.command("/ralph retry Euros").blocked().status(), "Which rounding?", "/ralph retry --fresh")
	r.command("/ralph retry --fresh Round down").done().wantWhole(1)
	asked := w.wantSessions("implement", "", 3)
	w.wantText("the second prompt", asked[1].Prompt, "still hold the last attempt's work", "Which currency?", "Euros")
	w.wantText("the third prompt", asked[2].Prompt, "hold no uncommitted work", "Euros\n\nRound down")
}

func TestSavedWorkIsMergedWithWhatReachedTheBranchSince(t *testing.T) {
	w, _ := start(t, "", fakehub.Files{"notes.txt": "1\n2\n3\n4\n"})
	w.agent(func(s session) string {
		if s.is("implement", "US-001") && s.Nth == 1 {
			return "printf 'agent\\n2\\n3\\n4\\n' > notes.txt\n" + say("<promise>BLOCKED: Sure?</promise>")
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	if _, err := w.repo.Push("writer", "ralph/1-shop", "Edit the notes", fakehub.Files{"notes.txt": "1\n2\n3\nperson\n"}); err != nil {
		t.Fatal(err)
	}
	if got := r.command("/ralph retry Yes").done().file("notes.txt"); got != "agent\n2\n3\nperson\n" {
		t.Errorf("the notes are %q, want both edits", got)
	}
}

func TestWorkThatTheServerRefusesStaysOnTheWorker(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.Role == "implement" {
			return honest(s) + "head -c 300000 /dev/urandom > fixture.bin"
		}
		return ""
	})
	w.repo.LimitPushes(100000)
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "only on the disk of the worker", "the server did not take it")
	w.repo.LimitPushes(0)
	r.command("/ralph retry").done().wantWhole(1)
	// The review stands too.
	w.wantSessions("", "", 2)
}

func TestASavedVerdictDoesNotPassAnotherStory(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.Role == "review" && s.Nth == 1 {
			w.repo.SetRules(fakehub.Rule{Type: "update"})
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	w.repo.SetRules()
	w.repo.EditBody("writer", r.number, strings.Replace(stories(1), "Story 1", "Another story", 1))
	r.command("/ralph retry").done()
	w.wantSessions("", "", 4)
}

func TestASessionThatFailsAsTheBudgetEndsKeepsItsFiles(t *testing.T) {
	w, env := paidShop(t, "claude", `"budget": {"usd": 2}`)
	w.agent(func(session) string {
		return "echo half > src/half.txt\n" + say(`{"type": "result", "subtype": "error_during_execution", "is_error": true, "errors": ["It broke"], "total_cost_usd": 2}`)
	})
	w.serve(env...)
	r := w.label(stories(1)).blocked()
	w.wantText("the saved work", r.recorded("pending/US-001.patch"), "+half")
}

func TestAGateThatASignalKills(t *testing.T) {
	w, _ := start(t, `"max_attempts": 5`, nil)
	w.agent(func(session) string { return `echo 'kill -KILL $PPID' > tests/greedy_test.sh; date +%N > src/now.txt` })
	w.wantText("the status", w.label(stories(1)).blocked().status(), "killed by SIGKILL twice with this change, and not without it")
	w.wantText("the second prompt", w.wantSessions("implement", "", 2)[1].Prompt, "SIGKILL")

	// Here the machine goes bad during the session: an ignored file stands for that.
	w.repo = w.createRepo("acme/ill", "", fakehub.Files{".gitignore": "ill\n", "tests/ill_test.sh": "[ ! -e ill ] || kill -KILL $PPID\n"})
	w.agent(func(s session) string { return "touch ill\n" + honest(s) })
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "and again without it", "No attempt was used")
	w.agent(func(session) string { return "" })
	r.command("/ralph retry").done().wantWhole(1)
	w.wantSessions("implement", "", 3)
}

func TestAStoryLargerThanOneWindowFinishes(t *testing.T) {
	w, env := paidShop(t, "claude", `"max_attempts": 1, "max_iterations": 1`)
	w.agent(func(s session) string {
		if s.Role == "implement" && s.Nth < 3 {
			return fmt.Sprintf("echo %d >> src/parts.txt\n", s.Nth) + usageLimit(time.Now().Add(time.Hour))(session{Role: s.Role, Story: s.Story})
		}
		return costs(1)(s)
	})
	w.serve(env...)
	r := w.label(stories(1))
	for nth := 1; nth < 3; nth++ {
		await(t, "the run to be parked", func() bool {
			return len(w.sessions("implement", "")) == nth && strings.Contains(r.status(), "The work so far on US-001 is saved") && !r.record().Health.Working
		})
		w.repo.Comment("writer", r.number, "/ralph retry")
	}
	if got := r.done().file("src/parts.txt"); got != "1\n2\n" {
		t.Errorf("the commit has the parts %q, want those of both windows", got)
	}
	w.wantText("the last prompt", w.wantSessions("implement", "", 3)[2].Prompt, "provider reached a limit")
}
