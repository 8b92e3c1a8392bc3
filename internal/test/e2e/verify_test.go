package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"ralph/app"
	"ralph/internal/fakehub"
)

var goodbye = fakehub.Files{"src/bye.sh": "echo bye\n", "tests/bye_test.sh": "[ \"$(sh src/bye.sh)\" = bye ]\n"}

// otherPull is a pull request that Ralph did not make.
type otherPull struct {
	*world
	number int
	branch string
}

func (w *world) openPull(author, branch, body string, files fakehub.Files) otherPull {
	w.t.Helper()
	p := otherPull{world: w, branch: branch}
	p.push(author, files)
	var err error
	if p.number, err = w.repo.OpenPull(author, fakehub.NewPull{Title: "Say goodbye", Body: body, Head: branch}); err != nil {
		w.t.Fatal(err)
	}
	return p
}

func (p otherPull) push(author string, files fakehub.Files) string {
	p.t.Helper()
	head, err := p.repo.Push(author, p.branch, "Say goodbye", files)
	if err != nil {
		p.t.Fatal(err)
	}
	return head
}

// comment returns Ralph's report, or "". There is never more than one.
func (p otherPull) comment() (body string) {
	p.t.Helper()
	for _, c := range p.repo.Comments(p.number) {
		if strings.HasPrefix(c.Body, "<!-- ralph:verify -->") {
			if body != "" {
				p.t.Fatalf("there are two reports:\n%s\n\n%s", body, c.Body)
			}
			body = c.Body
		}
	}
	return body
}

// verified waits for the report on the present head, and checks its check run.
func (p otherPull) verified(conclusion string) string {
	p.t.Helper()
	head := p.repo.Pull(p.number).HeadSHA
	await(p.t, "the report", func() bool {
		return strings.Contains(p.comment(), head) && strings.Contains(p.comment(), `"done":true`)
	})
	runs := slices.DeleteFunc(p.repo.CheckRuns(head), func(c fakehub.CheckRun) bool { return c.Name != app.VerifyCheck })
	if len(runs) != 1 || runs[0].Conclusion != conclusion {
		p.t.Fatalf("the head has the check runs %+v, want one with %s:\n%s", runs, conclusion, p.comment())
	}
	return p.comment()
}

// verify has a writer give a command, and waits until it has had its effect.
func (p otherPull) verify(command, conclusion string) string {
	p.t.Helper()
	before := p.comment()
	p.repo.Comment("writer", p.number, command)
	await(p.t, "the command to be taken", func() bool { return p.comment() != before })
	return p.verified(conclusion)
}

func TestVerifyGivesOneCommentAndACheckAndPushesNothing(t *testing.T) {
	w, _ := start(t, "", nil)
	p := w.openPull("writer", "bye", "", goodbye)
	w.repo.Comment("stranger", p.number, "/ralph verify")
	w.wantText("the answer", w.ask(p.number, "/ralph verify 0123abc"), "only a pull request's head")
	if p.comment() != "" {
		t.Fatalf("a pull request was verified unasked:\n%s", p.comment())
	}
	w.wantText("the report", p.verify("/ralph verify", "success"), "The gates pass", "Proven", "src/bye.sh")

	// A new head is verified without another command, and by the base's rules.
	p.push("writer", fakehub.Files{"src/greet.sh": "echo hi\n", "tests/greet_test.sh": "[ \"$(sh src/greet.sh)\" = hi ]\n"})
	w.wantText("the report", p.verified("failure"), "A test of the base fails", "Changed expectation")
	p.push("writer", fakehub.Files{"src/bye.sh": "echo no\n", "ralph.json": `{"quality_gates": {}}`})
	w.wantText("the report", p.verified("failure"), "1 gate is red", "FAIL tests/bye_test.sh", "ralph.json")

	if i := slices.IndexFunc(w.repo.Pushes(), func(push fakehub.Push) bool { return push.Actor == w.hub.App().Login }); i >= 0 {
		t.Errorf("Ralph pushed %+v", w.repo.Pushes()[i])
	}
	w.wantSessions("", "", 0)
}

func TestVerifyRefusesForksAndIssues(t *testing.T) {
	w, _ := start(t, `"verify": {"auto": true}`, nil)
	number, err := w.repo.OpenPull("stranger", fakehub.NewPull{Title: "Mine", Head: "bye", Fork: goodbye})
	if err != nil {
		t.Fatal(err)
	}
	w.wantText("the answer", w.ask(number, "/ralph verify"), "from forks")
	w.wantText("the answer", w.ask(w.repo.OpenIssue("writer", "Hello", ""), "/ralph verify"), "on the pull request")
	if got := (otherPull{world: w, number: number}).comment(); got != "" {
		t.Errorf("a fork was verified:\n%s", got)
	}
}

func TestANewerHeadSupersedesAVerification(t *testing.T) {
	w, s := start(t, `"verify": {"auto": true}`, nil)
	p := w.openPull("writer", "bye", "", fakehub.Files{"tests/slow_test.sh": "sleep 600\n"})
	first := w.repo.Pull(p.number).HeadSHA
	await(t, "the head's gates to start", func() bool { return strings.Contains(s.log(), "on a clean checkout") })
	p.push("writer", fakehub.Files{"tests/slow_test.sh": "true\n"})
	p.verified("success")
	if runs := w.repo.CheckRuns(first); len(runs) != 1 || runs[0].Conclusion != "cancelled" {
		t.Errorf("the old head has the check runs %+v, want one that is cancelled", runs)
	}
}

func TestAutomaticVerifyNeedsNoWebhookAndGivesBotsNoVariable(t *testing.T) {
	w, _ := start(t, `"verify": {"auto": true}`, nil, "RALPH_POLL_INTERVAL=1s", "RALPH_GRANT_ENV=acme/shop=SHOP_KEY", "SHOP_KEY=a-long-secret-value")
	w.hub.SetWebhookURL("")
	needsKey := fakehub.Files{"tests/key_test.sh": `[ -n "$SHOP_KEY" ]` + "\n"}
	w.openPull("writer", "mine", "", needsKey).verified("success")
	w.openPull("dependabot[bot]", "bump", "", needsKey).verified("failure")
}

func TestVerifyWithReviewTakesOnlyAWritersCriteria(t *testing.T) {
	w, _ := start(t, withTester, nil)
	w.agent(func(s session) string {
		if s.Role == "acceptance" {
			return testerWrites(acceptFile, `[ "$(sh src/bye.sh Ann)" = "bye Ann" ]`)
		}
		return approve("src/bye.sh:1")
	})
	const criteria = "## Acceptance criteria\n\n- It says bye to a name\n"
	strangers := w.repo.OpenIssue("stranger", "Goodbye", criteria)
	p := w.openPull("copilot[bot]", "one", "words-of-a-bot. Fixes #"+strconv.Itoa(strangers), goodbye)
	w.wantText("the report", p.verify("/ralph verify review", "neutral"), "It was not reviewed")
	w.wantSessions("", "", 0)

	p = w.openPull("copilot[bot]", "two", "words-of-a-bot. Fixes #"+strconv.Itoa(w.repo.OpenIssue("writer", "Goodbye", criteria)), goodbye)
	w.wantText("the report", p.verify("/ralph verify review", "failure"), "A defect was found", acceptFile, "It says bye to a name")
	for _, s := range w.wantSessions("", "", 2) {
		w.wantText("a prompt", s.Prompt, "It says bye to a name")
		w.wantNoText("a prompt", s.Prompt, "words-of-a-bot")
	}

	p = w.openPull("writer", "three", criteria, goodbye)
	p.verify("/ralph verify review", "failure")
	w.repo.EditBody("summariser[bot]", p.number, criteria+"- words-of-a-bot\n")
	w.wantText("the report", p.verify("/ralph verify review", "neutral"), "It was not reviewed")
}

func TestRalphsOwnPullRequestIsVerifiedOnlyWhenAsked(t *testing.T) {
	w, _ := start(t, `"verify": {"auto": true}`, nil)
	r := w.label(stories(1)).done()
	p := otherPull{world: w, number: r.pull().Number}
	if p.comment() != "" {
		t.Fatalf("Ralph verified its own work unasked:\n%s", p.comment())
	}
	p.verify("/ralph verify", "success")
	if comments := w.repo.Comments(p.number); len(comments) != 2 || r.state() != "ralph:done" {
		t.Errorf("the run is %s, with the comments %+v, want only the command and the report", r.state(), comments)
	}
}
