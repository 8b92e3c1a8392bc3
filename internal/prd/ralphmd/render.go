package ralphmd

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"ralph/internal/proc"
)

const (
	commandTimeout = 10 * time.Minute
	keepHead       = 8 << 10
	keepTail       = 16 << 10
	maxArg         = 64 << 10
)

// CheckArgs refuses, with an *Error, arguments that are not exactly the declared ones. A value may be empty.
func (p *Package) CheckArgs(args map[string]string) error {
	var problems []string
	for _, name := range p.Args {
		switch value, given := args[name]; {
		case !given:
			note(&problems, 0, `the argument %q is missing; pass --%s VALUE, or set it in the issue's "args"`, name, name)
		case len(value) > maxArg || strings.ContainsRune(value, 0):
			note(&problems, 0, "the argument %q is longer than %d KiB or holds a NUL; put the text in a file and pass its path", name, maxArg>>10)
		}
	}
	declared := "it takes none"
	if len(p.Args) > 0 {
		declared = "it takes " + strings.Join(p.Args, ", ")
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(p.Args, name) {
			note(&problems, 0, "the package has no argument %.64q; %s", name, declared)
		}
	}
	if len(problems) > 0 {
		return &Error{Problems: problems}
	}
	return nil
}

func argVariable(name string) string {
	return "RALPH_ARG_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// AgentCommand returns Agent with its paths into the package made absolute, ready to run in any directory.
func (p *Package) AgentCommand(packageDir string) (string, error) {
	found, err := locate(os.DirFS(packageDir), p.Agent, false)
	if err != nil {
		return "", refuse("%s: agent %v", FileName, err)
	}
	return found.anchor(p.Agent, packageDir), nil
}

// Render runs the commands in the site's directory and returns one round's prompt. A command that
// fails or times out is feedback, not an error. packageDir is absolute, and the site must be able to read it.
func (p *Package) Render(ctx context.Context, site proc.Site, packageDir string, args map[string]string) (string, error) {
	return p.render(ctx, site, packageDir, args, commandTimeout)
}

func (p *Package) render(ctx context.Context, site proc.Site, packageDir string, args map[string]string, timeout time.Duration) (string, error) {
	if err := p.CheckArgs(args); err != nil {
		return "", err
	}
	env := []string{"RALPH_PACKAGE_DIR=" + packageDir}
	for _, name := range p.Args {
		env = append(env, argVariable(name)+"="+args[name])
	}
	outputs := map[string]string{}
	for _, c := range p.Commands {
		// The paths are checked again, since an agent may have changed the package since it was loaded.
		found, err := locate(os.DirFS(packageDir), c.Run, true)
		if err != nil {
			return "", refuse("%s: command %s %v", FileName, c.Name, err)
		}
		command := proc.Command{Argv: proc.Shell(found.anchor(c.Run, packageDir)), Env: env, Timeout: timeout}
		if outputs[c.Name], err = feedback(ctx, site, command); err != nil {
			return "", fmt.Errorf("running command %s: %w", c.Name, err)
		}
	}
	prompt := fill(p.Body, outputs, args)
	if p.bundles {
		prompt = strings.TrimRight(prompt, "\n") + "\n\nThe files that come with these instructions are in " + packageDir + "\n"
	}
	return site.Redactor.String(prompt), nil
}

// feedback returns what a command printed, and how it ended unless that was well.
func feedback(ctx context.Context, site proc.Site, command proc.Command) (string, error) {
	capture := proc.NewCapture(keepHead, keepTail)
	command.Stdout, command.Stderr = capture, capture
	result, err := site.Run(ctx, command)
	if err != nil {
		return "", err
	}
	output := strings.TrimRight(capture.String(), "\r\n")
	switch {
	case result.TimedOut:
		output += fmt.Sprintf("\n[timed out after %.0f s]", command.Timeout.Seconds())
	case result.ExitCode != 0:
		output += fmt.Sprintf("\n[exit code %d]", result.ExitCode)
	}
	return strings.TrimLeft(output, "\n"), nil
}
