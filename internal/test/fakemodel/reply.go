package fakemodel

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Reply is a script's answer: text, a tool call, or a raw response.
type Reply struct {
	Text string
	// Tool is the name of a tool to call with Input.
	Tool  string
	Input Object
	// InputTokens, when it is set, replaces the usual count.
	InputTokens int64
	// Status, when it is set, sends Body as it is.
	Status int
	Body   string
	Header http.Header

	command string
	hang    bool
}

func (r Reply) inputTokens() int64 { return cmp.Or(r.InputTokens, InputTokens) }

// Say ends the session with a final message.
func Say(text string) Reply { return Reply{Text: text} }

// Call calls a tool by its name.
func Call(tool string, input Object) Reply { return Reply{Tool: tool, Input: input} }

// Run calls whichever shell tool the agent has.
func Run(command string) Reply { return Reply{command: command} }

// Hang never answers.
func Hang() Reply { return Reply{hang: true} }

// Refuse answers with an error, in a shape that all three providers' clients read.
func Refuse(status int, kind, message string) Reply {
	return Reply{Status: status, Header: http.Header{}, Body: encode(Object{
		"type": "error", "error": Object{"type": kind, "code": status, "message": message},
	})}
}

// UsageLimit answers as Anthropic and OpenAI do when a subscription's allowance is used up.
func UsageLimit(reset time.Time) Reply {
	header := http.Header{}
	header.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
	header.Set("Anthropic-Ratelimit-Unified-Reset", encode(reset.Unix()))
	header.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
	return Reply{Status: http.StatusTooManyRequests, Header: header, Body: encode(Object{
		"type": "error", "error": Object{"type": "usage_limit_reached", "message": "The allowance is used up", "resets_at": reset.Unix()},
	})}
}

// Step returns the reply that is due in this session: the next after each tool call, and then the last for ever.
func (r Request) Step(replies ...Reply) Reply {
	return replies[min(len(r.Results), len(replies)-1)]
}

// Steps gives every session the same replies.
func Steps(replies ...Reply) Script {
	return func(r Request) Reply { return r.Step(replies...) }
}

// fitted turns a Run into a call of the shell tool on offer. With none on offer, it calls one all the same.
func (r Reply) fitted(request Request) Reply {
	switch offers := func(tool string) bool { return slices.Contains(request.Tools, tool) }; {
	case r.command == "":
	case offers("exec_command"), offers("exec"):
		r.Tool, r.Input = "exec_command", Object{"cmd": r.command}
	case offers("run_shell_command"), offers("read_file"):
		r.Tool, r.Input = "run_shell_command", Object{"command": r.command}
	case offers("Bash"), offers("Read"):
		r.Tool, r.Input = "Bash", Object{"command": r.command}
	case offers("shell"), offers("search"):
		r.Tool, r.Input = "shell", Object{"command": r.command}
	default:
		r.Tool, r.Input = "bash", Object{"command": r.command, "description": "Run a command"}
	}
	return r
}
