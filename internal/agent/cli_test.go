package agent

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/internal/config"
	"ralph/internal/record"
)

const claudeTurn = `{"type":"assistant","message":{"id":"a","model":"claude-haiku-4-5","content":[{"type":"tool_use","name":"Bash","input":{"command":"make test"}}],"usage":{"input_tokens":1000,"output_tokens":100}}}`

func (b *bench) replay(agent, script string) (Result, error) {
	b.Helper()
	a, _ := adapterNamed(agent)
	b.standIn(a.programs[0], script)
	return b.run(agent)
}

func TestEveryAdapterReadsASuccess(t *testing.T) {
	t.Parallel()
	counted := record.Spend{Sessions: 1, InputTokens: 70, CachedTokens: 30, OutputTokens: 9}
	priced, estimated := counted, counted
	priced.USD, estimated.USD, estimated.Estimated = 0.25, (70*10+30*1+9*50)/1e6, 1
	for name, c := range map[string]struct {
		events string
		spend  record.Spend
	}{
		"claude": {claudeTurn + `
{"type":"result","result":"Fixed the 401 usage limit.","total_cost_usd":0.25,"modelUsage":{"m":{"inputTokens":60,"cacheCreationInputTokens":10,"cacheReadInputTokens":30,"outputTokens":9}}}
{"type":"system","subtype":"hook_finished"}`, priced},
		"codex": {`{"type":"error","message":"Reconnecting... 1/5 (unexpected status 503)"}
{"type":"item.started","item":{"type":"command_execution","command":"make test"}}
{"type":"item.completed","item":{"type":"agent_message","text":"Fixed the 401 usage limit."}}
{"type":"turn.completed","usage":{"input_tokens":100,"cached_input_tokens":30,"output_tokens":9}}`, estimated},
		"gemini": {`{"type":"message","role":"user","content":"the prompt"}
{"type":"message","role":"assistant","content":"First a test."}
{"type":"tool_use","tool_name":"run_shell_command","parameters":{"command":"make test"}}
{"type":"message","role":"assistant","content":"Fixed the 401"}
{"type":"message","role":"assistant","content":" usage limit."}
{"type":"result","status":"success","stats":{"models":{"m":{"total_tokens":109,"input_tokens":100,"cached":30,"output_tokens":4}}}}`, estimated},
		"copilot": {`{"type":"tool.execution_start","data":{"toolName":"bash","arguments":{"command":"make test"}}}
{"type":"assistant.message","data":{"content":"Fixed the 401 usage limit."}}
{"type":"result","exitCode":0}`, record.Spend{Sessions: 1, Unpriced: 1}},
		"opencode": {`{"type":"tool_use","part":{"tool":"bash","state":{"input":{"command":"make test"}}}}
{"type":"step_finish","part":{"reason":"tool-calls","cost":0.125,"tokens":{"input":60,"output":4,"reasoning":5}}}
{"type":"text","part":{"text":"Fixed the 401 usage limit."}}
{"type":"step_finish","part":{"reason":"stop","cost":0.125,"tokens":{"cache":{"read":30,"write":10}}}}`, priced},
		"pi": {`{"type":"tool_execution_start","toolName":"bash","args":{"command":"make test"}}
{"type":"message_end","message":{"role":"toolResult","content":[{"text":"ok"}]}}
{"type":"message_end","message":{"role":"assistant","content":[{"text":"Fixed the 401 usage limit."}],"stopReason":"stop","usage":{"input":70,"cacheRead":30,"output":9,"cost":{"total":0.25}}}}`, priced},
		"amp": {`{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"cmd":"make test"}}],"usage":{"input_tokens":70,"cache_read_input_tokens":30,"output_tokens":9}}}
{"type":"result","subtype":"success","result":"Fixed the 401 usage limit."}`, estimated},
		"cursor": {`{"type":"tool_call","subtype":"started","tool_call":{"shellToolCall":{"args":{"command":"make test"}},"toolCallId":"1"}}
{"type":"result","is_error":false,"result":"Fixed the 401 usage limit."}`, record.Spend{Sessions: 1, Unpriced: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, false)
			result, err := b.replay(name, "cat > prompt.txt\n"+prints("a banner\n{broken\n"+c.events))
			if want := (Result{Message: "Fixed the 401 usage limit.", Spend: c.spend}); result != want || err != nil || b.file("prompt.txt") != b.session.Prompt {
				t.Errorf("got %+v, %v\nwant %+v", result, err, want)
			}
			b.wantActivity("make test")
		})
	}
}

func TestErrorsAreClassified(t *testing.T) {
	t.Parallel()
	codexFails := func(text string) string {
		return prints(`{"type":"turn.failed","error":{"message":"`+text+`"}}`) + "exit 1"
	}
	geminiFails := func(text, code string) string {
		return prints(`{"type":"result","status":"error","error":{"message":"[API Error: `+text+`]"}}`) + "exit " + code
	}
	const forever = "sleep 600"
	for _, c := range []struct{ agent, script, want string }{
		{"claude", prints(`{"type":"system","subtype":"api_retry","attempt":1,"error_status":401,"error":"authentication_failed"}`) + forever, "account"},
		{"claude", prints(`{"type":"system","subtype":"init","apiKeySource":"none"}
{"type":"system","subtype":"api_retry","attempt":1,"error_status":401,"error":"authentication_failed"}`) + "sleep 0.3\n" + prints(`{"type":"result"}`), "success"},
		{"claude", prints(`{"type":"assistant","error":"server_error","api_error_status":529}
{"type":"result","subtype":"success","is_error":true}`) + "exit 1", "outage"},
		{"claude", prints(`{"type":"assistant","error":"rate_limit","api_error_status":429}`) + "exit 1", "outage"},
		{"claude", prints(`{"type":"result","subtype":"error_max_budget_usd","is_error":true,"errors":["Reached maximum budget ($5)"]}`) + "exit 1", "budget"},
		{"claude", prints(claudeTurn+"\n"+`{"type":"result","is_error":true,"result":"I saw: invalid API key, usage limit"}`) + "echo 'HTTP 401' >&2; exit 1", "failure"},
		{"claude", prints(claudeTurn), "failure"},
		{"claude", prints(`{"type":"result"}`) + "exit 2", "failure"},
		{"codex", prints(`{"type":"error","message":"Reconnecting... 1/5 (unexpected status 401 Unauthorized: bad key)"}`) + forever, "account"},
		{"codex", codexFails("Quota exceeded. Check your plan and billing details."), "account"},
		{"codex", codexFails("You’ve hit your usage limit. Purchase more credits or try again later."), "limit"},
		{"codex", codexFails("We’re currently experiencing high demand."), "outage"},
		{"codex", codexFails("Codex ran out of room in the model's context window."), "failure"},
		{"gemini", geminiFails("Who are you?", "145"), "account"},
		{"gemini", geminiFails("API key not valid. Please pass a valid API key.", "144"), "account"},
		{"gemini", geminiFails("You have exhausted your daily quota on this model.", "173"), "limit"},
		{"gemini", geminiFails("Something broke", "244"), "outage"},
		{"gemini", geminiFails("Too many turns", "53"), "failure"},
		{"gemini", "exit 41", "account"},
		{"copilot", prints(`{"type":"session.error","data":{"errorType":"quota","message":"No requests are left"}}`) + "exit 1", "limit"},
		{"opencode", prints(`{"type":"error","error":{"name":"APIError","data":{"message":"no","statusCode":401}}}`), "account"},
		{"pi", prints(`{"type":"message_end","message":{"role":"assistant","stopReason":"error","errorMessage":"529 {}"}}`), "outage"},
		{"amp", prints(`{"type":"result","is_error":true,"error":"Out of credits"}`) + "exit 1", "account"},
		{"cursor", "echo 'Error: Authentication required.' >&2; exit 1", "account"},
		{"cursor", "echo 'unknown option' >&2; exit 1", "start"},
		{"claude", "echo 'Illegal instruction' >&2; exit 132", "start"},
		{"claude", prints(claudeTurn) + "echo 'unknown option' >&2; exit 127", "failure"},
		{"claude", prints(`{"type":"result","is_error":true,"api_error_status":400,"result":"Prompt is too long"}`) + "exit 1", "failure"},
		{"codex", codexFails("The 'nope' model is not supported when using Codex with a ChatGPT account."), "start"},
		{"codex", codexFails("unexpected status 403: Project does not have access to model nope"), "start"},
		{"codex", prints(`{"type":"item.completed","item":{"type":"reasoning"}}`) + codexFails("unexpected status 404"), "failure"},
		{"gemini", geminiFails("Requested entity was not found.", "148"), "start"},
	} {
		t.Run(c.agent, func(t *testing.T) {
			t.Parallel()
			if result, err := newBench(t, false).replay(c.agent, c.script); outcome(result, err) != c.want {
				t.Errorf("%s\ngave %+v, %v; want %s", c.script, result, err, c.want)
			}
		})
	}
}

func TestResetTimes(t *testing.T) {
	zone := time.FixedZone("east", 2*3600)
	now := time.Date(2026, 3, 1, 6, 0, 0, 0, zone)
	for text, want := range map[string]time.Duration{
		"usage limit: try again at 7:12 AM.":               73 * time.Minute,
		"usage limit. Try again at Mar 2nd, 2026 5:59 PM.": 36 * time.Hour,
		"usage limit: try again at 5:00 AM.":               limitWait,
		"usage limit: try again at Jan 1st, 2099 1:00 AM.": longestWait,
		"usage limit": limitWait,
	} {
		var limit *LimitError
		if err := (problem{text: text, resetAt: codexReset(text, now)}).fault(identity{}, false, now); !errors.As(err, &limit) || limit.Until.Sub(now) != want {
			t.Errorf("%s: %#v", text, err)
		}
	}
}

func TestAgentThatHangsAfterItsResult(t *testing.T) {
	t.Parallel()
	result, err := newBench(t, false).replay("claude", prints(`{"type":"result","result":"Done."}`)+`while sleep 0.2; do echo '{"type":"system"}'; done`)
	if err != nil || result.Failure != "" || result.Message != "Done." {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestIdleAgentIsStoppedAndStillPaidFor(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	b.session.IdleTimeout = 4 * time.Second
	result, err := b.replay("claude", prints(claudeTurn+"\n"+claudeTurn)+"sleep 600")
	if err != nil || !strings.Contains(result.Failure, "idle") || !near(result.Spend.USD, 0.0015) || result.Spend.Unpriced != 0 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestLinesAreBounded(t *testing.T) {
	t.Parallel()
	w := &lineWriter{limit: 8}
	var lines []string
	w.each = func(line []byte) { lines = append(lines, string(line)) }
	for _, chunk := range []string{"{a", "b}\r\n\n0123456", "789abcdef", "ghi\nlast"} {
		_, _ = w.Write([]byte(chunk))
	}
	if w.flush(); strings.Join(lines, "|") != "{ab}|01234567|last" {
		t.Errorf("lines = %q", lines)
	}
}

func TestSecretsNeverLeaveInText(t *testing.T) {
	t.Parallel()
	b := newBench(t, false, "GEMINI_API_KEY=operators-gemini-key")
	result, _ := b.replay("gemini", prints(`{"type":"message","role":"assistant","content":"\u001b[31mIt is\noperators-ge"}
{"type":"message","role":"assistant","content":"mini-key"}
{"type":"result","status":"success"}`))
	wantNone(t, "the message", result.Message, "operators-gemini-key")
	if len(b.activity) != 1 || b.activity[0] != "It is [REDACTED]" {
		t.Errorf("activity = %q", b.activity)
	}
}

func TestArgumentsAndKeys(t *testing.T) {
	t.Parallel()
	var keys []string
	for _, name := range modelKeys {
		keys = append(keys, name+"=secret-"+name)
	}
	for _, p := range providers {
		keys = append(keys, p.baseURLVar+"=http://127.0.0.1:1")
	}
	for name, c := range map[string]struct{ writes, reads, key string }{
		"claude":   {"--dangerously-skip-permissions", "Read,Grep,Glob", ""},
		"codex":    {"--dangerously-bypass", "read-only", ""},
		"gemini":   {"yolo", "--policy", ""},
		"copilot":  {"--allow-all\n", "--available-tools", "secret-COPILOT_"},
		"opencode": {"", "OPENCODE_PERMISSION", ""},
		"pi":       {"", "read,grep,find,ls", ""},
		"amp":      {"--dangerously-allow-all", "--settings-file", "secret-AMP_"},
		"cursor":   {"--force", "--mode=ask", "secret-CURSOR_"},
	} {
		for _, role := range []Role{Implement, Loop, Review, Plan} {
			b := newBench(t, true, keys...)
			b.session.Role, b.session.Model = role, "vendor/model-1"
			_, _ = b.replay(name, `{ printf '%s\n' "$@"; env; grep -r '' "$HOME"; } > seen.txt`)
			seen, has, lacks := b.file("seen.txt"), c.writes, c.reads
			if role == Review || role == Plan {
				has, lacks = lacks, has
			}
			what := name + " as " + string(role)
			wantAll(t, what, seen, has, c.key)
			if lacks != "" {
				wantNone(t, what, seen, lacks)
			}
			if name != "amp" {
				wantAll(t, what, seen, "--model\nvendor/model-1\n")
			}
			if c.key != "" {
				seen = strings.ReplaceAll(seen, c.key, "")
			}
			wantNone(t, what, seen, "=secret-", `"secret-`)
		}
	}
}

func TestLocalGeminiKeepsTheUsersSettings(t *testing.T) {
	t.Parallel()
	b := newBench(t, false, "GEMINI_API_KEY=the-users-key")
	const script = `cat "${GEMINI_CLI_HOME:-$HOME}/.gemini/settings.json" > seen.txt`
	_, _ = b.replay("gemini", script)
	wantAll(t, "the settings of a user who has none", b.file("seen.txt"), "gemini-api-key")
	b.put(filepath.Join(b.home(), ".gemini/settings.json"), "the user's own")
	_, _ = b.replay("gemini", script)
	wantAll(t, "the settings of a user who has some", b.file("seen.txt"), "the user's own")
}

func TestModelStaysInert(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	b.standIn("claude", "echo ran > ran.txt")
	for _, model := range []string{"--settings=x", "a b", "a\nb", "$(id)", "@file"} {
		b.session.Model = model
		if result, err := b.run("claude"); outcome(result, err) != "start" || b.file("ran.txt") != "" {
			t.Errorf("story's model %q: %+v, %v", model, result, err)
		}
		if _, err := b.host.New(config.Agent{Model: model}); err == nil {
			t.Errorf("configured model %q was accepted", model)
		}
	}
}

func TestAutoAndCheck(t *testing.T) {
	t.Parallel()
	b := newBench(t, true)
	b.session.Site.Env = append(b.session.Site.Env, "PATH="+b.bin)
	b.host.Environ = b.session.Site.Env
	want := func(command, name, complaint string) {
		t.Helper()
		a := b.agent(command)
		err := a.Check(t.Context(), b.session.Site)
		if a.Name() != name || (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s is %s, and Check gave %v", command, a.Name(), err)
		}
	}
	want("auto", "auto", "no agent is installed")
	want("Codex", "codex", "npm install")
	b.put(filepath.Join(b.bin, "agent"), "")
	b.host.Environ = append(b.host.Environ, "ANTHROPIC_API_KEY=a-key")
	want("auto", "api", "")
	want("api", "api", "")
	want("cursor", "cursor", "CURSOR_API_KEY")
	b.put(filepath.Join(b.bin, "gemini"), "")
	want("", "api", "")
	b.put(filepath.Join(b.bin, "claude"), "")
	want("auto", "claude", "")
	want("claude-code", "claude", "")
	b.host.Environ = append(b.host.Environ, "ANTHROPIC_API_KEY=", "CLAUDE_CODE_USE_BEDROCK=0")
	want("auto", "claude", "not logged in")
	b.host.Environ = append(b.host.Environ, "GEMINI_API_KEY=a-key")
	want("auto", "gemini", "")
	b.host.Environ = append(b.host.Environ, "CLAUDE_CODE_USE_BEDROCK=true", "AWS_BEARER_TOKEN_BEDROCK=a-key")
	want("auto", "claude", "")

	b = newBench(t, false)
	b.standIn("claude", `echo '{"loggedIn": false}'`)
	b.standIn("codex", "echo Logged in using ChatGPT")
	b.session.Site.Env = append(b.session.Site.Env, "PATH="+b.bin)
	b.host.Environ = b.session.Site.Env
	want("auto", "codex", "")
	if a, err := b.host.New(config.Agent{Command: "auto", Mode: "api"}); err != nil || a.Name() != apiName {
		t.Errorf("agent_mode api gave %v, %v", a, err)
	}
}
