// Package reach tells the addresses that a repository may make a worker call from those that it may not.
package reach

import (
	"net"
	"net/netip"
	"slices"
)

// Kind is where an address leads.
type Kind int

// The kinds.
const (
	Public Kind = iota
	// Private includes loopback.
	Private
	// Metadata is where a cloud may hand out the machine's credentials.
	Metadata
)

var (
	// metadataRanges are link-local, and where Azure, Alibaba, Oracle, AWS and Google answer outside that.
	metadataRanges = prefixes("169.254.0.0/16", "fe80::/10", "168.63.129.16/32", "100.100.100.200/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128")
	// reservedRanges are not routed on the internet, or carry an IPv4 address that may not be.
	reservedRanges = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4", "2001::/32", "2002::/16")
	globalIPv6     = netip.MustParsePrefix("2000::/3")
	nat64          = netip.MustParsePrefix("64:ff9b::/96")
)

func prefixes(texts ...string) (ranges []netip.Prefix) {
	for _, text := range texts {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

// Of returns an address's kind. Those in own are private, since Redis and the dashboard may listen on all of them.
func Of(address netip.Addr, own ...netip.Addr) Kind {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	holds := func(r netip.Prefix) bool { return r.Contains(address) }
	switch {
	case slices.ContainsFunc(metadataRanges, holds):
		return Metadata
	case !address.IsGlobalUnicast(), address.IsPrivate(), address.Is6() && !globalIPv6.Contains(address),
		slices.ContainsFunc(reservedRanges, holds), slices.Contains(own, address):
		return Private
	}
	return Public
}

// Own returns this machine's addresses.
func Own() (own []netip.Addr) {
	found, _ := net.InterfaceAddrs() // a service manager may forbid asking, and then the ranges must do
	for _, a := range found {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own
}
