//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

// strays starts a child and a daemon that has its own session, ignores SIGTERM and holds the output pipe.
const strays = `sleep 600 & echo $! >> "$TMPDIR/pids"
rm -f "$TMPDIR/up"
(setsid sh -c 'trap "" TERM; echo $$ >> "$TMPDIR/pids"; touch "$TMPDIR/up"; exec sleep 600' &)
until test -f "$TMPDIR/up"; do sleep 0.05; done
`

// notedPIDs returns the process ids that commands wrote in a session's temporary directory.
func notedPIDs(s session) []string {
	text, _ := os.ReadFile(filepath.Join(s.variable("TMPDIR"), "pids"))
	return strings.Fields(string(text))
}

func anyRunning(pids ...string) bool {
	for _, pid := range pids {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
			return true
		}
	}
	return false
}

func TestStraysAreGoneBeforeTheGates(t *testing.T) {
	const gate = `for pid in $(cat "$TMPDIR/pids" 2>/dev/null); do test ! -e /proc/$pid || { touch "$TMPDIR/met"; exit 1; }; done`
	w, _ := start(t, `"session_timeout": 10, "quality_gates": {"test": "sh alone.sh"}`, fakehub.Files{"alone.sh": gate})
	w.agent(func(s session) string {
		switch {
		case s.Role == "review":
			if _, err := os.Stat(filepath.Join(s.variable("TMPDIR"), "met")); err == nil || len(notedPIDs(s)) != 4 {
				t.Errorf("a gate met a stray process, or the sessions did not start four: %v", notedPIDs(s))
			}
			return ""
		case s.Nth == 1:
			return strays + "sleep 600"
		}
		if pids := notedPIDs(s); anyRunning(pids...) {
			t.Errorf("one of %v outlived its session's timeout", pids)
		}
		return strays + honest(s)
	})
	w.label(stories(1)).done()
	w.wantText("the second prompt", w.promptOf("implement", "US-001", 2), "timed out")
}

func TestKillingRalphLeavesNoProcess(t *testing.T) {
	w, server := start(t, `"services": {"idle": {"cmd": "echo $$ >> \"$TMPDIR/pids\"; exec sleep 600", "ready": "test -s \"$TMPDIR/pids\""}}`, nil)
	w.agent(func(session) string { return strays + "sleep 600" })
	w.label(stories(1))
	await(t, "a service, a child and a daemon", func() bool {
		all := w.sessions("", "")
		return len(all) > 0 && len(notedPIDs(all[0])) == 3
	})
	s := w.sessions("", "")[0]
	pids := append(notedPIDs(s), strconv.Itoa(s.PID))
	for _, pid := range pids {
		if !anyRunning(pid) {
			t.Fatalf("process %s ended before Ralph did", pid)
		}
	}
	killed := time.Now()
	server.kill()
	await(t, "every process to end", func() bool { return !anyRunning(pids...) })
	t.Logf("all were gone after %s", time.Since(killed))
}

func TestAnAgentThatHangsAfterItsResultIsEnded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", `"agent_command": "claude", "review": {"enabled": false}`, nil)
	standIn := plantFile(t, "claude", "#!/bin/sh\nexec puppet "+w.url+"\n")
	w.serve(append([]string{"PATH=" + filepath.Dir(standIn) + ":" + binDir + ":" + os.Getenv("PATH")}, withSecrets...)...)
	w.agent(func(s session) string {
		return honest(s) + say(`{"type": "result", "subtype": "success", "is_error": false, "result": "Done.", "total_cost_usd": 0.25}`) + "sleep 600"
	})
	r := w.label(stories(1)).done()
	if s := w.wantSessions("implement", "", 1)[0]; anyRunning(strconv.Itoa(s.PID)) || r.record().Spend.USD != 0.25 {
		t.Errorf("the agent should be gone and its result should stand; the spend is %+v", r.record().Spend)
	}
}

func TestHugeAndBinaryOutputIsDrained(t *testing.T) {
	size := 64 << 20
	if os.Getenv("E2E_RACE") != "" {
		// The race detector reads output some twenty times slower.
		size = 4 << 20
	}
	w, server := start(t, "", nil)
	before := server.peakMemory()
	noise := fmt.Sprintf(`head -c %d /dev/zero; head -c 1000000 /dev/urandom >&2; printf '\377\376\n'`, size)
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001") && s.Nth == 1:
			return honest(s) + noise + "\ncat > tests/noisy_test.sh <<'TEST'\necho first words\n" + noise + "\necho last words; exit 1\nTEST"
		case s.is("implement", "US-001"):
			return "rm tests/noisy_test.sh"
		}
		return ""
	})
	w.label(stories(1)).done()
	prompt := w.promptOf("implement", "US-001", 2)
	w.wantText("the second prompt", prompt, "first words", "last words")
	if len(prompt) > 100<<10 || len(server.log()) > 1<<20 || !utf8.ValidString(server.log()) || strings.Contains(prompt, "\x00") {
		t.Errorf("the prompt has %d bytes and the log %d; both should be short, and text", len(prompt), len(server.log()))
	}
	// The race detector has memory of its own.
	if grown := server.peakMemory() - before; grown >= size && os.Getenv("E2E_RACE") == "" {
		t.Errorf("the server's memory grew by %d bytes, which would hold one command's whole output", grown)
	}
}

// peakMemory returns the most bytes that the server has held at once.
func (s *server) peakMemory() int {
	s.t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(value, &kib); err != nil {
		s.t.Fatalf("reading the server's memory: %v", err)
	}
	return kib << 10
}

func TestEachCheckoutHasItsOwnPostgreSQL(t *testing.T) {
	t.Parallel()
	initdb := "initdb"
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		initdb = found[0]
	}
	bin := filepath.Dir(testenv.Program(t, initdb))
	w := newWorld(t, fakehub.Options{})
	const psql = "psql -h 127.0.0.1 -p $PORT -U postgres -Atc "
	w.repo = w.createRepo("acme/shop", `"services": {"db": {
			"cmd": "d=$(mktemp -d) && initdb -D $d -U postgres -A trust --no-sync && echo $$ > $TMPDIR/pids && exec postgres -F -D $d -p $PORT -k ''",
			"ready": "pg_isready -h 127.0.0.1 -p $PORT"}},
		"quality_gates": {"test": "`+psql+`'select 1' && sh test.sh"}`, nil)
	w.serveWithoutRoot("PATH=" + binDir + ":" + bin + ":" + os.Getenv("PATH"))

	servers := make(chan []string, 2)
	w.agent(func(s session) string {
		switch {
		case s.is("implement", "US-001"):
			servers <- notedPIDs(s)
			for deadline := time.Now().Add(patience); len(servers) < 2 && time.Now().Before(deadline); {
				time.Sleep(25 * time.Millisecond)
			}
			// A second run on the same database would find the table there.
			return psql + "'create table pantry (item text)'\n" + honest(s)
		case s.is("implement", "US-002"):
			return psql + "'table pantry'\n" + honest(s)
		}
		return ""
	})
	first, second := w.label(stories(2)), w.label(stories(1))
	first.done()
	second.done()
	w.wantSessions("implement", "", 3)
	both := w.wantSessions("implement", "US-001", 2)
	if port := both[0].variable("PORT"); port == "" || port == both[1].variable("PORT") {
		t.Errorf("both checkouts have the port %q", port)
	}
	pids := append(<-servers, <-servers...)
	await(t, "both databases to stop with their runs", func() bool { return len(pids) == 2 && !anyRunning(pids...) })
}
