package command

import (
	"maps"
	"path"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
)

const packageFile = "package.json"

// nodePackage is a package.json of the earlier tree, and the scripts in it that commands run.
type nodePackage struct {
	path    string
	scripts map[string]string
	// guarded maps a script's name to its subject. It includes the pre and post scripts that do not exist.
	guarded map[string]string
}

// workspaceCall is a script that is run in all the packages of a workspace.
type workspaceCall struct {
	scope           scope
	script, subject string
}

var (
	packageManagers = set("npm pnpm yarn bun")
	directoryFlags  = set("--prefix -C --dir --cwd")
	selectingFlags  = set("-w --workspace --filter -F")
	recursiveFlags  = set("--workspaces -ws --ws -r --recursive")
	runVerbs        = set("run run-script rum urn")
	execVerbs       = set("exec x dlx")
	testVerbs       = set("t tst it install-test cit install-ci-test")
	// ownVerbs are commands of a package manager that are never the name of a script.
	ownVerbs = set("install i ci add audit pack publish ls")
)

func readScripts(text string) map[string]string { return ReadPackage(text).Scripts }

// splitManagerArgs takes a package manager's own flags out of its arguments, and applies those that move it.
func splitManagerArgs(program string, args []string, s *scope) (words []string, everywhere bool) {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		selects := selectingFlags[flag] && (flag != "-w" || program == "npm")
		if !joined && (selects || directoryFlags[flag]) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case directoryFlags[flag]:
			s.cd(value)
		case selects || recursiveFlags[flag]:
			everywhere = true
		case len(words) == 0 && (execVerbs[flag] || flag == "node"):
			return args[i:], false
		case !strings.HasPrefix(flag, "-"):
			words = append(words, args[i])
		}
	}
	if len(words) > 2 && (words[0] == "workspace" || words[0] == "workspaces") {
		return words[2:], true
	}
	return words, everywhere
}

func (t *tracer) packageManager(program string, args []string, s scope) {
	words, everywhere := splitManagerArgs(program, args, &s)
	if len(words) == 0 {
		return
	}
	name := words[0]
	switch {
	case execVerbs[name]:
		t.command(append([]string{"npx"}, words[1:]...), &s)
		return
	case name == "node":
		t.command(words, &s)
		return
	case ownVerbs[name], program == "bun" && (name == "test" || name == "build"):
		return
	case runVerbs[name] && len(words) > 1:
		name = words[1]
	case testVerbs[name]:
		name = "test"
	}
	if everywhere {
		t.workspaces = append(t.workspaces, workspaceCall{s, name, t.subject})
	} else if !t.packageScript(s.dir, name, s) && program == "bun" {
		t.script(name, s, false)
	}
}

// scriptRunner follows the programs that run several package scripts.
func (t *tracer) scriptRunner(program string, args []string, s scope) {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			continue
		}
		switch program {
		case "npm-run-all", "npm-run-all2", "run-s", "run-p":
			t.matchingScripts(arg, s)
		case "concurrently":
			if manager, glob, ok := strings.Cut(arg, ":"); ok && packageManagers[manager] {
				t.matchingScripts(glob, s)
			} else {
				t.shell(arg, s.child())
			}
		case "turbo", "lerna", "nx":
			t.workspaces = append(t.workspaces, workspaceCall{s, arg, t.subject})
		}
	}
}

func (t *tracer) matchingScripts(glob string, s scope) {
	glob, _, _ = strings.Cut(glob, " ")
	pkg, _ := t.findPackage(s.dir)
	if pkg == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(pkg.scripts)) {
		if ok, _ := path.Match(glob, name); ok {
			t.packageScript(s.dir, name, s)
		}
	}
}

// followWorkspaces follows workspace scripts only in the packages that hold a changed path.
func (t *tracer) followWorkspaces(changed []string) {
	if len(t.workspaces) == 0 {
		return
	}
	dirs := map[string]bool{}
	for _, name := range changed {
		for _, dir := range filetree.Ancestors(name) {
			if _, seen := dirs[dir]; !seen {
				dirs[dir] = !filetree.Under(dir+"/", filetree.FixtureDirs) && t.tree.Stat(path.Join(dir, packageFile)) != nil
			}
		}
	}
	sorted := slices.Sorted(maps.Keys(dirs))
	for i := 0; i < len(t.workspaces); i++ {
		call := t.workspaces[i]
		for _, dir := range sorted {
			if _, inside := filetree.Within(dir, call.scope.dir); dirs[dir] && (inside || call.scope.dir == ".") {
				t.subject, t.steps = call.subject, 0
				t.packageScript(dir, call.script, call.scope)
			}
		}
	}
}

// findPackage returns the nearest package.json at or above dir, and the directories from dir up to its own.
func (t *tracer) findPackage(dir string) (pkg *nodePackage, dirs []string) {
	for _, at := range slices.Concat([]string{dir}, filetree.Ancestors(dir), []string{"."}) {
		dirs = append(dirs, at)
		file, ok := t.pin(path.Join(at, packageFile))
		if !ok {
			continue
		}
		if t.packages[file] == nil {
			t.packages[file] = &nodePackage{path: file, scripts: readScripts(t.tree.Text(file)), guarded: map[string]string{}}
		}
		return t.packages[file], dirs
	}
	return nil, nil
}

// packageScript protects a script and all that it runs, and reports whether there is one.
func (t *tracer) packageScript(dir, name string, s scope) bool {
	pkg, dirs := t.findPackage(dir)
	if pkg == nil {
		return false
	}
	if !doesSomething(pkg.scripts[name]) {
		return false
	}
	t.parsed[pkg.path] = true
	for _, at := range dirs {
		t.shadows[filetree.Fold(path.Join(at, packageFile))] = t.subject
	}
	if !t.first("package", pkg.path, name) {
		return true
	}
	for _, script := range []string{"pre" + name, name, "post" + name} {
		pkg.guarded[script] = t.subject
		inner := s.child()
		inner.dir, inner.testing, inner.indirect = dirs[len(dirs)-1], false, true
		t.shell(pkg.scripts[script], inner)
	}
	return true
}
