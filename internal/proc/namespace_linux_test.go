package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

func isolated(t testing.TB, s Site) Site {
	t.Helper()
	s, err := s.Isolate(t.Context(), sandbox.Mounts{Tmp: t.TempDir()})
	if err != nil {
		testenv.Skip(t, err.Error())
	}
	t.Cleanup(s.Close)
	return s
}

// belowTmp returns a new directory in the host's /tmp, whatever TMPDIR says.
func belowTmp(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "proc")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func wantOutcomes(t *testing.T, s Site, works map[string]bool) {
	t.Helper()
	for script, want := range works {
		if result, output := run(t, s, script); (result.ExitCode == 0) != want {
			t.Errorf("%s: exit %d, want it to work: %t: %s", script, result.ExitCode, want, output)
		}
	}
}

func TestConfinedTmpBelongsToOneCheckout(t *testing.T) {
	t.Parallel()
	plain := confinedSite(t)
	one, other := isolated(t, plain), isolated(t, confinedSite(t))
	if plain.PrivateTmp() || !one.PrivateTmp() {
		t.Errorf("PrivateTmp is %t before Isolate and %t after", plain.PrivateTmp(), one.PrivateTmp())
	}
	hosts := belowTmp(t)
	own := hosts + "-own"
	service, err := one.Start(t.Context(), Command{Argv: Shell("mkdir " + own + " && exec sleep 600")})
	if err != nil {
		t.Fatal(err)
	}
	defer service.Stop()
	eventually(t, "a command sees what a service wrote", func() bool {
		result, _ := run(t, one, "test -d "+own)
		return result.ExitCode == 0
	})
	wantOutcomes(t, one, map[string]bool{
		"cp /bin/true " + own + " && " + own + "/true && mv " + own + "/true . && ls /tmp": true,
		fmt.Sprintf(`test "$(id -u):$(id -g)" = %d:%d`, os.Getuid(), os.Getgid()):          true,
		"test -e " + hosts: false,
	})
	wantOutcomes(t, other, map[string]bool{"test -e " + own: false, "mktemp -p /tmp": true})
	wantOutcomes(t, plain, map[string]bool{"mktemp -p /tmp": false})
	if _, err := os.Stat(own); err == nil {
		t.Errorf("the host has %s", own)
	}
}

func TestConfinedToolchainsBelowTmp(t *testing.T) {
	t.Parallel()
	profile, root := worker(t)
	tools, alias := belowTmp(t), belowTmp(t)+"-link"
	for _, name := range []string{"v1/bin/tool", "v1/pyvenv.cfg", "v1/lib/data", "v1/credentials", "later/file"} {
		write(t, filepath.Join(tools, name), "#!/bin/sh\n")
	}
	err := errors.Join(os.Chmod(tools+"/v1/bin/tool", 0o755), os.Symlink("lib", tools+"/v1/lib64"),
		os.Symlink("v1", tools+"/current"), os.Symlink(tools+"/current", alias))
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(alias)
	profile.Environ = []string{"PATH=" + tools + "-missing/bin:" + alias + "/bin:/usr/bin:/bin"}
	dir := root + "/data/run"
	s := Site{Dir: dir + "/src"}
	if s.Sandbox, s.Env, err = profile.Prepare(sandbox.Layout{Checkout: s.Dir, Home: dir + "/home", Temp: dir + "/tmp", Cache: dir + "/cache"}); err != nil {
		t.Fatal(err)
	}
	s = isolated(t, s)
	wantOutcomes(t, s, map[string]bool{
		"tool && cat " + tools + "/v1/lib64/data": true,
		"cat " + tools + "/v1/credentials":        false,
		"cat " + tools + "/later/file":            false,
		"ls " + tools:                             false,
		"touch " + tools + "/v1/bin/new":          false,
		"touch " + tools + "/new":                 false,
		"mv " + tools + " /tmp/moved":             false,
		"rm " + alias:                             false,
		"mkdir -p " + tools + "-missing/bin":      false,
	})

	wider := *s.Sandbox
	wider.Read = append(slices.Clip(wider.Read), tools+"/later")
	s.Sandbox = &wider
	wantOutcomes(t, s, map[string]bool{"cat " + tools + "/later/file": true, "touch " + tools + "/later/new": false})

	s.Sandbox = &sandbox.Policy{Read: slices.Concat(wider.Read, wider.Write), Write: []string{dir + "/home"}}
	wantOutcomes(t, s, map[string]bool{`cat own && touch "$HOME/new"`: true, "touch new": false, "touch /tmp/new": false})
}

func TestConfinedCommandsKeepATmpThatTheOperatorOpened(t *testing.T) {
	t.Parallel()
	s, file := confinedSite(t), belowTmp(t)+"/file"
	write(t, file, "content")
	s.Sandbox.Read = append(s.Sandbox.Read, "/tmp")
	s, err := s.Isolate(t.Context(), sandbox.Mounts{Tmp: t.TempDir()})
	if err == nil || s.PrivateTmp() {
		t.Errorf("got a private /tmp, and the error %v", err)
	}
	wantOutcomes(t, s, map[string]bool{"cat " + file: true, "touch " + file + "2": false})
}

func TestConfinedProcessesEndWithTheirSite(t *testing.T) {
	t.Parallel()
	s := isolated(t, confinedSite(t))
	run(t, s, "setsid sleep 600 & echo $! >daemon")
	run(t, s, "echo $PPID >reaper")
	s.Close()
	for name, pid := range map[string]int{"daemon": pidIn(t, s.Dir, "daemon"), "reaper": pidIn(t, s.Dir, "reaper"), "holder": s.namespace.holder.Pid} {
		eventually(t, "the "+name+" is gone", func() bool { return !alive(pid) })
	}
	if _, err := s.Run(t.Context(), Command{Argv: Shell("true")}); err == nil {
		t.Error("a command ran at a closed site")
	}
}
