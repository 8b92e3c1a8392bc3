package proc

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"ralph/internal/test/testenv"
)

// oneDoor is a network whose proxy answers every request itself, and which forwards some addresses.
type oneDoor struct {
	forwarded []netip.AddrPort
	listener  net.Listener
}

func (d oneDoor) Serve(listener net.Listener, _ Hosts) Proxy {
	answer(listener, "the proxy")
	return oneDoor{listener: listener}
}

func (d oneDoor) Forwarded(Hosts) []netip.AddrPort { return d.forwarded }
func (d oneDoor) Env(env []string) []string        { return append(env, "DOOR="+d.listener.Addr().String()) }

func (d oneDoor) Close() []string {
	_ = d.listener.Close()
	return []string{"A host was refused."}
}

func answer(listener net.Listener, text string) {
	server := httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { //nolint:gosec // a test's
		fmt.Fprint(w, text)
	})}}
	server.Start()
}

func TestConfinedNetworkBelongsToOneCheckout(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	serve := func(at Site, text string) netip.AddrPort {
		listener, err := at.Listen(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		answer(listener, text)
		return listener.Addr().(*net.TCPAddr).AddrPort()
	}
	dashboard, mirror := serve(Site{}, "the dashboard"), serve(Site{}, "the mirror")
	one, other := confinedSite(t), confinedSite(t)
	one.Network, other.Network = oneDoor{forwarded: []netip.AddrPort{mirror}}, oneDoor{}
	if _, err := one.Run(t.Context(), Command{Argv: Shell("true")}); !errors.Is(err, errNoNamespace) {
		t.Fatalf("a command without a namespace: %v", err)
	}
	one, other = isolated(t, one), isolated(t, other)
	service := serve(one, "one")
	if other.Accepts(t.Context(), service.Port()) || !one.Accepts(t.Context(), service.Port()) || one.Accepts(t.Context(), dashboard.Port()) {
		t.Error("a site should accept connections on its own ports, and no others")
	}
	if same := serve(other, "other"); same != service {
		t.Errorf("the checkouts listen on %s and %s, want the same port", service, same)
	}
	get := func(address any, want string) string {
		return fmt.Sprintf(`test "$(curl -s --noproxy '*' "http://%v")" = '%s'`, address, want)
	}
	wantOutcomes(t, one, map[string]bool{
		get(service, "one"): true, get("$DOOR", "the proxy"): true, get(mirror, "the mirror"): true, get(dashboard, "the dashboard"): false,
		`test "$(tail -n +2 /proc/net/route)" = "" && grep -q lo: /proc/net/dev`: true,
		`test "$(stat -c %d /run)" != ` + hostDevice(t):                          true,
	})
	wantOutcomes(t, other, map[string]bool{get(service, "other"): true, get(mirror, "the mirror"): false})
	for script, want := range map[string]string{"printf ok": "ok", "printf bad; false": "bad\nA host was refused.\n"} {
		if _, output := run(t, one, script); output != want {
			t.Errorf("%s printed %q, want %q", script, output, want)
		}
	}
}

// hostDevice returns the number of the file system that holds the host's /run.
func hostDevice(t *testing.T) string {
	_, number := run(t, newSite(t), "stat -c %d /run")
	return number
}
