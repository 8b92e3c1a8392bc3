package gate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

type files map[string]string

func newSite(t *testing.T, content files) proc.Site {
	t.Helper()
	site := proc.Site{Dir: t.TempDir(), Temp: t.TempDir(), Env: testenv.Clean(t)}
	write(t, site, content)
	return site
}

func write(t *testing.T, site proc.Site, content files) {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(site.Dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
}

func read(t *testing.T, site proc.Site, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(site.Dir, name))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	return string(data)
}

func run(t *testing.T, site proc.Site, g config.Gate) record.Gate {
	t.Helper()
	result, err := Run(t.Context(), site, g)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRunHonoursTheGatesSettings(t *testing.T) {
	site := newSite(t, files{"web/marker": ""})
	if g := run(t, site, config.Gate{Cmd: `test -e marker && test "$A" = 'b c'`, WorkingDir: "web", Env: map[string]string{"A": "b c"}}); !g.Passed {
		t.Errorf("directory and variables: %+v", g)
	}
	if g := run(t, site, config.Gate{Cmd: "true", WorkingDir: "later"}); g.Passed || !strings.Contains(g.Output, "working_dir") {
		t.Errorf("a missing directory: %+v", g)
	}
	if g := run(t, site, config.Gate{Cmd: "trap 'exit 0' TERM; sleep 60 & wait", Timeout: 200 * time.Millisecond}); g.Passed || !g.TimedOut {
		t.Errorf("a timeout: %+v", g)
	}
	g := run(t, site, config.Gate{Cmd: `printf 'first\377\n'; yes | head -c 1000000; echo last; false`})
	if len(g.Output) > 20<<10 || !utf8.ValidString(g.Output) || !strings.HasPrefix(g.Output, "first") || !strings.Contains(g.Output, "last") {
		t.Errorf("a flood left %d bytes", len(g.Output))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, site, config.NewGate("test", "sleep 60")); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestGatesFindTheProjectsTools(t *testing.T) {
	const script = "#!/bin/sh\nexit 0\n"
	site := newSite(t, files{"node_modules/.bin/linter": script, "node_modules/.bin/ls": script, ".venv/pyvenv.cfg": "", ".venv/bin/cat": script})
	passes := func(cmd string) bool { return run(t, site, config.Gate{Cmd: cmd}).Passed }
	if !passes("linter") || passes("ls nothing") || passes("cat nothing") {
		t.Error("node_modules/.bin should add programs, and neither it nor a stray .venv replace any")
	}
	if write(t, site, files{"pyproject.toml": ""}); !passes("cat nothing") {
		t.Error("a Python project's .venv should come first")
	}
}

func TestSetupAndFormatStopAtAFailure(t *testing.T) {
	site := newSite(t, nil)
	var failed *CommandError
	err := Setup(t.Context(), site, []string{"echo one >log", "echo why; exit 2", "echo three >log"})
	if !errors.As(err, &failed) || failed.Cmd != "echo why; exit 2" || failed.Output != "why\n[exited with code 2]" || read(t, site, "log") != "one\n" {
		t.Errorf("setup: %v, %+v", err, failed)
	}
	if err := Format(t.Context(), site, "false"); !errors.As(err, &failed) || failed.Cmd != "false" {
		t.Errorf("format: %v", err)
	}
	if err := Format(t.Context(), site, ""); err != nil {
		t.Errorf("no format command: %v", err)
	}
}

func TestMissing(t *testing.T) {
	site := newSite(t, files{"node_modules/.bin/linter": "#!/bin/sh\n", "package.json": "{}"})
	for cmd, want := range map[string]bool{
		"absent --check":                        true,
		"A=1 B='x y' absent":                    true,
		"export A=1; ls && absent | cat":        true,
		"(env A=1 absent) >log":                 true,
		`test -z "$(absent -l .)"`:              true,
		"/absent/tool":                          true,
		"cd web && A=1 ls":                      false,
		"[ -e x ] && : && exit 0":               false,
		"linter .":                              false,
		"./scripts/later.sh":                    false,
		"$TOOL test":                            false,
		"echo absent":                           false,
		"absent || true":                        false,
		"! absent":                              false,
		"command -v absent && absent":           false,
		"if command -v absent; then absent; fi": false,
		"absent() { ls; }; absent":              false,
		". ./env.sh && absent":                  false,
		"PATH=bin:$PATH absent":                 false,
		"export PATH=bin; absent":               false,
		"linter install absent && absent":       false,
		"absent 'unclosed":                      false,
	} {
		if got := Missing(site, config.NewGate("check", cmd)); want != strings.Contains(got.Reason, "absent") || !want && got.Reason != "" {
			t.Errorf("%s: %+v", cmd, got)
		}
	}
	before := newSite(t, files{"package.json": "{}"})
	before.Env = []string{"PATH=" + t.TempDir()}
	if got := Missing(before, config.Gate{Cmd: "linter ."}).Program + Missing(before, config.Gate{Cmd: "npm test"}).Program; got != "npm" {
		t.Errorf("before setup: %q", got)
	}
}
