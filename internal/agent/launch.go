package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/agent/modelproxy"
)

// A launch gathers what one session's process needs: its variables, its files and its proxies.
// The first error sticks, so adapters need not check each step.
type launch struct {
	Session
	host      Host
	meter     *meter
	dir       *scratch
	env       variables
	endpoints map[*provider]endpoint
	proxies   []*modelproxy.Proxy
	// signed is set when Claude Code reaches a cloud through one of the proxies.
	signed bool
	// askedForMCP is set once the adapter has taken the MCP servers.
	askedForMCP bool
	// wrappers maps the path of an agent's CLI to the script that starts it, where it needs one.
	wrappers map[string]string
	err      error
}

// An endpoint is where a session on a worker reaches a provider, and the key that it shows there.
type endpoint struct {
	url, key string
}

func (h Host) newLaunch(agent string, s Session) (*launch, error) {
	dir, err := newScratch(s.Site.Temp)
	if err != nil {
		return nil, err
	}
	if s.Site.Network != nil && !s.Role.readOnly() {
		s.Prompt += closedNetworkNote
	}
	l := &launch{Session: s, host: h, meter: h.newMeter(agent, s), dir: dir, endpoints: map[*provider]endpoint{}}
	l.set("RALPH_ROLE", string(s.Role))
	l.set("RALPH_STORY_ID", s.StoryID)
	l.set("RALPH_ATTEMPT", strconv.Itoa(s.Attempt))
	if h.Worker {
		l.freshHome()
		l.keepInterpreters()
	}
	return l, nil
}

func (l *launch) close() {
	l.closeProxies()
	l.dir.remove()
}

// closeProxies returns once the meter has counted every request.
func (l *launch) closeProxies() {
	for _, p := range l.proxies {
		p.Close()
	}
}

func (l *launch) check(err error) {
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("preparing the session: %w", err)
	}
}

func (l *launch) set(name, value string) {
	l.env = append(l.env, name+"="+strings.ReplaceAll(value, "\x00", ""))
}

// offer sets a variable unless the site has it, as it does when the operator granted it.
func (l *launch) offer(name, value string) {
	if value != "" && variables(l.Site.Env).get(name) == "" {
		l.set(name, value)
	}
}

// inherit offers variables from Ralph's own environment.
func (l *launch) inherit(names ...string) {
	for _, name := range names {
		l.offer(name, variables(l.host.Environ).get(name))
	}
}

// get returns a variable as the session will see it.
func (l *launch) get(name string) string {
	return slices.Concat(variables(l.Site.Env), l.env).get(name)
}

// write creates a file in the session's directory, and returns its path.
func (l *launch) write(name, content string) string {
	l.check(l.dir.write(name, content))
	return l.dir.path(name)
}

// expose makes a path of the checkout appear in the session's directory, for a CLI that is told to ignore the
// repository's settings. The CLI follows the link from inside the sandbox; Ralph never does.
func (l *launch) expose(path, as string) {
	l.check(l.dir.link(as, filepath.Join(l.Site.Dir, path)))
}

// jsonString quotes s for JSON, and so also for TOML.
func jsonString(s string) string {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return string(quoted)
}

// freshHome hides whatever earlier sessions and gates left in the checkout's home: agents' settings and hooks,
// and the start-up files of shells and git. Python packages that setup installed there stay importable.
func (l *launch) freshHome() {
	if home := l.get("HOME"); home != "" {
		l.offer("PYTHONUSERBASE", filepath.Join(home, ".local"))
	}
	l.check(l.dir.mkdir("home"))
	l.set("HOME", l.dir.path("home"))
	l.set("XDG_CONFIG_HOME", l.dir.path("home/.config"))
	l.set("XDG_DATA_HOME", l.dir.path("home/.local/share"))
	l.set("XDG_STATE_HOME", l.dir.path("home/.local/state"))
}

// connect gives the session its way to each provider for which there is a key: on a worker a proxy and a
// placeholder, and elsewhere the user's own variables.
func (l *launch) connect(ps ...*provider) {
	own := variables(l.host.Environ)
	for _, p := range ps {
		granted, isGranted := p.key(l.Site.Env)
		key, hasKey := p.key(own)
		switch {
		case !l.host.Worker:
			if l.inherit(append(keyNames(p), p.baseURLVar)...); p == anthropicAPI {
				l.inherit(customHeadersVar)
			}
		case isGranted:
			if p == anthropicAPI {
				l.offerPlainHeaders()
			}
			l.inherit(p.baseURLVar)
			l.endpoints[p] = endpoint{url: p.baseURL(slices.Concat(own, l.Site.Env)), key: l.get(granted.name)}
		case hasKey:
			l.proxy(p, key)
		}
	}
}

func (l *launch) proxy(p *provider, key keyVar) {
	own := variables(l.host.Environ)
	upstream := modelproxy.Upstream{BaseURL: p.baseURL(own), Key: own.get(key.name), Header: key.header, Transport: l.newTransport(p)}
	if proxy := l.startProxy(upstream, p.baseURLVar); proxy != nil {
		l.endpoints[p] = endpoint{url: proxy.URL(), key: proxy.Placeholder()}
		l.offer(key.name, proxy.Placeholder())
		l.offer(p.baseURLVar, proxy.URL())
	}
}

// newTransport returns a metered way to a provider.
func (l *launch) newTransport(p *provider) *modelproxy.Transport {
	own := variables(l.host.Environ)
	transport := modelproxy.NewTransport(own.transport(), l.meter)
	if p == anthropicAPI {
		header, err := own.customHeaders()
		l.check(err)
		transport.Header = header
	}
	return transport
}

// startProxy returns nil when it fails. Its error names the proxy by what.
func (l *launch) startProxy(upstream modelproxy.Upstream, what string) *modelproxy.Proxy {
	upstream.Redactor = l.host.Redactor
	proxy, err := modelproxy.Start(upstream, l.Site.Listen)
	if err != nil {
		l.check(fmt.Errorf("starting the proxy for %s: %w", what, err))
		return nil
	}
	l.proxies = append(l.proxies, proxy)
	// An HTTP proxy of the operator's could not reach this machine's loopback.
	direct := cmp.Or(l.get("NO_PROXY"), l.get("no_proxy"))
	if !slices.Contains(strings.Split(direct, ","), "127.0.0.1") {
		direct = strings.TrimPrefix(direct+",127.0.0.1", ",")
	}
	l.set("NO_PROXY", direct)
	l.set("no_proxy", direct)
	return proxy
}

// refusal returns a provider's error response, if one was the last thing that it sent.
func (l *launch) refusal() (problem, bool) {
	for _, p := range l.proxies {
		if r, ok := p.LastRefusal(); ok {
			return refused(r), true
		}
	}
	return problem{}, false
}

// errNoLogin is what an adapter's login check returns when it is sure.
var errNoLogin = errors.New("not logged in")
