package gate

import (
	"strings"
	"testing"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/egress"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

func TestDiagnoseFindsAProgramBehindOthers(t *testing.T) {
	testenv.Program(t, "make")
	site := newSite(t, files{"Makefile": "direct:\n\tabsent run\nshell:\n\ttrue && absent run\n", "lint": "#!/usr/bin/env absent\n"})
	for _, cmd := range []string{"absent", "make direct", "make shell", "./lint", "bash -c absent"} {
		if g := run(t, site, config.NewGate("lint", cmd)); Diagnose(site, "", g.Output).Program != "absent" {
			t.Errorf("%s: %+v from %s", cmd, Diagnose(site, "", g.Output), g.Output)
		}
	}
}

func TestDiagnose(t *testing.T) {
	site := newSite(t, nil)
	site.Env = append(site.Env, "GIVEN_TOKEN=x")
	site.Sandbox = &sandbox.Policy{Write: []string{"/checkout"}, Read: []string{"/usr"}}
	site.Network, site.Limits = egress.Policy{}, proc.Limits{Processes: 9}
	for output, want := range map[string]string{
		"npm error code E403\n" + egress.Refusal{Host: "a.example"}.Error():                                        `"allow": ["a.example"]`,
		"Ralph ended this command, because it and its children were 10 processes, and `RALPH_PROCESS_LIMIT` is 9.": "worker's `RALPH_PROCESS_LIMIT`",
		"could not get https://a.example/b\n" + egress.Refusal{Host: "a.example"}.Error():                          `"allow": ["a.example"]`,
		"--- FAIL: TestTotal\n" + egress.Refusal{Host: "telemetry.example"}.Error():                                "",
		"Cannot connect to the Docker daemon at unix:///var/run/docker.sock":                                       "Docker",
		"KeyError: 'STRIPE_API_KEY'":                                 "secret STRIPE_API_KEY",
		"dial tcp 127.0.0.1:5432: connect: connection refused":       "server",
		"getaddrinfo ENOTFOUND api.example.com":                      "host",
		"npm error code E401":                                        "login",
		"EACCES: permission denied, mkdtemp '/tmp/a-XXXXXX'":         "user namespaces",
		"/bin/sh: 1: cannot open /srv/data/a.csv: Permission denied": "`/srv/data/a.csv`; `RALPH_SANDBOX_READ`",
		"mkdir: cannot create directory ‘/usr/x’: Permission denied": "RALPH_SANDBOX=off",
		"./.venv/lib/a/core.py:10:1: E302 expected 2 blank lines":    ".venv",
		".venv/lib/a/core.py:10: in load":                            "",
		"--- FAIL: TestUser\n    user: not found":                    "",
		"sh: 1: ls: not found":                                       "",
		"sh: 1: later.sh: not found":                                 "",
		"want an error: GIVEN_TOKEN is required":                     "",
		"open /checkout/locked: permission denied":                   "",
		"expected 'permission denied', got 'ok'":                     "",
		"connect ECONNREFUSED 127.0.0.1:41873":                       "",
	} {
		if got := Diagnose(site, "", output).Reason; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}
