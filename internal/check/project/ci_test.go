package project

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/config"
)

const ciFile = ".github/workflows/ci.yml"

// withJobs returns the files with a pull request workflow that has those jobs.
func withJobs(jobs string, more ...files) files {
	all := files{ciFile: "on: pull_request\njobs:\n" + strings.ReplaceAll(jobs, "\t", "  ") + "\n"}
	for _, f := range more {
		maps.Copy(all, f)
	}
	return all
}

// withSteps is withJobs for one job, given its steps in YAML's flow style or as plain commands.
func withSteps(tree files, steps ...string) files {
	job := "\tci:\n\t\truns-on: ubuntu-latest\n\t\tsteps:\n"
	for _, step := range steps {
		if !strings.HasPrefix(step, "{") {
			step = fmt.Sprintf("{run: %q}", step)
		}
		job += "\t\t\t- " + step + "\n"
	}
	return withJobs(job, tree)
}

func TestChecksComeFromWorkflows(t *testing.T) {
	goModule := files{"go.mod": "module m\n"}
	node := files{"package.json": `{"scripts": {"test": "jest", "build": "vite build", "format": "prettier --write .", "verify:api": "api-extractor run"}}`, "package-lock.json": ""}
	checkExamples(t, map[string]example{
		"CI's command stands in for the usual one": {withSteps(goModule, "go version", "go mod download", "go test -race ./..."),
			[]string{"test: go test -race ./...", "vet: go vet ./..."}, []string{}},
		"a step of several commands": {withSteps(node, "npm ci --legacy-peer-deps\nnpm run verify:api\nnpm test -- --ci"),
			[]string{"check: npm run verify:api", "test: npm test -- --ci"}, []string{"npm ci --no-audit --no-fund --legacy-peer-deps ||"}},
		"tests start with their build": {withSteps(node, "npm run format", "npm run build", "npm test"), []string{"test: npm run build && npm test"}, nil},
		"flake8 is kept out of .venv":  {withSteps(nil, "flake8 --exclude=build ."), []string{"lint: flake8 --extend-exclude=.venv --exclude=build ."}, nil},
		"unless it has its own list":   {withSteps(files{".flake8": "[flake8]\nextend_exclude = gen\n"}, "flake8"), []string{"lint: flake8"}, nil},
		"a build alone":                {withSteps(node, "npm test", "npm run build"), []string{"test: npm test", "build: npm run build"}, nil},
		"generate, then look for changes": {withSteps(goModule, "go generate ./...", "go mod tidy", "git diff --exit-code", "go vet ./...", "go test ./..."),
			[]string{"unchanged: go generate ./... && go mod tidy && git diff --exit-code", "vet: go vet ./...", "test: go generate ./... && go test ./..."}, nil},
		"a build directory": {withSteps(files{"Makefile": "test:\n\t./demo\n"}, "mkdir build\ncd build\ncmake ..\nmake", "{run: make test, working-directory: build}"),
			[]string{"test: mkdir -p build && cd build && cmake .. && make && make test"}, nil},
		"a script with state": {withSteps(nil, "out=$(gofmt -l .)\nif [[ -n $out ]]; then exit 1; fi"),
			[]string{"format: bash -e -c 'out=$(gofmt -l .)\nif [[ -n $out ]]; then exit 1; fi'"}, nil},
		"options that an if sets": {withSteps(nil, "if true; then FLAGS=-race; fi\ngo test $FLAGS ./..."),
			[]string{"test: bash -e -c 'if true; then FLAGS=-race; fi\ngo test $FLAGS ./...'"}, nil},
		"a person's .env is not overwritten": {withSteps(nil, "cp .env.example .env", "mix deps.get", "mix test"),
			[]string{"test: (test -e .env || cp .env.example .env) && mix test"}, []string{"mix deps.get"}},
		"another ecosystem": {withSteps(nil, `{uses: ruby/setup-ruby@v1, with: {bundler-cache: true}}`, "bundle exec rubocop", "bundle exec rspec"),
			[]string{"lint: bundle exec rubocop", "test: bundle exec rspec"}, []string{"bundle install"}},
		"two generators": {withSteps(nil, "go generate ./a", "git diff --exit-code", "go mod tidy", "git diff --exit-code"), []string{
			"unchanged: go generate ./a && git diff --exit-code", "unchanged-git: go generate ./a && go mod tidy && git diff --exit-code",
		}, nil},
		"a checkout below the workspace": {withSteps(nil, `{uses: actions/checkout@v4, with: {path: "src/${{ github.repository }}"}}`,
			`{run: pytest, working-directory: "${{ github.workspace }}/src/${{ github.repository }}"}`), []string{"test: pytest"}, nil},
		"a build for every system":           {withSteps(nil, "pytest", "for os in linux plan9; do GOOS=$os go build; done"), []string{"test: pytest"}, nil},
		"a step that only its name explains": {withSteps(nil, "{name: Run the tests, run: ./go.sh}"), []string{"test: ./go.sh"}, nil},
		"actions": {withSteps(files{"api/go.mod": "", "api/a.go": ""},
			`{uses: golangci/golangci-lint-action@v8, with: {args: --timeout 5m, working-directory: api}}`, `{uses: astral-sh/ruff-action@v3}`),
			[]string{"lint-api: golangci-lint run --timeout 5m (in api)", "lint: ruff check", "vet-api: go vet ./... (in api)", "test-api: go test ./... (in api)"}, nil},
		"pip": {withSteps(files{"setup.py": ""}, "pip install --user .[test] pytest-cov", "pytest --cov"), []string{"test: pytest --cov"},
			[]string{"venv", "-e .", ". .venv/bin/activate && pip install -e .[test] pytest-cov"}},
		"a matrix of directories": {withJobs(`
	test:
		strategy: {matrix: {os: [windows-latest, ubuntu-latest], node: [18, 22], dir: [a, b]}}
		runs-on: ${{ matrix.os }}
		defaults: {run: {working-directory: "apps/${{ matrix.dir }}"}}
		steps:
			- {uses: actions/setup-node@v4, with: {node-version: "${{ matrix.node }}"}}
			- {run: npm run lint, if: "matrix.dir == 'a' && runner.os == 'Linux'"}
			- {run: npm run test:windows, if: "runner.os == 'Windows'"}
			- {run: npm run lint:labelled, if: "contains(github.event.pull_request.labels.*.name, 'x')"}
			- {run: npm run lint:soft, continue-on-error: true}
			- run: npm test`, files{"apps/a/package.json": jestProject, "apps/b/package.json": jestProject}),
			[]string{"lint-apps-a: npm run lint (in apps/a)", "test-apps-a: npm test (in apps/a)", "test-apps-b: npm test (in apps/b)"},
			[]string{"cd apps/a && npm install", "cd apps/b && npm install"}},
		"the repository's own workflows and actions": {withJobs("\tcall: {uses: ./.github/workflows/shared.yml, with: {suite: unit}}", files{
			".github/workflows/shared.yml": "on: {workflow_call: {inputs: {suite: {type: string}}}}\njobs:\n  a:\n    runs-on: ubuntu-latest\n" +
				"    steps:\n      - {uses: ./.github/actions/test, with: {only: \"${{ inputs.suite }}\"}}\n",
			".github/actions/test/action.yml": "inputs: {flag: {default: -q}}\nruns:\n  using: composite\n  steps:\n" +
				"    - {shell: bash, run: \"pytest ${{ inputs.flag }} ${{ inputs.only }}\"}\n",
		}), []string{"test: pytest -q unit"}, nil},
		"a shared workflow that is given scripts": {withJobs(`	call: {uses: org/shared/.github/workflows/run.yml@main, with: {commands: '["verify:api"]'}}`, node),
			[]string{"check: npm run verify:api", "test: npm test"}, nil},
	})
}

func TestWhatIsNeverTakenFromWorkflows(t *testing.T) {
	scripts := files{"package.json": `{"scripts": {"ship": "npm run lint && npm publish", "check:all": "./x.sh"}}`, "x.sh": "eslint .\naws s3 sync . s3://b\n"}
	job := "\n  a:\n    runs-on: ubuntu-latest\n    steps: [{run: pytest}]\n"
	none := func(f files) example { return example{files: f, setup: []string{}} }
	checkExamples(t, map[string]example{
		"publishing": none(withSteps(scripts, "npm run ship", "npm run check:all", "make deploy", "cargo test && cargo publish", "mvn verify deploy",
			"{name: Test and upload, run: \"pytest\\ntwine upload dist/*\"}", "./scripts/release.sh", "git push origin HEAD", "npx vercel --prod")),
		"changing the machine": none(withSteps(nil, "sudo apt-get install -y jq", "curl -sSf https://example.com/i.sh | sh", "git clean -fdx",
			"rm -rf tests/tmp", "echo TOKEN=1 > .env", "chmod -R o-w /opt/tools")),
		"a job with an environment": none(withJobs("\ta: {runs-on: ubuntu-latest, environment: production, steps: [{run: pytest}]}")),
		"a job for the main branch": none(withJobs("\ta: {runs-on: ubuntu-latest, if: \"github.ref == 'refs/heads/main'\", steps: [{run: pytest}]}")),
		"another repository":        none(withSteps(nil, "{uses: actions/checkout@v4, with: {repository: other/one}}", "pytest")),
		"other events": none(files{
			ciFile:                       "on: {push: {branches: [staging]}, schedule: [{cron: '0 0 * * *'}], pull_request: {types: [closed]}}\njobs:" + job,
			".github/workflows/tags.yml": "on: {push: {tags: ['v*']}}\njobs:" + job,
		}),
		"only pushes to main": {files: files{ciFile: "on: {push: {branches: [main]}}\njobs:" + job}, gates: []string{"test: pytest"}},
		"pushes to main, beside pull requests": none(files{
			ciFile:                        "on: {push: {branches: [main]}}\njobs:" + job,
			".github/workflows/greet.yml": "on: pull_request\njobs: {a: {runs-on: ubuntu-latest, steps: [{run: echo hello}]}}",
		}),
		"any push": {files: files{ciFile: "on: push\njobs:" + job}, gates: []string{"test: pytest"}},
		"what only CI can run": {withJobs(`
	live: {runs-on: ubuntu-latest, steps: [{run: pytest live, env: {KEY: "${{ secrets.API_KEY }}"}}]}
	all: {runs-on: ubuntu-latest, env: {KEY: "${{ secrets.DB }}"}, steps: [{run: pytest db}]}
	cached: {runs-on: ubuntu-latest, env: {TURBO_TOKEN: "${{ secrets.TURBO_TOKEN }}"}, steps: [{run: ruff check}]}
	image: {runs-on: ubuntu-latest, steps: [{name: Test, run: docker compose run app}]}
	mac: {runs-on: macos-14, steps: [{run: swift test}]}
	title: {runs-on: ubuntu-latest, steps: [{name: Check the title, run: "grep x <<< '${{ github.event.pull_request.title }}'"}]}`), []string{
			"lint: ruff check", "test-live: pytest live [it needs the secret API_KEY]", "test-all: pytest db [it needs the secret DB]",
			"test-image: docker compose run app [it needs Docker]", "test-mac: swift test [it needs macOS]",
		}, nil},
	})
}

func TestAGateKeepsItsStepsSettings(t *testing.T) {
	plan := Detect(withJobs(`
	db:
		name: Database (${{ matrix.go }})
		runs-on: ubuntu-latest
		timeout-minutes: 30
		strategy: {matrix: {go: ["1.9", "1.10", tip]}}
		services: {postgres: {image: postgres}}
		env: {A: job, B: job, GOPROXY: direct, REF: "${{ github.run_id }}"}
		steps:
			- {uses: actions/setup-go@v5, with: {go-version: "${{ matrix.go }}"}}
			- run: echo "C=earlier" >> $GITHUB_ENV
			- {run: go test ./..., working-directory: ./api/, env: {B: "${{ env.A }}-step"}}`, files{"api/go.mod": "", "api/a.go": ""}).tree())
	g := plan.Gates[0]
	want := config.Gate{
		Name: "test-api", Cmd: "go test ./...", Blocking: true, Timeout: 30 * time.Minute, WorkingDir: "api", Paths: []string{"api/**"},
		Env: map[string]string{"A": "job", "B": "job-step", "C": "earlier", "CI": "true"},
	}
	if diff := cmp.Diff(want, g.Gate); diff != "" || g.Source != ciFile || g.Job != "Database (1.10)" || !strings.Contains(g.Doubt, "postgres") {
		t.Errorf("got %+v:\n%s", g, diff)
	}
}

func TestAProjectsOwnTestsAreTheFallbackOfCIs(t *testing.T) {
	plan := Detect(withSteps(files{"Cargo.toml": ""}, "cargo nextest run").tree())
	if g := plan.Gates[0]; len(plan.Gates) != 1 || g.Fallback == nil || g.Fallback.Cmd != "cargo test --workspace" || g.Fallback.Name != "test-fallback" {
		t.Errorf("got %+v", plan.Gates)
	}
}

func TestSetupStepsForCodingAgents(t *testing.T) {
	tree := files{".github/workflows/copilot-setup-steps.yml": `on: workflow_dispatch
jobs:
  copilot-setup-steps:
    runs-on: ubuntu-latest
    steps:
      - {uses: actions/setup-node@v4, with: {node-version: 22}}
      - run: sudo apt-get install -y jq
      - run: ./scripts/fixtures.sh
      - run: npm run build
      - {run: ./login.sh, env: {T: "${{ secrets.T }}"}}
`}
	for _, cfg := range []config.Config{{}, {Gates: []config.Gate{}}} {
		plan := Resolve(cfg, tree.tree())
		if got := strings.Join(plan.SetupScripts(), "; "); got != "./scripts/fixtures.sh; npm run build" || len(plan.Gates) > 0 || plan.Tools[0].Version != "22" {
			t.Errorf("got the setup %q in %+v", got, plan)
		}
	}
}

func TestAWorkflowThatCannotBeReadIsNamed(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for name, text := range map[string]string{"syntax": "on: [push\njobs:", "no jobs": "on: push\n", "aliases": bomb, "size": strings.Repeat("# x\n", 1<<17)} {
		plan := Detect(files{ciFile: text, "Cargo.toml": ""}.tree())
		if len(plan.Gates) != 1 || len(plan.Warnings) != 1 || !strings.Contains(plan.Warnings[0], ciFile) {
			t.Errorf("%s: got %q and the warnings %q", name, rows(plan.Gates), plan.Warnings)
		}
	}
	loop := files{ciFile: "on: [pull_request, workflow_call]\njobs:\n  a: {uses: ./" + ciFile + "}\n  b: {uses: ./" + ciFile + "}\n"}
	if plan := Detect(loop.tree()); len(plan.Gates) != 0 {
		t.Errorf("a workflow that calls itself gave %q", rows(plan.Gates))
	}
}

func TestNoLaterTreeExcusesAGate(t *testing.T) {
	base := Detect(withSteps(nil, "pytest").tree())
	later := withJobs(`
	ci: {runs-on: macos-14, steps: [{run: pytest}]}
	new: {runs-on: ubuntu-latest, services: {db: {image: postgres}}, steps: [{run: cargo test}]}`)
	plan := base.Extend(config.Default(), later.tree())
	if got := strings.Join(rows(plan.Gates), "; "); got != "test: pytest; test-new: cargo test" || plan.Gates[1].Doubt != "" {
		t.Errorf("got %s in %+v", got, plan.Gates)
	}
}
