// Package proc runs agents, gates and other commands of a repository, and ends everything that they start.
//
// Each command runs under a reaper: this same binary, started again, which outlives the command and all its
// descendants, and ends them when the command exits or its pipe from Ralph closes. It may then take another.
package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/internal/proc/environ"
	"ralph/internal/proc/sandbox"
	"ralph/internal/text/redact"
)

// Site is where one checkout's commands run.
type Site struct {
	// Dir is the checkout. Temp is a directory for files that its commands must be able to read.
	Dir, Temp string
	// Env is the whole environment: nothing is inherited.
	Env []string
	// Sandbox confines the commands, unless it is nil.
	Sandbox *sandbox.Policy
	// Redactor filters their output.
	Redactor *redact.Redactor
	// Network, unless it is nil, closes the network. No command then starts until Isolate has succeeded.
	Network Network
	Hosts   Hosts
	Limits  Limits

	// namespace is set by Isolate.
	namespace *namespace
}

// Command is one program to run.
type Command struct {
	// Argv[0] is looked up in the command's own PATH.
	Argv []string
	// Dir is relative to Site.Dir, and may not lead out of it.
	Dir string
	// Env is added to Site.Env, and wins.
	Env []string
	// Stdin is empty if nil. The command need not read it.
	Stdin io.Reader
	// Stdout and Stderr get redacted output, a line at a time or more. Either may be nil. If they are the same
	// writer, it gets both in their true order. Once a writer has failed, the rest of its output is discarded.
	// After a failure, Stderr also gets a line for a limit that was passed, and for each host that was refused.
	Stdout, Stderr io.Writer
	// Timeout is the longest it may run; 0 leaves that to the context.
	Timeout time.Duration
}

// Result is how a command ended.
type Result struct {
	// ExitCode is 128 plus the number of the signal if one killed the command, and never 0 after a timeout.
	ExitCode int
	TimedOut bool
	Duration time.Duration
}

const shell = "/bin/sh"

// Shell returns the arguments that run a shell script.
func Shell(script string) []string { return []string{shell, "-c", script} }

// Quote returns s as one word for a shell.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// Run runs a command to its end. On return, everything that it started is gone.
// The error is for a command that could not start or a context that ended, not for an exit code or a timeout.
func (s Site) Run(ctx context.Context, c Command) (Result, error) {
	p, err := s.Start(ctx, c)
	if err != nil {
		return Result{}, err
	}
	return p.Wait()
}

// LookPath returns the absolute path of the program that name means at this site.
func (s Site) LookPath(name string) (string, bool) { return lookPath(name, s.Dir, s.Env) }

func lookPath(name, dir string, env []string) (string, bool) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, entry := range filepath.SplitList(searchPath(env)) {
			candidates = append(candidates, filepath.Join(entry, name))
		}
	}
	for _, path := range candidates {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if path, err := filepath.Abs(path); err == nil && isProgram(path) {
			return path, true
		}
	}
	return "", false
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

func searchPath(env []string) string {
	return cmp.Or(environ.Get(env, "PATH"), "/usr/local/bin:/usr/bin:/bin")
}

// order returns what the reaper needs to start c.
func (s Site) order(c Command) (order, error) {
	if len(c.Argv) == 0 {
		return order{}, errors.New("the command is empty")
	}
	dir, err := s.workingDir(c.Dir)
	if err != nil {
		return order{}, err
	}
	// Environ keeps the last value of each name.
	env := (&exec.Cmd{Env: slices.Concat(s.Env, c.Env, []string{"PWD=" + dir})}).Environ()
	path, ok := lookPath(c.Argv[0], dir, env)
	if !ok {
		return order{}, fmt.Errorf("%s: %w", c.Argv[0], exec.ErrNotFound)
	}
	o := order{Argv: append([]string{path}, c.Argv[1:]...), Dir: dir, Env: env, Sandbox: s.Sandbox, Limits: s.Limits}
	if s.PrivateTmp() {
		o.namespace = s.namespace
		o.Sandbox, err = s.namespace.admit(*s.Sandbox)
	}
	return o, err
}

func (s Site) workingDir(relative string) (string, error) {
	root, err := filepath.Abs(s.Dir)
	if err != nil {
		return "", err
	}
	if relative != "" && !filepath.IsLocal(relative) {
		return "", fmt.Errorf("the working directory %q is outside the checkout; give a path within it", relative)
	}
	dir := filepath.Join(root, relative)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the working directory %s does not exist", dir)
	}
	realRoot, rootErr := filepath.EvalSymlinks(root)
	realDir, dirErr := filepath.EvalSymlinks(dir)
	if err := errors.Join(rootErr, dirErr); err != nil {
		return "", err
	}
	if inside, err := filepath.Rel(realRoot, realDir); err != nil || !filepath.IsLocal(inside) {
		return "", fmt.Errorf("the working directory %q is a link out of the checkout; give a path within it", relative)
	}
	return dir, nil
}
