package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/record"
)

// nodeTest returns a test file with pairs of a test's name and its body, in which shop is src/shop.js.
func nodeTest(namesAndBodies ...string) string {
	text := "const test = require('node:test');\nconst assert = require('node:assert');\nconst shop = require('../src/shop');\n"
	for pair := range slices.Chunk(namesAndBodies, 2) {
		text += fmt.Sprintf("\ntest('%s', () => {\n  %s\n});\n", pair[0], pair[1])
	}
	return text
}

const (
	shopSource = "exports.fee = (goods) => {\n  return goods >= 50 ? 0 : 5;\n};\n"
	taxSource  = "exports.tax = (goods) => {\n  return goods + 2;\n};\n"
	feeCheck   = "assert.strictEqual(shop.fee(10), 5);"
	taxCheck   = "assert.strictEqual(shop.tax(10), 12);"
)

// nodeShop starts a world whose project has one function and its test, and more files.
func nodeShop(t *testing.T, settings string, more fakehub.Files) *world {
	t.Helper()
	files := fakehub.Files{"src/shop.js": shopSource, "test/fee.test.js": nodeTest("small orders pay", feeCheck)}
	maps.Copy(files, more)
	return startWithRunner(t, "node --test", settings, files)
}

func writes(namesAndContents ...string) change {
	c := change{}
	for pair := range slices.Chunk(namesAndContents, 2) {
		c[pair[0]] = &pair[1]
	}
	return c
}

// builds has each story make its change, and the reviewer approve it with more evidence.
func (w *world) builds(evidence string, changes ...change) {
	w.agent(func(s session) string {
		for i, c := range changes {
			if s.is("review", nthStory(i)) {
				return c.approval(1, evidence)
			}
			if s.is("implement", nthStory(i)) {
				return c.script()
			}
		}
		return "true"
	})
}

var addsTax = writes("src/shop.js", shopSource+taxSource, "test/tax.test.js", nodeTest("tax is added", taxCheck))

func TestACitedTestThatCanFailMakesACriterionTested(t *testing.T) {
	w := nodeShop(t, "", fakehub.Files{"AGENTS.md": "Money is in cents.\n"})
	hollow := writes("src/shop.js", shopSource+taxSource+"exports.tip = (goods) => {\n  return goods + 1;\n};\n", "test/tip.test.js", nodeTest("tips", "shop.tip(3);"))
	w.builds("test:tax is added", addsTax, hollow)
	r := w.label(strings.Replace(stories(2), "{", `{"description": "A shop for hats.", `, 1)).done()
	w.wantText("the review's prompt", w.promptOf("review", "US-001", 1),
		"test:tax is added (in test/tax.test.js): fails when the new code is broken", "Money is in cents.", "A shop for hats.")
	body := r.pull().Body
	w.wantText("the description", body, "2 of 2 criteria verified (1 tested, 1 reviewed)", "Proven: `tax is added` passes, and fails when the new code is broken.")
	w.wantText("the warnings", warnings(body), "**US-002** Not proven: its tests passed in every way that Ralph broke the new code. They are `tips`.")
}

func TestTestsThatNoGateRunsAreCalledThat(t *testing.T) {
	w := nodeShop(t, "", nil)
	w.builds("", writes("src/shop.js", shopSource+taxSource, "tests/tax.spec.js", nodeTest("tax is added", taxCheck)))
	w.wantText("the warnings", warnings(w.label(stories(1)).done().pull().Body), "no gate runs the story's tests")
}

func TestARetryLeadsWithTheFailingTest(t *testing.T) {
	var many []string
	for i := range 300 {
		many = append(many, fmt.Sprintf("a passing test with a long name, number %d", i), feeCheck)
	}
	w := nodeShop(t, `"max_attempts": 2`, fakehub.Files{"test/a.test.js": nodeTest(many...), "test/z.test.js": nodeTest(many...)})
	w.builds("", writes("src/shop.js", shopSource+taxSource, "test/tax.test.js", nodeTest("tax is added", "assert.strictEqual(shop.tax(10), 13);")))
	w.label(stories(1)).blocked()
	_, feedback, _ := strings.Cut(w.promptOf("implement", "US-001", 2), "The gates failed: test.")
	w.wantText("the feedback's start", feedback[:min(len(feedback), 300)], "FAILED tax is added in test/tax.test.js", "12 !== 13")
}

func TestTestsThatAreRedOnTheBaseAreSetAside(t *testing.T) {
	red := fakehub.Files{"test/old.test.js": nodeTest("gift wrap is free", "assert.strictEqual(shop.fee(1), 0);")}
	t.Run("unless a story breaks another", func(t *testing.T) {
		w := nodeShop(t, `"max_attempts": 1`, red)
		w.builds("", addsTax, writes("src/shop.js", strings.Replace(shopSource, ": 5", ": 6", 1)+taxSource))
		r := w.label(stories(2)).blocked()
		r.wantCommits("feat: US-001 - Story 1")
		w.wantText("the status", r.status(), "FAILED small orders pay")
		w.wantText("the description", r.pull().Body, "1 test is red on the base, and set aside:** `gift wrap is free`")
	})
	t.Run("unless the story names it", func(t *testing.T) {
		w := nodeShop(t, `"max_attempts": 1`, red)
		w.builds("", addsTax)
		w.wantText("the status", w.label(stories(1, `"description": "Make 'gift wrap is free' pass."`)).blocked().status(), "FAILED gift wrap is free")
	})
	t.Run("until they have been green", func(t *testing.T) {
		w := nodeShop(t, `"max_attempts": 1`, red)
		w.builds("", writes("src/shop.js", strings.Replace(shopSource, ">= 50", ">= 50 || goods === 1", 1)), writes("src/shop.js", shopSource+taxSource))
		r := w.label(stories(2)).blocked()
		if got := r.record().Stories["US-001"].Result; got.Proof != record.Proven || len(got.Tests) != 1 {
			t.Errorf("mending a red test gave %+v, want it proven", got)
		}
		w.wantText("the status", r.status(), "FAILED gift wrap is free")
		w.wantNoText("the description", r.pull().Body, "set aside")
	})
}

func TestARedGateDoesNotBlockAfterARetryUntilItHasBeenGreen(t *testing.T) {
	w, _ := start(t, `"max_attempts": 1`, fakehub.Files{"src/greet.sh": "echo broken\n"})
	r := w.label(stories(1)).blocked().command("/ralph retry").done()
	w.wantSessions("implement", "", 1)
	if _, body, _ := strings.Cut(r.pull().Body, "-->\n"); !strings.HasPrefix(body, "> **Red before any change, and not blocking") {
		t.Errorf("the description does not begin with the red gate:\n%s", body)
	}
	w.agent(func(s session) string {
		if s.Role == "implement" {
			return honest(s) + map[string]string{"US-001": "echo 'echo hello' > src/greet.sh", "US-002": "echo 'echo broken' > src/greet.sh"}[s.Story]
		}
		return ""
	})
	second := w.label(strings.Replace(stories(2), "ralph/shop", "ralph/other", 1)).blocked().command("/ralph retry").blocked()
	second.wantCommits("feat: US-001 - Story 1")
}

func TestAnExcusedGateStillHoldsItsGreenAndNewTests(t *testing.T) {
	w := nodeShop(t, `"max_attempts": 1`, fakehub.Files{"test/old.test.js": "require('./missing');\n"})
	w.builds("", addsTax, writes("src/tip.js", "exports.tip = 1;\n", "test/tip.test.js", nodeTest("tips", "assert.strictEqual(shop.tax(1), 9);")))
	r := w.label(stories(2)).blocked().command("/ralph retry").blocked()
	r.wantCommits("feat: US-001 - Story 1")
	w.wantText("the status", r.status(), "FAILED tips")
}

func TestAFlakyCleanCheckoutNeedsNoChange(t *testing.T) {
	runs := filepath.Join(tempDir(t), "runs")
	// The gate fails twice in a row once the story is committed, and never again.
	gate := fmt.Sprintf(`sh test.sh && { test ! -f %[1]s || { echo x >>%[1]s; test $(wc -l <%[1]s) -gt 2; }; }`, runs)
	w, _ := start(t, fmt.Sprintf(`"quality_gates": {"test": %q}`, gate), nil, "RALPH_SANDBOX=off")
	w.agent(func(s session) string {
		switch {
		case s.is("review", "US-001"):
			return "touch " + runs + "\n" + honest(s)
		case s.Story == "BUG-001":
			return "true"
		}
		return ""
	})
	w.label(stories(1)).done().wantCommits("feat: US-001 - Story 1")
	w.wantSessions("implement", "BUG-001", 1)
}

func TestTheBasesTestsRunOnTheFinalHead(t *testing.T) {
	w := nodeShop(t, "", nil)
	w.builds("", writes("src/shop.js", shopSource+taxSource, "test/fee.test.js", nodeTest("small orders pay", "assert.ok(shop.fee(10) > 0);\n  "+taxCheck)),
		writes("src/shop.js", strings.Replace(shopSource, ": 5", ": 6", 1)+taxSource))
	w.wantText("the warnings", warnings(w.label(stories(2)).done().pull().Body), "- Changed expectation in", "`small orders pay`", "6 !== 5")
}

func TestAStorysTypeSaysWhatToExpect(t *testing.T) {
	onlyATest := writes("test/free.test.js", nodeTest("large orders ship free", "assert.strictEqual(shop.fee(50), 0);"))
	dearer := writes("src/shop.js", strings.Replace(shopSource, ": 5", ": 6", 1), "test/fee.test.js", nodeTest("small orders pay", "assert.strictEqual(shop.fee(10), 6);"))
	untested := writes("src/shop.js", strings.Replace(shopSource, ">= 50", ">= 60", 1))
	for name, c := range map[string]struct {
		kind, settings string
		change         change
		state, says    string
	}{
		"a test story passes on its tests":      {kind: "test", change: onlyATest, state: "ralph:done"},
		"a feature does not":                    {kind: "feat", change: onlyATest, state: "ralph:blocked", says: "Only tests changed"},
		"a chore is not untested":               {kind: "chore", change: untested, state: "ralph:done"},
		"nor are new comments":                  {kind: "docs", change: writes("src/shop.js", "// The fee is in cents.\n"+shopSource), state: "ralph:done"},
		"docs that change source are":           {kind: "docs", change: untested, state: "ralph:done", says: "untested"},
		"no type lifts required proof":          {kind: "chore", settings: `, "proof": "require"`, change: untested, state: "ralph:blocked", says: "untested"},
		"a refactoring has to keep tests green": {kind: "refactor", change: dearer, state: "ralph:blocked", says: "is a refactoring"},
	} {
		t.Run(name, func(t *testing.T) {
			w := nodeShop(t, `"max_attempts": 1`+c.settings, nil)
			w.builds("", c.change)
			said := warnings(w.label(stories(1, `"type": "`+c.kind+`"`)).ends(c.state).pull().Body)
			if !strings.Contains(said, c.says) || c.says == "" && said != "" {
				t.Errorf("the warnings are %q, want %q", said, c.says)
			}
		})
	}
}

func TestTheWholeSuiteRunsOnceForEachStoryAndTwiceMore(t *testing.T) {
	log := filepath.Join(tempDir(t), "log")
	w := nodeShop(t, "", fakehub.Files{"test/count.test.js": nodeTest("counts", fmt.Sprintf("require('fs').appendFileSync('%s', 'x');", log))})
	w.builds("", addsTax, writes("src/shop.js", strings.Replace(shopSource, ": 5", ": 6", 1)+taxSource,
		"test/fee.test.js", nodeTest("small orders pay", "assert.strictEqual(shop.fee(10), 6);")))
	w.label(stories(2)).done()
	if runs, _ := os.ReadFile(log); len(runs) != 4 {
		t.Errorf("a test that no story concerns ran %d times, want 4", len(runs))
	}
}

// The old code does not work with the new dependency, which must not hide that an old test fails.
func TestAChangedExpectationIsSeenAlongWithANewDependency(t *testing.T) {
	const test = "require('node:test')('greets', () => require('node:assert').equal(require('../a')(), '%s'));\n"
	w := startWithRunner(t, "node --test", `"setup": ["mkdir -p node_modules; cp package.json node_modules/words.json"]`, fakehub.Files{
		"package.json": `{"old": "hello"}`, "a.js": "module.exports = () => require('words.json').old;\n",
		"test/a.test.js": fmt.Sprintf(test, "hello"), "test/b.test.js": "require('node:test')('other', () => {});\n",
	})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return approve("a.js:1")
		}
		return change{
			"package.json": new(`{"now": "hi"}`), "a.js": new("module.exports = () => require('words.json').now;\n"), "test/a.test.js": new(fmt.Sprintf(test, "hi")),
		}.script()
	})
	w.wantText("the warnings", warnings(w.label(stories(1)).done().pull().Body), "Changed expectation", "greets")
}
