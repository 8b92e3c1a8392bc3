//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"ralph/internal/fakehub"
)

// noteScript adds its arguments to a file in the caches and to one in /tmp, and tells the test what the two then hold.
const noteScript = `mkdir -p "$XDG_CACHE_HOME"
echo "$@" >> "$XDG_CACHE_HOME/notes"
(echo "$@" >> /tmp/ralph-notes) 2>/dev/null
RALPH_ROLE=note RALPH_STORY_ID="$1" puppet "$(cat .puppet)" <<NOTES
cache: $(xargs < "$XDG_CACHE_HOME/notes"); tmp: $(cat /tmp/ralph-notes 2>/dev/null | xargs)
NOTES
`

// checkNotes has two runs take notes, and compares what their last gates, which are on the clean checkout, found.
func checkNotes(t *testing.T, w *world, serve func(...string) *server, privateTmp bool) {
	w.repo = w.createRepo("acme/shop", `"proof": "off", "review": {"enabled": false}, "quality_gates": {"test": "sh note.sh gate"}`,
		fakehub.Files{"note.sh": noteScript, ".puppet": w.url})
	var mu sync.Mutex
	var seen []string
	w.agent(func(s session) string {
		if s.Role != "note" {
			return honest(s) + "sh note.sh session"
		}
		mu.Lock()
		defer mu.Unlock()
		if s.Story == "gate" {
			seen = append(seen, strings.TrimSpace(s.Prompt))
		}
		return "true"
	})
	serve()
	w.label(stories(1)).done()
	w.label(stories(1)).done()
	want := []string{
		// The baseline, the story's gate and the clean checkout, of each run.
		"cache: gate; tmp: gate", "cache: gate session gate; tmp: gate session gate", "cache: gate gate; tmp: gate",
		"cache: gate gate; tmp: gate", "cache: gate gate session gate; tmp: gate session gate", "cache: gate gate gate; tmp: gate",
	}
	for i := range want {
		if before, _, _ := strings.Cut(want[i], "tmp:"); !privateTmp {
			want[i] = before + "tmp:"
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(seen, want) {
		t.Errorf("the gates found:\n%s\nwant:\n%s", strings.Join(seen, "\n"), strings.Join(want, "\n"))
	}
	if _, err := os.Stat("/tmp/ralph-notes"); err == nil {
		t.Error("a command wrote in the host's /tmp")
	}
}

func TestCheckoutsStartFromTheBasesCachesAndAnEmptyTmp(t *testing.T) {
	t.Parallel()
	needLandlock(t)
	asRootAndNot(t, func(t *testing.T, w *world, serve func(...string) *server) { checkNotes(t, w, serve, true) })
	t.Run("data outside /tmp", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, fakehub.Options{})
		data := filepath.Join(tempDirIn(t, "/var/tmp"), "a,b")
		checkNotes(t, w, func(...string) *server { return w.serve("RALPH_DATA_DIR=" + data) }, true)
	})
	t.Run("mounts refused", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t, fakehub.Options{})
		ralphBinary(t)
		refuseSyscall(t, unix.SYS_MOUNT, uint32(unix.EPERM))
		checkNotes(t, w, w.serve, false)
		doctor := w.launch([]string{"doctor"})
		doctor.wait()
		w.wantText("the doctor's report", doctor.log(), "warn  /tmp", "operation not permitted")
	})
}

func TestACacheOverTheLimitGoesWhenItsRunLeaves(t *testing.T) {
	data := tempDir(t)
	w, _ := start(t, `"proof": "off", "quality_gates": {"test": "sh fill.sh"}`,
		fakehub.Files{"fill.sh": `mkdir -p "$XDG_CACHE_HOME" && head -c 3000000 /dev/urandom >"$XDG_CACHE_HOME/large"`},
		"RALPH_DATA_DIR="+data, "RALPH_CACHE_LIMIT_GB=0.002")
	holds := func(pattern string) bool {
		found, _ := filepath.Glob(filepath.Join(data, pattern))
		return len(found) > 0
	}
	w.agent(func(s session) string {
		if !holds("caches/*/current/*") {
			t.Errorf("the run has no cache during its %s session", s.Role)
		}
		return honest(s)
	})
	w.label(stories(1)).done()
	await(t, "the cache to go", func() bool { return !holds("caches/*/version-*") })
	if !holds("mirrors/*/git") {
		t.Error("the mirror went too, although it is within the limit")
	}
}
