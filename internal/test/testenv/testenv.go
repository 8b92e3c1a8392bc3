// Package testenv finds the programs that tests need, and gives them a clean environment.
package testenv

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// Program returns the path of an installed program. Without it the test is skipped, or fails in CI.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, name+" is not installed")
	}
	return path
}

// Skip skips a test that this machine cannot run. In CI, where nothing may be missing, it fails the test.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s, and CI may skip nothing", reason)
	}
	t.Skip(reason)
}

// Clean returns an environment with only PATH, a throwaway HOME and the given variables.
func Clean(t testing.TB, extra ...string) []string {
	t.Helper()
	return append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(),
		"LANG=C.UTF-8",
		"GIT_CONFIG_NOSYSTEM=1",
	}, extra...)
}

// Port returns a free port on loopback, for a program that must be told one. It is below those that the system hands
// out, so no other socket is given it meanwhile.
func Port(t testing.TB) string {
	t.Helper()
	for range 100 {
		port := strconv.Itoa(10000 + rand.N(20000)) //nolint:gosec // no secret
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}
