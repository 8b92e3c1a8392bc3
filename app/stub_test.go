package app

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"ralph/internal/trigger"
)

var testKey = sync.OnceValue(func() []byte {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
})

var widgets = trigger.Repo{Installation: 7, ID: 42, Owner: "acme", Name: "widgets"}

const (
	inRepo    = "/repos/acme/widgets"
	mintRoute = "POST /app/installations/7/access_tokens"
)

// stub is a scripted server in memory, for what a well-behaved one never does and for tests that need a fake clock.
type stub struct {
	t    *testing.T
	app  *App
	repo *Repo

	mu       sync.Mutex
	routes   map[string]http.HandlerFunc
	fallback http.HandlerFunc
	seen     []sent
}

type sent struct {
	route, host, query, auth, body string
	status                         int
	at                             time.Time
}

// withStub runs a test on a fake clock.
func withStub(t *testing.T, cfg Config, test func(*testing.T, *stub)) {
	t.Helper()
	cfg.AppID, cfg.PrivateKey = 1, testKey()
	if cfg.APIURL == "" {
		cfg.APIURL = "https://api.hub.test"
	}
	synctest.Test(t, func(t *testing.T) {
		s := &stub{t: t, routes: map[string]http.HandlerFunc{}, fallback: reply(404, `{"message":"Not Found"}`)}
		s.app = must(newApp(cfg, s))(t)
		s.repo = s.app.Repo(widgets)
		s.on("GET /app", ok(`{"slug":"ralph"}`))
		s.on("GET "+inRepo, ok(`{"id":42,"full_name":"acme/widgets"}`))
		s.on(mintRoute, func(w http.ResponseWriter, _ *http.Request) {
			expires := time.Now().Add(time.Hour).Format(time.RFC3339)
			fmt.Fprintf(w, `{"token":"minted-token-%d","expires_at":%q}`, len(s.calls(mintRoute))+1, expires)
		})
		test(t, s)
	})
}

// on answers a route with each handler in turn, and with the last from then on.
func (s *stub) on(route string, handlers ...http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[route] = func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		h := handlers[0]
		if len(handlers) > 1 {
			handlers = handlers[1:]
		}
		s.mu.Unlock()
		h(w, r)
	}
}

func (s *stub) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, ok := r.Context().Deadline(); !ok {
		s.t.Errorf("%s has no deadline", r.URL)
	}
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	route := r.Method + " " + strings.TrimPrefix(r.URL.Path, "/api/v3")
	s.mu.Lock()
	h, found := s.routes[route]
	if !found {
		h = s.fallback
	}
	s.mu.Unlock()
	w, at := httptest.NewRecorder(), time.Now()
	h(w, r)
	if r.Method == http.MethodGet && w.Code == http.StatusOK {
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(w.Body.Bytes()))
		if r.Header.Get("If-None-Match") == etag {
			w = httptest.NewRecorder()
			w.WriteHeader(http.StatusNotModified)
		}
		w.Header().Set("ETag", etag)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, sent{route, r.URL.Host, r.URL.RawQuery, r.Header.Get("Authorization"), string(body), w.Code, at})
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: w.Code, Header: w.Header(), Body: io.NopCloser(w.Body), Request: r}, nil
}

// calls returns the requests to a route, or all of them for "".
func (s *stub) calls(route string) []sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return convert(s.seen, func(c sent) bool { return route == "" || c.route == route }, func(c sent) sent { return c })
}

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = strings.NewReader(body).WriteTo(w)
	}
}

func ok(body string, headers ...string) http.HandlerFunc { return reply(200, body, headers...) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Identity{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one that mentions %q", err, words)
	}
}

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var v T
	check(t, json.Unmarshal([]byte(text), &v))
	return v
}

// array returns a JSON array of n items, each made from format and its number.
func array(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return "[" + strings.Join(items, ",") + "]"
}
