package fakemodel

import (
	"encoding/json"
	"net/http"
)

// gemini takes from the URL what other APIs put in the body.
type gemini struct {
	model   string
	streams bool
}

func (g gemini) parse(body []byte) (Request, error) {
	var in struct {
		SystemInstruction struct{ Parts content }
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
		Contents          []struct {
			Role  string
			Parts []struct {
				Text             string
				FunctionResponse *struct{ Response json.RawMessage }
			}
		}
	}
	err := json.Unmarshal(body, &in)
	r := Request{Model: g.model, Streams: g.streams, System: in.SystemInstruction.Parts.text()}
	for _, group := range in.Tools {
		for _, tool := range group.FunctionDeclarations {
			r.Tools = append(r.Tools, tool.Name)
		}
	}
	for _, m := range in.Contents {
		for _, part := range m.Parts {
			if part.FunctionResponse != nil {
				r.Results = append(r.Results, string(part.FunctionResponse.Response))
			} else if m.Role == "user" {
				r.Prompt += part.Text + "\n"
			}
		}
	}
	return r, err
}

func (g gemini) answer(w http.ResponseWriter, _ Request, _ string, reply Reply) {
	part := Object{"text": reply.Text}
	if reply.Tool != "" {
		part = Object{"functionCall": Object{"name": reply.Tool, "args": reply.Input}}
	}
	response := Object{
		"candidates": []Object{{"content": Object{"role": "model", "parts": []Object{part}}, "finishReason": "STOP"}},
		"usageMetadata": Object{
			"promptTokenCount": reply.inputTokens() + CachedTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens, "totalTokenCount": reply.inputTokens() + CachedTokens + OutputTokens,
		},
	}
	if !g.streams {
		sendJSON(w, response)
		return
	}
	sendData(w, encode(response))
}
