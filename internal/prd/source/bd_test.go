//go:build beads

package source

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/prd"
	"ralph/internal/test/testenv"
)

// newTracker makes a real Beads database, and returns its source and a way to run bd on it.
func newTracker(t *testing.T) (s Source, dir string, run func(args ...string) []byte) {
	testenv.Program(t, "bd")
	dir = t.TempDir()
	env := testenv.Clean(t, "BD_DISABLE_METRICS=1", "BD_DISABLE_EVENT_FLUSH=1", "BEADS_ACTOR=writer")
	init := exec.CommandContext(t.Context(), "git", "init", "-q", dir)
	init.Env = env
	seed := filepath.Join(t.TempDir(), "seed.jsonl")
	if err := errors.Join(init.Run(), os.WriteFile(seed, []byte(tracker), 0o600)); err != nil {
		t.Fatal(err)
	}
	run = func(args ...string) []byte {
		t.Helper()
		out, err := bd{ctx: t.Context(), dir: dir, env: env}.run(args...)
		if err != nil {
			t.Fatal(err)
		}
		return out
	}
	run("init", "--quiet", "--prefix=t", "--skip-hooks", "--skip-agents", "--non-interactive")
	run("import", seed)
	s, err := FindLocal(t.Context(), dir, env)
	if err != nil {
		t.Fatal(err)
	}
	return s, dir, run
}

func TestBeads(t *testing.T) {
	s, dir, run := newTracker(t)
	root := os.DirFS(dir)
	stories := func() prd.PRD {
		p := read(t, s, root)
		slices.SortFunc(p.Stories, func(a, b prd.Story) int { return strings.Compare(a.ID, b.ID) })
		return p
	}
	set := func(stories ...prd.Story) error {
		_, err := s.Write(root, prd.PRD{Stories: stories})
		return err
	}

	p := stories()
	if got := outline(p); got != "t-1|todo|2| t-3|todo|0|t-1 t-4|skipped|2| t-5|skipped|2|t-4 t-6|skipped|2|" {
		t.Fatalf("got %s", got)
	}
	if got := slices.Concat(p.Story("t-1").Criteria, p.Story("t-3").Criteria); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("the criteria are %q", got)
	}
	var ready []bead
	if err := json.Unmarshal(run("ready", "--json"), &ready); err != nil || len(ready) != 2 {
		t.Errorf("bd has %+v ready, want t-1 and the manual t-4: %v", ready, err)
	}

	blocked := prd.Story{ID: "t-3", Status: prd.Blocked, BlockedReason: "--which\none?"}
	bug := prd.Story{ID: "BUG-001", Title: "--fix", Criteria: []string{"x", "y"}, Status: prd.Todo}
	if _, err := s.(Claimer).Claim(root, "t-1"); errors.Join(err, set(blocked, bug)) != nil {
		t.Fatal(errors.Join(err, set(blocked, bug)))
	}
	p = stories()
	if !p.Story("t-3").Shows(blocked) || p.Story("t-1").Priority != -1 || !slices.Equal(p.Story("BUG-001").Criteria, bug.Criteria) {
		t.Fatalf("got %+v", p)
	}

	run("update", "t-1", "--title=Changed")
	bug.Status = prd.Done
	if err := set(prd.Story{ID: "t-1", Status: prd.Done}, prd.Story{ID: "t-3", Status: prd.Todo}, bug); !errors.Is(err, ErrEdited) {
		t.Fatalf("got %v, want ErrEdited", err)
	}
	if got := outline(stories()); !strings.HasPrefix(got, "BUG-001|done|1| t-1|todo|-1| t-3|todo|0|t-1 ") {
		t.Errorf("got %s", got)
	}

	if _, err := s.(Claimer).Claim(root, "t-1"); errors.Join(err, set(prd.Story{ID: "t-1", Status: prd.Done})) != nil {
		t.Fatal("closing a bead that was claimed again:", err)
	}
	if got := outline(stories()); !strings.Contains(got, "t-1|done|2| t-3|todo|0| ") {
		t.Errorf("got %s", got)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (bd{ctx: ended, dir: dir}).export(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after the context ended", err)
	}
}
