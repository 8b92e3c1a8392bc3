package report

import (
	"fmt"
	"strings"

	"ralph/internal/record"
)

const noGates = "> **No gates ran: nothing here has been built or tested.**"

// unchecked warns of what no gate of Ralph's has checked: the gates that are left to CI, or everything.
func unchecked(r *record.Record) string {
	left := r.LeftToCI()
	if len(left) == 0 {
		if Ungated(r) {
			return noGates + " Ralph found none; name them under `quality_gates` in `ralph.json`."
		}
		return ""
	}
	var lines []string
	for _, g := range left {
		lines = append(lines, fmt.Sprintf("> - %s (%s), because %s. %s", code(g.Name, 100), code(g.Cmd, 120), text(g.Reason, 400), ciSaid(r, g)))
	}
	heading := "> **" + count(len(left), "gate is", "gates are") + " left to CI.** Ralph did not run:"
	if Ungated(r) {
		heading = noGates + " These are left to CI:"
	}
	return heading + "\n" + strings.TrimSpace(fit(lines, "\n", 4000))
}

func ciSaid(r *record.Record, g record.LeftGate) string {
	subject := "CI's job " + code(g.Job, 100)
	switch {
	case r.State.Request == nil:
		return ""
	case g.CI == "":
		return "CI has no result yet."
	case g.Job == "":
		// Without the job's name, nothing says that CI runs this very gate.
		subject = "CI as a whole"
	}
	return fmt.Sprintf("%s **%s** on %s.", subject, g.CI, Links{}.commit(g.Head))
}

// Ungated reports whether no gate has checked the run's work, or is going to.
func Ungated(r *record.Record) bool {
	base, judged := r.State.Baseline, r.State.Finish != nil
	if judged && len(r.State.Finish.Gates) > 0 {
		return false
	}
	for _, s := range r.State.Stories {
		if s.Result != nil && len(s.Result.Gates) > 0 {
			return false
		}
		// A story may have touched none of the projects whose gates the clean checkout will run.
		judged = judged || s.Result != nil && len(base.Gates) == 0
	}
	return judged || base.NoGates
}
