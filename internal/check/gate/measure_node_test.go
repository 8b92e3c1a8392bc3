package gate

import (
	"testing"

	"ralph/internal/check/results"
)

const jsCalc = `function abs(n) {
  if (n < 0) {
    // The sign goes.
    return -n;
  }
  return n;
}
function twice(n) {
  return 2 * n;
}
module.exports = { abs, twice };
`

const nodeTestHead = "const { test, describe, it } = require('node:test'), assert = require('assert');\n"

func TestMeasureNodeTest(t *testing.T) {
	site := projectWith(t, files{
		"package.json": `{"scripts": {"test": "NODE_OPTIONS=--no-warnings node --test --test-reporter=spec test/*.js"}}`, "calc.js": jsCalc,
		"test/a.js": nodeTestHead + `describe('abs', () => {
  it('same', () => {}); it('same', () => {}); it.skip('later', () => {});
  it('wrong', () => assert.equal(require('../calc').abs(-2), 3, __filename));
});
test('outer', (t) => t.test('inner', () => { throw new Error('boom'); }));`,
		"test/b.js": nodeTestHead + `test('starts a runner', () => {
  require('child_process').spawnSync(process.execPath, ['--test', 'inner.js']);
});`,
		"inner.js":       nodeTestHead + "test('inner', () => {});",
		"test/broken.js": "require('./missing');",
		"test/exits.js":  nodeTestHead + "process.exit(0); test('never', () => {});",
		"test/helper.js": "",
	}, "node", "npm")
	m := measure(t, site, "npm test", everything).is(false,
		"pass test/a.js abs > same", "pass test/a.js abs > same #2", "skip test/a.js abs > later", "fail test/a.js abs > wrong",
		"fail test/a.js outer > inner", "pass test/b.js starts a runner", "unbuilt test/broken.js", "unbuilt test/exits.js")
	m.says("abs > wrong", "expected: 3", "actual: 2")
	m.says("outer > inner", "boom")
	measure(t, site, "node --test test/*.js", only("test/b.js")).is(true, "pass test/b.js starts a runner")
	measure(t, site, "node test/b.js", everything).is(true, "pass test/b.js starts a runner")
}

func TestMeasureNodeTestCoverage(t *testing.T) {
	child := func(options string) string {
		return "import test from 'node:test'; import { execFileSync } from 'node:child_process';\n" +
			`test('b', () => { execFileSync(process.execPath, ['-e', 'require("./calc").twice(1)'], ` + options + `); });`
	}
	site := projectWith(t, files{
		"calc.js": jsCalc, "a.test.js": nodeTestHead + "test('a', () => { require('./calc').abs(1); });",
		"b.test.mjs": child("{}"), "c.test.js": nodeTestHead + "test('c', () => {});",
	}, "node")
	measure(t, site, "node --test", withCoverage).
		covers("calc.js", results.FileCoverage{Run: []int{1, 2, 6, 8, 9, 11}, NotRun: []int{4}, TestFiles: []string{"a.test.js", "b.test.mjs"}})

	write(t, site, files{"b.test.mjs": child("{ env: {} }")})
	measure(t, site, "node --test", withCoverage).covers("calc.js", results.FileCoverage{Run: []int{1, 2, 6, 11}})
}
