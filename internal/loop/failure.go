package loop

import (
	"errors"

	"ralph/internal/check"
	"ralph/internal/record"
)

// maxListed bounds a list in a prompt or a message.
const maxListed = 30

// failure is an attempt that did not get to a commit.
type failure struct {
	// reason is one sentence; output is what a command printed.
	reason, output string
	question       string
	// final blocks the story whatever attempts it has left.
	final bool
	// sound is set when the work is not at fault, so that a retry needs no new session.
	sound bool
	// killed is set when a signal killed a gate with the change, and not without it.
	killed bool
	// protected is set when a finished session failed for a change that a writer could allow.
	protected *protectedChange
}

func (f *failure) Error() string { return f.reason }

// asFailure returns a *failure for a failed check, and any other error as it is.
func asFailure(err error) error {
	if failed, ok := errors.AsType[*check.Failure](err); ok {
		return &failure{reason: failed.Reason, output: failed.Output}
	}
	return err
}

func refusal(err error) *record.RefusedError {
	refused, _ := errors.AsType[*record.RefusedError](err)
	return refused
}
