package project

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/pelletier/go-toml/v2"
)

const (
	// inVenv falls back to the system's programs when a configured setup makes no .venv.
	inVenv     = `PATH="$PWD/.venv/bin:$PATH" `
	makeVenv   = "test -x .venv/bin/python || python3 -m venv .venv"
	pipInstall = ".venv/bin/python -m pip install --quiet --disable-pip-version-check "
)

var (
	// devGroups are the extras and dependency groups that hold what tests need.
	devGroups = []string{"dev", "test", "tests", "testing"}
	// requirementsFiles are those that running the tests may need.
	requirementsFiles = strings.Fields(`requirements.txt requirements-dev.txt requirements_dev.txt dev-requirements.txt
		requirements-test.txt requirements_test.txt requirements-tests.txt test-requirements.txt requirements/dev.txt
		requirements/test.txt requirements/tests.txt tests/requirements.txt`)
	pythonTest = regexp.MustCompile(`^test.*\.py$|_test\.py$`)
	// localRequirement finds a directory of the same repository in a requirements file.
	localRequirement = regexp.MustCompile(`(?m)^(?:-e +)?(\.\./[^\s\[]*)`)
)

// pythonManifests are the files that make a directory a Python project.
var pythonManifests = []string{"pyproject.toml", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"}

var pythonEcosystem = &ecosystem{
	name:     "python",
	programs: set("python python3 pytest unittest tox nox coverage uv poetry hatch pdm"),
	manifest: func(f folder) string { return f.first(pythonManifests...) },
	includes: func(outer, inner folder) bool {
		return inner.first("pyproject.toml", "setup.py") == "" && outer.first("pyproject.toml", "setup.py") != "" ||
			slices.ContainsFunc(readPyproject(outer).Tool.UV.Workspace.Members, func(glob string) bool {
				matched, _ := doublestar.Match(glob, outer.relative(inner))
				return matched
			})
	},
	gates: pythonGates,
	setup: pythonSetup,
	uses: func(p *project) []string {
		return append(p.matches(pathDependency, "pyproject.toml"), p.matches(localRequirement, requirementsFiles...)...)
	},
}

type pyproject struct {
	Project struct {
		Dependencies []string            `toml:"dependencies"`
		Python       string              `toml:"requires-python"`
		Dynamic      []string            `toml:"dynamic"`
		Extras       map[string][]string `toml:"optional-dependencies"`
	} `toml:"project"`
	// Groups hold requirements, and tables that include other groups.
	Groups      map[string][]any `toml:"dependency-groups"`
	BuildSystem *struct{}        `toml:"build-system"`
	Tool        struct {
		UV struct{ Workspace struct{ Members []string } }
	}
}

func readPyproject(f folder) (manifest pyproject) {
	_ = toml.Unmarshal([]byte(f.read("pyproject.toml")), &manifest) // the installer explains what cannot be read
	return manifest
}

func pythonGates(p *project) []Gate {
	runner := pythonRunner(p.folder)
	switch {
	case runner == "":
		return nil
	case p.has("uv.lock"):
		runner = "uv run --no-sync python -m " + runner
	case p.has("poetry.lock"):
		// Poetry keeps to an environment that it already has elsewhere, so everything goes through it.
		runner = "poetry run python -m " + runner
	case strings.HasPrefix(runner, "tox"):
		runner = inVenv + runner
	default:
		runner = inVenv + "python3 -m " + runner
	}
	return []Gate{newGate(roleTest, runner, p.folder, p.source)}
}

func pythonSetup(p *project) (setup []Setup) {
	manifest, install := readPyproject(p.folder), pipInstall
	var commands []string
	switch {
	case p.has("uv.lock"):
		if install, commands = "uv pip install --python .venv ", []string{"uv sync --inexact" + manifest.extraFlags("--extra")}; len(p.members) > 0 {
			commands[0] += " --all-packages"
		}
	case p.has("poetry.lock"):
		install, commands = "poetry run python -m pip install --quiet ", []string{
			"poetry check --lock || POETRY_VIRTUALENVS_IN_PROJECT=true poetry lock --no-interaction",
			"POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction" + manifest.extraFlags("--extras"),
		}
	default:
		commands = manifest.pipSetup(p.folder)
	}
	runner, _, _ := strings.Cut(pythonRunner(p.folder), " ")
	if runner == "pytest" || runner == "tox" {
		// This needs no network when the runner is there already.
		commands = append(commands, install+runner)
	}
	for _, command := range commands {
		// With no tests, a requirements file is as likely to be for the documentation as for the project.
		setup = append(setup, Setup{Cmd: command, Optional: runner == "tox" || runner == "" && !p.has("pyproject.toml")})
	}
	return setup
}

func (m pyproject) extras() []string {
	return slices.DeleteFunc(slices.Clone(devGroups), func(name string) bool { return len(m.Project.Extras[name]) == 0 })
}

func (m pyproject) extraFlags(flag string) (flags string) {
	for _, name := range m.extras() {
		flags += " " + flag + " " + name
	}
	return flags
}

// pipSetup installs only what is declared, so that a project with no dependencies needs no network.
func (m pyproject) pipSetup(p folder) []string {
	var args, requirements []string
	if m.BuildSystem != nil || p.has("setup.py") || p.has("pyproject.toml") && p.has("src") || slices.Contains(m.Project.Dynamic, "dependencies") {
		self := "."
		if extras := append(m.extras(), setuptoolsExtras(p)...); len(extras) > 0 {
			self += "[" + strings.Join(extras, ",") + "]"
		}
		args = []string{"-e", quote(self)}
	} else {
		requirements = slices.Clone(m.Project.Dependencies)
		for _, name := range m.extras() {
			requirements = append(requirements, m.Project.Extras[name]...)
		}
	}
	for _, name := range devGroups {
		for _, entry := range m.Groups[name] {
			if requirement, ok := entry.(string); ok {
				requirements = append(requirements, requirement)
			}
		}
	}
	for _, name := range requirementsFiles {
		if p.has(name) {
			args = append(args, "-r", name)
		}
	}
	for _, requirement := range requirements {
		if !strings.HasPrefix(requirement, "-") {
			args = append(args, quote(requirement))
		}
	}
	setup := []string{makeVenv}
	if len(args) > 0 {
		setup = append(setup, pipInstall+strings.Join(args, " "))
	}
	return setup
}

// setuptoolsExtras returns the extras for tests that a setup.py or setup.cfg seems to declare. pip passes over a wrong guess.
func setuptoolsExtras(f folder) []string {
	_, declared, _ := strings.Cut(f.read("setup.py")+f.read("setup.cfg"), "extras_require")
	return slices.DeleteFunc(slices.Clone(devGroups), func(name string) bool {
		return !regexp.MustCompile(`(?m)["']` + name + `["']\s*:|^` + name + `\s*=`).MatchString(declared)
	})
}

// pythonRunner returns the module that runs the tests, with its arguments; "" if there is no sign of any.
// It is unittest only when that is sure to find them all, since it passes when it finds none.
func pythonRunner(f folder) string {
	switch {
	case !f.has("pyproject.toml") && strings.Contains(f.read("tox.ini"), "[testenv]"):
		return "tox -e py"
	case strings.Contains(f.read("pyproject.toml"), "pytest"), f.first("pytest.ini", "conftest.py", "tests/conftest.py") != "":
		return "pytest"
	}
	files, complete := f.search(pythonTest.MatchString)
	if len(files) == 0 {
		return ""
	}
	if f.has("manage.py") && !strings.Contains(f.read("requirements.txt")+f.read("requirements-dev.txt"), "pytest") {
		return "manage test"
	}
	if !complete || slices.ContainsFunc(files, func(name string) bool {
		text := f.read(name)
		return path.Dir(name) != path.Dir(files[0]) || !strings.HasPrefix(path.Base(name), "test") ||
			!strings.Contains(text, "TestCase") || strings.Contains(text, "pytest") || strings.Contains(text, "\ndef test")
	}) {
		return "pytest"
	}
	switch dir := path.Dir(files[0]); {
	case dir != "." && dir != "test" && dir != "tests":
		return "pytest"
	case dir == "." || f.has(dir+"/__init__.py"):
		return "unittest discover"
	default:
		return "unittest discover -s " + dir
	}
}

var flake8Call = regexp.MustCompile(`(?m)^((?:python3? -m )?flake8)( |$)`)

// withoutVenv keeps flake8 out of the checkout's .venv, which CI does not have. Other linters skip it by themselves.
func withoutVenv(in folder, script string) string {
	if !flake8Call.MatchString(script) {
		return script
	}
	// The option would replace the project's own value.
	settings := script + in.read(".flake8") + in.read("setup.cfg") + in.read("tox.ini")
	if strings.Contains(settings, "venv") || strings.Contains(strings.ReplaceAll(settings, "_", "-"), "extend-exclude") {
		return script
	}
	return flake8Call.ReplaceAllString(script, "$1 --extend-exclude=.venv$2")
}
