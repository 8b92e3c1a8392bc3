package agent

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"ralph/internal/agent/cloud"
	"ralph/internal/agent/modelproxy"
	"ralph/internal/proc/environ"
)

// A provider is a model API that the proxy can stand in front of.
type provider struct {
	name string
	// keys are in order of preference.
	keys       []keyVar
	baseURLVar string
	defaultURL string
}

// A keyVar is a variable that holds a key, and the header in which the provider expects it.
type keyVar struct {
	name   string
	header modelproxy.Header
}

var (
	anthropicAPI = &provider{
		name: "anthropic",
		keys: []keyVar{
			{"ANTHROPIC_API_KEY", modelproxy.APIKey},
			{"ANTHROPIC_AUTH_TOKEN", modelproxy.Bearer},
			{"CLAUDE_CODE_OAUTH_TOKEN", modelproxy.Bearer},
		},
		baseURLVar: "ANTHROPIC_BASE_URL",
		defaultURL: "https://api.anthropic.com",
	}
	openAIAPI = &provider{
		name:       "openai",
		keys:       []keyVar{{"CODEX_API_KEY", modelproxy.Bearer}, {"OPENAI_API_KEY", modelproxy.Bearer}},
		baseURLVar: "OPENAI_BASE_URL",
		defaultURL: "https://api.openai.com/v1",
	}
	geminiAPI = &provider{
		name:       "google",
		keys:       []keyVar{{"GEMINI_API_KEY", modelproxy.GoogleKey}, {"GOOGLE_API_KEY", modelproxy.GoogleKey}},
		baseURLVar: "GOOGLE_GEMINI_BASE_URL",
		defaultURL: "https://generativelanguage.googleapis.com",
	}
	providers = []*provider{anthropicAPI, openAIAPI, geminiAPI}
)

// otherKeys are the model keys for which there is no proxy.
var otherKeys = []string{
	"COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN", "AMP_API_KEY", "CURSOR_API_KEY",
	"ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_API_KEY",
	"GOOGLE_GENERATIVE_AI_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY", "DEEPSEEK_API_KEY", "GROQ_API_KEY",
	"MISTRAL_API_KEY", "XAI_API_KEY",
}

// codeRabbitKey is a reviewer's key, which no coding agent needs.
const codeRabbitKey = "CODERABBIT_API_KEY"

var modelKeys = slices.Concat(keyNames(providers...), otherKeys, []string{codeRabbitKey})

func keyNames(ps ...*provider) []string {
	var names []string
	for _, p := range ps {
		for _, k := range p.keys {
			names = append(names, k.name)
		}
	}
	return names
}

// key returns the first of the provider's keys that env holds.
func (p *provider) key(env variables) (keyVar, bool) {
	for _, k := range p.keys {
		if env.get(k.name) != "" {
			return k, true
		}
	}
	return keyVar{}, false
}

func (p *provider) baseURL(env variables) string {
	return strings.TrimRight(cmp.Or(env.get(p.baseURLVar), p.defaultURL), "/")
}

// Secrets returns the values of the model keys in env, and of the other credentials that Ralph shows to a provider.
func Secrets(env []string) []string {
	values := slices.Concat(cloud.Secrets(env), variables(env).headerSecrets())
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if value = strings.TrimSpace(value); value != "" && slices.Contains(modelKeys, name) {
			values = append(values, value)
		}
	}
	return values
}

// WithoutKeys returns env less the model keys.
func WithoutKeys(env []string) []string {
	return environ.Without(environ.Without(env, modelKeys...), customHeadersVar)
}

// variables is a list of NAME=value in which the last entry for a name counts.
type variables []string

// get trims the value, because a key that came from a file often ends in a newline.
func (e variables) get(name string) string { return strings.TrimSpace(environ.Get(e, name)) }

func (e variables) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return e.get(name) != "" })
}

// transport reaches providers by way of the HTTP proxy that e names, if any.
func (e variables) transport() *http.Transport {
	either := func(name string) string { return cmp.Or(e.get(name), e.get(strings.ToLower(name))) }
	route := (&httpproxy.Config{
		HTTPProxy:  either("HTTP_PROXY"),
		HTTPSProxy: either("HTTPS_PROXY"),
		NoProxy:    either("NO_PROXY"),
	}).ProxyFunc()
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.Proxy = func(r *http.Request) (*url.URL, error) { return route(r.URL) }
	return t
}
