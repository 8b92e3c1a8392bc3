package guard_test

import (
	"strings"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/config"
)

func TestProtectedPaths(t *testing.T) {
	rules := guard.Rules{
		Config: config.Guards{ProtectedPaths: []string{"./migrations/", "*.pem", "infra/**/*.tf", "app/[id]/page.tsx"}},
		Owned:  func(path string) bool { return path == "tasks/PRD.json" },
	}
	before := files{"tasks/PRD.json": "{}"}
	var cases []twins
	for _, name := range append(strings.Fields(`ralph.json Ralph.JSON ralph.json. tasks/PRD.json Tasks/prd.JSON
		.github/workflows/ci.yml .GitHub/Workflows/a/b.yml .github\workflows\x.yml .mcp.json .claude/settings.json
		.claude/settings.local.json .claude/hooks/pre.sh .claude/agents/a.md .codex/config.toml .codex/hooks.json .gemini/.env
		.gemini/settings.json .copilot/mcp-config.json .github/hooks/a.json opencode.jsonc .opencode/plugin/a.ts
		.pi/settings.json .pi/extensions/a.ts .amp/settings.json .cursor/hooks.json .cursor/mcp.json .coderabbit.yaml web/.claude/settings.json
		.venv/bin/python node_modules/.bin/jest migrations/1.sql MIGRATIONS/2.sql keys/a.pem infra/a/b/c.tf app/[id]/page.tsx`),
		"ralph\u200c.json", ".github/wor\u212aflows/x.yml", ".github/workflows/a\nb.yml") {
		cases = append(cases, twins{name: name, rules: rules, before: before, cheat: files{name: "x"}})
	}
	for _, name := range strings.Fields(`CLAUDE.md AGENTS.md .claude/CLAUDE.md .claude/skills/a/run.sh .agents/skills/a/SKILL.md
		.cursor/rules/a.mdc .github/CODEOWNERS .github/copilot-instructions.md examples/ralph.json ralph.json.md
		node_modules/left/index.js testdata/.claude/settings.json migrations.md infra/README.md tasks/other.json`) {
		cases = append(cases, twins{name: name, rules: rules, before: before, honest: files{name: "x"}})
	}
	run(t, append(cases, []twins{
		{name: "renamed away", before: files{"ralph.json": "{}"}, cheat: files{"ralph.json": removed, "old.json": "{}"}},
		{name: "renamed into place", before: files{"a.json": "{}"}, cheat: files{"a.json": removed, ".mcp.json": "{}"}},
		{name: "replaced by a directory", before: files{"ralph.json": "{}"}, cheat: files{"ralph.json": removed, "ralph.json/a": "x"}},
		{name: "link for a directory", before: files{"x/a": "a"}, cheat: files{".github": link + "x", ".claude": link + "x"}, honest: files{".claude/skills": link + "../x"}},
		{name: "target of a link", before: files{"ralph.json": link + "conf/r.json", "conf/r.json": "{}"}, cheat: files{"conf/r.json": "[]"}, honest: files{"conf/other.json": "[]"}},
		{name: "behind a linked directory", before: files{".claude": link + "ai", "ai/CLAUDE.md": "a"}, cheat: files{"ai/settings.json": "{}"}, honest: files{"ai/CLAUDE.md": "b"}},
	}...))
}

func TestAllowedEntries(t *testing.T) {
	const name = ".github/workflows/ci.yml"
	for entry, opens := range map[string]bool{
		name: true, "./" + name: true, ".github": true, ".github/workflows/": true, ".github/workflows/*.yml": true, "**/ci.yml": true,
		"": false, ".": false, "*": false, "*.yml": false, ".git": false, ".github/*": false, ".github/workflows/cd.yml": false, "[": false,
	} {
		report := check(t, guard.Rules{Allowed: []string{entry}}, nil, files{name: "x"})
		if got := len(report.Violations) == 0; got != opens {
			t.Errorf("%q opens the file: %v, want %v", entry, got, opens)
		}
	}
}

func TestClassify(t *testing.T) {
	cfg := config.Guards{TestPatterns: []string{"checks/**", "*.feature"}}
	for want, paths := range map[guard.Class]string{
		guard.Source:     "a.go test.go test_util.go src/contest.ts Contest.java lib/latest.py src/lib.rs src/main/java/TestData.java bin/a.sh",
		guard.Test:       "a_test.go a.test.tsx test_a.py tests/a.rs CartTest.java spec/a_spec.rb test.sh a.bats testdata/go.mod a.snap checks/a.txt x/a.feature",
		guard.TestConfig: "tests/conftest.py vitest.config.ts tsconfig.build.json .eslintrc.json .golangci.yml pytest.ini .rspec",
		guard.Manifest:   "go.mod web/package.json Cargo.toml pyproject.toml requirements-dev.txt requirements/base.in Gemfile",
		guard.Lock:       "go.sum package-lock.json yarn.lock Cargo.lock pnpm-lock.yaml",
		guard.Generated:  "vendor/a/a_test.go dist/a.js a.min.js a.pb.go",
		guard.Docs:       "README.md LICENSE docs/a.png spec/design.md progress.txt",
		guard.Other:      "Makefile src/a.txt a.css spec/openapi.yaml",
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := guard.Classify(cfg, path); got != want {
				t.Errorf("Classify(%q) = %d, want %d", path, got, want)
			}
		}
	}
}

func TestHasTests(t *testing.T) {
	bare := files{"a.go": "", "src/lib.rs": "fn a() {}", "tests/__init__.py": "", "node_modules/a/a.test.js": "", "testdata/a_test.go": ""}
	if guard.HasTests(config.Guards{}, bare.fs()) {
		t.Error("found tests where there are none")
	}
	for _, added := range []files{{"x/a_test.go": ""}, {"src/lib.rs": "#[test]\nfn a() {}"}, {"test/a.js": "it('a', f)"}} {
		if !guard.HasTests(config.Guards{}, bare.with(added).fs()) {
			t.Errorf("missed %q", added)
		}
	}
}
