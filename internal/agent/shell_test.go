package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/internal/record"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
	"ralph/internal/text/cut"
)

func TestShellProtocol(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	b.session.Model = "some-model"
	result := b.succeed(`cat; echo; echo "$RALPH_ROLE $RALPH_STORY_ID $RALPH_ATTEMPT $RALPH_MODEL"; echo aside >&2; echo made > made.txt`)
	if result.Message != "Build the greeting.\nimplement US-001 2 some-model\n" || result.Spend != (record.Spend{Sessions: 1, Unpriced: 1}) || b.file("made.txt") == "" {
		t.Errorf("result = %+v", result)
	}
	b.wantActivity("implement US-001")
	b.wantActivity("aside")
}

func TestShellProseIsNeverAProviderFault(t *testing.T) {
	t.Parallel()
	result, err := newBench(t, false).run(`echo "You've hit your usage limit"; echo "HTTP 401 Unauthorized" >&2; exit 3`)
	if err != nil {
		t.Fatal(err)
	}
	wantAll(t, "the failure", result.Failure, "status 3", "401 Unauthorized")
}

func TestShellNeedNotReadItsPromptAndMayFlood(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	b.session.Prompt = strings.Repeat("a long prompt\n", 200_000)
	result := b.succeed(`yes 'a line of output' | head -n 150000; printf '\377\n<promise>FAILED: why</promise>'`)
	if len(result.Message) > maxMessage+200 || ReadPromise(result.Message).Text != "why" || len(b.activity) > 20_000 {
		t.Errorf("%d bytes ending in %q, and %d lines of activity", len(result.Message), cut.End(result.Message, 50), len(b.activity))
	}
}

func TestPromptFile(t *testing.T) {
	t.Parallel()
	for _, temp := range []string{"plain", `it's "odd" $(touch pwned) é`} {
		for _, command := range []string{
			`cat {prompt_file}`, `cat "{prompt_file}"`, `cat '{prompt_file}'`, `printf %s "$(cat {prompt_file})"`,
			`test -f {prompt_file} && cat - <{prompt_file}; cat`,
		} {
			b := newBench(t, false)
			b.session.Site.Temp = filepath.Join(b.session.Site.Temp, temp)
			if err := os.Mkdir(b.session.Site.Temp, 0o700); err != nil {
				t.Fatal(err)
			}
			result := b.succeed(command)
			if entries, _ := os.ReadDir(b.session.Site.Dir); result.Message != b.session.Prompt || len(entries) > 0 {
				t.Errorf("%s in %s: message %q, and the checkout holds %v", command, temp, result.Message, entries)
			}
		}
	}
}

func TestShellTimeoutAndCancel(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	started := make(chan struct{}, 1)
	b.session.Activity = func(string) { started <- struct{}{} }
	if result, err := b.runUntil("echo started; sleep 600", started); !errors.Is(err, context.Canceled) || result.Spend.Sessions != 1 {
		t.Errorf("cancelled: %+v, %v", result, err)
	}
	b.session.Timeout, b.session.IdleTimeout, b.session.Activity = 400*time.Millisecond, time.Millisecond, nil
	if result, err := b.run("sleep 600"); err != nil || !strings.Contains(result.Failure, "timed out") {
		t.Errorf("past the timeout: %+v, %v", result, err)
	}
}

func TestShellCheck(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	for command, fine := range map[string]bool{
		"cat": true, "cd sub && absent": true, "A=1 B='x y' cat": true, "./later.sh": true, "scripts/agent": true,
		`"$AGENT" -p`: true, "~/bin/agent -p": true, "if true; then absent; fi": true, "PATH=./bin absent": true, "absent || cat": true,
		"f() { cat; }; f": true, "exit 1": true, ". ./env; absent": true, "env -i cat": true, "A=1": true, "cat {prompt_file}": true,
		"absent -p": false, "A=1 absent": false, "exec env A=1 'absent' | cat": false, "/no/such/agent": false, `cat "unclosed`: false,
	} {
		if err := b.agent(command).Check(t.Context(), b.session.Site); (err == nil) != fine {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestShellKeys(t *testing.T) {
	t.Parallel()
	keys := []string{"ANTHROPIC_API_KEY=operators-anthropic\n", "OPENAI_API_KEY=operators-openai", "AMP_API_KEY=operators-amp",
		"ANTHROPIC_BASE_URL=http://127.0.0.1:1", "OPENAI_BASE_URL=http://127.0.0.1:1"}
	local := newBench(t, false, keys...)
	local.succeed("env > seen.txt")
	wantAll(t, "a local environment", local.file("seen.txt"), "operators-anthropic", "operators-amp", "HOME="+local.home()+"\n")

	worker := newBench(t, true, keys...)
	worker.session.Site.Env = append(worker.session.Site.Env, "OPENAI_API_KEY=granted-openai")
	worker.put(filepath.Join(worker.home(), ".claude/settings.json"), "planted")
	worker.succeed(`env > seen.txt; grep -r '' "$HOME" >> seen.txt; mkdir -p "$HOME/locked/in" && chmod 500 "$HOME/locked"`)
	wantAll(t, "a worker's environment", worker.file("seen.txt"), "ANTHROPIC_API_KEY=ralph-placeholder-", "OPENAI_API_KEY=granted-openai")
	wantNone(t, "a worker's environment", worker.file("seen.txt"), "operators-", "planted")
}

func TestShellReachesTheModelThroughTheProxy(t *testing.T) {
	t.Parallel()
	curl := testenv.Program(t, "curl")
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
		if r.Model == "spent" {
			return fakemodel.UsageLimit(time.Now().Add(-time.Hour))
		}
		return fakemodel.Say("an answer")
	})
	b := newBench(t, true, model.Env()...)
	ask := curl + ` -sf -H "x-api-key: $ANTHROPIC_API_KEY" -d "{\"model\":\"$RALPH_MODEL\"}" "$ANTHROPIC_BASE_URL/v1/messages"`
	wantAll(t, "the message", b.succeed(ask+`; echo "$ANTHROPIC_API_KEY" > old-key`).Message, "an answer")
	if result, err := b.run(`ANTHROPIC_API_KEY=$(cat old-key); ` + ask); outcome(result, err) != "failure" || len(model.Requests()) != 1 {
		t.Errorf("an earlier session's placeholder gave %+v, %v", result, err)
	}
	b.session.Model = "spent"
	var limit *LimitError
	if _, err := b.run(ask); !errors.As(err, &limit) || time.Until(limit.Until) < limitWait/2 {
		t.Errorf("a limit whose reset has passed gave %#v", err)
	}
}

func TestShellThatIsAKnownStream(t *testing.T) {
	t.Parallel()
	b := newBench(t, false)
	b.standIn("claude", prints(`{"type":"result","result":"Done.","total_cost_usd":0.5}`))
	if result := b.succeed("claude -p --output-format=stream-json <{prompt_file}"); result.Message != "Done." || result.Spend.USD != 0.5 {
		t.Errorf("with the stream asked for: %+v", result)
	}
	if result := b.succeed("claude -p --output-format stream-json | cat"); !strings.HasPrefix(result.Message, "{") {
		t.Errorf("in a pipeline: %+v", result)
	}
}
