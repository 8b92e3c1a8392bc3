package egress

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/elazarl/goproxy"
	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"ralph/internal/config"
	"ralph/internal/proc/environ"
)

const (
	lookupLimit = 15 * time.Second
	dialLimit   = 30 * time.Second
	// nextAddress is how long one of a host's addresses gets before the next is tried.
	nextAddress = 3 * time.Second
)

// route is how an allowed host is reached: through the operator's proxy, or else at addresses that have been checked.
// No name is looked up a second time, when the answer could be another.
type route struct {
	target    config.Host
	via       *url.URL
	addresses []netip.Addr
}

// router finds and dials the routes of one command.
type router struct {
	Policy
	rules    rules
	own      func() []netip.Addr
	upstream func(*url.URL) (*url.URL, error)
	// life ends with the command, and closes its connections.
	life context.Context //nolint:containedctx // connections outlive the requests that open them
}

func operatorsProxy(env []string) func(*url.URL) (*url.URL, error) {
	get := func(name string) string {
		return strings.TrimSpace(cmp.Or(environ.Get(env, name), environ.Get(env, strings.ToLower(name))))
	}
	return (&httpproxy.Config{
		HTTPProxy: cmp.Or(get("HTTP_PROXY"), get("ALL_PROXY")), HTTPSProxy: cmp.Or(get("HTTPS_PROXY"), get("ALL_PROXY")), NoProxy: get("NO_PROXY"),
	}).ProxyFunc()
}

var errNoHost = errors.New("the request names no valid host")

// find returns the route to a URL's host. Its error may be a Refusal.
func (r *router) find(ctx context.Context, u *url.URL) (found route, err error) {
	if found.target, err = config.ParseHost(addressOf(u)); err != nil || strings.HasPrefix(found.target.Name, "*") {
		return found, errNoHost
	}
	if err := r.rules.admit(found.target, r.own()); err != nil {
		return found, err
	}
	if found.via, err = r.upstream(&url.URL{Scheme: u.Scheme, Host: found.target.Address()}); err != nil {
		return found, errors.New("the worker's own proxy variables are not valid")
	}
	addresses, err := r.resolve(ctx, found.target.Name)
	switch {
	case err == nil:
		found.addresses, err = r.rules.usable(found.target, addresses, r.own())
	case found.via != nil:
		// In many companies, only the proxy can look up public names.
		err = nil
	default:
		err = fmt.Errorf("looking up %s: no such host, or no answer", found.target.Name)
	}
	return found, err
}

func (r *router) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	if r.lookup != nil {
		return r.lookup(ctx, "ip", name)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// direct connects to the first of a route's addresses that answers.
func (r *router) direct(to route) (conn net.Conn, err error) {
	for i, address := range to.addresses {
		limit := nextAddress
		if i == len(to.addresses)-1 {
			limit = dialLimit
		}
		if conn, err = r.connect(netip.AddrPortFrom(address, to.target.Port).String(), limit); err == nil {
			return conn, nil
		}
	}
	return nil, cmp.Or(err, errNoHost)
}

// tunnel connects to a route's host.
func (r *router) tunnel(to route) (net.Conn, error) {
	if to.via == nil {
		return r.direct(to)
	}
	if strings.HasPrefix(to.via.Scheme, "socks5") {
		dialer, err := socks.FromURL(to.via, r)
		if err != nil {
			return nil, err
		}
		return dialer.Dial("tcp", to.target.Address())
	}
	client := goproxy.NewProxyHttpServer()
	client.Logger = quiet
	client.Tr.DialContext = func(_ context.Context, network, address string) (net.Conn, error) { return r.Dial(network, address) }
	dial := client.NewConnectDialToProxyWithHandler(to.via.Scheme+"://"+to.via.Host, func(connect *http.Request) {
		if user := to.via.User; user != nil {
			password, _ := user.Password()
			connect.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		}
	})
	if dial == nil {
		return nil, errors.New("the worker's own proxy is not http, https or socks5")
	}
	return dial("tcp", to.target.Address())
}

// Dial connects to the operator's proxy.
func (r *router) Dial(_, address string) (net.Conn, error) { return r.connect(address, dialLimit) }

func (r *router) connect(address string, limit time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(r.life, limit)
	defer cancel()
	dial := r.dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &boundConn{conn, context.AfterFunc(r.life, func() { _ = conn.Close() })}, nil
}

// boundConn is a connection that is closed when its command ends, at the latest.
type boundConn struct {
	net.Conn
	release func() bool
}

func (c *boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}
