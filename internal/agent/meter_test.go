package agent

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"ralph/internal/record"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
)

// asks is a command that posts to a provider through the session's proxy.
func asks(t *testing.T, provider, path, body string) string {
	t.Helper()
	key, url := provider+"_API_KEY", strings.Replace(provider, "GEMINI", "GOOGLE_GEMINI", 1)+"_BASE_URL"
	return fmt.Sprintf(`%s -s -H "x-api-key: $%s" -d '%s' "$%s%s"`, testenv.Program(t, "curl"), key, body, url, path)
}

func TestEveryAPIIsMeteredAsItIsUsed(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var spent float64
	var before []float64
	model := fakemodel.Start(t, func(fakemodel.Request) fakemodel.Reply {
		mu.Lock()
		defer mu.Unlock()
		before = append(before, spent)
		return fakemodel.Say("an answer")
	})
	b := newBench(t, true, model.Env()...)
	b.host.Prices = Prices{"m": {Input: 3, Output: 70, CacheRead: 0.5}}
	b.session.Spent = func(usd float64) {
		mu.Lock()
		defer mu.Unlock()
		spent += usd
	}
	commands := []string{
		asks(t, "GEMINI", "/v1beta/models/m:streamGenerateContent?alt=sse", "{}"), asks(t, "GEMINI", "/v1beta/models/m:generateContent", "{}"),
	}
	for _, body := range []string{`{"model":"m"}`, `{"model":"m","stream":true}`} {
		commands = append(commands, asks(t, "ANTHROPIC", "/v1/messages", body), asks(t, "OPENAI", "/responses", body), asks(t, "OPENAI", "/chat/completions", body))
	}
	result, served := b.succeed(strings.Join(commands, "; ")), model.Served()
	want := record.Spend{USD: result.Spend.USD, Sessions: 1, InputTokens: served.InputTokens, CachedTokens: served.CachedTokens, OutputTokens: served.OutputTokens}
	if served.Replies != 8 || result.Spend != want || !near(want.USD, served.USD(3, 70, 0.5)) {
		t.Errorf("counted %+v of %+v", result.Spend, served)
	}
	// The last request's reply is the only one that was not yet reported when it was made.
	if !near(before[7], want.USD*7/8) {
		t.Errorf("before each request, Spent had been told %v", before)
	}
	wantAll(t, "what the client read", result.Message, "[DONE]")
	wantNone(t, "what the client read", result.Message, `"choices":[]`)
}

func TestParallelRequestsShareTheReservation(t *testing.T) {
	t.Parallel()
	const parallel = 8
	command := strings.Repeat(asks(t, "ANTHROPIC", "/v1/messages", `{"model":"claude","max_tokens":50}`)+" & ", parallel) + "wait"
	for budget, replies := range map[float64]int{2.5: 3, 100: parallel} {
		// No reply comes until all that the reservation allows are in flight together.
		var inFlight sync.WaitGroup
		inFlight.Add(replies)
		model := fakemodel.Start(t, func(fakemodel.Request) fakemodel.Reply {
			inFlight.Done()
			inFlight.Wait()
			return fakemodel.Say("an answer")
		})
		b := newBench(t, true, model.Env()...)
		b.host.Prices, b.session.BudgetUSD = dollarReplies, budget
		result, err := b.run(command)
		if err != nil || result.OutOfBudget != (replies < parallel) || !near(result.Spend.USD, float64(replies)) || len(model.Requests()) != replies {
			t.Errorf("with $%v: %+v, %v after %d requests", budget, result, err, len(model.Requests()))
		}
	}
}

func TestSessionsAreStoppedAtTheirReservation(t *testing.T) {
	t.Parallel()
	ask := asks(t, "ANTHROPIC", "/v1/messages", `{"model":"claude"}`) + " >/dev/null\n"
	turn := func(id, block string) string {
		return prints(`{"type":"assistant","message":{"id":"` + id + `","model":"claude","content":[` + block + `],"usage":{"output_tokens":50}}}`)
	}
	const call, text, forever = `{"type":"tool_use","name":"Bash"}`, `{"type":"text","text":"Done."}`, "sleep 600"
	done := prints(`{"type":"result"}`)
	for name, c := range map[string]struct {
		script, want string
		usd          float64
	}{
		"denied by the proxy":             {ask + ask + ask + forever, "budget", 2},
		"seen twice":                      {ask + turn("a", call) + ask + turn("b", text) + done, "success", 2},
		"with no proxy":                   {turn("a", call) + turn("b", call) + forever, "budget", 2},
		"over with its last reply":        {turn("a", call) + turn("b", text) + "sleep 0.3\n" + done, "success", 2},
		"only its commands use the proxy": {turn("a", call) + "until test -f heard; do sleep 0.05; done\n" + ask + turn("b", text) + done, "success", 3},
	} {
		b, _ := newAPIBench(t, fakemodel.Steps(fakemodel.Say("an answer")))
		b.host.Prices, b.session.BudgetUSD = dollarReplies, 1.5
		b.session.Activity = func(string) { b.put("heard", "") }
		if result, err := b.replay("claude", c.script); outcome(result, err) != c.want || !near(result.Spend.USD, c.usd) {
			t.Errorf("%s: %+v, %v", name, result, err)
		}
	}
}

func TestCommandsThatCannotStart(t *testing.T) {
	t.Parallel()
	b, _ := newAPIBench(t, func(r fakemodel.Request) fakemodel.Reply {
		if r.Model == "nope" {
			return fakemodel.Refuse(404, "not_found_error", "model: nope")
		}
		return fakemodel.Say("an answer")
	})
	ask := func(model string) string {
		return asks(t, "ANTHROPIC", "/v1/messages", `{"model":"`+model+`"}`) + " -f; "
	}
	b.standIn("gemini", "echo 'Unknown argument: nope' >&2; yes help | head -n 2000 >&2; exit 1")
	b.standIn("claude", `echo "There's an issue with the selected model (nope)."; exit 1`)
	b.standIn("codex", "")
	if _, err := b.run("echo no program > " + b.bin + "/codex"); err != nil {
		t.Fatal(err)
	}
	for command, cause := range map[string]string{
		"./absent": "absent", "/dev/null": "/dev/null", "gemini --nope": "Unknown argument: nope", "claude -p": "(nope)", "codex": "exec format",
		ask("nope") + "exit 22": "model: nope",
		"exit 1":                "", ask("m") + "./absent": "", ask("m") + ask("nope") + "exit 22": "", "echo Working; ls --nope": "",
	} {
		result, err := b.run(command)
		if got := outcome(result, err); cause == "" && got != "failure" || cause != "" && (got != "start" || !strings.Contains(err.Error(), cause)) {
			t.Errorf("%s: %+v, %v", command, result, err)
		}
	}
}

func TestProviders(t *testing.T) {
	t.Parallel()
	b := newBench(t, true, "ANTHROPIC_API_KEY=a-key")
	for command, want := range map[string]string{"claude": "anthropic", "api": "anthropic", "auto": "anthropic", "codex": "openai", "gemini": "google", "pi": "pi"} {
		if got := b.agent(command).Provider(); got != want {
			t.Errorf("%s has the provider %s", command, got)
		}
	}
	if one, other := b.agent("sh a.sh").Provider(), b.agent("sh b.sh").Provider(); one == other || !strings.HasPrefix(one, "sh-") {
		t.Errorf("two commands have the providers %s and %s", one, other)
	}
	_, err := b.replay("codex", prints(`{"type":"turn.failed","error":{"message":"insufficient_quota"}}`)+"exit 1")
	for err, billing := range map[error]bool{err: true, b.agent("codex").Check(t.Context(), b.session.Site): false} {
		if account, ok := errors.AsType[*AccountError](err); !ok || account.Provider != "openai" || account.Billing != billing {
			t.Errorf("got %#v", err)
		}
	}
}
