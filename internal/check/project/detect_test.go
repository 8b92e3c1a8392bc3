package project

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/config"
)

const (
	jestProject = `{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}`
	unitTest    = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(1, 1)\n"
)

type files map[string]string

func (f files) tree() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func summary(p Plan) string {
	var gates []string
	for _, g := range p.Gates {
		gates = append(gates, g.Name+"="+strings.TrimPrefix(g.Cmd, inVenv+"python3 "))
	}
	return strings.Join(gates, ", ")
}

func TestDetect(t *testing.T) {
	for name, c := range map[string]struct {
		files        files
		gates, setup string
	}{
		"nothing":     {files{"README.md": ""}, "", ""},
		"go":          {files{"go.mod": "", "go.sum": ""}, "vet=go vet ./..., test=go test ./...", "go mod download"},
		"rust":        {files{"Cargo.toml": ""}, "test=cargo test --workspace", ""},
		"placeholder": {files{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`}, "", ""},
		"broken":      {files{"package.json": `{"scripts":`}, "", ""},
		"npm": {
			files{"package.json": "\uFEFF" + `{"scripts": {"//": ["x"], "test": "node --test", "lint": "eslint .", "type-check": "tsc"}}`},
			"typecheck=npm run type-check, lint=npm run lint, test=npm test", "",
		},
		"test includes lint": {files{"package.json": `{"scripts": {"test": "npm run lint && jest", "lint": "eslint ."}}`}, "test=npm test", ""},
		"typed build":        {files{"package.json": `{"scripts": {"build": "tsc"}}`, "tsconfig.json": ""}, "build=npm run build", ""},
		"npm lock":           {files{"package.json": jestProject, "package-lock.json": ""}, "test=npm test", "npm ci"},
		"pnpm":               {files{"package.json": jestProject, "package-lock.json": "", "pnpm-lock.yaml": ""}, "test=pnpm run test", "pnpm install --frozen"},
		"declared pnpm":      {files{"package.json": `{"packageManager": "pnpm@9.0.0"}`}, "", "pnpm install --no-lockfile"},
		"yarn 1":             {files{"package.json": jestProject, "yarn.lock": ""}, "test=yarn run test", "yarn install --frozen"},
		"yarn 4":             {files{"package.json": jestProject, "yarn.lock": "#\n__metadata:\n"}, "test=yarn run test", "--immutable"},
		"bun":                {files{"package.json": jestProject, "bun.lock": ""}, "test=bun run test", "bun install"},
		"uv":                 {files{"pyproject.toml": "[project.optional-dependencies]\ndev = ['pytest']", "uv.lock": ""}, "test=uv run --no-sync python -m pytest", "uv sync --inexact --extra dev"},
		"poetry":             {files{"pyproject.toml": "", "poetry.lock": "", "conftest.py": ""}, "test=poetry run python -m pytest", "poetry install"},
		"pip":                {files{"pyproject.toml": "[project]\ndependencies = ['a>=1; os_name==\"posix\"']", "tests/test_a.py": "def test_a(): pass"}, "test=-m pytest", `'a>=1; os_name=="posix"'`},
		"package":            {files{"pyproject.toml": "[build-system]\nrequires = []"}, "", "-e"},
		"unittest":           {files{"pyproject.toml": "", "tests/test_a.py": unitTest}, "test=-m unittest discover -s tests", "venv .venv"},
		"nested unittest":    {files{"pyproject.toml": "", "tests/test_a.py": unitTest, "tests/b/test_b.py": unitTest}, "test=-m pytest", "pytest"},
		"make":               {files{"Makefile": ".PHONY: lint\r\ntest := no\r\ncheck: ; ./t.sh\r\n"}, "test=make check", ""},
		"make wraps go": {
			files{"go.mod": "", "Makefile": "GO ?= go\ntest: unit ## All\n\t@echo done\nunit:\n\tCGO_ENABLED=1 $(GO) test \\\n -race ./...\nlint:\n\tgo vet ./...\n"},
			"lint=make lint, test=make test", "",
		},
		"make wraps npm":  {files{"package.json": jestProject, "Makefile": "test:\n\tnpm test\n"}, "test=make test", "npm install --no-save"},
		"make goes apart": {files{"package.json": jestProject, "web/package.json": jestProject, "Makefile": "test:\n\tcd web && npm test\n"}, "test=make test, test-node=npm test", "npm"},
		"cycle":           {files{"package.json": `{"scripts": {"test": "make test"}}`, "Makefile": "test: test\n\tnpm test\n"}, "test=make test, test-node=npm test", ""},
		"two languages":   {files{"package.json": jestProject, "Cargo.toml": ""}, "test=npm test, test-rust=cargo test --workspace", "npm"},
	} {
		plan := Detect(c.files.tree())
		setup := strings.Join(plan.SetupScripts(), "\n")
		if summary(plan) != c.gates || !strings.Contains(setup, c.setup) || (setup == "") != (c.setup == "") {
			t.Errorf("%s: gates %s; setup %q", name, summary(plan), setup)
		}
		if diff := cmp.Diff(plan, plan.Extend(config.Default(), c.files.tree()), cmp.AllowUnexported(Plan{}, Gate{}, Setup{})); diff != "" {
			t.Errorf("%s: a second look changed the plan:\n%s", name, diff)
		}
	}
}

func TestFoundGatesAreOnlyAdded(t *testing.T) {
	const both = "vet=go vet ./..., test=go test ./..., test-node=npm test"
	var plan Plan
	for _, step := range []struct {
		files        files
		gates, setup string
	}{
		{files{"go.mod": ""}, "vet=go vet ./..., test=go test ./...", ""},
		{files{"go.mod": "", "package.json": jestProject}, both, "npm"},
		{files{"go.mod": "", "package.json": jestProject, "pnpm-lock.yaml": "", "Makefile": "test:\n\tgo test ./...\n"}, both, "pnpm"},
		{files{}, both, "pnpm"},
	} {
		plan = plan.Extend(config.Default(), step.files.tree())
		program, _, _ := strings.Cut(strings.Join(plan.SetupScripts(), ""), " ")
		if summary(plan) != step.gates || len(plan.Setup) > 1 || program != step.setup {
			t.Fatalf("with %v: gates %s; setup %q", step.files, summary(plan), plan.SetupScripts())
		}
	}
}

func TestConfigurationWins(t *testing.T) {
	tree := files{"go.mod": "", "go.sum": ""}.tree()
	if plan := Resolve(config.Config{Gates: []config.Gate{}}, tree); len(plan.Gates) != 0 || len(plan.Setup) != 1 {
		t.Errorf("with no gates configured: %+v", plan)
	}
	if plan := Resolve(config.Config{Setup: []string{"mine"}}, tree); len(plan.Gates) != 2 || !cmp.Equal(plan.SetupScripts(), []string{"mine"}) {
		t.Errorf("with setup configured: %+v", plan)
	}
}

func TestIsTest(t *testing.T) {
	for gate, want := range map[string]bool{
		"test=true": true, "check=./check.sh": true, "build=gradle build": true, "lint=eslint . && npm test": true,
		"ci=go vet ./... && ./run.sh": true,
		"lint=eslint src tests":       false, "typecheck=./types.sh": false, "vet=go vet ./...": false,
		"static=npx tsc --noEmit && npm run lint": false, "lint-node=npm run lint": false,
	} {
		name, cmd, _ := strings.Cut(gate, "=")
		if IsTest(config.NewGate(name, cmd)) != want {
			t.Errorf("IsTest(%s) should be %v", gate, want)
		}
	}
}

func TestAffectsSetup(t *testing.T) {
	for name, want := range map[string]bool{"web/package.json": true, "go.sum": true, "requirements/dev.txt": true, "settings.gradle": true, "notes.txt": false, "main.go": false} {
		if AffectsSetup(name) != want {
			t.Errorf("AffectsSetup(%s) should be %v", name, want)
		}
	}
}
