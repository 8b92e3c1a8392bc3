package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ralph/internal/test/testenv"
)

func TestPrices(t *testing.T) {
	prices, err := ParsePrices("\ufeffGPT-X = $1 / 10 / 0.5,\r\n gpt-*=2/20; gpt-x-m*=3/30/1/4 codex=5/50 claude-opus-5=0/0\n")
	if err != nil {
		t.Fatal(err)
	}
	const million = 1e6
	for _, c := range []struct {
		agent, model string
		usd          float64
		estimated    bool
	}{
		{"codex", "gpt-x", 12.5, false},
		{"codex", "gpt-y", 26, false},
		{"codex", "gpt-x-mini", 38, false},
		{"codex", "", 65, false},
		{"api", "claude-opus-5", 0, false},
		{"api", "claude-haiku-4-5-20251001", 7.35, false},
		{"pi", "us.anthropic.claude-haiku-4-5-20251001-v1:0", 7.35, false},
		{"api", "claude-haiku-5-5", 3.675, false},
		{"gemini", "gemini-x", 10 + 50 + 5 + 12.5, true},
	} {
		m := Host{Prices: prices}.newMeter(c.agent, Session{})
		got := m.price(c.model, tokens{Input: million, Output: million, CacheRead: million, CacheWrite: million}, 3*million)
		if !near(got.usd, c.usd) || got.estimated != c.estimated {
			t.Errorf("%s with %q: %+v", c.agent, c.model, got)
		}
	}
}

// sdkModels reads the SDK's source, since its models are only constants.
func sdkModels(t *testing.T) (models []string) {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "list", "-f", "{{.Dir}}", "github.com/anthropics/anthropic-sdk-go").Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "message.go"))
	for _, m := range regexp.MustCompile(`\sModel = "(claude-[^"]+)"`).FindAllSubmatch(source, -1) {
		models = append(models, string(m[1]))
	}
	if !slices.Contains(models, apiDefaultModel) {
		t.Fatalf("the SDK lists %q (%v)", models, err)
	}
	return models
}

func TestEveryModelOfTheSDKHasAPrice(t *testing.T) {
	t.Parallel()
	for _, model := range sdkModels(t) {
		if p, ok := (Prices{}).lookup("", model, 0); !ok || min(p.Input, p.Output, p.CacheRead, p.CacheWrite) <= 0 {
			t.Errorf("%s has the price %+v: add it to listPrices and to docs/agents.md", model, p)
		}
	}
}

func TestBadPrices(t *testing.T) {
	for _, text := range []string{"m", "m=1", "=1/2", "m=1/2/3/4/5", "m=-1/2", "m=NaN/2", "m=Inf/2", "m=1,5/2", "a*b=1/2", "m=1/2,M=3/4"} {
		if _, err := ParsePrices(text); err == nil || !strings.Contains(err.Error(), "RALPH_PRICES") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestKeysAreSeparated(t *testing.T) {
	env := []string{"PATH=/bin", "ANTHROPIC_API_KEY=one\n", "CURSOR_API_KEY=two", "OPENAI_API_KEY=", "ANTHROPIC_BASE_URL=u"}
	if got := Secrets(env); !slices.Equal(got, []string{"one", "two"}) {
		t.Errorf("Secrets = %q", got)
	}
	if got := WithoutKeys(env); !slices.Equal(got, []string{"PATH=/bin", "ANTHROPIC_BASE_URL=u"}) || env[1] != "ANTHROPIC_API_KEY=one\n" {
		t.Errorf("WithoutKeys = %q, leaving %q", got, env)
	}
}
