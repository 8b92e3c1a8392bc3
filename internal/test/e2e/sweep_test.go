package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"ralph/internal/fakehub"
)

// serveUnreachable starts a server that no webhook reaches.
func (w *world) serveUnreachable(env ...string) *server {
	w.t.Helper()
	s := w.launch([]string{"serve"}, append([]string{"RALPH_POLL_INTERVAL=300ms"}, env...)...)
	s.awaitReady()
	return s
}

func TestSweepServesWithNoPublicURL(t *testing.T) {
	w := newShop(t, "")
	byTriager := w.issue(w.repo.OpenIssue("writer", "Triaged", stories(1)))
	w.repo.Label("triager", byTriager.number, "ralph")
	tampered := w.issue(w.repo.OpenIssue("stranger", "Tampered", stories(1)))
	w.repo.Label("writer", tampered.number, "ralph")
	w.hub.Advance(2 * time.Second)
	w.repo.EditBody("stranger", tampered.number, stories(2))
	outsider := w.createRepo("other/shop", "", nil)
	outsider.OpenIssue("writer", "Not allowed", stories(1), "ralph")
	w.hangOnce("implement", "US-002")
	w.serveUnreachable("RALPH_ALLOWED_OWNERS=ACME")

	w.wantText("the status", tampered.blocked().status(), "without write access")
	r := w.label(stories(2))
	hung := w.awaitHalf("US-002")
	w.repo.Comment("stranger", r.number, "/ralph stop")
	w.wantNoText("the answer", w.ask(r.number, "/ralph status"), "stopped")
	w.repo.Comment("writer", r.number, "/ralph stop")
	w.awaitEnd(hung)
	r.blocked().command("/ralph retry").done().wantWhole(2)
	w.wantText("the answer on the pull request", w.ask(r.pull().Number, "/ralph help"), "/ralph retry")

	w.wantSessions("implement", "US-001", 1)
	if byTriager.state()+byTriager.status() != "" || w.hub.Count("", "^/repos/other/") > 0 {
		t.Error("Ralph acted on a triager's label, or looked at an owner that is not allowed")
	}
}

func TestSweepCatchesUpWithWhatHappenedWhileDown(t *testing.T) {
	w := newShop(t, "")
	s := w.serve()
	relabelled := w.label("```json\n{\"userStories\": [\n```").blocked()
	w.agent(func(session) string { return hangs })
	unlabelled, stopped := w.label(stories(1)), w.label(stories(1))
	w.awaitSession("implement", "US-001", 2)
	await(t, "both runs to show", func() bool { return unlabelled.state() != "" && stopped.state() != "" })
	s.kill()

	w.agent(func(session) string { return "" })
	w.hub.SetWebhookURL("")
	w.hub.Advance(10 * time.Second)
	w.repo.Unlabel("writer", unlabelled.number, "ralph")
	w.repo.Comment("writer", stopped.number, "/ralph stop")
	w.repo.EditBody("writer", relabelled.number, stories(1))
	w.repo.Unlabel("writer", relabelled.number, "ralph")
	w.repo.Label("writer", relabelled.number, "ralph")
	relabelled.resume(func() { w.serveUnreachable("RALPH_POLL_INTERVAL=1h") }).done()
	w.wantText("the status", unlabelled.blocked().status(), "`ralph` label")
	w.wantText("the status", stopped.blocked().status(), "stopped")
	w.wantSessions("implement", "", 3)
}

func TestSweepRestoresWaitingRunsAfterAFlush(t *testing.T) {
	w := newShop(t, "")
	url, _ := startRedis(t)
	w.serve("RALPH_REDIS_URL="+url, "RALPH_CONCURRENCY=1", "RALPH_POLL_INTERVAL=1h")
	w.hangOnce("implement", "US-001")
	busy := w.label(stories(1))
	w.awaitHalf("US-001")
	waiting := w.label(stories(1))
	await(t, "the second run to be queued", func() bool { return waiting.state() == "ralph:running" })
	flushRedis(t, url)
	w.repo.Comment("writer", busy.number, "/ralph stop")
	busy.blocked()
	waiting.done().wantWhole(1)
}

func TestSweepsOfUnchangedRepositoriesAreFree(t *testing.T) {
	w := newShop(t, "")
	const repos = 30
	for i := range repos - 1 {
		w.hub.CreateRepo(fmt.Sprintf("acme/idle%d", i), nil)
	}
	w.hub.SetPageSize(7)
	avoidTime(time.Hour) // when the sweep starts to ask for another day's comments
	url, _ := startRedis(t)
	w.serveUnreachable("RALPH_REDIS_URL=" + url)
	passes := func(n int) {
		await(t, "sweeps", func() bool { return w.hub.Count("GET", "/issues/comments$") >= n*repos })
	}
	passes(2)
	w.hub.ResetRequests()
	passes(1)
	paid := slices.DeleteFunc(w.hub.Requests(), func(r fakehub.Request) bool { return r.Status == http.StatusNotModified || r.Actor == "" })
	if len(paid) > 0 {
		t.Errorf("%d requests counted against the rate limit, the first %+v", len(paid), paid[0])
	}
}

func TestSweepLeavesRequestsForRuns(t *testing.T) {
	w := newShop(t, "")
	for i := range 999 {
		w.hub.CreateRepo(fmt.Sprintf("acme/idle%d", i), nil)
	}
	w.hub.SetRateLimit(600, time.Hour)
	w.serve("RALPH_POLL_INTERVAL=200ms")
	await(t, "three sweeps", func() bool { return w.hub.Count("GET", "^/app/installations$") >= 3 })
	if n := w.hub.Count("GET", "^/repos/"); n == 0 || n > 100 {
		t.Errorf("the sweep made %d requests of the 600, want it to leave 500", n)
	}
	w.label(stories(1)).done()
}
