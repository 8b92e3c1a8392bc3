package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"ralph/internal/agent/cloud"
	"ralph/internal/agent/modelproxy"
	"ralph/internal/proc"
)

// anthropicIdentity names an agent that uses Anthropic's models, through a cloud if the host has chosen one.
func (h Host) anthropicIdentity(agent, keyRemedy string) identity {
	if name := cloud.Chosen(h.Environ); name != "" {
		return identity{name: agent, provider: name, loginRemedy: cloud.Remedy(name)}
	}
	return identity{name: agent, provider: anthropicAPI.name, loginRemedy: keyRemedy}
}

// signsFor reports whether Claude Code reaches a cloud through Ralph's proxy. A repository that was granted the
// cloud's switch goes there by itself.
func (h Host) signsFor(site proc.Site) bool {
	return h.Worker && cloud.Chosen(h.Environ) != "" && !usesOwnCloud(site.Env)
}

func usesOwnCloud(env variables) bool {
	return cloud.Chosen(env) != "" || env.hasAny("CLAUDE_CODE_USE_FOUNDRY")
}

// openCloud returns the host's account with its cloud. Its errors are faults that are no story's.
func (h Host) openCloud(ctx context.Context, agent string) (cloud.Account, error) {
	account, err := cloud.Open(ctx, h.Environ, variables(h.Environ).transport(), h.Redactor)
	return account, h.cloudFault(agent, err)
}

func (h Host) cloudFault(agent string, err error) error {
	if err == nil {
		return nil
	}
	text := h.Redactor.String(err.Error())
	missing, ok := errors.AsType[*modelproxy.CredentialError](err)
	if !ok {
		return &StartError{fmt.Sprintf("%s cannot use %s: %s", agent, cloud.Chosen(h.Environ), text)}
	}
	p := problem{kind: outage, text: text}
	if missing.Status == http.StatusUnauthorized {
		p.kind = loginFault
	}
	return p.fault(h.anthropicIdentity(agent, ""), false, time.Now())
}

// checkCloud confirms that Ralph has credentials for its cloud.
func (h Host) checkCloud(ctx context.Context, agent string) error {
	account, err := h.openCloud(ctx, agent)
	if err != nil {
		return err
	}
	return h.cloudFault(agent, account.Check(ctx))
}

// connectCloud sends the session's Claude Code to a proxy that signs its requests, and returns the account.
func (l *launch) connectCloud(ctx context.Context, agent string) (cloud.Account, error) {
	account, err := l.host.openCloud(ctx, agent)
	if err != nil {
		return nil, err
	}
	transport := l.newTransport(anthropicAPI)
	transport.Signer = account
	if proxy := l.startProxy(modelproxy.Upstream{BaseURL: account.BaseURL(), Transport: transport}, cloud.Chosen(l.host.Environ)); proxy != nil {
		for _, entry := range account.ClaudeEnv(proxy.URL(), proxy.Placeholder()) {
			// The proxy signs for its own region, so a repository's tests keep the one that they were granted.
			if name, value, _ := strings.Cut(entry, "="); name == "AWS_REGION" {
				l.offer(name, value)
			} else {
				l.set(name, value)
			}
		}
	}
	l.signed = true
	return account, nil
}
