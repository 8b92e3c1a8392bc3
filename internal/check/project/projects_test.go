package project

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/config"
)

// rows describes each gate as "name: command (in directory) [why it is never run]".
func rows(gates []Gate) []string {
	var all []string
	for _, g := range gates {
		row := g.Name + ": " + strings.TrimPrefix(g.Cmd, inVenv)
		if g.WorkingDir != "" {
			row += " (in " + g.WorkingDir + ")"
		}
		if g.Unusable != "" {
			row += " [" + g.Unusable + "]"
		}
		all = append(all, row)
	}
	return all
}

type example struct {
	files files
	gates []string
	// setup has a part of each command, in order. It is not compared when it is nil.
	setup []string
}

func checkExamples(t *testing.T, examples map[string]example) {
	t.Helper()
	for name, c := range examples {
		for variant, change := range map[string]func(string) string{
			"":                func(text string) string { return text },
			" as Windows has": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			saved := files{}
			for file, text := range c.files {
				saved[file] = change(text)
			}
			plan := Detect(saved.tree())
			if diff := cmp.Diff(c.gates, rows(plan.Gates)); diff != "" {
				t.Errorf("%s%s: gates (-want +got):\n%s", name, variant, diff)
			}
			if scripts := plan.SetupScripts(); c.setup != nil && !slices.EqualFunc(scripts, c.setup, strings.Contains) {
				t.Errorf("%s%s: setup %q, want %q", name, variant, scripts, c.setup)
			}
			if again := plan.Extend(config.Default(), saved.tree()); !slices.Equal(rows(again.Gates), rows(plan.Gates)) || !slices.Equal(again.Setup, plan.Setup) {
				t.Errorf("%s%s: a second look gave %q and %q", name, variant, rows(again.Gates), again.SetupScripts())
			}
		}
	}
}

var twoProjects = files{
	"backend/go.mod": "module backend\n", "backend/go.sum": "", "backend/main.go": "",
	"frontend/package.json": jestProject, "frontend/pnpm-lock.yaml": "",
}

func TestProjectsAtAnyDepth(t *testing.T) {
	checkExamples(t, map[string]example{
		"two projects": {twoProjects, []string{
			"vet-backend: go vet ./... (in backend)", "test-backend: go test ./... (in backend)", "test-frontend: pnpm run test (in frontend)",
		}, []string{"cd backend && go mod download", "cd frontend && (pnpm install"}},
		"a name with a space": {files{"my app/package.json": jestProject}, []string{"test-my-app: npm test (in my app)"}, []string{"cd 'my app' && npm"}},
		"samples and copies": {files{
			"Cargo.toml": "", "examples/a/package.json": jestProject, "src/testdata/go.mod": "", "vendor/b/Cargo.toml": "", "docs/requirements.txt": "sphinx",
			"tools/go.mod": "", "tools/tools.go": "",
		}, []string{"test: cargo test --workspace"}, []string{}},
		"a workspace with a root script": {files{
			"package.json": `{"scripts": {"test": "pnpm -r test"}}`, "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
			"packages/a/package.json": jestProject, "packages/b/package.json": jestProject,
		}, []string{"test: pnpm run test"}, []string{"pnpm install"}},
		"a workspace with none": {files{
			"package.json": `{"workspaces": {"packages": ["libs/**", "!libs/own"]}}`, "libs/a/package.json": jestProject, "libs/own/package.json": jestProject,
		}, []string{"test-libs-a: npm test (in libs/a)", "test-libs-own: npm test (in libs/own)"}, []string{"npm install", "cd libs/own && npm install"}},
		"go.work": {files{"go.work": "go 1.22\nuse (\n\t./a\n\t./b\n)\n", "a/go.mod": "", "a/a.go": "", "b/go.mod": "", "b/b.go": ""},
			[]string{"vet: go vet " + workspacePackages, "test: go test " + workspacePackages}, nil},
		"a Cargo workspace": {files{"Cargo.toml": "[workspace]\nmembers = ['a']\nexclude = ['own']\n", "a/Cargo.toml": "", "own/Cargo.toml": ""},
			[]string{"test: cargo test --workspace", "test-own: cargo test --workspace (in own)"}, nil},
		"an included makefile": {files{"Makefile": "include mk/*.mk\n", "mk/test.mk": "test:\n\t./run\n"}, []string{"test: make test"}, nil},
		"a Makefile that runs a project below it": {files{"Makefile": "test:\n\t$(MAKE) -C api test\n", "api/Makefile": "test:\n\tcargo test\n", "api/Cargo.toml": ""},
			[]string{"test: make test"}, nil},
		"other names for scripts": {files{"package.json": `{"scripts": {"types": "tsc", "check": "eslint .", "test": "jest"}}`},
			[]string{"typecheck: npm run types", "check: npm run check", "test: npm test"}, nil},
	})
}

func TestMoreEcosystems(t *testing.T) {
	const cmakeTests = "project(c)\nenable_testing()\n"
	checkExamples(t, map[string]example{
		"setup.py": {files{"setup.py": "setup(extras_require={'test': ['x']})", "pkg/tests/test_a.py": "def test_a(): pass"},
			[]string{"test: python3 -m pytest"}, []string{"venv", "-e '.[test]'", " pytest"}},
		"requirements.txt": {files{"requirements.txt": "flask\n", "test_app.py": unitTest}, []string{"test: python3 -m unittest discover"}, []string{"venv", "-r requirements.txt"}},
		"Django":           {files{"requirements.txt": "django\n", "manage.py": "", "shop/tests.py": ""}, []string{"test: python3 -m manage test"}, nil},
		"tox":              {files{"tox.ini": "[testenv]\ncommands = pytest\n"}, []string{"test: tox -e py"}, []string{"venv", " tox"}},
		"CMake beside a demo": {files{"CMakeLists.txt": cmakeTests, "lib/CMakeLists.txt": cmakeTests, "Makefile": "test: demo\n\t./demo\n"},
			[]string{"test: " + cmakeBuild + " && ctest --test-dir .ralph-build --output-on-failure"}, nil},
		"CMake with no tests": {files{"CMakeLists.txt": "PROJECT(c)\n"}, []string{"build: " + cmakeBuild}, nil},
		"Maven":               {files{"pom.xml": "<modules><module>a</module></modules>", "a/pom.xml": ""}, []string{"test: mvn --batch-mode test"}, nil},
		"Gradle":              {files{"settings.gradle.kts": "", "gradlew": "", "app/build.gradle.kts": ""}, []string{"test: sh ./gradlew --no-daemon test"}, nil},
	})
}

func TestAStoryRunsTheGatesThatItCanAffect(t *testing.T) {
	tree := files{"lib/go.mod": "module lib\n", "lib/lib.go": "", "backend/go.mod": "module backend\nreplace lib => ../lib\n"}
	for name, text := range twoProjects {
		if tree[name] == "" {
			tree[name] = text
		}
	}
	names := func(gates []Gate) (all string) {
		for _, g := range gates {
			if g.Configured() || g.role == roleTest {
				all += g.Name + " "
			}
		}
		return strings.TrimSpace(all)
	}
	for changed, want := range map[string]string{
		"frontend/a.js": "test-frontend", "backend/main.go": "test-backend", "lib/lib.go": "test-backend test-lib", "README.md": "",
		"schema/api.json": "test-backend test-frontend test-lib", "frontend-old/a.js": "test-backend test-frontend test-lib",
	} {
		if got := names(Detect(tree.tree()).Affected([]string{changed})); got != want {
			t.Errorf("%s runs %q, want %q", changed, got, want)
		}
	}
	cfg := config.Config{Gates: []config.Gate{{Name: "all"}, {Name: "css", Paths: []string{"**/*.css"}}, {Name: "web", Paths: []string{"web"}}}}
	for changed, want := range map[string]string{"a/b.css": "all css", "web/a.js": "all web", "schema/api.json": "all"} {
		if got := names(Resolve(cfg, tree.tree()).Affected([]string{changed})); got != want {
			t.Errorf("with paths configured, %s runs %q, want %q", changed, got, want)
		}
	}
}

func TestTooManyProjectsAreNamed(t *testing.T) {
	many := files{}
	for i := range 3 * maxProjects {
		many[strings.Repeat("a", i+1)+"/Cargo.toml"] = ""
	}
	if plan := Detect(many.tree()); len(plan.Gates) != maxProjects || len(plan.Warnings) != 1 {
		t.Errorf("got %d gates, and the warnings %q", len(plan.Gates), plan.Warnings)
	}
}
