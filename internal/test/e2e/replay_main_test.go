//go:build replay

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// TestReplayList is `make replay`, which gives each variable a value.
func TestReplayList(t *testing.T) {
	p := replayer{
		mirrors: os.Getenv("REPLAY_MIRRORS"), out: os.Getenv("REPLAY_OUT"), data: os.Getenv("REPLAY_DATA"),
		probe: os.Getenv("REPLAY_PROBE") != "", stop: replayOutcome(os.Getenv("REPLAY_STOP")), env: workerEnviron(os.Environ()),
	}
	if os.Getenv("REPLAY_LIST") == "" || p.mirrors == "" || p.out == "" {
		t.Fatal("use: make replay LIST=FILE MIRRORS=DIR; see docs/replay.md")
	}
	list, listErr := os.ReadFile(os.Getenv("REPLAY_LIST"))
	only, onlyErr := regexp.Compile(os.Getenv("REPLAY_ONLY"))
	if err := errors.Join(listErr, onlyErr, os.MkdirAll(p.out, 0o755)); err != nil {
		t.Fatal(err)
	}
	p.jobs, _ = strconv.Atoi(os.Getenv("REPLAY_JOBS"))
	p.timeout, _ = time.ParseDuration(os.Getenv("REPLAY_TIMEOUT"))
	if p.jobs < 1 || p.timeout <= 0 {
		t.Fatal("JOBS must be at least 1, and TIMEOUT a time such as 15m")
	}
	if p.stop != "" && p.stop != outcomeBase && p.stop != outcomeStory {
		t.Fatal("STOP must be base or story")
	}
	cases, err := parseReplayList(string(list), only)
	if err != nil {
		t.Fatal(err)
	}
	if len(cases) == 0 {
		t.Fatal("the list has no line that ONLY matches")
	}
	table := replayTable(p.replayAll(t, cases))
	fmt.Print("\n", table, "\n")
	if err := os.WriteFile(filepath.Join(p.out, "table.txt"), []byte(table), 0o644); err != nil {
		t.Error(err)
	}
}
