package modelproxy

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
)

const (
	// longestOutput stands in for a request's own limit where it sets none.
	longestOutput = 128_000
	// longestInput stands in for a conversation that the provider has stored.
	longestInput = 1_000_000
	// addedInput allows for what a provider adds to a prompt, such as instructions for tools.
	addedInput = 10_000
)

var (
	// completionPath matches the requests whose reply says what it used.
	completionPath = regexp.MustCompile(`/(messages|responses|responses/compact|completions|embeddings)$|` +
		`/models/([^:]+):(generateContent|streamGenerateContent|rawPredict|streamRawPredict)$|/model/(.+)/(invoke|invoke-with-response-stream)$`)
	countingPath = regexp.MustCompile(`(/count_tokens|/input_tokens|:countTokens|/count-tokens|/models/count-tokens:rawPredict)$`)
)

func isCompletion(r *http.Request) bool {
	return r.Method == http.MethodPost && r.Header.Get("Upgrade") == "" && completionPath.MatchString(r.URL.Path) && !isFree(r)
}

// isFree leaves out a WebSocket, through which completions could be bought.
func isFree(r *http.Request) bool {
	if r.Method == http.MethodPost {
		return countingPath.MatchString(r.URL.Path)
	}
	return r.Header.Get("Upgrade") == ""
}

// A completion is a request for one reply, to any of the providers.
type completion struct {
	body    []byte
	model   string
	streams bool
	// most is what the reply can use at worst.
	most Tokens
	// usageAdded is set when body asks for usage and the client did not.
	usageAdded bool
}

// object is a JSON object. Unlike a struct, it reads its keys as exactly as a provider does.
type object map[string]json.RawMessage

// field returns the zero value for a field that is missing or of another type.
func field[T any](o object, name string) (value T) {
	_ = json.Unmarshal(o[name], &value)
	return value
}

func readBody(r *http.Request) ([]byte, error) {
	switch body, err := io.ReadAll(io.LimitReader(cmp.Or[io.ReadCloser](r.Body, http.NoBody), maxRequest+1)); {
	case err != nil:
		return nil, Denial("the request broke off")
	case len(body) > maxRequest:
		return nil, Denial(fmt.Sprintf("the request is too large: keep it under %d MiB", maxRequest>>20))
	default:
		return body, nil
	}
}

func readCompletion(r *http.Request) (completion, error) {
	body, err := readBody(r)
	if err != nil {
		return completion{}, err
	}
	var in object
	switch {
	case json.Unmarshal(body, &in) != nil || in == nil:
		return completion{}, Denial("the request cannot be read: send a JSON object, without compression")
	case field[bool](in, "background"):
		return completion{}, Denial(`the cost of a background response could not be counted: leave out "background"`)
	}
	path := completionPath.FindStringSubmatch(r.URL.Path)
	c := completion{
		body: body, most: mostTokens(in, len(body)),
		model:   cmp.Or(path[2], path[4], field[string](in, "model")),
		streams: field[bool](in, "stream") || strings.Contains(path[3]+path[5], "stream"),
	}
	if c.streams && path[1] == "completions" {
		c.askForUsage(in)
	}
	return c, nil
}

// mostTokens takes two bytes for a token, where text and code have about four, and none of them as cached.
func mostTokens(in object, size int) Tokens {
	input := int64(size/2 + addedInput)
	if field[string](in, "previous_response_id") != "" || field[any](in, "conversation") != nil || field[string](in, "cachedContent") != "" {
		input += longestInput
	}
	google := field[object](in, "generationConfig")
	output := max(0, field[int64](in, "max_tokens"), field[int64](in, "max_output_tokens"),
		field[int64](in, "max_completion_tokens"), field[int64](google, "maxOutputTokens"))
	choices := max(1, field[int64](in, "n"), field[int64](google, "candidateCount"))
	return Tokens{CacheWrite: input, Output: min(cmp.Or(output, longestOutput), longestInput) * min(choices, 1000)}
}

// askForUsage is for a stream of chat completions, which reports usage only when asked to.
func (c *completion) askForUsage(in object) {
	options := field[object](in, "stream_options")
	if field[bool](options, "include_usage") {
		return
	}
	if options == nil {
		options = object{}
	}
	options["include_usage"] = json.RawMessage("true")
	// What was decoded always encodes.
	in["stream_options"], _ = json.Marshal(options)
	c.body, _ = json.Marshal(in)
	c.usageAdded = true
}

// withoutUsageChunk hides the chunk that askForUsage brought, since a client may expect a choice in every chunk.
func withoutUsageChunk(body io.ReadCloser) io.ReadCloser {
	return &chunkFilter{Closer: body, lines: bufio.NewReader(body)}
}

type chunkFilter struct {
	io.Closer
	lines *bufio.Reader
	rest  []byte
	err   error
}

func (f *chunkFilter) Read(p []byte) (int, error) {
	for len(f.rest) == 0 {
		if f.err != nil && f.err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it as it is.
			return 0, f.err
		}
		f.rest, f.err = f.lines.ReadSlice('\n')
		var chunk object
		if data, ok := bytes.CutPrefix(f.rest, []byte("data:")); ok && json.Unmarshal(data, &chunk) == nil &&
			field[object](chunk, "usage") != nil && len(field[[]any](chunk, "choices")) == 0 {
			f.rest = nil
		}
	}
	n := copy(p, f.rest)
	f.rest = f.rest[n:]
	return n, nil
}
