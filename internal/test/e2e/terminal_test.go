package e2e

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

// account is a user's environment, with a home that lasts from one command to the next and nothing of Ralph's set.
type account struct {
	t    *testing.T
	home string
	env  []string
}

func newAccount(t *testing.T, env ...string) account {
	t.Helper()
	home := tempDir(t)
	usual := []string{"HOME=" + home, "TMPDIR=" + tempDir(t), "GORACE=halt_on_error=1 atexit_sleep_ms=0"}
	if sandbox.Available() != nil {
		usual = append(usual, "RALPH_SANDBOX=off")
	}
	return account{t, home, slices.Concat(testenv.Clean(t), usual, env)}
}

func (a account) with(env ...string) account {
	a.env = slices.Concat(a.env, env)
	return a
}

// terminal is one command of a user's. Its log is its standard error.
type terminal struct {
	*server
	keyboard io.WriteCloser
}

// start runs ralph in an empty directory, and does not wait for it.
func (a account) start(args ...string) terminal {
	a.t.Helper()
	s := &server{t: a.t, dir: tempDir(a.t), done: make(chan struct{})}
	s.cmd = exec.CommandContext(context.Background(), ralphBinary(a.t), args...)
	s.cmd.Dir, s.cmd.Env = tempDir(a.t), a.env
	for name, stream := range map[string]*io.Writer{"out": &s.cmd.Stdout, "log": &s.cmd.Stderr} {
		file, err := os.Create(filepath.Join(s.dir, name))
		if err != nil {
			a.t.Fatal(err)
		}
		defer file.Close()
		*stream = file
	}
	keyboard, err := s.cmd.StdinPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		a.t.Fatal(err)
	}
	go func() {
		_ = s.cmd.Wait() // tests read ProcessState
		close(s.done)
	}()
	term := terminal{s, keyboard}
	a.t.Cleanup(func() {
		if s.kill(); a.t.Failed() {
			a.t.Logf("ralph %v printed:\n%s", args, term.screen())
		}
	})
	return term
}

func (t terminal) stdout() string {
	text, _ := os.ReadFile(filepath.Join(t.dir, "out"))
	return string(text)
}

func (t terminal) screen() string { return t.stdout() + t.log() }

// read waits for a pattern to show, and returns its first group.
func (t terminal) read(pattern string) string {
	t.t.Helper()
	var match []string
	await(t.t, "the terminal to show "+pattern, func() bool {
		select {
		case <-t.done:
			t.shows(pattern)
		default:
		}
		match = regexp.MustCompile(pattern).FindStringSubmatch(t.screen())
		return match != nil
	})
	return match[len(match)-1]
}

// exits waits for the command to end with a code, having shown each pattern.
func (t terminal) exits(code int, patterns ...string) terminal {
	t.t.Helper()
	if got := t.wait(); got != code {
		t.t.Fatalf("%v exited with %d, want %d", t.cmd.Args[1:], got, code)
	}
	t.shows(patterns...)
	return t
}

func (t terminal) shows(patterns ...string) {
	t.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(t.screen()) {
			t.t.Fatalf("%v did not print %s", t.cmd.Args[1:], pattern)
		}
	}
}
