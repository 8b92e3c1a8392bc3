package submodule

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	const home, elsewhere = "https://hub.test/acme/shop.git", "https://lab.test/group/sub/lib.git"
	lib := Address{"https://hub.test/acme/lib.git", "acme/lib"}
	for _, c := range []struct {
		raw, parent string
		want        Address
	}{
		{"../lib", home, lib},
		{"../../acme/lib.git/", home, lib},
		{"../../../../acme/lib", home, lib},
		{"https://HUB.test:443/acme/lib", home, lib},
		{"http://hub.test/acme/lib.git", home, lib},
		{"https://me:hunter2@hub.test/acme/lib", home, lib},
		{"git@hub.test:acme/lib.git", home, lib},
		{"ssh://git@hub.test:2222/acme/lib", home, lib},
		{"git://hub.test/acme/lib", elsewhere, lib},
		{"https://hub.test/allowed/x/../../acme/lib", home, lib},
		{"../other", elsewhere, Address{URL: "https://lab.test/group/sub/other"}},
		{"git@lab.test:group/lib.git", home, Address{URL: "https://lab.test/group/lib.git"}},
		{"https://hub.test:8443/acme/lib", home, Address{URL: "https://hub.test:8443/acme/lib"}},
		{"https://hub.test@lab.test/acme/lib", home, Address{URL: "https://lab.test/acme/lib"}},
		{"https://hub.test.lab.test/acme/lib", home, Address{URL: "https://hub.test.lab.test/acme/lib"}},
		{raw: "file:///srv/lib"},
		{raw: "/srv/lib"},
		{raw: "lib"},
		{raw: "ext::sh -c true"},
		{raw: "ext::https://lab.test/lib"},
		{raw: "--upload-pack=true"},
		{raw: "ssh://-oProxyCommand=true/a/b"},
		{raw: "ftp://lab.test/lib"},
		{raw: "https://me:hunter2@lab.test/lib?x=1"}, //nolint:gosec // no real password
		{raw: "https://hub.test/acme"},
		{raw: "https://hub.test/acme/lib/extra"},
		{raw: "https://hub.test/acme/a%60b"},
		{raw: "https://hub.test/acme/...git"},
	} {
		got, err := Resolve(c.raw, c.parent, home)
		if got != c.want || (err == nil) != (c.want != Address{}) || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s resolves to %+v, %v; want %+v", c.raw, got, err, c.want)
		}
	}
}

func TestAHostWithAnyPrivateAddressIsRefused(t *testing.T) {
	for ip, want := range map[string]error{
		"203.0.113.7": nil, "2001:db8::7": nil, "::ffff:203.0.113.7": nil,
		"127.0.0.1": ErrPrivate, "10.0.0.1": ErrPrivate, "169.254.0.1": ErrPrivate, "100.64.0.1": ErrPrivate, "0.0.0.0": ErrPrivate,
		"::1": ErrPrivate, "fd00::1": ErrPrivate, "::ffff:192.168.0.1": ErrPrivate, "64:ff9b::a00:1": ErrPrivate,
	} {
		lookup := func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr(ip)}, nil
		}
		if _, err := (Address{URL: "https://lab.test/lib"}).PublicIPs(t.Context(), lookup); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", ip, err, want)
		}
	}
}

func TestAccess(t *testing.T) {
	access, err := ParseAccess("Acme/Shop=acme/lib, friends/ui; acme/*=acme/common;tools/ci=tools/*;")
	if err != nil {
		t.Fatal(err)
	}
	for pair, want := range map[string]bool{
		"acme/shop ACME/lib": true, "acme/shop friends/ui": true, "acme/blog acme/common": true, "tools/ci tools/any": true,
		"acme/blog acme/lib": false, "acme/lib acme/shop": false, "acme2/shop acme/common": false, "tools/ci acme/lib": false,
	} {
		if user, used, _ := strings.Cut(pair, " "); access.Allows(user, used) != want {
			t.Errorf("%s may use %s: want %v", user, used, want)
		}
	}
	for _, text := range []string{"acme/lib", "acme/shop=", "acme/shop=lib", "*/*=acme/lib", "acme/shop=*/*"} {
		if _, err := ParseAccess(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
