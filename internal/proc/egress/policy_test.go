package egress

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"ralph/internal/config"
	"ralph/internal/proc"
)

// The policy is only asked here: nothing is looked up or dialled.
func TestPolicy(t *testing.T) {
	t.Parallel()
	const public, own = "203.0.113.7", "203.0.113.9"
	policy := Policy{
		Operator:   []string{"*.corp.example", "10.1.1.1", "127.0.0.1:4873", "169.254.1.1:8080"},
		Repository: []string{"API.example.", "*.cdn.example", "git.example:22", "10.2.2.2", "localhost:6379", "169.254.169.254"},
	}.WithMirrors([]string{"GOPROXY=https://go.mirror.example:8443/path|direct", "PIP_INDEX_URL=http://user:secret@pip.mirror.example/simple"})
	rules := policy.rules(proc.Hosts{Allowed: []string{"model.example"}})
	// decide returns "ok", or the entry that is missing and who must add it.
	decide := func(host string, resolved ...string) string {
		target, err := config.ParseHost(host)
		if err != nil {
			return "invalid"
		}
		var addresses []netip.Addr
		for _, text := range resolved {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		machine := []netip.Addr{netip.MustParseAddr(own)}
		if err = rules.admit(target, machine); err == nil {
			addresses, err = rules.usable(target, addresses, machine)
		}
		if refusal, ok := errors.AsType[Refusal](err); ok {
			if found, ok := FindRefusal("curl: (56)\n" + refusal.Error()); !ok || found != refusal || policy.Lifts(refusal) {
				t.Errorf("%v is read back as %v, or counts as lifted", refusal, found)
			}
			return map[bool]string{false: "repository ", true: "operator "}[refusal.Private] + refusal.Host
		}
		return strings.Repeat("ok", len(addresses))
	}
	for _, c := range [][3]string{
		{"registry.npmjs.org:443", public, "ok"},
		{"Api.Example.:80", "2001:db8::1", "ok"},
		{"a.b.cdn.example:443", public + " 10.0.0.1", "ok"},
		{"git.example:22", "64:ff9b::" + public, "ok"},
		{"git.example:443", public, "repository git.example"},
		{"api.example:8443", public, "repository api.example:8443"},
		{"cdn.example:443", public, "repository cdn.example"},
		{"evilcdn.example:443", public, "repository evilcdn.example"},
		{"registry.npmjs.org.evil.example:443", public, "repository registry.npmjs.org.evil.example"},
		{"github.com:443", public, "repository github.com"},
		{public + ":443", public, "repository " + public},

		{"git.corp.example:443", "192.168.0.1", "ok"},
		{"go.mirror.example:8443", "10.0.0.1", "ok"},
		{"pip.mirror.example:80", "10.0.0.1", "ok"},
		{"model.example:443", "10.0.0.1", "ok"},
		{"api.example:443", "10.1.1.1", "ok"},
		{"[::ffff:127.0.0.1]:4873", "127.0.0.1", "ok"},
		{"169.254.1.1:8080", "169.254.1.1", "ok"},
		{"go.mirror.example:443", "10.0.0.1", "repository go.mirror.example"},
		{"127.0.0.1:6379", "127.0.0.1", "operator 127.0.0.1:6379"},
		{"localhost:6379", "127.0.0.1 ::1", "operator localhost:6379"},
		{"[::1]:3000", "::1", "operator [::1]:3000"},
		{"10.2.2.2:80", "10.2.2.2", "operator 10.2.2.2"},

		{"2130706433:80", "", "invalid"},
		{"127.1:80", "", "invalid"},
		{"0x7f000001:80", "", "invalid"},
		{"[fe80::1%eth0]:80", "", "invalid"},
		{"a`b.example:80", "", "invalid"},
	} {
		if got := decide(c[0], strings.Fields(c[1])...); got != c[2] {
			t.Errorf("%s at %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
	for address := range strings.FieldsSeq(own + ` 127.0.0.2 ::1 0.0.0.0 :: 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 224.0.0.1
		255.255.255.255 fc00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::1 ::10.0.0.1`) {
		if got := decide("api.example:443", address); got != "operator api.example" {
			t.Errorf("a repository's host at %s: got %q", address, got)
		}
	}
	for address := range strings.FieldsSeq("169.254.169.254 169.254.170.2 168.63.129.16 100.100.100.200 fd00:ec2::254 fe80::1 64:ff9b::a9fe:a9fe") {
		for _, host := range []string{"api.example:80", "git.corp.example:80", "[" + address + "]:80"} {
			if got := decide(host, address); got != "operator "+address {
				t.Errorf("%s at %s: got %q", host, address, got)
			}
		}
	}
	if got := policy.Forwarded(proc.Hosts{}); !slices.Equal(got, []netip.AddrPort{netip.MustParseAddrPort("127.0.0.1:4873")}) {
		t.Errorf("the forwarded addresses are %v", got)
	}
}

func TestParseList(t *testing.T) {
	t.Parallel()
	if got, err := ParseList(" a.example, *.B.example:8443,\r\n[::1]:80,"); err != nil || len(got) != 3 {
		t.Errorf("got %q, %v", got, err)
	}
	for _, entry := range []string{"*", "https://user:secret@a.example", "a.example/path", "a.example:0", "a.example:65536", "a.*.example", "10.0.0.0/8"} {
		if _, err := ParseList("ok.example," + entry); err == nil || !strings.HasPrefix(err.Error(), "entry 2: ") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", entry, err)
		}
	}
}
