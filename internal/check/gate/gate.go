// Package gate runs a repository's quality gates, and the setup and services that they need.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"ralph/internal/check/results"
	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/record"
)

// Compilers put the cause first and test runners last, so both ends of the output are kept.
const (
	keepHead = 4 << 10
	keepTail = 12 << 10
)

// Run runs a gate once. A gate that fails is a result; the error is for one that could not be run, or the end of ctx.
func Run(ctx context.Context, site proc.Site, g config.Gate) (record.Gate, error) {
	return runAt(ctx, siteOf(site, g), g)
}

// Measure is Run that also reads what each test did. The report is nil when the gate runs no tests that Ralph can read.
func Measure(ctx context.Context, site proc.Site, g config.Gate, want results.Request) (record.Gate, *results.Report, error) {
	site = siteOf(site, g)
	recorder, err := results.NewRecorder(site, g, want)
	if err != nil {
		return record.Gate{Name: g.Name, Cmd: g.Cmd, Blocking: g.Blocking}, nil, fmt.Errorf("measuring gate %s: %w", g.Name, err)
	}
	defer recorder.Close()
	site.Env = slices.Concat(site.Env, recorder.Env())
	result, err := runAt(ctx, site, g)
	if err != nil {
		return result, nil, err
	}
	return result, recorder.Report(result.Output), nil
}

// siteOf returns the site with the environment that a gate gets.
func siteOf(site proc.Site, g config.Gate) proc.Site {
	site = withTools(site, g.WorkingDir)
	// Python would reuse a .pyc for a source that changed within the second and kept its size.
	site.Env = slices.Concat([]string{"PYTHONDONTWRITEBYTECODE=1"}, site.Env)
	for _, name := range slices.Sorted(maps.Keys(g.Env)) {
		site.Env = append(site.Env, name+"="+g.Env[name])
	}
	return site
}

func runAt(ctx context.Context, site proc.Site, g config.Gate) (record.Gate, error) {
	result := record.Gate{Name: g.Name, Cmd: g.Cmd, Blocking: g.Blocking}
	if !isDir(site.Dir, g.WorkingDir) {
		// A story may yet create it, so this is for the agent to fix.
		result.ExitCode = 1
		result.Output = fmt.Sprintf("working_dir %q is not a directory in the repository", g.WorkingDir)
		return result, ctx.Err()
	}
	command := proc.Command{Argv: proc.Shell(g.Cmd), Dir: g.WorkingDir, Timeout: cmp.Or(g.Timeout, config.DefaultGateTimeout)}
	ran, output, err := capture(ctx, site, command)
	if err != nil {
		return result, fmt.Errorf("running gate %s: %w", g.Name, err)
	}
	result.Passed = succeeded(ran)
	result.TimedOut, result.ExitCode, result.Seconds = ran.TimedOut, ran.ExitCode, ran.Duration.Seconds()
	if !result.Passed {
		result.Output, result.Signal = output, signalOf(ran, output)
	}
	return result, nil
}

// Green reports whether every blocking gate passed.
func Green(gates []record.Gate) bool { return !slices.ContainsFunc(gates, blocks) }

// Failures describes each blocking gate that failed, in plain text. It is empty when they are green.
func Failures(gates []record.Gate) string {
	var parts []string
	for _, g := range gates {
		if !blocks(g) {
			continue
		}
		end := fmt.Sprintf("failed with exit code %d", g.ExitCode)
		if g.TimedOut {
			end = fmt.Sprintf("timed out after %.0f s", g.Seconds)
		} else if g.Signal != "" {
			end = "was killed by " + g.Signal
		}
		output := cmp.Or(strings.TrimRight(g.Output, " \r\n"), "(no output)")
		parts = append(parts, fmt.Sprintf("Gate %s %s.\n$ %s\n%s", g.Name, end, g.Cmd, output))
	}
	return strings.Join(parts, "\n\n")
}

func blocks(g record.Gate) bool { return g.Blocking && !g.Passed }

func succeeded(r proc.Result) bool { return r.ExitCode == 0 && !r.TimedOut }

func capture(ctx context.Context, site proc.Site, command proc.Command) (proc.Result, string, error) {
	output := proc.NewCapture(keepHead, keepTail)
	command.Stdout, command.Stderr = output, output
	result, err := site.Run(ctx, command)
	return result, output.String(), err
}

// isDir reports whether dir is a directory inside root, also after symbolic links.
func isDir(root, dir string) bool {
	if dir == "" {
		return true
	}
	r, err := os.OpenRoot(root)
	if err != nil {
		return false
	}
	defer r.Close()
	info, err := r.Stat(dir)
	return err == nil && info.IsDir()
}
