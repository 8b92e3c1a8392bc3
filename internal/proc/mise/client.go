package mise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/git/checkout"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
	"ralph/internal/proc/sandbox"
)

const (
	// Program is mise's name on PATH.
	Program = "mise"

	maxListing   = 1 << 20
	maxComplaint = 200
)

// client runs mise at a site that shares no writable directory with a checkout, not even a cache, so that a session
// cannot change what is installed later.
type client struct {
	// program is empty if the worker has no mise.
	program  string
	site     proc.Site
	scratch  string
	installs string
}

// newClient returns a client that can run the tools which target has been given so far.
func (in Installer) newClient(ctx context.Context, target proc.Site) (*client, error) {
	c := &client{scratch: filepath.Join(in.Dir, "scratch"), installs: in.installs()}
	layout := sandbox.Layout{
		Checkout: filepath.Join(c.scratch, "empty"), Home: filepath.Join(c.scratch, "home"),
		Temp: filepath.Join(c.scratch, "tmp"), Cache: filepath.Join(c.scratch, "cache"), Write: []string{in.state()},
	}
	// A worker that was killed has left its own.
	if err := errors.Join(checkout.Remove(c.scratch), os.MkdirAll(layout.Checkout, 0o700)); err != nil {
		return nil, err
	}
	site, err := in.Site(layout)
	if err != nil {
		return nil, err
	}
	c.program, _ = site.LookPath(Program)
	installed := slices.DeleteFunc(filepath.SplitList(environ.Get(target.Env, "PATH")), func(dir string) bool { return !c.holds(dir) })
	site.Env = environ.With(site.Env,
		"PATH="+strings.Join(append(installed, environ.Get(site.Env, "PATH")), string(filepath.ListSeparator)),
		"MISE_DATA_DIR="+in.state(),
		// The cache is kept, since that is where mise marks an installation that it has not finished.
		"MISE_CACHE_DIR="+filepath.Join(in.state(), "cache"),
		"MISE_NO_CONFIG=1", "MISE_CEILING_PATHS="+c.scratch, "MISE_DISABLE_BACKENDS=asdf,vfox",
		"MISE_EXPERIMENTAL=1", "MISE_USE_VERSIONS_HOST=0", "MISE_FETCH_REMOTE_VERSIONS_CACHE=0s", "MISE_YES=1", "MISE_QUIET=1",
		// A Go program may need a newer Go than the repository does.
		"GOTOOLCHAIN=auto", "GOROOT=", "GOFLAGS=", "GOPROXY="+withoutDirect(environ.Get(site.Env, "GOPROXY")),
	)
	if c.site = site; site.Network == nil {
		return c, nil
	}
	mounts := sandbox.Mounts{Tmp: filepath.Join(c.scratch, "system-tmp")}
	if err := os.Mkdir(mounts.Tmp, 0o700); err != nil {
		return nil, err
	}
	c.site, err = site.Allow(releaseHosts...).Isolate(ctx, mounts)
	return c, err
}

// releaseHosts serve the tools that no registry has. Only mise may reach them, and it cannot read a checkout.
var releaseHosts = []string{"github.com", "api.github.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com"}

// close removes the scratch directory. If that fails, the next client tries again.
func (c *client) close() {
	c.site.Close()
	_ = checkout.Remove(c.scratch)
}

func (c *client) holds(path string) bool {
	return strings.HasPrefix(filepath.Clean(path), c.installs+string(filepath.Separator))
}

// withoutDirect returns a GOPROXY with which Go clones no repository.
func withoutDirect(proxies string) string {
	list := strings.FieldsFunc(cmp.Or(proxies, "https://proxy.golang.org"), func(r rune) bool { return r == ',' || r == '|' })
	return cmp.Or(strings.Join(slices.DeleteFunc(list, func(proxy string) bool { return proxy == "direct" }), ","), "off")
}

// run returns the lines that a command prints. Its error is one short line.
func (c *client) run(ctx context.Context, argv ...string) ([]string, error) {
	stdout, stderr := proc.NewCapture(0, maxListing), proc.NewCapture(4<<10, 4<<10)
	result, err := c.site.Run(ctx, proc.Command{Argv: argv, Stdout: stdout, Stderr: stderr})
	if err != nil {
		return nil, err
	}
	if result.ExitCode != 0 {
		return nil, errors.New(cmp.Or(complaint(stderr.String()), fmt.Sprintf("exit code %d", result.ExitCode)))
	}
	return strings.FieldsFunc(stdout.String(), func(r rune) bool { return r == '\n' }), nil
}

var miseChatter = regexp.MustCompile(`(?m)^mise ERROR (?:Run with --verbose|Version:).*$|^mise (?:ERROR|WARN) `)

// complaint returns the start of what a failed command said.
func complaint(stderr string) string {
	return fmt.Sprintf("%.*s", maxComplaint, strings.Join(strings.Fields(miseChatter.ReplaceAllString(stderr, "")), " "))
}

// sources returns where a tool that is not in the catalog can come from: first the registries that a mirror serves,
// then its makers' releases.
func (c *client) sources(ctx context.Context, name string) []source {
	lines, _ := c.run(ctx, c.program, "registry", name) // fails for a name that mise does not know
	listed := strings.Fields(strings.Join(lines, " "))
	mirrored := slices.DeleteFunc(slices.Clone(listed), func(s string) bool { return !packageName.MatchString(s) && !strings.HasPrefix(s, "conda:") })
	if !slices.Contains(mirrored, "conda:"+name) {
		mirrored = append(mirrored, "conda:"+name)
	}
	released := slices.DeleteFunc(listed, func(s string) bool { return !strings.HasPrefix(s, "core:") && !strings.HasPrefix(s, "aqua:") })
	return from(slices.Concat(mirrored, released)...)
}

// list returns the numbered versions that a source serves.
func (c *client) list(ctx context.Context, s source) ([]release, error) {
	lines, err := c.run(ctx, c.program, "ls-remote", s.name)
	var served []release
	limit := parseWant(s.versions)
	for _, text := range lines {
		if v := parseVersion(text); v != nil && (limit.any() || limit.accepts(v)) {
			served = append(served, release{s, text, v})
		}
	}
	return served, err
}

// install installs one release, and checks that it runs.
func (c *client) install(ctx context.Context, r request, rel release) (outcome, error) {
	spec := rel.source.name + "@" + rel.text
	if _, err := c.run(ctx, c.program, "install", spec); err != nil {
		return outcome{}, err
	}
	prefix, whereErr := c.run(ctx, c.program, "where", spec)
	bins, binsErr := c.run(ctx, c.program, "bin-paths", spec)
	if err := cmp.Or(whereErr, binsErr); err != nil {
		return outcome{}, err
	}
	if len(prefix) != 1 || len(bins) == 0 || slices.ContainsFunc(slices.Concat(prefix, bins), func(dir string) bool { return !c.holds(dir) }) {
		return outcome{}, fmt.Errorf("%s has no programs", spec)
	}
	o := outcome{Version: rel.text, Prefix: prefix[0], Bins: bins}
	if r.finish != "" {
		if _, err := c.run(ctx, append(proc.Shell(r.finish), "sh", o.Prefix, bins[0])...); err != nil {
			return outcome{}, err
		}
	}
	// Only for a tool of the catalog is it known which program to ask, and how.
	if _, known := catalog[r.name]; known {
		site := o.addTo(c.site, r)
		program := r.lookPath(site)
		runs := c.holds(program)
		if runs {
			_, runs = r.askVersion(ctx, site, program)
		}
		if !runs {
			return outcome{}, fmt.Errorf("%s does not run on this worker", spec)
		}
	}
	return o, nil
}
