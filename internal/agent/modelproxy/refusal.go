package modelproxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	maxErrorBody = 64 << 10
	// maxSeconds keeps a wild figure from overflowing a duration.
	maxSeconds = 1e9
)

// Refusal is a provider's error response.
type Refusal struct {
	Status  int
	Message string
	// UsageLimit is set when the account's allowance is used up, as opposed to requests coming too fast.
	UsageLimit bool
	// ResetAt is when the provider says to come back; zero when it does not say.
	ResetAt time.Time
}

// LastRefusal returns the answer to the latest request for a completion, if that answer was an error.
func (p *Proxy) LastRefusal() (Refusal, bool) {
	if r := p.refusal.Load(); r != nil {
		return *r, true
	}
	return Refusal{}, false
}

// note ignores side requests, such as for a list of models, which many gateways refuse.
func (p *Proxy) note(r *http.Request, refusal *Refusal) {
	if isCompletion(r) {
		p.refusal.Store(refusal)
	}
}

// inspect lets successful answers stream through untouched, and reads the others.
func (p *Proxy) inspect(resp *http.Response) error {
	for _, values := range resp.Header {
		for i := range values {
			values[i] = p.scrub(values[i])
		}
	}
	switch {
	case resp.StatusCode < http.StatusMultipleChoices:
		p.note(resp.Request, nil)
		return nil
	case resp.StatusCode < http.StatusBadRequest:
		// Passing it on would have the client send its prompt there.
		return fmt.Errorf("the base URL answered with a redirect (%d), which is not followed", resp.StatusCode)
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	if err != nil {
		return fmt.Errorf("reading the provider's error: %w", err)
	}
	body := p.scrub(string(raw))
	resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	if resp.StatusCode == http.StatusUnauthorized {
		// The key will be no better next time, and Anthropic's clients would retry for minutes.
		resp.Header.Set("X-Should-Retry", "false")
	}
	refusal := ReadRefusal(resp.StatusCode, resp.Header, body, time.Now())
	p.note(resp.Request, &refusal)
	return nil
}

// scrub takes out the real key, which some providers repeat in their errors.
func (p *Proxy) scrub(text string) string {
	text = p.upstream.Redactor.String(text)
	// A gateway that needs no key is often given a word such as "none", which is no secret.
	if len(p.upstream.Key) < 8 {
		return text
	}
	return strings.ReplaceAll(text, p.upstream.Key, "[REDACTED]")
}

// ReadRefusal reads an error response from Anthropic, OpenAI, Google or Amazon.
func ReadRefusal(status int, header http.Header, body string, now time.Time) Refusal {
	var parsed struct {
		Error struct {
			Type     string  `json:"type"`
			Message  string  `json:"message"`
			ResetsAt int64   `json:"resets_at"`
			ResetsIn float64 `json:"resets_in_seconds"`
		} `json:"error"`
		// Message is where Bedrock has it.
		Message string `json:"message"`
	}
	// Vertex AI puts the error of a stream in a list.
	body = strings.Trim(strings.TrimSpace(body), "[]")
	_ = json.Unmarshal([]byte(body), &parsed) // A body of another shape leaves the status to speak.
	e := parsed.Error
	r := Refusal{Status: status, Message: cmp.Or(e.Message, parsed.Message, http.StatusText(status)), ResetAt: retryAfter(header, now)}
	if e.Type != "" {
		r.Message += " (" + e.Type + ")"
	}
	if status != http.StatusTooManyRequests {
		return r
	}
	rejected := header.Get("Anthropic-Ratelimit-Unified-Status") == "rejected"
	r.UsageLimit = rejected || e.Type == "usage_limit_reached"
	switch reset, _ := strconv.ParseInt(header.Get("Anthropic-Ratelimit-Unified-Reset"), 10, 64); {
	case e.ResetsAt > 0:
		r.ResetAt = time.Unix(e.ResetsAt, 0)
	case e.ResetsIn > 0:
		r.ResetAt = after(now, e.ResetsIn)
	case rejected && reset > 0:
		r.ResetAt = time.Unix(reset, 0)
	}
	return r
}

func retryAfter(header http.Header, now time.Time) time.Time {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return after(now, seconds)
	}
	at, _ := http.ParseTime(value) // The zero time says that there is none.
	return at
}

func after(now time.Time, seconds float64) time.Time {
	return now.Add(time.Duration(min(seconds, maxSeconds) * float64(time.Second)))
}
