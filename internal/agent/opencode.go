package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

var opencode = adapter{
	name:       "opencode",
	programs:   []string{"opencode"},
	install:    "npm install -g opencode-ai",
	login:      "run `opencode auth login`",
	keys:       []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"},
	streamFlag: "json",
	prepare:    prepareOpenCode,
	newReader:  func() reader { return opencodeReader{} },
}

const opencodeReadOnly = `{"*":"deny","read":"allow","grep":"allow","glob":"allow","list":"allow","external_directory":"allow"}`

func prepareOpenCode(l *launch) []string {
	l.connect(providers...)
	args := []string{"run", "--format", "json", "--auto", "--title", "Ralph"}
	if l.host.Worker {
		args = append(args, "--pure")
		l.set("OPENCODE_DISABLE_PROJECT_CONFIG", "true")
		l.set("OPENCODE_DISABLE_AUTOUPDATE", "true")
		l.set("OPENCODE_CONFIG_CONTENT", fmt.Sprintf(`{"instructions":[%s],"provider":{%s}}`,
			jsonString(l.write("instructions.md", l.Instructions)), l.providerEntries("/v1", `%s:{"options":{"baseURL":%s,"apiKey":%s}}`)))
		l.expose("AGENTS.md", "home/.config/opencode/AGENTS.md")
	} else {
		l.inherit(otherKeys...)
	}
	if l.Role.readOnly() {
		l.set("OPENCODE_PERMISSION", opencodeReadOnly)
	}
	return slices.Concat(args, option("--model", l.Model))
}

// providerEntries formats each endpoint's name, URL and key as JSON, for the agents that speak to any provider.
// They differ in whether Anthropic's base URL holds the API's version.
func (l *launch) providerEntries(anthropicPath, format string) string {
	var entries []string
	for _, p := range []struct {
		api  *provider
		path string
	}{{anthropicAPI, anthropicPath}, {openAIAPI, ""}, {geminiAPI, "/v1beta"}} {
		if e, ok := l.endpoints[p.api]; ok {
			entries = append(entries, fmt.Sprintf(format, jsonString(p.api.name), jsonString(e.url+p.path), jsonString(e.key)))
		}
	}
	return strings.Join(entries, ",")
}

type opencodeEvent struct {
	Type string `json:"type"`
	Part struct {
		Text  string `json:"text"`
		Tool  string `json:"tool"`
		State struct {
			Input toolInput `json:"input"`
		} `json:"state"`
		Reason string  `json:"reason"`
		Cost   float64 `json:"cost"`
		Tokens struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		} `json:"tokens"`
	} `json:"part"`
	Error struct {
		Name string `json:"name"`
		Data struct {
			Message string `json:"message"`
			Status  int    `json:"statusCode"`
		} `json:"data"`
	} `json:"error"`
}

type opencodeReader struct{}

func (opencodeReader) event(t *transcript, line []byte) {
	e, ok := decode[opencodeEvent](line)
	switch {
	case !ok:
	case e.Type == "step_start":
		t.progress()
	case e.Type == "text":
		t.say(e.Part.Text)
	case e.Type == "tool_use":
		t.call(e.Part.Tool, e.Part.State.Input)
	case e.Type == "step_finish":
		u := e.Part.Tokens
		t.meter.add(t.model, tokens{Input: u.Input, Output: u.Output + u.Reasoning, CacheRead: u.Cache.Read, CacheWrite: u.Cache.Write}, e.Part.Cost)
		t.done = e.Part.Reason == "stop"
	case e.Type == "error":
		p := problem{status: e.Error.Data.Status, text: cmp.Or(e.Error.Data.Message, e.Error.Name)}
		if e.Error.Name == "ProviderAuthError" {
			p.kind = loginFault
		}
		t.report(p)
	}
}
