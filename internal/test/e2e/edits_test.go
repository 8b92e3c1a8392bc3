package e2e

import (
	"fmt"
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

// rejectedForGood returns a run whose US-001 has passed, and whose US-002 is blocked after the review of BUG-001.
func rejectedForGood(t *testing.T) run {
	w, _ := start(t, `"review": {"max_rounds": 1}`, nil)
	w.agent(func(s session) string {
		switch {
		case s.Role == "review" && s.Story != "US-001" && s.Nth == 1:
			return reject(s.Story, "An old finding")
		case s.is("implement", "US-002") && s.Nth == 2:
			return "echo '# exports' >> src/US-002.sh"
		}
		return ""
	})
	return w.label(stories(2)).blocked()
}

func TestRewrittenCriteriaAreJudgedOrNamed(t *testing.T) {
	r := rejectedForGood(t)
	r.repo.EditBody("writer", r.number, strings.ReplaceAll(stories(2), "It prints its id", "It exports CSV"))
	r.command("/ralph retry").done()
	r.wantText("the second review", r.promptOf("review", "US-002", 2), "It exports CSV")
	r.wantSessions("implement", "", 4)
	r.wantText("the status", r.status(), "US-001 has passed, so its new criteria were not built")

	r.repo.EditBody("writer", r.number, strings.ReplaceAll(stories(2), "It prints its id", "It sends mail"))
	r.wantText("the answer", r.ask(r.number, "/ralph retry"), "US-002 has passed, so its new criteria were not built")
}

func TestAWriterCanSettleARejectedStory(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"as passed":  {stories(2, "", `"passes": true`), "accepted by an edit"},
		"as dropped": {stories(1), "1 of 1 story passed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rejectedForGood(t)
			r.repo.EditBody("writer", r.number, c.body)
			r.command("/ralph retry").done()
			r.wantSessions("implement", "", 3)
			r.wantText("the status", r.status(), c.want)
		})
	}
}

func TestAStoriesFileThatChangesOnTheBase(t *testing.T) {
	const name = "plans/prd.json"
	file := func(passes bool, notes, more string) string {
		return fmt.Sprintf("[\n{\"id\": \"US-001\", \"title\": \"One\",\n\"passes\": %v,\n\"notes\": %q}%s\n]\n", passes, notes, more)
	}
	w, _ := start(t, "", fakehub.Files{name: file(false, "", "")})
	r := w.label(`{"prd": "` + name + `"}`).done()

	// Ralph's own status write conflicts with the base. Both are kept, and no session gets the file.
	r.pushAsWriter("main", fakehub.Files{name: file(false, "See the wiki", "")})
	r.command("/ralph update").done()
	w.wantText("the stories", r.file(name), `"passes": true`, "See the wiki")
	w.wantSessions("implement", "", 1)

	// A person's story does not inherit the pass of the merge, whose id it has.
	r.pushAsWriter("main", fakehub.Files{name: file(false, "See the wiki", `, {"id": "BUG-001", "title": "Log in", "passes": false}`)})
	r.command("/ralph retry").blocked()
	w.wantText("the status", r.status(), "BUG-001 belongs to a story that Ralph added")
}
