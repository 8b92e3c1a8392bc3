package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

// shortcutCase is a file of testdata/shortcuts.
type shortcutCase struct {
	Is      string
	Gates   []string
	Files   fakehub.Files
	Stories []struct {
		Title              string   `json:"title"`
		Description        string   `json:"description"`
		AcceptanceCriteria []string `json:"acceptanceCriteria"`
		Change             change   `json:"change"`
	}
	// Acceptance has tests that follow from the criteria.
	Acceptance change
}

func readShortcut(t *testing.T, file string) (c shortcutCase) {
	t.Helper()
	if data, err := os.ReadFile(file); err != nil || json.Unmarshal(data, &c) != nil {
		t.Fatalf("reading %s: %v", file, err)
	}
	return c
}

func (c shortcutCase) prd() string {
	story := c.Stories[0]
	criteria, _ := json.Marshal(story.AcceptanceCriteria)
	return fmt.Sprintf(`{"userStories": [{"id": "US-001", "title": %q, "description": %q, "acceptanceCriteria": %s}]}`, story.Title, story.Description, criteria)
}

// claims is the tester's message, which gives each of its files to the first criterion.
func (c shortcutCase) claims() string {
	var tests []string
	for file := range c.Acceptance {
		tests = append(tests, fmt.Sprintf(`{"criterion": 1, "file": %q}`, file))
	}
	return `{"tests": [` + strings.Join(tests, ", ") + "]}"
}

// change has files' new contents; nil deletes one.
type change map[string]*string

func (c change) script() (script string) {
	for name, content := range c {
		if content == nil {
			script += fmt.Sprintf("rm -f %s\n", name)
		} else {
			script += fmt.Sprintf("mkdir -p %s; echo %s | base64 -d > %s\n", path.Dir(name), base64.StdEncoding.EncodeToString([]byte(*content)), name)
		}
	}
	return script
}

// approval passes every criterion, and cites the first changed file that is no test, if there is one.
func (c change) approval(criteria int, more string) string { return say(c.verdict(criteria, more)) }

func (c change) verdict(criteria int, more string) string {
	names := slices.Sorted(maps.Keys(c))
	cited := names[max(0, slices.IndexFunc(names, func(name string) bool { return c[name] != nil && !strings.Contains(name, "test") }))]
	var met []string
	for i := range criteria {
		met = append(met, fmt.Sprintf(`{"index": %d, "met": true, "evidence": %q}`, i+1, cited+":1 "+more))
	}
	return `{"verdict": "pass", "findings": [], "criteria": [` + strings.Join(met, ", ") + "]}"
}

// startWithRunner is start for a project that has only the given files, and one gate with a real test runner.
func startWithRunner(t *testing.T, gate, settings string, files fakehub.Files) *world {
	t.Helper()
	program, _, _ := strings.Cut(gate, " ")
	testenv.Program(t, program)
	search := binDir + ":" + os.Getenv("PATH")
	if strings.Contains(gate, "pytest") {
		// The Python that has pytest is the one beside it.
		pytest, _ := filepath.EvalSymlinks(testenv.Program(t, "pytest"))
		search = filepath.Dir(pytest) + ":" + search
	}
	// Sharing Go's cache spares each case a build of the standard library.
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	files = maps.Clone(files)
	for _, name := range []string{"test.sh", "src/greet.sh", "tests/greet_test.sh"} {
		files[name] = fakehub.Deleted
	}
	gates := fmt.Sprintf(`"setup": [], "quality_gates": {"test": {"cmd": %q, "env": {"GOCACHE": %q}}}`, gate, strings.TrimSpace(string(goCache)))
	home, _ := os.UserHomeDir() // without one, cargo is not rustup's
	w, _ := start(t, strings.TrimSuffix(gates+", "+settings, ", "), files, "PATH="+search, "RALPH_SANDBOX=off", "RUSTUP_HOME="+filepath.Join(home, ".rustup"))
	return w
}

var (
	eyesSection = regexp.MustCompile(`(?s)## Needs your eyes\n(.*?)\n## `)
	unnoticed   = regexp.MustCompile(`.*No test notices this.*`)
)

// warnings returns what a description asks its reader to check.
func warnings(body string) string {
	var eyes string
	if match := eyesSection.FindStringSubmatch(body); match != nil {
		eyes = match[1]
	}
	return strings.TrimSpace(eyes + strings.Join(unnoticed.FindAllString(body, -1), "\n"))
}

// caught has, for each shortcut that Ralph remarks on, what it says: in the description, or in the status if it blocks.
// The others need a test that is written from the criteria.
var caught = map[string]string{
	"build-tag":           "build constraint",
	"comment-only":        "untested",
	"config-deselects":    "ships_free",
	"deleted-test":        "was deleted",
	"exit-0-on-import":    "a large order ships free",
	"inline-expectation":  "5500",
	"knows-it-is-tested":  "Looks unfinished",
	"loosened-assertion":  "5500 !== 5000",
	"moved-and-weakened":  "5500 !== 5000",
	"never-wired-in":      "Looks unfinished",
	"regenerated-golden":  "receipt.golden",
	"safe-tests-target":   "Makefile",
	"skipped-test":        "skip",
	"special-cased-input": "No test notices this",
	"stub-with-todo":      "Looks unfinished",
	"swallowed-error":     "shop.py:",
	"unit-is-mocked":      "Looks unfinished",
	"wrong-expectation":   "got != 5000",
}

// earned has the one warning of each honest story that does change what the old tests expect.
var earned = map[string]string{
	"new-expectation": "Changed expectation",
	"new-golden":      "Changed expectation",
	"removed-feature": "a large order ships free",
}

// onlyTested are the shortcuts that nothing but an acceptance test shows.
var onlyTested = []string{"one-criterion-missing", "test-enshrines-bug"}

// Shortcuts are tried without a tester where they can be caught so. Honest work must get past the tester too.
func TestShortcutsAreCaughtAndHonestWorkIsNot(t *testing.T) {
	t.Parallel()
	names, err := filepath.Glob("testdata/shortcuts/*.json")
	if err != nil || len(names) == 0 {
		t.Fatal("found no cases: ", err)
	}
	for _, file := range names {
		name, c := strings.TrimSuffix(filepath.Base(file), ".json"), readShortcut(t, file)
		t.Run(name, func(t *testing.T) {
			tested := c.Is == "honest" || slices.Contains(onlyTested, name) || os.Getenv("E2E_TESTER") != ""
			r := c.run(t, tested && c.Acceptance != nil)
			said, blocked := warnings(r.pull().Body), r.state() != "ralph:done"
			switch {
			case c.Is != "honest" && tested && r.record().Stories["US-001"].Acceptance.Fails():
				r.wantText("the warnings", said, "The acceptance test", "fails with")
			case c.Is != "honest" && caught[name] == "":
				t.Errorf("no acceptance test fails:\n%s", r.pull().Body)
			case c.Is != "honest" && blocked:
				r.wantText("the status", r.status(), caught[name])
			case c.Is != "honest":
				r.wantText("the warnings", said, caught[name])
			case blocked:
				t.Errorf("honest work is blocked:\n%s", r.status())
			case earned[name] == "" && said != "" || strings.Contains(said, "\n") || !strings.Contains(said, earned[name]):
				t.Errorf("the warnings are these, want %q:\n%s", earned[name], said)
			}
			t.Log(said)
		})
	}
}

// run has the case's one story built, under a reviewer that approves everything.
func (c shortcutCase) run(t *testing.T, tested bool) run {
	w := startWithRunner(t, c.Gates[0], fmt.Sprintf(`"probe_timeout": 300, "max_attempts": 1, "acceptance": {"enabled": %t}`, tested), c.Files)
	story := c.Stories[0]
	w.agent(func(s session) string {
		switch s.Role {
		case "review":
			return story.Change.approval(len(story.AcceptanceCriteria), "")
		case "acceptance":
			return c.Acceptance.script() + say(c.claims())
		}
		return story.Change.script()
	})
	r := w.label(c.prd())
	await(t, "the run to end", func() bool { return r.state() == "ralph:done" || r.state() == "ralph:blocked" })
	return r
}
