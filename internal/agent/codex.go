package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
)

var codex = adapter{
	name:       "codex",
	api:        openAIAPI,
	programs:   []string{"codex"},
	install:    "npm install -g @openai/codex",
	login:      "run `codex login`",
	keys:       keyNames(openAIAPI),
	streamFlag: "--json",
	prepare:    prepareCodex,
	newReader:  func() reader { return codexReader{} },
	checkLogin: checkCodexLogin,
}

// codexConfig names the provider, because Codex takes no base URL from its environment.
const codexConfig = `model_provider = "ralph"
check_for_update_on_startup = false

[model_providers.ralph]
name = "ralph"
base_url = %s
env_key = "CODEX_API_KEY"
wire_api = "responses"

[analytics]
enabled = false
`

func prepareCodex(l *launch) []string {
	l.connect(openAIAPI)
	args := []string{"exec", "--json", "--ephemeral", "--skip-git-repo-check"}
	if l.host.Worker {
		configureCodex(l)
		// Codex installs its helper programs only when its home lies outside the temporary directory.
		l.check(l.dir.mkdir("tmp"))
		l.set("TMPDIR", l.dir.path("tmp"))
		if l.Instructions != "" {
			l.write("home/.codex/AGENTS.md", l.Instructions)
		}
	} else {
		// For a provider in the user's own config.toml.
		l.inherit("AZURE_OPENAI_API_KEY", "OPENROUTER_API_KEY")
		args = append(args, useOpenAIKey(l)...)
	}
	switch {
	case !l.Role.readOnly():
		args = append(args, "--dangerously-bypass-approvals-and-sandbox")
	case l.Site.Sandbox != nil:
		// Codex's own sandbox mounts file systems, which Landlock forbids, so Ralph's makes the checkout read-only.
		l.Site.Sandbox = writingOnly(*l.Site.Sandbox, l.get("HOME"), l.get("TMPDIR"))
		args = append(args, "--dangerously-bypass-approvals-and-sandbox")
	default:
		args = append(args, "--sandbox", "read-only")
	}
	return slices.Concat(args, option("--model", l.Model), []string{"-"})
}

// writingOnly returns a policy that reads all that p reaches, but writes only dirs and p's devices.
func writingOnly(p sandbox.Policy, dirs ...string) *sandbox.Policy {
	p.Read = slices.Concat(p.Read, p.Write)
	p.Write = append(slices.DeleteFunc(slices.Clone(p.Write), func(path string) bool { return filepath.Dir(path) != "/dev" }), dirs...)
	return &p
}

// configureCodex points Codex at a worker's endpoint.
func configureCodex(l *launch) {
	if e, ok := l.endpoints[openAIAPI]; ok {
		settings := fmt.Sprintf(codexConfig, jsonString(e.url))
		if l.Site.Network != nil {
			// Codex would ask GitHub for its catalogue of plugins, and every run would report the refusal.
			settings = "features.plugins = false\n" + settings
		}
		l.write("home/.codex/config.toml", settings+codexMCP(l))
		l.set("CODEX_HOME", l.dir.path("home/.codex"))
		l.offer("CODEX_API_KEY", e.key)
		l.offer("OPENAI_API_KEY", e.key)
	}
}

// useOpenAIKey makes the user's own Codex send their key to their base URL, and returns the arguments for that. By
// itself it reads neither OPENAI_API_KEY nor OPENAI_BASE_URL. A login or a provider of their own comes first.
func useOpenAIKey(l *launch) []string {
	home, settings := codexHome(l.Site)
	loggedIn := anyExists(home, "auth.json") || strings.Contains(settings, "cli_auth_credentials_store")
	key, base := cmp.Or(l.get("CODEX_API_KEY"), l.get("OPENAI_API_KEY")), strings.TrimRight(l.get(openAIAPI.baseURLVar), "/")
	if key == "" || loggedIn && l.get("CODEX_API_KEY") == "" || strings.Contains(settings, "model_provider") {
		return nil
	}
	l.offer("CODEX_API_KEY", key)
	switch {
	case base == "":
		return nil
	case strings.ContainsAny(base, "@?"):
		// The URL may hold a secret, which has no place among arguments.
		l.endpoints[openAIAPI] = endpoint{url: base, key: key}
		configureCodex(l)
		return nil
	}
	return []string{"-c", `model_provider="ralph"`, "-c",
		fmt.Sprintf(`model_providers.ralph={name="ralph",base_url=%s,env_key="CODEX_API_KEY",wire_api="responses"}`, jsonString(base))}
}

// codexHome returns the directory of the user's own Codex, and the text of its settings.
func codexHome(site proc.Site) (dir, settings string) {
	env := variables(site.Env)
	dir = cmp.Or(env.get("CODEX_HOME"), filepath.Join(env.get("HOME"), ".codex"))
	text, _ := os.ReadFile(filepath.Join(dir, "config.toml")) // Many have none.
	return dir, string(text)
}

func checkCodexLogin(ctx context.Context, site proc.Site, program string) error {
	if _, settings := codexHome(site); strings.Contains(settings, "model_provider") {
		return nil // Another provider needs no login with OpenAI.
	}
	said, err := askStatus(ctx, site, program, "login", "status")
	if strings.Contains(said, "Not logged in") {
		return errNoLogin
	}
	return err
}

type codexEvent struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Error   struct {
		Message string `json:"message"`
	} `json:"error"`
	Item struct {
		Type    string      `json:"type"`
		Text    string      `json:"text"`
		Command string      `json:"command"`
		Changes []toolInput `json:"changes"`
	} `json:"item"`
	Usage struct {
		Input      int64 `json:"input_tokens"`
		CacheRead  int64 `json:"cached_input_tokens"`
		CacheWrite int64 `json:"cache_write_input_tokens"`
		Output     int64 `json:"output_tokens"`
	} `json:"usage"`
}

type codexReader struct{}

func (codexReader) event(t *transcript, line []byte) {
	e, ok := decode[codexEvent](line)
	if !ok {
		return
	}
	switch kind := e.Item.Type; {
	case e.Type == "item.completed" && kind == "agent_message":
		t.say(e.Item.Text)
	case e.Type == "item.started" && kind == "command_execution":
		t.call("shell", toolInput{Command: e.Item.Command})
	case e.Type == "item.completed" && kind == "file_change":
		for _, change := range e.Item.Changes {
			t.call("edit", change)
		}
	case kind != "" && kind != "error":
		t.progress()
	case e.Type == "error", e.Type == "turn.failed":
		text := cmp.Or(e.Error.Message, e.Message)
		t.report(problem{text: text, resetAt: codexReset(text, time.Now())})
		t.done = e.Type == "turn.failed"
	case e.Type == "turn.completed":
		u := e.Usage
		t.meter.add(t.model, tokens{Input: u.Input - u.CacheRead - u.CacheWrite, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}, 0)
		t.done, t.problem = true, nil
	}
}

var codexResetText = regexp.MustCompile(`(?i:try again at) (?:(\w{3} \d{1,2})\w\w,( \d{4}) )?(\d{1,2}:\d\d [AP]M)`)

// codexReset reads the reset time in a usage-limit error, which is in the machine's zone and drops the seconds.
func codexReset(text string, now time.Time) time.Time {
	m := codexResetText.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}
	}
	day := cmp.Or(m[1]+m[2], now.Format("Jan 2 2006"))
	at, err := time.ParseInLocation("Jan 2 2006 3:04 PM", day+" "+m[3], now.Location())
	if err != nil {
		return time.Time{}
	}
	return at.Add(time.Minute)
}
