package settings

import (
	"cmp"

	"ralph/internal/proc"
	"ralph/internal/proc/egress"
)

// The values of RALPH_NETWORK.
const (
	NetworkOpen      = "open"
	NetworkAllowlist = "allowlist"
)

// Network is what a repository's commands can reach over the network.
type Network struct {
	// Closed is set for an allowlist, to which Allow adds.
	Closed bool
	Allow  []string
}

// network takes the mode that `ralph setup` saved, unless the environment has one.
func (e *reader) network(saved string, sandboxed bool) Network {
	mode := cmp.Or(saved, NetworkOpen)
	if e.text("RALPH_NETWORK") != "" {
		mode = e.choice("RALPH_NETWORK", NetworkOpen, NetworkAllowlist)
	}
	n := Network{Closed: mode != NetworkOpen, Allow: parse(e, "RALPH_NETWORK_ALLOW", egress.ParseList)}
	if n.Closed && !sandboxed {
		e.fail("RALPH_NETWORK", "is allowlist, which needs the sandbox; unset RALPH_SANDBOX, or set RALPH_NETWORK=open")
	}
	return n
}

// Allowlist returns the policy that a closed network has, or would have.
func (s Server) Allowlist() egress.Policy {
	return egress.Policy{Operator: s.Sandbox.Network.Allow, Environ: s.Environ}
}

func (e *reader) limits() proc.Limits {
	return proc.Limits{MemoryMB: e.count("RALPH_MEMORY_LIMIT_MB", 0, 0), Processes: e.count("RALPH_PROCESS_LIMIT", 0, 0)}
}
