package fakehub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

// Options are the settings that are fixed at the start. The zero value is github.com with a typical App.
type Options struct {
	// Dir holds the git repositories and outlives the hub. If empty, a temporary directory is used and removed.
	Dir string
	// Enterprise serves the API under /api/v3 and /api/graphql only, as Enterprise Server does.
	Enterprise bool
	// Permissions are the App's. If nil, they are [DefaultPermissions].
	Permissions Permissions
	// Events are the App's subscriptions. If nil: issues, issue_comment, pull_request, the three of reviews, and
	// workflow_run.
	Events []string
	// FormWebhooks sends payloads as a form, not as JSON.
	FormWebhooks bool
	// FirstRepoID, if set, is the id of the first repository. Later ones count on from it.
	FirstRepoID int64
}

// Hub is one running stand-in.
type Hub struct {
	opts    Options
	dir     string
	url     string
	blobURL string // a second origin, as job logs have on GitHub
	server  *http.Server
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	app      atomic.Pointer[App]
	lastID   atomic.Int64
	skew     atomic.Int64
	pageSize atomic.Int64

	hooks   outbox
	faults  faultList
	log     requestLog
	budgets budgets
	// attachments has the content of each uploaded file, by its path.
	attachments sync.Map

	// mu guards what follows. It may be taken while a repository's lock is held, never the other way round.
	mu            sync.Mutex
	repos         []*Repo
	names         map[string]*Repo // by lower-case full name, former names included
	installations []*installation
	tokens        map[string]*grant
	tokenLifetime time.Duration
	deletedUsers  map[string]bool
	manifests     map[string]registration
	logLinks      map[string]logLink
}

// Start listens on loopback. The caller must call Close.
func Start(opts Options) (*Hub, error) {
	app, err := defaultApp(opts)
	if err != nil {
		return nil, err
	}
	h := &Hub{
		opts:          opts,
		names:         map[string]*Repo{},
		tokens:        map[string]*grant{},
		tokenLifetime: time.Hour,
		deletedUsers:  map[string]bool{},
		manifests:     map[string]registration{},
		logLinks:      map[string]logLink{},
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	h.app.Store(app)
	h.lastID.Store(1 << 32) // GitHub's identifiers have outgrown 32 bits.
	h.SetPageSize(maxPageSize)
	h.SetRateLimit(5000, time.Hour)
	h.SetContentLimit(500, time.Hour)
	h.hooks.queue = make(chan *Delivery, maxDeliveries)
	h.server = &http.Server{Handler: h.intercept(h.router()), ReadHeaderTimeout: time.Minute}
	if err := h.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the GitHub stand-in: %w", err), h.Close())
	}
	h.workers.Go(h.deliverAll)
	return h, nil
}

func (h *Hub) open() (err error) {
	if h.opts.Dir == "" {
		h.dir, err = os.MkdirTemp("", "fakehub-")
	} else {
		h.dir, err = filepath.Abs(h.opts.Dir)
	}
	if err != nil {
		return err
	}
	for _, url := range []*string{&h.url, &h.blobURL} {
		listener, err := new(net.ListenConfig).Listen(h.ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		*url = "http://" + listener.Addr().String()
		h.workers.Go(func() { _ = h.server.Serve(listener) }) // Serve only ends at Close.
	}
	return nil
}

// Close ends every request and delivery in flight and waits for them. It may be called more than once.
func (h *Hub) Close() error {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	err := h.server.Close()
	h.workers.Wait()
	if h.opts.Dir == "" {
		err = errors.Join(err, os.RemoveAll(h.dir))
	}
	return err
}

// URL is the address of the web pages and of git.
func (h *Hub) URL() string { return h.url }

// APIURL is the root of the REST API, with no trailing slash.
func (h *Hub) APIURL() string { return h.url + h.apiPrefix() }

func (h *Hub) apiPrefix() string {
	if h.opts.Enterprise {
		return "/api/v3"
	}
	return ""
}

// Advance moves the clock that dates issues, comments and the like; a negative d backdates them. Tokens and rate
// limits keep real time.
func (h *Hub) Advance(d time.Duration) { h.skew.Add(int64(d)) }

func (h *Hub) now() time.Time {
	return time.Now().Add(time.Duration(h.skew.Load())).UTC().Truncate(time.Second)
}

func (h *Hub) nextID() int64 { return h.lastID.Add(1) }
