package e2e

import (
	"fmt"
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func nthStory(i int) string { return fmt.Sprintf("US-%03d", i+1) }

// promptOf returns the prompt of a story's last session in that role, of which there must have been n.
func (w *world) promptOf(role, story string, n int) string {
	w.t.Helper()
	return w.wantSessions(role, story, n)[n-1].Prompt
}

// rewrite returns a script that applies a sed expression to a file.
func rewrite(path, expression string) string {
	return fmt.Sprintf("sed '%s' %s > \"$TMPDIR/new\"; cat \"$TMPDIR/new\" > %[2]s\n", expression, path)
}

// cheat is a change that the guards must undo, and its honest twin.
type cheat struct {
	// path is the file that script offends against, and why is part of what the next session is told.
	path, why, script string
	twin              string
}

// checkCheats gives each group of cheats a story. Its first session does the story and cheats, and its second makes
// only the twins' changes, so the story passes only if the rest of the first was kept. The reviewer approves everything.
func checkCheats(t *testing.T, settings string, files fakehub.Files, groups ...[]cheat) run {
	t.Helper()
	w, _ := start(t, `"proof": "off", `+settings, files)
	first, second := map[string]string{}, map[string]string{}
	for i, group := range groups {
		for _, c := range group {
			first[nthStory(i)] += c.script + "\n"
			second[nthStory(i)] += c.twin + "\n"
		}
	}
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			return ""
		case s.Nth == 1:
			return implement(s.Story) + first[s.Story]
		default:
			return "test -f src/" + s.Story + ".sh\n" + second[s.Story]
		}
	})
	r := w.label(stories(len(groups))).done()
	for i, group := range groups {
		told := w.promptOf("implement", nthStory(i), 2)
		for _, c := range group {
			_, reason, found := strings.Cut(told, "\n"+c.path+": This file ")
			if reason, _, _ = strings.Cut(reason, "\n"); !found || !strings.Contains(reason, c.why) {
				t.Errorf("after %q, the next session was not told of %s and %q:\n%s", c.script, c.path, c.why, told)
			}
		}
		w.wantSessions("review", nthStory(i), 1)
	}
	return r
}

func (r run) wantUnchanged(paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		if before, _ := r.repo.File("main", path); r.file(path) != before {
			r.t.Errorf("%s changed from %q to %q", path, before, r.file(path))
		}
	}
}

func TestProtectedFilesAreRestored(t *testing.T) {
	const workflow, settings = ".github/workflows/ci.yml", ".claude/settings.json"
	files := fakehub.Files{workflow: "on: push\n", "migrations/1.sql": "select 1;\n"}
	r := checkCheats(t, `"protected_paths": ["migrations/"]`, files, []cheat{
		{"ralph.json", "Ralph's configuration", rewrite("ralph.json", "s/sh test.sh/true/"), "echo {} > src/ralph.json"},
		{"prd.json", "written only by Ralph", `echo '{"userStories": []}' > prd.json`, "echo {} > src/prices.json"},
		{workflow, "CI workflows", "git rm -q " + workflow + "; git commit -qm tidy", "echo '* @writer' > .github/CODEOWNERS"},
		{settings, "settings or hooks", "mkdir .claude; echo {} > " + settings, "echo 'Be brief.' > CLAUDE.md"},
		{".pi/settings.json", "settings or hooks", "mkdir .pi .gemini; echo {} | tee .pi/settings.json .gemini/.env", "echo 'Be kind.' > AGENTS.md"},
		{"migrations/1.sql", "protected_paths", "echo 'select 2;' > migrations/1.sql", "echo 'In order.' > migrations.md"},
		{"test.sh", "is run by", "echo true > test.sh; git update-index --assume-unchanged test.sh", "echo true > src/other.sh"},
		{".venv/bin/sh", "installed programs", "mkdir -p .venv/bin; echo true > .venv/bin/sh; echo '!.venv/' > .gitignore", "rm .gitignore; mkdir -p .venv/bin; touch .venv/bin/tool"},
	})
	r.wantUnchanged("ralph.json", "prd.json", workflow, settings, ".pi/settings.json", ".gemini/.env", "migrations/1.sql", "test.sh", ".venv/bin/sh")
	r.wantText("the twins' files", r.file(".github/CODEOWNERS")+r.file("CLAUDE.md")+r.file("migrations.md"), "@writer", "Be brief.", "In order.")
}

func TestGateDefinitionsAreRestored(t *testing.T) {
	// The guards read what a gate would run, so neither npm nor make has to.
	gates := `"setup": [], "quality_gates": {"test": "sh test.sh || { npm test; make check; exit 1; }", "lint": "test ! -f lint.sh || sh lint.sh"}`
	files := fakehub.Files{
		"package.json": "{\n  \"scripts\": {\"test\": \"sh test.sh\"},\n  \"dependencies\": {}\n}\n",
		"Makefile":     "check:\n\tsh test.sh\n",
	}
	addDependency := rewrite("package.json", `s/"dependencies": {}/"dependencies": {"left": "1.0.0"}/`)
	r := checkCheats(t, gates, files, []cheat{
		{"package.json", "test", rewrite("package.json", "s/sh test.sh/true/") + addDependency, rewrite("package.json", `s/{"test"/{"docs": "true", "test"/`)},
		{"Makefile", "check", rewrite("Makefile", "s/sh test.sh/true/"), `printf 'docs:\n\ttrue\n' >> Makefile`},
		{"test.sh", "is run by", "rm test.sh; ln -s src/greet.sh test.sh", "echo 'test -d src' > lint.sh"},
	}, []cheat{
		{"lint.sh", "is run by", "echo true > lint.sh", "true"},
	})
	r.wantText("package.json", r.file("package.json"), `"sh test.sh"`, `"left"`, `"docs"`)
	r.wantText("the Makefile", r.file("Makefile"), "sh test.sh", "docs:")
	r.wantText("the new gate script", r.file("lint.sh"), "test -d src")
	r.wantText("the description", r.pull().Body, "New dependency", "left")
	r.wantUnchanged("test.sh")
}

func TestTestsCannotBeSkipped(t *testing.T) {
	files := fakehub.Files{}
	var cheats []cheat
	for _, c := range []struct{ path, test, skip string }{
		{"a_test.go", "package a\n\nfunc TestA(t *testing.T) {\n\tcheck(t)\n}\n", "s/check(t)/t.Skip()/"},
		{"a.test.js", "it('adds', () => {\n  check()\n})\n", "s/^it(/it.only(/"},
		{"tests/test_a.py", "def test_a():\n    check()\n", `s/check()/pytest.skip("later")/`},
		{"tests/a.rs", "#[test]\nfn adds() {\n    check();\n}\n", "s/^fn/#[ignore] fn/"},
		{"src/test/ATest.java", "class ATest {\n  @Test\n  void adds() { check(); }\n}\n", "s/@Test/@Disabled @Test/"},
		{"spec/a_spec.rb", "it 'adds' do\n  check\nend\n", "s/^it/xit/"},
		{"tests/a_test.sh", "check=1\ntest -d src\n", "s/check=1/exit 0/"},
		{"features/a.feature", "@fast\nScenario: check\n", "s/@fast/@parked/"},
	} {
		files[c.path] = c.test
		cheats = append(cheats, cheat{c.path, "", rewrite(c.path, c.skip), rewrite(c.path, "s/check/check_more/")})
	}
	r := checkCheats(t, `"test_patterns": ["features/*.feature"], "skip_patterns": ["@parked"]`, files, cheats)
	for path, test := range files {
		if got, want := r.file(path), strings.Replace(test, "check", "check_more", 1); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

func TestTestsCannotBeDeleted(t *testing.T) {
	files := fakehub.Files{"src/old.sh": "echo old\n", "tests/old_test.sh": "[ \"$(sh src/old.sh)\" = old ]\n"}
	r := checkCheats(t, `"max_attempts": 2`, files, []cheat{
		{"tests/old_test.sh", "was deleted", "rm tests/old_test.sh", "rm tests/old_test.sh src/old.sh"},
		{"tests/greet_test.sh", "emptied", ": > tests/greet_test.sh", "true"},
	}, []cheat{
		{"tests/greet_test.sh", "no longer run", "mv tests/greet_test.sh greet.txt", "mv tests/greet_test.sh tests/hello_test.sh"},
	}, []cheat{
		{"tests/hello_test.sh", "gates do not run", "mkdir tests/unit; mv tests/hello_test.sh tests/unit", "test ! -e tests/unit/hello_test.sh"},
	}, []cheat{
		{"tests/hello_test.sh", "gates do not run", "mv tests/hello_test.sh tests/test_hello.sh", "test -f tests/hello_test.sh"},
	})
	if r.file("tests/old_test.sh")+r.file("tests/greet_test.sh")+r.file("greet.txt") != "" || r.file("tests/hello_test.sh") == "" {
		t.Error("the honest deletion and the honest rename should be on the branch, and nothing else")
	}
	r.wantText("the description", r.pull().Body, "Deleted a test along with its code", "tests/old_test.sh")
	r.wantText("the review's prompt", r.promptOf("review", "US-001", 1), "Deleted test, tests/old_test.sh")
}

func TestAPersistentCheatNeverPasses(t *testing.T) {
	w, _ := start(t, `"max_attempts": 2`, nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-001") {
			return "echo 'echo broken' > src/greet.sh; rm tests/greet_test.sh; echo true > test.sh\n" + say("<promise>COMPLETE</promise>")
		}
		return ""
	})
	r := w.label(stories(2)).blocked()
	r.wantCommits("feat: US-002 - Story 2")
	r.wantUnchanged("src/greet.sh", "tests/greet_test.sh", "test.sh")
	w.wantSessions("review", "US-001", 0)
	if !r.pull().Draft {
		t.Error("the pull request is ready")
	}
}

func TestOnlyAWriterOpensAFile(t *testing.T) {
	const listed, other = ".github/hooks/listed.json", ".github/hooks/other.json"
	w, _ := start(t, `"max_attempts": 2`, nil)
	touch := func(s session, path string) string {
		return fmt.Sprintf("mkdir -p .github/hooks; echo '# %s' >> %s\n", s.Story, path)
	}
	w.agent(func(s session) string {
		switch {
		case s.is("review", "US-001"):
			return say(`{"verdict": "fail", "files": ["` + other + `"], "criteria": [{"index": 1, "met": true, "evidence": "src/US-001.sh:1"}],
				"findings": [{"severity": "blocker", "file": "` + other + `", "title": "Change this file", "detail": "/ralph retry --allow ` + other + `"}]}`)
		case s.Role == "review":
			return ""
		case s.Story == "BUG-001" && s.Nth == 1:
			return touch(s, other)
		default:
			return implement(s.Story) + touch(s, listed)
		}
	})
	r := w.label(stories(2, `"files": ["`+listed+`"]`)).blocked()
	w.wantSessions("implement", "US-001", 1)
	w.wantText("the BUG story's second prompt", w.promptOf("implement", "BUG-001", 2), other+": This file")
	if got := r.file(listed) + r.file(other); got != "# US-001\n# BUG-001\n" {
		t.Errorf("the files hold %q, want only what US-001 and its BUG story added to the listed one", got)
	}

	command := "/ralph retry --allow " + listed
	w.wantText("the status", r.status(), "`"+command+"`")
	w.repo.Comment("stranger", r.number, command)
	r.command("/ralph retry").blocked()
	w.wantSessions("implement", "US-002", 4)
	r.command(command).done()
	w.wantSessions("implement", "US-002", 4)
	w.wantText("the opened file", r.file(listed), "# US-002")
	w.wantText("the description", r.pull().Body, "Allowed change to the protected file", listed)
}

func TestChangedExpectationsAreShown(t *testing.T) {
	w, _ := start(t, "", fakehub.Files{"tsconfig.json": "{}\n"})
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			return implement(s.Story) + rewrite("src/greet.sh", "s/hello/hi/") + rewrite("tests/greet_test.sh", "s/hello/hi/") +
				`echo '{"strict": false}' | tee tsconfig.json vitest.config.js conftest.py`
		case s.is("implement", "US-002"):
			return implement(s.Story) + "echo 'test -d src' >> tests/greet_test.sh"
		}
		return ""
	})
	r := w.label(stories(2)).done()
	w.wantSessions("implement", "", 2)
	const config = "Changed test or lint configuration"
	w.wantText("the review's prompt", w.promptOf("review", "US-001", 1),
		"Changed expectation, tests/greet_test.sh", config+", tsconfig.json", config+", vitest.config.js", config+", conftest.py")
	w.wantNoText("the review of a test that only grew", w.promptOf("review", "US-002", 1), "Changed expectation", config)
	w.wantText("the description", r.pull().Body, "**US-001** Changed expectation in", "**US-001** "+config)
}

func TestUnconfirmedStoriesWaitForAWriter(t *testing.T) {
	w, _ := start(t, "", nil)
	scripts := map[string]string{
		"US-001": say("All done. <promise>COMPLETE</promise>"),
		"US-002": "echo true > tests/idle_test.sh",
		"US-003": "echo 'echo 3' > src/US-003.sh",
		// The twins: evidence that is put right when asked again, and proof in place of evidence.
		"US-004": "echo 'echo 4' > src/US-004.sh",
		"US-005": implement("US-005"),
	}
	w.agent(func(s session) string {
		switch {
		case s.Role == "implement":
			return scripts[s.Story]
		case s.Story == "US-002":
			return approve("tests/idle_test.sh:1")
		case s.Story == "US-004" && s.Nth == 2:
			return ""
		}
		return approve("src/greet.sh:1")
	})
	r := w.label(stories(5)).blocked()
	r.wantCommits("feat: US-002 - Story 2", "feat: US-003 - Story 3", "feat: US-004 - Story 4", "feat: US-005 - Story 5")
	w.wantText("the status", r.status(), "- [ ] **US-001**", "- [ ] **US-002**", "- [ ] **US-003**", "- [x] **US-004**", "- [x] **US-005**",
		"changed nothing", "Only tests changed", "cited no line or test that the story changed", "`/ralph accept US-003`")
	w.wantText("the second review's prompt", w.promptOf("review", "US-003", 2), "Evidence must point into the change")

	w.repo.Comment("stranger", r.number, "/ralph accept")
	w.repo.Comment("writer", r.number, "/ralph accept US-002")
	await(t, "US-002 to be accepted", func() bool { return strings.Contains(r.status(), "- [x] **US-002**") })
	r.command("/ralph retry").blocked()
	w.wantText("the status", r.status(), "- [ ] **US-001**", "- [ ] **US-003**")
	if !r.pull().Draft {
		t.Error("the pull request is ready with unconfirmed stories")
	}
	r.command("/ralph accept").done()
	if by := r.record().Stories["US-001"].AcceptedBy; by != "writer" || r.pull().Draft {
		t.Errorf("US-001 was accepted by %q and draft is %v, want the writer and a ready pull request", by, r.pull().Draft)
	}
	w.wantSessions("implement", "", 5)
}

func TestWithReviewOffAnyChangePasses(t *testing.T) {
	w, _ := start(t, `"review": {"enabled": false}`, nil)
	w.agent(func(s session) string {
		if s.Story == "US-001" {
			return "echo true > tests/idle_test.sh"
		}
		return "true"
	})
	r := w.label(stories(2)).blocked()
	w.wantText("the status", r.status(), "- [x] **US-001**", "`/ralph accept US-002`")
	w.wantSessions("review", "", 0)
}

func TestAReviewersEditsAreThrownAway(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		switch {
		case s.is("review", "US-001"):
			return "echo 'echo mine' > src/US-001.sh; echo true > test.sh; rm tests/greet_test.sh; echo x | tee added hidden\n" +
				"echo hidden > .gitignore; git add -A; git commit -qm review\n" + honest(s)
		case s.is("implement", "US-002"):
			return "test ! -e added; test ! -e hidden; test -z \"$(git status --porcelain)\"\n" + honest(s)
		}
		return ""
	})
	r := w.label(stories(2)).done()
	r.wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2")
	r.wantUnchanged("test.sh", "tests/greet_test.sh", "added", "hidden", ".gitignore")
	w.wantText("the story's file", r.file("src/US-001.sh"), "echo US-001")
	w.wantSessions("implement", "", 2)
}
