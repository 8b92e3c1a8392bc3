package gate

import (
	"os"
	"path/filepath"
	"testing"

	"ralph/internal/check/results"
	"ralph/internal/proc"
	"ralph/internal/test/testenv"
)

// npmProject returns a project whose node_modules are those that hold an installed runner.
func npmProject(t *testing.T, runner string, content files) proc.Site {
	t.Helper()
	site := projectWith(t, content, "node", "npm")
	modules := filepath.Dir(filepath.Dir(testenv.Program(t, runner)))
	if filepath.Base(modules) != "node_modules" {
		testenv.Skip(t, runner+" is not in a node_modules/.bin on PATH")
	}
	if err := os.Symlink(modules, filepath.Join(site.Dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return site
}

func TestMeasureMocha(t *testing.T) {
	site := npmProject(t, "mocha", files{
		"package.json": `{"scripts": {"test": "mocha --reporter dot"}}`, "calc.js": jsCalc,
		"test/a.js": `describe('abs', () => {
  it('wrong', () => require('assert').equal(require('../calc').abs(1), 3, 'differs'));
  it('later');
});
describe('store', () => { before(() => { throw new Error('no database'); }); it('queries', () => {}); });`,
		"test/b.js":     "it('has the setup', () => require('assert')(global.ready));",
		"test/setup.js": "before(() => { global.ready = true; });",
	})
	a := []string{"fail test/a.js abs > wrong", "skip test/a.js abs > later", "fail test/a.js store > queries"}
	m := measure(t, site, "npm test", withCoverage).is(false, append(a, "pass test/b.js has the setup")...)
	m.says("abs > wrong", "expected: 3", "actual: 1")
	m.says("store > queries", "no database")
	m.covers("calc.js", results.FileCoverage{Run: []int{1, 2, 6, 11}, NotRun: []int{4, 8, 9}})
	measure(t, site, "mocha", only("test/b.js")).is(true, "pass test/b.js has the setup")
	measure(t, site, "mocha --parallel --jobs 2", only("test/a.js")).is(false, a...)

	write(t, site, files{"test/b.js": "process.exit(0);"})
	measure(t, site, "mocha test/b.js", everything).is(true, "unbuilt test/b.js")
}

func TestMeasureJest(t *testing.T) {
	site := npmProject(t, "jest", files{
		"package.json": `{"scripts": {"test": "NODE_OPTIONS=--no-warnings jest"},
"jest": {"reporters": ["./own.js"], "transform": {}, "coverageThreshold": {"global": {"lines": 100}}}}`,
		"own.js": "module.exports = class { onRunComplete() { require('fs').writeFileSync('own.txt', 'ran'); } };", "calc.js": jsCalc,
		"a.test.js":      "describe('abs', () => { it('wrong', () => expect(require('./calc').abs(1)).toBe(3)); it.todo('later'); });",
		"b.test.js":      "test('b', () => { require('./calc').abs(1); });",
		"broken.test.js": "require('./missing');",
	})
	measure(t, site, "npm test", everything).
		is(false, "fail a.test.js abs > wrong", "skip a.test.js abs > later", "pass b.test.js b", "unbuilt broken.test.js").
		says("abs > wrong", "Expected: 3", "Received: 1")
	if read(t, site, "own.txt") != "ran" {
		t.Error("the project's own reporter did not run")
	}
	measure(t, site, "jest", results.Request{Coverage: true, Only: []string{"b.test.js"}}).is(true, "pass b.test.js b").
		covers("calc.js", results.FileCoverage{Run: []int{1, 2, 6, 11}, NotRun: []int{4, 8, 9}})
	if exists(site.Dir, "coverage") {
		t.Error("coverage was written into the project")
	}
}

func TestMeasureVitest(t *testing.T) {
	const head = "import { describe, it, expect } from 'vitest'; import { abs } from './calc';\n"
	site := npmProject(t, "vitest", files{
		"package.json":      `{"type": "module"}`,
		"vitest.config.mjs": "export default { cacheDir: '.cache', test: { reporters: [['junit', { outputFile: 'own.xml' }]], coverage: { thresholds: { lines: 100 } } } };",
		"calc.ts":           "type N = number;\nexport function abs(n: N): N {\n  if (n < 0) {\n    // The sign goes.\n    return -n;\n  }\n  return n;\n}\n",
		"a.test.ts":         head + "describe('abs', () => { it('wrong', () => expect(abs(1)).toBe(3)); it.skip('later', () => {}); });",
		"b.test.ts":         head + "it('b', () => { abs(1); });",
		"exits.test.ts":     head + "process.exit(0); it('never', () => {});",
	})
	measure(t, site, "vitest run", everything).
		is(false, "fail a.test.ts abs > wrong", "skip a.test.ts abs > later", "pass b.test.ts b", "unbuilt exits.test.ts").
		says("abs > wrong", "expected: 3", "actual: 1")
	if read(t, site, "own.xml") == "" {
		t.Error("the project's own reporter did not run")
	}
	measure(t, site, "vitest run", results.Request{Coverage: true, Only: []string{"b.test.ts"}}).is(true, "pass b.test.ts b").
		covers("calc.ts", results.FileCoverage{Run: []int{2, 3, 7}, NotRun: []int{5}})
	if exists(site.Dir, "coverage") {
		t.Error("coverage was written into the project")
	}
}
