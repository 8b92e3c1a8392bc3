// Package sandbox decides what a repository's commands may read, write and find in their environment, and confines
// them to that with Landlock.
package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"ralph/internal/proc/environ"
)

// Policy lists all that a confined command can reach. A directory includes everything below it.
type Policy struct {
	Write, Read []string
	// List holds directories whose names can be listed although only some of their files can be read.
	List []string
	// Names holds paths as they were given, before their links were followed. It opens nothing.
	Names []string
}

// Profile is the operator's settings.
type Profile struct {
	// Enabled turns Landlock on. The environment is an allowlist either way.
	Enabled bool
	// Read holds more readable paths.
	Read []string
	// Deny holds paths that stay out of reach even below a readable directory. Only a Layout opens paths below them.
	Deny []string
	// CredentialFiles are denied too, by the variable that names each, unless a Layout is granted that variable.
	CredentialFiles map[string]string
	// Withheld are variables that only a Layout's Grant passes on, such as a mirror's address with a token in its path.
	Withheld []string
	// Agents are the names of the agents' programs. One that is a launcher can read the files beside it.
	Agents []string
	// Environ is Ralph's own environment, which the allowlist filters.
	Environ []string
}

// Layout is the places that belong to one checkout. All its paths are absolute.
type Layout struct {
	Checkout, Home, Temp, Cache string
	// Read and Write hold more paths, such as the repository's objects.
	Read, Write []string
	// Grant names the variables of Profile.Environ that the operator granted to this repository.
	Grant []string
}

// Prepare creates the layout's Home, Temp and Cache, and returns the policy and the environment for its commands.
// The policy is nil when the sandbox is off.
func (p Profile) Prepare(l Layout) (policy *Policy, env []string, err error) {
	for _, path := range slices.Concat(l.writable(), l.Read) {
		if !filepath.IsAbs(path) {
			return nil, nil, fmt.Errorf("preparing the sandbox: %q is not an absolute path", path)
		}
	}
	for _, dir := range []string{l.Home, l.Temp, l.Cache} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, nil, fmt.Errorf("preparing the sandbox: %w", err)
		}
	}
	if err := configureCaches(l.Home); err != nil {
		return nil, nil, fmt.Errorf("preparing the sandbox: %w", err)
	}
	host := variables(environ.Map(environ.WithoutFunc(p.Environ, func(name string) bool {
		return slices.Contains(p.Withheld, name) && !slices.Contains(l.Grant, name)
	})))
	if env, err = host.allow(l); err != nil || !p.Enabled {
		return nil, env, err
	}
	if policy, err = p.policy(host, l); err != nil {
		return nil, nil, fmt.Errorf("preparing the sandbox: %w", err)
	}
	return policy, env, nil
}

func (l Layout) writable() []string {
	return append([]string{l.Checkout, l.Home, l.Temp, l.Cache}, l.Write...)
}

var (
	systemDirs = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/usr", "/etc", "/opt", "/proc", "/sys",
		"/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew", "/var/lib/dpkg", "/var/cache/fontconfig",
		// Name resolution and certificates, which are often links out of /etc.
		"/etc/resolv.conf", "/etc/hosts", "/run/systemd/resolve", "/run/nscd", "/var/lib/ca-certificates",
	}
	// systemSecrets are patterns for what a root process could read as their owner, even without capabilities.
	systemSecrets = []string{
		"/etc/shadow*", "/etc/gshadow*", "/etc/security/opasswd", "/etc/sudoers*", "/etc/ssh/ssh_host_*_key",
		"/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt", "/etc/krb5.keytab", "/etc/wireguard",
		"/etc/kubernetes", "/etc/rancher", "/etc/docker", "/etc/redis*", "/etc/credstore*",
		// The usual homes of a service's environment.
		"/etc/environment", "/etc/systemd/system", "/etc/ralph*", "/etc/default/ralph*", "/etc/sysconfig/ralph*",
	}
	devices = []string{
		"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts",
		"/dev/shm",
	}
)

func (p Profile) policy(host variables, l Layout) (*Policy, error) {
	hidden := slices.Clone(p.Deny)
	for name, path := range p.CredentialFiles {
		if !slices.Contains(l.Grant, name) {
			hidden = append(hidden, path)
		}
	}
	deny, err := denied(hidden)
	if err != nil {
		return nil, err
	}
	own := resolveAll(outermost(l.writable()))
	for _, path := range deny {
		if withinAny(path, own) {
			return nil, fmt.Errorf("%s must stay out of reach, but lies in a directory that commands write; move it", path)
		}
	}
	policy := &Policy{Write: slices.Concat(own, without(resolveAll(devices), deny)), Names: slices.Concat(p.Read, l.Read, l.writable())}

	secrets := host.secretPaths()
	for _, path := range without(outermost(resolveAll(systemDirs)), deny) {
		policy.Read = append(policy.Read, without([]string{path}, secrets)...)
		if holdsAny(path, secrets) && !holdsAny(path, resolveAll([]string{host["HOME"]})) {
			policy.List = append(policy.List, path)
		}
	}
	policy.Read = append(policy.Read, without(resolveAll(slices.Concat(host.toolchains(p.Agents), p.Read)), deny)...)
	for _, path := range l.Read {
		// A command could have put a link at a path in its own directories, which it can read anyway.
		if !withinAny(filepath.Clean(path), l.writable()) {
			policy.Read = append(policy.Read, carve(resolve(path), deny)...)
		}
	}
	policy.Read = slices.DeleteFunc(outermost(policy.Read), func(path string) bool { return withinAny(path, own) })
	return policy, nil
}

// denied returns where each path leads and, for a link, also where the link itself is.
func denied(paths []string) ([]string, error) {
	var deny []string
	for _, path := range paths {
		if path == "" {
			continue
		}
		abs, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		deny = append(deny, resolve(abs), filepath.Join(resolve(filepath.Dir(abs)), filepath.Base(abs)))
	}
	return deny, nil
}

// secretPaths returns what is left out of the system directories: their secrets, and the operator's home.
func (e variables) secretPaths() []string {
	var paths []string
	for _, pattern := range systemSecrets {
		found, _ := filepath.Glob(pattern) // fails only for a malformed pattern
		paths = append(paths, found...)
	}
	// System accounts have homes such as / and /usr/sbin, which are nobody's own.
	for _, home := range resolveAll([]string{e["HOME"]}) {
		if filepath.Dir(home) != "/" && !slices.Contains([]string{"/usr/bin", "/usr/sbin"}, home) {
			paths = append(paths, home)
		}
	}
	return paths
}
