// Package git runs the real git program, with no hooks, no prompts and a deadline.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"ralph/internal/text/cut"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	deadline  = 15 * time.Minute
	maxOutput = 256 << 20
	maxStderr = 64 << 10
)

// ErrTooLarge means that git printed more than the caller allows.
var ErrTooLarge = errors.New("git's output is too large")

// Error is a git command that failed.
type Error struct {
	Command  string
	ExitCode int
	Stderr   string
}

func (e *Error) Error() string { return fmt.Sprintf("git %s: %s", e.Command, e.Stderr) }

// Unwrap reports a full disk, which git only says in words.
func (e *Error) Unwrap() error {
	if strings.Contains(e.Stderr, "No space left on device") || strings.Contains(e.Stderr, "Out of diskspace") {
		return syscall.ENOSPC
	}
	return nil
}

// Call is one run of git.
type Call struct {
	Args  []string
	Dir   string
	Env   []string
	Stdin io.Reader
	// Limit bounds the output in bytes; zero is a generous default.
	Limit int
}

// Output is what git printed. It is also returned with an error.
type Output struct {
	Stdout []byte
	Stderr string
}

// Line returns standard output without its final line break.
func (o Output) Line() string { return strings.TrimRight(string(o.Stdout), "\n") }

// Fields splits the output of a command run with -z.
func (o Output) Fields() []string {
	if len(o.Stdout) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(o.Stdout), "\x00"), "\x00")
}

// Run runs git with c.Env as its whole environment.
func Run(ctx context.Context, c Call) (Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("no answer within %s", deadline))
	defer cancel()
	if c.Limit == 0 {
		c.Limit = maxOutput
	}
	stdout, stderr := &cut.Buffer{Limit: c.Limit, OnFull: cancel}, &cut.Buffer{Limit: maxStderr}
	cmd := command(ctx, c)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err := cmd.Run()
	out := Output{Stdout: stdout.Kept, Stderr: strings.TrimSpace(string(stderr.Kept))}
	var exit *exec.ExitError
	switch {
	case stdout.Overflowed:
		return out, ErrTooLarge
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		return out, fmt.Errorf("git %s: %w", c.Args[0], context.Cause(ctx))
	case errors.As(err, &exit):
		return out, &Error{Command: c.Args[0], ExitCode: exit.ExitCode(), Stderr: out.Stderr}
	default:
		return out, fmt.Errorf("running git %s: %w", c.Args[0], err)
	}
}

func command(ctx context.Context, c Call) *exec.Cmd {
	args := append([]string{
		"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false",
		"-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.quotePath=false",
	}, c.Args...)
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Stdin = c.Dir, c.Stdin
	cmd.Env = append([]string{"LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1"}, c.Env...)
	// Its own session keeps git from the terminal, and lets a cancel reach its transport helpers.
	// SIGTERM lets it remove its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// Isolated returns an environment in which git reads no configuration but the repository's own.
// Proxies and certificates carry over from this process.
func Isolated() []string {
	env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	for _, name := range []string{
		"PATH", "TMPDIR", "GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Check reports whether git is installed and recent enough to merge without a checkout.
func Check(ctx context.Context) (version string, err error) {
	out, err := Run(ctx, Call{Args: []string{"version"}, Env: Isolated()})
	if err != nil {
		return "", fmt.Errorf("%w; install git 2.38 or later", err)
	}
	version = strings.TrimPrefix(out.Line(), "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 38 {
		return version, fmt.Errorf("git %s is too old; install git 2.38 or later", version)
	}
	return version, nil
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Repo is a bare repository that only Ralph writes. It is safe for concurrent use.
type Repo struct {
	dir     string
	env     []string
	objects objectReader
	trees   *lru.Cache[string, []*entry]
}

// Init creates a bare repository at dir, or opens the one that is there. Commands run with env.
func Init(ctx context.Context, dir string, env []string) (*Repo, error) {
	if _, err := os.Stat(filepath.Join(dir, "HEAD")); err != nil {
		if _, err := Run(ctx, Call{Args: []string{"init", "-q", "--bare", "--template=", dir}, Env: env}); err != nil {
			return nil, err
		}
	}
	return Open(dir, env), nil
}

// Open returns the repository at the absolute path dir. Commands run with env.
func Open(dir string, env []string) *Repo {
	r := &Repo{dir: dir, env: append([]string{"GIT_DIR=" + dir}, env...)}
	r.trees, _ = lru.New[string, []*entry](cachedTrees) // only a size below 1 is an error
	r.objects.call = r.call(Call{Args: []string{"cat-file", "--batch-command"}})
	return r
}

// Dir returns the repository's directory.
func (r *Repo) Dir() string { return r.dir }

// Close ends the process that reads objects.
func (r *Repo) Close() { r.objects.close() }

// Run runs git in the repository; c.Env adds to its environment.
func (r *Repo) Run(ctx context.Context, c Call) (Output, error) { return Run(ctx, r.call(c)) }

func (r *Repo) call(c Call) Call {
	c.Env = append(append([]string(nil), r.env...), c.Env...)
	if c.Dir == "" {
		c.Dir = r.dir
	}
	return c
}

func (r *Repo) git(ctx context.Context, args ...string) (Output, error) {
	return r.Run(ctx, Call{Args: args})
}

// exited reports whether git ended with that code.
func exited(err error, code int) bool {
	var failed *Error
	return errors.As(err, &failed) && failed.ExitCode == code
}
