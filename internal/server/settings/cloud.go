package settings

import "ralph/internal/agent/cloud"

// CloudFiles returns the files with Ralph's credentials for a cloud, but for those whose variable is granted.
func (s Server) CloudFiles() (paths []string) {
	for name, path := range cloud.CredentialFiles(s.Environ) {
		if !s.Sandbox.Grants.Has(name) {
			paths = append(paths, path)
		}
	}
	return paths
}
