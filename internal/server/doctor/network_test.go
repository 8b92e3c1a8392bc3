package doctor

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"ralph/internal/proc"
)

func TestWhatAMachineCannotDo(t *testing.T) {
	refusal := errors.New("operation not permitted")
	for want, check := range map[string]func(*Report){
		`(?s)^FAIL +network .*operation not permitted.*seccomp=unconfined.*RALPH_NETWORK=open`: func(r *Report) { r.Network(true, refusal) },
		`^ok +network +it is open.*this machine refuses`:                                       func(r *Report) { r.Network(false, refusal) },
		`(?s)^warn +sandbox .*ABI 1.*Rust.*git mv.*Linux 5.19`:                                 func(r *Report) { r.Landlock(false) },
		`^warn +limits .*no effect on darwin`:                                                  func(r *Report) { r.Limits(proc.Limits{Processes: 9}, "darwin") },
		`^$`: func(r *Report) {
			r.Landlock(true)
			r.Limits(proc.Limits{}, "darwin")
		},
	} {
		var out strings.Builder
		if check(&Report{Out: &out, Redact: strings.Clone}); !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("got %q, want %s", out.String(), want)
		}
	}
}
