package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/record"
	"ralph/internal/text/cut"
)

const (
	// maxDescribed is how many failed tests are shown with their messages.
	maxDescribed = 10
	// outputBesideTests is how many bytes of a gate's last output follow its failed tests.
	outputBesideTests = 4 << 10
)

// Failure is a fault of the change, as opposed to one of the machine.
type Failure struct {
	// Reason is a sentence or two; Output is what a command printed.
	Reason, Output string
	// Violations are set when the change does what is not allowed. Their Undos take that out.
	Violations []guard.Violation
}

func (f *Failure) Error() string { return f.Reason }

// GateFailure returns a *Failure if a blocking gate failed, and otherwise nil.
func GateFailure(results []record.Gate) error {
	var names []string
	for _, r := range results {
		if r.Blocking && !r.Passed {
			names = append(names, r.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return &Failure{Reason: "The gates failed: " + strings.Join(names, ", ") + ".", Output: RedGates(results)}
}

// RedGates describes the blocking gates that failed, starting with their failed tests.
func RedGates(results []record.Gate) string {
	var tests []record.Test
	results = slices.Clone(results)
	for i, r := range results {
		if r.Blocking && !r.Passed && len(r.Failures) > 0 {
			tests, results[i].Output = append(tests, r.Failures...), cut.End(r.Output, outputBesideTests)
		}
	}
	return describeFailures(tests) + gate.Failures(results)
}

// describeFailures returns a paragraph for each of the first failed tests.
func describeFailures(tests []record.Test) string {
	var text strings.Builder
	for _, t := range tests[:min(len(tests), maxDescribed)] {
		fmt.Fprintf(&text, "FAILED %s\n%s\n\n", strings.TrimSuffix(t.Name+" in "+t.File, " in "), strings.TrimSpace(t.Message))
	}
	if len(tests) > maxDescribed {
		fmt.Fprintf(&text, "Also failed: %s.\n\n", cut.Names(record.TestNames(tests[maxDescribed:]), maxPlaces))
	}
	return text.String()
}

// CommandFailure returns a *Failure for the error of a setup, service or format command, and any other error as it is.
func CommandFailure(err error) error {
	if failed, ok := errors.AsType[*gate.CommandError](err); ok {
		return &Failure{Reason: fmt.Sprintf("`%s` failed.", failed.Cmd), Output: failed.Output}
	}
	return err
}

func violationFailure(violations []guard.Violation) error {
	if len(violations) == 0 {
		return nil
	}
	return &Failure{Reason: "The change does what is not allowed.", Violations: violations}
}
