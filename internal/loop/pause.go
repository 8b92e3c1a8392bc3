package loop

import (
	"context"
	"errors"
	"slices"

	"ralph/internal/agent"
	"ralph/internal/config"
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

// Holds keeps an installation's runs from a provider that cannot serve. It is safe for concurrent use.
type Holds interface {
	// Check returns the halt of a run that has to wait for one of the providers, or nil.
	Check(ctx context.Context, providers []string) *record.Halt
	// Hold makes other runs wait for the halt's provider, and returns the halt with the time of the next try.
	Hold(ctx context.Context, h *record.Halt) *record.Halt
	// Answered is told when a session has had an answer from the providers.
	Answered(ctx context.Context, providers []string)
}

// Providers returns the providers of the agents, each once.
func Providers(host agent.Host, agents ...config.Agent) (names []string) {
	for _, cfg := range agents {
		if a, err := host.New(cfg); err == nil && !slices.Contains(names, a.Provider()) {
			names = append(names, a.Provider())
		}
	}
	return names
}

// AgentHalt returns the halt for an agent's fault that is no story's: a usage limit, an outage, the account, or not
// being able to start. It returns nil for any other error.
func AgentHalt(err error) *record.Halt {
	if limit, ok := errors.AsType[*agent.LimitError](err); ok {
		return &record.Halt{
			Reason: record.HaltUsageLimit, Until: limit.Until.UTC(), Output: limit.Message, Provider: limit.Provider,
			Message: "The model's provider has reached a usage limit or is unavailable. No attempt was used.",
		}
	}
	if account, ok := errors.AsType[*agent.AccountError](err); ok {
		h := &record.Halt{
			Reason: record.HaltAccount, Output: account.Message, Provider: account.Provider, Credit: account.Billing,
			Message: "The agent's login was refused. Start Ralph again with a valid key. No attempt was used.",
		}
		if account.Billing {
			h.Message = "The agent's account is out of credit, or its billing was refused. Add credit. No attempt was used."
		}
		return h
	}
	if start, ok := errors.AsType[*agent.StartError](err); ok {
		return &record.Halt{Reason: record.HaltPreflight, Output: start.Message, Message: "The agent cannot start. No attempt was used."}
	}
	return nil
}
