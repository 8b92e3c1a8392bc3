package project

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/project/command"
	"ralph/internal/config"
)

// role is what a command is for. Found gates are named after theirs.
type role string

// The roles of gates.
const (
	roleTypecheck role = "typecheck"
	roleVet       role = "vet"
	roleLint      role = "lint"
	roleFormat    role = "format"
	roleCheck     role = "check"
	roleBuild     role = "build"
	roleTest      role = "test"
	// roleUnchanged is a check that the steps before it changed no file.
	roleUnchanged role = "unchanged"
)

// The roles of other commands in a workflow.
const (
	roleUnknown role = ""
	roleNothing role = "nothing"
	roleInstall role = "install"
	// rolePrepare makes files that later steps need, and roleFix rewrites files in place.
	rolePrepare role = "prepare"
	roleFix     role = "fix"
	// roleMachine changes the machine or the repository's history, or may overwrite a person's files.
	roleMachine role = "machine"
	roleDocker  role = "docker"
	// roleReport sends coverage to a service, and rolePublish deploys or releases.
	roleReport  role = "report"
	rolePublish role = "publish"
)

// roles are those of a project's own gates, in the order in which they run.
var roles = []role{roleTypecheck, roleVet, roleLint, roleFormat, roleCheck, roleBuild, roleTest}

// checks reports whether a command of this role judges the code.
func (r role) checks() bool { return r == roleUnchanged || r != roleBuild && slices.Contains(roles, r) }

type rule struct {
	role    role
	pattern *regexp.Regexp
}

// starts matches a command line that starts with one of the alternatives, up to the end of a word.
func starts(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + strings.Join(alternatives, "|") + `)(?:[ =]|$)`)
}

const (
	managers   = `(?:npm|pnpm|yarn|bun)`
	cargo      = `cargo (?:\+\S+ )?`
	formatters = `(?:prettier|black|isort|ruff format|` + cargo + `fmt|rustfmt|dprint|clang-format\S*|oxfmt|biome format|shfmt|` +
		`(?:deno|terraform|zig|taplo) fmt|(?:dotnet|mix|dart) format|gofmt|gofumpt|goimports|golangci-lint fmt|stylua)`
)

var inert = starts(`echo|printf|true|:|\[|test|exit|set|export|unset|ls|pwd|cat|env|printenv|which|type|date|sleep|uname|nproc|whoami|df|free|tree`,
	`sort|head|tail|tee|wc|grep|find|xargs|tr|cut|awk|dirname|basename|read|trap|go (?:env|version|list|tool cover)`, `.* --version$|\S+ (?:-version|-[vV])$|jq`,
	managers+` (?:ls|list|why|store|cache|config (?:get|list))`, `pip\S* (?:list|freeze|show|cache)`, `git (?:log|show|rev-parse|branch)`)

// programRules say what a program does. The first that matches wins.
var programRules = []rule{
	{rolePublish, starts(
		`(?:`+managers+`|cargo|poetry|uv|hatch|flit|pdm|lerna|changeset|vsce|ovsx|jsr|deno|gem|mix|dotnet|nuget|helm|docker|podman|git|twine|pkg-pr-new)`+
			`(?: \S+){0,4}? (?:hex\.)?(?:publish|push|upload|login)`,
		`gh|aws|gcloud|gsutil|az|kubectl|pulumi|vercel|netlify|flyctl|fly|heroku|ssh|scp|sftp|semantic-release|release-it|gh-pages|chromatic|surge`,
		`(?:wrangler|firebase|serverless|sls|cdk|sam|sst|mkdocs|mike)(?: pages)? (?:gh-)?(?:deploy|publish)`, `(?:terraform|tofu) (?:apply|destroy)`,
		`helm (?:install|upgrade)`, `goreleaser(?: release|$)`, `ansible-playbook`, `mvnw? (?:.* )?(?:deploy|release:\w+)`, `gradlew? (?:.* )?\S*publish\w*`,
		`curl .*(?:-X ?(?:POST|PUT)|--upload-file|--data\S*|-d|-T)`)},
	{roleReport, starts(`codecov\S*|coveralls|goveralls|sonar-scanner|codacy\S*|cc-test-reporter|coverage (?:report|xml|html|lcov|combine|json)`, `(?:nyc|c8) report`, `lcov|genhtml|gcovr?`)},
	{roleDocker, starts(`docker|docker-compose|podman|kind|minikube|cross`)},
	{roleMachine, starts(`apt|apt-get|add-apt-repository|dpkg|yum|dnf|apk|brew|choco|snap|conda|mamba|micromamba|rustup|nvm|corepack|asdf`,
		`curl|wget|systemctl|service|sysctl|ulimit|locale-gen|update-alternatives|psql|mysql|createdb`, `(?:playwright|cypress) install\S*`,
		`git (?:config|fetch|clone|pull|checkout|switch|reset|clean|commit|stash|merge|rebase|add|apply|tag|remote|submodule|lfs|worktree)`,
		managers+` (?:config|set|link)`, `go env -w`, `(?:make|ninja) (?:.* )?install$`, `cmake --install \S+(?: --config \S+)?$`,
		`(?:mkdir|touch|chmod|chown) (?:.* )?(?:/\w|~)\S*`)},
	{roleInstall, starts(managers+`(?: -\S+)* (?:ci|i|install|add|rm|remove|uninstall|update|global)`, `yarn(?: --\S+)*$`, `nci|ni`, `pip[\d.]* (?:-\S+ )*(?:un)?install`,
		`uv (?:sync|venv|pip|tool install|python)`, `(?:poetry|pdm|pipenv|pipx) (?:install|sync|config)`, `venv|virtualenv`, `go (?:mod download|install|get)`, cargo+`(?:fetch|install)`,
		`bundle(?: install|$)`, `gem install`, `composer (?:install|update)`, `dotnet (?:tool )?restore`, `mix (?:deps\.get|local\.\w+)`, `deno install`, `(?:dart|flutter) pub get`)},
	{roleUnchanged, starts(`git (?:-\S+ )*(?:diff|diff-index|diff-files|status) (?:.* )?(?:--exit-code|--quiet|--porcelain|--short|-s|--name-only)`, `go mod tidy -diff`)},
	{roleNothing, inert},
	{roleFormat, starts(formatters + ` (?:.* )?(?:--check\S*|-c|check|-check|--diff|--dry-run|--list-different|--verify-no-changes|--set-exit-if-changed)`)},
	{roleFix, starts(formatters+` (?:.* )?(?:-w|-i|--write)`, `go (?:mod tidy|fmt|fix)`)},
	{roleFormat, starts(formatters + ` (?:.* )?-[ld]`)},
	{roleFix, starts(formatters)},
	{roleTest, starts(`go test|gotestsum|richgo test|ginkgo`, cargo+`(?:test|nextest|llvm-cov|tarpaulin)`, `pytest|py\.test|unittest|nose2|nosetests|coverage run|hatch test`,
		`\S*(?:manage|setup)(?:\.py)? test`, `jest|vitest|_?mocha|ava|tap|tape|uvu|jasmine|karma|borp|bats|rspec|phpunit|pest|ctest|prove`, `(?:node|tsx) (?:.* )?--test`,
		`(?:playwright|bun|deno|meson|dotnet|mix|swift|dart|flutter|zig build|stack|cabal|sbt|bazel\w*|lein|rebar3|rails|ng|react-scripts) test`, `cypress run`,
		`mvnw? (?:.* )?(?:test|verify|install|package)`, `gradlew? (?:.* )?\S*(?:[tT]est|check|build)`, `xcodebuild (?:.* )?test`)},
	{roleTypecheck, starts(`(?:tsc|tsgo|vue-tsc) (?:.* )?--noEmit`, `svelte-check|tsd|mypy|pyright|basedpyright|ty check|deno check|flow check`, cargo+`check`)},
	{roleVet, starts(`go vet`)},
	{roleLint, starts(`golangci-lint|staticcheck|revive|eslint|oxlint|xo|standard|stylelint|biome|knip|publint|markdownlint\S*|ruff|flake8|pylint|pycodestyle`,
		`pre-commit run|prek|rubocop|standardrb|shellcheck|actionlint|yamllint|codespell|cspell|phpstan|psalm|phpcs|swiftlint|deno lint|mix credo`, cargo+`clippy`)},
	{roleBuild, starts(`(?:go|dotnet|swift|zig|vite|next) build`, cargo+`build`, `tsc|cmake --build|ninja|meson compile|mix compile`, `mvnw?|gradlew?`)},
	{rolePrepare, starts(`go generate|cmake|meson|configure|autoreconf|autogen\.sh|mkdir|touch|chmod|prisma generate|buf generate|sqlc generate`)},
}

func nameRule(r role, words string) rule {
	return rule{r, regexp.MustCompile(`(?i)(?:^|[^a-z])(?:` + words + `)(?:[^a-z]|$)`)}
}

// nameRules say what the name of a script, a target or a step suggests. The first that matches wins.
var nameRules = []rule{
	nameRule(rolePublish, `deploy\w*|publish|upload|^release|release$`),
	nameRule(roleNothing, `bench\w*|perf|fuzz\w*|watch|^serve|^start|audit|vuln\w*|clean$`),
	nameRule(roleInstall, `install\w*|setup|bootstrap|ensure|^deps$|^init$`),
	nameRule(roleUnchanged, `diff.?check|check.?(?:diff|dirty|clean)`),
	nameRule(roleTypecheck, `types|type.?check\w*|typing|mypy|tsc`),
	nameRule(roleFormat, `(?:format\w*|fmt|prettier).?check|(?:check|test).?(?:format\w*|fmt)`),
	nameRule(roleLint, `\w*lint(?:ing|ers?)?|style|clippy`),
	nameRule(roleVet, `vet`),
	nameRule(roleTest, `tests?|testing|unit|unittests?|specs?|e2e|integration|cover|coverage|cov|race|py\d*`),
	nameRule(roleCheck, `\w*checks?|verify|validate|ci`),
	nameRule(roleFix, `format|fmt|fix|tidy`),
	nameRule(rolePrepare, `generate|gen|codegen|prepare|configure`),
	nameRule(roleBuild, `build|compile|all|dist`),
}

func firstRule(rules []rule, text string) role {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.pattern.MatchString(text) }); i >= 0 {
		return rules[i].role
	}
	return roleUnknown
}

var (
	// launcher matches the words that only find and start another program.
	launcher = regexp.MustCompile(`^(?:python[\d.]* (?:-[A-Za-ln-z]\w* )*(?:-[A-Z]*m )?|(?:uvx|pipx run|uv tool run)(?: --?(?:with|from|python|p|spec) \S+| -\S+)* |go (?:tool|run) |xargs(?: -[nPI] \S+| -\S+)* |find .* -exec )`)
	// taskCall matches a program that runs named tasks, and captures its arguments.
	taskCall         = regexp.MustCompile(`^(?:g?make|just|task|rake|bake|tox|nox|poe|invoke|turbo|nx|lerna|mage|composer|mise|deno task|` + managers + `)(?: |$)(.*)`)
	runsDependencies = set("pnpm yarn bun")
	notTasks         = set("run run-script run-many exec r")
	// valuedFlags are the options of such programs whose value names no task.
	valuedFlags = set("-C --directory -f --file -j --filter -F --prefix --dir --cwd --workspace workspace -c --python")
)

// words returns a call as the program that does the work, by its plain name, and that program's arguments.
func words(call command.Call) []string {
	line := call.String()
	// A package manager also runs the programs of dependencies, as in "pnpm vitest".
	if _, rest, _ := strings.Cut(line, " "); !call.Followed && runsDependencies[call.Program()] && firstRule(programRules, rest).checks() {
		line = rest
	}
	if rest := strings.Fields(launcher.ReplaceAllString(line, "")); len(rest) > 0 && !strings.HasPrefix(line, "go tool cover") {
		program, _, _ := strings.Cut(rest[0], "@")
		return append([]string{path.Base(program)}, rest[1:]...)
	}
	return append([]string{call.Program()}, call.Args[1:]...)
}

// task returns the names that a call gives to a task runner, or else the name of the script that it runs, or "".
func task(call command.Call) string {
	all := words(call)
	match := taskCall.FindStringSubmatch(strings.Join(all, " "))
	if match == nil {
		script := call.Args[0]
		if i := slices.IndexFunc(call.Args[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }); i >= 0 && interpreter.MatchString(call.Program()) {
			script = call.Args[1+i]
		}
		if strings.Contains(script, "/") && !strings.HasPrefix(script, "/usr/") || scriptType[path.Ext(script)] {
			return strings.TrimSuffix(path.Base(script), path.Ext(script))
		}
		return ""
	}
	var names []string
	arguments := strings.Fields(match[1])
	for i := 0; i < len(arguments) && arguments[i] != "--"; i++ {
		if word := arguments[i]; valuedFlags[word] {
			i++
		} else if word[0] != '-' && !strings.Contains(word, "=") && !notTasks[word] {
			names = append(names, word)
		}
	}
	return strings.Join(names, " ")
}

var (
	scriptType  = set(".sh .bash .py .js .mjs .cjs .ts .rb")
	interpreter = regexp.MustCompile(`^(?:(?:ba|z)?sh|python[\d.]*|node|tsx|ruby|perl|php)$`)
)

// defaultTasks say what a task runner does when it is given no name.
var defaultTasks = map[string]role{"tox": roleTest, "nox": roleTest, "rake": roleTest, "make": roleBuild}

// roleOfCall says what one call does, by its program or else by the name of its task.
func roleOfCall(call command.Call) role {
	if slices.Contains(call.Wrappers, "sudo") {
		return roleMachine
	}
	if r := firstRule(programRules, strings.Join(words(call), " ")); r != roleUnknown {
		return r
	}
	return firstRule(nameRules, task(call))
}

// precedence orders roles by which says most about a command that does several things.
var precedence = []role{
	roleTest, roleUnchanged, roleTypecheck, roleLint, roleVet, roleFormat, roleCheck, roleDocker, roleMachine, roleInstall, roleReport,
	roleBuild, roleFix, rolePrepare, roleUnknown, roleNothing,
}

// roleOf says what a command is for, given all that it calls.
func roleOf(calls []command.Call) role {
	best := roleNothing
	for _, call := range calls {
		r := roleOfCall(call)
		switch {
		case r == rolePublish:
			return r
		case r == roleUnknown && task(call) == "" && !call.Indirect:
			r = defaultTasks[words(call)[0]]
		}
		if (r != roleUnknown || !call.Followed) && slices.Index(precedence, r) < slices.Index(precedence, best) {
			best = r
		}
	}
	other := func(c command.Call) bool {
		return !c.Followed && slices.Contains([]role{roleUnknown, roleBuild}, roleOfCall(c))
	}
	if best == roleInstall && calls[0].Followed && slices.ContainsFunc(calls, other) {
		// The script installs something only for the sake of its real work.
		best = roleUnknown
	}
	if len(calls) == 0 || slices.ContainsFunc(calls[1:], func(c command.Call) bool { return !c.Indirect }) || !calls[0].Followed {
		return best
	}
	return namedOr(roleOfCall(calls[0]), best)
}

// namedOr chooses between what a script's name says and what it was seen to do.
func namedOr(named, seen role) role {
	switch {
	case named == roleNothing, named == roleLint, named == roleFormat, named == roleTypecheck, named == roleInstall && seen != roleMachine && !seen.checks(),
		named == roleBuild && seen != roleTest && seen != roleUnchanged:
		return named
	case named == roleUnknown && seen == roleNothing:
		// A script of plain shell commands does something, even if none of them says what.
		return roleUnknown
	}
	return seen
}

var (
	testName  = regexp.MustCompile(`(?i)test|spec|e2e|integration|cover`)
	checkName = regexp.MustCompile(`(?i)^(?:.*lint.*|vet|fmt|format(?:ting)?|style|prettier|types?|type[-_:]?check|check[-_:]?types|tsc|mypy|clippy|ruff|build|compile|unchanged)(?:[-_:.].*)?$`)
	// foundCheck matches the name of a found gate that runs no tests, even if the rest of it says "e2e".
	foundCheck = regexp.MustCompile(`^(?:typecheck|vet|lint|format)-`)
)

// IsTest reports whether a gate may run tests. It is false only for what is clearly lint, format, typecheck or build.
func IsTest(g config.Gate) bool {
	var seen []role
	for _, call := range command.Calls(filetree.Empty(), command.Command{Script: g.Cmd}, nil) {
		seen = append(seen, roleOfCall(call))
	}
	switch {
	case slices.Contains(seen, roleTest), testName.MatchString(g.Name) && !foundCheck.MatchString(g.Name):
		return true
	case checkName.MatchString(g.Name):
		return false
	}
	return slices.ContainsFunc(seen, func(r role) bool { return r == roleUnknown || r == roleCheck })
}

// OnlyLooksForChanges reports whether a gate does nothing but check that no file has changed, as `git diff --exit-code` does.
func OnlyLooksForChanges(tree fs.FS, g config.Gate) bool {
	return onlyLooksForChanges(command.Calls(filetree.New(tree), command.Command{Script: g.Cmd, Dir: g.WorkingDir}, nil))
}

func onlyLooksForChanges(calls []command.Call) bool {
	return roleOf(calls) == roleUnchanged && !slices.ContainsFunc(calls, func(c command.Call) bool {
		return !c.Followed && c.Program() != "git" && roleOfCall(c) != roleNothing
	})
}
