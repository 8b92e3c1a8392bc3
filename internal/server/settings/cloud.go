package settings

import (
	"slices"

	"ralph/internal/agent/cloud"
	"ralph/internal/proc/environ"
)

// AgentEnviron returns the variables that choose the worker's own provider. A cloud's switch that is granted is not
// among them: it is meant for those repositories alone.
func (s Server) AgentEnviron() []string {
	return environ.WithoutFunc(s.Environ, func(name string) bool { return slices.Contains(cloud.Switches, name) && s.Sandbox.Grants.Has(name) })
}

// CloudFiles returns the files with Ralph's credentials for a cloud, by the variable that names each.
func (s Server) CloudFiles() map[string]string { return cloud.CredentialFiles(s.Environ) }
