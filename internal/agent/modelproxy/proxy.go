// Package modelproxy keeps a model key out of a session. The session gets a placeholder and a loopback URL, and
// the proxy swaps in the real key on the way to one fixed base URL. It also meters what the session spends.
package modelproxy

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"ralph/internal/text/redact"
)

// Header is the request header in which a provider expects its key.
type Header string

// The headers that providers use.
const (
	APIKey    Header = "X-Api-Key" //nolint:gosec // A header's name, not a credential.
	Bearer    Header = "Authorization"
	GoogleKey Header = "X-Goog-Api-Key"
)

var keyHeaders = []Header{APIKey, Bearer, GoogleKey}

// Upstream is the provider behind a proxy.
type Upstream struct {
	BaseURL string
	// Key goes in Header. Both are empty when the transport signs requests.
	Key    string
	Header Header
	// Redactor knows the other secrets that a provider's error could repeat. It may be nil.
	Redactor *redact.Redactor
	// Transport becomes the proxy's own, and is closed with it.
	Transport *Transport
}

// Proxy serves one session.
type Proxy struct {
	upstream    Upstream
	base        *url.URL
	url         string
	placeholder string
	forwarder   *httputil.ReverseProxy
	server      *http.Server
	cancel      context.CancelFunc
	refusal     atomic.Pointer[Refusal]
}

// Start serves on the loopback listener that listen returns.
func Start(u Upstream, listen func(context.Context) (net.Listener, error)) (*Proxy, error) {
	base, err := ParseBaseURL(u.BaseURL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := listen(ctx)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("listening on loopback: %w", err)
	}
	p := &Proxy{
		upstream: u, base: base, cancel: cancel,
		url:         "http://" + listener.Addr().String(),
		placeholder: "ralph-placeholder-" + strings.ToLower(rand.Text()),
	}
	quiet := log.New(io.Discard, "", 0)
	p.forwarder = &httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: u.Transport, ModifyResponse: p.inspect, ErrorHandler: p.unreachable,
		FlushInterval: -1, ErrorLog: quiet,
	}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.serve), ErrorLog: quiet,
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 15 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = p.server.Serve(listener) }() // Serve returns when Close is called.
	return p, nil
}

// ParseBaseURL checks a provider's base URL. Its error does not repeat the URL, which may hold a secret.
func ParseBaseURL(text string) (*url.URL, error) {
	base, err := url.Parse(text)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the base URL is not valid: give one that starts with https:// or http://")
	}
	return base, nil
}

// URL stands for the upstream's base URL, path included.
func (p *Proxy) URL() string { return p.url }

// Placeholder is the key that this proxy, and no other, accepts.
func (p *Proxy) Placeholder() string { return p.placeholder }

// Close ends every request in flight, and with them the placeholder's worth. It returns once they are counted.
func (p *Proxy) Close() {
	p.cancel()
	_ = p.server.Close() // A listener that does not close cleanly is closed all the same.
	p.upstream.Transport.Close()
}

// methods leaves out TRACE, which would echo the real key, and CONNECT.
var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case !p.authorised(r):
		refuse(w, http.StatusUnauthorized, "this is not the session's key")
	case !slices.Contains(methods, r.Method):
		refuse(w, http.StatusMethodNotAllowed, "only GET, HEAD and POST are forwarded")
	case strings.Contains(r.URL.Path, "..") || strings.ContainsAny(r.URL.Path, `\%`):
		refuse(w, http.StatusBadRequest, "the path must stay under the base URL")
	default:
		// A provider may begin its answer before the transport has seen the end of the request.
		_ = http.NewResponseController(w).EnableFullDuplex()
		p.forwarder.ServeHTTP(w, r)
	}
}

func (p *Proxy) authorised(r *http.Request) bool {
	shown := []string{r.URL.Query().Get("key")}
	for _, h := range keyHeaders {
		shown = append(shown, strings.TrimPrefix(r.Header.Get(string(h)), "Bearer "))
	}
	return slices.ContainsFunc(shown, func(key string) bool {
		return subtle.ConstantTimeCompare([]byte(key), []byte(p.placeholder)) == 1
	})
}

// rewrite takes the scheme and host from the base URL alone, whatever the request names.
func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	if query := r.Out.URL.Query(); query.Has("key") {
		query.Del("key")
		r.Out.URL.RawQuery = query.Encode()
	}
	r.SetURL(p.base)
	for _, h := range keyHeaders {
		r.Out.Header.Del(string(h))
	}
	r.Out.Header.Del("X-Http-Method-Override")
	// The transport then asks for compression itself and undoes it, so that error bodies can be read.
	r.Out.Header.Del("Accept-Encoding")
	if user := p.base.User; user != nil {
		password, _ := user.Password()
		r.Out.SetBasicAuth(user.Username(), password)
	}
	key := p.upstream.Key
	if p.upstream.Header == Bearer {
		key = "Bearer " + key
	}
	if p.upstream.Header != "" {
		r.Out.Header.Set(string(p.upstream.Header), key)
	}
}

// unreachable answers for a provider that did not, or that was not asked.
func (p *Proxy) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if denial, ok := errors.AsType[Denial](err); ok {
		// With any other status, an agent would wait and retry, or report a fault of its account.
		refuse(w, http.StatusBadRequest, string(denial))
		return
	}
	message := p.scrub(err.Error())
	if r.Context().Err() == nil {
		p.note(r, &Refusal{Status: http.StatusBadGateway, Message: message})
	}
	refuse(w, http.StatusBadGateway, message)
}

// refuse writes an error in a shape that all three providers' clients can show.
func refuse(w http.ResponseWriter, status int, message string) {
	quoted, _ := json.Marshal("Ralph's model proxy: " + message) // A string always encodes.
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"api_error","code":%d,"message":%s}}`, status, quoted)
}
