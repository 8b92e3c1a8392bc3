package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/fakehub"
)

// pushAsWriter has a writer commit to a branch.
func (r run) pushAsWriter(branch string, files fakehub.Files) string {
	r.t.Helper()
	sha, err := r.repo.Push("writer", branch, "Change "+branch, files)
	if err != nil {
		r.t.Fatal(err)
	}
	return sha
}

// wantLeftAlone has Ralph look at the pull request, and checks that it finds nothing to do.
func (r run) wantLeftAlone(after string) {
	r.t.Helper()
	before := r.recorded("prd.json")
	// The second answer comes only once the look that gave the first is over.
	r.ask(r.pull().Number, "/ralph status")
	if answer := r.ask(r.pull().Number, "/ralph status"); !strings.Contains(answer, "Ralph has finished") || r.recorded("prd.json") != before {
		r.t.Fatalf("after %s the run went on:\n%s", after, answer)
	}
}

// awaitDraft, called in a session, fails the test unless the pull request becomes a draft while the session lasts.
func (w *world) awaitDraft() {
	for deadline := time.Now().Add(patience); !w.repo.Pulls()[0].Draft; time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Error("the pull request is not a draft during follow-up work")
			return
		}
	}
}

func TestFollowUpKeepsToTheRunsLimits(t *testing.T) {
	w, _ := start(t, `"max_iterations": 3, "review": {"max_rounds": 1}`, nil)
	r := w.label(stories(1)).done()
	w.agent(func(s session) string {
		if s.Role == "review" {
			return reject(s.Story, "Still wrong")
		}
		return ""
	})
	r.command("/ralph fix Round it").blocked()
	w.wantText("the status", r.status(), "still fails after 1 BUG")
	r.command("/ralph fix Another thing").blocked()
	w.wantText("the status", r.status(), "max_iterations")
	w.wantSessions("implement", "", 3)
}

func TestRedCI(t *testing.T) {
	w, _ := start(t, `"review": {"max_rounds": 1}`, nil)
	r := w.label(stories(2)).done()
	w.agent(func(s session) string {
		if s.Role == "implement" {
			w.awaitDraft()
		}
		return ""
	})
	head := r.pull().HeadSHA
	base, err := w.repo.Resolve("main")
	if err != nil {
		t.Fatal(err)
	}
	for _, ci := range []fakehub.CI{
		{SHA: base, Name: "red on the base", Conclusion: "failure", Event: "push"},
		{SHA: head, Name: "red on the base", Conclusion: "failure"},
		{SHA: r.commits()[0].SHA, Name: "older commit", Conclusion: "failure"},
		{SHA: head, Name: "cancelled", Conclusion: "cancelled"},
		{SHA: head, Name: "needs approval", Conclusion: "action_required"},
		{SHA: head, Name: "waiting", Status: "waiting"},
		{SHA: head, Name: "ship", Conclusion: "failure", Environment: "production"},
		{SHA: head, Name: "preview", Conclusion: "failure", App: "vercel"},
	} {
		w.repo.RunCI(ci)
	}
	r.wantLeftAlone("CI results that are not the branch's fault")

	log := strings.Repeat("Downloading a package\n", 5000) +
		"\x1b[31mFAIL total: want 3, got 4\x1b[0m\n##[error]Process completed with exit code 1.\n" +
		strings.Repeat("Cleaning up\n", 500)
	fail := func() { w.repo.RunCI(fakehub.CI{SHA: r.pull().HeadSHA, Name: "unit", Conclusion: "failure", Log: log}) }
	r.resume(fail).done()
	prompt := w.wantSessions("implement", "BUG-001", 1)[0].Prompt
	w.wantText("the prompt", prompt, `"unit"`, "\nFAIL total: want 3, got 4\n")
	w.wantNoText("the prompt", prompt, "Cleaning up", "Z Downloading", "red on the base", `"ship"`, `"preview"`)
	if commits := r.commits(); commits[len(commits)-1].Subject != `fix: BUG-001 - Make the check "unit" pass` {
		t.Errorf("the subject is %q, want it to name the check", commits[len(commits)-1].Subject)
	}
	if len(prompt) > 15000 || r.pull().Draft {
		t.Errorf("the prompt takes %d bytes, or the pull request is still a draft", len(prompt))
	}

	r.resume(fail).blocked()
	w.wantText("the status", r.status(), "CI still fails after 1 BUG", "want 3, got 4")
	w.wantSessions("implement", "BUG-002", 0)
	if check := r.ralphCheck(r.pull().HeadSHA); check.Conclusion != "failure" || !r.pull().Draft {
		t.Errorf("at the cap the check is %+v, or the pull request is ready", check)
	}
	// Ralph's own check is now red on the head too.
	r.command("/ralph retry").done()
	w.wantNoText("the prompt", w.wantSessions("implement", "BUG-002", 1)[0].Prompt, `job "Ralph"`)
}

func TestRedCIAfterAPersonsPush(t *testing.T) {
	w, _ := start(t, "", nil)
	r := w.label(stories(1)).done()
	head := r.pushAsWriter(r.pull().Head, fakehub.Files{"notes.md": "Mine.\n"})
	r.resume(func() { w.repo.RunCI(fakehub.CI{SHA: head, Name: "spelling", Conclusion: "failure"}) }).done()
	w.wantText("the prompt", w.promptOf("implement", "BUG-001", 1), `"spelling"`)
}

func TestMergingTheBase(t *testing.T) {
	w, _ := start(t, "", fakehub.Files{"tests/old_test.sh": "true\n"}, "RALPH_POLL_INTERVAL=2s")
	r := w.label(stories(1)).done()
	wantMerged := func(base string) {
		t.Helper()
		commits := r.commits()
		if last := commits[len(commits)-1]; len(last.Parents) != 2 || last.Parents[1] != base || len(w.repo.ForcePushes()) > 0 || r.pull().Draft {
			t.Fatalf("the branch ends in %+v, want a ready pull request that merges %s with no history rewritten", last, base)
		}
	}

	// No agent may do any of this.
	config, _ := w.repo.File("main", "ralph.json")
	base := r.pushAsWriter("main", fakehub.Files{"tests/old_test.sh": fakehub.Deleted, "ralph.json": config + "\n", "src/base.sh": "echo base\n"})
	r.command("/ralph update").done()
	wantMerged(base)
	w.wantSessions("", "BUG-001", 0)
	w.wantNoText("the description", r.pull().Body, "src/base.sh", "Needs your eyes")

	w.agent(func(s session) string {
		switch {
		case s.is("implement", "BUG-002") && s.Attempt == 1:
			w.awaitDraft()
			return "grep -q '^<<<<<<<' src/US-001.sh"
		case s.is("implement", "BUG-002"):
			return `printf 'echo US-001\n# from main\n' > src/US-001.sh`
		case s.is("review", "BUG-002"):
			return approve("src/US-001.sh:1")
		}
		return ""
	})
	r.resume(func() {
		base = r.pushAsWriter("main", fakehub.Files{"src/US-001.sh": "# from main\n", "tests/greet_test.sh": fakehub.Deleted, "ralph.json": config})
	}).done()
	wantMerged(base)
	attempts := w.wantSessions("implement", "BUG-002", 2)
	w.wantText("the prompts", attempts[0].Prompt+attempts[1].Prompt, "A merge left conflicts", "- src/US-001.sh", "still hold conflict markers")
	w.wantSessions("review", "BUG-002", 1)
	if r.file("src/US-001.sh") != "echo US-001\n# from main\n" || r.file("tests/greet_test.sh") != "" {
		t.Errorf("the merge lost a side: %q", r.file("src/US-001.sh"))
	}

	head := r.pull().HeadSHA
	if r.command("/ralph update").done(); r.pull().HeadSHA != head {
		t.Error("an update with nothing to merge made a commit")
	}

	sessions := len(w.sessions("", ""))
	r.pushAsWriter("main", fakehub.Files{".github/workflows/ci.yml": "on: push\n"})
	r.command("/ralph update").blocked()
	w.wantText("the status", r.status(), "workflow files", "Merge it into the branch yourself")
	if len(w.sessions("", "")) != sessions || r.pull().HeadSHA != head {
		t.Error("a merge that cannot be pushed got a session or a commit")
	}
}

func TestAConflictOpensNoGuardedFile(t *testing.T) {
	w, _ := start(t, `"max_attempts": 2`, nil)
	gate, _ := w.repo.File("main", "test.sh")
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return honest(s) + "echo '# ours' >> test.sh"
		case s.is("implement", "BUG-001") && s.Attempt == 1:
			return "echo true > test.sh"
		case s.is("implement", "BUG-001"):
			return "git show HEAD:test.sh > test.sh"
		case s.is("review", "BUG-001"):
			return approve("test.sh:1")
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	r.command("/ralph retry --allow test.sh").done()
	r.pushAsWriter("main", fakehub.Files{"test.sh": gate + "# theirs\n"})
	r.command("/ralph update").done()
	w.wantText("the second prompt", w.promptOf("implement", "BUG-001", 2), "not allowed", "test.sh")
	if got := r.file("test.sh"); got != gate+"# ours\n" {
		t.Errorf("the gate's script is %q, want one side's", got)
	}
}

func TestAnUpdateDuringASessionIsNotLost(t *testing.T) {
	w, _ := start(t, "", nil)
	asked := make(chan struct{})
	w.agent(func(session) string {
		select {
		case <-asked:
		case <-t.Context().Done():
		}
		return ""
	})
	r := w.label(stories(1))
	await(t, "the first session", func() bool { return len(w.sessions("", "")) > 0 })
	base := r.pushAsWriter("main", fakehub.Files{"src/base.sh": "echo base\n"})
	w.repo.Comment("writer", r.number, "/ralph update")
	await(t, "the command to be recorded", func() bool { return r.record().Request.Update })
	close(asked)
	if !slices.ContainsFunc(r.done().commits(), func(c fakehub.Commit) bool { return slices.Contains(c.Parents[1:], base) }) {
		t.Errorf("the base was not merged: %+v", r.commits())
	}
}
