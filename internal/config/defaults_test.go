package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func readDefaults(t *testing.T, text string) (Defaults, error) {
	path := filepath.Join(t.TempDir(), "defaults.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadDefaults(path)
}

func TestARepositoryOverridesDefaultsKeyByKey(t *testing.T) {
	defaults, err := readDefaults(t, "\ufeff"+`{"agent_mode": "api", "model": "opus", "review": {"max_rounds": 1, "enabled": false}, "mcp": true,
		"quality_gates": {"scan": "a", "test": "b"}, "tools": {"Node": "20", "go": "1"}, "protected_paths": ["a"], "colour": 1}`)
	if err != nil || !strings.HasPrefix(fmt.Sprint(defaults.Warnings), "[RALPH_DEFAULTS_FILE: line 2") {
		t.Fatal(defaults.Warnings, err)
	}
	for own, want := range map[string]string{
		"":                "{auto api opus} {auto api opus} false 1 [scan=a test=b] [{Node 20} {go 1}] [a] 1",
		`{"model": null}`: "{auto api opus} {auto api opus} false 1 [scan=a test=b] [{Node 20} {go 1}] [a] 1",
		`{"agent_command": "claude", "review": {"enabled": true}, "quality_gates": {"test": "c"}, "tools": {"node": "22"}, "protected_paths": "b"}`: "{claude cli opus} {claude cli opus} true 1 [test=c scan=a] [{node 22} {go 1}] [b] 1",
		`{"model": "haiku", "quality_gates": {}, "protected_paths": [], "mcp": false}`:                                                              "{auto api haiku} {auto api haiku} false 1 [] [{Node 20} {go 1}] [] 0",
	} {
		files := fstest.MapFS{".mcp.json": {Data: []byte("\ufeff{\"mcpServers\": {\r\n\"docs\": {\"url\": \"https://docs.example\"},}}")}}
		if own != "" {
			files["ralph.json"] = &fstest.MapFile{Data: []byte(own)}
		}
		cfg, warnings, err := defaults.Load(files)
		var gates []string
		for _, g := range cfg.Gates {
			gates = append(gates, g.Name+"="+g.Cmd)
		}
		if err != nil || len(warnings) > 0 {
			t.Fatal(own, warnings, err)
		}
		got := fmt.Sprint(cfg.Agent, cfg.Review.Reviewers[0], cfg.Review.Enabled, cfg.Review.MaxRounds, gates, cfg.Tools, cfg.Guards.ProtectedPaths, len(cfg.MCPServers))
		if got != want {
			t.Errorf("with %s:\n got %s\nwant %s", own, got, want)
		}
	}
	if _, err := readDefaults(t, `{"parallel": 0}`); !strings.HasPrefix(fmt.Sprint(err), `RALPH_DEFAULTS_FILE: line 1, column 14: "parallel"`) {
		t.Errorf("a bad value gave %v", err)
	}
	for _, text := range []string{`{`, `{"servers": {}}`, `{"mcpServers": {"a": {}}}`, `{"mcpServers": {"a b": {"command": "x"}}}`} {
		if _, _, err := defaults.Load(fstest.MapFS{".mcp.json": {Data: []byte(text)}}); !strings.HasPrefix(fmt.Sprint(err), ".mcp.json: ") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
