package fakemodel

import (
	"encoding/json"
	"net/http"
)

// chat is OpenAI's Chat Completions, for replies of text only.
type chat struct{}

type chatRequest struct {
	Model    string
	Stream   bool
	Messages []struct {
		Role    string
		Content content
	}
	Options struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (chat) parse(body []byte) (Request, error) {
	var in chatRequest
	err := json.Unmarshal(body, &in)
	r := Request{Model: in.Model, Streams: in.Stream}
	for _, m := range in.Messages {
		if m.Role == "user" {
			r.Prompt += m.Content.text()
		}
	}
	return r, err
}

func (chat) answer(w http.ResponseWriter, r Request, id string, reply Reply) {
	message, input := Object{"role": "assistant", "content": reply.Text}, reply.inputTokens()+CachedTokens
	usage := Object{
		"prompt_tokens": input, "prompt_tokens_details": Object{"cached_tokens": CachedTokens},
		"completion_tokens": OutputTokens, "total_tokens": input + OutputTokens,
	}
	if !r.Streams {
		sendJSON(w, Object{"id": id, "choices": []Object{{"message": message, "finish_reason": "stop"}}, "usage": usage})
		return
	}
	sendData(w, encode(Object{"id": id, "choices": []Object{{"delta": message, "finish_reason": "stop"}}, "usage": nil}))
	var in chatRequest
	if json.Unmarshal([]byte(r.Body), &in) == nil && in.Options.IncludeUsage {
		sendData(w, encode(Object{"id": id, "choices": []Object{}, "usage": usage}))
	}
	sendData(w, "[DONE]")
}
