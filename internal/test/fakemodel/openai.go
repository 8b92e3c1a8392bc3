package fakemodel

import (
	"encoding/json"
	"net/http"
	"strings"
)

type openAI struct{}

type openAITool struct {
	Name  string
	Tools []openAITool
}

func (openAI) parse(body []byte) (Request, error) {
	var in struct {
		Model, Instructions string
		Stream              bool
		Tools               []openAITool
		Input               []struct {
			Type, Role      string
			Content, Output content
			Tools           []openAITool
		}
	}
	err := json.Unmarshal(body, &in)
	r := Request{Model: in.Model, Streams: in.Stream, System: in.Instructions, Tools: toolNames(in.Tools)}
	for _, item := range in.Input {
		r.Tools = append(r.Tools, toolNames(item.Tools)...)
		switch {
		case strings.HasSuffix(item.Type, "_call_output"):
			r.Results = append(r.Results, item.Output.text())
		case item.Role == "user":
			r.Prompt += item.Content.text()
		case item.Role != "assistant":
			r.System += item.Content.text()
		}
	}
	return r, err
}

func toolNames(tools []openAITool) []string {
	var names []string
	for _, tool := range tools {
		names = append(append(names, tool.Name), toolNames(tool.Tools)...)
	}
	return names
}

func (openAI) answer(w http.ResponseWriter, r Request, id string, reply Reply) {
	item := Object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []Object{{"type": "output_text", "text": reply.Text}}}
	if reply.Tool != "" {
		item = Object{"type": "function_call", "call_id": "call_" + id, "name": reply.Tool, "arguments": encode(reply.Input)}
	}
	input := reply.inputTokens() + CachedTokens
	response := Object{"id": "resp_" + id, "output": []Object{item}, "usage": Object{
		"input_tokens": input, "input_tokens_details": Object{"cached_tokens": CachedTokens},
		"output_tokens": OutputTokens, "total_tokens": input + OutputTokens,
	}}
	if !r.Streams {
		sendJSON(w, response)
		return
	}
	sendEvent(w, "response.output_item.done", Object{"item": item})
	sendEvent(w, "response.completed", Object{"response": response})
}
