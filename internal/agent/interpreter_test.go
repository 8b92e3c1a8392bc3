package agent

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAnAgentKeepsTheWorkersNode(t *testing.T) {
	for _, command := range []string{"codex", "codex exec - | cat"} {
		b := newBench(t, true)
		b.host.Environ = b.session.Site.Env
		b.put(filepath.Join(b.bin, "codex"), "#!/usr/bin/env node\n")
		b.put(filepath.Join(b.bin, "node"), "#!/bin/sh\necho \"the worker's node runs $(basename \"$1\"), which finds $(node)\" >seen\n")
		provided := t.TempDir()
		b.put(filepath.Join(provided, "node"), "#!/bin/sh\necho \"the repository's\"\n")
		b.session.Site.Env = []string{"PATH=" + provided + ":" + variables(b.host.Environ).get("PATH")}

		if _, err := b.run(command); err != nil {
			t.Fatal(err)
		}
		if seen := strings.TrimSpace(b.file("seen")); seen != "the worker's node runs codex, which finds the repository's" {
			t.Errorf("%s: %s", command, seen)
		}
	}
}
