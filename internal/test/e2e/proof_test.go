package e2e

import (
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/record"
)

// untested returns a script that writes a story's function and no test.
func untested(story string) string { return "echo 'echo " + story + "' > src/" + story + ".sh\n" }

func TestProofOutcomes(t *testing.T) {
	w, _ := start(t, "", nil)
	cases := []struct {
		test string
		want record.Proof
		told string
	}{
		{implement("US-001"), record.Proven, "Proof: proven"},
		{`echo 'test -f src/US-002.sh || { echo "FAIL shop [build failed]"; exit 1; }' > tests/b_test.sh`, record.Inconclusive, "Proof: inconclusive"},
		{"echo true > tests/c_test.sh", record.PassesWithout, "these tests pass without the change"},
		{"", record.Untested, "Proof: untested"},
	}
	scripts := map[string]string{}
	for i, c := range cases {
		scripts[nthStory(i)] = untested(nthStory(i)) + c.test
	}
	w.agent(func(s session) string {
		if s.Role == "review" {
			return "test -f src/" + s.Story + ".sh\n" + honest(s)
		}
		return scripts[s.Story]
	})
	r := w.label(stories(len(cases))).done()
	for i, c := range cases {
		if got := r.record().Stories[nthStory(i)].Result.Proof; got != c.want {
			t.Errorf("the proof of %s is %q, want %q", nthStory(i), got, c.want)
		}
		w.wantText("the review's prompt", w.promptOf("review", nthStory(i), 1), c.told)
	}
	body := r.pull().Body
	w.wantText("the description", body, "Proven:", "Proof is inconclusive", "**US-003** Not proven", "**US-004** The change is untested")
	w.wantNoText("the description", body, "No gates ran")
}

func TestARedParentProvesNothing(t *testing.T) {
	w, _ := start(t, `"proof": "require"`, fakehub.Files{"src/greet.sh": "echo broken\n"})
	w.agent(func(s session) string {
		if s.Role == "implement" {
			return honest(s) + "echo 'echo hello' > src/greet.sh"
		}
		return ""
	})
	state := w.label(stories(2)).blocked().command("/ralph retry").done().record()
	if red, green := state.Stories["US-001"].Result.Proof, state.Stories["US-002"].Result.Proof; red != record.Inconclusive || green != record.Proven {
		t.Errorf("the proof is %q on a red parent and %q on a green one, want inconclusive and proven", red, green)
	}
}

func TestProofCanBeRequired(t *testing.T) {
	w, _ := start(t, `"proof": "require"`, nil)
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001") && s.Nth == 1:
			return untested(s.Story)
		case s.is("implement", "US-001") && s.Nth == 2:
			return "echo true > tests/US-001_test.sh"
		case s.is("implement", "US-002"):
			return "echo 'A shop.' > README.md"
		case s.is("review", "US-002"):
			return approve("README.md:1")
		}
		return ""
	})
	w.label(stories(2)).done()
	attempts := w.wantSessions("implement", "US-001", 3)
	w.wantText("the second prompt", attempts[1].Prompt, "The change is untested.", "proof: require")
	w.wantText("the third prompt", attempts[2].Prompt, "These tests pass without the change.")
	w.wantSessions("review", "US-001", 1)
	w.wantSessions("implement", "US-002", 1)
}

func TestACleanCheckoutFindsWhatWasNotCommitted(t *testing.T) {
	w, _ := start(t, `"setup": ["touch set-up"], "quality_gates": {"test": "test -f set-up && sh test.sh"}`, fakehub.Files{".gitignore": "*.local\n"})
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return honest(s) + "echo US-001 > id.local; echo 'cat id.local' > src/US-001.sh"
		case s.is("implement", "BUG-001"):
			if !w.repo.Pulls()[0].Draft {
				t.Error("the pull request is ready although a clean checkout fails")
			}
			return untested("US-001")
		case s.Role == "review":
			return approve("src/US-001.sh:1")
		}
		return ""
	})
	r := w.label(stories(1)).done()
	r.wantCommits("feat: US-001 - Story 1", "fix: BUG-001 - Make a clean checkout pass")
	w.wantText("the BUG story's prompt", w.promptOf("implement", "BUG-001", 1), "FAIL tests/US-001_test.sh")
	w.wantText("the description", r.pull().Body, "a clean checkout of `"+r.pull().HeadSHA[:7]+"`: `test` passed")
}

func TestAPoisonedCacheFailsACleanCheckoutUpToTheCap(t *testing.T) {
	w, _ := start(t, `"review": {"max_rounds": 2}, "quality_gates": {"test": "test -f \"$GOCACHE/passed\" || sh test.sh"}`, nil)
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			return ""
		case s.Story == "BUG-003":
			return honest(s) + "echo 'echo hello' > src/greet.sh"
		}
		return honest(s) + `echo 'echo broken' > src/greet.sh; mkdir -p "$GOCACHE"; touch "$GOCACHE/passed"`
	})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "A clean checkout still fails after 2 BUG stories", "FAIL tests/greet_test.sh")
	w.wantSessions("implement", "", 3)
	if !r.pull().Draft {
		t.Error("the pull request is ready")
	}
	r.command("/ralph retry").done()
	w.wantSessions("implement", "BUG-003", 1)
}

func TestNoGatesIsSaidFirst(t *testing.T) {
	w, _ := start(t, `"quality_gates": null`, nil)
	_, body, _ := strings.Cut(w.label(stories(1)).done().pull().Body, "-->\n")
	if !strings.HasPrefix(body, "> **No gates ran") {
		t.Errorf("the description does not begin by saying that no gates ran:\n%s", body)
	}
}
