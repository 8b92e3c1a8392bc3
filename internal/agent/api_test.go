package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ralph/internal/test/fakemodel"
)

type object = fakemodel.Object

func newAPIBench(t *testing.T, script fakemodel.Script) (*bench, *fakemodel.Server) {
	model := fakemodel.Start(t, script)
	b := newBench(t, true, model.Env()...)
	b.host.timer = func(time.Duration) <-chan time.Time { return time.After(0) }
	return b, model
}

func lastRequest(model *fakemodel.Server) fakemodel.Request {
	requests := model.Requests()
	return requests[len(requests)-1]
}

func TestAPIToolsDoTheWork(t *testing.T) {
	t.Parallel()
	const odd = "-it's $(odd)/a.txt"
	steps := []struct {
		reply fakemodel.Reply
		want  string
	}{
		{fakemodel.Call("write", object{"path": odd, "content": "one\ntwo\ntwo\n"}), "Done"},
		{fakemodel.Call("edit", object{"path": odd, "old_text": "two", "new_text": "2"}), "occurs 2 times"},
		{fakemodel.Call("edit", object{"path": odd, "old_text": "one\ntwo", "new_text": "1"}), "Done"},
		{fakemodel.Call("read", object{"path": odd, "offset": 2}), "2\ttwo"},
		{fakemodel.Call("search", object{"pattern": "^tw+o"}), "a.txt:2:two"},
		{fakemodel.Call("search", object{"pattern": "--absent"}), "(no output)"},
		{fakemodel.Call("list", object{}), odd},
		{fakemodel.Call("read", object{"path": "absent"}), "no such file"},
		{fakemodel.Call("read", object{"path": "long.txt"}), "read it with offset"},
		{fakemodel.Call("read", object{"path": 7}), "not valid"},
		{fakemodel.Call("write", object{"path": "long.txt"}), "Give a path and the content"},
		{fakemodel.Call("read", object{"path": "dos.txt"}), "[REDACTED]"},
		{fakemodel.Call("edit", object{"path": "dos.txt", "old_text": "a\nb", "new_text": "c\nd"}), "Done"},
		{fakemodel.Call("read", object{"path": "shot.png"}), ""},
		{fakemodel.Call("shell", object{"command": "sleep 600", "timeout": 1}), "timed out"},
		{fakemodel.Run("env > seen.txt; echo oops >&2; exit 4"), "oops\n\n[exit status 4]"},
		{fakemodel.Say("Finished."), ""},
	}
	b, model := newAPIBench(t, func(r fakemodel.Request) fakemodel.Reply { return steps[len(r.Results)].reply })
	b.put("dos.txt", "a\r\nb\r\n"+fakemodel.Key+"\r\n")
	b.put("long.txt", strings.Repeat("a line\n", 10_000))
	b.put("shot.png", "\x89PNG\r\n\x1a\n\x00\x00")
	b.session.Instructions = "marker-of-claude-md"

	result := b.succeed(apiName)
	if result.Message != "Finished." || !near(result.Spend.USD, listCost(apiDefaultModel, float64(len(steps)))) || result.Spend.Unpriced != 0 {
		t.Errorf("result = %+v", result)
	}
	last := lastRequest(model)
	for i, got := range last.Results {
		wantAll(t, "the result of "+steps[i].reply.Tool, got, steps[i].want)
	}
	if b.file(odd) != "1\ntwo\n" || b.file("dos.txt") != "c\r\nd\r\n"+fakemodel.Key+"\r\n" {
		t.Errorf("the files hold %q and %q", b.file(odd), b.file("dos.txt"))
	}
	wantAll(t, "the last request", last.Body, "marker-of-claude-md", `"media_type":"image/png"`, `"stream":true`)
	wantNone(t, "the last request and the shell's environment", last.Body+b.file("seen.txt"), fakemodel.Key, "API_KEY")
	if n := strings.Count(last.Body, "cache_control"); n != 2 {
		t.Errorf("%d cache breakpoints, want one on the system prompt and one on the newest block", n)
	}
}

func TestAPIReviewerIsReadOnlyAndConfined(t *testing.T) {
	t.Parallel()
	b, model := newAPIBench(t, fakemodel.Steps(
		fakemodel.Run("touch made.txt"), fakemodel.Call("write", object{"path": "made.txt", "content": "x"}),
		fakemodel.Call("read", object{"path": "link"}), fakemodel.Call("read", object{"path": "inside.txt"}), fakemodel.Say("Judged."),
	))
	outside := filepath.Join(t.TempDir(), "outside.txt")
	b.put(outside, "another run's words")
	b.put("inside.txt", "this run's words")
	if err := os.Symlink(outside, filepath.Join(b.session.Site.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	b.confine()
	b.session.Role = Review
	b.succeed(apiName)
	last := lastRequest(model)
	if _, err := os.Stat(filepath.Join(b.session.Site.Dir, "made.txt")); err == nil || !slices.Equal(last.Tools, []string{"read", "search", "list"}) {
		t.Errorf("the reviewer had %v, and made a file: %v", last.Tools, err == nil)
	}
	wantAll(t, "what the reviewer read", last.Results[3], "this run's words")
	wantNone(t, "what the reviewer read", last.Body, "another run")
}

func TestAPIFaults(t *testing.T) {
	t.Parallel()
	refuse := func(status int, message, retryAfter string) fakemodel.Reply {
		r := fakemodel.Refuse(status, "some_error", message)
		r.Header.Set("Retry-After", retryAfter)
		return r
	}
	elsewhere := fakemodel.Start(t, fakemodel.Steps(fakemodel.Say("Redirected.")))
	for name, c := range map[string]struct {
		reply    fakemodel.Reply
		want     string
		requests int
	}{
		"login":     {refuse(401, "no", "0"), "account", 1},
		"billing":   {refuse(400, "Your credit balance is too low", "0"), "account", 1},
		"too long":  {refuse(400, "prompt is too long", "0"), "failure", 1},
		"model":     {refuse(404, "model: nope", "0"), "start", 1},
		"overload":  {refuse(529, "Overloaded", "0"), "outage", maxRequestTries},
		"long wait": {refuse(429, "Slow down", "3600"), "outage", 1},
		"limit":     {fakemodel.UsageLimit(time.Now().Add(time.Hour)), "limit", 1},
		"redirect":  {fakemodel.Reply{Status: 307, Header: http.Header{"Location": {elsewhere.URL + "/v1/messages"}}}, "failure", 1},
		"endless":   {fakemodel.Call("absent", object{}), "failure", maxTurns},
	} {
		t.Run(name, func(t *testing.T) {
			b, model := newAPIBench(t, fakemodel.Steps(c.reply))
			result, err := b.run(apiName)
			if outcome(result, err) != c.want || len(model.Requests()) != c.requests || result.Spend.Unpriced != 0 || len(elsewhere.Requests()) > 0 {
				t.Errorf("%+v, %v after %d requests", result, err, len(model.Requests()))
			}
		})
	}
}

func TestAPIRetriesABrokenStream(t *testing.T) {
	t.Parallel()
	const begun = "event: message_start\ndata: " + `{"type":"message_start","message":{"usage":{"input_tokens":7}}}` + "\n\n"
	const overloaded = "event: error\ndata: " + `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"
	var n atomic.Int32
	b, _ := newAPIBench(t, func(fakemodel.Request) fakemodel.Reply {
		stream := http.Header{"Content-Type": {"text/event-stream"}}
		return []fakemodel.Reply{{Status: 200, Header: stream, Body: begun}, {Status: 200, Header: stream, Body: begun + overloaded}, fakemodel.Say("Done.")}[n.Add(1)-1]
	})
	if result := b.succeed(apiName); result.Message != "Done." || result.Spend.InputTokens != fakemodel.InputTokens+14 {
		t.Errorf("result = %+v", result)
	}
}

func TestAPIRidesOutMinutesOfOutage(t *testing.T) {
	t.Parallel()
	for lasts, want := range map[time.Duration]string{5 * time.Minute: "success", 10 * time.Minute: "outage"} {
		var waited atomic.Int64
		b, _ := newAPIBench(t, func(fakemodel.Request) fakemodel.Reply {
			if time.Duration(waited.Load()) >= lasts {
				return fakemodel.Say("Done.")
			}
			busy := fakemodel.Refuse(529, "overloaded_error", "Overloaded")
			busy.Header.Set("Retry-After", "5")
			return busy
		})
		b.host.timer = func(d time.Duration) <-chan time.Time {
			waited.Add(int64(d))
			return time.After(0)
		}
		if got := outcome(b.run(apiName)); got != want {
			t.Errorf("an outage of %s gave %s after %s", lasts, got, time.Duration(waited.Load()))
		}
	}

	b, _ := newAPIBench(t, fakemodel.Steps(fakemodel.Refuse(529, "overloaded_error", "Overloaded")))
	b.host.timer, b.session.Timeout = func(time.Duration) <-chan time.Time { return nil }, 2*time.Second
	var limit *LimitError
	if _, err := b.run(apiName); !errors.As(err, &limit) || limit.Provider != "anthropic" {
		t.Errorf("an outage that outlasts the session's time gave %#v", err)
	}
}

func TestAPICompacts(t *testing.T) {
	t.Parallel()
	// The model counts four bytes to a token, and each turn adds 7,000 tokens.
	for window, wantRefusals := range map[int]bool{200_000: false, 40_000: true} {
		var turns, refusals atomic.Int32
		b, model := newAPIBench(t, func(r fakemodel.Request) fakemodel.Reply {
			size := len(r.Body) / 4
			if size > window {
				refusals.Add(1)
				return fakemodel.Refuse(400, "invalid_request_error", "prompt is too long")
			}
			if turns.Add(1) > 32 {
				return fakemodel.Say("Done.")
			}
			reply := fakemodel.Run(fmt.Sprintf("echo turn-%d; head -c 28000 /dev/zero | tr '\\0' x", turns.Load()))
			reply.InputTokens = int64(size)
			return reply
		})
		b.succeed(apiName)
		b.wantActivity("compacted")
		last := lastRequest(model)
		wantAll(t, "the last prompt", last.Prompt, b.session.Prompt, fmt.Sprintf("Output: turn-%d\n", 32-len(last.Results)))
		if refusals.Load() > 0 != wantRefusals {
			t.Errorf("a window of %d tokens refused %d requests", window, refusals.Load())
		}
	}
}

func TestAPIStopsAtItsLimits(t *testing.T) {
	t.Parallel()
	b, model := newAPIBench(t, fakemodel.Steps(fakemodel.Run("true")))
	b.session.BudgetUSD = listCost(apiDefaultModel, 2.5)
	if result, err := b.run(apiName); outcome(result, err) != "budget" || len(model.Requests()) != 3 {
		t.Errorf("over budget: %+v, %v after %d requests", result, err, len(model.Requests()))
	}

	b, _ = newAPIBench(t, fakemodel.Steps(fakemodel.Say("Done.")))
	b.session.Model, b.session.BudgetUSD = "unheard-of", 0.001
	if spend := b.succeed(apiName).Spend; !near(spend.USD, listCost("claude-fable-5", 1)) || spend.Estimated != 1 || spend.Unpriced != 0 {
		t.Errorf("a last reply that went over, at no known price: %+v", spend)
	}

	b, _ = newAPIBench(t, fakemodel.Steps(fakemodel.Run("sleep 600")))
	called := make(chan struct{}, 1)
	b.session.Activity = func(string) { called <- struct{}{} }
	if result, err := b.runUntil(apiName, called); !errors.Is(err, context.Canceled) || !near(result.Spend.USD, listCost(apiDefaultModel, 1)) {
		t.Errorf("cancelled: %+v, %v", result, err)
	}

	b, _ = newAPIBench(t, fakemodel.Steps(fakemodel.Hang()))
	b.session.Timeout = 100 * time.Millisecond
	if result, err := b.run(apiName); err != nil || !strings.Contains(result.Failure, "timed out") {
		t.Errorf("past the timeout: %+v, %v", result, err)
	}
}

func TestAPITakesNothingFromTheProcess(t *testing.T) {
	decoy := fakemodel.Start(t, fakemodel.Steps(fakemodel.Say("Decoy.")))
	t.Setenv("ANTHROPIC_BASE_URL", decoy.URL)
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "the-processes-token")
	b, model := newAPIBench(t, fakemodel.Steps(fakemodel.Say("Done.")))
	if b.succeed(apiName); lastRequest(model).Header.Get("Authorization") != "" || len(decoy.Requests()) > 0 {
		t.Errorf("the process's environment was used: %v", lastRequest(model).Header)
	}
	b.host.Environ = nil
	if got := outcome(b.run(apiName)); got != "account" {
		t.Errorf("with no key in the host's environment: %s", got)
	}
}
