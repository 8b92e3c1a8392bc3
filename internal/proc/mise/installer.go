package mise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
	"ralph/internal/proc/sandbox"
)

const (
	// maxTools is how many tools one repository may have installed by one call.
	maxTools = 64
	// toolTimeout bounds the work on one tool, and lockTimeout the wait for another caller's.
	toolTimeout = 15 * time.Minute
	lockTimeout = 2 * toolTimeout
	lockRetry   = 100 * time.Millisecond
)

// Installer is a Provider that installs what a site's PATH lacks. Several goroutines and processes may share its Dir.
type Installer struct {
	// Dir is an absolute path. It holds the tools of one repository, and no command of that repository may write there.
	Dir string
	// Site makes the site at which mise runs.
	Site func(sandbox.Layout) (proc.Site, error)
}

// Provide returns a copy of site that has the tools first on its PATH, and can read them but not change them.
func (in Installer) Provide(ctx context.Context, site proc.Site, tools []config.Tool) (proc.Site, []Missing, error) {
	requests, missing := plan(tools)
	provided := site
	for _, r := range requests {
		var lack *Missing
		var err error
		if provided, lack, err = in.provide(ctx, provided, r); err != nil {
			return site, nil, fmt.Errorf("providing %s: %w", r.name, err)
		}
		if lack != nil {
			missing = append(missing, *lack)
		}
	}
	return provided, missing, nil
}

// plan returns the requests in the order in which to provide them: each after the tool that it needs, which is added
// if the repository does not name it. Of two requests for one tool, the first counts.
func plan(tools []config.Tool) (requests []request, missing []Missing) {
	var named []request
	for _, tool := range tools {
		r, err := newRequest(tool)
		if err == nil && len(named) == maxTools {
			err = fmt.Errorf("the repository names more than %d tools", maxTools)
		}
		if err != nil {
			missing = append(missing, refused(tool, err))
			continue
		}
		named = append(named, r)
	}
	index := func(list []request, name string) int {
		return slices.IndexFunc(list, func(r request) bool { return r.name == name })
	}
	add := func(r request) {
		if index(requests, r.name) < 0 {
			requests = append(requests, r)
		}
	}
	for _, r := range named {
		if i := index(named, r.needs); i >= 0 {
			add(named[i])
		} else if r.needs != "" {
			add(anyVersion(r.needs))
		}
		add(r)
	}
	return requests, missing
}

func (in Installer) provide(ctx context.Context, site proc.Site, r request) (proc.Site, *Missing, error) {
	site.Env = environ.With(site.Env, r.env...)
	// In the checkout, the repository's files could make a program answer for another version than its own.
	outside := site
	outside.Dir = site.Temp
	has := r.find(ctx, outside)
	if has.suits || ctx.Err() != nil {
		return site, nil, ctx.Err()
	}
	o, err := in.outcome(ctx, site, r)
	if err != nil {
		return site, nil, err
	}
	if o.Failure != "" {
		lack := r.missing(fmt.Sprintf("%s, and %s", has, o.Failure), "install it on the worker, or name another version under `tools` in ralph.json")
		return site, &lack, nil
	}
	site = o.addTo(site, r)
	if site.Sandbox != nil {
		policy := *site.Sandbox
		policy.Read = append(slices.Clip(policy.Read), in.installs())
		site.Sandbox = &policy
	}
	if o.Substitute {
		lack := r.missing(o.Version+" is used, as the nearest that could be installed", "if that matters, install the version on the worker")
		return site, &lack, nil
	}
	return site, nil, nil
}

// state is all that mise keeps, and installs the part of it that the repository's commands can read.
func (in Installer) state() string    { return filepath.Join(in.Dir, "mise") }
func (in Installer) installs() string { return filepath.Join(in.state(), "installs") }

// outcome returns what came of an earlier attempt to install the tool, or makes one.
func (in Installer) outcome(ctx context.Context, site proc.Site, r request) (outcome, error) {
	path := in.outcomePath(site, r)
	if o := readOutcome(path); o.current() {
		return o, nil
	}
	unlock, err := in.lock(ctx)
	if err != nil {
		return outcome{}, err
	}
	defer unlock()
	last := readOutcome(path)
	if last.current() {
		return last, nil
	}
	o, err := in.install(ctx, site, r)
	if err != nil {
		return outcome{}, err
	}
	if o.Failure != "" && last.installed() {
		// A registry that is away does not take a tool from the repository.
		o = last
	}
	o.At = time.Now()
	return o, o.save(path)
}

func (in Installer) lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(in.installs(), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(filepath.Join(in.Dir, "install.lock"))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, errors.Join(fmt.Errorf("waiting for another installation: %w", err), lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

// install runs mise. The caller holds the lock.
func (in Installer) install(ctx context.Context, site proc.Site, r request) (outcome, error) {
	c, err := in.newClient(ctx, site)
	if err != nil {
		return outcome{}, err
	}
	defer c.close()
	if c.program == "" {
		return outcome{Failure: "the worker has no mise to install it with"}, nil
	}
	limited, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	o, err := c.installBest(limited, r)
	if err != nil {
		o = outcome{Failure: "mise could not install it (" + err.Error() + ")"}
	}
	return o, ctx.Err()
}
