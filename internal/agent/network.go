package agent

import (
	"slices"

	"ralph/internal/proc"
	"ralph/internal/proc/egress"
)

// closedNetworkNote ends the prompt of a session whose network is closed.
const closedNetworkNote = "\n\nThe network here reaches only package registries and a few allowed hosts, through the proxy in `HTTPS_PROXY`. " +
	"It answers 403 for any other host, and `curl -s \"$HTTPS_PROXY\"` lists those that it refused. You cannot change the list. " +
	"Do without such a host, or say that the work needs it.\n"

// servicesByKey are the hosts that a session needs when it holds a real key, for which there is no model proxy.
var servicesByKey = map[string][]string{
	"COPILOT_GITHUB_TOKEN": {"*.githubcopilot.com", "api.github.com"},
	"AMP_API_KEY":          {"ampcode.com", "*.ampcode.com"},
	"CURSOR_API_KEY":       {"*.cursor.sh"},
	"OPENCODE_API_KEY":     {"opencode.ai"},
	"OPENROUTER_API_KEY":   {"openrouter.ai"},
	"DEEPSEEK_API_KEY":     {"api.deepseek.com"},
	"GROQ_API_KEY":         {"api.groq.com"},
	"MISTRAL_API_KEY":      {"api.mistral.ai"},
	"XAI_API_KEY":          {"api.x.ai"},
}

// serviceURLs are the variables with which an operator moves such a service.
var serviceURLs = []string{"AMP_URL", "COPILOT_PROVIDER_BASE_URL"}

// ownTraffic are the hosts that CLIs ask for updates, catalogues and telemetry, and do without.
var ownTraffic = []string{
	"*.datadoghq.com", "statsig.anthropic.com", "downloads.claude.ai", "ab.chatgpt.com", "chatgpt.com", "play.googleapis.com", "models.dev",
}

// siteWithServices returns the session's site, from which it can reach the model services whose keys it holds.
func (l *launch) siteWithServices() proc.Site {
	site := l.Site
	if site.Network == nil {
		return site
	}
	site.Hosts.Unreported = slices.Concat(site.Hosts.Unreported, ownTraffic)
	for key, hosts := range servicesByKey {
		if l.get(key) != "" {
			site = site.Allow(hosts...)
		}
	}
	for _, name := range serviceURLs {
		site = site.Allow(egress.HostsOf(l.get(name))...)
	}
	for p, e := range l.endpoints {
		if _, granted := p.key(l.Site.Env); granted {
			site = site.Allow(egress.HostsOf(e.url)...)
		}
	}
	return site
}
