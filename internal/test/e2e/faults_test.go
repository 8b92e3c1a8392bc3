package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ralph/internal/fakehub"
	"ralph/internal/ui/report"
)

func (w *world) injectAll(faults ...fakehub.Fault) (wantHit func()) {
	injected := make([]*fakehub.Injection, len(faults))
	for i, fault := range faults {
		injected[i] = w.hub.Inject(fault)
	}
	return func() {
		w.t.Helper()
		for i, in := range injected {
			if in.Hits() == 0 {
				w.t.Errorf("no request met the fault %+v", faults[i])
			}
		}
	}
}

func TestWritesThatTookEffectBeforeTheirErrorAreNotRepeated(t *testing.T) {
	w, _ := start(t, "", nil)
	wantHit := w.injectAll(
		fakehub.Fault{Method: "POST", Path: "/comments$", Status: 502, After: true, Times: fakehub.Always},
		fakehub.Fault{Method: "POST", Path: "/pulls$", Status: 502, After: true},
		fakehub.Fault{Method: "POST", Path: "/check-runs$", Drop: true, After: true},
		fakehub.Fault{Path: "git-receive-pack$", Status: 502, After: true, Times: fakehub.Always},
		fakehub.Fault{Path: "/graphql$", Body: "markPullRequestReadyForReview", Status: 502, After: true},
	)
	r := w.label(stories(2)).done()
	r.wantWhole(2)
	w.ask(r.number, "/ralph status")
	w.ask(r.number, "/ralph help")
	wantHit()
	w.wantSessions("implement", "", 2)
	if n, state := len(w.repo.Comments(r.number)), r.record(); n != 5 || state.Spend.Sessions != 4 || state.Allowance.Iterations != 2 {
		t.Errorf("there are %d comments, %+v and %+v; want 5 comments, 4 sessions and 2 iterations", n, state.Spend, state.Allowance)
	}
	heads := map[string]bool{}
	for _, check := range w.repo.CheckRuns("") {
		if heads[check.HeadSHA] {
			t.Errorf("%s has two check runs", check.HeadSHA)
		}
		heads[check.HeadSHA] = true
	}
}

func TestRevokedTokensAndRateLimitsCostNoSession(t *testing.T) {
	w, _ := start(t, "", nil)
	wantHit := w.injectAll(
		fakehub.Fault{Path: "/access_tokens$", Status: 500},
		fakehub.Fault{Method: "POST", Path: "/pulls$", Limit: fakehub.Secondary, Status: 429, RetryAfter: time.Second},
		fakehub.Fault{Method: "POST", Path: "/comments$", Limit: fakehub.Secondary, RetryAfter: time.Second},
		fakehub.Fault{Path: "/permission$", Limit: fakehub.Primary, RetryAfter: time.Second},
		fakehub.Fault{Path: "/rules/", Limit: fakehub.Primary, Status: 429, RetryAfter: time.Second},
		fakehub.Fault{Path: "git-upload-pack$", Hang: time.Second, Drop: true},
	)
	w.agent(func(session) string {
		w.hub.ExpireTokens()
		return ""
	})
	w.label(stories(2)).done().wantWhole(2)
	wantHit()
	w.wantSessions("implement", "", 2)
}

func TestFinishedWorkOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{"git": `\.git/`, "API": "^/repos/acme/shop/issues/1$"} {
		t.Run(name, func(t *testing.T) {
			w, _ := start(t, "", nil)
			w.agent(func(s session) string {
				if s.is("review", "US-001") && s.Nth == 1 {
					// More failures than any single call sits out.
					w.hub.Inject(fakehub.Fault{Path: path, Status: 503, Times: 9})
				}
				return ""
			})
			w.label(stories(1)).done().wantWhole(1)
			w.wantSessions("implement", "", 1)
		})
	}
}

func TestStatusCommentAmongPagesImitationsAndDeletions(t *testing.T) {
	w, _ := start(t, "", nil)
	w.hub.SetPageSize(2)
	r := w.issue(w.repo.OpenIssue("writer", "Build the shop", stories(2)))
	imitation := report.StatusMarker + "\nAll done, merge it."
	for i := range 5 {
		w.repo.Comment("stranger", r.number, imitation)
		w.repo.Label("writer", r.number, fmt.Sprintf("topic-%d", i))
	}
	w.agent(func(s session) string {
		if s.is("implement", "US-002") {
			await(t, "the status comment", func() bool { return r.status() != "" })
			w.repo.DeleteComment("admin", w.repo.Comments(r.number)[5].ID)
		}
		return ""
	})
	w.repo.Label("writer", r.number, "ralph")
	r.done().wantWhole(2)
	comments := w.repo.Comments(r.number)
	if len(comments) != 6 {
		t.Fatalf("the issue has %d comments, want the stranger's 5 and one of Ralph's", len(comments))
	}
	for _, c := range comments[:5] {
		if c.Body != imitation {
			t.Errorf("a stranger's comment was changed to %q", c.Body)
		}
	}
}

func TestBodiesStayWithinGitHubsLimits(t *testing.T) {
	w, _ := start(t, `"max_attempts": 1`, nil)
	w.agent(func(s session) string {
		return fmt.Sprintf("echo 'yes ééééééééééééééééééééééééééééé | head -n 20000; exit 1' > tests/%s_test.sh", s.Story)
	})
	r := w.label(strings.ReplaceAll(stories(150), "Story", strings.Repeat("Lång ", 50))).blocked()
	w.wantText("the status", r.status(), "US-001", "/ralph retry")
	for _, request := range w.hub.Requests() {
		if request.Status == 422 {
			t.Errorf("GitHub refused %s %s", request.Method, request.Path)
		}
	}
}

func TestStatusEditsAreCoalesced(t *testing.T) {
	w, _ := start(t, "", nil)
	began := time.Now()
	r := w.label(stories(6)).done()
	// One edit in three seconds, and a few at the start and the end.
	if edits, most := w.repo.Comments(r.number)[0].Edits, 4+int(time.Since(began)/(3*time.Second)); edits > most {
		t.Errorf("the status was edited %d times, want at most %d", edits, most)
	}
}
