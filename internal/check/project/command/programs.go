package command

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
)

// interpreter is a program that runs the file that it is given.
type interpreter struct {
	// valued flags take the next argument. With an inert flag it runs no file of its own: the files are
	// checked, or handed to a test runner. Loading flags name one more file to run.
	valued, inert, loading map[string]bool
	// suffixes are tried after the name as given.
	suffixes []string
}

var (
	shells = set("sh bash dash zsh ksh ash")

	nodeInterpreter = interpreter{
		valued:   set("--env-file --conditions -C --test-reporter --config --tsconfig --project -P --title"),
		inert:    set("--test --check -c -e --eval -p --print"),
		loading:  set("-r --require --import --loader --experimental-loader --preload"),
		suffixes: []string{".js", ".ts", "/index.js"},
	}
	pythonInterpreter = interpreter{valued: set("-W -X --source --rcfile"), inert: set("-c"), suffixes: []string{"/__main__.py"}}
	interpreters      = map[string]interpreter{
		"node": nodeInterpreter, "nodejs": nodeInterpreter, "tsx": nodeInterpreter, "ts-node": nodeInterpreter,
		"zx": nodeInterpreter, "vite-node": nodeInterpreter, "python": pythonInterpreter, "pypy": pythonInterpreter,
		"ruby": {valued: set("-I -r"), inert: set("-c -e -wc")}, "perl": {valued: set("-I"), inert: set("-c -e -E -ne -pe")},
		"php": {valued: set("-d"), inert: set("-l -r")}, "java": {valued: set("-cp -classpath")},
		"lua": {inert: set("-e")}, "Rscript": {inert: set("-e")}, "pwsh": {inert: set("-c -Command")},
	}

	// wrappers run the rest of their arguments; each lists its flags that take a value.
	wrappers = map[string]map[string]bool{
		"env": set("-u"), "exec": set("-a"), "command": nil, "time": nil, "nohup": nil, "setsid": nil, "stdbuf": nil,
		"sudo": set("-u -g"), "nice": set("-n"), "timeout": set("-s -k --signal --kill-after"), "xvfb-run": set("-s -n"),
		"npx": set("-p --package"), "bunx": nil, "corepack": nil, "cross-env": nil, "dotenv": set("-e -c -v"),
		"c8": set("-r --reporter"), "nyc": set("-r --reporter"), "bundle exec": nil, "poetry run": nil, "pipenv run": nil,
		"pdm run": nil, "hatch run": nil, "uv run": set("--with --python -p --group --extra --project"),
	}

	// recipeFiles are the files that a task runner takes its tasks from, in the order that it looks for them.
	recipeFiles = map[string][]string{
		"just": {"justfile", "Justfile", ".justfile"},
		"task": {"Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml"},
		"rake": {"rakefile", "Rakefile", "Rakefile.rb"},
		"nox":  {"noxfile.py"},
	}
)

func interpreterOf(argv []string) (interpreter, bool) {
	if len(argv) == 0 {
		return interpreter{}, false
	}
	program := path.Base(argv[0])
	in, ok := interpreters[strings.TrimRight(program, "0123456789.")]
	return in, ok || shells[program]
}

var wrapperOperand = regexp.MustCompile(`^(?:-|\w+=|[\d.]+[smhd]?$)`)

// unwrap strips the programs that only run another.
func unwrap(argv []string, s *scope) []string {
	for len(argv) > 1 {
		skip := 1
		valued, ok := wrappers[path.Base(argv[0])]
		if !ok {
			if valued, ok = wrappers[argv[0]+" "+argv[1]]; !ok {
				break
			}
			skip = 2
		}
		for argv = argv[skip:]; len(argv) > 0 && wrapperOperand.MatchString(argv[0]); argv = argv[1:] {
			moves := argv[0] == "-C" || argv[0] == "--chdir" || argv[0] == "--directory"
			if len(argv) > 1 && (valued[argv[0]] || moves) {
				if argv = argv[1:]; moves {
					s.cd(argv[0])
				}
			}
		}
	}
	return argv
}

// command follows one simple command.
func (t *tracer) command(argv []string, outer *scope) {
	if len(argv) == 0 || outer.depth > maxDepth {
		return
	}
	switch argv[0] {
	case "cd", "pushd":
		outer.cd(argv[len(argv)-1])
		return
	case "popd":
		outer.cd("-")
		return
	}
	s := outer.child()
	wrapped := argv
	if argv = unwrap(argv, &s); len(argv) == 0 {
		return
	}
	at := len(t.calls)
	t.calls = append(t.calls, Call{Args: argv, Wrappers: wrapped[:len(wrapped)-len(argv)], Dir: s.dir, Indirect: s.indirect})
	defer func() { t.calls[at].Followed = len(t.calls) > at+1 }()
	t.executable(argv[0], s)
	program, args := path.Base(argv[0]), argv[1:]
	in, interprets := interpreterOf(argv)
	switch {
	case shells[program] || program == "." || program == "source":
		t.shellProgram(args, s)
	case interprets:
		t.interpret(in, args, s)
	case packageManagers[program]:
		t.packageManager(program, args, s)
	case program == "make" || program == "gmake":
		t.make(args, s)
	default:
		t.runner(program, args, s)
	}
}

// runner follows the remaining programs that run something from the tree.
func (t *tracer) runner(program string, args []string, s scope) {
	run := len(args) > 0 && args[0] == "run"
	switch {
	case program == "eval":
		t.shell(strings.Join(args, " "), s)
	case program == "go" && run:
		t.goRun(args[1:], s)
	case program == "deno" && run:
		t.interpret(nodeInterpreter, args[1:], s)
	case program == "coverage" && run:
		t.interpret(pythonInterpreter, args[1:], s)
	case program == "awk" && len(args) > 1 && args[0] == "-f":
		t.script(args[1], s, false)
	case recipeFiles[program] != nil:
		t.firstOf(recipeFiles[program], s)
	default:
		t.scriptRunner(program, args, s)
	}
}

// executable protects a program that is a file in the tree.
func (t *tracer) executable(program string, s scope) {
	// A bare check.py is what follows uv run.
	if strings.Contains(program, "/") || strings.HasSuffix(program, ".py") {
		t.script(program, s, false)
		return
	}
	for dir := range strings.SplitSeq(s.vars["PATH"], ":") {
		if dir != "" {
			t.script(dir+"/"+program, s, false)
		}
	}
}

var (
	// toolingName tells a script that drives checks from one that they check.
	toolingName  = regexp.MustCompile(`^(?:(?:run|all)[-_.]?)?(?:tests?|checks?|lint|verify|validate|ci|gates?|typecheck)(?:[-_.]?all)?(?:\.\w+)?$`)
	shellTypes   = set(".sh .bash .zsh .bats")
	shellShebang = regexp.MustCompile(`^#![^\n]*\b(?:ba|da|z|k|a)?sh\b`)
)

// script protects a file that is run, and reports whether there is one.
func (t *tracer) script(arg string, s scope, isShell bool) bool {
	name, ok := s.locate(arg)
	if !ok || s.testing && !toolingName.MatchString(path.Base(name)) {
		return false
	}
	file, ok := t.pin(name)
	if !ok {
		return false
	}
	t.scripts[filetree.Fold(file)] = t.subject
	if !t.first("script", file, s.dir) {
		return true
	}
	if text := t.tree.Text(file); isShell || shellTypes[path.Ext(filetree.Fold(file))] || shellShebang.MatchString(text) {
		s = s.child()
		s.vars["0"], s.testing, s.indirect = checkoutRoot+"/"+name, true, true
		t.shell(text, s)
	}
	return true
}

// firstOf protects the first of several files that exists, and keeps the earlier ones from being created.
func (t *tracer) firstOf(candidates []string, s scope) {
	for i, candidate := range candidates {
		if !t.script(candidate, s, false) {
			continue
		}
		for _, earlier := range candidates[:i] {
			if name, ok := s.locate(earlier); ok {
				t.shadows[filetree.Fold(name)] = t.subject
			}
		}
		return
	}
}

func (t *tracer) shellProgram(args []string, s scope) {
	inline := false
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-") && strings.Contains(arg, "n"):
			return // It only checks the syntax.
		case strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+"):
			inline = inline || strings.Contains(arg, "c")
			if strings.ContainsAny(arg, "oO") {
				i++
			}
		case inline:
			t.shell(strings.ReplaceAll(arg, dynamicText, "$UNKNOWN"), s)
			return
		default:
			t.script(arg, s, true)
			return
		}
	}
}

func (t *tracer) interpret(in interpreter, args []string, s scope) {
	for i := 0; i < len(args); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		switch {
		case in.inert[flag]:
			return
		case flag == "-m" && value != "":
			t.pythonModule(args[i+1:], s)
			return
		case flag == "--run":
			t.packageScript(s.dir, value, s)
			return
		case !strings.HasPrefix(flag, "-"):
			t.firstOf(withSuffixes(args[i], in.suffixes), s)
			return
		case in.loading[flag]:
			t.firstOf(withSuffixes(value, in.suffixes), s)
		}
		if !joined && (in.valued[flag] || in.loading[flag]) {
			i++
		}
	}
}

func withSuffixes(name string, suffixes []string) []string {
	candidates := []string{name}
	for _, suffix := range suffixes {
		candidates = append(candidates, name+suffix)
	}
	return candidates
}

var pythonTools = set("pytest unittest doctest mypy pyright ruff flake8 pylint black isort coverage compileall py_compile tox nox pip")

// pythonModule follows python -m, which prefers a module in the working directory to an installed one.
func (t *tracer) pythonModule(argv []string, s scope) {
	if len(argv) == 0 {
		return
	}
	base := strings.ReplaceAll(argv[0], ".", "/")
	candidates := []string{base + "/__main__.py", base + ".py"}
	t.firstOf(candidates, s)
	if !pythonTools[argv[0]] {
		return
	}
	for _, candidate := range append(candidates, base, base+"/__init__.py", base+".pyc") {
		if name, ok := s.locate(candidate); ok {
			t.shadows[filetree.Fold(name)] = t.subject
		}
	}
	t.runner(argv[0], argv[1:], s)
}

// goRun protects the files, or the package's own files, that go run is given.
func (t *tracer) goRun(args []string, s scope) {
	at := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ".go") || strings.HasPrefix(arg, "./") })
	if at < 0 {
		return
	}
	for _, arg := range args[at:] {
		if !strings.HasSuffix(arg, ".go") {
			break
		}
		t.script(arg, s, false)
	}
	// A package is as likely to be the product as a check, so only its name can tell.
	if dir, ok := s.locate(args[at]); ok && toolingName.MatchString(path.Base(dir)) {
		s.testing = false
		for _, entry := range t.tree.List(dir) {
			if strings.HasSuffix(entry, ".go") && !strings.HasSuffix(entry, "_test.go") {
				t.script(args[at]+"/"+entry, s, false)
			}
		}
	}
}
