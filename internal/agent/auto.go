package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"ralph/internal/proc"
)

// autoAgent is the first installed agent for which there is a key or a login, or else API mode if there is a key.
type autoAgent struct {
	host  Host
	model string
	// logins remembers, by an adapter's name, whether its CLI said that the user is logged in.
	logins *sync.Map
}

// pick runs the CLIs' own login checks only if ask is set, and only where there is a choice.
func (a autoAgent) pick(ctx context.Context, site proc.Site, ask bool) (Agent, error) {
	var installed []cliAgent
	for _, ad := range adapters {
		if _, ok := site.LookPath(ad.programs[0]); ok {
			installed = append(installed, cliAgent{host: a.host, adapter: ad, model: a.model})
		}
	}
	api := apiAgent{host: a.host, model: a.model}
	if len(installed) == 1 && !api.hasKey() {
		return installed[0], nil
	}
	for _, cli := range installed {
		if cli.hasKey(site) || a.loggedIn(ctx, cli, site, ask) {
			return cli, nil
		}
	}
	switch {
	case api.hasKey():
		return api, nil
	case len(installed) == 0:
		return nil, &StartError{fmt.Sprintf("no agent is installed: install one of %s, or set ANTHROPIC_API_KEY for API mode, or set agent_command in ralph.json",
			strings.Join(Names(), ", "))}
	}
	// A CLI that cannot be asked may well be logged in. Otherwise the first one's Check gives the remedy.
	return installed[max(0, slices.IndexFunc(installed, func(cli cliAgent) bool { return !a.host.Worker && cli.checkLogin == nil }))], nil
}

func (a autoAgent) loggedIn(ctx context.Context, cli cliAgent, site proc.Site, ask bool) bool {
	if a.host.Worker || cli.checkLogin == nil {
		return false
	}
	if answer, known := a.logins.Load(cli.name); known || !ask {
		return answer != false
	}
	answer := cli.Check(ctx, site) == nil
	if ctx.Err() == nil {
		a.logins.Store(cli.name, answer)
	}
	return answer
}

func (a autoAgent) Name() string {
	picked, err := a.pick(context.Background(), proc.Site{Env: a.host.Environ}, true)
	if err != nil {
		return "auto"
	}
	return picked.Name()
}

func (a autoAgent) Provider() string {
	picked, err := a.pick(context.Background(), proc.Site{Env: a.host.Environ}, false)
	if err != nil {
		return "auto"
	}
	return picked.Provider()
}

func (a autoAgent) Check(ctx context.Context, site proc.Site) error {
	picked, err := a.pick(ctx, site, true)
	if err != nil {
		return err
	}
	return picked.Check(ctx, site)
}

func (a autoAgent) Run(ctx context.Context, s Session) (Result, error) {
	picked, err := a.pick(ctx, s.Site, true)
	if err != nil {
		return Result{}, err
	}
	return picked.Run(ctx, s)
}
