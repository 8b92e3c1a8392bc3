package compat

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/test/testenv"
)

var releaseDir = flag.String("release", "", "write the listings from the release whose source is in this `directory`")

// build is one version of Ralph: its module's directory, and its binary.
type build struct{ root, binary string }

// Each listing is a set of lines. Today's code may add lines, and must keep every released one.
func TestReleasedNamesAreKept(t *testing.T) {
	t.Parallel()
	b := build{root: *releaseDir, binary: filepath.Join(t.TempDir(), "ralph")}
	if b.root == "" {
		b.root = filepath.Dir(strings.TrimSpace(run(t, ".", os.Environ(), "go", "env", "GOMOD")))
	}
	run(t, b.root, os.Environ(), "go", "build", "-ldflags=-w", "-o", b.binary, "./cmd/ralph")
	for name, list := range map[string]func(*testing.T) []string{
		"api": b.api, "commands": b.commands, "variables": b.variables, "routes": b.routes, "json": b.jsonKeys, "schemas": b.schemas,
	} {
		t.Run(name, func(t *testing.T) {
			path, today := filepath.Join("testdata", "names", name+".txt"), list(t)
			if *releaseDir != "" {
				slices.Sort(today)
				writeFile(t, path, []byte(strings.Join(slices.Compact(today), "\n")+"\n"))
			}
			for released := range strings.SplitSeq(strings.TrimSpace(string(must(os.ReadFile(path))(t))), "\n") {
				if !slices.Contains(today, released) {
					t.Errorf("this was released, and has been removed or changed: %s", released)
				}
			}
		})
	}
}

// run returns what a command prints.
func run(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", argv, err, out, &stderr)
	}
	return string(out)
}

func (b build) ralph(t *testing.T, dir string, args ...string) string {
	t.Helper()
	// A binary built with -race otherwise sleeps for a second as it exits.
	return run(t, dir, testenv.Clean(t, "GORACE=atexit_sleep_ms=0"), append([]string{b.binary}, args...)...)
}
