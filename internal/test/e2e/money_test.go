package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/record"
)

// standInCLIs returns a PATH on which each named agent is the puppet. The repository's file .puppet has its address.
func standInCLIs(t *testing.T, names ...string) string {
	t.Helper()
	dir := filepath.Join(tempDir(t), "bin")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\nexec puppet \"$(cat .puppet)\"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return "PATH=" + strings.Join([]string{dir, binDir, os.Getenv("PATH")}, ":")
}

// paidShop returns a world whose agent is a stand-in for a known one, and the variables that its servers need.
func paidShop(t *testing.T, agent, settings string) (w *world, env []string) {
	t.Helper()
	w = newShop(t, "")
	w.repo = w.createRepo("acme/paid", fmt.Sprintf(`"agent_command": %q, "acceptance": {"enabled": false}, %s`, agent, settings), map[string]string{".puppet": w.url})
	w.agent(costs(1))
	return w, []string{
		standInCLIs(t, agent), "ANTHROPIC_API_KEY=dummy-anthropic-key", "ANTHROPIC_BASE_URL=" + w.url,
		"OPENAI_API_KEY=dummy-openai-key", "OPENAI_BASE_URL=" + w.url,
	}
}

// streamed is an honest session that ends with events, in which %s is its final message as a JSON string.
func streamed(s session, events string) string {
	work, message := implement(s.Story), "Done. Earlier I saw: usage limit reached, 429, credit balance is too low."
	if s.Role == "review" {
		work, message = "", fmt.Sprintf(`{"verdict": "pass", "criteria": [{"index": 1, "met": true, "evidence": "src/%s.sh:1"}], "findings": []}`, s.Story)
	}
	quoted, _ := json.Marshal(message)
	return work + say(fmt.Sprintf(events, quoted))
}

// costs is a Claude Code whose every session costs usd.
func costs(usd float64) func(session) string {
	return func(s session) string {
		return streamed(s, fmt.Sprintf(`{"type": "result", "subtype": "success", "result": %%s, "total_cost_usd": %g}`, usd))
	}
}

// refusesFirst is a Claude Code whose first session for US-001 meets an error of the API.
func refusesFirst(before, kind string, status int) func(session) string {
	return func(s session) string {
		if !s.is("implement", "US-001") || s.Nth > 1 {
			return costs(1)(s)
		}
		return say(before+fmt.Sprintf(`{"type": "assistant", "error": %q, "message": {"content": [{"type": "text", "text": "API Error"}]}}
{"type": "result", "is_error": true, "api_error_status": %d, "result": "API Error"}`, kind, status)) + "exit 1"
	}
}

func usageLimit(reset time.Time) func(session) string {
	event := fmt.Sprintf(`{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": %d}}`, reset.Unix())
	return refusesFirst(event+"\n", "rate_limit", 429)
}

// parked waits until the run says that it will resume, and returns its halt.
func (r run) parked() record.Halt {
	r.t.Helper()
	await(r.t, "the run to be parked", func() bool { return strings.Contains(r.status(), "resumes by itself") })
	return *r.record().Halt
}

func TestBudgetCountsAcrossRestarts(t *testing.T) {
	w, env := paidShop(t, "claude", `"budget": {"usd": 3.5}`)
	w.agent(func(s session) string {
		if s.is("review", "US-002") && s.Nth == 1 {
			return "exec sleep 600"
		}
		return costs(1)(s)
	})
	s := w.serve(env...)
	r := w.label(stories(3))
	w.awaitSession("review", "US-002", 1)
	s.kill()
	w.serve(env...)
	w.wantText("the status", r.blocked().status(), "$4.00", "budget.usd")
	// Three were paid for, one was killed, and one more began below the limit. No finished one is bought again.
	w.wantSessions("", "", 5)

	r.command("/ralph retry").done().wantWhole(3)
	w.wantText("the status", r.status(), "$6.00")
}

func TestIterationsCountAcrossRestarts(t *testing.T) {
	w := newShop(t, `"max_iterations": 2`)
	w.hangOnce("implement", "US-002")
	s := w.serve()
	r := w.label(stories(2))
	w.awaitHalf("US-002")
	s.kill()
	w.serve()
	w.wantText("the status", r.blocked().status(), "all 2 of its sessions", "cost unknown", "only `max_iterations` applies")
	w.wantNoText("the status", r.status(), "$0.00")
	w.wantSessions("implement", "", 2)
}

func TestDailyCapCountsAcrossRestartsOfTheEmbeddedQueue(t *testing.T) {
	w, env := paidShop(t, "claude", `"max_attempts": 1`)
	avoidTime(0)
	env = append(env, "RALPH_DAILY_BUDGET_USD=2", "RALPH_DATA_DIR="+tempDir(t))
	s := w.serve(env...)
	w.label(stories(1)).done()
	s.kill()
	w.serve(env...)
	r := w.label(stories(1))
	if halt := r.parked(); halt.Reason != record.HaltDailyBudget || !halt.Until.Equal(halt.At.Truncate(24*time.Hour).Add(24*time.Hour)) {
		t.Errorf("the run is parked by %+v, want the daily budget until midnight", halt)
	}
	w.wantText("the status", r.status(), "RALPH_DAILY_BUDGET_USD")
	w.wantSessions("", "", 2)
}

func TestTheTesterSpendsFromTheBudgetAndIsShownApart(t *testing.T) {
	w, env := paidShop(t, "claude", `"acceptance": {}, "budget": {"usd": 3}`)
	w.serve(env...)
	w.wantText("the status", w.label(stories(2)).blocked().status(), "$3.00 ($1.00 for the tester)", "budget.usd")
	w.wantSessions("", "US-002", 0)
}

func TestACheckPaysAsItGoes(t *testing.T) {
	w, env := paidShop(t, "claude", `"max_attempts": 1`)
	avoidTime(0)
	w.agent(func(session) string {
		return say(`{"type": "result", "subtype": "success", "result": "{\"questions\": []}", "total_cost_usd": 1}`)
	})
	w.serve(append(env, "RALPH_DAILY_BUDGET_USD=2")...)
	r := w.issue(w.repo.OpenIssue("writer", "Shop", stories(5)))
	w.wantText("the answer", w.ask(r.number, "/ralph check"), "could not be checked", "RALPH_DAILY_BUDGET_USD")
	w.wantSessions("plan", "", 2)
	if spent := r.record().Spend.USD; spent != 2 {
		t.Errorf("the record has $%g, want $2", spent)
	}
}

// avoidTime keeps a test from spanning that time of the UTC day. At midnight the daily cap starts afresh.
func avoidTime(at time.Duration) {
	const day = 24 * time.Hour
	if left := time.Until(time.Now().Add(-at).Truncate(day).Add(day + at)); left < patience {
		time.Sleep(left)
	}
}

func TestTokensArePricedFromTheOperatorsTable(t *testing.T) {
	w, env := paidShop(t, "codex", `"model": "house-model"`)
	w.agent(func(s session) string {
		return streamed(s, `{"type": "item.completed", "item": {"type": "agent_message", "text": %s}}
{"type": "turn.completed", "usage": {"input_tokens": 1000000, "output_tokens": 100000}}`)
	})
	w.serve(append(env, "RALPH_PRICES=house-model=2/10")...)
	w.wantText("the status", w.label(stories(1)).done().status(), "$6.00")
}

func TestAUsageLimitParksTheRunAndFreesTheWorker(t *testing.T) {
	w, env := paidShop(t, "claude", `"max_attempts": 1, "max_iterations": 1`)
	reset := time.Now().Add(3 * time.Hour).Truncate(time.Second)
	w.agent(usageLimit(reset))
	w.serve(append(env, "RALPH_CONCURRENCY=1")...)
	r := w.label(stories(1))
	if halt := r.parked(); halt.Until.Sub(reset).Abs() > time.Second {
		t.Errorf("the run is parked until %s, want %s", halt.Until, reset)
	}
	w.wantText("the status", r.status(), reset.UTC().Format("2006-01-02 15:"), "No attempt was used")
	held := w.label(stories(1))
	if halt := held.parked(); halt.Provider != "anthropic" || len(w.repo.Pulls()) != 1 {
		t.Errorf("the next run has the halt %+v, and there are %d pull requests; want it held before it opens one", halt, len(w.repo.Pulls()))
	}
	// Another provider's run is not held.
	w.repo = w.createRepo("acme/other", "", nil)
	w.agent(func(session) string { return "" })
	w.label(stories(1)).done()
	w.wantSessions("implement", "", 2)
}

func TestRunsThatWaitForCreditResumeByThemselves(t *testing.T) {
	w, env := paidShop(t, "claude", `"max_attempts": 1`)
	w.agent(func(s session) string {
		return refusesFirst("", "billing_error", 400)(session{Role: s.Role, Story: s.Story})
	})
	s := w.serve(append(env, "RALPH_CONCURRENCY=1", "RALPH_ADMIN_TOKEN="+gaugeReader)...)
	var runs []run
	for range 4 {
		runs = append(runs, w.label(stories(1)))
	}
	for _, r := range runs {
		r.parked()
	}
	if refused := len(w.sessions("", "")); refused > 2 {
		t.Errorf("%d sessions were started with no credit, want the first and at most one more try", refused)
	}
	if n := strings.Count(s.log(), "the provider's runs are held"); n != 1 {
		t.Errorf("the log tells of the hold %d times, want once", n)
	}
	w.agent(costs(1))
	for _, r := range runs {
		r.done().wantWhole(1)
	}
}

// spendsItsLimit is a Claude Code that spends all that its command line allows, and never finishes.
const spendsItsLimit = `#!/bin/sh
while [ "$1" != --max-budget-usd ]; do shift; done
LIMIT=$2 exec puppet "$(cat .puppet)"
`

func TestLanesAndRunsShareTheirBudgets(t *testing.T) {
	w, env := paidShop(t, "claude", `"parallel": 4, "budget": {"usd": 6}`)
	avoidTime(0)
	bin, _, _ := strings.Cut(strings.TrimPrefix(env[0], "PATH="), ":")
	if err := os.WriteFile(filepath.Join(bin, "claude"), []byte(spendsItsLimit), 0o755); err != nil {
		t.Fatal(err)
	}
	w.agent(func(s session) string {
		return "echo more >> src/" + s.Story + `.txt
echo '{"type": "result", "subtype": "error_max_budget_usd", "is_error": true, "total_cost_usd": '$LIMIT'}'; exit 1`
	})
	w.serve(append(env, "RALPH_DAILY_BUDGET_USD=10")...)
	graph := slices.Repeat([]string{`"dependsOn": []`}, 4)
	runs := []run{w.label(stories(4, graph...)), w.label(stories(4, graph...)), w.label(stories(4, graph...))}
	var total float64
	for _, r := range runs {
		await(t, "the money to run out", func() bool { return strings.Contains(r.status(), "has spent") })
		state := r.record()
		if total += state.Spend.USD; state.Spend.USD > 6.001 {
			t.Errorf("a run spent $%g of its $6", state.Spend.USD)
		}
		for id, s := range state.Stories {
			if s.Attempts > 0 || s.Spend.USD > 0 && s.Checkpoint == nil {
				t.Errorf("%s has %+v, want saved work and no attempt", id, s)
			}
		}
	}
	if math.Abs(total-10) > 0.001 {
		t.Errorf("the runs spent $%g, want the day's $10", total)
	}
}

func TestAnAgentThatCannotStartUsesNoAttempt(t *testing.T) {
	w, env := paidShop(t, "claude", `"max_attempts": 3`)
	w.agent(func(session) string { return `echo "error: unknown option '--restricted'" >&2; exit 1` })
	w.serve(env...)
	r := w.label(stories(2)).blocked()
	w.wantText("the status", r.status(), "cannot start", "unknown option", "No attempt was used")
	w.wantSessions("", "", 1)
}

func TestAParkedRunResumesAfterItsQueueIsLost(t *testing.T) {
	t.Parallel()
	for _, loss := range []string{"restart", "flush"} {
		t.Run(loss, func(t *testing.T) {
			w, env := paidShop(t, "claude", `"max_attempts": 1, "max_iterations": 1`)
			var url string
			if loss == "flush" {
				url, _ = startRedis(t)
			}
			w.agent(func(s session) string { return usageLimit(time.Now().Add(10 * time.Second))(s) })
			env = append(env, "RALPH_REDIS_URL="+url, "RALPH_POLL_INTERVAL=1h")
			s := w.serve(env...)
			r := w.label(stories(1))
			await(t, "the run to be parked", func() bool { return strings.Contains(s.log(), "state=parked") })
			if loss == "flush" {
				flushRedis(t, url)
			} else {
				s.kill()
				w.serve(env...)
			}
			r.done().wantWhole(1)
		})
	}
}

func TestProviderFaultsUseNoAttempt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		kind, says string
		status     int
	}{{"authentication_failed", "could not log in", 401}, {"billing_error", "billing problem", 400}, {"overloaded", "resumes by itself", 529}} {
		t.Run(c.kind, func(t *testing.T) {
			w, env := paidShop(t, "claude", `"max_attempts": 1`)
			w.agent(refusesFirst("", c.kind, c.status))
			w.serve(env...)
			r := w.label(stories(1))
			r.parked()
			await(t, "the outage to be counted", func() bool { return r.record().Health.Outages == 1 })
			if c.kind == "authentication_failed" {
				r.blocked()
			}
			w.wantText("the status", r.status(), c.says, "No attempt was used")
			w.repo.Comment("writer", r.number, "/ralph retry")
			await(t, "the run to finish", func() bool { return r.state() == "ralph:done" })
			if again := w.wantSessions("implement", "", 2)[1]; again.Attempt != 1 {
				t.Errorf("the story went on with attempt %d, want 1", again.Attempt)
			}
		})
	}
}

func TestABusyRepositoryLeavesRoomForOthers(t *testing.T) {
	w, _ := start(t, "", nil, "RALPH_CONCURRENCY=2", "RALPH_REPO_CONCURRENCY=1")
	w.agent(func(s session) string {
		if strings.Contains(s.Prompt, "Endless") {
			return hangs
		}
		return ""
	})
	for range 3 {
		r := w.label(strings.ReplaceAll(stories(1), "Story", "Endless"))
		await(t, "the run to be queued", func() bool { return r.state() != "" })
	}
	w.awaitHalf("US-001")
	w.repo = w.createRepo("acme/quiet", "", nil)
	w.label(stories(1)).done()
	w.wantSessions("implement", "", 2)
}
