package config

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/text/textfile"
)

const everyKey = `{
  "$schema": "./ralph.schema.json",
  "agent_command": "claude", "agent_mode": "cli", "model": "large",
  "quality_gates": {
    "zeta": "make zeta",
    "alpha": {"cmd": "npm test", "blocking": false, "timeout": 1.5, "working_dir": "./web/", "env": {"A": "b", "N": 3, "CI": true}, "paths": "web/",
      "results": "./web/junit/*.xml", "coverage": ["web/lcov.info"]}
  },
  "setup": "npm ci",
  "tools": {"node": 22, "npm:@scope/cli": ">=1.10 <2"},
  "format": "gofmt -w .",
  "services": {"main-db": {"cmd": "serve", "ready": "ping"}, "cache": "cache"},
  "review": {"enabled": false, "agent_command": ["claude", {"agent_command": "codex", "model": "small"}], "model": "", "max_rounds": 0, "trusted_bots": ["@rabbit[bot]"]},
  "acceptance": {"enabled": true, "agent_command": "gemini", "model": "pro"}, "verify": {"auto": true}, "plan": {"auto_approve": true}, "ci": {"ignore": ["codecov/*"]},
  "network": {"allow": ["*.example.com", "example.org:8443"]}, "mcp": true,
  "max_attempts": 2, "max_iterations": 7, "session_timeout": 60, "idle_timeout": 30, "probe_timeout": 0,
  "budget": {"usd": 12.5},
  "proof": "require",
  "protected_paths": ["./deploy/", "*.pem"], "test_patterns": "checks/**", "skip_patterns": ["@Pending\\b"],
  "parallel": 4,
  "git": {"branch_prefix": "bot/", "commit_prefix": "[Ralph]", "commit_template": "{type}({id}): {title}", "auto_create_branch": false,
    "base_branch": "develop", "sign": true, "title_template": "#{issue} {title}", "require_clean_tree": true},
  "context_window_strategy": "truncate",
  "context_config": {"token_budget": 2000, "max_progress_lines": 10, "include_full_agents_md": false},
  "files": {"prd": "docs/tickets", "progress": "notes/log.txt", "patterns": "NOTES.md", "orchestrator_log": "run.log"},
  "librarian": {"check_enabled": true, "warning_after_iterations": 5}
}`

func mustParse(t *testing.T, text string) Config {
	t.Helper()
	cfg, warnings, err := Parse([]byte(text))
	if err != nil || len(warnings) > 0 {
		t.Fatalf("Parse(%s): warnings %q, error %v", text, warnings, err)
	}
	return cfg
}

func TestEveryKeyIsRead(t *testing.T) {
	want := Config{
		Agent: Agent{"claude", "cli", "large"},
		Gates: []Gate{
			{Name: "zeta", Cmd: "make zeta", Blocking: true, Timeout: 600 * time.Second},
			{Name: "alpha", Cmd: "npm test", Timeout: 1500 * time.Millisecond, WorkingDir: "web", Env: map[string]string{"A": "b", "N": "3", "CI": "true"}, Paths: []string{"web/**"},
				Results: []string{"web/junit/*.xml"}, Coverage: []string{"web/lcov.info"}},
		},
		Setup:      []string{"npm ci"},
		Tools:      []Tool{{"node", "22"}, {"npm:@scope/cli", ">=1.10 <2"}},
		Format:     "gofmt -w .",
		Services:   []Service{{"main-db", "serve", "ping"}, {"cache", "cache", ""}},
		Review:     Review{Reviewers: []Agent{{"claude", "cli", "large"}, {"codex", "cli", "small"}}, TrustedBots: []string{"rabbit[bot]"}},
		Acceptance: Acceptance{new(true), Agent{"gemini", "cli", "pro"}}, VerifyAuto: true, AutoApprove: true, CI: CI{[]string{"codecov/*"}},
		Limits:   Limits{MaxAttempts: 2, MaxIterations: 7, SessionTimeout: time.Minute, IdleTimeout: 30 * time.Second, BudgetUSD: 12.5},
		Proof:    ProofRequire,
		Guards:   Guards{[]string{"deploy/**", "*.pem"}, []string{"checks/**"}, []string{`@Pending\b`}},
		Parallel: 4,
		Git:      Git{"bot/", "[Ralph]", "{type}({id}): {title}", false, "develop", true, "#{issue} {title}", Style{}},
		Memory:   Memory{"notes/log.txt", "NOTES.md", "run.log", 2000, 10, false, 5},
		PRDPath:  "docs/tickets", MCP: true, NetworkAllow: []string{"*.example.com", "example.org:8443"},
	}
	for name, text := range map[string]string{
		"plain":      everyKey,
		"CRLF, BOM":  "\uFEFF" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16":     string(textfile.UTF16LE.Encode(everyKey)),
		"comments":   "// Ralph\n" + strings.Replace(everyKey, "5}\n", "5, /* five */},\n", 1),
		"other case": strings.NewReplacer("max_attempts", "maxAttempts", `"cmd"`, `"CMD"`, `"require"`, `"Require"`, "quality_gates", "Quality_Gates").Replace(everyKey),
	} {
		if diff := cmp.Diff(want, mustParse(t, text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestLeftOutAndEmptyDiffer(t *testing.T) {
	for _, text := range []string{`{}`, `{"quality_gates": null, "setup": null, "review": {"agent_command": []}}`} {
		if diff := cmp.Diff(Default(), mustParse(t, text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
	for _, setup := range []string{`""`, `[]`} {
		cfg := mustParse(t, `{"quality_gates": {}, "setup": `+setup+`}`)
		if cfg.Gates == nil || cfg.Setup == nil || len(cfg.Gates)+len(cfg.Setup) > 0 {
			t.Errorf("gates %#v and setup %#v, want both empty and not nil", cfg.Gates, cfg.Setup)
		}
	}
	if cfg := mustParse(t, `{"librarian": {"check_enabled": false, "warning_after_iterations": 2}}`); cfg.Memory.LibrarianAfter != 0 {
		t.Errorf("a librarian that is off warns after %d", cfg.Memory.LibrarianAfter)
	}
}

func TestReviewerInherits(t *testing.T) {
	for text, want := range map[string]Agent{
		`{"agent_mode": "api", "model": "m"}`:                                            {"auto", "api", "m"},
		`{"review": {"model": "r"}, "agent_command": "codex", "model": "m"}`:             {"codex", "cli", "r"},
		`{"review": {"agent_command": "codex"}, "agent_command": "codex", "model": "m"}`: {"codex", "cli", "m"},
		`{"review": {"agent_command": "codex"}, "agent_mode": "api", "model": "m"}`:      {"codex", "cli", ""},
		`{"review": {"agent_command": "codex", "model": "r"}, "model": "m"}`:             {"codex", "cli", "r"},
	} {
		if diff := cmp.Diff([]Agent{want}, mustParse(t, text).Review.Reviewers); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestUnknownKeysWarn(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"max_iteration\": 5}":   `ralph.json: line 2, column 3: "max_iteration" is not a known key and is ignored; did you mean "max_iterations"?`,
		`{"gates": {}}`:                `"quality_gates"?`,
		`{"max_rounds": 2}`:            `"max_rounds" inside "review"?`,
		`{"budget.usd": 2}`:            `"usd" inside "budget"?`,
		`{"mdel": "m"}`:                `mean "model"?`,
		`{"review": {"enable": true}}`: `"review.enable" is not a known key and is ignored; did you mean "enabled"?`,
		`{"quality_gates": {"t": {"cmd": "x", "cwd": "y"}}}`: `"quality_gates.t.cwd" is not a known key and is ignored; did you mean "working_dir"?`,
	} {
		_, warnings, err := Parse([]byte(text))
		if err != nil || len(warnings) != 1 || !strings.HasSuffix(warnings[0], want) {
			t.Errorf("%s: warnings %q, error %v; want one that ends %s", text, warnings, err, want)
		}
	}
}

func TestRefusalsNameThePlaceAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"{\n \"max_attempts\": \"3\"}":            `ralph.json: line 2, column 18: "max_attempts" is "3"; make it a whole number from 1 to 1000`,
		`{"max_iterations": 0}`:                   `"max_iterations" is 0; make it a whole number from 1`,
		`{"parallel": 1.5}`:                       `whole number`,
		`{"session_timeout": 1e999}`:              `number of seconds`,
		`{"budget": 10}`:                          `an object such as {"usd": ...}`,
		`{"budget": {"usd": -1}}`:                 `"budget.usd" is -1`,
		`{"proof": "yes"}`:                        `one of "report", "require", "off"`,
		`{"agent_command": " "}`:                  `is empty`,
		`{"format": "a\u0000"}`:                   `NUL`,
		`{"model": "a", "Model": "b"}`:            `column 16: "Model" is set twice`,
		`[]`:                                      `the file is a list`,
		"{\n\"proof\": }":                         `line 2, column 10`,
		`{"setup": ["a", 2]}`:                     `"setup[1]" is 2`,
		`{"quality_gates": ["go test"]}`:          `named entries such as`,
		`{"quality_gates": {"t": {}}}`:            `"quality_gates.t" has no "cmd"`,
		`{"quality_gates": {"a b": "x"}}`:         `not a valid name`,
		`{"quality_gates": {"t": "x", "t": "y"}}`: `named twice`,
		`{"quality_gates": {"t": {"cmd": "x", "env": {"A=B": "c"}}}}`:      `not a valid name`,
		`{"quality_gates": {"t": {"cmd": "x", "working_dir": "a/../.."}}}`: `leaves the repository`,
		`{"services": {"a-b": "x", "A_B": "y"}}`:                           `named twice`,
		`{"files": {"progress": "/var/log/x"}}`:                            `leaves the repository`,
		`{"files": {"prd": "..\\prd.json"}}`:                               `leaves the repository`,
		`{"files": {"patterns": ".Git/config"}}`:                           `inside .git`,
		`{"files": {"progress": "."}}`:                                     `root`,
		`{"protected_paths": ["../x"]}`:                                    `leaves the repository`,
		`{"test_patterns": ["[a"]}`:                                        `not a valid glob`,
		`{"skip_patterns": ["(?=x)"]}`:                                     `RE2`,
		`{"git": {"branch_prefix": "-x"}}`:                                 `git branch`,
		`{"git": {"commit_prefix": "a\nb"}}`:                               `one line`,
		`{"git": {"commit_template": "{titel}"}}`:                          `unknown placeholder {titel}`,
		strings.Repeat(" ", MaxSize) + "{}":                                `larger than 256 KiB`,
	} {
		_, _, err := Parse([]byte(text))
		var refusal *Error
		if !errors.As(err, &refusal) || len(refusal.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: error %v, want one problem with %s", text, err, want)
		}
	}
}

func TestMessagesAreBounded(t *testing.T) {
	var keys strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&keys, `"key%d": 1,`, i)
	}
	_, warnings, err := Parse([]byte("{" + keys.String() + "}"))
	if err != nil || len(warnings) != maxMessages+1 || warnings[maxMessages] != "ralph.json: and 9975 more" {
		t.Errorf("%d warnings, error %v", len(warnings), err)
	}
}

func TestLoad(t *testing.T) {
	if cfg, _, err := Load(fstest.MapFS{}); err != nil || !cmp.Equal(cfg, Default()) {
		t.Errorf("with no file: %+v, %v", cfg, err)
	}
	file := &fstest.MapFile{Data: []byte(`{"parallel": 2}`)}
	if cfg, _, err := Load(fstest.MapFS{FileName: file}); err != nil || cfg.Parallel != 2 {
		t.Errorf("with a file: %+v, %v", cfg, err)
	}
	linked := fstest.MapFS{FileName: {Data: []byte("other.json"), Mode: fs.ModeSymlink}, "other.json": file}
	if _, _, err := Load(linked); err == nil || !strings.Contains(err.Error(), "symbolic link") {
		t.Errorf("with a link: %v", err)
	}
}

func TestStarterReadsBack(t *testing.T) {
	full := mustParse(t, everyKey)
	setup := []string{`a && b > "c"`}
	text := string(Starter(full.Gates, setup, full.Tools))
	cfg := mustParse(t, text)
	if !cmp.Equal(cfg.Gates, full.Gates) || !cmp.Equal(cfg.Setup, setup) || !cmp.Equal(cfg.Tools, full.Tools) || !strings.Contains(text, "a && b >") {
		t.Errorf("read %+v from\n%s", cfg, text)
	}
	if diff := cmp.Diff(Default(), mustParse(t, string(Starter(nil, nil, nil)))); diff != "" {
		t.Errorf("with nothing found (-want +got):\n%s", diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyKey))
	f.Fuzz(func(t *testing.T, data []byte) {
		cfg, _, err := Parse(data)
		if err != nil {
			return
		}
		again, _, err := Parse(Starter(cfg.Gates, cfg.Setup, cfg.Tools))
		if len(data) < MaxSize/100 && (err != nil || len(again.Gates) != len(cfg.Gates)) {
			t.Errorf("accepted gates %+v do not read back: %v", cfg.Gates, err)
		}
	})
}

func TestTheTesterIsTheFirstReviewerThatCanEdit(t *testing.T) {
	for text, want := range map[string]Acceptance{
		`{"agent_mode": "api", "model": "large"}`:                                  {nil, Agent{"auto", "api", "large"}},
		`{"review": {"agent_command": ["coderabbit", "codex"], "model": "small"}}`: {nil, Agent{"codex", "cli", "small"}},
		`{"review": {"agent_command": "codex"}, "acceptance": {"model": "large"}}`: {nil, Agent{"codex", "cli", "large"}},
		`{"agent_command": "claude", "review": {"agent_command": "coderabbit"}}`:   {new(false), Agent{"claude", "cli", ""}},
	} {
		if diff := cmp.Diff(want, mustParse(t, text).Acceptance); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
