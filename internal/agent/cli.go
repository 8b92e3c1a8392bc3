package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/internal/proc"
)

// An adapter says how to drive one CLI. Each takes its prompt on standard input, and prints one JSON event a line.
type adapter struct {
	name string
	// api is the one provider that the CLI speaks to. It is nil for a CLI that has several, or a service of its own.
	api *provider
	// programs are the CLI's names. "auto" looks only for the first.
	programs []string
	install  string
	// login is how a person logs in on their own machine.
	login string
	// keys are the variables of which a worker needs one.
	keys []string
	// streamFlag is the word that turns the event stream on, by which a shell command is known to print it.
	streamFlag string
	// prepare sets up the session's variables and files, and returns the arguments.
	prepare   func(l *launch) []string
	newReader func() reader
	// checkLogin returns errNoLogin when the user certainly has no login. It may be nil.
	checkLogin func(ctx context.Context, site proc.Site, program string) error
}

// adapters are in the order in which "auto" tries them.
var adapters = []adapter{claude, codex, gemini, copilot, opencode, pi, amp, cursor}

// Names returns the known agents' names.
func Names() []string {
	names := make([]string, len(adapters))
	for i, a := range adapters {
		names[i] = a.name
	}
	return names
}

// Programs returns the names of the known agents' programs.
func Programs() (names []string) {
	for _, a := range adapters {
		names = append(names, a.programs[0])
	}
	return names
}

// Installed returns the names of the known agents that are on the PATH in env.
func Installed(env []string) []string {
	var names []string
	for _, a := range adapters {
		if _, ok := (proc.Site{Env: env}).LookPath(a.programs[0]); ok {
			names = append(names, a.name)
		}
	}
	return names
}

func adapterNamed(name string) (adapter, bool) {
	name = strings.ToLower(name)
	for _, a := range adapters {
		if slices.Contains([]string{a.name, a.programs[0], a.name + "-code", a.name + "-cli"}, name) {
			return a, true
		}
	}
	return adapter{}, false
}

// cliAgent runs a known CLI.
type cliAgent struct {
	adapter
	host  Host
	model string
}

func (a cliAgent) Name() string { return a.name }

func (a cliAgent) Provider() string { return a.identity().provider }

func (a cliAgent) identity() identity {
	who := identity{name: a.name, provider: a.name, loginRemedy: a.loginRemedy()}
	switch {
	case a.api == anthropicAPI:
		return a.host.anthropicIdentity(a.name, who.loginRemedy)
	case a.api != nil:
		who.provider = a.api.name
	}
	return who
}

func (a cliAgent) program(site proc.Site) (string, error) {
	for _, name := range a.programs {
		if path, ok := site.LookPath(name); ok {
			return path, nil
		}
	}
	return "", &StartError{fmt.Sprintf("%s is not installed, or not on the PATH: %s", a.name, a.install)}
}

func (a cliAgent) loginRemedy() string {
	if a.host.Worker {
		return "set a valid " + strings.Join(a.keys, " or ") + " for the worker"
	}
	return a.login + ", or set a valid " + a.keys[0]
}

// hasKey reports whether the environment gives the CLI a way to a model.
func (a cliAgent) hasKey(site proc.Site) bool {
	return slices.Concat(variables(a.host.Environ), site.Env).hasAny(a.keys...) ||
		a.api == anthropicAPI && (a.host.signsFor(site) || usesOwnCloud(site.Env))
}

func (a cliAgent) Check(ctx context.Context, site proc.Site) error {
	program, err := a.program(site)
	if err != nil {
		return err
	}
	switch {
	case a.api == anthropicAPI && a.host.signsFor(site):
		return a.host.checkCloud(ctx, a.name)
	case a.hasKey(site):
		return nil
	case a.host.Worker:
		err = errNoLogin
	case a.checkLogin != nil:
		err = a.checkLogin(ctx, site, program)
	}
	if errors.Is(err, errNoLogin) {
		return &AccountError{Provider: a.Provider(), Message: fmt.Sprintf("%s is not logged in: %s", a.name, a.loginRemedy())}
	}
	return err
}

func (a cliAgent) Run(ctx context.Context, s Session) (Result, error) {
	s.Model = cmp.Or(s.Model, a.model)
	if err := checkModel(s.Model); err != nil {
		return Result{}, err
	}
	program, err := a.program(s.Site)
	if err != nil {
		return Result{}, err
	}
	l, err := a.host.newLaunch(a.name, s)
	if err != nil {
		return Result{}, err
	}
	defer l.close()
	if a.api == anthropicAPI && a.host.signsFor(s.Site) {
		account, err := l.connectCloud(ctx, a.name)
		if err != nil {
			return Result{}, err
		}
		l.Model = account.Model(l.Model)
	}
	argv := append([]string{cmp.Or(l.wrappers[program], program)}, a.prepare(l)...)
	l.noteUnusedMCP(a.name)
	return l.run(ctx, process{identity: a.identity(), argv: argv, stdin: l.Prompt, reader: a.newReader()})
}

// option returns the flag before each value that is not empty.
func option(flag string, values ...string) []string {
	var args []string
	for _, v := range values {
		if v != "" {
			args = append(args, flag, v)
		}
	}
	return args
}

// statusTimeout bounds each command that Check runs.
const statusTimeout = 30 * time.Second

// askStatus runs a command that reports on a CLI's login, and returns all that it printed.
func askStatus(ctx context.Context, site proc.Site, argv ...string) (string, error) {
	out := proc.NewCapture(4<<10, 4<<10)
	if _, err := site.Run(ctx, proc.Command{Argv: argv, Stdout: out, Stderr: out, Timeout: statusTimeout}); err != nil {
		return "", fmt.Errorf("checking the login: %w", err)
	}
	return out.String(), nil
}
