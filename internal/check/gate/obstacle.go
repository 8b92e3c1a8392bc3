package gate

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/proc"
	"ralph/internal/proc/egress"
	"ralph/internal/proc/environ"
)

// Obstacle is something that a command needs and this machine lacks. No change to the code can fix it.
type Obstacle struct {
	// Reason completes "It cannot run because ...". It is empty when there is no obstacle.
	Reason string
	// Program is the one that is not installed, if that is the reason.
	Program string
	// Unreachable is set when the reason is another system, which may be back in a moment.
	Unreachable bool
}

var (
	// notFound matches what shells, make, env, Go and Node say of a program that is not on PATH.
	notFound = anyOf(
		`(?:^|\s)(?:\S*sh|g?make(?:\[\d+\])?|(?:/usr/bin/)?env|xargs): (?:(?:line )?\d+: )?(?:exec: )?[‘']?([\w.+-]+)[’']?: `+
			`(?:[cC]ommand not found|not found|No such file or directory)`,
		`exec: "([\w.+-]+)": executable file not found`,
		`\bspawn(?:Sync)? ([\w.+-]+) ENOENT`,
		`\bcommand not found: ([\w.+-]+)`,
	)
	noDocker  = anyOf(`(?i:connect to the docker (?:daemon|API)|docker\.sock|valid docker environment|docker (?:host )?not found|docker\.errors\.)`)
	noBrowser = anyOf(`Executable doesn't exist at \S*playwright`, `Could not find Chrom(?:e|ium)`, `Cypress binary is missing`, `No binary for Chrome`)
	noHost    = anyOf(`Could not resolve host|\bENOTFOUND\b|\bEAI_AGAIN\b|\bno such host\b|[fF]ailure in name resolution|UnknownHostException`,
		`Name or service not known|[nN]etwork is unreachable|Could not transfer artifact`)
	noTunnel = anyOf(`(?i:\btunnel|proxy ?(?:error|connect|response)|from proxy|fetch failed)|\bE403\b|403:? Forbidden|: Forbidden\b`)
	// noServer matches a refused connection to the usual port of a database or a queue.
	noServer = anyOf(`(?:ECONNREFUSED|[cC]onnection refused).*\b(?:5432|3306|6379|27017|5672|9092|9200|11211)\b`,
		`\b(?:5432|3306|6379|27017|5672|9092|9200|11211)\b.*(?:ECONNREFUSED|[cC]onnection refused)`)
	noPackage = anyOf(`No matching distribution found`, `was not found in the package registry`)
	// lintsVenv matches a linter's complaint about an installed package, and not a traceback that passes through one.
	lintsVenv = anyOf(`(?m:^\S*\.venv/\S+:\d+:\d+: [A-Z]+\d+\b)`)
	noLogin   = anyOf(`\bE40[13]\b|ERR_PNPM_FETCH_40[13]|terminal prompts disabled|could not read Username|Permission denied \(publickey\)`)
	unset     = anyOf(`(?i:not set|unset|required|missing|not defined|KeyError|unbound variable|must be set|please set)`)
	secret    = regexp.MustCompile(`\b[A-Z][A-Z0-9_]*_(?:TOKEN|SECRET|KEY|PASSWORD|CREDENTIALS)\b`)
	refused   = anyOf(`(?i:permission denied|operation not permitted)|\bEACCES\b`)
	absolute  = regexp.MustCompile(`(?:^|[\s'"‘(=])(/[\w.@+-][\w./@+-]*)`)
)

// Diagnose returns what kept a command that failed in dir from running, judging by what it printed.
func Diagnose(site proc.Site, dir, output string) Obstacle {
	for _, match := range notFound.FindAllStringSubmatch(output, 20) {
		// A name with a dot is a script of the repository's, which a story may yet create.
		if program := strings.Join(match[1:], ""); !Installed(site, dir, program) && !strings.Contains(strings.TrimRight(program, ".0123456789"), ".") {
			return missingProgram(program)
		}
	}
	if noDocker.MatchString(output) {
		return Obstacle{Reason: "it needs Docker"}
	}
	if noBrowser.MatchString(output) {
		return Obstacle{Reason: "it needs a browser that is not installed"}
	}
	for line := range strings.Lines(output) {
		if name := secret.FindString(line); name != "" && unset.MatchString(line) && environ.Get(site.Env, name) == "" {
			return Obstacle{Reason: "it needs the secret " + name + ", which `RALPH_GRANT_ENV` can give a worker's commands"}
		}
		if reason := sandboxRefusal(site, line); reason != "" {
			return Obstacle{Reason: reason}
		}
	}
	if obstacle := confinement(site, output); obstacle.Reason != "" {
		return obstacle
	}
	switch {
	case lintsVenv.MatchString(output):
		return Obstacle{Reason: "it also checks the packages in `.venv`, which CI installs elsewhere; exclude that directory in the linter's settings"}
	case noLogin.MatchString(output):
		return Obstacle{Reason: "it needs a login to a private registry or repository; `RALPH_GRANT_ENV` can give a worker's commands a token"}
	case noPackage.MatchString(output):
		return Obstacle{Reason: "it needs a package that the registry here does not serve", Unreachable: true}
	case noServer.MatchString(output):
		return Obstacle{Reason: "it needs a server that is not running; `services` in ralph.json can start one", Unreachable: true}
	case noHost.MatchString(output):
		return Obstacle{Reason: "it needs a host that cannot be reached from here", Unreachable: true}
	}
	return Obstacle{}
}

// confinement explains a failure that the worker's limits or its allowlist caused.
func confinement(site proc.Site, output string) Obstacle {
	if variable := proc.PassedLimit(output); variable != "" && site.Limits != (proc.Limits{}) {
		return Obstacle{Reason: "it needs more than the worker's `" + variable + "` allows"}
	}
	if refusal, ok := egress.FindRefusal(output); ok && site.Network != nil && failedOnNetwork(output, refusal) {
		return Obstacle{Reason: strings.TrimSuffix(refusal.Error(), "."), Unreachable: true}
	}
	return Obstacle{}
}

// failedOnNetwork reports whether the command itself complains of the network. Many that fail for another reason have
// also tried to send telemetry.
func failedOnNetwork(output string, refusal egress.Refusal) bool {
	host, _, _ := strings.Cut(refusal.Host, ":")
	for line := range strings.Lines(output) {
		if _, isRalphs := egress.FindRefusal(line); !isRalphs && (strings.Contains(line, host) || noTunnel.MatchString(line) || noHost.MatchString(line)) {
			return true
		}
	}
	return false
}

func missingProgram(program string) Obstacle {
	return Obstacle{Reason: "`" + program + "` is not installed", Program: program}
}

// Installed reports whether a command that runs in dir finds a program.
func Installed(site proc.Site, dir, program string) bool {
	_, found := withTools(site, dir).LookPath(program)
	return found
}

// sandboxRefusal explains a line that tells of a refused path which the sandbox does keep from being written.
func sandboxRefusal(site proc.Site, line string) string {
	if site.Sandbox == nil || !refused.MatchString(line) {
		return ""
	}
	paths := absolute.FindAllStringSubmatch(line, -1)
	if len(paths) == 0 {
		return ""
	}
	// A line often starts with the path of the shell that prints it.
	path := filepath.Clean(strings.TrimRight(paths[len(paths)-1][1], "."))
	below := func(dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
	switch start := "the sandbox refused it `" + path + "`; "; {
	case slices.ContainsFunc(site.Sandbox.Write, below), below("/tmp") && site.PrivateTmp():
		return ""
	case below("/tmp"):
		return start + "a private /tmp needs user namespaces, which `ralph doctor` checks, or else `RALPH_SANDBOX=off`"
	case slices.ContainsFunc(site.Sandbox.Read, below):
		return start + "commands may read there, and only `RALPH_SANDBOX=off` lets them write"
	default:
		return start + "`RALPH_SANDBOX_READ` lets commands read a path, and only `RALPH_SANDBOX=off` lets them write one"
	}
}
