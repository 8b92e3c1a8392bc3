package project

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/internal/check/project/command"
	"ralph/internal/check/project/workflow"
	"ralph/internal/text/cut"
)

const maxGateTimeout = time.Hour

// jobReader turns one job's steps into gates, setup and tools.
type jobReader struct {
	findings
	repo *repository
	job  workflow.Job
	// checkout is the directory into which the job checks the repository out.
	checkout string
	// env holds what earlier steps wrote to $GITHUB_ENV.
	env map[string]string
	// doubt is the first thing that the job has, or has done, and that Ralph cannot repeat.
	doubt string
	// prepared are the steps so far that make or rewrite files; those from waiting on have yet to run in any gate.
	prepared []part
	waiting  int
	tested   bool
	// artifacts are the steps of earlier jobs that made the files which this one may download.
	artifacts []part
}

func newJobReader(r *repository, job workflow.Job) *jobReader {
	j := &jobReader{repo: r, job: job, env: map[string]string{}, findings: findings{installs: map[*project]bool{}}}
	if len(job.Services) > 0 {
		j.doubt = "it needs the service " + strings.Join(job.Services, ", ") + ", which CI starts; `services` in ralph.json can start one here"
	} else if job.Container != "" {
		j.doubt = "CI runs it in the container " + job.Container
	}
	j.containerTool()
	return j
}

func (j *jobReader) read() {
	for _, step := range j.job.Steps {
		if step.Uses == "actions/checkout" && step.With["repository"] != "" && workflow.Known(step.With["repository"]) {
			// What follows checks another repository.
			return
		}
		if step.Uses != "" {
			step.Run, step.Dir = j.action(step)
		}
		if step.Run != "" {
			j.script(step)
		}
	}
	// A build that no check follows must still work.
	for last := len(j.prepared) - 1; last >= j.waiting; last-- {
		if p := j.prepared[last]; p.role == roleBuild && !p.guessed {
			j.addGate(workflow.Step{}, withoutFixes(j.prepared[j.waiting:last]), p, "")
			return
		}
	}
}

func withoutFixes(parts []part) []part {
	return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.role == roleFix })
}

var (
	workspaceVariable = regexp.MustCompile(`\$(?:GITHUB_WORKSPACE\b|\{GITHUB_WORKSPACE\})`)
	commitVariable    = regexp.MustCompile(`\$(?:GITHUB_SHA\b|\{GITHUB_SHA\})`)
	tempVariable      = regexp.MustCompile(`\$(?:RUNNER_TEMP\b|\{RUNNER_TEMP\})`)
	summaryVariable   = regexp.MustCompile(`\$(?:GITHUB_(?:STEP_SUMMARY|OUTPUT)\b|\{GITHUB_(?:STEP_SUMMARY|OUTPUT)\})`)
	runnerVariable    = regexp.MustCompile(`\$\{?(?:GITHUB|RUNNER)_`)
	// runnerSettings are variables that describe CI's machine and its logs. The worker has its own.
	runnerSettings = regexp.MustCompile(`(?i)^(?:PATH|HOME|TE?MP(?:DIR)?|GOPATH|GOBIN|GOPROXY|GOROOT|\w*_PROXY|\w*CACHE\w*|\w*COLOR\w*|\w*_WRAPPER|RUFF_OUTPUT_FORMAT)$`)
	// harmlessSecrets are given to whole workflows for the sake of caches, reports and rate limits.
	harmlessSecrets = regexp.MustCompile(`^GITHUB_TOKEN$|CODECOV|COVERALLS|TURBO|NX_CLOUD|SONAR|DEVELOCITY|GRADLE_ENTERPRISE`)
	changeDir       = regexp.MustCompile(`^cd ["']?([^\s"']+)["']?$`)
	export          = regexp.MustCompile(`^export (\w+)=["']?([^"'$` + "`" + `]*)["']?$`)
	exportToJob     = regexp.MustCompile(`^echo ["']?(\w+)=([^"'$` + "`" + `]*)["']? ?>> ?"?\$\{?GITHUB_ENV\}?"?$`)
	errexit         = regexp.MustCompile(`^set -[eux]+$`)
)

// locate returns the directory of the repository that a step names from dir. It reports false for one outside it.
func (j *jobReader) locate(dir, name string) (string, bool) {
	joined := path.Join(dir, name)
	if workspaceVariable.MatchString(name) || dir == "" {
		joined = between(cmp.Or(j.checkout, "."), inWorkspace(name))
	}
	return joined, !path.IsAbs(name) && fs.ValidPath(joined) && !strings.ContainsAny(joined, "$~")
}

// inWorkspace returns a path from the runner's workspace.
func inWorkspace(name string) string {
	return path.Join(".", workspaceVariable.ReplaceAllString(name, "."))
}

// variables returns those of a step that can be repeated here.
func (j *jobReader) variables(step workflow.Step) map[string]string {
	env := maps.Clone(j.env)
	for name, value := range step.Env {
		if workflow.Known(value) && !runnerVariable.MatchString(value) && !runnerSettings.MatchString(name) && value != "" {
			env[name] = value
		}
	}
	return env
}

// script reads a step's commands, one by one unless they share a shell's state.
func (j *jobReader) script(step workflow.Step) {
	dir, inside := j.locate("", step.Dir)
	shell, _, _ := strings.Cut(step.Shell, " ")
	if !inside || j.job.System == "" && shell != "" && shell != "bash" && shell != "sh" || j.publishes(step, dir) {
		return
	}
	env := j.variables(step)
	var shared []string
	for _, s := range statements(step.Run) {
		moved, set, kept := changeDir.FindStringSubmatch(s.text), export.FindStringSubmatch(s.text), exportToJob.FindStringSubmatch(s.text)
		switch {
		case errexit.MatchString(s.text), strings.HasSuffix(s.text, "/bin/activate"):
		case kept != nil:
			j.env[kept[1]] = kept[2]
		case len(shared) == 0 && moved != nil:
			if dir, inside = j.locate(dir, moved[1]); !inside {
				return
			}
		case len(shared) == 0 && set != nil:
			env = maps.Clone(env)
			env[set[1]] = set[2]
		case j.setAside(step, s, dir):
		case len(shared) > 0 || !s.simple:
			shared = append(shared, s.text)
		default:
			j.command(step, part{script: s.text, dir: dir, env: env})
		}
	}
	if len(shared) > 0 {
		j.command(step, part{script: strings.Join(shared, "\n"), dir: dir, env: env})
	}
}

// publishes reports whether a step deploys or publishes, by what it runs or else by its name.
func (j *jobReader) publishes(step workflow.Step, dir string) bool {
	r := roleOf(j.repo.calls(step.Run, dir))
	return r == rolePublish || firstRule(nameRules, step.Name) == rolePublish && !r.checks()
}

var (
	overwrites = starts(`rm|mv|cp|ln|sed|tar|unzip|patch|rsync`)
	copyFile   = regexp.MustCompile(`^cp ([\w.][\w./-]*) ([\w.][\w./-]*[^/.])$`)
)

// setAside deals with a command that is no part of any gate, and reports whether this is one.
func (j *jobReader) setAside(step workflow.Step, s statement, dir string) bool {
	r := roleOf(j.repo.calls(s.text, dir))
	switch {
	case r.checks():
		// A step that only tells later ones whether files have changed is no check.
		return r == roleUnchanged && summaryVariable.MatchString(s.text) && !strings.Contains(s.text, "exit")
	case r == roleInstall && len(step.Secrets) == 0:
		j.install(s.text, dir)
	case r == roleDocker && firstRule(nameRules, step.Name) != roleTest:
		j.doubt = cmp.Or(j.doubt, "it needs Docker, which CI uses before it")
	case r == roleReport, r == roleInstall, r == roleNothing && (summaryVariable.MatchString(s.text) || strings.HasPrefix(s.text, "echo") && !s.writes):
	case copyFile.MatchString(s.text) && !strings.Contains(s.text, ".."), j.job.Setup && r != roleMachine && !s.writes && !overwrites.MatchString(s.text):
		return false
	case r == roleMachine, s.writes && r == roleNothing, overwrites.MatchString(s.text), strings.Contains(s.text, "GITHUB_PATH"):
		j.cannotRepeat(s.text)
	default:
		return false
	}
	return true
}

// routine matches the commands that only fit CI's machine out with what a checkout has anyway.
var routine = starts(`git (?:config|fetch|submodule|lfs)`, `corepack|rustup|nvm`, managers+` config`)

func (j *jobReader) cannotRepeat(script string) {
	if line, _, _ := strings.Cut(script, "\n"); !routine.MatchString(line) {
		j.doubt = cmp.Or(j.doubt, "CI first runs `"+cut.Truncate(line, 120)+"`, which Ralph does not repeat")
	}
}

// command takes a script as setup, as a gate, or as something that later gates start with.
func (j *jobReader) command(step workflow.Step, p part) {
	calls := j.repo.calls(p.script, p.dir)
	recognised := roleOf(calls)
	p.role = j.roleInJob(step, p, recognised)
	p.guessed = recognised == roleUnknown
	unusable := j.obstacle(step, p, calls)
	p.script = j.portable(withoutVenv(folder{j.repo.tree, p.dir}, p.script), step.Shell)
	switch {
	case p.role == roleNothing:
	case j.job.Setup:
		if unusable == "" {
			j.addSetup(chain([]part{p}, p.dir, nil), p.dir)
		}
	case p.role.checks() && (unusable == "" || recognised.checks() || recognised == roleDocker):
		// A check for changes means nothing without the steps that might have made them.
		if before := j.takePrepared(p); len(before) > 0 || p.role != roleUnchanged || !onlyLooksForChanges(calls) {
			j.addGate(step, before, p, unusable)
		}
	case unusable == "" && (p.role == roleBuild || p.role == rolePrepare || p.role == roleFix):
		j.prepared = append(j.prepared, p)
	default:
		j.cannotRepeat(p.script)
	}
}

// roleInJob settles what the command's own words leave open.
func (j *jobReader) roleInJob(step workflow.Step, p part, recognised role) role {
	named := firstRule(nameRules, step.Name)
	switch {
	case recognised == roleTest && cmp.Or(p.env["TOXENV"], p.env["TOX_ENV"]) != "":
		if r := firstRule(nameRules, cmp.Or(p.env["TOXENV"], p.env["TOX_ENV"])); r.checks() {
			return r
		}
	case recognised == roleUnknown && copyFile.MatchString(p.script):
		return rolePrepare
	case recognised == roleDocker, recognised == roleFix && named.checks() && strings.Contains(p.script, "exit 1"):
		return named
	case recognised == roleUnknown && (named.checks() || named == roleBuild || named == rolePrepare):
		return named
	case recognised == roleUnknown && slices.ContainsFunc(j.repo.calls(p.script, p.dir), func(c command.Call) bool { return task(c) != "" }):
		// The repository's own script, with a name that says nothing, is taken for what its job is.
		if r := firstRule(nameRules, j.job.ID); r.checks() && named == roleUnknown {
			return roleCheck
		}
	}
	return recognised
}

var crossBuild = regexp.MustCompile(`\bGOOS=|\bgox\b|--target[ =]\w+-\w+-`)

// obstacle returns why a command can never run here, or "".
func (j *jobReader) obstacle(step workflow.Step, p part, calls []command.Call) string {
	secrets := slices.Concat(step.Secrets, slices.DeleteFunc(slices.Clone(step.SharedSecrets), harmlessSecrets.MatchString))
	direct := func(r role) bool {
		return slices.ContainsFunc(calls, func(c command.Call) bool { return !c.Indirect && roleOfCall(c) == r })
	}
	usesUnknown := !workflow.Known(p.script) || runnerVariable.MatchString(j.portable(p.script, ""))
	for name, value := range step.Env {
		usesUnknown = usesUnknown || p.env[name] != value && !runnerSettings.MatchString(name) && (strings.Contains(p.script, "$"+name) || strings.Contains(p.script, "${"+name))
	}
	switch {
	case j.job.System != "":
		return "it needs " + j.job.System
	case p.role == roleBuild && (p.env["GOOS"] != "" || crossBuild.MatchString(p.script)):
		return "it builds for other systems"
	case len(secrets) > 0:
		return "it needs the secret " + strings.Join(secrets, ", ")
	case direct(roleDocker):
		return "it needs Docker"
	case direct(roleMachine):
		return "it changes the machine that it runs on"
	case usesUnknown:
		return "it needs a value that only CI has"
	}
	return ""
}

var makeDir = regexp.MustCompile(`^mkdir ([^-])`)

// portable returns a script that works outside GitHub's runner, and also in a checkout where it has run before.
func (j *jobReader) portable(script, shell string) string {
	if copied := copyFile.FindStringSubmatch(script); copied != nil {
		// A person's own copy, such as a .env, is never overwritten.
		return "test -e " + copied[2] + " || " + script
	}
	script = makeDir.ReplaceAllString(script, "mkdir -p $1")
	script = workspaceVariable.ReplaceAllLiteralString(script, "$(git rev-parse --show-toplevel)")
	script = commitVariable.ReplaceAllLiteralString(script, "$(git rev-parse HEAD)")
	script = tempVariable.ReplaceAllLiteralString(script, "${TMPDIR:-/tmp}")
	return asGate(summaryVariable.ReplaceAllString(script, "/dev/null"), shell)
}

// takePrepared returns the earlier steps that a check must start with. Between gates their changes to committed files
// are undone, and the tests are also run alone, so a check for changes and the job's first tests get them all again.
func (j *jobReader) takePrepared(check part) []part {
	from := j.waiting
	j.waiting = len(j.prepared)
	switch {
	case check.role == roleUnchanged:
		if len(j.prepared) == from && len(j.gates) > 0 {
			last := j.gates[len(j.gates)-1]
			return []part{{script: last.Cmd, dir: path.Join(".", last.WorkingDir), env: last.Env}}
		}
		return j.prepared
	case check.role == roleTest && !j.tested:
		from, j.tested = 0, true
	}
	return withoutFixes(j.prepared[from:])
}

func (j *jobReader) addGate(step workflow.Step, before []part, check part, unusable string) {
	parts := append(slices.Clone(before), check)
	// A build directory does not exist until the gate has made it.
	in := folder{j.repo.tree, check.dir}
	for in.dir != "." && !in.has(".") {
		in.dir = path.Dir(in.dir)
	}
	env := withCI(check.env)
	g := newGate(check.role, chain(parts, in.dir, env), in, j.job.File)
	g.Env, g.Job, g.Unusable, g.Doubt = env, j.job.Name, unusable, j.doubt
	if check.guessed {
		g.Doubt = cmp.Or(g.Doubt, "it fails on the base, and only a name suggests that it is a check")
	}
	// Two checks for changes differ only in what comes before them.
	if g.ownWork = j.repo.exactWork(g); g.role != roleUnchanged {
		g.ownWork = j.repo.exactWork(newGate(check.role, check.script, folder{dir: check.dir}, ""))
	}
	g.Timeout = min(max(g.Timeout, step.Timeout), maxGateTimeout)
	g.label, g.otherSystem = j.job.ID, j.job.System != ""
	var dirs []string
	for _, call := range j.repo.calls(g.Cmd, in.dir) {
		dirs = append(dirs, j.repo.innermost(call.Dir))
	}
	if calls := j.repo.calls(check.script, check.dir); len(calls) > 0 && unusable == "" {
		name, _, _ := strings.Cut(task(calls[0]), " ")
		if name == "" && g.role != roleTest {
			name = words(calls[0])[0]
		}
		g.label = cmp.Or(strings.Trim(strings.TrimPrefix(name, string(g.role)), ":-_"), g.label)
	}
	g.Paths = j.repo.paths(dirs...)
	j.gates = append(j.gates, g)
}

func (j *jobReader) addSetup(script, dir string) {
	j.setup = append(j.setup, Setup{Cmd: script, Dir: folder{dir: dir}.workingDir(), Source: j.job.File, Optional: true})
}
