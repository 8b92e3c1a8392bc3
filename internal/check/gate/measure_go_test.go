package gate

import (
	"strings"
	"testing"

	"ralph/internal/check/results"
	"ralph/internal/config"
)

const (
	goMod  = "module example.com/m\n\ngo 1.22\n"
	goCalc = `package m

func Abs(n int) int {
	if n < 0 {
		// The sign goes.
		return -n
	}
	return n
}

func Twice(n int) int {
	return 2 * n
}
`
)

func goTests(pkg, body string) string {
	return "package " + pkg + "\n\nimport \"testing\"\n\n" + body + "\n"
}

func TestMeasureGo(t *testing.T) {
	site := projectWith(t, files{
		"go.mod": goMod, "calc.go": goCalc, "Makefile": "test:\n\tgo test $$(go list -e ./...)\n",
		"calc_test.go": goTests("m", `func TestTable(t *testing.T) {
	t.Run("good one", func(t *testing.T) { t.Parallel(); t.Log("chatter") })
	t.Run("bad", func(t *testing.T) { t.Parallel(); t.Errorf("got %d, want %d", Abs(-2), 3) })
}
func TestSkip(t *testing.T) { println("--- PASS: TestPrinted (0.00s)"); t.Skip() }`),
		"other_test.go":         goTests("m", "func TestOther(t *testing.T) {}"),
		"broken/broken_test.go": goTests("broken", "func TestBroken(t *testing.T) { missing() }"),
		"panics/a_test.go":      goTests("panics", `func TestPanics(t *testing.T) { t.Run("sub", func(*testing.T) { panic("boom") }) }`),
		"panics/b_test.go":      goTests("panics", "func TestNeverReached(t *testing.T) {}"),
	}, "go", "make")
	all := []string{
		"pass calc_test.go TestTable/good_one", "fail calc_test.go TestTable/bad", "skip calc_test.go TestSkip", "pass other_test.go TestOther",
		"unbuilt broken/broken_test.go", "fail panics/a_test.go TestPanics/sub", "unbuilt panics/b_test.go",
	}
	m := measure(t, site, "make test", everything).is(false, all...)
	m.says("TestTable/bad", "got 2, want 3")
	m.says("TestPanics/sub", "boom")
	if out := m.gate.Output; strings.Contains(out, "=== ") || strings.Contains(out, "chatter") || !strings.Contains(out, "got 2, want 3") {
		t.Errorf("the output is not that of a plain run:\n%s", out)
	}
	measure(t, site, "go test -json ./...", everything).is(false, all...)
	for range 2 {
		measure(t, site, "go test -v -timeout 1m -tags a,b ./...", only("other_test.go")).is(true, "pass other_test.go TestOther")
	}
}

func TestMeasureGoKeepsVetsVerdict(t *testing.T) {
	site := projectWith(t, files{"go.mod": goMod, "a.go": "package m\n\nfunc F(n int) { n = n }\n"}, "go")
	result, report, err := Measure(t.Context(), site, config.Gate{Cmd: "go vet ./..."}, withCoverage)
	if err != nil || result.Passed || report != nil || !strings.Contains(result.Output, "self-assignment") {
		t.Errorf("got %+v, %+v, %v", result, report, err)
	}
}

func TestMeasureGoNoticesAnExitBeforeTheTests(t *testing.T) {
	site := projectWith(t, files{
		"sub/go.mod": goMod, "sub/a.go": "package m\n\nimport \"os\"\n\nfunc init() { os.Exit(0) }\n",
		"sub/a_test.go": goTests("m", "func TestA(t *testing.T) { t.Fail() }"),
	}, "go")
	measure(t, site, "go -C sub test", everything).is(true, "unbuilt sub/a_test.go")
}

func TestMeasureGoCoverage(t *testing.T) {
	site := projectWith(t, files{
		"go.mod": goMod, "calc.go": goCalc,
		"calc_test.go":      goTests("m", "func TestAbs(t *testing.T) { Abs(1) }"),
		"use/use_test.go":   "package use\n\nimport (\n\t\"testing\"\n\n\t\"example.com/m\"\n)\n\nfunc TestUse(t *testing.T) { m.Twice(1) }\n",
		"none/none_test.go": goTests("none", "func TestNone(t *testing.T) {}"),
	}, "go")
	measure(t, site, "go test ./...", withCoverage).
		covers("calc.go", results.FileCoverage{Run: []int{4, 8, 12}, NotRun: []int{6}, TestFiles: []string{"calc_test.go", "use/use_test.go"}})

	// The command's own profile counts each package's tests for that package alone.
	measure(t, site, "go test -coverprofile=c.out . ./use", withCoverage).covers("calc.go", results.FileCoverage{Run: []int{4, 8}})
	if !strings.Contains(read(t, site, "c.out"), "calc.go") {
		t.Error("the command's own profile is gone")
	}
}

func TestMeasureGoDoubtsCoverageWhenATestStartsItself(t *testing.T) {
	site := projectWith(t, files{"go.mod": goMod, "calc.go": goCalc, "calc_test.go": `package m

import ("os"; "os/exec"; "testing")

func TestChild(t *testing.T) {
	if os.Getenv("CHILD") != "" { os.Exit(Twice(1)) }
	child := exec.Command(os.Args[0])
	child.Env = []string{"CHILD=1"}
	if child.Run() == nil || Abs(1) != 1 { t.Fail() }
}`}, "go")
	measure(t, site, "go test", withCoverage).is(true, "pass calc_test.go TestChild").covers("calc.go", results.FileCoverage{Run: []int{4, 8}})
}

func TestMeasureGoIgnoresARunnerThatATestStarts(t *testing.T) {
	site := projectWith(t, files{
		"go.mod": goMod, "testdata/in/in_test.go": goTests("in", "func TestInner(t *testing.T) { t.Fail() }"),
		"a_test.go": `package m

import ("os"; "os/exec"; "testing")

func TestOuter(t *testing.T) {
	inner := exec.Command("go", "test", "-v", "./testdata/in")
	inner.Stdout = os.Stdout
	if inner.Run() == nil { t.Fail() }
}`}, "go")
	measure(t, site, "go test", withCoverage).is(true, "pass a_test.go TestOuter")
}
