package modelproxy_test

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ralph/internal/agent/modelproxy"
	"ralph/internal/proc"
)

const realKey = "the-operators-real-key"

func start(t *testing.T, header modelproxy.Header, provider http.HandlerFunc) *modelproxy.Proxy {
	t.Helper()
	return startMetered(t, header, &meter{}, provider)
}

func startMetered(t *testing.T, header modelproxy.Header, m *meter, provider http.HandlerFunc) *modelproxy.Proxy {
	t.Helper()
	upstream := httptest.NewServer(provider)
	t.Cleanup(upstream.Close)
	p, err := modelproxy.Start(modelproxy.Upstream{
		BaseURL: upstream.URL + "/base", Key: realKey, Header: header,
		Transport: modelproxy.NewTransport(&http.Transport{}, m),
	}, proc.Site{}.Listen)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func request(t *testing.T, method, target, key string) *http.Request {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	r.Header.Set("X-Api-Key", key)
	return r
}

type answer struct {
	status int
	header http.Header
	body   string
}

func send(t *testing.T, transport *http.Transport, r *http.Request) answer {
	t.Helper()
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport}).Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{resp.StatusCode, resp.Header, string(body)}
}

func post(t *testing.T, p *modelproxy.Proxy, path string) answer {
	t.Helper()
	return send(t, &http.Transport{}, request(t, http.MethodPost, p.URL()+path, p.Placeholder()))
}

func TestSwapsThePlaceholderForTheKey(t *testing.T) {
	for header, want := range map[modelproxy.Header]string{
		modelproxy.APIKey: realKey, modelproxy.GoogleKey: realKey, modelproxy.Bearer: "Bearer " + realKey,
	} {
		seen := make(chan *http.Request, 1)
		p := start(t, header, func(w http.ResponseWriter, r *http.Request) {
			seen <- r
			w.Header().Set("Anthropic-Ratelimit-Unified-Status", "allowed")
		})
		got := post(t, p, "/v1/messages?beta=true&key="+p.Placeholder())
		r := <-seen
		if r.Header.Get(string(header)) != want || r.URL.String() != "/base/v1/messages?beta=true" || strings.Contains(fmt.Sprint(r.Header), p.Placeholder()) {
			t.Errorf("%s: the provider got %s with %v", header, r.URL, r.Header)
		}
		if got.header.Get("Anthropic-Ratelimit-Unified-Status") != "allowed" {
			t.Errorf("%s: the rate-limit header was lost", header)
		}
	}
}

func TestRefusesWhatIsNotTheSessionsRequest(t *testing.T) {
	var forwarded atomic.Int32
	count := func(http.ResponseWriter, *http.Request) { forwarded.Add(1) }
	p, other := start(t, modelproxy.APIKey, count), start(t, modelproxy.APIKey, count)
	for _, c := range []struct {
		method, path, key string
		want              int
	}{
		{http.MethodPost, "/v1/messages", "", 401},
		{http.MethodPost, "/v1/messages", other.Placeholder(), 401},
		{http.MethodTrace, "/v1/messages", p.Placeholder(), 405},
		{http.MethodPost, "/v1/messages/batches", p.Placeholder(), 400},
		{http.MethodPost, "/v1beta/models/m:batchGenerateContent", p.Placeholder(), 400},
		{http.MethodPost, "/images/generations", p.Placeholder(), 400},
		{http.MethodPost, "/../admin", p.Placeholder(), 400},
		{http.MethodPost, "/%2e%2e/admin", p.Placeholder(), 400},
		{http.MethodPost, "/%252e%252e/admin", p.Placeholder(), 400},
	} {
		if got := send(t, &http.Transport{}, request(t, c.method, p.URL()+c.path, c.key)); got.status != c.want {
			t.Errorf("%s %s: status %d, want %d", c.method, c.path, got.status, c.want)
		}
	}
	socket := request(t, http.MethodGet, p.URL()+"/responses", p.Placeholder())
	socket.Header.Set("Connection", "Upgrade")
	socket.Header.Set("Upgrade", "websocket")
	for _, r := range []*http.Request{socket, asking(t, p, "/responses", `{"background":true}`), asking(t, p, "/responses", "\x1f\x8b")} {
		if got := send(t, &http.Transport{}, r); got.status != 400 {
			t.Errorf("a request that cannot be metered gave %+v", got)
		}
	}
	if _, refused := p.LastRefusal(); forwarded.Load() != 0 || refused {
		t.Errorf("%d requests were forwarded; blamed on the provider: %v", forwarded.Load(), refused)
	}
}

func TestGoesOnlyToTheBaseURL(t *testing.T) {
	var strayed atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) }))
	defer elsewhere.Close()
	p := start(t, modelproxy.APIKey, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/base/moved/messages" {
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprint(w, "provider")
	})
	if got := post(t, p, "/moved/messages"); got.status != http.StatusBadGateway || !strings.Contains(got.body, "redirect") {
		t.Errorf("a redirect gave %+v", got)
	}
	asProxy, _ := url.Parse(p.URL())
	got := send(t, &http.Transport{Proxy: http.ProxyURL(asProxy)}, request(t, http.MethodPost, elsewhere.URL+"/v1/messages", p.Placeholder()))
	if got.body != "provider" || strayed.Load() != 0 {
		t.Errorf("a request that named another host gave %+v, and %d requests strayed", got, strayed.Load())
	}
}

func TestStreamsUntilClosed(t *testing.T) {
	ended := make(chan struct{})
	p := start(t, modelproxy.APIKey, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprintln(w, "data: first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(ended)
	})
	client := &http.Client{Transport: &http.Transport{}, Timeout: time.Minute}
	resp, err := client.Do(request(t, http.MethodPost, p.URL()+"/messages", p.Placeholder()))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if line, err := bufio.NewReader(resp.Body).ReadString('\n'); line != "data: first\n" {
		t.Fatalf("read %q, %v before the answer was complete", line, err)
	}
	p.Close()
	select {
	case <-ended:
	case <-time.After(time.Minute):
		t.Fatal("the provider's request outlived the proxy")
	}
}

func TestReadsAndScrubsRefusals(t *testing.T) {
	p := start(t, modelproxy.Bearer, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/base/fine/messages" {
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("X-Echo", realKey)
		w.WriteHeader(http.StatusTooManyRequests)
		zw := gzip.NewWriter(w)
		fmt.Fprintf(zw, `{"error":{"type":"usage_limit_reached","message":"%s is spent","resets_at":1900000000}}`, realKey)
		_ = zw.Close()
	})
	got := post(t, p, "/responses")
	if got.status != 429 || !strings.Contains(got.body, "is spent") || strings.Contains(fmt.Sprint(got), realKey) {
		t.Errorf("the client got %+v", got)
	}
	r, ok := p.LastRefusal()
	if !ok || !r.UsageLimit || r.ResetAt.Unix() != 1900000000 || strings.Contains(r.Message, realKey) {
		t.Errorf("refusal = %+v, %v", r, ok)
	}
	post(t, p, "/fine/messages")
	post(t, p, "/v1/messages/count_tokens")
	if r, ok := p.LastRefusal(); ok {
		t.Errorf("after a success and a side request, refusal = %+v", r)
	}
}

func TestReadRefusalTimes(t *testing.T) {
	now := time.Unix(1800000000, 0)
	for _, c := range []struct {
		header http.Header
		body   string
		wait   time.Duration
		limit  bool
	}{
		{http.Header{"Retry-After": {"30"}}, "<html>", 30 * time.Second, false},
		{http.Header{"Retry-After": {now.Add(time.Hour).UTC().Format(http.TimeFormat)}}, "", time.Hour, false},
		{http.Header{"Anthropic-Ratelimit-Unified-Status": {"rejected"}, "Anthropic-Ratelimit-Unified-Reset": {"1800000060"}}, "", time.Minute, true},
		{nil, `{"error":{"type":"usage_limit_reached","resets_in_seconds":90}}`, 90 * time.Second, true},
	} {
		if r := modelproxy.ReadRefusal(429, c.header, c.body, now); r.ResetAt.Sub(now) != c.wait || r.UsageLimit != c.limit {
			t.Errorf("%v %s: %+v", c.header, c.body, r)
		}
	}
}

func TestBadBaseURL(t *testing.T) {
	for _, base := range []string{"", "gateway.test/secret", "ftp://gateway.test/secret", "http://"} {
		if _, err := modelproxy.Start(modelproxy.Upstream{BaseURL: base}, proc.Site{}.Listen); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", base, err)
		}
	}
}
