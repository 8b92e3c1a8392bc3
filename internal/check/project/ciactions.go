package project

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"ralph/internal/check/project/workflow"
	"ralph/internal/config"
)

// toolActions are the well-known actions that install a tool, each with the input that names its version.
var toolActions = map[string]struct{ tool, input string }{
	"actions/setup-node": {"node", "node-version"}, "actions/setup-go": {"go", "go-version"},
	"actions/setup-python": {"python", "python-version"}, "actions/setup-java": {"java", "java-version"},
	"actions/setup-dotnet": {"dotnet", "dotnet-version"}, "ruby/setup-ruby": {"ruby", "ruby-version"},
	"shivammathur/setup-php": {"php", "php-version"}, "erlef/setup-beam": {"elixir", "elixir-version"},
	"oven-sh/setup-bun": {"bun", "bun-version"}, "denoland/setup-deno": {"deno", "deno-version"},
	"pnpm/action-setup": {"pnpm", "version"}, "astral-sh/setup-uv": {"uv", "version"},
	"snok/install-poetry": {"poetry", "version"}, "abatilo/actions-poetry": {"poetry", "poetry-version"},
	"pdm-project/setup-pdm": {"pdm", "version"}, "dtolnay/rust-toolchain": {"rust", "toolchain"},
	"actions-rs/toolchain": {"rust", "toolchain"}, "actions-rust-lang/setup-rust-toolchain": {"rust", "toolchain"},
	"extractions/setup-just": {"just", "just-version"}, "arduino/setup-task": {"task", "version"},
	"lukka/get-cmake": {"cmake", "cmakeversion"}, "jwlawson/actions-setup-cmake": {"cmake", "cmake-version"},
	"golangci/golangci-lint-action": {"golangci-lint", "version"}, "dominikh/staticcheck-action": {"staticcheck", "version"},
	"astral-sh/ruff-action": {"ruff", "version"}, "chartboost/ruff-action": {"ruff", "version"}, "pre-commit/action": {"pre-commit", ""},
}

// linters gain rules with each release.
var linters = set("golangci-lint staticcheck ruff")

// installingAction matches the names of other actions that probably bring a program which later steps need.
var installingAction = regexp.MustCompile(`setup|install|compose|toolchain|postgres|mysql|redis|mongo`)

var scriptName = regexp.MustCompile(`[\w:.-]+`)

// action notes the tools that an action installs, and returns the script that does what it does, if one is known.
func (j *jobReader) action(step workflow.Step) (script, dir string) {
	with := step.With
	known, installs := toolActions[step.Uses]
	if installs {
		version := j.versionFor(step, known.tool, known.input)
		if j.addTool(known.tool, version); plainVersion(version) == "" && linters[known.tool] {
			j.doubt = cmp.Or(j.doubt, "its workflow takes whichever "+known.tool+" is newest, and the one here objects to the base")
		}
		if known.tool == "uv" && with["python-version"] != "" {
			j.addTool("python", with["python-version"])
		}
	}
	if script = actionScript(step); script != "" {
		return script, cmp.Or(with["working-directory"], with["working_directory"])
	}
	switch {
	case step.Uses == "actions/checkout":
		j.checkout = inWorkspace(with["path"])
	case step.Uses == "actions/download-artifact":
		j.prepared, j.artifacts = append(j.prepared, j.artifacts...), nil
		j.doubt = cmp.Or(j.doubt, "CI gives it files from another job")
	case strings.Contains(step.Uses, "/.github/workflows/"):
		// A shared workflow in another repository is often told only which of the package's scripts to run.
		var scripts []string
		for _, name := range scriptName.FindAllString(with["command"]+" "+with["commands"]+" "+with["script"]+" "+with["scripts"], 20) {
			if readPackage(j.repo.root()).Has(name) {
				scripts = append(scripts, managerOf(j.repo.root()).run(name))
			}
		}
		return strings.Join(scripts, "\n"), ""
	case !installs && installingAction.MatchString(step.Uses) && !strings.HasPrefix(step.Uses, "gradle/"):
		j.doubt = cmp.Or(j.doubt, "CI first uses the action "+step.Uses+", which Ralph does not repeat")
	}
	return "", ""
}

// actionScript returns the command that a well-known action runs, or "".
func actionScript(step workflow.Step) string {
	with := step.With
	line := func(parts ...string) string { return strings.Join(strings.Fields(strings.Join(parts, " ")), " ") }
	switch step.Uses {
	case "golangci/golangci-lint-action":
		if with["install-only"] == "true" || with["args"] == "--help" || with["args"] == "--version" {
			return ""
		}
		if with["only-new-issues"] == "true" {
			return line("golangci-lint run --new-from-rev=origin/HEAD", with["args"])
		}
		return line("golangci-lint run", with["args"])
	case "dominikh/staticcheck-action":
		return "staticcheck ./..."
	case "astral-sh/ruff-action", "chartboost/ruff-action":
		return line("ruff", cmp.Or(with["args"], "check"), with["src"])
	case "pre-commit/action":
		return line("pre-commit run", cmp.Or(with["extra_args"], "--all-files"))
	case "actions-rs/cargo":
		return line("cargo", with["command"], with["args"])
	case "gradle/gradle-build-action":
		if with["arguments"] != "" {
			return line("./gradlew", with["arguments"])
		}
	case "ruby/setup-ruby", "ruby/setup-ruby-pkgs":
		if with["bundler-cache"] == "true" {
			return "bundle install"
		}
	case "ramsey/composer-install":
		return "composer install"
	case "nick-fields/retry", "nick-invision/retry":
		return with["command"]
	case "coactions/setup-xvfb":
		return with["run"]
	}
	return ""
}

func (j *jobReader) versionFor(step workflow.Step, tool, input string) string {
	if file := step.With[input+"-file"]; file != "" && step.With[input] == "" {
		if name, inside := j.locate("", file); inside {
			return versionIn(folder{j.repo.tree, path.Dir(name)}, path.Base(name), tool)
		}
	}
	// An input may list several versions, of which the last becomes the default.
	lines := strings.Split(strings.TrimSpace(step.With[input]), "\n")
	if version := lines[len(lines)-1]; version != "" || step.Uses != "dtolnay/rust-toolchain" || !strings.HasPrefix(step.Ref, "1.") {
		return version
	}
	return step.Ref
}

var containerImage = regexp.MustCompile(`^(?:\S+/)?(node|python|golang|rust|ruby):(\d+(?:\.\d+)*)`)

// containerTool notes the tool of a language's official image.
func (j *jobReader) containerTool() {
	if match := containerImage.FindStringSubmatch(j.job.Container); match != nil {
		j.addTool(strings.Replace(match[1], "golang", "go", 1), match[2])
	}
}

func (j *jobReader) addTool(name, version string) {
	j.tools = append(j.tools, Tool{Tool: config.Tool{Name: name, Version: version}, Source: j.job.File, OneOfMany: j.job.ManyVersions})
}
