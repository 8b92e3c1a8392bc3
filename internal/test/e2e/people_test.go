package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"ralph/internal/fakehub"
)

// endings are the ways in which a person ends a run, and what its status then says.
var endings = []struct {
	name, says string
	act        func(run)
}{
	{"merge", "was merged", func(r run) {
		if _, err := r.repo.Merge("writer", r.pull().Number); err != nil {
			r.t.Error(err)
		}
	}},
	{"close the pull request", "pull request is closed", func(r run) { r.repo.Close("writer", r.pull().Number) }},
	{"close the issue", "issue is closed", func(r run) { r.repo.Close("writer", r.number) }},
	{"remove the label", "`ralph` label", func(r run) { r.repo.Unlabel("writer", r.number, "ralph") }},
	{"stop", "stopped", func(r run) { r.repo.Comment("writer", r.pull().Number, "/ralph stop") }},
}

func TestPeopleEndASession(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.Story == "US-002" {
			return hangs
		}
		return ""
	})
	for i, ending := range endings {
		w.repo = w.createRepo("acme/"+strings.ReplaceAll(ending.name, " ", "-"), "", nil)
		r := w.label(stories(2))
		hung := w.awaitSession("implement", "US-002", i+1)
		head := r.pull().HeadSHA
		ending.act(r)
		w.awaitEnd(hung)
		w.wantText("the status after "+ending.name, r.blocked().status(), ending.says)
		await(t, "the worker to leave", func() bool { return !r.record().Health.Working })
		if now, _ := r.repo.Resolve(r.pull().Head); now != head {
			t.Errorf("the branch moved after %s", ending.name)
		}
	}
	w.wantSessions("implement", "US-002", len(endings))
}

func TestNothingIsPushedAfterAnEndingThatNoWebhookTold(t *testing.T) {
	w, s := start(t, "", nil, "RALPH_POLL_INTERVAL=1h")
	for _, ending := range endings {
		var head atomic.Value
		w.repo = w.createRepo("acme/"+strings.ReplaceAll(ending.name, " ", "-"), "", nil)
		r := w.issue(w.repo.OpenIssue("writer", "Build the shop", stories(1)))
		w.agent(func(s session) string {
			if s.Role == "review" {
				w.hub.SetWebhookURL("")
				head.Store(r.pull().HeadSHA)
				ending.act(r)
			}
			return ""
		})
		w.repo.Label("writer", r.number, "ralph")
		w.wantText("the status after "+ending.name, r.blocked().status(), ending.says)
		if now, _ := r.repo.Resolve(r.pull().Head); now != head.Load() {
			t.Errorf("the branch moved after %s", ending.name)
		}
		w.hub.SetWebhookURL(s.url + "/webhook")
	}
}

func TestUninstallingEndsASession(t *testing.T) {
	w, _ := start(t, "", nil)
	w.hangOnce("implement", "US-001")
	r := w.label(stories(1))
	hung := w.awaitHalf("US-001")
	pushes := len(w.repo.Pushes())
	w.hub.Uninstall("acme")
	w.awaitEnd(hung)

	w.repo = w.createRepo("other/shop", "", nil)
	w.label(stories(1)).done()
	if n := len(r.repo.Pushes()); n != pushes {
		t.Errorf("there were %d pushes after the App was removed", n-pushes)
	}
}

func TestAPersonsPushIsKeptAndGated(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.is("review", "US-001") && s.Nth == 1:
			// Each side is green alone.
			files := fakehub.Files{"tests/rule_test.sh": "[ ! -e src/US-001.sh ] || [ -e src/licence.txt ]\n"}
			if _, err := w.repo.Push("writer", "ralph/1-shop", "Add a rule", files); err != nil {
				t.Error(err)
			}
		case s.is("implement", "US-001") && s.Nth == 2:
			return "echo free > src/licence.txt"
		}
		return ""
	})
	r := w.label(stories(1)).done()
	r.wantCommits("Add a rule", "feat: US-001 - Story 1")
	w.wantText("the second prompt", w.wantSessions("implement", "US-001", 2)[1].Prompt, "FAIL tests/rule_test.sh")
	if r.file("tests/rule_test.sh") == "" || len(w.repo.ForcePushes()) > 0 {
		t.Error("the person's commit was lost")
	}
}

func TestRenamesKeepTheRun(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-002") {
			w.repo.Rename("admin", "store")
			w.repo.EditTitle("writer", 1, "Build the store")
			// The old name stops redirecting once another repository has it.
			w.createRepo("acme/shop", "", nil)
		}
		return ""
	})
	r := w.label(stories(3)).done()
	r.wantWhole(3)
	w.wantSessions("implement", "", 3)
	w.wantText("the status", r.status(), "acme/store")
}

func TestTheNextAttemptSeesAPersonsPush(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.Role == "review" {
			return ""
		}
		if s.Nth == 1 {
			if _, err := w.repo.Push("writer", "ralph/1-shop", "Add a fixture", fakehub.Files{"fixture": ""}); err != nil {
				t.Error(err)
			}
		}
		return honest(s) + "echo 'test -f fixture' >> tests/US-001_test.sh"
	})
	w.label(stories(1)).done().wantCommits("Add a fixture", "feat: US-001 - Story 1")
}

func TestAForcePushThatLosesAStoryTakesItsPassBack(t *testing.T) {
	w, _ := start(t, "", nil)
	const branch = "ralph/1-shop"
	// The writer squashes the work so far, but leaves out US-001's.
	rewrite := func() error {
		kept := fakehub.Files{}
		for _, name := range []string{"src/US-002.sh", "tests/US-002_test.sh"} {
			kept[name], _ = w.repo.File(branch, name)
		}
		base, err := w.repo.Resolve("main")
		if err == nil {
			err = w.repo.SetRef("writer", "refs/heads/"+branch, base)
		}
		if err == nil {
			_, err = w.repo.Push("writer", branch, "Squash", kept)
		}
		return err
	}
	w.agent(func(s session) string {
		if s.is("implement", "US-003") {
			if err := rewrite(); err != nil {
				t.Error(err)
			}
		}
		return ""
	})
	r := w.label(stories(3)).blocked()
	w.wantText("the status", r.status(), "could not confirm US-001 by", "history was rewritten", "2 of 3 stories passed")
	if r.command("/ralph retry Build it again").done(); r.file("src/US-001.sh") == "" {
		t.Error("US-001 was not built again")
	}
}
