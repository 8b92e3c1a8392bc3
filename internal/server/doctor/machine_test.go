package doctor

import (
	"strings"
	"testing"

	"ralph/internal/server/datadir"
)

func TestDisk(t *testing.T) {
	for free, want := range map[uint64]string{datadir.MinFree - 1: "FAIL", datadir.MinFree: "warn", roomy: "ok"} {
		var out strings.Builder
		r := Report{Out: &out, Redact: strings.NewReplacer("secret", "[REDACTED]").Replace}
		r.Disk("/secret/\x1b[2Jdata", free)
		got := out.String()
		if !strings.HasPrefix(got, want) || (r.Failures() > 0) != (want == "FAIL") || strings.Contains(got, "Fix:") == (want == "ok") {
			t.Errorf("with %d bytes free: %d failures and %q, want %s", free, r.Failures(), got, want)
		}
		if !strings.Contains(got, "/[REDACTED]/data") {
			t.Errorf("the line is %q, want it without the secret and the escape sequence", got)
		}
	}
}
