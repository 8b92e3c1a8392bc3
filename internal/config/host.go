package config

import (
	"errors"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Host is an entry of a network allowlist.
type Host struct {
	// Name is a name in lower case, *.domain, or an IP address.
	Name string
	// Port is zero for the web's ports, 80 and 443.
	Port uint16
}

const maxHostName = 253

var (
	// The last label starts with a letter, since some resolvers take 127.1 or 0x7f000001 for an address.
	hostName = regexp.MustCompile(`^(?:\*\.)?(?:[a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z][a-z0-9_-]{0,62}$`)
	errHost  = errors.New("write a host alone, as in example.com, *.example.com or example.com:8443")
)

// ParseHost reads host, *.domain or host:port. Its error does not repeat the text, which may be a URL with a password.
func ParseHost(text string) (Host, error) {
	h := Host{Name: strings.ToLower(strings.TrimSpace(text))}
	if name, port, err := net.SplitHostPort(h.Name); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Host{}, errHost
		}
		h = Host{name, uint16(number)}
	}
	if address, err := netip.ParseAddr(strings.Trim(h.Name, "[]")); err == nil && address.Zone() == "" {
		return Host{address.Unmap().String(), h.Port}, nil
	}
	if h.Name = strings.TrimSuffix(h.Name, "."); len(h.Name) > maxHostName || !hostName.MatchString(h.Name) {
		return Host{}, errHost
	}
	return h, nil
}

// Covers reports whether the entry allows a host and port. *.domain does not cover the domain itself.
func (h Host) Covers(target Host) bool {
	if h.Port != target.Port && (h.Port != 0 || !target.onWebPort()) {
		return false
	}
	domain, wildcard := strings.CutPrefix(h.Name, "*")
	return h.Name == target.Name || wildcard && strings.HasSuffix(target.Name, domain)
}

func (h Host) onWebPort() bool { return h.Port == 0 || h.Port == 80 || h.Port == 443 }

// Entry returns the shortest entry that covers the host and port.
func (h Host) Entry() string {
	if h.onWebPort() {
		return h.Name
	}
	return h.Address()
}

// Address returns host:port.
func (h Host) Address() string { return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port))) }

func checkHost(s string) (string, error) {
	_, err := ParseHost(s)
	return s, err
}
