package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

// hostedScript makes the test binary act as a Ralph that runs this script in its working directory.
const hostedScript = "PROC_TEST_SCRIPT"

func TestMain(m *testing.M) {
	if script := os.Getenv(hostedScript); script != "" {
		_, _ = Site{Dir: "."}.Run(context.Background(), Command{Argv: Shell(script)})
		return
	}
	os.Exit(m.Run())
}

func newSite(t *testing.T) Site {
	t.Helper()
	return Site{Dir: t.TempDir(), Env: testenv.Clean(t)}
}

func run(t *testing.T, s Site, script string) (Result, string) {
	t.Helper()
	var out bytes.Buffer
	result, err := s.Run(t.Context(), Command{Argv: Shell(script), Stdout: &out, Stderr: &out, Timeout: 5 * time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return result, out.String()
}

func start(ctx context.Context, t *testing.T, s Site, script string) *Process {
	t.Helper()
	p, err := s.Start(ctx, Command{Argv: Shell(script)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	return p
}

func write(t *testing.T, path, content string) {
	t.Helper()
	// A process that another test forks meanwhile would hold the file open, and running it would fail as busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// pidIn waits for a script to write a process id to a file.
func pidIn(t *testing.T, dir, name string) (pid int) {
	t.Helper()
	eventually(t, name+" is written", func() bool {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return pid > 0
	})
	return pid
}

func alive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestRunConnectsEverything(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Env, s.Redactor = append(s.Env, "A=site", "B=site"), redact.New("split-secret")
	write(t, filepath.Join(s.Dir, "sub", "tools", "tool"), "#!/bin/sh\n"+
		`cat; echo " $A $B $1 ${PWD##*/}"; printf split- >&2; printf secret >&2; exit 3`)
	var stdout, stderr bytes.Buffer
	result, err := s.Run(t.Context(), Command{
		Argv: []string{"tool", "\xff $x"}, Dir: "sub", Env: []string{"B=command", "PATH=tools:/usr/bin:/bin"},
		Stdin: strings.NewReader("input"), Stdout: &stdout, Stderr: &stderr,
	})
	if err != nil || result.ExitCode != 3 || result.TimedOut || result.Duration <= 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	if stdout.String() != "input site command \xff $x sub\n" || stderr.String() != redact.Mask {
		t.Errorf("got %q and %q", &stdout, &stderr)
	}
}

func TestScripts(t *testing.T) {
	t.Parallel()
	const awkward = "it's $(a) `b` \"c\"\n\\"
	for script, want := range map[string]struct {
		code   int
		output string
	}{
		"echo 1; echo 2 >&2; echo 3":  {0, "1\n2\n3\n"},
		"kill -9 0":                   {137, ""},
		"printf %s " + Quote(awkward): {0, awkward},
		`cat; echo "$HOME"`:           {0, "\n"},
		"for n in 3 4 5 6 7; do (true <&$n || true >&$n) 2>/dev/null && echo $n; done; true": {0, ""},
	} {
		if result, output := run(t, Site{Dir: t.TempDir()}, script); result.ExitCode != want.code || output != want.output {
			t.Errorf("%s: exit %d with %q, want %+v", script, result.ExitCode, output, want)
		}
	}
}

func TestCannotStart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	write(t, filepath.Join(s.Dir, "garbage"), "\x00\x01")
	if err := os.Symlink(t.TempDir(), filepath.Join(s.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]Command{
		"empty":                {},
		"not found":            {Argv: []string{"no-such-program"}},
		"format":               {Argv: []string{"./garbage"}},
		"outside the checkout": {Argv: Shell("true"), Dir: "../x"},
		"link out":             {Argv: Shell("true"), Dir: "link"},
		"does not exist":       {Argv: Shell("true"), Dir: "missing"},
	} {
		if _, err := s.Run(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTimeoutIsNeverAPass(t *testing.T) {
	t.Parallel()
	result, err := newSite(t).Run(t.Context(), Command{
		Argv: Shell("trap 'exit 0' TERM; sleep 600 & wait"), Timeout: 100 * time.Millisecond,
	})
	if err != nil || !result.TimedOut || result.ExitCode == 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestCancelAsksFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p := start(ctx, t, s, "trap 'exit 7' TERM; sleep 600 & echo $! >child; wait")
	child := pidIn(t, s.Dir, "child")
	cancel()
	if result, err := p.Wait(); !errors.Is(err, context.Canceled) || result.TimedOut || result.ExitCode != 7 {
		t.Errorf("got %+v, %v", result, err)
	}
	eventually(t, "the child is gone", func() bool { return !alive(child) })
}

func TestOutputIsLive(t *testing.T) {
	t.Parallel()
	r, w := io.Pipe()
	p, err := newSite(t).Start(t.Context(), Command{Argv: Shell("echo ready; exec sleep 600"), Stdout: w})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(r, make([]byte, len("ready\n"))); err != nil {
		t.Fatal(err)
	}
	p.Stop()
	<-p.Done()
	if result, err := p.Wait(); err != nil || result.TimedOut || result.ExitCode != 143 {
		t.Errorf("got %+v, %v", result, err)
	}
}

type slowWriter struct{ total int }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(20 * time.Millisecond)
	w.total += len(p)
	return len(p), nil
}

func TestAwkwardStreams(t *testing.T) {
	t.Parallel()
	silent, feeder := io.Pipe()
	defer feeder.Close()
	reader, broken := io.Pipe()
	_ = reader.Close()
	var slow slowWriter
	result, err := newSite(t).Run(t.Context(), Command{
		Argv: Shell("head -c 4000000 /dev/urandom >&2; yes | head -c 200000"), Stdin: silent, Stdout: &slow, Stderr: broken,
	})
	if err != nil || result.ExitCode != 0 || slow.total != 200000 {
		t.Errorf("got %+v, %v and %d bytes", result, err, slow.total)
	}
}

func TestKillingRalphEndsItsCommands(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ralph := exec.CommandContext(t.Context(), self)
	ralph.Dir = t.TempDir()
	ralph.Env = testenv.Clean(t, hostedScript+"=trap '' TERM; echo $PPID >reaper; sleep 600 & echo $! >child; wait")
	ralph.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := ralph.Start(); err != nil {
		t.Fatal(err)
	}
	child, reaper := pidIn(t, ralph.Dir, "child"), pidIn(t, ralph.Dir, "reaper")
	_ = syscall.Kill(-ralph.Process.Pid, syscall.SIGKILL)
	_ = ralph.Wait()
	eventually(t, "the child and the reaper are gone", func() bool { return !alive(child) && !alive(reaper) })
}

func TestCapture(t *testing.T) {
	for input, want := range map[string]string{
		"exactly sixteen.":          "exactly sixteen.",
		"0123456789abcdefghij":      "01234567\n[... 4 bytes cut ...]\ncdefghij",
		"1234567€ and €1234567":     "1234567\n[... 11 bytes cut ...]\n1234567",
		"\x1b[1;31mred\x1b[0m":      "red",
		"\x1b]0;title\x07a\x00\xff": "a\uFFFD",
		"a\r\nb\rc\td":              "a\nb\nc\td",
	} {
		whole, bytewise := NewCapture(8, 8), NewCapture(8, 8)
		_, _ = whole.Write([]byte(input))
		for i := range len(input) {
			_, _ = bytewise.Write([]byte{input[i]})
		}
		if whole.String() != want || bytewise.String() != want {
			t.Errorf("%q gave %q and %q, want %q", input, whole, bytewise, want)
		}
	}
}
