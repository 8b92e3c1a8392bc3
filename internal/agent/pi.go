package agent

import (
	"cmp"
	"slices"
	"strings"
)

var pi = adapter{
	name:       "pi",
	programs:   []string{"pi"},
	install:    "npm install -g @mariozechner/pi-coding-agent",
	login:      "run `pi` and use /login",
	keys:       []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"},
	streamFlag: "json",
	prepare:    preparePi,
	newReader:  func() reader { return piReader{} },
}

func preparePi(l *launch) []string {
	l.connect(providers...)
	args := []string{"-p", "--mode", "json", "--no-session"}
	if l.host.Worker {
		args = append(args, "--offline")
		l.write("home/.pi/agent/models.json", `{"providers":{`+l.providerEntries("", `%s:{"baseUrl":%s,"apiKey":%s}`)+`}}`)
		if l.Instructions != "" {
			l.write("home/.pi/agent/AGENTS.md", l.Instructions)
		}
	} else {
		l.inherit(otherKeys...)
	}
	if l.host.Worker || l.Role.readOnly() {
		// An extension is code from the repository, which can add tools and providers.
		args = append(args, "--no-extensions")
	}
	if l.Role.readOnly() {
		args = append(args, "--tools", "read,grep,find,ls")
	}
	return slices.Concat(args, option("--model", l.Model))
}

type piEvent struct {
	Type    string    `json:"type"`
	Tool    string    `json:"toolName"`
	Input   toolInput `json:"args"`
	Message struct {
		Role       string                  `json:"role"`
		Model      string                  `json:"model"`
		Content    []struct{ Text string } `json:"content"`
		StopReason string                  `json:"stopReason"`
		Error      string                  `json:"errorMessage"`
		Usage      struct {
			Input, Output, CacheRead, CacheWrite int64
			Cost                                 struct{ Total float64 }
		} `json:"usage"`
	} `json:"message"`
}

type piReader struct{}

func (piReader) event(t *transcript, line []byte) {
	e, ok := decode[piEvent](line)
	switch m := e.Message; {
	case !ok:
	case e.Type == "tool_execution_start":
		t.call(e.Tool, e.Input)
	case e.Type == "message_end" && m.Role == "assistant":
		u := m.Usage
		t.meter.add(m.Model, tokens{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}, u.Cost.Total)
		if m.StopReason == "error" || m.StopReason == "aborted" {
			t.report(problem{text: cmp.Or(m.Error, m.StopReason)})
			return
		}
		var text strings.Builder
		for _, block := range m.Content {
			text.WriteString(block.Text)
		}
		t.say(text.String())
		t.done = m.StopReason == "stop"
	}
}
