package gate

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"ralph/internal/check/project"
	"ralph/internal/proc"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

// found writes the files, runs the setup that is found, and returns the result of the test gate.
func found(t *testing.T, site proc.Site, content files) record.Gate {
	t.Helper()
	write(t, site, content)
	plan := project.Detect(os.DirFS(site.Dir))
	if err := Setup(t.Context(), site, plan.SetupScripts()); err != nil {
		t.Fatalf("%#v", err)
	}
	test := plan.Gates[len(plan.Gates)-1].Gate
	if missing := Missing(site, test); missing.Reason != "" {
		t.Fatal(missing)
	}
	return run(t, site, test)
}

func expectDiagnosis(t *testing.T, g record.Gate, want string) {
	t.Helper()
	if got := diagnose(g); got != want {
		t.Fatalf("%s: %s, want %s:\n%s", g.Cmd, got, want, g.Output)
	}
}

func TestGoProject(t *testing.T) {
	t.Parallel()
	cache, err := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	site := newSite(t, nil)
	site.Env = append(site.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOPROXY=off")
	expectDiagnosis(t, found(t, site, files{"go.mod": "module sample\n"}), "assertion")
	test := "package sample\nimport \"testing\"\nfunc TestTotal(t *testing.T) { if total != 2 { t.Fatal(t.TempDir(), total) } }\n"
	expectDiagnosis(t, found(t, site, files{"total_test.go": test}), "build")
	first := found(t, site, files{"total.go": "package sample\nvar total = 1\n"})
	expectDiagnosis(t, first, "assertion")
	if second := found(t, site, nil); Fingerprint([]record.Gate{first}) != Fingerprint([]record.Gate{second}) {
		t.Errorf("the same failure has two fingerprints:\n%s\n%s", first.Output, second.Output)
	}
}

// nodeProject has only local dependencies, each of which its test loads.
func nodeProject(dependencies ...string) files {
	content := files{}
	var declared []string
	for _, name := range dependencies {
		declared = append(declared, `"`+name+`": "file:./libs/`+name+`"`)
		content["libs/"+name+"/package.json"] = `{"name": "` + name + `", "version": "1.0.0"}`
		content["libs/"+name+"/index.js"] = ""
		content["check.js"] += `require("` + name + `");`
	}
	content["package.json"] = `{"name": "sample", "scripts": {"test": "node check.js"}, "dependencies": {` + strings.Join(declared, ",") + `}}`
	return content
}

func TestNpmWritesALockFileOnlyWhenItIsStale(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "npm")
	const lock = "package-lock.json"
	site := newSite(t, nil)
	site.Env = append(site.Env, "npm_config_offline=true", "npm_config_update_notifier=false")
	expectDiagnosis(t, found(t, site, nodeProject("left")), "green")
	if read(t, site, lock) != "" {
		t.Error("setup created a lock file")
	}
	if err := Setup(t.Context(), site, []string{"npm install --package-lock-only"}); err != nil {
		t.Fatal(err)
	}
	// npm would write the new name into the lock file, given the chance.
	before := strings.ReplaceAll(read(t, site, lock), `"sample"`, `"renamed"`)
	expectDiagnosis(t, found(t, site, files{lock: before}), "green")
	if read(t, site, lock) != before {
		t.Error("setup rewrote a lock file that was good")
	}
	expectDiagnosis(t, found(t, site, nodeProject("left", "right")), "green")
	if !strings.Contains(read(t, site, lock), "libs/right") {
		t.Error("setup left the lock file stale")
	}
}

func TestPythonGatesUseTheVirtualEnvironment(t *testing.T) {
	t.Parallel()
	// A version manager's shim needs the real HOME, so the interpreter is called directly.
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "python3"), "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		t.Fatal(err)
	}
	site := newSite(t, nil)
	// Setup keeps a .venv that is there, and one without pip is quick to make.
	if err := Setup(t.Context(), site, []string{proc.Quote(strings.TrimSpace(string(out))) + " -m venv --without-pip .venv"}); err != nil {
		t.Fatal(err)
	}
	test := "import sys, unittest, total\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertTrue(sys.prefix.endswith('.venv'))\n"
	expectDiagnosis(t, found(t, site, files{"pyproject.toml": "[project]\nname = 'sample'\n", "tests/test_total.py": test}), "build")
	expectDiagnosis(t, found(t, site, files{"total.py": ""}), "green")
}
