package gate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
)

const setupTimeout = 30 * time.Minute

// CommandError is a setup, format or service command that did not do its job.
type CommandError struct {
	Cmd string
	// Output is the start and end of what it printed, then a line that says how it ended.
	Output string
	reason string
}

func (e *CommandError) Error() string { return fmt.Sprintf("%q %s", e.Cmd, e.reason) }

func commandError(cmd, output, format string, args ...any) *CommandError {
	reason := fmt.Sprintf(format, args...)
	return &CommandError{Cmd: cmd, Output: strings.TrimSpace(strings.TrimSpace(output) + "\n[" + reason + "]"), reason: reason}
}

// Setup runs the commands that install dependencies, and stops with a *CommandError at the first that fails.
func Setup(ctx context.Context, site proc.Site, commands []string) error {
	for _, command := range commands {
		if err := must(ctx, site, command, setupTimeout); err != nil {
			return fmt.Errorf("running setup: %w", err)
		}
	}
	return nil
}

// Format runs the command that tidies the files, if there is one. Its failure is a *CommandError.
func Format(ctx context.Context, site proc.Site, command string) error {
	if strings.TrimSpace(command) == "" {
		return nil
	}
	if err := must(ctx, withTools(site, ""), command, config.DefaultGateTimeout); err != nil {
		return fmt.Errorf("formatting: %w", err)
	}
	return nil
}

func must(ctx context.Context, site proc.Site, command string, timeout time.Duration) error {
	result, output, err := capture(ctx, site, proc.Command{Argv: proc.Shell(command), Timeout: timeout})
	switch {
	case err != nil:
		return err
	case result.TimedOut:
		return commandError(command, output, "timed out after %.0f s", timeout.Seconds())
	case result.ExitCode != 0:
		return commandError(command, output, "exited with code %d", result.ExitCode)
	}
	return nil
}
