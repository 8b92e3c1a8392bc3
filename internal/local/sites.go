package local

import (
	"os"
	"slices"
	"strings"

	"ralph/internal/proc"
	"ralph/internal/proc/environ"
	"ralph/internal/proc/sandbox"
	"ralph/internal/text/redact"
)

// Sites says where a local run's commands run.
type Sites struct {
	// Env is the user's environment, less its secrets.
	Env      []string
	Redactor *redact.Redactor
	// Sandbox, if set, confines commands and replaces their environment.
	Sandbox *sandbox.Profile
}

// Plain returns an unconfined site in dir, and creates its temporary directory.
func (s Sites) Plain(dir, temp string) (proc.Site, error) {
	env := environ.WithoutFunc(s.Env, func(name string) bool { return name == "PWD" || slices.Contains(locators, name) })
	return proc.Site{Dir: dir, Temp: temp, Env: append(env, "PWD="+dir), Redactor: s.Redactor}, os.MkdirAll(temp, 0o700)
}

// isolated returns the sites of checkouts outside the work tree.
func (s Sites) isolated(clean bool) func(sandbox.Layout) (proc.Site, error) {
	return func(l sandbox.Layout) (proc.Site, error) {
		if s.Sandbox != nil {
			policy, env, err := s.Sandbox.Prepare(l)
			return proc.Site{Dir: l.Checkout, Temp: l.Temp, Env: env, Sandbox: policy, Redactor: s.Redactor}, err
		}
		site, err := s.Plain(l.Checkout, l.Temp)
		if clean {
			// The user's caches stay in use, so tools are told not to answer from them.
			site.Env = environ.With(site.Env,
				"GOFLAGS="+strings.TrimSpace(environ.Get(s.Env, "GOFLAGS")+" -count=1"), "TURBO_FORCE=true", "NX_SKIP_NX_CACHE=true")
		}
		return site, err
	}
}
