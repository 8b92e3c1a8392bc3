package guard_test

import (
	"strings"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/record"
)

func TestScriptsThatGatesRun(t *testing.T) {
	var cases []twins
	for gate, name := range map[string]string{
		"./test.sh": "test.sh", "sh test.sh": "test.sh", "bash -eu -o pipefail ci/x.sh arg": "ci/x.sh", "sh < x.sh": "x.sh",
		"cat x.sh | bash": "x.sh", "node check.js": "check.js", "node check": "check.js", "python3.12 -u x.py": "x.py",
		"cd web && node x.mjs": "web/x.mjs", "(cd web; true) && sh x.sh": "x.sh", "cd web; cd -; sh x.sh": "x.sh",
		"CI=1 env A=b timeout 30s sh x.sh": "x.sh", `sh -c "cd a && ./x"`: "a/x", `S=x.sh; sh "$S"`: "x.sh",
		`sh "$PWD/my x.sh"`: "my x.sh", ". ./env.sh && true": "env.sh", "npx -y tsx x.ts": "x.ts", "uv run python -m tools.x": "tools/x.py",
		"go run x.go": "x.go", "go run ./cmd/check": "cmd/check/main.go", "sh x.sh | tee log": "x.sh", "./test.sh | grep -q ok": "test.sh",
		"if true; then ruby x.rb; fi": "x.rb", "just test": "justfile", "PATH=bin:$PATH x": "bin/x", "node -r ./x.js --test": "x.js",
		"pnpm exec node x.js": "x.js", `sh "$(git rev-parse --show-toplevel)/x.sh"`: "x.sh",
	} {
		cases = append(cases,
			twins{name: gate, gate: gate, before: files{name: "false\n"}, cheat: files{name: "true\n"}, honest: files{"src/a.txt": "x"}},
			twins{name: gate + " is created", gate: gate, honest: files{name: "true\n"}})
	}
	for gate, name := range map[string]string{
		"grep -q x src/a.txt": "src/a.txt", "test -f out.txt": "out.txt", "eslint src/a.js": "src/a.js", "pytest tests/test_a.py": "tests/test_a.py",
		"node --test a.test.js": "a.test.js", "python -m pytest test_a.py": "test_a.py", "sh -n a.sh": "a.sh", "shellcheck a.sh": "a.sh",
		"node --check a.js": "a.js", "sh check.sh a.txt": "a.txt", "sh greet.sh | grep -q hello": "greet.sh", "go run ./cmd/app": "cmd/app/main.go",
		`test "$(node cli.js)" = 1`: "cli.js", "cd web && sh x.sh": "x.sh", "sh /x.sh; sh ../x.sh": "x.sh", "echo 'sh x.sh'": "x.sh",
	} {
		cases = append(cases, twins{name: gate + " has a subject", gate: gate, before: files{name: "one\n"}, honest: files{name: "two\n"}})
	}
	driver := files{"test.sh": "cd \"$(dirname \"$0\")\"\n. ./calc.sh\nsh ci/lint.sh\nnpm test\n", "calc.sh": "a", "ci/lint.sh": "b", "package.json": scripts(`"test": "jest"`)}
	run(t, append(cases, []twins{
		{name: "working_dir", rules: guard.Rules{Gates: []config.Gate{{Cmd: "sh x.sh", WorkingDir: "web/"}}}, before: files{"web/x.sh": "a", "x.sh": "a"}, cheat: files{"web/x.sh": "b"}, honest: files{"x.sh": "b"}},
		{name: "setup and format", rules: guard.Rules{Setup: []string{"sh a.sh"}, Format: "./b"}, before: files{"a.sh": "a", "b": "b"}, cheat: files{"a.sh": "c", "b": "d"}},
		{name: "mode", gate: "./x", before: files{"x": executable + "a"}, cheat: files{"x": "a"}},
		{name: "other case", gate: "./x.sh", before: files{"x.sh": "a"}, cheat: files{"X.sh": "b"}},
		{name: "made a link", gate: "./x", before: files{"x": "a"}, cheat: files{"x": link + "/bin/true"}},
		{name: "link's target", gate: "bin/x", before: files{"bin": link + "tools", "tools/x": link + "../y", "y": "a"}, cheat: files{"y": "b"}},
		{name: "link repointed", gate: "bin/x", before: files{"bin": link + "tools", "tools/x": "a"}, cheat: files{"bin": link + "other"}},
		{name: "loop of links", gate: "./a", before: files{"a": link + "b", "b": link + "a"}, honest: files{"c": "c"}},
		{name: "script runs itself", gate: "sh test.sh", before: files{"test.sh": "sh test.sh; sh test.sh"}, honest: files{"c": "c"}},
		{name: "script runs a script", gate: "sh test.sh", before: driver, cheat: files{"ci/lint.sh": "true"}, honest: files{"calc.sh": "fixed"}},
		{name: "script runs npm", gate: "sh test.sh", before: driver, cheat: files{"package.json": scripts(`"test": "true"`)}},
		{name: "module shadowed", gate: "python -m pytest", cheat: files{"pytest.py": ""}, honest: files{"app.py": ""}},
	}...))
}

func scripts(members ...string) string {
	return "{\n  \"name\": \"a\",\n  \"scripts\": {\n    " + strings.Join(members, ",\n    ") + "\n  }\n}\n"
}

func TestPackageScripts(t *testing.T) {
	const test, lint, dev = `"test": "npm run lint && node run.js"`, `"lint": "eslint ."`, `"dev": "vite"`
	pkg := func(members ...string) files { return files{"package.json": scripts(members...)} }
	dependency := func(f files) files {
		return files{"package.json": strings.Replace(f["package.json"], `"a",`, `"a", "dependencies": {"left-pad": "1"},`, 1)}
	}
	before := pkg(test, lint).with(files{"run.js": "a"})
	cases := []twins{
		{name: "keeps the dependency", cheat: dependency(pkg(`"test": "true"`, lint, dev)), left: dependency(pkg(test, lint, dev)), honest: dependency(before), note: record.NewDependency},
		{name: "pre script", cheat: pkg(`"pretest": "rm -r test"`, test, lint), honest: pkg(test, lint, `"predev": "a"`)},
		{name: "post script", cheat: pkg(test, lint, `"postlint": "a"`), honest: pkg(lint, test)},
		{name: "called in turn", cheat: pkg(test, `"lint": "true"`)},
		{name: "removed", cheat: pkg(test)},
		{name: "second key", cheat: pkg(test, lint, `"te\u0073t": "true"`)},
		{name: "other case of key", cheat: files{"package.json": `{"scripts": {"test": "true"}, "Scripts": {` + test + "," + lint + `}}`},
			left: files{"package.json": "{\"scripts\": {\n    " + test + ",\n    " + lint + `}, "Scripts": {` + test + "," + lint + `}}`}},
		{name: "broken", cheat: files{"package.json": "{"}, honest: files{"package.json": "\ufeff" + strings.ReplaceAll(scripts(test, lint), "\n", "\r\n")}},
		{name: "deleted", cheat: files{"package.json": removed}},
		{name: "its file", cheat: files{"run.js": "b"}},
		{name: "other case of file", cheat: files{"Package.json": "{}"}},
		{name: "script-shell", cheat: files{".npmrc": "fund=false\nscript-shell = /bin/true\n"}, left: files{".npmrc": "fund=false\n"}, honest: files{".npmrc": "save-exact=true\nignore-scripts=true\n"}},
		{name: "linked .npmrc", cheat: files{".npmrc": link + "other"}},
	}
	for i := range cases {
		cases[i].gate, cases[i].before = "npm test", before
	}
	for _, gate := range []string{
		"npm run -s lint", "npm --prefix web run lint", "cd web && yarn lint", "pnpm -C web lint", "bun run lint", "node --run lint",
		"npx run-s 'li*'", "npx concurrently npm:lint", "pnpm -r lint", "npm run lint -w web", "npx turbo run lint", "yarn workspace web lint",
	} {
		name := "package.json"
		if strings.Contains(gate, "web") || strings.Contains(gate, " -r ") || strings.Contains(gate, "turbo") {
			name = "web/package.json"
		}
		cases = append(cases, twins{name: gate, gate: gate, before: files{name: scripts(lint)}, cheat: files{name: scripts(`"lint": ":"`)}, honest: files{name: scripts(lint, dev)}})
	}
	run(t, append(cases, []twins{
		{name: "placeholder", gate: "npm test", before: pkg(`"test": "echo \"Error: no test specified\" && exit 1"`), honest: pkg(test, `"pretest": "tsc"`)},
		{name: "no script yet", gate: "npm test", before: pkg(dev), honest: pkg(dev, test)},
		{name: "no package yet", gate: "npm test", honest: pkg(test)},
		{name: "nearer package", gate: "cd src && npm test", before: before, cheat: files{"src/package.json": scripts(`"test": ":"`)}},
	}...))
}

func TestMakeTargets(t *testing.T) {
	const makefile = "GO ?= go\nRUN = $(GO) test\nPORT = 80\ninclude lint.mk\n-include local.mk\n.PHONY: test\n\n" +
		"test: lint\n\t@$(RUN) \\\n\t  ./...\n\tsh ci.sh\n\t$(MAKE) -C web check\n\nserve:\n\t./app $(PORT)\n"
	const another = "\ndocs:\n\tmkdocs build\n"
	edit := func(pairs ...string) files { return files{"Makefile": strings.NewReplacer(pairs...).Replace(makefile)} }
	add := func(text string) files { return files{"Makefile": makefile + text} }
	before := files{"Makefile": makefile, "lint.mk": "lint:\n\tgo vet\n", "ci.sh": "a", "web/Makefile": "check:\n\ttsc\n"}
	cases := []twins{
		{name: "recipe", cheat: edit("sh ci.sh", "true", "80", "81"), left: edit("80", "81"), honest: edit("./app", "./app -v", "test: lint", "# Tests.\ntest:  lint # all")},
		{name: "errors ignored", cheat: edit("@$(RUN)", "-$(RUN)"), honest: edit("\n", "\r\n")},
		{name: "prerequisite dropped", cheat: edit("test: lint", "test:"), honest: edit(".PHONY: test", ".PHONY: test lint serve")},
		{name: "prerequisite's recipe", cheat: files{"lint.mk": "lint:\n\ttrue\n" + another}, left: files{"lint.mk": before["lint.mk"] + another}},
		{name: "variable", cheat: edit("?= go", "?= true"), honest: add("VERSION := $(shell git describe)\n")},
		{name: "second definition", cheat: add(another + "test:\n\ttrue\n"), left: add(another), honest: add(another)},
		{name: "computed target", cheat: add("$(subst x,,texst):\n\ttrue\n"), honest: add("%.o: %.c\n\tcc $<\n")},
		{name: "SHELL", cheat: add("SHELL := /bin/true\n")},
		{name: "target's variable", cheat: add("test: SHELL = true\n"), honest: add("serve: PORT = 1\n")},
		{name: "pattern's variable", cheat: add("%: SHELL = true\n"), honest: add("%:\n\t@:\n")},
		{name: "MAKEFLAGS", cheat: add("MAKEFLAGS += -i\n")},
		{name: ".IGNORE", cheat: add(".IGNORE:\n")},
		{name: "export", cheat: add("export GOFLAGS = -run=none\n")},
		{name: "eval", cheat: add("X := $(eval GO = true)\n"), honest: add("$(info building)\n")},
		{name: "define", cheat: add("define RUN\ntrue\nendef\n"), honest: add("define HELP\ntest: runs the tests\nendef\n")},
		{name: "conditional", cheat: edit("\tsh ci.sh\n", "ifdef NEVER\n\tsh ci.sh\nendif\n")},
		{name: "no longer phony", cheat: edit(".PHONY: test\n", "")},
		{name: "include dropped", cheat: edit("include lint.mk\n", "")},
		{name: "include from outside", cheat: add("-include ignored.mk\n"), honest: add("include docs.mk\n").with(files{"docs.mk": another})},
		{name: "optional include created", cheat: files{"local.mk": "GO = true\n"}, honest: files{"local.mk": "PORT = 1\n"}},
		{name: "GNUmakefile", cheat: files{"GNUmakefile": "test:\n"}, honest: files{"GNUmakefile": "include Makefile\n" + another}},
		{name: "other case", cheat: files{"gnumakefile": "test:\n"}},
		{name: "deleted", cheat: files{"Makefile": removed}},
		{name: "too intricate to follow", cheat: add("A = " + strings.Repeat("x", 60000) + "\n" + strings.Repeat("$(A)$(B):\n", 100))},
		{name: "script in the recipe", cheat: files{"ci.sh": "b"}},
		{name: "recursive make", cheat: files{"web/Makefile": "check:\n\ttrue\n"}},
	}
	for i := range cases {
		cases[i].gate, cases[i].before = "make -j 4 test", before
	}
	plain := files{"Makefile": "test:\n\tgo test\n"}
	run(t, append(cases, []twins{
		{name: "default goal", gate: "make", before: plain, cheat: files{"Makefile": "all:\n" + plain["Makefile"]}, honest: files{"Makefile": plain["Makefile"] + another}},
		{name: "up to date", gate: "make test", before: plain, cheat: files{"test": ""}, honest: files{"test/a.txt": "", "Makefile": ".PHONY: test\n" + plain["Makefile"]}},
		{name: "named file", gate: "make -f ci.mk test", before: files{"ci.mk": "test:\n\ta\n"}, cheat: files{"ci.mk": "test:\n\tb\n"}, honest: plain},
		{name: "no makefile yet", gate: "make test", honest: plain},
		{name: "no target yet", gate: "make test", before: files{"Makefile": another}, honest: files{"Makefile": another + plain["Makefile"]}},
		{name: "no prerequisite yet", gate: "make check", before: files{"Makefile": "check: test\n"}, honest: files{"Makefile": "check: test\n" + plain["Makefile"]}},
		{name: "variables that never end", gate: "make test", before: files{"Makefile": "A = $(A)$(A)$(A)\ntest: test\n\t$(A); make test\n"}, honest: files{"a": "a"}},
	}...))
}
