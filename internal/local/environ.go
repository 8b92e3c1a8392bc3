package local

import (
	"fmt"
	"os"
	"strings"

	"ralph/internal/agent"
	"ralph/internal/proc/environ"
	"ralph/internal/text/redact"
)

// privateVariables hold the secrets that neither agents nor gates get.
var privateVariables = []string{
	"GITHUB_TOKEN", "GH_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_PAT", "GITHUB_PERSONAL_ACCESS_TOKEN",
	"RALPH_PRIVATE_KEY", "RALPH_WEBHOOK_SECRET", "RALPH_ADMIN_TOKEN", "RALPH_REDIS_URL",
}

// agentEnviron is the environment less the private variables.
func agentEnviron() []string {
	return environ.Without(os.Environ(), privateVariables...)
}

// CommandEnviron is agentEnviron less the model keys, for gates, git and bd.
func CommandEnviron() []string { return agent.WithoutKeys(agentEnviron()) }

// secretValues returns the values that are redacted from all output, and never committed.
func secretValues() []string {
	secrets := agent.Secrets(os.Environ())
	for _, name := range privateVariables {
		// An address with no password, such as redis://localhost:6379, is ordinary text in a project.
		if value := strings.TrimSpace(os.Getenv(name)); name != "RALPH_REDIS_URL" || strings.Contains(value, "@") {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// AgentHost returns what starts agents with the user's own logins.
func AgentHost() (host agent.Host, err error) {
	host = agent.Host{Environ: agentEnviron(), Redactor: redact.New(secretValues()...)}
	if host.Prices, err = agent.ParsePrices(os.Getenv("RALPH_PRICES")); err != nil {
		return host, fmt.Errorf("RALPH_PRICES: %w", err)
	}
	return host, nil
}
