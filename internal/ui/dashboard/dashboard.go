// Package dashboard serves the dashboard, its JSON API and the metrics to whoever has the admin token.
// Every address that it writes is relative, so it also works under a path behind a proxy.
package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/mux"
	"github.com/redis/go-redis/v9"
	"github.com/sirupsen/logrus"

	"ralph/internal/server/spend"
	"ralph/internal/trigger"
	"ralph/internal/ui/metrics"
	"ralph/internal/ui/runview"
)

const (
	requestTimeout = 5 * time.Second
	maxForm        = 64 << 10
	contentPolicy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Config is what the dashboard needs. Only PublicURL, Disk and Ledger may be left out.
type Config struct {
	Token     string
	PublicURL string
	Redis     redis.UniversalClient
	Enqueue   func(context.Context, trigger.Event) error
	Depths    func(context.Context) (metrics.Depths, error)
	// Disk is set when Redis is embedded.
	Disk    *runview.Disk
	Ledger  Ledger
	Metrics http.Handler
	Log     logrus.FieldLogger
	Version string
}

// Ledger is what the dashboard reads of a spend.Ledger.
type Ledger interface {
	Days(ctx context.Context, n int) ([]spend.Day, error)
	Doubts(ctx context.Context, date time.Time) (map[spend.Item]spend.Doubt, error)
}

// Dashboard is the handler of every path that needs the admin token.
type Dashboard struct {
	cfg     Config
	board   runview.Reader
	guard   *guard
	origins *http.CrossOriginProtection
	router  *mux.Router
	spend   spendCache
}

// New returns a dashboard.
func New(cfg Config) *Dashboard {
	d := &Dashboard{
		cfg: cfg, board: runview.Reader{Redis: cfg.Redis, Disk: cfg.Disk}, guard: newGuard(cfg.Token, cfg.Redis),
		origins: http.NewCrossOriginProtection(), router: mux.NewRouter(),
	}
	if public, err := url.Parse(cfg.PublicURL); err == nil && public.Host != "" {
		// A proxy may send another Host than the one that the browser saw.
		_ = d.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host) // a scheme and a host are always an origin
	}
	const run, order = "/runs/{id:[0-9]+-[0-9]+}", "/{order:stop|retry|accept|skip|approve|plan|update}"
	get := func(path string, h http.Handler) { d.router.Handle(path, h).Methods(http.MethodGet, http.MethodHead) }
	post := func(path string, h http.Handler) { d.router.Handle(path, h).Methods(http.MethodPost) }
	get("/static/{name}", http.HandlerFunc(serveStatic))
	get("/signin", d.open(d.redeemLink))
	post("/signin", d.open(d.signIn))
	post("/signout", d.closed(d.signOut))
	get("/", d.closed(d.runsPage))
	get(run, d.closed(d.runPage))
	get(run+"/story", d.closed(d.storyPage))
	get("/spend", d.closed(d.spendPage))
	post(run+order, d.closed(d.pressButton))
	get("/api/runs", d.closed(d.listRuns))
	get("/api"+run, d.closed(d.getRun))
	get("/api"+run+"/story", d.closed(d.getStory))
	get("/api/spend", d.closed(d.getSpend))
	post("/api"+run+order, d.closed(d.postOrder))
	get("/metrics", d.closed(func(w http.ResponseWriter, r *http.Request, _ visitor) error {
		cfg.Metrics.ServeHTTP(w, r)
		return nil
	}))
	d.router.NotFoundHandler = d.closed(refuse(http.StatusNotFound, "There is no such page."))
	d.router.MethodNotAllowedHandler = d.closed(refuse(http.StatusMethodNotAllowed, "This address does not take that method."))
	return d
}

// MetricsOnly returns the handler of a process that has no dashboard.
func MetricsOnly(cfg Config) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/metrics", New(cfg))
	return mux
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	if d.origins.Check(r) != nil {
		d.fail(w, r, visitor{}, refusal{http.StatusForbidden, "The request came from another site."})
		return
	}
	d.router.ServeHTTP(w, r)
}

// handler answers a request, or returns why it did not.
type handler func(http.ResponseWriter, *http.Request, visitor) error

// refusal is an error whose message is for the visitor.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refuse(status int, message string) handler {
	return func(http.ResponseWriter, *http.Request, visitor) error { return refusal{status, message} }
}

func (d *Dashboard) open(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := h(w, r, visitor{}); err != nil {
			d.fail(w, r, visitor{}, err)
		}
	})
}

func (d *Dashboard) closed(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v, err := d.guard.admit(r)
		if err == nil {
			err = h(w, r, v)
		}
		if err != nil {
			d.fail(w, r, v, err)
		}
	})
}

// fail answers a program with JSON and a person with a page.
func (d *Dashboard) fail(w http.ResponseWriter, r *http.Request, v visitor, err error) {
	var why refusal
	switch {
	case errors.As(err, &why):
	case errors.Is(err, runview.ErrUnknown):
		why = refusal{http.StatusNotFound, "This run is not on the dashboard, which keeps a run for 30 days after its last change. " +
			"Its status comment and record are still on GitHub."}
	case errors.Is(err, runview.ErrUnknownStory):
		why = refusal{http.StatusNotFound, "The run has no story with that id."}
	default:
		if !errors.Is(err, context.Canceled) {
			d.cfg.Log.WithError(err).Warn("the dashboard could not answer")
		}
		why = refusal{http.StatusServiceUnavailable, "Redis did not answer. Try again in a moment."}
	}
	switch why.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="ralph"`)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "60")
	}
	switch path := r.URL.Path; {
	case path == "/metrics" || strings.HasPrefix(path, "/api/"):
		writeJSON(w, why.status, apiError{why.message})
	case why.status == http.StatusUnauthorized || why.status == http.StatusTooManyRequests:
		d.askToSignIn(w, r, why)
	default:
		d.render(w, why.status, "error", errorView{frame: d.frame(r, v, http.StatusText(why.status)), Message: why.message})
	}
}

// root returns the way from the request's address to the dashboard's front page.
func root(r *http.Request) string {
	if depth := strings.Count(r.URL.EscapedPath(), "/"); depth > 1 {
		return strings.Repeat("../", depth-1)
	}
	return "./"
}

// redirect leaves the address relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, r *http.Request, to string) {
	w.Header().Set("Location", root(r)+to)
	w.WriteHeader(http.StatusSeeOther)
}
