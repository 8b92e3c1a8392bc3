package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/elazarl/goproxy"

	"ralph/internal/proc"
	"ralph/internal/proc/environ"
)

// internet is servers on loopback behind made-up names and addresses. It remembers what was asked of it.
type internet struct {
	servers map[string]*httptest.Server

	mu    sync.Mutex
	asked []string
}

func newInternet(t *testing.T) *internet {
	hello := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "hello from ", r.Host, r.Header.Get("Proxy-Authorization")) //nolint:gosec // no browser reads it
	})
	n := &internet{servers: map[string]*httptest.Server{"203.0.113.7:80": httptest.NewServer(hello), "203.0.113.7:443": httptest.NewTLSServer(hello)}}
	t.Cleanup(func() {
		for _, s := range n.servers {
			s.Close()
		}
	})
	return n
}

func (n *internet) note(what string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.asked = append(n.asked, what)
}

func (n *internet) lookup(_ context.Context, _, host string) ([]netip.Addr, error) {
	n.note(host)
	if host != "example.com" {
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr("203.0.113.8"), netip.MustParseAddr("203.0.113.7")}, nil
}

func (n *internet) dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.note(address)
	if n.servers[address] == nil {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, n.servers[address].Listener.Addr().String())
}

// serve returns a proxy, and a function that gets a URL through it, as a command would.
func (n *internet) serve(t *testing.T, policy Policy, more proc.Hosts) (proc.Proxy, func(string) string) {
	listener, err := proc.Site{}.Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	policy.lookup, policy.dial = n.lookup, n.dial
	proxy := policy.Serve(listener, more)
	t.Cleanup(func() { proxy.Close() })
	address, _ := url.Parse(environ.Get(proxy.Env(policy.Environ), "https_proxy"))
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}} //nolint:gosec // the test's own server
	return proxy, func(target string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
		response, err := client.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
}

func wantAnswers(t *testing.T, get func(string) string, answers ...[2]string) {
	t.Helper()
	for _, a := range answers {
		if got := get(a[0]); !strings.HasSuffix(strings.TrimSpace(got), a[1]) {
			t.Errorf("%s: got %q, want it to end with %q", a[0], got, a[1])
		}
	}
}

func TestProxyReachesOnlyTheAllowlist(t *testing.T) {
	t.Parallel()
	n, reported := newInternet(t), make(chan Refusal, maxRefusals)
	policy := Policy{Repository: []string{"example.com", "gone.example"}, OnRefusal: func(r Refusal) { reported <- r }}
	proxy, get := n.serve(t, policy, proc.Hosts{Unreported: []string{"telemetry.example"}})
	wantAnswers(t, get,
		[2]string{"https://example.com/", "hello from example.com"},
		[2]string{"http://example.com/", "hello from example.com"},
		[2]string{"https://other.example/", "allowlist refused other.example"},
		[2]string{"http://other.example/", `["other.example"]}` + "` in the base branch's ralph.json."},
		[2]string{"https://telemetry.example/", "refused telemetry.example"},
		[2]string{"http://gone.example/", "no such host, or no answer"},
	)
	once := []string{"example.com", "203.0.113.8:443", "203.0.113.7:443", "example.com", "203.0.113.8:80", "203.0.113.7:80", "gone.example"}
	if !slices.Equal(n.asked, once) {
		t.Errorf("the proxy asked for %q", n.asked)
	}
	if said := proxy.Close(); len(said) != 1 || len(reported) != 1 || said[0] != (<-reported).Error() {
		t.Errorf("the refusals are %q", said)
	}
}

func TestProxyGoesThroughTheOperatorsOwn(t *testing.T) {
	t.Parallel()
	n, company := newInternet(t), goproxy.NewProxyHttpServer()
	company.ConnectDial, company.Tr = nil, &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return new(net.Dialer).DialContext(ctx, network, n.servers["203.0.113.7:"+port].Listener.Addr().String())
	}}
	n.servers["proxy.corp.example:3128"] = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6cGFzc3dvcmQ=" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		company.ServeHTTP(w, r)
	}))
	const address = "http://me:password@proxy.corp.example:3128" //nolint:gosec // the test's own
	policy := Policy{
		Repository: []string{"example.com", "outside.example"},
		Environ:    []string{"HTTPS_PROXY=" + address, "ALL_PROXY=" + address, "no_proxy=example.com"},
	}
	proxy, get := n.serve(t, policy, proc.Hosts{})
	wantAnswers(t, get,
		[2]string{"https://outside.example/", "hello from outside.example"},
		[2]string{"http://outside.example/", "hello from outside.example"},
		[2]string{"https://other.example/", "refused other.example"},
		[2]string{"https://example.com/", "hello from example.com"},
	)
	if !slices.Contains(n.asked, "203.0.113.7:443") {
		t.Errorf("a host in NO_PROXY was not dialled directly: %q", n.asked)
	}
	if env := strings.Join(proxy.Env(policy.Environ), " "); strings.Contains(env, "password") || strings.Contains(env, "example") {
		t.Errorf("a command gets the operator's variables: %s", env)
	}
}
