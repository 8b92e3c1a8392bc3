package fakemodel

import (
	"encoding/json"
	"net/http"
)

type anthropic struct{}

func (anthropic) parse(body []byte) (Request, error) {
	var in struct {
		Model    string
		Stream   bool
		System   content
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	err := json.Unmarshal(body, &in)
	r := Request{Model: in.Model, Streams: in.Stream, System: in.System.text()}
	for _, tool := range in.Tools {
		r.Tools = append(r.Tools, tool.Name)
	}
	for _, m := range in.Messages {
		switch m.Role {
		case "system":
			r.System += m.Content.text()
		case "user":
			r.Prompt += m.Content.text()
		}
		for _, b := range m.Content {
			if b.Type == "tool_result" {
				r.Results = append(r.Results, b.Content.text())
			}
		}
	}
	return r, err
}

func (anthropic) answer(w http.ResponseWriter, r Request, id string, reply Reply) {
	start, delta, stop := Object{"type": "text", "text": ""}, Object{"type": "text_delta", "text": reply.Text}, "end_turn"
	if reply.Tool != "" {
		start = Object{"type": "tool_use", "id": "toolu_" + id, "name": reply.Tool, "input": Object{}}
		delta, stop = Object{"type": "input_json_delta", "partial_json": encode(reply.Input)}, "tool_use"
	}
	usage := Object{"input_tokens": reply.inputTokens(), "cache_read_input_tokens": CachedTokens, "cache_creation_input_tokens": 0, "output_tokens": 1}
	message := Object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": r.Model, "content": []Object{}, "usage": usage}
	if !r.Streams {
		if reply.Tool != "" {
			start["input"] = reply.Input
		} else {
			start["text"] = reply.Text
		}
		message["content"], message["stop_reason"], usage["output_tokens"] = []Object{start}, stop, OutputTokens
		sendJSON(w, message)
		return
	}
	sendEvent(w, "message_start", Object{"message": message})
	sendEvent(w, "content_block_start", Object{"index": 0, "content_block": start})
	sendEvent(w, "content_block_delta", Object{"index": 0, "delta": delta})
	sendEvent(w, "content_block_stop", Object{"index": 0})
	sendEvent(w, "message_delta", Object{"delta": Object{"stop_reason": stop}, "usage": Object{"output_tokens": OutputTokens}})
	sendEvent(w, "message_stop", Object{})
}
