package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/elazarl/goproxy"
	"golang.org/x/net/netutil"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/egress/reach"
	"ralph/internal/proc/environ"
)

const (
	// maxConnections bounds one command's open connections. More wait their turn.
	maxConnections = 512
	// maxRefusals bounds the hosts that are named for one command.
	maxRefusals = 10
)

var quiet = log.New(io.Discard, "", 0)

// proxy serves one command. It never opens TLS, so it sees no credential and needs no certificate.
type proxy struct {
	router
	address *net.TCPAddr
	server  *http.Server
	cancel  context.CancelFunc

	mu      sync.Mutex
	refused []Refusal
}

// routeKey finds a request's route in its context.
type routeKey struct{}

func routeOf(ctx context.Context) route {
	found, _ := ctx.Value(routeKey{}).(route) // the zero route leads nowhere
	return found
}

// Serve starts one command's proxy on a TCP listener, and closes that with it.
func (p Policy) Serve(listener net.Listener, more proc.Hosts) proc.Proxy {
	life, cancel := context.WithCancel(context.Background())
	x := &proxy{
		router:  router{Policy: p, rules: p.rules(more), own: sync.OnceValue(reach.Own), upstream: operatorsProxy(p.Environ), life: life},
		address: listener.Addr().(*net.TCPAddr), cancel: cancel,
	}
	relay := x.newRelay()
	x.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { x.serve(relay, w, r) }), ErrorLog: quiet,
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return life },
	}
	go func() { _ = x.server.Serve(netutil.LimitListener(listener, maxConnections)) }() // it returns on Close
	return x
}

// newRelay returns what passes a request on, along the route in its context and no other way.
func (x *proxy) newRelay() http.Handler {
	relay := goproxy.NewProxyHttpServer()
	relay.Logger, relay.KeepAcceptEncoding = quiet, true
	relay.ConnectDialWithReq = func(r *http.Request, _, _ string) (net.Conn, error) { return x.tunnel(routeOf(r.Context())) }
	relay.Tr = &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return routeOf(r.Context()).via, nil },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if to := routeOf(ctx); to.via == nil {
				return x.direct(to)
			}
			return x.Dial(network, address)
		},
		DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: dialLimit,
	}
	return relay
}

func (x *proxy) serve(relay http.Handler, w http.ResponseWriter, r *http.Request) {
	target := *r.URL
	if r.Method == http.MethodConnect {
		target.Scheme = "https"
	} else if !target.IsAbs() {
		// Many programs do not show why a tunnel was refused, so an agent can ask.
		_, _ = io.WriteString(w, strings.Join(append(x.sentences(), "Ralph has refused no other host."), "\n")+"\n")
		return
	}
	found, err := x.find(r.Context(), &target)
	if refusal, ok := errors.AsType[Refusal](err); ok {
		x.note(found.target, refusal)
		refuse(w, r, refusal)
	} else if err != nil {
		http.Error(w, "Ralph's proxy: "+err.Error(), http.StatusBadGateway)
	} else {
		relay.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, found)))
	}
}

// refuse also names the host in a tunnel's status line, which is all of the answer that programs show.
func refuse(w http.ResponseWriter, r *http.Request, refusal Refusal) {
	if r.Method != http.MethodConnect {
		http.Error(w, refusal.Error(), http.StatusForbidden)
		return
	}
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		defer conn.Close()
		body := refusal.Error() + "\n"
		fmt.Fprintf(conn, "HTTP/1.1 403 %s%s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
			refusalLead, refusal.Host, len(body), body)
	}
}

func (x *proxy) note(target config.Host, refusal Refusal) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.refused) == maxRefusals || slices.Contains(x.refused, refusal) || x.rules.unreported.covers(target) {
		return
	}
	if x.refused = append(x.refused, refusal); x.OnRefusal != nil {
		x.OnRefusal(refusal)
	}
}

func (x *proxy) sentences() (sentences []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, refusal := range x.refused {
		sentences = append(sentences, refusal.Error())
	}
	return sentences
}

func (x *proxy) Close() []string {
	x.cancel()
	_ = x.server.Close() // a listener that does not close cleanly is closed all the same
	return x.sentences()
}

// Env replaces the operator's proxy variables, so commands never see a password in them.
func (x *proxy) Env(env []string) []string {
	const direct = "localhost,127.0.0.1,::1,0.0.0.0"
	address := "http://" + x.address.String()
	set := []string{"NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		set = append(set, name+"="+address)
	}
	// Java reads no variable, and Maven 3.9 reads Java's properties only when told to.
	java := fmt.Sprintf("-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]d -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]d", x.address.IP, x.address.Port)
	for name, options := range map[string]string{"GRADLE_OPTS": java, "MAVEN_OPTS": java + " -Daether.connector.http.useSystemProperties=true"} {
		set = append(set, name+"="+strings.TrimSpace(environ.Get(env, name)+" "+options))
	}
	return environ.With(environ.Without(env, "ALL_PROXY", "all_proxy"), set...)
}
