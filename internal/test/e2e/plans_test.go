package e2e

import (
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func TestPlansThatAnIssuePointsAt(t *testing.T) {
	const tasks = "# Tasks\r\n\r\n## Phase 1: Lists\r\n- [x] T001 Store\r\n- [ ] T002 Print\r\n  - [ ] Fold\r\n"
	const design, tagged = "# Design\nUse one table.\n", `{"master": {"tasks": [{"id": 1, "title": "Old", "status": "pending"}]},
		"next": {"tasks": [{"id": 1, "title": "New", "status": "pending", "testStrategy": "It prints its id"}]}}`
	w, _ := start(t, "", fakehub.Files{"specs/a/tasks.md": tasks, "specs/a/design.md": design, "tasks.json": tagged})
	w.agent(func(s session) string {
		if s.is("review", "phase-1") {
			return reject("phase-1", "Too wide")
		}
		return ""
	})
	grouped, next := w.label(`{"prd": "specs", "group": true}`), w.label(`{"prd": "tasks.json", "tag": "next"}`)

	grouped.done().wantCommits("feat: phase-1 - Lists", "fix: BUG-001 - Fix review findings in phase-1")
	w.wantText("the tasks", grouped.file("specs/a/tasks.md"), strings.ReplaceAll(tasks, "[ ]", "[x]"), "- [x] BUG-001: ", "Too wide")
	if got := grouped.file("specs/a/design.md"); got != design {
		t.Errorf("the design is %q", got)
	}

	next.done().wantCommits("feat: 1 - New")
	w.wantText("the tasks", next.file("tasks.json"), `"Old", "status": "pending"`, `"New", "status": "done"`)
	next.repo.EditBody("writer", next.number, `{"prd": "tasks.json", "tag": "master"}`)
	w.wantText("the status", next.command("/ralph retry").blocked().status(), "cannot change once work has begun")
}
