// Package submodule reads where a repository says that its submodules are, and decides which of those places a worker
// may fetch from.
package submodule

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/proc/egress/reach"
)

// Address is a repository that can be fetched over HTTP.
type Address struct {
	// URL holds no credentials.
	URL string
	// Repo is "owner/name" for a repository on the home server, and "" for any other.
	Repo string
}

var (
	scpLike  = regexp.MustCompile(`^(?:[^/@:]+@)?([\w.-]+):([^:].*)$`)
	hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.:-]*[a-z0-9])?$`)
	repoName = regexp.MustCompile(`^[\w-][\w.-]*/[\w.-]*[\w-][\w.-]*$`)

	errProtocol = errors.New("its URL is not relative, https, http, ssh or git")
)

// Resolve turns a submodule's URL into an address. A relative URL starts from parent. Home is the URL of the
// repository that is being worked on: its server is reached in the same way, and every other one over https.
// No error quotes the URL, which may hold a password.
func Resolve(raw, parent, home string) (Address, error) {
	server, err := url.Parse(home)
	if err != nil {
		return Address{}, err
	}
	u, err := parse(raw, parent)
	if err != nil {
		return Address{}, err
	}
	host, port := strings.ToLower(u.Hostname()), u.Port()
	if !hostName.MatchString(host) || u.RawQuery != "" || u.Fragment != "" {
		return Address{}, errors.New("its URL is malformed")
	}
	// Another protocol's port says nothing about where https is, and neither does a usual one.
	if u.Scheme != "https" && u.Scheme != "http" || u.Scheme == "https" && port == "443" || u.Scheme == "http" && port == "80" {
		port = ""
	}
	name := path.Clean("/" + u.Path)
	if host == strings.ToLower(server.Hostname()) && (port == "" || port == server.Port()) {
		name = strings.TrimSuffix(name[1:], ".git")
		if !repoName.MatchString(name) {
			return Address{}, errors.New("its URL does not end in OWNER/NAME")
		}
		return Address{URL: server.Scheme + "://" + server.Host + "/" + name + ".git", Repo: name}, nil
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return Address{URL: (&url.URL{Scheme: "https", Host: strings.TrimSuffix(host+":"+port, ":"), Path: name}).String()}, nil
}

func parse(raw, parent string) (*url.URL, error) {
	if strings.HasPrefix(raw, "./") || strings.HasPrefix(raw, "../") {
		u, err := url.Parse(parent)
		if err == nil {
			u.Path = path.Join(u.Path, raw)
		}
		return u, err
	}
	if !strings.Contains(raw, "://") {
		raw = scpLike.ReplaceAllString(raw, "ssh://$1/$2")
	}
	u, err := url.Parse(raw)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "git+ssh", "ssh+git"}, u.Scheme) {
		return nil, errProtocol
	}
	return u, nil
}

// ErrPrivate means that a host is on a private network, which no repository may make a worker call.
var ErrPrivate = errors.New("its host is on a private network")

// Lookup finds a host's IP addresses, as net.Resolver.LookupNetIP does.
type Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)

// PublicIPs returns the IP addresses of the address's host, or ErrPrivate if any of them is not public.
func (a Address) PublicIPs(ctx context.Context, lookup Lookup) ([]netip.Addr, error) {
	u, err := url.Parse(a.URL)
	if err != nil {
		return nil, err
	}
	ips, err := lookup(ctx, "ip", u.Hostname())
	if err != nil {
		return nil, fmt.Errorf("finding its host: %w", err)
	}
	if len(ips) == 0 || slices.ContainsFunc(ips, func(ip netip.Addr) bool { return reach.Of(ip) != reach.Public }) {
		return nil, ErrPrivate
	}
	return ips, nil
}
