package agent

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/proc"
	"ralph/internal/text/cut"
)

var gemini = adapter{
	name:       "gemini",
	api:        geminiAPI,
	programs:   []string{"gemini"},
	install:    "npm install -g @google/gemini-cli",
	login:      "run `gemini` and sign in",
	keys:       keyNames(geminiAPI),
	streamFlag: "stream-json",
	prepare:    prepareGemini,
	newReader:  func() reader { return &geminiReader{} },
	checkLogin: checkGeminiLogin,
}

const geminiSettings = `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false},
  "advanced": {"ignoreLocalEnv": true},
  "context": {"fileName": ["GEMINI.md", "AGENTS.md"]},
  "mcpServers": %s
}
`

// geminiReadOnly is needed because no approval mode is read-only: a model can approve its own plan.
const geminiReadOnly = `[[rule]]
toolName = ["glob", "grep_search", "list_directory", "read_file"]
decision = "allow"
priority = 999

[[rule]]
toolName = "*"
decision = "deny"
priority = 998
`

func prepareGemini(l *launch) []string {
	l.connect(geminiAPI)
	if l.host.Worker {
		configureGemini(l)
		if l.Instructions != "" {
			l.write("home/.gemini/GEMINI.md", l.Instructions)
		}
	} else if l.get("GEMINI_API_KEY") != "" && !geminiIsSetUp(l.Site) {
		// Given a base URL, Gemini CLI does not work out for itself that it is to use the key.
		configureGeminiHome(l)
	}
	args := []string{"--output-format", "stream-json", "--skip-trust"}
	if l.Role.readOnly() {
		args = append(args, "--approval-mode", "default", "--policy", l.write("read-only.toml", geminiReadOnly))
	} else {
		args = append(args, "--approval-mode", "yolo")
	}
	return slices.Concat(args, option("--model", l.Model), option("--include-directories", l.ReadDirs...))
}

// configureGemini points Gemini CLI at a worker's endpoint.
func configureGemini(l *launch) {
	if e, ok := l.endpoints[geminiAPI]; ok {
		configureGeminiHome(l)
		l.offer("GEMINI_API_KEY", e.key)
	}
}

func configureGeminiHome(l *launch) {
	l.write("home/.gemini/settings.json", fmt.Sprintf(geminiSettings, geminiMCP(l.mcpServers())))
	l.set("GEMINI_CLI_HOME", l.dir.path("home"))
}

// geminiIsSetUp reports whether the user has settings of their own, which may choose a way to log in.
func geminiIsSetUp(site proc.Site) bool {
	env := variables(site.Env)
	return env.hasAny("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_HOME", "GEMINI_CLI_SYSTEM_SETTINGS_PATH") ||
		anyExists(env.get("HOME"), ".gemini/settings.json", ".gemini/.env", ".gemini/GEMINI.md")
}

// checkGeminiLogin goes by files, since the CLI has no status command.
func checkGeminiLogin(_ context.Context, site proc.Site, _ string) error {
	if geminiIsSetUp(site) || anyExists(site.Dir, ".gemini", ".env") || anyExists(variables(site.Env).get("HOME"), ".env") {
		return nil
	}
	return errNoLogin
}

func anyExists(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

type geminiEvent struct {
	Type    string    `json:"type"`
	Model   string    `json:"model"`
	Role    string    `json:"role"`
	Content string    `json:"content"`
	Tool    string    `json:"tool_name"`
	Input   toolInput `json:"parameters"`
	Status  string    `json:"status"`
	Error   struct {
		Message string `json:"message"`
	} `json:"error"`
	Stats struct {
		geminiUsage
		Models map[string]geminiUsage `json:"models"`
	} `json:"stats"`
}

type geminiUsage struct {
	Total  int64 `json:"total_tokens"`
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cached"`
	Output int64 `json:"output_tokens"`
}

// tokens counts thinking, which is billed as output but appears only in the total.
func (u geminiUsage) tokens() tokens {
	return tokens{Input: u.Input - u.Cached, CacheRead: u.Cached, Output: max(u.Output, u.Total-u.Input)}
}

type geminiReader struct {
	// text joins the pieces that the model has sent since its last tool call.
	text strings.Builder
}

func (r *geminiReader) event(t *transcript, line []byte) {
	e, ok := decode[geminiEvent](line)
	switch {
	case !ok:
	case e.Type == "init":
		t.model = e.Model
	case e.Type == "message" && e.Role == "assistant":
		t.progress()
		if r.text.WriteString(e.Content); r.text.Len() > 2*maxMessage {
			kept := cut.End(r.text.String(), maxMessage)
			r.text.Reset()
			r.text.WriteString(kept)
		}
	case e.Type == "tool_use":
		r.flush(t)
		t.call(e.Tool, e.Input)
	case e.Type == "result":
		r.flush(t)
		for model, u := range e.Stats.Models {
			t.meter.add(model, u.tokens(), 0)
		}
		if len(e.Stats.Models) == 0 {
			t.meter.add(t.model, e.Stats.tokens(), 0)
		}
		if t.done = true; e.Status != "success" {
			t.report(problem{text: e.Error.Message})
		}
	}
}

func (r *geminiReader) flush(t *transcript) {
	if r.text.Len() > 0 {
		t.say(r.text.String())
		r.text.Reset()
	}
}

// geminiNoAuth is the exit code when no way to log in is chosen.
const geminiNoAuth = 41

// finish reads the exit code, which after an API error is the HTTP status modulo 256.
func (r *geminiReader) finish(t *transcript, exitCode int) {
	r.flush(t)
	if exitCode == geminiNoAuth && t.problem == nil {
		t.report(problem{kind: loginFault, text: "it has no usable way to log in"})
	}
	if t.problem == nil {
		return
	}
	for _, status := range []int{
		http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests,
		http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, 529,
	} {
		if exitCode == status%256 {
			t.problem.status = status
		}
	}
}
