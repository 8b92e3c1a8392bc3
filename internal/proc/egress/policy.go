// Package egress is the way out of a closed network: an HTTP proxy that reaches only the hosts on an allowlist.
package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/egress/reach"
	"ralph/internal/proc/sandbox"
)

// registries serve the packages and toolchains of the ecosystems that Ralph knows. Hosts on which anyone can keep
// files or read requests, such as github.com and storage.googleapis.com, are left out.
var registries = parseAll([]string{
	"registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "nodejs.org", "jsr.io", "npm.jsr.io",
	"proxy.golang.org", "sum.golang.org",
	"pypi.org", "files.pythonhosted.org", "conda.anaconda.org",
	"index.crates.io", "static.crates.io", "static.rust-lang.org",
	"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org",
	"maven.google.com", "dl.google.com",
	"rubygems.org", "index.rubygems.org", "repo.packagist.org", "api.nuget.org", "repo.hex.pm", "builds.hex.pm",
})

// Policy says which hosts a repository's commands may reach. It is a proc.Network.
type Policy struct {
	// Operator's hosts may be at private and loopback addresses. Repository's, like the registries, must be public.
	Operator, Repository []string
	// Environ is Ralph's own environment, whose proxy variables are honoured.
	Environ []string
	// OnRefusal, unless it is nil, is told of each host that a command was refused. It must not block.
	OnRefusal func(Refusal)

	// lookup and dial replace the machine's own, unless they are nil.
	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// ParseList reads the value of RALPH_NETWORK_ALLOW.
func ParseList(text string) ([]string, error) {
	entries := strings.Fields(strings.ReplaceAll(text, ",", " "))
	for i, entry := range entries {
		if _, err := config.ParseHost(entry); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return entries, nil
}

// WithMirrors returns a policy that also allows the mirrors in env, which must hold only what the operator has set.
func (p Policy) WithMirrors(env []string) Policy {
	p.Operator = slices.Concat(p.Operator, HostsOf(sandbox.Mirrors(env)...))
	return p
}

// HostsOf returns an entry for each text that is an http or https URL.
func HostsOf(urls ...string) (entries []string) {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil && u.Host != "" && webPorts[u.Scheme] != "" {
			entries = append(entries, addressOf(u))
		}
	}
	return entries
}

var webPorts = map[string]string{"http": "80", "https": "443"}

func addressOf(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), webPorts[u.Scheme]))
}

// Forwarded returns the loopback addresses that the operator has allowed.
func (p Policy) Forwarded(more proc.Hosts) (addresses []netip.AddrPort) {
	for _, h := range p.rules(more).operator {
		if h.Name == "localhost" {
			h.Name = "127.0.0.1"
		}
		address, err := netip.ParseAddr(h.Name)
		switch {
		case err != nil || !address.IsLoopback():
		case h.Port == 0:
			addresses = append(addresses, netip.AddrPortFrom(address, 80), netip.AddrPortFrom(address, 443))
		default:
			addresses = append(addresses, netip.AddrPortFrom(address, h.Port))
		}
	}
	return addresses
}

// Lifts reports whether the policy has the entry that an earlier refusal asked for.
func (p Policy) Lifts(r Refusal) bool {
	target, err := config.ParseHost(r.Host)
	rules := p.rules(proc.Hosts{})
	return err == nil && (rules.operator.covers(target) || !r.Private && rules.public.covers(target))
}

// Refusal is a host that a command may not reach.
type Refusal struct {
	// Host is the entry that would allow it.
	Host string
	// Private is set if only the operator can.
	Private bool
}

const refusalLead = "Ralph's network allowlist refused "

// Error names the host, and the line that would allow it.
func (r Refusal) Error() string {
	if r.Private {
		return fmt.Sprintf("%s`%s`, which is not a public address. Only the operator can allow it, with `RALPH_NETWORK_ALLOW=%[2]s`.", refusalLead, r.Host)
	}
	return fmt.Sprintf("%s`%s`. A maintainer can allow it with `\"network\": {\"allow\": [%[2]q]}` in the base branch's ralph.json.", refusalLead, r.Host)
}

// FindRefusal returns the first refusal that a command's output tells of.
func FindRefusal(output string) (Refusal, bool) {
	_, rest, _ := strings.Cut(output, refusalLead+"`")
	entry, rest, _ := strings.Cut(rest, "`")
	_, err := config.ParseHost(entry)
	return Refusal{Host: entry, Private: strings.HasPrefix(rest, ",")}, err == nil
}

// list is entries of an allowlist.
type list []config.Host

// parseAll leaves out what is no entry. Settings and ralph.json have been checked when they were read.
func parseAll(entries []string) (l list) {
	for _, entry := range entries {
		if h, err := config.ParseHost(entry); err == nil {
			l = append(l, h)
		}
	}
	return l
}

func (l list) covers(target config.Host) bool {
	return slices.ContainsFunc(l, func(h config.Host) bool { return h.Covers(target) })
}

// rules are a policy as it holds for one command.
type rules struct{ operator, public, unreported list }

func (p Policy) rules(more proc.Hosts) rules {
	return rules{
		operator: parseAll(slices.Concat(p.Operator, more.Allowed)), public: slices.Concat(registries, parseAll(p.Repository)),
		unreported: parseAll(more.Unreported),
	}
}

// admit decides before a name is looked up, since the lookup itself could carry data out. own is this machine's addresses.
func (r rules) admit(target config.Host, own []netip.Addr) error {
	if r.operator.covers(target) || r.public.covers(target) {
		return nil
	}
	address, err := netip.ParseAddr(target.Name)
	return Refusal{Host: target.Entry(), Private: target.Name == "localhost" || err == nil && reach.Of(address, own...) != reach.Public}
}

// usable returns those of an admitted host's addresses that may be dialled, or a refusal if there are none.
func (r rules) usable(target config.Host, addresses, own []netip.Addr) (kept []netip.Addr, err error) {
	refusal := Refusal{Host: target.Entry(), Private: true}
	for _, address := range addresses {
		address = address.Unmap()
		literal := config.Host{Name: address.String(), Port: target.Port}
		switch kind := reach.Of(address, own...); {
		case kind == reach.Public, kind == reach.Private && r.operator.covers(target), r.operator.covers(literal):
			kept = append(kept, address)
		case kind == reach.Metadata:
			// Only an entry for the address itself opens it, so that no name can be pointed at it.
			refusal.Host = literal.Entry()
		}
	}
	if len(kept) == 0 {
		return nil, refusal
	}
	return kept, nil
}
