package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/fakehub"
	"ralph/internal/ui/report"
)

const quick = `"review": {"enabled": false}, "proof": "off"`

// ci reports a job on the pull request's head.
func (r run) ci(job fakehub.CI) {
	job.SHA = r.pull().HeadSHA
	r.repo.RunCI(job)
}

func (r run) awaitStatus(text string) {
	r.t.Helper()
	await(r.t, "the status to say "+text, func() bool { return strings.Contains(r.status(), text) })
}

func (r run) commentsWith(marker string) (bodies []string) {
	for _, c := range r.repo.Comments(r.number) {
		if strings.Contains(c.Body, marker) {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

func TestRedChecksThatNoChangeCanMend(t *testing.T) {
	w, _ := start(t, quick+`, "ci": {"ignore": ["Codecov*"]}`, nil)
	r := w.label(stories(1)).done()
	w.agent(func(session) string { return say("<promise>NO_CHANGE: The title needs a ticket, @admin.</promise>") })
	head := r.pull().HeadSHA
	r.ci(fakehub.CI{Name: "codecov/patch", Conclusion: "failure", App: "codecov"})
	r.ci(fakehub.CI{Name: "nightly", Conclusion: "failure", Workflow: "success"})
	r.ci(fakehub.CI{Name: "undecided", Conclusion: "failure", Workflow: "in_progress"})
	r.ci(fakehub.CI{Name: "mac", Conclusion: "failure", Annotations: []fakehub.Annotation{
		{Level: "failure", Message: "The self-hosted runner: mini lost communication with the server."},
	}})
	r.awaitStatus("`mac` is **red**, and its runner failed")
	w.wantSessions("", "BUG-001", 0)

	r.resume(func() { r.ci(fakehub.CI{Name: "title", Conclusion: "failure"}) }).done()
	w.wantText("the prompt", w.promptOf("implement", "BUG-001", 1), `"title"`, "NO_CHANGE")
	w.wantText("Needs your eyes", r.part("Needs your eyes"), "`title` is **red**", "The title needs a ticket")
	w.wantNoText("the description", r.pull().Body, "codecov", "nightly", "undecided", "@admin")

	w.repo.RequireChecks("main", "title")
	r.ci(fakehub.CI{Name: "title", Conclusion: "failure"})
	await(t, "a person to be needed", func() bool { return r.state() == "ralph:blocked" })
	r.ci(fakehub.CI{Name: "title"})
	r.ci(fakehub.CI{Name: "spelling", Conclusion: "failure"})
	r.awaitStatus("`spelling` is **red**, and the base does not require it")
	notices := r.commentsWith("Ralph needs you")
	if len(notices) != 1 || r.state() != "ralph:blocked" || len(r.ralphCheck(head).Actions) > 0 {
		t.Fatalf("while the check runs again the run is %s, with a useless button or the notices %q", r.state(), notices)
	}
	w.wantText("the notice", notices[0], "**title**: It is required and red", "> The title needs a ticket", "ready by itself", "`/ralph retry YOUR HINT`")

	r.resume(func() { r.ci(fakehub.CI{Name: "title", Conclusion: "success"}) }).done()
	if pull := r.pull(); pull.Draft || pull.HeadSHA != head || r.ralphCheck(head).Conclusion != "success" {
		t.Errorf("once the check is green the pull request is %+v", pull)
	}
	w.wantSessions("", "", 2)
}

func TestAGreenCheckClosesItsStory(t *testing.T) {
	w, _ := start(t, quick+`, "max_attempts": 1`, nil)
	w.repo.SetRules(fakehub.RequiredChecks("main", "all green", "ci/jenkins"))
	r := w.label(stories(1)).done()
	w.wantText("the status", r.status(), "commit statuses", "Commit statuses: read")
	w.agent(func(session) string { return say("<promise>FAILED: It passes here.</promise>") })
	r.ci(fakehub.CI{Name: "unit", Conclusion: "failure", Log: "want 3, got 4"})
	r.resume(func() { r.ci(fakehub.CI{Name: "all green", Conclusion: "failure"}) }).blocked()
	w.wantText("the prompt", w.promptOf("implement", "BUG-001", 1), `job "all green" is removed`, "want 3, got 4")
	w.wantText("the notice", strings.Join(r.commentsWith("Ralph needs you"), ""), "closes by itself")

	r.resume(func() { r.ci(fakehub.CI{Name: "all green", Conclusion: "success"}) }).done()
	w.wantText("the status", r.status(), "closed: CI turned green", "1 of 1 story passed")
	w.wantSessions("", "BUG-001", 1)
}

// refuseRecords leaves the record no place.
func refuseRecords(r *fakehub.Repo) {
	r.Configure(fakehub.Settings{OnlyBranches: true})
	r.SetRules(fakehub.Rule{Type: "creation", Branches: "ralph-records/**"})
}

func TestAnIdleSweepOnlyAsksWhatHasChanged(t *testing.T) {
	w, env := paidShop(t, "claude", quick)
	w.repo.Configure(fakehub.Settings{OnlyBranches: true})
	w.repo.RequireChecks("main", "title")
	w.hub.DeleteUser("gone")
	avoidTime(0)
	avoidTime(time.Hour)
	w.serveUnreachable(append(env, "RALPH_POLL_INTERVAL=1s", "RALPH_DAILY_BUDGET_USD=2")...)
	finished, blocked := w.label(stories(1)).done(), w.label(stories(1)).done()
	w.wantText("the status", finished.status(), "refused the usual ref", "refs/heads/ralph-records/1")
	w.repo.Comment("gone", finished.number, "/ralph stop")
	w.repo.SetStatus(finished.pull().HeadSHA, "ci/jenkins", "failure", "")
	blocked.resume(func() { blocked.ci(fakehub.CI{Name: "title", Conclusion: "failure", Workflow: "cancelled"}) }).blocked()
	parked := w.label(stories(1))
	parked.awaitStatus("resumes by itself")
	w.repo = w.createRepo("acme/strict", "", nil)
	refuseRecords(w.repo)
	unsaved := w.label(stories(1)).blocked()
	w.hub.RenameApp("ralph-renamed")

	runs := []run{finished, blocked, parked, unsaved}
	// A run's second look begins only once its first is over.
	looks := func() {
		w.hub.ResetRequests()
		await(t, "the sweep to look at each run", func() bool {
			return !slices.ContainsFunc(runs, func(r run) bool { return w.hub.Count("GET", r.issuePath()) < 2 })
		})
	}
	looks()
	looks()
	for _, r := range w.hub.Requests() {
		fetches := strings.HasSuffix(r.Path, "/git-upload-pack") || r.Query == "service=git-upload-pack"
		if r.Status != http.StatusNotModified && !fetches {
			t.Errorf("an idle sweep asked %s %s?%s, and got %d", r.Method, r.Path, r.Query, r.Status)
		}
	}
	for _, r := range runs {
		if n := len(r.commentsWith(report.StatusMarker)); n != 1 {
			t.Errorf("after the App's rename, issue %d has %d status comments", r.number, n)
		}
	}
	for _, check := range blocked.repo.CheckRuns("") {
		if len(check.Actions) > 0 {
			t.Errorf("with no webhook, a check run has a button: %+v", check)
		}
	}
}

func (r run) issuePath() string {
	return fmt.Sprintf("^/repos/%s/issues/%d$", r.repo.FullName(), r.number)
}
