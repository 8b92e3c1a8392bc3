package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"ralph/internal/text/cut"
)

// claudeEvent is a line of Claude Code's stream-json, a format that Amp and Cursor have adopted.
type claudeEvent struct {
	Type    string        `json:"type"`
	Subtype string        `json:"subtype"`
	Message claudeMessage `json:"message"`
	// Parent is set on a subagent's events.
	Parent  string `json:"parent_tool_use_id"`
	Partial struct {
		Type    string        `json:"type"`
		Message claudeMessage `json:"message"`
		Usage   claudeUsage   `json:"usage"`
		Delta   struct {
			StopReason string `json:"stop_reason"`
		} `json:"delta"`
	} `json:"event"`
	// CursorCall has one entry, named after the tool.
	CursorCall map[string]struct {
		Args toolInput `json:"args"`
	} `json:"tool_call"`
	KeySource string `json:"apiKeySource"`
	claudeError
	claudeResult
}

type claudeError struct {
	Error       string `json:"error"`
	Status      int    `json:"api_error_status"`
	RetryStatus int    `json:"error_status"`
	Attempt     int    `json:"attempt"`
	Limit       struct {
		Status   string `json:"status"`
		ResetsAt int64  `json:"resetsAt"`
		Overage  bool   `json:"isUsingOverage"`
	} `json:"rate_limit_info"`
}

type claudeResult struct {
	Result     string      `json:"result"`
	IsError    bool        `json:"is_error"`
	Errors     []string    `json:"errors"`
	Cost       float64     `json:"total_cost_usd"`
	Usage      claudeUsage `json:"usage"`
	ModelUsage map[string]struct {
		Input      int64 `json:"inputTokens"`
		Output     int64 `json:"outputTokens"`
		CacheRead  int64 `json:"cacheReadInputTokens"`
		CacheWrite int64 `json:"cacheCreationInputTokens"`
	} `json:"modelUsage"`
}

type claudeMessage struct {
	ID      string      `json:"id"`
	Model   string      `json:"model"`
	Usage   claudeUsage `json:"usage"`
	Content []struct {
		Type  string    `json:"type"`
		Text  string    `json:"text"`
		Name  string    `json:"name"`
		Input toolInput `json:"input"`
	} `json:"content"`
}

type claudeUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

func (u claudeUsage) tokens() tokens {
	return tokens{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}
}

// claudeFaults maps the values of an event's "error". The rest are told apart by their HTTP status.
var claudeFaults = map[string]faultKind{
	"authentication_failed": loginFault,
	"billing_error":         billingFault,
	"model_not_found":       modelFault,
	"rate_limit":            outage,
	"overloaded":            outage,
	"server_error":          outage,
}

type claudeReader struct {
	// renewsLogin is set when the CLI holds a login that it renews after a first 401.
	renewsLogin bool
	// limit is set while the subscription's usage limit is reached.
	limit *problem
	// Every block of a message repeats its usage, so the latest message's is counted once.
	messageID string
	counted   tokens
	// finished is set while the main conversation's latest reply is a final one.
	finished bool
}

func (r *claudeReader) event(t *transcript, line []byte) {
	e, ok := decode[claudeEvent](line)
	if !ok {
		return
	}
	switch e.Type {
	case "system":
		r.system(t, e)
	case "rate_limit_event":
		r.limit = nil
		if e.Limit.Status == "rejected" && !e.Limit.Overage {
			r.limit = &problem{kind: usageLimit, text: "no requests are left", resetAt: time.Unix(e.Limit.ResetsAt, 0)}
			t.report(*r.limit)
		}
	case "stream_event":
		r.partial(t, e)
	case "assistant":
		r.assistant(t, e)
	case "tool_call":
		for name, call := range e.CursorCall {
			if tool, ok := strings.CutSuffix(name, "ToolCall"); ok && e.Subtype == "started" {
				t.call(tool, call.Args)
			}
		}
	case "result":
		r.result(t, e)
	}
}

func (r *claudeReader) system(t *transcript, e claudeEvent) {
	switch {
	case e.Subtype == "init":
		r.renewsLogin = e.KeySource == "none" || e.KeySource == "apiKeyHelper"
	case e.Subtype != "api_retry":
	case r.renewsLogin && e.Attempt == 1 && e.RetryStatus == http.StatusUnauthorized:
	case e.RetryStatus == 0:
		t.report(problem{kind: outage, text: "no answer from the API: " + e.Error})
	default:
		r.report(t, problem{kind: claudeFaults[e.Error], status: e.RetryStatus, text: fmt.Sprintf("HTTP %d: %s", e.RetryStatus, e.Error)})
	}
}

func (r *claudeReader) report(t *transcript, p problem) {
	if r.limit != nil && !p.hopeless() {
		p.kind, p.resetAt = usageLimit, r.limit.resetAt
	}
	t.report(p)
}

func (r *claudeReader) partial(t *transcript, e claudeEvent) {
	if kind := e.Partial.Type; e.Parent == "" && (kind == "message_start" || kind == "message_delta") {
		r.finished = e.Partial.Delta.StopReason == "end_turn"
	}
	switch e.Partial.Type {
	case "message_start":
		t.progress()
		r.count(t, e.Partial.Message)
	case "message_delta":
		r.count(t, claudeMessage{ID: r.messageID, Usage: e.Partial.Usage})
	}
}

func (r *claudeReader) count(t *transcript, m claudeMessage) {
	if m.ID == "" || m.ID != r.messageID {
		r.messageID, r.counted = m.ID, tokens{}
	}
	t.model = cmp.Or(m.Model, t.model)
	more := m.Usage.tokens().Beyond(r.counted)
	r.counted = r.counted.Plus(more)
	t.meter.add(t.model, more, 0)
}

func (r *claudeReader) assistant(t *transcript, e claudeEvent) {
	if e.Error != "" {
		// The CLI wrote this message, not the model.
		text := e.Error
		for _, block := range e.Message.Content {
			text = cmp.Or(block.Text, text)
		}
		r.report(t, problem{kind: claudeFaults[e.Error], status: e.Status, text: text})
		return
	}
	r.count(t, e.Message)
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "tool_use":
			t.call(block.Name, block.Input)
		case block.Type == "text" && e.Parent == "":
			t.say(block.Text)
		}
	}
}

func (r *claudeReader) result(t *transcript, e claudeEvent) {
	totals := map[string]tokens{}
	for model, u := range e.ModelUsage {
		totals[model] = claudeUsage(u).tokens()
	}
	if len(totals) == 0 {
		totals[t.model] = e.Usage.tokens()
	}
	t.meter.settle(totals, e.Cost)
	t.done = true
	said := cmp.Or(strings.Join(e.Errors, "; "), e.Error)
	switch {
	case !e.IsError:
		t.worked, t.problem, t.message = true, nil, cmp.Or(cut.End(e.Result, maxMessage), t.message)
	case e.Subtype == "error_max_budget_usd" && r.finished && t.problem == nil:
		t.endedOverBudget = true
	case e.Subtype == "error_max_budget_usd":
		t.outOfBudget = true
		t.report(problem{text: cmp.Or(said, e.Subtype)})
	case t.problem != nil:
	case said != "":
		t.report(problem{status: e.Status, text: said})
	case e.Status != 0 || !t.worked:
		r.report(t, problem{status: e.Status, text: cmp.Or(e.Result, e.Subtype)})
	default:
		// With no error data, "result" may be the model's prose.
		t.report(problem{text: "the session ended with an error (" + e.Subtype + ")"})
	}
}
