package e2e

import (
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func TestOnlyWritersStartWork(t *testing.T) {
	w, _ := start(t, "", nil)
	var ignored []int
	for _, actor := range []string{"triager", "reader", "stranger", "other-app[bot]"} {
		// As an issue template does it, and by hand.
		ignored = append(ignored, w.repo.OpenIssue(actor, "Mine", stories(1), "ralph"), w.repo.OpenIssue("writer", "Theirs", stories(1)))
		w.repo.Label(actor, ignored[len(ignored)-1], "ralph")
		w.repo.Comment(actor, ignored[len(ignored)-1], "/ralph retry")
	}
	ignored = append(ignored, w.repo.OpenIssue("writer", "Another label", stories(1), "ralph-later"))

	r := w.issue(w.repo.OpenIssue("stranger", "A good idea", stories(1)))
	w.repo.Label("maintainer", r.number, "ralph")
	r.done()
	w.wantSessions("implement", "", 1)
	for _, number := range ignored {
		if other := w.issue(number); other.status()+other.state()+other.recorded("state.json") != "" {
			t.Errorf("issue %d has a run:\n%s", number, other.status())
		}
	}
}

func TestRepeatedDeliveriesGiveOneRun(t *testing.T) {
	w, _ := start(t, "", nil)
	redeliver := func() {
		for _, d := range w.hub.Deliveries() {
			w.hub.Redeliver(d.GUID)
		}
	}
	w.agent(func(s session) string {
		if s.is("implement", "US-001") {
			redeliver()
		}
		return ""
	})
	r := w.issue(w.repo.OpenIssue("writer", "Build the shop", stories(2), "ralph", "enhancement")).done()
	redeliver()
	w.ask(r.number, "/ralph status")
	r.done().wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2")
	w.wantSessions("implement", "", 2)
}

func TestAnEditNeverChangesWhatRunsByItself(t *testing.T) {
	w, server := start(t, `"max_attempts": 1`, nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-002") && s.Nth == 1 {
			return "exit 1"
		}
		return ""
	})
	// The delivery is held back until after the edit.
	w.hub.SetWebhookURL("")
	r := w.issue(w.repo.OpenIssue("stranger", "Build the shop", stories(2)))
	w.repo.Label("writer", r.number, "ralph")
	w.repo.EditBody("stranger", r.number, strings.ReplaceAll(stories(3), "Story", "Steal"))
	w.hub.SetWebhookURL(server.url + "/webhook")
	for _, d := range w.hub.Deliveries() {
		w.hub.Redeliver(d.GUID)
	}
	await(t, "the labelled stories to run", func() bool { return len(w.sessions("implement", "US-002")) == 1 })
	r.blocked()

	w.wantText("the answer", w.ask(r.number, "/ralph retry"), "without write access", "put it on again")
	w.wantSessions("implement", "", 2)

	w.repo.EditBody("writer", r.number, stories(3))
	r.command("/ralph retry").done()
	r.wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2", "feat: US-003 - Story 3")
	w.wantSessions("implement", "US-001", 1)
	for _, s := range w.sessions("", "") {
		w.wantNoText("a prompt", s.Prompt, "Steal")
	}
}

func TestABadPRDIsExplainedAndGetsNoSession(t *testing.T) {
	w, _ := start(t, "", nil)
	var last run
	for body, causes := range map[string][]string{
		"Here:\n\n```json\n{\"userStories\": [\n  {\"id\": \"US-001\" \"title\": \"x\"}\n]}\n```": {"line 5, column"},
		`{"userStories": []}`:                                            {"no stories"},
		strings.ReplaceAll(stories(2), "US-002", "US-001"):               {"US-001", "line 3"},
		stories(1, `"dependsOn": ["US-009"]`):                            {"US-009"},
		stories(2, `"dependsOn": ["US-002"]`, `"dependsOn": ["US-001"]`): {"US-001", "US-002"},
		strings.ReplaceAll(stories(1), `"title"`, "“title”"):             {"curly"},
	} {
		last = w.label(body).blocked()
		w.wantText("the comment", last.status(), append(causes, "A valid example", `"userStories"`, "/ralph retry")...)
		if n := len(w.repo.Comments(last.number)); n != 2 || len(last.commentsWith("Ralph needs you")) != 1 {
			t.Errorf("the issue has %d comments, want the status and one notice", n)
		}
	}
	w.wantSessions("", "", 0)
	if pulls := w.repo.Pulls(); len(pulls) > 0 {
		t.Errorf("there are pull requests: %v", pulls)
	}
	w.repo.EditBody("writer", last.number, stories(1))
	last.command("/ralph retry").done().wantCommits("feat: US-001 - Story 1")
}

func TestCommandsOnIssueAndPullRequest(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-002") && s.Nth == 1 {
			return "echo half > src/half.sh; sleep 300"
		}
		return ""
	})
	r := w.label(stories(2))
	await(t, "the second story", func() bool { return strings.Contains(r.status(), "Story 2 — in progress") })
	pull := r.pull().Number

	w.repo.Comment("stranger", r.number, "/ralph stop")
	w.repo.Comment("writer", r.number, "> /ralph stop\n\n```\n/ralph stop\n```\n\nTry `/ralph stop`.\n<!--\n/ralph stop\n-->")
	for _, number := range []int{r.number, pull} {
		w.wantText("the status", w.ask(number, "/ralph status"), "Ralph is working", "1 of 2 stories passed")
		w.wantText("the help", w.ask(number, "Thanks!\r\n/Ralph HELP"), "/ralph retry", "/ralph stop")
	}
	w.wantText("the answer", w.ask(pull, "/ralph dance"), "is not a command")

	stop := w.repo.Comment("writer", pull, "/ralph stop")
	w.wantText("the status", r.blocked().status(), "Ralph has stopped")
	if got := w.repo.Reactions(stop); len(got) != 1 {
		t.Errorf("the command has the reactions %v, want one", got)
	}

	// A fork's pull request from a branch of the same name, and one of a person's own.
	fork, forkErr := w.repo.OpenPull("stranger", fakehub.NewPull{Title: "Mine", Head: r.pull().Head, Fork: fakehub.Files{"x": "x"}})
	_, pushErr := w.repo.Push("writer", "ralph/1-mine", "Mine", fakehub.Files{"y": "y"})
	own, ownErr := w.repo.OpenPull("writer", fakehub.NewPull{Title: "Mine", Head: "ralph/1-mine"})
	if forkErr != nil || pushErr != nil || ownErr != nil {
		t.Fatal(forkErr, pushErr, ownErr)
	}
	for _, number := range []int{fork, own} {
		w.wantText("the answer", w.ask(number, "/ralph retry"), "not one of Ralph's")
	}
	r.blocked()

	r.resume(func() { w.repo.Comment("writer", pull, "/ralph retry Use printf.") }).done()
	w.wantText("the prompt", w.wantSessions("implement", "US-002", 2)[1].Prompt, "Use printf.")
	w.wantText("the answer", w.ask(r.number, "/ralph retry"), "nothing to retry")
}

func TestServeRefusesToStartWithoutASecret(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	s := w.launch([]string{"serve"}, "RALPH_WEBHOOK_SECRET=")
	if code := s.wait(); code != 2 {
		t.Errorf("the exit code is %d, want 2", code)
	}
	w.wantText("the message", s.log(), "RALPH_WEBHOOK_SECRET", "ralph setup")
}

func TestRalphNeverPushesToAnotherBranch(t *testing.T) {
	w, server := start(t, `"git": {"commit_template": "{subject}\n\nSigned-off-by: Team <team@example.com>"}`, nil, "RALPH_LOG_FORMAT=json")
	theirs, err := w.repo.Push("writer", "ralph/1-shop", "Mine", fakehub.Files{"mine": "x"})
	if err != nil {
		t.Fatal(err)
	}
	r := w.label(stories(1)).done()
	if now, _ := w.repo.Resolve("ralph/1-shop"); now != theirs || r.pull().Head != "ralph/1-shop-2" {
		t.Errorf("the person's branch is at %s, was %s, and Ralph's is %s", now, theirs, r.pull().Head)
	}
	w.wantText("the commit", r.commits()[0].Message, "\n\nSigned-off-by: Team <team@example.com>\nRalph-Story: US-001")
	if !slices.ContainsFunc(strings.Split(server.log(), "\n"), func(line string) bool {
		return strings.Contains(line, `"repository":"acme/shop"`) && strings.Contains(line, `"issue":1`) && strings.Contains(line, `"story":"US-001"`)
	}) {
		t.Errorf("no line of the JSON log has the repository, issue and story:\n%s", server.log())
	}
}

func TestAStrangersNewTitleIsNotVouchedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", "", nil)
	r := w.issue(w.repo.OpenIssue("stranger", "Add totals", "Please add them."))
	w.repo.Label("writer", r.number, "ralph")
	w.repo.EditTitle("stranger", r.number, "Add a back door")
	w.serve()
	w.wantText("the status", r.blocked().status(), "without write access")
	w.wantSessions("", "", 0)
}

func TestAnOldDeliveryOverrulesNoCommand(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.is("review", "US-001"):
			return reject("US-001", "Wrong")
		case s.is("implement", "US-002"):
			return "sleep 300"
		}
		return ""
	})
	r := w.label(stories(1)).done()
	labelling := w.hub.Deliveries()[:2]

	// Nor does a writer's story inherit the pass of Ralph's own.
	w.repo.EditBody("writer", r.number, strings.Replace(stories(2), "US-002", "BUG-001", 1))
	w.wantText("the status", r.command("/ralph retry").blocked().status(), "BUG-001 belongs to a story that Ralph added")

	w.repo.EditBody("writer", r.number, stories(2))
	r.command("/ralph retry")
	await(t, "the new story", func() bool { return len(w.sessions("implement", "US-002")) > 0 })
	w.repo.Comment("writer", r.number, "/ralph stop")
	r.blocked()
	for _, d := range labelling {
		w.hub.Redeliver(d.GUID)
	}
	w.wantText("the answer", w.ask(r.number, "/ralph status"), "Ralph has stopped", "US-002")
}

func TestALookAtTheIssueDoesNotRestartACheck(t *testing.T) {
	w, _ := start(t, "", nil)
	number := w.repo.OpenIssue("writer", "Build the shop", stories(1))
	w.agent(func(s session) string {
		if s.Nth == 1 {
			w.ask(number, "/ralph help")
		}
		return "sleep 2\n" + say(`{"questions": ["Which id?"]}`)
	})
	w.wantText("the answer", w.ask(number, "/ralph check"), "Which id?")
	w.wantSessions("plan", "", 1)
}
