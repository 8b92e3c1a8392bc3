package project

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/project/command"
	"ralph/internal/check/project/workflow"
)

var (
	// installOptions change whether an install works, so Ralph's own install takes them over from CI's.
	installOptions = set("--legacy-peer-deps --force --ignore-scripts --ignore-engines")
	// packageSpec splits a package from its version.
	packageSpec = regexp.MustCompile(`^(@?[\w./-]+?)(?:/v\d+)?(?:(?:@|==)v?([\w.]+))?$`)
	// pythonManagers are installed as tools, since each keeps an environment of its own.
	pythonManagers = set("uv poetry pdm hatch pipenv")
	globalFlag     = regexp.MustCompile(`^(?:-[a-z]?g[a-z]?|(?:--)?global)$`)
	outsideVenv    = regexp.MustCompile(` --(?:user|system|break-system-packages)\b`)
	ownPackage     = regexp.MustCompile(`( -e| --editable)? (["']?\.(?:\[[^\]]*\])?["']?)( |$)`)
)

// install notes what one of a job's install commands means here. It never installs outside the checkout.
func (j *jobReader) install(script, dir string) {
	calls := j.repo.calls(script, dir)
	i := slices.IndexFunc(calls, func(c command.Call) bool { return !c.Indirect && roleOfCall(c) == roleInstall })
	if !workflow.Known(script) || len(calls) == 0 {
		return
	}
	if i < 0 || calls[i].Followed {
		j.installScript(script, dir, calls)
		return
	}
	call, args := calls[i], words(calls[i])
	operands := slices.DeleteFunc(slices.Clone(args[1:]), func(word string) bool { return word == "" || word[0] == '-' })
	switch program := strings.TrimRight(args[0], "0123456789."); program {
	case "npm", "pnpm", "yarn", "bun", "ni", "nci":
		j.installNode(call, args, operands)
	case "go", "cargo":
		j.installCompiled(call, operands)
	case "pipx":
		j.packageTools("pipx:", operands[min(1, len(operands)):])
	case "pip", "uv", "poetry", "pdm", "pipenv":
		j.installPython(script, call, program, operands)
	case "bundle":
		j.addSetup("bundle config set --local path vendor/bundle && bundle install", call.Dir)
	case "gem":
		j.cannotRepeat(script)
	case "venv", "virtualenv":
	default:
		j.addSetup(j.portable(script, ""), dir)
	}
}

// installScript takes over a script or target of the repository's own that installs dependencies.
func (j *jobReader) installScript(script, dir string, calls []command.Call) {
	global := func(c command.Call) bool {
		return roleOfCall(c) == roleMachine || slices.ContainsFunc(c.Args, globalFlag.MatchString)
	}
	switch {
	case slices.ContainsFunc(calls, global):
		j.cannotRepeat(script)
	case slices.ContainsFunc(calls, func(c command.Call) bool { return strings.HasPrefix(words(c)[0], "pip") }):
		j.addVenvSetup(script, dir)
	default:
		j.addSetup(j.portable(script, ""), dir)
	}
}

func (j *jobReader) installNode(call command.Call, args, operands []string) {
	dir := call.Dir
	if i := slices.IndexFunc(args, func(word string) bool { return word == "--prefix" || word == "--dir" || word == "--cwd" }); i >= 0 && i+1 < len(args) {
		dir, operands = path.Join(dir, args[i+1]), operands[:min(1, len(operands))]
	}
	switch {
	case slices.ContainsFunc(args, globalFlag.MatchString):
		j.packageTools("npm:", slices.DeleteFunc(operands[min(1, len(operands)):], func(word string) bool { return word == "add" }))
	case len(operands) > 1 && !slices.ContainsFunc(args, func(word string) bool { return valuedFlags[word] || word == "--include" }):
		j.cannotRepeat(call.String())
	}
	if p := j.repo.nearest(dir, nodeEcosystem); p != nil {
		j.installs[p] = true
		for _, flag := range args {
			if installOptions[flag] && managerOf(p.folder).name == args[0] && len(operands) <= 1 && !slices.Contains(p.installFlags, flag) {
				p.installFlags = append(p.installFlags, flag)
			}
		}
	}
}

func (j *jobReader) installCompiled(call command.Call, operands []string) {
	if len(operands) == 0 || operands[0] != "install" {
		return
	}
	if call.Program() == "cargo" {
		j.cannotRepeat(call.String())
		return
	}
	j.packageTools("go:", slices.DeleteFunc(operands[1:], func(word string) bool { return !strings.Contains(word, "@") }))
}

// packageTools notes programs that a job installs for the whole machine.
func (j *jobReader) packageTools(backend string, specs []string) {
	for _, spec := range specs {
		match := packageSpec.FindStringSubmatch(spec)
		if match == nil || match[1] == "corepack" {
			continue
		}
		name := backend + strings.Split(spec, "@")[0]
		if backend != "go:" {
			name = backend + match[1]
		}
		if _, known := toolOfProgram[path.Base(match[1])]; known {
			name = path.Base(match[1])
		}
		j.addTool(name, match[2])
	}
}

func (j *jobReader) installPython(script string, call command.Call, program string, operands []string) {
	verb := strings.Join(operands[:min(2, len(operands))], " ")
	wanted := slices.DeleteFunc(slices.Clone(operands[min(1, len(operands)):]), func(word string) bool { return word == "pip" })
	isManager := func(spec string) bool { return pythonManagers[strings.Split(spec, "=")[0]] }
	switch {
	case verb == "tool install":
		j.packageTools("pipx:", operands[2:min(3, len(operands))])
	case program == "pip" && !slices.ContainsFunc(wanted, func(spec string) bool { return !isManager(spec) }):
		j.packageTools("pipx:", wanted)
	case slices.Contains(operands, "uninstall"), slices.Contains(operands, "config"), strings.HasPrefix(verb, "venv"), strings.HasPrefix(verb, "python"),
		strings.Contains(script, "dist/"), strings.Contains(script, ".whl"):
	case program == "pip" || strings.HasPrefix(verb, "pip"):
		// An editable install makes the tests see each story's code, and not a copy of the base's.
		j.addVenvSetup(ownPackage.ReplaceAllString(outsideVenv.ReplaceAllString(script, ""), " -e $2$3"), call.Dir)
	case program == "uv":
		j.addSetup(strings.Replace(script, "uv sync", "uv sync --inexact", 1), call.Dir)
	case program == "poetry":
		j.addSetup("POETRY_VIRTUALENVS_IN_PROJECT=true "+script, call.Dir)
	default:
		j.addSetup(script, call.Dir)
	}
}

// addVenvSetup runs a script with the virtual environment of the Python project around dir, or else of the root.
func (j *jobReader) addVenvSetup(script, dir string) {
	home := "."
	if p := j.repo.nearest(dir, pythonEcosystem); p != nil {
		home, j.installs[p] = p.dir, true
	}
	j.addSetup(makeVenv, home)
	j.addSetup(". "+quote(path.Join(between(dir, home), ".venv/bin/activate"))+" && "+grouped(j.portable(script, "")), dir)
}
