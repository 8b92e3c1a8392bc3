// Package app is Ralph's GitHub App: its tokens, every API call, their retries, and the manifest that creates it.
//
// Requests are built with go-github and signed with ghinstallation. Answers are decoded into small types of our own,
// because go-github's fail outright on fields whose shape GitHub has since changed.
package app

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/sirupsen/logrus"
)

const (
	defaultWritesPerMinute = 80
	maxInstallations       = 4096
	maxTokens              = 4096
)

// Redactor hides secrets. *redact.Redactor is one.
type Redactor interface {
	AddFor(ttl time.Duration, secret string)
	String(s string) string
}

// Config describes the App. Only AppID and PrivateKey are required.
type Config struct {
	AppID      int64
	PrivateKey []byte
	// APIURL is used as given. Empty means https://api.github.com.
	APIURL string
	Log    logrus.FieldLogger
	// Redactor learns every token that is minted.
	Redactor Redactor
	// OnRateLimit is told what is left of an installation's primary limit, whenever GitHub says.
	OnRateLimit func(installation int64, remaining int)
	// WritesPerMinute is what each installation's writes from this process stay under. Zero means 80.
	WritesPerMinute int
	// Timeout bounds one try of one request. Zero means 20 seconds.
	Timeout time.Duration
}

// App calls GitHub as one App. It is safe for concurrent use.
type App struct {
	cfg    Config
	server *server
	// signed sends a request with the App's own JWT.
	signed  http.RoundTripper
	answers *answerCache
	// ownLimits holds back the calls that belong to no installation.
	ownLimits *limits

	registration atomic.Pointer[Identity]
	email        atomic.Pointer[string]
	refusals     *refusals
	// hookSeen is when the App was last found to have a webhook.
	hookSeen atomic.Pointer[time.Time]

	mu     sync.Mutex
	limits *simplelru.LRU[int64, *limits]
	tokens *simplelru.LRU[scope, *tokenSlot]
}

// New checks the settings and the key's form. It does not call GitHub; Identity does.
func New(cfg Config) (*App, error) {
	return newApp(cfg, network)
}

func newApp(cfg Config, transport http.RoundTripper) (*App, error) {
	if cfg.AppID <= 0 {
		return nil, errors.New("the App's id is missing: set RALPH_APP_ID to the number on the App's settings page")
	}
	cfg.WritesPerMinute = cmp.Or(max(cfg.WritesPerMinute, 0), defaultWritesPerMinute)
	if cfg.Redactor == nil {
		cfg.Redactor = noRedactor{}
	}
	srv, err := newServer(cfg.APIURL, transport)
	if err != nil {
		return nil, err
	}
	srv.timeout = cmp.Or(max(cfg.Timeout, 0), srv.timeout)
	srv.redactor = cfg.Redactor
	if cfg.Log != nil {
		srv.log = cfg.Log
	}
	signed, err := ghinstallation.NewAppsTransport(transport, cfg.AppID, cfg.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("reading the App's private key (the whole .pem file from its settings page): %w", err)
	}
	cfg.PrivateKey = nil
	return &App{
		cfg:       cfg,
		server:    srv,
		signed:    signed,
		answers:   newAnswerCache(maxCacheBytes),
		refusals:  newRefusals(),
		ownLimits: newLimits(cfg.WritesPerMinute),
		limits:    newLRU[int64, *limits](maxInstallations, nil),
		tokens:    newLRU[scope, *tokenSlot](maxTokens, nil),
	}, nil
}

// Remaining returns what is left of an installation's primary rate limit, if GitHub has said since it was last reset.
func (a *App) Remaining(installation int64) (n int, known bool) {
	return a.limitsOf(installation).left()
}

func (a *App) limitsOf(installation int64) *limits {
	a.mu.Lock()
	defer a.mu.Unlock()
	l, ok := a.limits.Get(installation)
	if !ok {
		l = newLimits(a.cfg.WritesPerMinute)
		a.limits.Add(installation, l)
	}
	return l
}

// asApp returns a client that calls with the App's JWT.
func (a *App) asApp() *client {
	return &client{server: a.server, transport: a.signed, limits: a.ownLimits, answers: a.answers, cacheKey: "app"}
}

// asInstallation returns a client that calls with a token for s.
func (a *App) asInstallation(s scope) *client {
	return &client{
		server:    a.server,
		transport: a.server.transport,
		tokens:    scopedTokens{a, s},
		limits:    a.limitsOf(s.installation),
		answers:   a.answers,
		cacheKey:  fmt.Sprintf("%d/%d", s.installation, s.repo),
		onRemaining: func(n int) {
			if a.cfg.OnRateLimit != nil {
				a.cfg.OnRateLimit(s.installation, n)
			}
		},
	}
}

func newLRU[K comparable, V any](size int, evicted func(K, V)) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU(size, evicted) // Only a size below one is an error.
	return cache
}

type noRedactor struct{}

func (noRedactor) AddFor(time.Duration, string) {}
func (noRedactor) String(s string) string       { return s }

func silentLog() logrus.FieldLogger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}
