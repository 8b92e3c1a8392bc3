// Package halt makes the reasons for which a worker stops a run, and carries them up as errors.
package halt

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"

	"ralph/app"
	"ralph/internal/record"
)

// New returns a halt that begins now.
func New(reason record.HaltReason, message string) *record.Halt {
	return &record.Halt{Reason: reason, Message: message, At: time.Now().UTC()}
}

// Error is a reason to stop that is found outside the loop.
type Error struct{ *record.Halt }

func (h Error) Error() string { return h.Message }

// CannotStart returns an Error for a problem that a person must correct before any session starts.
func CannotStart(message, output string) error {
	h := New(record.HaltPreflight, message)
	h.Output = output
	return Error{h}
}

// CannotUse turns err into a CannotStart about a subject. A cancellation, a rate limit or a full disk stays as it is.
func CannotUse(ctx context.Context, err error, message, subject string) error {
	_, limited := errors.AsType[*app.RateLimitError](err)
	_, explained := errors.AsType[Error](err)
	if err == nil || ctx.Err() != nil || limited || explained || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return CannotStart(message, strings.TrimPrefix(subject+": "+err.Error(), ": "))
}
