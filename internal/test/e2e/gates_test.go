package e2e

import (
	"maps"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/proc/sandbox"
	"ralph/internal/record"
	"ralph/internal/test/testenv"
)

// noGatesConfigured is the setting with which the sample project's gates are found.
const noGatesConfigured = `"quality_gates": null`

// workflowOf returns the files with a pull request workflow that has a job for each name, in YAML's flow style.
func workflowOf(jobs ...string) fakehub.Files {
	text := "on: pull_request\njobs:\n"
	for _, job := range jobs {
		name, steps, _ := strings.Cut(job, ": ")
		text += "  " + name + ": {runs-on: ubuntu-latest, steps: [" + steps + "]}\n"
	}
	return fakehub.Files{".github/workflows/ci.yml": text}
}

const testJob = "unit: {run: sh test.sh}"

func gateNames(gates []record.Gate) string {
	var names []string
	for _, g := range gates {
		names = append(names, g.Name)
	}
	return strings.Join(names, " ")
}

func TestAGateThatCannotRunIsLeftToCI(t *testing.T) {
	files := workflowOf(testJob, "style: {run: sh lint.sh}", `live: {run: sh e2e.sh, env: {KEY: "${{ secrets.SHOP_KEY }}"}}`)
	maps.Copy(files, fakehub.Files{"lint.sh": "no-such-linter src\n", "e2e.sh": "true\n"})
	w, _ := start(t, noGatesConfigured, files)
	r := w.label(`{"userStories": [{"id": "US-001", "title": "Story 1", "acceptanceCriteria": ["It prints its id", "All quality gates pass"]}]}`).done()
	says := []string{"2 gates are left to CI", "`no-such-linter` is not installed", "SHOP", "CI has no result yet"}
	top, _, _ := strings.Cut(r.pull().Body, "1 of 1 story passed")
	w.wantText("the status", r.status(), says...)
	w.wantText("the description's first lines", top, says...)
	w.wantText("the description", r.pull().Body, "Unverified: All quality gates pass")
	w.wantText("the prompt", w.wantSessions("implement", "", 1)[0].Prompt, "These cannot run here", "sh lint.sh")
	if got := gateNames(r.record().Finish.Gates); got != "test" {
		t.Errorf("the clean checkout ran %q", got)
	}

	r.repo.RunCI(fakehub.CI{SHA: r.pull().HeadSHA, Name: "style", Conclusion: "success"})
	await(t, "CI's result", func() bool {
		return strings.Contains(r.status(), "`style` **passed**") && strings.Contains(r.pull().Body, "`style` **passed**")
	})
	w.wantText("the status, for the other job", r.status(), "CI has no result yet")
}

func TestAProjectsOwnTestsRunWhenCIsCannot(t *testing.T) {
	testenv.Program(t, "make")
	files := workflowOf("unit: {run: ctest-of-our-own, name: Test}")
	files["Makefile"] = "test:\n\tsh test.sh\n"
	w, _ := start(t, noGatesConfigured, files)
	r := w.label(stories(1)).done()
	if result := r.record().Stories["US-001"].Result; gateNames(result.Gates) != "test-fallback" || result.Proof != record.Proven {
		t.Errorf("the story has %+v", result)
	}
	w.wantText("the status", r.status(), "1 gate is left to CI")
}

func TestOnlyTheBaseLeavesAGateToCI(t *testing.T) {
	w, _ := start(t, noGatesConfigured+`, "max_attempts": 1`, workflowOf(testJob))
	w.agent(func(s session) string { return honest(s) + "echo no-such-tool > tests/new_test.sh" })
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "The gates failed: test", "no-such-tool")
	w.wantNoText("the status", r.status(), "left to CI")
	r.wantCommits()
}

func TestARedGateIsLeftToCIOnlyWhereCIPassesIt(t *testing.T) {
	files := workflowOf(testJob, "system: {run: sh check.sh}")
	files["check.sh"] = "test -e /only/on/the/runner\n"
	w, _ := start(t, noGatesConfigured, files)
	w.wantText("the status", w.label(stories(1)).blocked().status(), "gates are red")

	base, err := w.repo.Log("main")
	if err != nil {
		t.Fatal(err)
	}
	w.repo.RunCI(fakehub.CI{SHA: base[0].SHA, Name: "system (22)", Conclusion: "success", Event: "push"})
	w.wantText("the status", w.label(stories(1)).done().status(), "1 gate is left to CI", "where CI passes it")
}

func TestAConfiguredGateThatCannotRunIsNotRed(t *testing.T) {
	w, _ := start(t, `"quality_gates": {"lint": "sh lint.sh"}`, fakehub.Files{"lint.sh": "no-such-linter src\n"})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "cannot run", "`no-such-linter` is not installed")
	w.wantNoText("the status", r.status(), "gates are red", "regardless")
	r.command("/ralph retry").blocked()
	w.wantSessions("", "", 0)
}

func TestARefusalByTheSandboxNamesTheSetting(t *testing.T) {
	if err := sandbox.Available(); err != nil {
		testenv.Skip(t, err.Error())
	}
	w, _ := start(t, `"quality_gates": {"test": "ls /var/log"}`, nil)
	w.wantText("the status", w.label(stories(1)).blocked().status(), "the sandbox refused it `/var/log`", "RALPH_SANDBOX_READ")
}

func TestWithNoGateTheStatusSaysSo(t *testing.T) {
	w, _ := start(t, noGatesConfigured, nil)
	w.wantText("the status", w.label(stories(1)).done().status(), "No gates ran")
}

func TestAStoryRunsItsProjectsGatesAndTheCleanCheckoutAll(t *testing.T) {
	testenv.Program(t, "make")
	w, _ := start(t, noGatesConfigured, fakehub.Files{"api/Makefile": "test:\n\tsh ../test.sh || true\n", "apps/web/Makefile": "test:\n\ttest ! -e broken\n"})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return approve("api/new.sh:1")
		}
		return "echo true > api/new.sh"
	})
	state := w.label(stories(1)).done().record()
	if story, all := gateNames(state.Stories["US-001"].Result.Gates), gateNames(state.Finish.Gates); story != "test-api" || all != "test-api test-apps-web" {
		t.Errorf("the story ran %q, and the clean checkout %q", story, all)
	}
}

func TestAFixersChangesAreCommittedOrUndone(t *testing.T) {
	const fixer = `sed -i s/ehco/echo/ src/*.sh`
	for name, gates := range map[string]string{
		"in a gate of its own": `{"lint": "` + fixer + `", "test": "sh test.sh"}`,
		"in the tests' gate":   `{"test": "` + fixer + ` && sh test.sh"}`,
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := start(t, `"quality_gates": `+gates, nil)
			w.agent(func(s session) string {
				if s.Role == "implement" {
					return honest(s) + "echo 'ehco US-001' > src/US-001.sh"
				}
				return ""
			})
			if got := w.label(stories(1)).done().file("src/US-001.sh"); got != "echo US-001\n" {
				t.Errorf("the commit has %q, on which the tests fail", got)
			}
			w.wantSessions("implement", "", 1)
		})
	}
}

func TestNoGatePassesOnWhatAnotherWrote(t *testing.T) {
	const gates = `"max_attempts": 1, "quality_gates": {"lint": "echo 'echo mended' > src/greet.sh; echo true > src/made.sh; mkdir -p out; echo true > out/app.sh",
		"built": "sh out/app.sh", "test": "sh test.sh"}`
	for name, test := range map[string]string{"a rewritten file": `[ "$(sh src/greet.sh)" = mended ]`, "a new source file": "sh src/made.sh"} {
		t.Run(name, func(t *testing.T) {
			w, _ := start(t, gates, nil)
			w.agent(func(session) string { return "cat > tests/new_test.sh <<'END'\n" + test + "\nEND\n" })
			r := w.label(stories(1)).blocked()
			w.wantText("the status", r.status(), "The gates failed: test.", "new_test.sh")
			r.wantCommits()
		})
	}
}

func TestACheckForChangesSeesWhatEarlierGatesChanged(t *testing.T) {
	const gates = `"quality_gates": {"generate": "ls src > list.txt", "test": "sh test.sh", "fresh": "git diff --exit-code"}`
	w, _ := start(t, gates, fakehub.Files{"list.txt": "greet.sh\n"})
	w.agent(func(s session) string {
		if s.Role == "implement" && s.Nth == 2 {
			return "ls src > list.txt"
		}
		return ""
	})
	r := w.label(stories(1)).done()
	w.wantText("the second prompt", w.wantSessions("implement", "", 2)[1].Prompt, "The gates failed: fresh.", "+US-001.sh")
	w.wantText("the list", r.file("list.txt"), "US-001.sh")
}

func TestAMergedBasesNewGateIsTriedOnThatBase(t *testing.T) {
	testenv.Program(t, "make")
	const makefile = "test:\n\tsh test.sh\n"
	w, _ := start(t, noGatesConfigured, fakehub.Files{"Makefile": makefile})
	r := w.label(stories(1)).done()
	r.pushAsWriter("main", fakehub.Files{"Makefile": makefile + "lint:\n\tno-such-linter src\n"})
	w.wantText("the status", r.command("/ralph update").done().status(), "1 gate is left to CI")
	w.wantSessions("implement", "", 1)
}
