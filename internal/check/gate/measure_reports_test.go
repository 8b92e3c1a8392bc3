package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/text/redact"
)

const surefireReport = `<?xml version="1.0" encoding="ISO-8859-1"?>
<testsuite name="com.example.CalcTest" time="0.05" tests="4" errors="0" skipped="1" failures="1">
  <properties><property name="java.version" value="17"/></properties>
  <testcase name="adds" classname="com.example.CalcTest" time="0.01"/>
  <testcase name="passesOnRerun" classname="com.example.CalcTest"><flakyFailure message="once"/></testcase>
  <testcase name="later" classname="com.example.CalcTest"><skipped message="disabled"/></testcase>
  <testcase name="wrong" classname="com.example.CalcTest$Abs">
    <failure message="expected: &lt;3&gt; but was: &lt;2&gt;" type="AssertionFailedError"><![CDATA[at CalcTest.java:9]]></failure>
  </testcase>
</testsuite>`

func TestMeasureSurefire(t *testing.T) {
	const source = "core/src/test/java/com/example/CalcTest.java"
	site := projectWith(t, files{
		"pom.xml": "", "core/pom.xml": "", source: "", "report": surefireReport,
		"core/target/surefire-reports/TEST-Stale.xml": `<testsuite><testcase name="stale"/></testsuite>`,
	})
	measure(t, site, "cp report core/target/surefire-reports/TEST-com.example.CalcTest.xml; false", everything).is(false,
		"pass "+source+" com.example.CalcTest.adds", "pass "+source+" com.example.CalcTest.passesOnRerun",
		"skip "+source+" com.example.CalcTest.later", "fail "+source+" com.example.CalcTest$Abs.wrong",
	).says("com.example.CalcTest$Abs.wrong", "expected: <3> but was: <2>")
	measure(t, site, `echo "[ERROR] $PWD/`+source+`:[9,5] cannot find symbol"; false`, everything).is(false, "unbuilt "+source)
}

func TestMeasureReadsTheReportsThatAGateNames(t *testing.T) {
	site := withPytest(t, projectWith(t, files{
		"api/calc.py": pyCalc, "api/tests/test_a.py": "import calc\ndef test_a(): assert calc.absolute(1) == 3\n",
	}))
	for _, format := range []string{"xml", "lcov"} {
		m := measureGate(t, site, config.Gate{
			Cmd: "coverage run -m pytest --junitxml=out/junit.xml; coverage " + format + " -o out/lines", WorkingDir: "api",
			Results: []string{"**/junit.xml"}, Coverage: []string{"api/out/lines"},
		}, withCoverage).is(true, "fail api/tests/test_a.py tests.test_a.test_a")
		m.says("tests.test_a.test_a", "1 == 3")
		m.covers("api/calc.py", results.FileCoverage{Run: []int{1, 3, 5, 8}, NotRun: []int{4, 9}})
	}
}

func TestMeasureReadsAGoProfileThatAGateNames(t *testing.T) {
	site := projectWith(t, files{"go.mod": goMod, "calc.go": goCalc, "calc_test.go": goTests("m", "func TestAbs(t *testing.T) { Abs(1) }")}, "go")
	measureGate(t, site, config.Gate{Cmd: "go test -coverprofile=c.out", Coverage: []string{"c.out"}}, withCoverage).
		is(true, "pass calc_test.go TestAbs").covers("calc.go", results.FileCoverage{Run: []int{4, 8}, NotRun: []int{6, 12}})
}

func TestMeasureDistrustsReports(t *testing.T) {
	const secret = "correct-horse-battery"
	site := projectWith(t, files{"cut": `<testsuite><testcase name="long" file="../outside"><failure message="` + secret + `">` +
		strings.Repeat("x", 1<<20) + `</failure></testcase><testcase name="cut`})
	site.Redactor = redact.New(secret)
	outside := filepath.Join(filepath.Dir(site.Dir), "outside")
	if err := os.WriteFile(outside, []byte(`<testsuite><testcase name="outside"/></testsuite>`), 0o600); err != nil {
		t.Fatal(err)
	}
	g := config.Gate{Cmd: "cp cut cut.xml; ln -s ../outside link.xml; mkfifo pipe.xml $RALPH_RESULTS/out/pipe.events", Results: []string{"*.xml"}}
	m := measureGate(t, site, g, everything).is(true, "fail  long")
	if message := m.Tests[0].Message; len(message) > 1<<10 || !strings.HasPrefix(message, redact.Mask) {
		t.Errorf("the message is %q", message)
	}
}
