package fakemodel

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ralph/internal/test/testenv"
)

// isolatedVar marks a test process that is inside the namespace.
const isolatedVar = "FAKEMODEL_ISOLATED"

// Isolate runs the calling test again in a network namespace that has only loopback, so that a real agent CLI can
// reach nothing but the test's own servers. It reports whether this is that inner run; the outer run takes the
// inner one's outcome, and should return at once. The test is skipped where there are no namespaces.
//
//	if !fakemodel.Isolate(t) {
//		return
//	}
func Isolate(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVar) != "" {
		if err := raiseLoopback(); err != nil {
			testenv.Skip(t, "loopback cannot be brought up in a network namespace: "+err.Error())
		}
		return true
	}
	// A user namespace serves those who may not make a network namespace directly.
	out, err := rerun(t, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET})
	var exit *exec.ExitError
	if err != nil && !errors.As(err, &exit) {
		out, err = rerun(t, &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWNET | syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		})
	}
	switch {
	case errors.As(err, &exit):
		t.Fatalf("in the network namespace:\n%s", out)
	case err != nil:
		testenv.Skip(t, "this machine allows no network namespace: "+err.Error())
	case bytes.Contains(out, []byte("--- SKIP: "+t.Name()+" ")):
		t.Skipf("in the network namespace:\n%s", out)
	case !bytes.Contains(out, []byte("--- PASS: "+t.Name()+" ")):
		t.Fatalf("the test did not run in the network namespace:\n%s", out)
	}
	return false
}

func rerun(t *testing.T, attr *syscall.SysProcAttr) ([]byte, error) {
	self, err := os.Executable()
	if err != nil {
		t.Fatalf("finding the test binary: %v", err)
	}
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	args := []string{"-test.v", "-test.run=" + strings.Join(levels, "/")}
	if deadline, ok := t.Deadline(); ok {
		args = append(args, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	if f := flag.Lookup("test.gocoverdir"); f != nil && f.Value.String() != "" {
		args = append(args, "-test.gocoverdir="+f.Value.String())
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), isolatedVar+"=1")
	cmd.SysProcAttr, cmd.WaitDelay = attr, 5*time.Second
	return cmd.CombinedOutput()
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
