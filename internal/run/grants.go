package run

import (
	"cmp"

	"ralph/internal/git/checkout"
	"ralph/internal/proc/egress"
	"ralph/internal/proc/sandbox"
	"ralph/internal/text/redact"
	"ralph/internal/trigger"
)

// forRepo returns the service as it works on one repository, where what was granted to that repository is a secret too.
func (s *Service) forRepo(repo trigger.Repo) *Service {
	secrets := s.cfg.granted(repo).Secrets
	if len(secrets) == 0 {
		return s
	}
	own := *s
	own.cfg.Redactor = s.cfg.Redactor.With(secrets...)
	own.cfg.Agents.Redactor = own.cfg.Redactor
	return &own
}

func (c *Config) granted(repo trigger.Repo) sandbox.Granted {
	return c.Grants.For(repo.FullName(), c.Sandbox.Environ)
}

// granted returns what the checkouts' commands get of RALPH_GRANT_ENV.
func (b *baseBranch) granted() sandbox.Granted {
	if b.noGrants {
		return sandbox.Granted{}
	}
	return b.worker.granted(b.repo)
}

// setupGrant returns nil unless something is granted to setup alone. start is an earlier commit of the base, or "".
func (b *baseBranch) setupGrant(start string) *checkout.SetupGrant {
	granted := b.granted()
	if len(granted.Setup) == 0 {
		return nil
	}
	return &checkout.SetupGrant{
		Env: granted.Setup, Hosts: egress.HostsOf(sandbox.Mirrors(granted.Setup)...), Commits: []string{b.commit, cmp.Or(start, b.commit)},
		Secrets: redact.New(b.worker.Grants.For(b.repo.FullName(), granted.Setup).Secrets...),
	}
}
