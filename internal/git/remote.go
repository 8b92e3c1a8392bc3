package git

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Remote is a repository on a server. The token travels in git's environment, never in a URL, argument or file.
type Remote struct {
	URL   string
	Token string
	// IPs, if set, are the only addresses that git connects to, and it then follows no redirect.
	IPs []netip.Addr
}

func (m Remote) env() []string {
	u, err := url.Parse(m.URL)
	if err != nil {
		return m.settings("").Env()
	}
	settings := m.settings(u.Scheme + "://" + u.Host + "/")
	if len(m.IPs) > 0 {
		settings = append(settings, [2]string{"http.followRedirects", "false"})
		if _, err := netip.ParseAddr(u.Hostname()); err != nil {
			settings = append(settings, [2]string{"http.curloptResolve", resolveTo(u, m.IPs)})
		}
	}
	return settings.Env()
}

// settings send the token to the URLs that start with scope.
func (m Remote) settings(scope string) Config {
	settings := Config{{"http.lowSpeedLimit", "1"}, {"http.lowSpeedTime", "45"}, {"credential.helper", ""}}
	if m.Token != "" && strings.HasPrefix(scope, "http") {
		settings = append(settings, [2]string{"http." + scope + ".extraHeader", "Authorization: Basic " + m.basic()})
	}
	return settings
}

func (m Remote) basic() string {
	return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + m.Token))
}

// resolveTo returns the entry that makes curl take a URL's host for those addresses.
func resolveTo(u *url.URL, ips []netip.Addr) string {
	listed := make([]string, len(ips))
	for i, ip := range ips {
		if listed[i] = ip.Unmap().String(); ip.Unmap().Is6() {
			listed[i] = "[" + listed[i] + "]"
		}
	}
	return u.Hostname() + ":" + cmp.Or(u.Port(), "443") + ":" + strings.Join(listed, ",")
}

// RunLFS runs git-lfs with `origin` standing for an LFS endpoint. The token goes to the endpoint alone, and not to the
// storage that it names, even on the same host.
func (r *Repo) RunLFS(ctx context.Context, endpoint Remote, args ...string) error {
	settings := append(endpoint.settings(endpoint.URL), Config{
		{"remote.origin.url", endpoint.URL}, {"lfs.url", endpoint.URL}, {"lfs.pushurl", endpoint.URL}, {"lfs.transfer.maxretries", "2"},
	}...)
	_, err := r.Run(ctx, Call{Args: append([]string{"lfs"}, args...), Env: settings.Env()})
	// git-lfs reports some failures along with its environment, in a log or else on standard error.
	if failed, ok := errors.AsType[*Error](err); ok {
		failed.Stderr = strings.ReplaceAll(failed.Stderr, endpoint.basic(), "[REDACTED]")
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(r.dir, "lfs", "logs")))
}

// Unauthorised reports whether the server refused git's token.
func Unauthorised(err error) bool {
	var failed *Error
	if !errors.As(err, &failed) {
		return false
	}
	for _, sign := range []string{"Authentication failed", "could not read Username", "error: 401", "error: 403", "HTTP 401", "Git credentials for"} {
		if strings.Contains(failed.Stderr, sign) {
			return true
		}
	}
	return false
}

// These stand for every tag and every branch among the refs that Fetch is given.
const (
	AllTags     = "refs/tags/*"
	AllBranches = "refs/heads/*"
)

// Fetch copies the named refs under their own names, and returns where each points; "" if the server has no such ref.
func (r *Repo) Fetch(ctx context.Context, remote Remote, refs ...string) ([]string, error) {
	// A pattern may match nothing, where a plain name would fail the fetch. Putting the star before the last
	// character keeps issue 1's record from matching those of 10 to 19.
	specs := make([]string, len(refs))
	for i, ref := range refs {
		pattern := ref[:len(ref)-1] + "*" + ref[len(ref)-1:]
		if ref == AllTags || ref == AllBranches {
			pattern = ref
		}
		specs[i] = "+" + pattern + ":" + pattern
	}
	if err := r.fetch(ctx, remote, specs...); err != nil {
		return nil, err
	}
	ids := make([]string, len(refs))
	for i, ref := range refs {
		var err error
		if ids[i], err = r.Resolve(ref); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// Lookup returns where a ref points on the server, or "".
func (r *Repo) Lookup(ctx context.Context, remote Remote, ref string) (string, error) {
	out, err := r.Run(ctx, Call{Args: []string{"ls-remote", "--", remote.URL, ref}, Env: remote.env()})
	for line := range strings.Lines(string(out.Stdout)) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), "\t"); name == ref {
			return id, err
		}
	}
	return "", err
}

// FetchCommit copies a commit that no ref may point to yet.
func (r *Repo) FetchCommit(ctx context.Context, remote Remote, id string) error {
	return r.fetch(ctx, remote, id)
}

// FetchTip copies a ref's commit without its history, and returns its id.
func (r *Repo) FetchTip(ctx context.Context, remote Remote, ref string) (string, error) {
	args := []string{"fetch", "-q", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", remote.URL, "+" + ref + ":" + ref}
	if _, err := r.Run(ctx, Call{Args: args, Env: remote.env()}); err != nil {
		return "", err
	}
	return r.Resolve(ref)
}

func (r *Repo) fetch(ctx context.Context, remote Remote, specs ...string) error {
	args := []string{"fetch", "-q", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--", remote.URL}
	_, err := r.Run(ctx, Call{Args: append(args, specs...), Env: remote.env()})
	return err
}

// Update moves a ref on the server from Old ("" if it must not exist yet) to New, which descends from Old.
// An empty New deletes it.
type Update struct{ Ref, Old, New string }

// ErrStale means that a ref was not where an Update expected it.
var ErrStale = errors.New("a ref has moved on the server")

// RejectedError is a push that the server would not take.
type RejectedError struct {
	// Refs are those refused for their own sake; Reason is the server's words.
	Refs   []string
	Reason string
}

func (e *RejectedError) Error() string { return "the server refused the push: " + e.Reason }

// Push makes all the updates or none.
func (r *Repo) Push(ctx context.Context, remote Remote, updates ...Update) error {
	args := []string{"push", "--atomic", "--porcelain", "--no-verify"}
	var specs []string
	for _, u := range updates {
		// The lease makes the push a compare-and-swap, so that a ref that was rewound or deleted stays so.
		args = append(args, "--force-with-lease="+u.Ref+":"+u.Old)
		specs = append(specs, u.New+":"+u.Ref)
	}
	out, err := r.Run(ctx, Call{Args: append(append(args, "--", remote.URL), specs...), Env: remote.env()})
	if err == nil {
		return nil
	}
	rejected := &RejectedError{}
	for line := range strings.Lines(string(out.Stdout)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		if len(fields) != 3 || fields[0] != "!" || strings.Contains(fields[2], "atomic") {
			continue
		}
		if strings.HasPrefix(fields[2], "[rejected]") {
			return ErrStale
		}
		if strings.HasPrefix(fields[2], "[remote rejected]") {
			_, ref, _ := strings.Cut(fields[1], ":")
			rejected.Refs = append(rejected.Refs, ref)
			rejected.Reason += ref + " " + fields[2] + "\n"
		}
	}
	if len(rejected.Refs) == 0 {
		return err
	}
	for line := range strings.Lines(out.Stderr) {
		if text, ok := strings.CutPrefix(line, "remote: "); ok {
			rejected.Reason += strings.TrimSpace(text) + "\n"
		}
	}
	rejected.Reason = strings.TrimSpace(rejected.Reason)
	return rejected
}

// ValidRef reports whether git accepts the full name of a ref.
func ValidRef(ctx context.Context, ref string) bool {
	_, err := Run(ctx, Call{Args: []string{"check-ref-format", ref}, Env: Isolated()})
	return err == nil
}
