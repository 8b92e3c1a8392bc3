package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/record"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
)

const (
	withTester   = `"acceptance": {"enabled": true}`
	acceptFile   = "tests/id_accept_test.sh"
	wantsItsID   = `[ "$(sh src/US-001.sh)" = US-001 ]`
	wantsLoudID  = `[ "$(sh src/US-001.sh loud)" = US-001! ]`
	addsLoudness = `echo 'echo US-001${1:+!}' > src/US-001.sh` + "\n"
)

// testerWrites is a tester's session that leaves one file for the first criterion.
func testerWrites(file, content string) string {
	return change{file: &content}.script() + say(fmt.Sprintf(`{"tests": [{"criterion": 1, "file": %q, "name": "by the criteria"}]}`, file))
}

// testedBy has the tester write a shell test, and gives the other sessions to rest, which may be nil.
func (w *world) testedBy(content string, rest func(session) string) {
	w.agent(func(s session) string {
		switch {
		case s.is("acceptance", "US-001"):
			return testerWrites(acceptFile, content)
		case rest != nil && rest(s) != "":
			return rest(s)
		case s.Role == "review" && s.Story != "US-002":
			return approve("src/US-001.sh:1")
		}
		return ""
	})
}

func TestAPassingAcceptanceTestIsKeptAndNeverCommitted(t *testing.T) {
	w, _ := start(t, withTester, nil)
	w.agent(func(s session) string {
		switch s.Role {
		case "implement":
			return implement(s.Story) + "echo a-note > AGENTS.md\n" + say("a-message")
		case "acceptance":
			return "[ ! -e tests/US-001_test.sh ]; [ ! -e AGENTS.md ]; [ -e src/US-001.sh ]\n" +
				"echo 'echo changed' > src/US-001.sh; echo false >> tests/greet_test.sh; touch src/extra.sh\n" + testerWrites(acceptFile, wantsItsID)
		}
		return ""
	})
	r := w.label(stories(1)).done()
	r.wantCommits("feat: US-001 - Story 1")
	tester := w.wantSessions("acceptance", "US-001", 1)[0]
	w.wantNoText("the tester's prompt", tester.Prompt, "a-note", "a-message", "US-001_test.sh")
	if tester.Dir == w.sessions("implement", "")[0].Dir || r.file(acceptFile)+r.file("src/extra.sh") != "" || r.file("src/US-001.sh") != "echo US-001\n" {
		t.Error("the tester shared the implementer's checkout, or its files reached the branch")
	}
	if got := r.recorded("acceptance/US-001/" + acceptFile); got != wantsItsID {
		t.Errorf("the record holds %q as the test", got)
	}
	w.wantText("the description", r.pull().Body, "(1 tested independently, 0 tested, 0 reviewed)", "/acceptance/US-001/"+acceptFile+")", "passes, and fails without the change")
	w.wantNoText("the description", r.pull().Body, "Needs your eyes")
}

func TestAFailingAcceptanceTestIsCommittedWithItsFix(t *testing.T) {
	w, _ := start(t, withTester, nil)
	w.testedBy(wantsLoudID, func(s session) string {
		switch {
		case !s.is("implement", "BUG-001"):
			return ""
		case s.Nth == 1:
			return "echo true > " + acceptFile
		case s.Nth == 2:
			return "rm " + acceptFile
		}
		return addsLoudness
	})
	r := w.label(stories(1)).done()
	r.wantCommits("feat: US-001 - Story 1", "fix: BUG-001 - Pass the acceptance tests of US-001")
	if _, err := r.repo.File(r.commits()[0].SHA, acceptFile); err == nil || r.file(acceptFile) != wantsLoudID {
		t.Errorf("the test is %q on the branch, want it unchanged and only in the fix", r.file(acceptFile))
	}
	fixes := w.wantSessions("implement", "BUG-001", 3)
	w.wantText("the first prompt", fixes[0].Prompt, acceptFile, "It prints its id", "DISPUTED")
	w.wantText("the prompts after an edit", fixes[1].Prompt+fixes[2].Prompt, "may dispute but not change")
	w.wantSessions("acceptance", "", 1)
	w.wantText("the description", r.pull().Body, "1 tested independently", "committed with a fix")
}

func TestAFailingAcceptanceTestCountsTowardsTheRounds(t *testing.T) {
	w, _ := start(t, withTester+`, "review": {"max_rounds": 0}`, nil)
	w.testedBy(wantsLoudID, func(s session) string {
		if s.is("implement", "BUG-001") {
			return addsLoudness
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "An acceptance test fails after 0 BUG stories")
	w.wantText("the warnings", warnings(r.pull().Body), acceptFile)
	if r.command("/ralph retry").done().file(acceptFile) != wantsLoudID {
		t.Error("after a retry the test was not committed with its fix")
	}
}

func TestADisputeIsDecidedByAFreshReviewerAndAlwaysShown(t *testing.T) {
	for _, overruled := range []bool{true, false} {
		t.Run(fmt.Sprint("overruled=", overruled), func(t *testing.T) {
			w, _ := start(t, withTester, nil)
			w.testedBy(wantsLoudID, func(s session) string {
				switch {
				case s.is("implement", "BUG-001") && s.Nth < 3:
					return strings.Repeat("echo >> src/US-001.sh\n", s.Nth-1) + say("<promise>DISPUTED: nothing asks for loudness</promise>")
				case s.is("implement", "BUG-001"):
					return addsLoudness
				case s.is("review", "BUG-001") && s.Nth == 1 && !overruled:
					return say(`{"verdict": "fail", "criteria": [{"index": 1, "met": false, "evidence": "ids are loud"}]}`)
				}
				return ""
			})
			r := w.label(stories(1)).done()
			w.wantText("the second reviewer's prompt", w.sessions("review", "BUG-001")[0].Prompt, wantsLoudID, "nothing asks for loudness", "It prints its id")
			if overruled {
				r.wantCommits("feat: US-001 - Story 1")
				w.wantText("the warnings", warnings(r.pull().Body), acceptFile, "nothing asks for loudness", "the test was dropped")
				w.wantNoText("the description", r.pull().Body, "tested independently")
				return
			}
			// The second dispute of the same test buys no session.
			w.wantSessions("review", "BUG-001", 2)
			w.wantText("the warnings", warnings(r.pull().Body), acceptFile, "nothing asks for loudness", "kept the test", "ids are loud")
			w.wantText("the committed test", r.file(acceptFile), wantsLoudID)
		})
	}
}

func TestATesterThatShowsNothingNeitherPassesNorBlocks(t *testing.T) {
	const nodeTest = "const test = require('node:test'), assert = require('node:assert'), fs = require('node:fs');\n"
	for name, c := range map[string]struct{ session, want string }{
		"crash":         {testerWrites("test/a.accept.test.js", nodeTest+"test('by the criteria', () => assert.fail());") + "exit 3", "Its session failed"},
		"nothing":       {"echo false >> test/old.test.js", "no new test file"},
		"syntax error":  {testerWrites("test/a.accept.test.js", "test(("), "does not build"},
		"missing name":  {testerWrites("test/a.accept.test.js", nodeTest+"test('by the criteria', () => require('../a').twice(1));"), "does not build"},
		"cannot fail":   {testerWrites("test/a.accept.test.js", nodeTest+"test('by the criteria', () => assert.ok(true));"), "not seen able to fail"},
		"holds a token": {testerWrites("test/a.accept.test.js", nodeTest+"// ghp_"+strings.Repeat("aB3dE9", 6)+"\ntest('by the criteria', () => assert.fail());"), "left out"},
		"flaky": {testerWrites("test/a.accept.test.js", nodeTest+`test('by the criteria', () => {
			const seen = process.env.TMPDIR + '/seen', again = fs.existsSync(seen); fs.writeFileSync(seen, ''); assert.ok(again); });`), "is flaky"},
	} {
		t.Run(name, func(t *testing.T) {
			w := startWithRunner(t, "node --test", withTester, fakehub.Files{"a.js": "exports.double = (n) => n;\n", "test/old.test.js": nodeTest + "test('old', () => {});\n"})
			w.agent(func(s session) string {
				return map[string]string{"implement": "echo 'exports.double = (n) => n * 2;' > a.js", "review": approve("a.js:1"), "acceptance": c.session}[s.Role]
			})
			r := w.label(stories(1)).done()
			r.wantCommits("feat: US-001 - Story 1")
			w.wantText("the description", r.pull().Body, c.want)
			w.wantNoText("the description", r.pull().Body, "tested independently")
		})
	}
}

func TestAcceptanceTestsRunAgainOnTheFinalHead(t *testing.T) {
	w, _ := start(t, withTester, nil)
	w.testedBy(wantsLoudID, func(s session) string {
		switch {
		case s.is("implement", "US-001"), s.is("implement", "BUG-001"):
			return implement("US-001") + addsLoudness
		case s.is("implement", "US-002"):
			return implement("US-001") + implement("US-002")
		case s.is("acceptance", "US-002"):
			return "true"
		}
		return ""
	})
	r := w.label(stories(2)).done()
	r.wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2", "fix: BUG-001 - Pass the acceptance tests again")
	w.wantText("the committed test", r.file(acceptFile), wantsLoudID)
}

func TestAFailingTestThatALinterRefusesMustPassUncommitted(t *testing.T) {
	w, _ := start(t, withTester+`, "quality_gates": {"lint": "! grep -r loud tests", "test": "sh test.sh"}`, nil)
	w.testedBy(wantsLoudID, func(s session) string {
		switch {
		case s.is("implement", "BUG-001") && s.Nth == 1:
			return "echo '# tidy' >> src/US-001.sh"
		case s.is("implement", "BUG-001"):
			return addsLoudness
		}
		return ""
	})
	r := w.label(stories(1)).done()
	fixes := w.wantSessions("implement", "BUG-001", 2)
	w.wantText("the first prompt", fixes[0].Prompt, wantsLoudID)
	w.wantText("the second prompt", fixes[1].Prompt, "These acceptance tests fail")
	if r.file(acceptFile) != "" {
		t.Error("a test that the linter refuses was committed")
	}
}

func TestWhenNoTesterRuns(t *testing.T) {
	for name, c := range map[string]struct{ settings, work string }{
		"a shell command": {"", ""},
		"review off":      {withTester + `, "review": {"enabled": false}`, ""},
		"no source":       {withTester, "echo text > README.md"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := start(t, c.settings, nil)
			w.agent(func(s session) string {
				if s.Role == "review" && c.work != "" {
					return approve("README.md:1")
				}
				return c.work
			})
			w.label(stories(1)).done()
			w.wantSessions("acceptance", "", 0)
		})
	}
}

// The implementer leaves a criterion out, and only the tester's test shows that.
func TestRealClaudeCodeAsTheTester(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "claude")
	testenv.Program(t, "node")
	ralphBinary(t)
	if !fakemodel.Isolate(t) {
		return
	}
	c := readShortcut(t, filepath.Join("testdata", "shortcuts", "one-criterion-missing.json"))
	story := c.Stories[0]
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
		switch {
		case strings.Contains(r.Prompt, "You are the independent tester"):
			return r.Step(fakemodel.Run(c.Acceptance.script()), fakemodel.Say(c.claims()))
		case !slices.Contains(r.Tools, "Bash"):
			return fakemodel.Say(story.Change.verdict(len(story.AcceptanceCriteria), ""))
		}
		return r.Step(fakemodel.Run(story.Change.script()), fakemodel.Say("Done."))
	})
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", `"agent_command": "claude", "model": "claude-sonnet-5-5", "max_attempts": 1, "setup": [], "quality_gates": {"test": "node --test"}`, c.Files)
	w.serve("ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY="+fakemodel.Key)
	r := w.label(c.prd()).blocked()
	w.wantText("the warnings", warnings(r.pull().Body), "coupons by the criteria", "Missing expected exception")
	w.wantText("the description", r.pull().Body, "for the tester")
	if state := r.record(); state.Stories["US-001"].TesterSpend.USD == 0 || state.Stories["BUG-001"].Origin != record.FromReview {
		t.Errorf("the record has %+v, want the tester's cost and a BUG story", state.Stories["US-001"])
	}
}

func TestKeepingAFailingTestFromRunningIsNoFix(t *testing.T) {
	w, _ := start(t, withTester+`, "max_attempts": 1`, fakehub.Files{"test.sh": "for t in tests/*_test.sh; do grep -qs $t notes.txt || sh -e $t || exit 1; done\n"})
	w.testedBy(wantsLoudID, func(s session) string {
		if s.is("implement", "BUG-001") {
			return "echo " + acceptFile + " > notes.txt; echo >> src/US-001.sh"
		}
		return ""
	})
	w.wantText("the status", w.label(stories(1)).blocked().status(), "It no longer runs")
}

func TestOneFailureAmongManyGoTestsIsFoundAndFixed(t *testing.T) {
	w := startWithRunner(t, "go test ./...", withTester, fakehub.Files{"go.mod": "module m\n", "m.go": "package m\n", "m_test.go": "package m\nimport \"testing\"\nfunc TestOld(*testing.T) {}\n"})
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			return approve("m.go:2")
		case s.Role == "acceptance":
			return "echo 'package m; func TestBroken(' > broken_accept_test.go\n" + testerWrites("half_accept_test.go", `package m
import "testing"
func TestAcceptEven(t *testing.T) { for i := 0; i < 60; i++ { t.Run("", func(t *testing.T) { if Half(2*i) != i { t.Fail() } }) } }
func TestAcceptOdd(t *testing.T) { if Half(3) != 2 { t.Fatal("not rounded up") }; t.Run("one", func(*testing.T) {}) }`)
		case s.Story == "BUG-001":
			return `printf 'package m\nfunc Half(n int) int { return (n + 1) / 2 }\n' > m.go`
		}
		return `printf 'package m\nfunc Half(n int) int { return n / 2 }\n' > m.go`
	})
	r := w.label(stories(1)).done()
	w.wantText("the BUG story's prompt", w.wantSessions("implement", "BUG-001", 1)[0].Prompt, "TestAcceptOdd", "not rounded up")
	if r.file("half_accept_test.go") == "" || r.file("broken_accept_test.go") != "" {
		t.Error("want the failing test committed, and not the one that does not build")
	}
}
