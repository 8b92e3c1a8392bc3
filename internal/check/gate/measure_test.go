package gate

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

var goCache = sync.OnceValue(func() string {
	dir, _ := exec.Command("go", "env", "GOCACHE").Output()
	return strings.TrimSpace(string(dir))
})

// projectWith returns a site for a project that needs some programs. Version managers keep their state at home, so they are
// told where that is.
func projectWith(t *testing.T, content files, programs ...string) proc.Site {
	t.Helper()
	t.Parallel()
	for _, program := range programs {
		testenv.Program(t, program)
	}
	site := newSite(t, content)
	home, _ := os.UserHomeDir()
	site.Env = append(site.Env, "GOCACHE="+goCache(), "GOFLAGS=-buildvcs=false", "TMPDIR="+site.Temp, "npm_config_update_notifier=false",
		"RUSTUP_HOME="+home+"/.rustup")
	return site
}

// measured is one run of a gate, with the checks that tests make of it.
type measured struct {
	*results.Report
	t    *testing.T
	gate record.Gate
}

func measure(t *testing.T, site proc.Site, cmd string, want results.Request) measured {
	t.Helper()
	return measureGate(t, site, config.Gate{Cmd: cmd}, want)
}

func measureGate(t *testing.T, site proc.Site, g config.Gate, want results.Request) measured {
	t.Helper()
	result, report, err := Measure(t.Context(), site, g, want)
	if err != nil || report == nil {
		t.Fatalf("%s has no report: %v\n%s", g.Cmd, err, result.Output)
	}
	for _, test := range report.Tests {
		if strings.Contains(test.Name+test.Message, site.Dir) {
			t.Errorf("%+v names the checkout", test)
		}
	}
	return measured{report, t, result}
}

// is checks the verdict, and every test and unbuilt file in any order.
func (m measured) is(passed bool, want ...string) measured {
	m.t.Helper()
	var got []string
	for _, test := range m.Tests {
		got = append(got, [...]string{"pass", "fail", "skip"}[test.Status]+" "+test.File+" "+test.Name)
	}
	for _, file := range m.Unbuilt {
		got = append(got, "unbuilt "+file)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || m.gate.Passed != passed {
		m.t.Errorf("%s: passed is %v, and (-want +got):\n%s\n%s", m.gate.Cmd, m.gate.Passed, diff, m.gate.Output)
	}
	return m
}

func (m measured) says(name string, parts ...string) {
	m.t.Helper()
	var message string
	if i := slices.IndexFunc(m.Tests, func(t results.Test) bool { return t.Name == name }); i >= 0 {
		message = m.Tests[i].Message
	}
	for _, part := range parts {
		if !strings.Contains(message, part) {
			m.t.Errorf("the message of %s lacks %q: %q", name, part, message)
		}
	}
}

func (m measured) covers(file string, want results.FileCoverage) {
	m.t.Helper()
	if diff := cmp.Diff(want, m.Coverage[file], cmpopts.EquateEmpty()); diff != "" {
		m.t.Errorf("%s: coverage of %s among %v (-want +got):\n%s", m.gate.Cmd, file, slices.Sorted(maps.Keys(m.Coverage)), diff)
	}
}

var (
	everything   = results.Request{}
	withCoverage = results.Request{Coverage: true}
)

func only(files ...string) results.Request { return results.Request{Only: files} }

func TestMeasureInTheSandbox(t *testing.T) {
	site := projectWith(t, files{"a.test.js": nodeTestHead + "test('a', () => {});"}, "node")
	if err := sandbox.Available(); err != nil {
		testenv.Skip(t, err.Error())
	}
	layout := sandbox.Layout{Checkout: site.Dir, Temp: site.Temp, Home: t.TempDir(), Cache: t.TempDir()}
	var err error
	if site.Sandbox, site.Env, err = (sandbox.Profile{Enabled: true, Environ: site.Env}).Prepare(layout); err != nil {
		t.Fatal(err)
	}
	measure(t, site, "NODE_OPTIONS= node --test", withCoverage).is(true, "pass a.test.js a")
}

func TestMeasureHasNoReportForOtherCommands(t *testing.T) {
	site := projectWith(t, nil)
	result, report, err := Measure(t.Context(), site, config.Gate{Cmd: "echo '--- PASS: TestA (0.00s)'; exit 3"}, withCoverage)
	if err != nil || report != nil || result.ExitCode != 3 {
		t.Errorf("got %+v, %+v, %v", result, report, err)
	}
	if left, _ := os.ReadDir(site.Temp); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
