package loop

import (
	"errors"

	"ralph/internal/agent"
	"ralph/internal/record"
)

// errHalted means that someone else has written a halt into the record.
var errHalted = errors.New("the run is halted")

// pause is a halt that the loop has yet to write into the record.
type pause struct{ halt record.Halt }

func (p *pause) Error() string { return p.halt.Message }

func paused(reason record.HaltReason, message, output string) error {
	return &pause{record.Halt{Reason: reason, Message: message, Output: output}}
}

func isPause(err error) bool {
	_, ok := errors.AsType[*pause](err)
	return ok
}

// ProviderHalt returns the halt for an agent's usage limit or account fault, and nil for any other error.
func ProviderHalt(err error) *record.Halt {
	var limit *agent.LimitError
	var account *agent.AccountError
	switch {
	case errors.As(err, &limit):
		return &record.Halt{
			Reason: record.HaltUsageLimit, Until: limit.Until.UTC(), Output: limit.Message,
			Message: "The model's provider has reached a usage limit or is unavailable. No attempt was used.",
		}
	case errors.As(err, &account):
		return &record.Halt{
			Reason: record.HaltAccount, Output: account.Message,
			Message: "The agent's login or billing was refused. Correct its key or credit. No attempt was used.",
		}
	default:
		return nil
	}
}
