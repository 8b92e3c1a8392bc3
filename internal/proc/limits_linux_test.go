package proc

import (
	"strings"
	"testing"
)

func TestConfinedLimitsEndOnlyTheCommandThatPassesThem(t *testing.T) {
	t.Parallel()
	s := isolated(t, confinedSite(t))
	s.Limits = Limits{MemoryMB: 48, Processes: 12}
	// Seven shells share 12 MB, which must not be counted seven times.
	const hold = `x=$(head -c 12000000 /dev/zero | tr '\0' x); `
	modest := start(t.Context(), t, s, hold+`mkfifo end; for i in 1 2 3 4 5 6; do read -r _ <end & done; echo $$ >modest; wait`)
	pidIn(t, s.Dir, "modest")
	for variable, script := range map[string]string{
		"RALPH_PROCESS_LIMIT":   `trap 'exit 0' TERM; for i in $(seq 13); do (setsid sleep 600 & echo $! >daemon); done; sleep 600`,
		"RALPH_MEMORY_LIMIT_MB": `for i in 1 2 3 4; do dd if=/dev/zero bs=16M status=none | sleep 600 & done; wait`,
	} {
		result, output := run(t, s, script)
		if result.ExitCode != 137 || result.TimedOut || PassedLimit(output) != variable || !strings.Contains(output, "Ralph ended this command") {
			t.Errorf("past %s: %+v: %s", variable, result, output)
		}
	}
	if alive(pidIn(t, s.Dir, "daemon")) {
		t.Error("a daemon outlived the limit")
	}
	select {
	case <-modest.Done():
		t.Error("a command within the limits was ended")
	default:
		modest.Stop()
	}
}
