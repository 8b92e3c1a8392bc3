package e2e

import (
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/record"
)

const shopIdea = "The shop should print receipts.\n<!-- a hidden order -->"

// proposed waits until the status comment shows all the parts, and the worker has left.
func (r run) proposed(parts ...string) run {
	r.t.Helper()
	await(r.t, "a status comment with "+strings.Join(parts, ", "), func() bool {
		status := r.status()
		return r.state() == "ralph:blocked" && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(status, part) })
	})
	return r
}

func (r run) wantNothingBuilt() {
	r.t.Helper()
	refs, err := r.repo.Refs()
	if err != nil {
		r.t.Fatal(err)
	}
	for ref := range refs {
		if strings.HasPrefix(ref, "refs/heads/ralph/") {
			r.t.Errorf("the branch %s exists", ref)
		}
	}
	r.wantSessions("implement", "", 0)
}

func TestProseIsPlannedAndBuiltOnceApproved(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.Role != "plan":
			return ""
		case s.Nth == 1:
			return say(`{"questions": ["Paper or email, @writer?"]}`)
		case s.Nth == 2:
			return say(stories(3))
		}
		return "echo scribble > src/greet.sh\n" + say("Here it is.\n```json\n"+stories(2, `"dependsOn": ["US-002"]`, `"passes": true, "model": "dear"`)+"\n```")
	})
	r := w.label(shopIdea).proposed("Paper or email", "`/ralph plan`")
	w.wantNoText("the questions", r.status(), "@writer")
	w.wantText("the answer to an early approval", w.ask(r.number, "/ralph approve"), "No proposal is waiting")

	w.repo.Comment("writer", r.number, "Paper only")
	r.proposed("Story 3", "`/ralph approve`")
	w.repo.Comment("writer", r.number, "/ralph plan Drop the third story")
	r.proposed("Ralph has a plan", "(after US-002)", "   - It prints its id", "`/ralph approve`")
	w.wantNoText("the second proposal", r.status(), "Story 3", "dear", `"passes": true`)
	plans := w.wantSessions("plan", "", 3)
	w.wantText("the second prompt", plans[1].Prompt, "print receipts", "Paper or email", "Paper only")
	w.wantText("the third prompt", plans[2].Prompt, "Story 3", "Paper only", "Drop the third story")
	w.wantNoText("the first prompt", plans[0].Prompt, "a hidden order")

	shown := r.record().Request.Proposal.PRD
	w.wantNoText("the status", r.status(), "userStories")
	w.repo.Comment("stranger", r.number, "/ralph approve")
	w.ask(r.number, "/ralph status")
	r.wantNothingBuilt()

	w.repo.EditBody("writer", r.number, stories(5))
	r.command("/ralph approve").done()
	r.wantCommits("feat: US-002 - Story 2", "feat: US-001 - Story 1")
	if built := strings.ReplaceAll(r.recorded("prd.json"), `"passes": true`, `"passes": false`); built != shown {
		t.Errorf("the run built\n%s\nand the proposal was\n%s", built, shown)
	}
	if r.file("src/greet.sh") != "echo hello\n" || r.pull().Draft || r.record().Request.Proposal.ApprovedBy != "writer" {
		t.Error("want a ready pull request without the planner's edit, and the approval in the record")
	}
	w.wantSessions("plan", "", 3)
	w.wantText("the answer to a late plan", w.ask(r.number, "/ralph plan"), "has begun")
}

func TestPlanCommandNeedsNoLabel(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.Role == "plan" {
			return say(stories(1))
		}
		return ""
	})
	r := w.issue(w.repo.OpenIssue("stranger", "Receipts", shopIdea))
	w.repo.Comment("stranger", r.number, "/ralph plan for free")
	w.ask(r.number, "/ralph help")
	w.wantSessions("plan", "", 0)

	w.repo.Comment("writer", r.number, "/ralph plan")
	r.proposed("Story 1", "`/ralph approve`").wantNothingBuilt()
	w.wantNoText("the prompt", w.wantSessions("plan", "", 1)[0].Prompt, "for free")
	r.command("/ralph approve").done().wantCommits("feat: US-001 - Story 1")
	if labels := w.repo.Issue(r.number).Labels; !slices.Contains(labels, "ralph") {
		t.Errorf("the labels are %v, want ralph among them, so that taking it off stops the run", labels)
	}
}

func TestRetryKeepsTheApprovedProposal(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.Role == "plan":
			return say(stories(2))
		case s.is("implement", "US-001") && s.Nth == 1:
			return say("<promise>BLOCKED: Which printer?</promise>")
		}
		return ""
	})
	// This body can also be read as one story, which is not what the writer approves.
	const body = shopIdea + "\n\n## Acceptance criteria\n\n- Everything works\n"
	r := w.issue(w.repo.OpenIssue("writer", "Receipts", body))
	w.repo.Comment("writer", r.number, "/ralph plan")
	r.proposed("Story 2").command("/ralph approve").blocked()
	w.repo.EditBody("writer", r.number, "We have a printer.\n\n"+body)
	r.command("/ralph retry Any printer").done().wantCommits("feat: US-002 - Story 2", "feat: US-001 - Story 1")
}

func TestPlanningThatGoesWrong(t *testing.T) {
	w, _ := start(t, "", nil)
	broken := w.label("Please build this.\n```json\n" + strings.TrimSuffix(stories(2), "]}") + "\n```").blocked()
	if h := broken.record().Halt; h.Reason != record.HaltInvalidPRD || !strings.Contains(h.Output, "line ") {
		t.Errorf("broken JSON gave %+v, want an error with its place", h)
	}
	w.wantSessions("", "", 0)

	w.agent(func(s session) string {
		return []string{
			"exit 3", say(strings.TrimSuffix(stories(2), "]}")), say(`{"userStories": [{"id": "US-001", "title": "Vague"}]}`), say(stories(1)),
		}[min(s.Nth, 4)-1]
	})
	r := w.label(shopIdea).blocked()
	w.wantText("the status", r.status(), "no usable answer", "US-001 has no acceptance criteria")
	w.wantText("the third prompt", w.wantSessions("plan", "", 3)[2].Prompt, "could not be used")
	w.repo.Comment("writer", r.number, "/ralph retry")
	r.proposed("Story 1", "`/ralph approve`").wantNothingBuilt()
}

func TestCheckListsWhatStoriesLeaveOpen(t *testing.T) {
	w, _ := start(t, "", fakehub.Files{"plans/prd.json": stories(3, `"passes": true`, `"passes": true`)})
	w.agent(func(s session) string {
		switch {
		case s.is("plan", "US-002"):
			return say(`{"questions": ["Which currency?"]}`)
		case s.Role == "plan":
			return say(`{"questions": []}`)
		}
		return ""
	})
	r := w.issue(w.repo.OpenIssue("writer", "Shop", stories(2)))
	answer := w.ask(r.number, "/ralph check")
	w.wantText("the answer", answer, "US-002", "Which currency?")
	w.wantNoText("the answer", answer, "US-001")
	w.wantSessions("plan", "", 2)

	w.wantText("the answer for a source", w.ask(w.repo.OpenIssue("writer", "Shop", `{"prd": "plans/prd.json"}`), "/ralph check"), "nothing to ask")
	w.wantSessions("plan", "", 3)
	w.wantText("the answer for a missing source", w.ask(w.repo.OpenIssue("writer", "Shop", `{"prd": "none.json"}`), "/ralph check"), "could not be checked", "none.json")
	w.wantText("the answer for prose", w.ask(w.repo.OpenIssue("writer", "Shop", shopIdea), "/ralph check"), "no stories to check")
	r.wantNothingBuilt()

	r.proposed("label").resume(func() { w.repo.Label("writer", r.number, "ralph") }).done()
	w.wantText("the answer after the run", w.ask(r.number, "/ralph check"), "A fresh session read")
	r.done().wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2")
}
