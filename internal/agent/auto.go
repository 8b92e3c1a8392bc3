package agent

import (
	"context"
	"fmt"
	"strings"

	"ralph/internal/proc"
)

// autoAgent is the first known agent that is installed, or else API mode if there is a key.
type autoAgent struct {
	host  Host
	model string
}

func (a autoAgent) pick(site proc.Site) (Agent, error) {
	for _, ad := range adapters {
		if _, ok := site.LookPath(ad.programs[0]); ok {
			return cliAgent{host: a.host, adapter: ad, model: a.model}, nil
		}
	}
	api := apiAgent(a)
	if _, ok := api.key(); ok {
		return api, nil
	}
	return nil, &StartError{fmt.Sprintf("no agent is installed: install one of %s, or set ANTHROPIC_API_KEY for API mode, or set agent_command in ralph.json",
		strings.Join(Names(), ", "))}
}

func (a autoAgent) Name() string {
	picked, err := a.pick(proc.Site{Env: a.host.Environ})
	if err != nil {
		return "auto"
	}
	return picked.Name()
}

func (a autoAgent) Provider() string {
	picked, err := a.pick(proc.Site{Env: a.host.Environ})
	if err != nil {
		return "auto"
	}
	return picked.Provider()
}

func (a autoAgent) Check(ctx context.Context, site proc.Site) error {
	picked, err := a.pick(site)
	if err != nil {
		return err
	}
	return picked.Check(ctx, site)
}

func (a autoAgent) Run(ctx context.Context, s Session) (Result, error) {
	picked, err := a.pick(s.Site)
	if err != nil {
		return Result{}, err
	}
	return picked.Run(ctx, s)
}
