package modelproxy

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
)

// A Signer puts a cloud's credentials on the requests that a Transport sends.
type Signer interface {
	// Allow returns a Denial for a request that the credentials are not to be used for.
	Allow(r *http.Request) error
	// Sign changes a request that was allowed. It is called last, since a signature is soon out of date.
	Sign(r *http.Request, body []byte) error
}

// A CredentialError says that there are no credentials to sign with.
type CredentialError struct {
	// Status is what a provider would answer: 401, or 503 when the fault will pass.
	Status int
	Err    error
}

func (e *CredentialError) Error() string { return "getting the cloud's credentials: " + e.Err.Error() }

func (e *CredentialError) Unwrap() error { return e.Err }

// forward sends a request of the transport's own, with the operator's headers and a cloud's signature.
// Missing credentials come back as a refusal, so that they are handled as a provider's is.
func (t *Transport) forward(out *http.Request, body []byte) (*http.Response, error) {
	maps.Copy(out.Header, t.Header)
	if t.Signer == nil {
		return t.base.RoundTrip(out)
	}
	err := t.Signer.Sign(out, body)
	if missing, ok := errors.AsType[*CredentialError](err); ok {
		text, _ := json.Marshal(map[string]any{"error": map[string]string{"message": missing.Error()}}) // Strings always encode.
		return &http.Response{
			StatusCode: missing.Status, Header: http.Header{"Content-Type": {"application/json"}}, Request: out,
			Body: io.NopCloser(strings.NewReader(string(text))), ContentLength: int64(len(text)),
		}, nil
	}
	if err != nil {
		return nil, err
	}
	if own := t.Header.Get(string(Bearer)); own != "" && out.Header.Get(string(Bearer)) == "" {
		out.Header.Set(string(Bearer), own) // It is for a gateway that does the signing.
	}
	return t.base.RoundTrip(out)
}

// sendFree sends a request that costs nothing. A signature needs its whole body.
func (t *Transport) sendFree(r *http.Request) (*http.Response, error) {
	if t.Signer == nil {
		return t.forward(r.Clone(r.Context()), nil)
	}
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := t.buffered.Acquire(r.Context(), maxRequest); err != nil {
		return nil, err
	}
	defer t.buffered.Release(maxRequest)
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	return t.forward(withBody(r.Context(), r, body), body)
}
