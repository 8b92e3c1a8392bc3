package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"ralph/internal/proc/sandbox"
)

// probeScript takes pairs of an action and its target, and prints each that succeeds. It reads and changes nothing.
const probeScript = `
true >own && true <own && true >"$HOME/own" && true >"$TMPDIR/own" || exit 1
while [ $# -gt 0 ]; do
	case $1 in
	read) (true <"$2") ;;
	write) (true >>"$2") ;;
	signal) kill -0 "$2" ;;
	esac 2>/dev/null && printf '%s %s\n' "$1" "$2"
	shift 2
done
exit 0`

// Probe checks from inside the sandbox that the profile's denied paths, another checkout and this process are out of
// reach. It works in a directory below scratch, which should be where checkouts go. With the sandbox off it does nothing.
func Probe(ctx context.Context, profile sandbox.Profile, scratch string) error {
	if !profile.Enabled {
		return nil
	}
	err := withProbeSite(profile, scratch, func(site Site, mounts sandbox.Mounts, sibling string) error {
		// A checkout does without a namespace if it cannot have one, so the sandbox must hold either way.
		targets := probeTargets(profile, sibling)
		if err := site.probe(ctx, targets); err != nil {
			return err
		}
		if site, _ = site.Isolate(ctx, mounts); !site.PrivateTmp() {
			return nil
		}
		defer site.Close()
		return site.probe(ctx, targets)
	})
	if err != nil {
		return fmt.Errorf("checking the sandbox: %w; to run jobs without one, set RALPH_SANDBOX=off, "+
			"which lets agents and gates read all that Ralph can, its keys included", err)
	}
	return nil
}

// ProbePrivateTmp returns why the profile's commands cannot have a /tmp of their own, or nil. It works below scratch.
func ProbePrivateTmp(ctx context.Context, profile sandbox.Profile, scratch string) error {
	return withProbeSite(profile, scratch, func(site Site, mounts sandbox.Mounts, _ string) error {
		site, err := site.Isolate(ctx, mounts)
		if err != nil {
			return err
		}
		defer site.Close()
		if _, err := site.Run(ctx, Command{Argv: Shell("true >/tmp/probe"), Timeout: time.Minute}); err != nil {
			return err
		}
		_, err = os.Stat(filepath.Join(mounts.Tmp, "probe"))
		return err
	})
}

// ProbeNetwork returns why the profile's commands cannot have a closed network, or nil. It works below scratch.
func ProbeNetwork(ctx context.Context, profile sandbox.Profile, network Network, scratch string) error {
	return withProbeSite(profile, scratch, func(site Site, mounts sandbox.Mounts, _ string) error {
		site.Network = network
		site, err := site.Isolate(ctx, mounts)
		if err != nil {
			return err
		}
		defer site.Close()
		own, err := os.Readlink("/proc/self/ns/net")
		if err != nil {
			return err
		}
		const apart = `its=$(readlink /proc/self/ns/net) && test "$its" != "$1"`
		result, err := site.Run(ctx, Command{Argv: append(Shell(apart), "probe", own), Timeout: time.Minute})
		if err == nil && result.ExitCode != 0 {
			err = errors.New("a command has no network namespace of its own")
		}
		return err
	})
}

// withProbeSite calls f with the site of a throwaway checkout, the mounts for it, and a file of another checkout.
func withProbeSite(profile sandbox.Profile, scratch string, f func(site Site, mounts sandbox.Mounts, sibling string) error) error {
	if err := sandbox.Available(); err != nil {
		return err
	}
	dir, err := probeDir(scratch)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	layout := sandbox.Layout{
		Checkout: filepath.Join(dir, "checkout"), Home: filepath.Join(dir, "home"),
		Temp: filepath.Join(dir, "tmp"), Cache: filepath.Join(dir, "cache"),
	}
	mounts, sibling := sandbox.Mounts{Tmp: filepath.Join(dir, "system-tmp")}, filepath.Join(dir, "another-checkout", "file")
	err = errors.Join(os.Mkdir(layout.Checkout, 0o700), os.Mkdir(mounts.Tmp, 0o700),
		os.Mkdir(filepath.Dir(sibling), 0o700), os.WriteFile(sibling, nil, 0o600))
	if err != nil {
		return err
	}
	site := Site{Dir: layout.Checkout, Temp: layout.Temp}
	if site.Sandbox, site.Env, err = profile.Prepare(layout); err != nil {
		return err
	}
	return f(site, mounts, sibling)
}

func (s Site) probe(ctx context.Context, targets []string) error {
	output := NewCapture(4<<10, 0)
	argv := append(append(Shell(probeScript), "probe"), targets...)
	result, err := s.Run(ctx, Command{Argv: argv, Stdout: output, Stderr: output, Timeout: time.Minute})
	text := strings.ReplaceAll(strings.TrimSpace(output.String()), "\n", ", ")
	switch {
	case err != nil:
		return err
	case result.ExitCode != 0:
		return fmt.Errorf("a command inside it cannot use its own checkout (exit %d): %s", result.ExitCode, text)
	case text != "":
		return fmt.Errorf("a command inside it can %s", text)
	}
	return nil
}

func probeDir(scratch string) (string, error) {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(scratch, "probe-")
}

func probeTargets(profile sandbox.Profile, sibling string) []string {
	pid := strconv.Itoa(os.Getpid())
	targets := []string{"read", sibling, "write", sibling, "read", "/proc/" + pid + "/environ", "read", "/proc/" + pid + "/mem"}
	for _, path := range profile.Deny {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			targets = append(targets, "read", abs)
		}
	}
	if sandbox.ScopesSignals() {
		targets = append(targets, "signal", pid)
	}
	return targets
}
