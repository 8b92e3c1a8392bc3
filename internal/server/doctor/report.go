// Package doctor judges an installation, and says how to fix what is wrong with it.
package doctor

import (
	"fmt"
	"io"
	"strings"

	"ralph/internal/text/escape"
)

// Report prints each finding as it is made.
type Report struct {
	Out io.Writer
	// Redact hides secrets.
	Redact func(string) string

	failures int
}

// Failures counts the findings that keep Ralph from working.
func (r *Report) Failures() int { return r.failures }

// OK reports something that is in order.
func (r *Report) OK(subject, detail string) { r.print("ok", subject, detail, "") }

// Warn reports something that Ralph can work with.
func (r *Report) Warn(subject, problem, fix string) { r.print("warn", subject, problem, fix) }

// Fail reports something that Ralph cannot work with. fix is empty if the problem's own words give it.
func (r *Report) Fail(subject, problem, fix string) {
	r.failures++
	r.print("FAIL", subject, problem, fix)
}

// Check reports err, which gives its own fix, or else detail. It returns whether all is well.
func (r *Report) Check(subject, detail string, err error) bool {
	if err != nil {
		r.Fail(subject, err.Error(), "")
	} else {
		r.OK(subject, detail)
	}
	return err == nil
}

func (r *Report) print(verdict, subject, text, fix string) {
	if fix != "" {
		text += "\nFix: " + fix
	}
	head := fmt.Sprintf("%-5s %-14s ", verdict, subject)
	text = strings.ReplaceAll(escape.Terminal(r.Redact(text)), "\n", "\n"+strings.Repeat(" ", len(head)))
	fmt.Fprintln(r.Out, head+text)
}
