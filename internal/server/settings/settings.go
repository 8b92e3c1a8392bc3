// Package settings reads the server's environment variables.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"ralph/internal/agent"
	"ralph/internal/config"
	"ralph/internal/git/submodule"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
	"ralph/internal/proc/sandbox"
)

// Server is everything that `ralph serve` can be told.
type Server struct {
	Credentials
	// Environ is the environment that the settings came from.
	Environ  []string
	RedisURL string
	DataDir  string
	// ConfigDir is where `ralph setup` saves the credentials.
	ConfigDir     string
	AllowedOwners []string
	Web           Web
	Worker        Worker
	Sandbox       Sandbox
	LogJSON       bool
	LogLevel      logrus.Level
}

// Web is the settings of the HTTP server.
type Web struct {
	Listen     string
	AdminToken string
	PublicURL  string
}

// Worker is the settings of whatever drives runs.
type Worker struct {
	Concurrency, RepoConcurrency int
	PollInterval, DrainGrace     time.Duration
	RecordPrefix                 string
	// NotifyURL is a secret, since whoever has it can post there.
	NotifyURL      string
	DailyBudgetUSD float64
	Prices         agent.Prices
	// CacheLimit is how many bytes caches, mirrors and tools may take.
	CacheLimit      int64
	WritesPerMinute int
	SubmoduleAccess submodule.Access
	// InstallTools lets the worker install the tools that a repository names.
	InstallTools bool
	Defaults     config.Defaults
}

// Sandbox is what a repository's commands can reach.
type Sandbox struct {
	Enabled bool
	Read    []string
	Grants  sandbox.Grants
	Network Network
	Limits  proc.Limits
}

// Load reads the settings from environ and, where that has no credentials, from what `ralph setup` saved.
// Its error names every variable that is wrong. Missing credentials are left for Credentials.Check to report.
func Load(environ []string) (Server, error) {
	e := &reader{environ: environ}
	s := Server{
		Environ:       environ,
		RedisURL:      e.text("RALPH_REDIS_URL"),
		DataDir:       cmp.Or(e.text("RALPH_DATA_DIR"), e.userDir("XDG_CACHE_HOME", ".cache", "Caches")),
		ConfigDir:     e.userDir("XDG_CONFIG_HOME", ".config", "Application Support"),
		AllowedOwners: strings.FieldsFunc(e.text("RALPH_ALLOWED_OWNERS"), func(r rune) bool { return r == ',' || r == ' ' }),
		Web:           Web{Listen: e.address("RALPH_LISTEN"), AdminToken: e.text("RALPH_ADMIN_TOKEN"), PublicURL: e.url("RALPH_PUBLIC_URL")},
		Worker:        e.worker(),
		Sandbox: Sandbox{
			Enabled: e.choice("RALPH_SANDBOX", "on", "off") == "on",
			Read:    filepath.SplitList(e.text("RALPH_SANDBOX_READ")),
			Grants:  parse(e, "RALPH_GRANT_ENV", sandbox.ParseGrants),
		},
		LogJSON: e.choice("RALPH_LOG_FORMAT", "text", "json") == "json",
	}
	s.LogLevel, _ = logrus.ParseLevel(e.choice("RALPH_LOG_LEVEL", "info", "debug", "warn", "error"))
	s.Credentials = e.credentials(s.ConfigDir)
	s.Sandbox.Network, s.Sandbox.Limits = e.network(s.SavedNetwork, s.Sandbox.Enabled), e.limits()
	if slices.ContainsFunc(s.Sandbox.Read, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		e.fail("RALPH_SANDBOX_READ", "must be absolute paths, separated by colons")
	}
	if s.DataDir == "" {
		e.fail("RALPH_DATA_DIR", "is needed where there is no HOME")
	}
	return s, errors.Join(e.problems...)
}

// Secrets returns Ralph's own secrets. Those of a grant are not among them.
func (s Server) Secrets() []string {
	return slices.Concat(
		[]string{s.PrivateKey, s.WebhookSecret, s.Web.AdminToken, s.Worker.NotifyURL},
		agent.Secrets(s.Environ),
	)
}

var refPrefix = regexp.MustCompile(`^refs/([\w-]+(\.[\w-]+)*/)+[\w-]*$`)

func (e *reader) worker() Worker {
	w := Worker{
		Concurrency:     e.count("RALPH_CONCURRENCY", 4, 1),
		PollInterval:    e.duration("RALPH_POLL_INTERVAL", time.Minute, 100*time.Millisecond),
		DrainGrace:      e.duration("RALPH_DRAIN_GRACE", 10*time.Second, 0),
		RecordPrefix:    cmp.Or(e.text("RALPH_RECORD_PREFIX"), "refs/ralph/"),
		NotifyURL:       e.secretURL("RALPH_NOTIFY_URL"),
		DailyBudgetUSD:  e.dollars("RALPH_DAILY_BUDGET_USD"),
		Prices:          parse(e, "RALPH_PRICES", agent.ParsePrices),
		CacheLimit:      e.gibibytes("RALPH_CACHE_LIMIT_GB", "20"),
		WritesPerMinute: e.count("RALPH_GITHUB_WRITES_PER_MINUTE", 80, 1),
		SubmoduleAccess: parse(e, "RALPH_SUBMODULE_REPOS", submodule.ParseAccess),
		Defaults:        parse(e, "RALPH_DEFAULTS_FILE", config.ReadDefaults),
		InstallTools:    e.choice("RALPH_TOOLS", "on", "off") == "on",
	}
	// One slot stays free for other repositories.
	w.RepoConcurrency = e.count("RALPH_REPO_CONCURRENCY", max(2, w.Concurrency-1), 0)
	if !refPrefix.MatchString(w.RecordPrefix) {
		e.fail("RALPH_RECORD_PREFIX", "must look like refs/ralph/ or refs/heads/ralph-records/")
	}
	return w
}

// reader collects the problems of all variables, so that an operator corrects them in one go.
type reader struct {
	environ  []string
	problems []error
}

func (e *reader) fail(name, problem string) {
	e.problems = append(e.problems, fmt.Errorf("%s %s", name, problem))
}

func (e *reader) text(name string) string { return strings.TrimSpace(environ.Get(e.environ, name)) }

func parse[T any](e *reader, name string, parser func(string) (T, error)) T {
	value, err := parser(e.text(name))
	if err != nil {
		e.fail(name, "cannot be read: "+err.Error())
	}
	return value
}

// choice returns one of the choices; the first when the variable is not set.
func (e *reader) choice(name string, choices ...string) string {
	value := cmp.Or(strings.ToLower(e.text(name)), choices[0])
	if !slices.Contains(choices, value) {
		e.fail(name, fmt.Sprintf("is %q; use one of: %s", value, strings.Join(choices, ", ")))
		return choices[0]
	}
	return value
}

func (e *reader) count(name string, fallback, least int) int {
	n, err := strconv.Atoi(cmp.Or(e.text(name), strconv.Itoa(fallback)))
	if err != nil || n < least {
		e.fail(name, fmt.Sprintf("is %q; use a whole number of at least %d", e.text(name), least))
	}
	return n
}

func (e *reader) dollars(name string) float64 {
	usd, err := strconv.ParseFloat(cmp.Or(strings.TrimPrefix(e.text(name), "$"), "0"), 64)
	if err != nil || usd < 0 || math.IsNaN(usd) {
		e.fail(name, fmt.Sprintf("is %q; use a number of dollars, such as 200 or 12.50", e.text(name)))
	}
	return usd
}

// gibibytes reads a number of GiB, which may be a fraction, and returns it in bytes.
func (e *reader) gibibytes(name, fallback string) int64 {
	size, err := strconv.ParseFloat(cmp.Or(e.text(name), fallback), 64)
	if err != nil || size < 0 || math.IsNaN(size) {
		e.fail(name, fmt.Sprintf("is %q; use a number of GiB, such as 20 or 0.5", e.text(name)))
		return 0
	}
	return int64(min(size, math.MaxInt32) * (1 << 30))
}

// duration reads a Go duration, or a number of seconds.
func (e *reader) duration(name string, fallback, least time.Duration) time.Duration {
	value := cmp.Or(e.text(name), fallback.String())
	d, err := time.ParseDuration(value)
	if err != nil {
		d, err = time.ParseDuration(value + "s")
	}
	if err != nil || d < least {
		e.fail(name, fmt.Sprintf("is %q; use a time such as 60s or 5m, of at least %s", value, least))
	}
	return d
}

func (e *reader) address(name string) string {
	value := cmp.Or(e.text(name), "127.0.0.1:3000")
	if _, _, err := net.SplitHostPort(value); err != nil {
		e.fail(name, fmt.Sprintf("is %q; use HOST:PORT, such as 127.0.0.1:3000, or :3000 for every interface", value))
	}
	return value
}

// secretURL does not repeat the value in its error.
func (e *reader) secretURL(name string) string {
	text := e.text(name)
	if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
		e.fail(name, "is not a web address; give one that starts with https://")
	}
	return text
}

func (e *reader) url(name string) string {
	value := strings.TrimRight(e.text(name), "/")
	if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		e.fail(name, "must be a URL that starts with https:// or http://")
	}
	return value
}

// userDir returns Ralph's directory in one of the user's standard places, or "" when there is no HOME.
func (e *reader) userDir(variable, onUnix, onMac string) string {
	if dir := e.text(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "ralph")
	}
	home := e.text("HOME")
	if home == "" {
		return ""
	}
	if _, err := os.Stat(filepath.Join(home, "Library", onMac)); err == nil {
		return filepath.Join(home, "Library", onMac, "ralph")
	}
	return filepath.Join(home, onUnix, "ralph")
}
