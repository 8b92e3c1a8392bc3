package check

import (
	"errors"
	"fmt"
	"strings"

	"ralph/internal/check/gate"
	"ralph/internal/check/guard"
	"ralph/internal/record"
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
	return &Failure{Reason: "The gates failed: " + strings.Join(names, ", ") + ".", Output: gate.Failures(results)}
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
