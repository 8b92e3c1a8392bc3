package sandbox

import (
	"os"
	"slices"
	"strings"
)

// resolvers are where the machine's name services listen. They would look up any name for a command.
var resolvers = []string{"/run/systemd/resolve", "/run/nscd"}

// HostSockets returns the paths to cover where the network is closed: all of /run that commands with this policy and
// environment do not need. A network namespace does not stop a connection to a Unix socket, and nor does an older Landlock.
func (p Policy) HostSockets(env []string) []string {
	needed := slices.Concat(p.Read, p.Write)
	for _, name := range slices.Concat(p.Names, pathsIn(env)) {
		needed = append(needed, linksOn(name)...)
	}
	// A data directory below /run gains tools later, so its whole entry stays.
	for _, path := range p.Write {
		if rest, ok := strings.CutPrefix(path, "/run/"); ok {
			entry, _, _ := strings.Cut(rest, "/")
			needed = append(needed, "/run/"+entry)
		}
	}
	needed = slices.DeleteFunc(needed, func(path string) bool { return withinAny(path, resolvers) || isResolverFile(path) })
	return without(slices.DeleteFunc(outermost(resolveAll([]string{"/run", "/var/run"})), missing), needed)
}

func isResolverFile(path string) bool { return path == resolve("/etc/resolv.conf") }

func missing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}
