// Package fakemodel is a scripted model server on loopback, for tests. It speaks enough of Anthropic's Messages,
// OpenAI's Responses and Chat Completions, and Google's Gemini APIs for the real agent CLIs to work against it.
// It stands in for Bedrock and Vertex AI too.
//
//	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
//		if strings.Contains(r.Prompt, "verdict") {
//			return fakemodel.Say(`{"verdict": "pass"}`)
//		}
//		return r.Step(fakemodel.Run("echo hi > hello.txt"), fakemodel.Say("Done."))
//	})
//
// Give Gemini CLI a model: with none, its first requests ask the script to choose one.
package fakemodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the only key that the server accepts.
const Key = "fakemodel-operator-key"

// Every reply reports these counts, unless it sets its own InputTokens. Input excludes the tokens that were read from the cache.
const (
	InputTokens  = 1000
	CachedTokens = 200
	OutputTokens = 50
)

const maxRequest = 64 << 20

// Request is one request for a completion, whichever API it came by.
type Request struct {
	Model string
	// Prompt is the text of all the user's messages, and System that of the instructions.
	Prompt, System string
	// Tools are the names of the tools on offer.
	Tools []string
	// Results holds the output of each tool call so far, so it is empty in a session's first request.
	Results []string
	// Streams is set when the reply is to come as events.
	Streams bool
	Path    string
	Header  http.Header
	Body    string
}

// Script chooses the reply to a request. It may be called from several goroutines.
type Script func(Request) Reply

// Server is a running model server.
type Server struct {
	URL string

	script   Script
	closing  chan struct{}
	mu       sync.Mutex
	requests []Request
	served   Usage
}

// Usage is what a provider would bill.
type Usage struct {
	Replies                                 int
	InputTokens, CachedTokens, OutputTokens int64
}

// USD prices the usage, given dollars per million tokens in the order of RALPH_PRICES.
func (u Usage) USD(input, output, cacheRead float64) float64 {
	return (float64(u.InputTokens)*input + float64(u.OutputTokens)*output + float64(u.CachedTokens)*cacheRead) / 1e6
}

// Start starts a server that lasts until the test ends.
func Start(t testing.TB, script Script) *Server {
	t.Helper()
	s := &Server{script: script, closing: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Env returns the variables that send all three providers' clients here.
func (s *Server) Env() []string {
	return []string{
		"ANTHROPIC_BASE_URL=" + s.URL, "ANTHROPIC_API_KEY=" + Key,
		"OPENAI_BASE_URL=" + s.URL + "/v1", "OPENAI_API_KEY=" + Key,
		"GOOGLE_GEMINI_BASE_URL=" + s.URL, "GEMINI_API_KEY=" + Key,
	}
}

// Requests returns the requests for completions so far, also those that had the wrong key.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Served adds up the replies so far. It leaves out raw responses, such as refusals, and those whose client had gone
// before the script returned.
func (s *Server) Served() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.served
}

func (s *Server) bill(reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.served.Replies++
	s.served.InputTokens += reply.inputTokens()
	s.served.CachedTokens += CachedTokens
	s.served.OutputTokens += OutputTokens
}

// A dialect is one provider's wire format.
type dialect interface {
	parse(body []byte) (Request, error)
	answer(w http.ResponseWriter, r Request, id string, reply Reply)
}

func dialectFor(r *http.Request) (dialect, bool) {
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost:
	case strings.HasSuffix(path, "/v1/messages"):
		return anthropic{}, true
	case strings.HasSuffix(path, "/v1/responses"):
		return openAI{}, true
	case strings.HasSuffix(path, "/v1/chat/completions"):
		return chat{}, true
	case strings.HasSuffix(strings.ToLower(path), "generatecontent"):
		model, method, _ := strings.Cut(path[strings.LastIndex(path, "/")+1:], ":")
		return gemini{model: model, streams: strings.HasPrefix(method, "stream")}, true
	default:
		return cloudFor(path)
	}
	return nil, false
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == tokenPath {
		serveToken(w, r)
		return
	}
	d, ok := dialectFor(r)
	if !ok {
		http.NotFound(w, r)
		return
	}
	body, readErr := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	request, parseErr := d.parse(body)
	if err := cmp.Or(readErr, parseErr); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request.Path, request.Header, request.Body = r.URL.Path, r.Header, string(body)
	s.mu.Lock()
	s.requests = append(s.requests, request)
	id := fmt.Sprint(len(s.requests))
	s.mu.Unlock()

	reply := Refuse(http.StatusUnauthorized, "authentication_error", "invalid API key")
	if key := cmp.Or(r.Header.Get("X-Api-Key"), r.Header.Get("X-Goog-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); key == Key || isSigned(r, body) {
		reply = s.script(request)
	}
	maps.Copy(w.Header(), reply.Header)
	switch {
	case reply.hang:
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
	case reply.Status != 0:
		w.Header().Set("Content-Type", cmp.Or(reply.Header.Get("Content-Type"), "application/json"))
		w.WriteHeader(reply.Status)
		fmt.Fprint(w, reply.Body)
	case r.Context().Err() == nil:
		s.bill(reply)
		d.answer(w, request, id, reply.fitted(request))
	}
}

// Object is a JSON object.
type Object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // The test's script gave something that JSON cannot hold.
	}
	return string(data)
}

func sendJSON(w http.ResponseWriter, data Object) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, encode(data))
}

// sendData writes one server-sent event that has no name.
func sendData(w http.ResponseWriter, data string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", data)
}

// sendEvent writes one server-sent event, named after its type.
func sendEvent(w http.ResponseWriter, kind string, data Object) {
	data["type"] = kind
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(data))
}

// content is message content that is either a string or a list of blocks.
type content []block

type block struct {
	Type    string  `json:"type"`
	Text    string  `json:"text"`
	Content content `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = content{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(c))
}

func (c content) text() string {
	var b strings.Builder
	for _, part := range c {
		if part.Text != "" {
			b.WriteString(part.Text + "\n")
		}
	}
	return b.String()
}
