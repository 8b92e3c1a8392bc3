package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ralph/internal/fakehub"
)

const independent = `"dependsOn": []`

// together returns a function that holds each caller until n have called it.
func together(t *testing.T, n int) func() {
	var mu sync.Mutex
	all := make(chan struct{})
	return func() {
		mu.Lock()
		if n--; n == 0 {
			close(all)
		}
		mu.Unlock()
		select {
		case <-all:
		case <-time.After(patience):
			t.Error("the stories did not run at the same time")
		}
	}
}

func TestParallelStoriesLandOneAtATime(t *testing.T) {
	w, _ := start(t, `"parallel": 3`, fakehub.Files{"AGENTS.md": "# Notes\n"})
	meet := together(t, 3)
	w.agent(func(s session) string {
		switch {
		case s.Role == "review" && (s.Story == "US-001" || s.Story == "US-002"):
			return reject(s.Story, "Wrong")
		case s.Role != "implement" || strings.HasPrefix(s.Story, "BUG"):
			return ""
		case s.Story == "US-004":
			return "test -f src/US-001.sh; test -f src/US-003.sh\n" + implement(s.Story)
		}
		meet()
		return implement(s.Story) + fmt.Sprintf("echo '- learned in %s' >> AGENTS.md", s.Story)
	})
	r := w.label(stories(4, independent, independent, independent, `"dependsOn": ["US-001", "US-003"]`)).done()
	w.wantSessions("implement", "", 6)
	w.wantText("AGENTS.md", r.file("AGENTS.md"), "learned in US-001", "learned in US-002", "learned in US-003")
	w.wantText("prd.json", r.recorded("prd.json"), "BUG-001", "BUG-002")
	if commits := r.commits(); len(commits) != 6 || slices.ContainsFunc(commits, func(c fakehub.Commit) bool { return len(c.Parents) != 1 }) {
		t.Errorf("the history is %+v, want six commits in a line", commits)
	}
}

func TestParallelStoriesThatCollideGetAFreshSession(t *testing.T) {
	for name, c := range map[string]struct{ first, second, explanation string }{
		"conflict":     {"echo \"# $RALPH_STORY_ID\" >> src/greet.sh", "echo 'echo hello' > src/greet.sh", "conflict markers"},
		"red together": {"touch src/$RALPH_STORY_ID.only", "rm src/$RALPH_STORY_ID.only", "Together they do not work"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := start(t, `"parallel": 2`, fakehub.Files{"tests/one_test.sh": "[ $(ls src | grep -c only) -le 1 ]\n"})
			meet := together(t, 2)
			w.agent(func(s session) string {
				if s.Role != "implement" {
					return ""
				}
				if s.Attempt > 1 {
					w.wantText("the second prompt", s.Prompt, c.explanation)
					return c.second
				}
				meet()
				return implement(s.Story) + c.first
			})
			r := w.label(stories(2, independent, independent)).done()
			w.wantSessions("implement", "", 3)
			if len(r.commits()) != 2 || strings.Contains(r.file("src/greet.sh"), "<<<") {
				t.Errorf("the branch has %+v and the file %q", r.commits(), r.file("src/greet.sh"))
			}
		})
	}
}

func TestStoriesThatMayCollideRunInOrder(t *testing.T) {
	w, _ := start(t, `"parallel": 4`, nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-002") {
			return "test -f src/US-001.sh\n" + implement(s.Story)
		}
		return ""
	})
	undeclared := w.label(stories(2))
	overlapping := w.label(stories(2, independent+`, "files": ["src/*.sh"]`, independent+`, "files": ["src/US-002.sh"]`))
	undeclared.done()
	overlapping.done()
	w.wantSessions("implement", "", 4)
}
