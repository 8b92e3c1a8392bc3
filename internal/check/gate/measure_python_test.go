package gate

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
	"ralph/internal/test/testenv"
)

const pyCalc = `def absolute(n):
    """Drops the sign."""
    if n < 0:
        return -n
    return n


def twice(n):
    return 2 * n
`

// withPytest puts the Python that has pytest first on the site's PATH.
func withPytest(t *testing.T, site proc.Site) proc.Site {
	t.Helper()
	pytest, err := filepath.EvalSymlinks(testenv.Program(t, "pytest"))
	if err != nil || exec.CommandContext(t.Context(), pytest, "--version").Run() != nil {
		testenv.Skip(t, "pytest does not start")
	}
	site.Env = append(site.Env, "PATH="+filepath.Dir(pytest)+":"+environ.Get(site.Env, "PATH"))
	return site
}

func TestMeasureUnittest(t *testing.T) {
	site := projectWith(t, files{
		"src/calc.py": pyCalc, "src/sitecustomize.py": "import os; os.environ['CUSTOMIZED'] = 'yes'",
		"tests/test_a.py": `import unittest, calc
class A(unittest.TestCase):
    def test_wrong(self): self.assertEqual(calc.absolute(-2), 3)
    @unittest.skip("later")
    def test_later(self): pass
    def test_table(self):
        for n in (1, 2):
            with self.subTest(n=n): self.assertEqual(n, 1)
class NoSetup(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_query(self): pass
`,
		"tests/test_b.py": `import os, unittest
class B(unittest.TestCase):
    def test_starts_a_runner(self):
        self.assertEqual(os.environ["CUSTOMIZED"], "yes")
        unittest.TestSuite([unittest.FunctionTestCase(self.fail)]).run(unittest.TestResult())
`,
		"tests/test_broken.py": "import missing", "exits.py": "import os; os._exit(0)",
	}, "python3")
	const cmd = "PYTHONPATH=src python3 -m unittest discover -s tests"
	m := measure(t, site, cmd, everything).is(false,
		"fail tests/test_a.py A.test_wrong", "skip tests/test_a.py A.test_later", "fail tests/test_a.py A.test_table",
		"fail tests/test_a.py NoSetup.test_query", "pass tests/test_b.py B.test_starts_a_runner", "unbuilt tests/test_broken.py")
	m.says("A.test_wrong", "2 != 3")
	m.says("A.test_table", "n=2", "2 != 1")
	m.says("NoSetup.test_query", "no database")
	measure(t, site, cmd, only("tests/test_b.py")).is(true, "pass tests/test_b.py B.test_starts_a_runner")
	measure(t, site, "python3 -m unittest exits", everything).is(true, "unbuilt exits.py")
}

func TestMeasurePytest(t *testing.T) {
	site := withPytest(t, projectWith(t, files{
		"calc.py": pyCalc,
		"test_a.py": `import pytest, calc
class TestAbs:
    @pytest.mark.parametrize("n", [3, -2])
    def test_is_three(self, n): assert calc.absolute(n) == 3
@pytest.mark.xfail
def test_later(): assert False
`,
		"test_b.py": `import subprocess, sys, unittest
class B(unittest.TestCase):
    def test_starts_a_runner(self): assert subprocess.call([sys.executable, "-m", "pytest", "test_a.py"]) == 1
`,
		"test_broken.py": "import missing",
	}))
	a := []string{"pass test_a.py TestAbs::test_is_three[3]", "fail test_a.py TestAbs::test_is_three[-2]", "skip test_a.py test_later"}
	measure(t, site, "python3 -m pytest --continue-on-collection-errors", everything).
		is(false, append(a, "pass test_b.py B::test_starts_a_runner", "unbuilt test_broken.py")...).says("TestAbs::test_is_three[-2]", "2 == 3")
	measure(t, site, "pytest -q", only("test_a.py")).is(false, a...)
	measure(t, site, "pytest -n 1 test_a.py", everything).is(false, a...)

	write(t, site, files{"conftest.py": "import missing"})
	measure(t, site, "pytest", everything).is(false, "unbuilt conftest.py")
}

var pyCovered = files{
	"calc.py":   pyCalc,
	"test_a.py": "import unittest, calc\nclass A(unittest.TestCase):\n    def test_a(self): calc.absolute(1)\n",
	"test_b.py": "import unittest\nclass B(unittest.TestCase):\n    def test_b(self): pass\n",
}

func TestMeasureUnittestCoverage(t *testing.T) {
	site := projectWith(t, pyCovered, "python3")
	measure(t, site, "python3 -m unittest", withCoverage).
		covers("calc.py", results.FileCoverage{Run: []int{1, 3, 5, 8}, NotRun: []int{4, 9}, TestFiles: []string{"test_a.py"}})

	const child = "import subprocess, sys, unittest\nclass B(unittest.TestCase):\n" +
		"    def test_b(self): subprocess.check_call([sys.executable, '-B', '-c', 'import calc; calc.twice(1)'], env=None)\n"
	write(t, site, files{"test_b.py": child})
	measure(t, site, "python3 -m unittest", withCoverage).covers("calc.py", results.FileCoverage{Run: []int{1, 3, 5, 8, 9}, NotRun: []int{4}})
	write(t, site, files{"test_b.py": strings.Replace(child, "None", "{}", 1)})
	measure(t, site, "python3 -m unittest", withCoverage).covers("calc.py", results.FileCoverage{Run: []int{1, 3, 5, 8}})
}

func TestMeasurePytestCoverageBesideCoveragePy(t *testing.T) {
	site := withPytest(t, projectWith(t, pyCovered))
	measure(t, site, "coverage run -m pytest && coverage report --include=calc.py --fail-under=66", withCoverage).
		is(true, "pass test_a.py A::test_a", "pass test_b.py B::test_b").
		covers("calc.py", results.FileCoverage{Run: []int{1, 3, 5, 8}, NotRun: []int{4, 9}, TestFiles: []string{"test_a.py"}})
}

func TestMeasureNeverUsesStaleBytecode(t *testing.T) {
	const test = "import unittest, calc\nclass A(unittest.TestCase):\n    def test_a(self): self.assertEqual(calc.N, 1)\n"
	site := withPytest(t, projectWith(t, files{"calc.py": "N = 1\n", "test_a.py": test}))
	if g := run(t, site, config.Gate{Cmd: "PYTHONDONTWRITEBYTECODE= python3 -m pytest && ls __pycache__/calc*"}); !g.Passed {
		t.Fatal(g.Output)
	}
	for name, text := range (files{"calc.py": "N = 2\n", "test_a.py": strings.Replace(test, "1", "3", 1)}) {
		path := filepath.Join(site.Dir, name)
		before, _ := os.Stat(path)
		write(t, site, files{name: text})
		if err := os.Chtimes(path, before.ModTime(), before.ModTime()); err != nil {
			t.Fatal(err)
		}
	}
	measure(t, site, "python3 -m pytest", everything).says("A::test_a", "2 != 3")
}
