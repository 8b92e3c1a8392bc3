package report

import (
	"fmt"
	"strings"

	"ralph/internal/record"
)

const noGates = "> **No gates ran: nothing here has been built or tested.**"

// unchecked warns of what Ralph's green does not cover.
func unchecked(r *record.Record) string {
	return paragraphs(excused(r.State.Baseline.Excused), leftToCI(r))
}

// excused warns of what was red before the run, and still is.
func excused(e record.Excused) string {
	var lines, tests []string
	if len(e.Gates) > 0 {
		lines = append(lines, "> **Red before any change, and not blocking until it has once been green:** "+codeNames(e.Gates)+".")
	}
	for _, t := range e.Tests {
		tests = append(tests, t.Name)
	}
	if len(tests) > 0 {
		lines = append(lines, "> **"+count(len(tests), "test is", "tests are")+" red on the base, and set aside:** "+codeNames(tests)+".")
	}
	return strings.Join(lines, "\n>\n")
}

// leftToCI warns of what no gate of Ralph's has checked: the gates that are left to CI, or everything.
func leftToCI(r *record.Record) string {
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
