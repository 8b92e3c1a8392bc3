package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/record"
)

// hangs is a session that leaves half a file and never ends.
const hangs = "echo half > src/half.txt; exec sleep 600\n"

// newShop returns a world with the sample project and no server yet.
func newShop(t *testing.T, settings string) *world {
	t.Helper()
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", settings, nil)
	return w
}

// hangOnce makes the first session with that role and story hang. One that is told of its unfinished work tidies that up.
func (w *world) hangOnce(role, story string) {
	w.agent(func(s session) string {
		if s.is(role, story) && s.Nth == 1 {
			return hangs
		}
		if strings.Contains(s.Prompt, "An earlier session was cut short") {
			return finishesHalf(s)
		}
		return ""
	})
}

// awaitSession returns the nth session with that role and story.
func (w *world) awaitSession(role, story string, nth int) session {
	w.t.Helper()
	await(w.t, fmt.Sprintf("session %d of role %q for %q", nth, role, story), func() bool { return len(w.sessions(role, story)) >= nth })
	return w.sessions(role, story)[nth-1]
}

// awaitHalf waits until a session that hangs has written its half.
func (w *world) awaitHalf(story string) session {
	w.t.Helper()
	s := w.awaitSession("implement", story, 1)
	await(w.t, "the session to write", func() bool {
		_, err := os.Stat(filepath.Join(s.Dir, "src/half.txt"))
		return err == nil
	})
	return s
}

func (w *world) awaitEnd(s session) {
	w.t.Helper()
	await(w.t, "the session's process to end", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.PID))
		return syscall.Kill(s.PID, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestAnotherWorkerTakesOverFromAKilledOne(t *testing.T) {
	w := newShop(t, "")
	url, _ := startRedis(t)
	// With so rare a sweep, only the lease can hand the run on.
	env := []string{"RALPH_REDIS_URL=" + url, "RALPH_POLL_INTERVAL=1h"}
	first := w.serve(env...)
	w.hangOnce("implement", "US-002")
	r := w.label(stories(2))
	dead := w.awaitHalf("US-002")
	w.serve(env...)
	first.kill()
	w.awaitEnd(dead)

	r.done().wantWhole(2)
	w.wantSessions("implement", "US-001", 1)
	if again := w.wantSessions("implement", "US-002", 2)[1]; again.Attempt != 1 {
		t.Errorf("the story went on with attempt %d, want 1", again.Attempt)
	}
}

func TestKillDuringEachWrite(t *testing.T) {
	w := newShop(t, "")
	disks := []string{"RALPH_DATA_DIR=" + tempDir(t), "RALPH_DATA_DIR=" + tempDir(t)}
	steps := []fakehub.Fault{
		{Path: "git-receive-pack$", Body: "refs/ralph/1"},
		{Method: "POST", Path: "/comments$"},
		{Method: "POST", Path: "/pulls$"},
		{Path: "git-receive-pack$", Body: "refs/heads/ralph/1-shop", Skip: 1},
		{Method: "POST", Path: "/requested_reviewers$"},
		{Path: "/graphql$", Body: "markPullRequestReadyForReview"},
	}
	var current atomic.Pointer[server]
	for i := range steps {
		steps[i].After, steps[i].Drop, steps[i].Do = true, true, func() { current.Load().kill() }
	}
	current.Store(w.serve(disks[0]))
	wantHit := w.injectAll(steps...)
	r := w.label(stories(2))
	for restarts := 1; r.state() != "ralph:done"; restarts++ {
		await(t, "a kill or the end", func() bool {
			select {
			case <-current.Load().done:
				current.Store(w.launch([]string{"serve"}, disks[restarts/2%2]))
				return true
			default:
				return r.state() == "ralph:done"
			}
		})
	}
	wantHit()
	r.wantWhole(2)
	if n := len(w.repo.Comments(r.number)); n != 1 {
		t.Errorf("the issue has %d comments, want 1", n)
	}
}

func TestRestartResumesNoStoppedRunAndReplaysNoCommand(t *testing.T) {
	w := newShop(t, `"max_iterations": 1`)
	s := w.serve()
	spent := w.label(stories(3)).blocked().command("/ralph retry").blocked()
	w.ask(spent.number, "/ralph status")
	w.agent(func(session) string { return hangs })
	stopped := w.label(stories(1))
	w.awaitSession("implement", "US-001", 2)
	w.repo.Comment("writer", stopped.number, "/ralph stop")
	stopped.blocked()
	s.kill()

	w.serve()
	for _, d := range w.hub.Deliveries() {
		w.hub.Redeliver(d.GUID)
	}
	if err := w.hub.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	w.wantText("the status", w.ask(stopped.number, "/ralph status"), "stopped")
	w.ask(spent.number, "/ralph help")
	if state := spent.blocked().record(); state.Halt.Reason != record.HaltIterations || len(w.repo.Comments(spent.number)) != 8 ||
		len(spent.commentsWith("Ralph needs you")) != 2 {
		t.Errorf("the spent run has the halt %+v and the comments %+v", state.Halt, w.repo.Comments(spent.number))
	}
	stopped.blocked()
	w.wantSessions("implement", "", 3)
}

func TestSIGTERMHandsRunsBackWithoutUsingAnAttempt(t *testing.T) {
	w := newShop(t, `"max_attempts": 1, "max_iterations": 2`)
	w.agent(func(s session) string {
		if s.Nth == 1 && s.is("implement", "US-001") {
			return hangs
		}
		if s.Nth == 1 && s.is("review", "US-002") {
			return "exec sleep 600"
		}
		if s.is("implement", "US-001") {
			return finishesHalf(s)
		}
		return ""
	})
	s := w.serve()
	r := w.label(stories(2))
	w.awaitHalf("US-001")
	for _, step := range [][2]string{{"implement", "US-001"}, {"review", "US-002"}} {
		cut := w.awaitSession(step[0], step[1], 1)
		if code := s.terminate(); code != 0 {
			t.Errorf("the server exited with %d, want 0", code)
		}
		w.awaitEnd(cut)
		if health := r.record().Health; health.Working || health.Crashes != 0 {
			t.Errorf("the drain left %+v, want no sign of a crash", health)
		}
		s = w.serve()
	}
	r.done().wantWhole(2)
	// Work that was only waiting for its review is not paid for again.
	w.wantSessions("implement", "US-002", 1)
}

func TestSIGTERMLetsASessionFinishWithinTheGrace(t *testing.T) {
	w := newShop(t, "")
	s := w.serve("RALPH_DRAIN_GRACE=10m")
	w.agent(func(at session) string {
		if at.is("implement", "US-001") {
			_ = s.cmd.Process.Signal(syscall.SIGTERM)
			await(t, "the drain", func() bool { return status(t, s.url+"/readyz") == 503 })
		}
		return ""
	})
	r := w.label(stories(2))
	if code := s.wait(); code != 0 {
		t.Errorf("the server exited with %d, want 0", code)
	}
	r.wantCommits("feat: US-001 - Story 1")
	w.wantSessions("implement", "", 1)
}

func TestARunThatKeepsKillingItsWorkerIsBlocked(t *testing.T) {
	w := newShop(t, "")
	w.agent(func(session) string { return hangs })
	r := w.label(stories(1))
	for nth := 1; nth <= 5; nth++ {
		s := w.serve()
		w.awaitSession("implement", "US-001", nth)
		s.kill()
	}
	w.serve()
	w.wantText("the status", r.blocked().status(), "worker died 5 times")
	w.wantSessions("implement", "", 5)
	w.agent(func(session) string { return "" })
	r.command("/ralph retry").done().wantWhole(1)
}

func TestTwoServersThatShareNoRedis(t *testing.T) {
	w := newShop(t, "")
	both := make(chan struct{})
	w.agent(func(s session) string {
		// Neither lands a story before both are at work on it.
		if s.is("implement", "US-001") && s.Nth == 2 {
			close(both)
		}
		select {
		case <-both:
		case <-t.Context().Done():
		}
		return ""
	})
	r := w.label(stories(3))
	servers := []*server{w.launch([]string{"serve"}), w.launch([]string{"serve"})}
	await(t, "both servers to leave the run", func() bool {
		return r.state() == "ralph:done" && !slices.ContainsFunc(servers, func(s *server) bool { return !strings.Contains(s.log(), "state=done") })
	})
	r.wantWhole(3)
	if n := w.hub.Count("POST", "/issues/1/comments$"); n != 1 {
		t.Errorf("%d status comments were made, want 1", n)
	}
}
