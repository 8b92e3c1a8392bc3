package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go"

	"ralph/internal/agent/tools"
)

// A conversation is one session of the built-in agent.
type conversation struct {
	*transcript
	launch  *launch
	client  anthropic.Client
	box     tools.Box
	request anthropic.MessageNewParams
	history history
}

// run goes on until the model answers without calling a tool, or returns why it could not.
func (c *conversation) run(ctx context.Context) (failure string, err error) {
	for range maxTurns {
		reply, err := c.ask(ctx)
		if err != nil {
			return "", err
		}
		if c.overflowed(reply) && c.compact() {
			continue
		}
		if c.problem != nil {
			if fault := c.providerFault(); fault != nil {
				return "", fault
			}
			return apiName + " failed: " + oneLine(c.problem.text, maxErrorText), nil
		}
		said, calls := c.hear(reply)
		switch {
		case len(calls) == 0 && (reply.StopReason == anthropic.StopReasonEndTurn || reply.StopReason == anthropic.StopReasonStopSequence):
			return "", nil
		case len(calls) == 0:
			return fmt.Sprintf("the model stopped early (%s)", reply.StopReason), nil
		}
		// The calls are paid for, so they run even if no further reply can be.
		results, err := c.answer(ctx, calls, reply.StopReason != anthropic.StopReasonToolUse && reply.StopReason != anthropic.StopReasonEndTurn)
		if err != nil {
			return "", err
		}
		c.request.Messages = append(c.request.Messages, anthropic.NewAssistantMessage(said...), anthropic.NewUserMessage(results...))
		if c.history.nearlyFull(reply.Usage) {
			c.compact()
		}
	}
	return fmt.Sprintf("the session reached its limit of %d turns", maxTurns), nil
}

// providerFault returns the error that the latest request amounts to, if it failed and not through the story's fault.
func (c *conversation) providerFault() error {
	if c.problem == nil {
		return nil
	}
	return c.problem.fault(apiAgent{host: c.launch.host}.identity(), c.meter.read().answered, time.Now())
}

func (c *conversation) result(failure string, err error) (Result, error) {
	m := c.meter.read()
	result := Result{Message: c.redactor.String(c.message), Failure: failure, Spend: m.spend}
	switch _, unstarted := errors.AsType[*StartError](err); {
	case unstarted:
		return Result{}, err
	case errors.Is(err, errReservationUsed):
		return c.meter.outOfBudget(result), nil
	case !m.answered:
		result.Spend.Unpriced = 0 // No model answered, so nothing was charged.
	}
	return result, err
}

// hear returns the reply as the next request must repeat it, and its tool calls.
func (c *conversation) hear(reply anthropic.Message) (said []anthropic.ContentBlockParamUnion, calls []anthropic.ContentBlockUnion) {
	var text strings.Builder
	for _, block := range reply.Content {
		switch block.Type {
		case "text":
			if text.WriteString(block.Text); strings.TrimSpace(block.Text) != "" {
				said = append(said, anthropic.NewTextBlock(block.Text))
			}
		case "thinking", "redacted_thinking":
			said = append(said, block.ToParam())
		case "tool_use":
			if _, whole := decode[toolInput](block.Input); !whole {
				block.Input = []byte("{}")
			}
			said = append(said, anthropic.NewToolUseBlock(block.ID, block.Input, block.Name))
			calls = append(calls, block)
		}
	}
	c.say(text.String())
	c.history.add(text.String(), "")
	return said, calls
}

func (c *conversation) answer(ctx context.Context, calls []anthropic.ContentBlockUnion, cutOff bool) ([]anthropic.ContentBlockParamUnion, error) {
	var results []anthropic.ContentBlockParamUnion
	for i, call := range calls {
		if cutOff && i == len(calls)-1 {
			results = append(results, anthropic.NewToolResultBlock(call.ID, "The call was cut off at the output limit, and did not run. Work in smaller pieces.", true))
			break
		}
		input, _ := decode[toolInput](call.Input)
		c.call(call.Name, input)
		out, err := c.box.Call(ctx, call.Name, call.Input)
		if err != nil {
			return nil, fmt.Errorf("running the %s tool: %w", call.Name, err)
		}
		out.Text = c.redactor.String(out.Text)
		c.history.add(call.Name+" "+string(call.Input), cmp.Or(out.Text, "(an image)"))
		results = append(results, out.Block(call.ID))
	}
	return results, nil
}
