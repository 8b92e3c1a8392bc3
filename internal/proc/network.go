package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// firstOwnPort is above the ports that Linux hands out, so Ralph's listeners take none that a service was promised.
	firstOwnPort, lastOwnPort = 61000, 65535
	// maxForwarded bounds the open connections through one forwarded port.
	maxForwarded = 256
	dialLimit    = time.Second
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Network is the only way out of a site that has a network namespace. It is an interface so that reapers, which start
// during this package's initialisation, do not wait for that of an HTTP server.
type Network interface {
	// Serve starts one command's proxy, which closes the listener.
	Serve(listener net.Listener, more Hosts) Proxy
	// Forwarded returns the addresses on Ralph's own loopback that are allowed. Programs use no proxy for those.
	Forwarded(more Hosts) []netip.AddrPort
}

// Hosts is what Ralph adds to the allowlist for some commands, in the form of RALPH_NETWORK_ALLOW.
type Hosts struct {
	Allowed []string
	// Unreported are refused without a word, because a program asks for them of its own accord and can do without.
	Unreported []string
}

// Proxy serves one command.
type Proxy interface {
	// Env returns a command's environment with the variables that lead to the proxy.
	Env(env []string) []string
	// Close ends every connection, and returns a sentence for each host that was refused.
	Close() []string
}

// Allow returns a copy of the site whose commands may also reach these hosts.
func (s Site) Allow(hosts ...string) Site {
	s.Hosts.Allowed = slices.Concat(s.Hosts.Allowed, hosts)
	return s
}

// Listen returns a listener on a free port of the loopback that the site's commands see.
func (s Site) Listen(ctx context.Context) (net.Listener, error) {
	if s.Network == nil {
		return new(net.ListenConfig).Listen(ctx, "tcp", netip.AddrPortFrom(loopback, 0).String())
	}
	if s.namespace == nil {
		return nil, errNoNamespace
	}
	return s.namespace.listen(loopback, firstOwnPort, lastOwnPort)
}

// Accepts reports whether something listens on a port of the loopback that the site's commands see.
func (s Site) Accepts(ctx context.Context, port uint16) bool {
	address := netip.AddrPortFrom(loopback, port)
	if s.Network != nil {
		return s.namespace != nil && s.namespace.connect(address) == nil
	}
	conn, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", address.String())
	return err == nil && conn.Close() == nil
}

var errNoNamespace = errors.New("the network is to be closed, but the command has no network namespace")

// openProxy starts the proxy of the command that o describes, and returns nil where the network is open.
func (s Site) openProxy(ctx context.Context, o *order) (Proxy, error) {
	if s.Network == nil {
		return nil, nil
	}
	if o.namespace == nil || !o.namespace.closed {
		return nil, errNoNamespace
	}
	for _, address := range s.Network.Forwarded(s.Hosts) {
		if err := o.namespace.forwards.open(o.namespace, address); err != nil {
			return nil, fmt.Errorf("forwarding %s: %w", address, err)
		}
	}
	listener, err := s.Listen(ctx)
	if err != nil {
		return nil, fmt.Errorf("listening for its proxy: %w", err)
	}
	proxy := s.Network.Serve(listener, s.Hosts)
	o.Env = proxy.Env(o.Env)
	return proxy, nil
}

// forwards are the addresses of a namespace's loopback that lead to the same address of Ralph's.
type forwards struct {
	mu    sync.Mutex
	stops map[netip.AddrPort]context.CancelFunc
}

func (f *forwards) open(in *namespace, address netip.AddrPort) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stops[address] != nil {
		return nil
	}
	listener, err := in.listen(address.Addr(), address.Port(), address.Port())
	if err != nil {
		return err
	}
	if f.stops == nil {
		f.stops = map[netip.AddrPort]context.CancelFunc{}
	}
	ctx, stop := context.WithCancel(context.Background()) //nolint:gosec // close calls it
	f.stops[address] = stop
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		slots := make(chan struct{}, maxForwarded)
		for ctx.Err() == nil {
			slots <- struct{}{}
			inside, err := listener.Accept()
			if err != nil {
				<-slots
				time.Sleep(killInterval) // Ralph may be short of descriptors for a moment
				continue
			}
			go func() {
				forward(ctx, inside, address)
				<-slots
			}()
		}
	}()
	return nil
}

func (f *forwards) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, stop := range f.stops {
		stop()
	}
}

// forward copies both ways between a connection and an address, until both sides have finished or ctx ends.
func forward(ctx context.Context, inside net.Conn, to netip.AddrPort) {
	defer inside.Close()
	outside, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
	if err != nil {
		return
	}
	defer outside.Close()
	defer context.AfterFunc(ctx, func() { _, _ = inside.Close(), outside.Close() })()
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either way, no more will come
		_ = to.(*net.TCPConn).CloseWrite()
	}
	var sending sync.WaitGroup
	sending.Go(func() { pass(outside, inside) })
	pass(inside, outside)
	sending.Wait()
}
