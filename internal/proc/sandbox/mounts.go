package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/proc/environ"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// Mounts is what a checkout's mount namespace changes. All its paths are absolute, and its directories exist.
type Mounts struct {
	// Tmp is the empty directory that commands see as /tmp.
	Tmp   string
	Cache CacheMount
}

// CacheMount shows a checkout's caches at a path that is the same for every checkout. The zero value shows nothing.
type CacheMount struct {
	// Dir is Layout.Cache, which takes all that commands write. They see it at Target.
	Dir, Target string
	// Base, if set, shows through Dir where the kernel allows an overlay, which needs the empty directory Work.
	Base, Work string
}

// Namespace describes a mount namespace completely.
//
// Landlock gives everything below a directory that directory's rights, across mounts too. So whatever commands need
// from the host's /tmp is mounted in theirs one path at a time, and read-only unless they may write it.
type Namespace struct {
	Mounts
	// TmpPath is where /tmp leads.
	TmpPath string
	// Binds are the paths kept from the host's /tmp, parents first.
	Binds []Bind
	// Reserved are entries of /tmp that lead to a bind, or that the environment names. They can be passed through, but
	// neither listed, changed nor replaced.
	Reserved []string
	// Covered are paths of the host's that commands find empty.
	Covered []string
}

// Bind is a file, directory or link of the host's that keeps its path.
type Bind struct {
	Path     string
	Writable bool
}

// Isolate returns the namespace for commands with this policy and environment, and the two as they are inside it.
func (p Policy) Isolate(env []string, m Mounts) (Namespace, *Policy, []string, error) {
	n := Namespace{Mounts: m, TmpPath: resolve("/tmp")}
	p.Write = slices.Clone(p.Write)
	if m.Cache.Dir != "" {
		n.Cache.Target = resolve(m.Cache.Target)
		private := resolve(m.Cache.Dir)
		p.Write = append(slices.DeleteFunc(p.Write, func(path string) bool { return path == private }), n.Cache.Target)
		env = moveCaches(env, m.Cache.Dir, n.Cache.Target)
	}
	if withinAny(n.TmpPath, slices.Concat(p.Read, p.Write)) {
		return n, nil, nil, fmt.Errorf("commands were given this machine's own %s; take it out of RALPH_SANDBOX_READ", n.TmpPath)
	}
	names := slices.Concat(p.Names, pathsIn(env))
	n.Binds = n.binds(p, names)
	n.Reserved = n.reserved(names)
	p.Write = append(p.Write, n.TmpPath)
	return n, &p, env, nil
}

// pathsIn returns the absolute paths in the values of an environment.
func pathsIn(env []string) []string {
	var paths []string
	for _, value := range variables(environ.Map(env)) {
		paths = append(paths, filepath.SplitList(value)...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// hides reports whether the private /tmp covers a path of the host's.
func (n Namespace) hides(path string) bool { return path != n.TmpPath && within(path, n.TmpPath) }

func (n Namespace) binds(p Policy, names []string) []Bind {
	writable := map[string]bool{}
	for _, path := range slices.Concat(p.Read, p.Write) {
		if _, err := os.Stat(path); err == nil && n.hides(path) {
			writable[path] = withinAny(path, p.Write)
		}
	}
	bound := slices.Collect(maps.Keys(writable))
	// A policy holds where links lead, but commands go by the links.
	links := n.linksAbove(bound)
	for _, name := range names {
		links = append(links, linksOn(name)...)
	}
	for _, link := range links {
		if n.hides(link) && !withinAny(link, bound) {
			writable[link] = false
		}
	}
	var binds []Bind
	for _, path := range slices.Sorted(maps.Keys(writable)) {
		binds = append(binds, Bind{Path: path, Writable: writable[path]})
	}
	return binds
}

// linksAbove returns the links in the directories between /tmp and the paths, such as a toolchain's lib64.
func (n Namespace) linksAbove(paths []string) []string {
	var links []string
	seen := map[string]bool{}
	for _, path := range paths {
		for dir := filepath.Dir(path); n.hides(dir) && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			entries, _ := os.ReadDir(dir) // what cannot be listed stays out of reach
			for _, entry := range entries {
				if entry.Type()&fs.ModeSymlink != 0 {
					links = append(links, filepath.Join(dir, entry.Name()))
				}
			}
		}
	}
	return links
}

// linksOn returns the links that are followed on the way to an absolute path.
func linksOn(path string) []string {
	var links []string
	dir, rest := "/", strings.Split(path, "/")
	for len(rest) > 0 && len(links) < maxLinks {
		next := filepath.Join(dir, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil {
			dir = next
			continue
		}
		links, rest = append(links, next), append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			dir = "/"
		}
	}
	return links
}

// reserved covers the names too, or a command could put its own program in a directory on PATH that the host lacks.
func (n Namespace) reserved(names []string) []string {
	paths := resolveAll(names)
	for _, bind := range n.Binds {
		paths = append(paths, bind.Path)
	}
	entries := map[string]bool{}
	for _, path := range paths {
		if n.hides(path) {
			entries[n.entry(path)] = true
		}
	}
	for _, bind := range n.Binds {
		delete(entries, bind.Path)
	}
	return slices.Sorted(maps.Keys(entries))
}

// entry returns the entry of /tmp that a hidden path is, or lies below.
func (n Namespace) entry(path string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(path, n.TmpPath+"/"), "/")
	return filepath.Join(n.TmpPath, name)
}

// Lacks returns the binds for what a policy has come to read since n was made, such as a tool that was installed
// later. They all lie in reserved entries, since commands could interfere anywhere else.
func (n Namespace) Lacks(p Policy) []Bind {
	var lacking []Bind
	for _, path := range p.Read {
		overlaps := func(b Bind) bool { return within(path, b.Path) || within(b.Path, path) }
		if !withinAny(path, n.Reserved) || slices.ContainsFunc(n.Binds, overlaps) || slices.ContainsFunc(lacking, overlaps) {
			continue
		}
		if _, err := os.Stat(path); err == nil {
			lacking = append(lacking, Bind{Path: path})
		}
	}
	return lacking
}

// OnHost returns p with its paths below /tmp moved to hostTmp, which leads to the host's /tmp from inside the
// namespace. Rules then never depend on what commands have done to their own.
func (n Namespace) OnHost(p Policy, hostTmp string) *Policy {
	move := func(paths []string) []string {
		moved := slices.Clone(paths)
		for i, path := range paths {
			if n.hides(path) {
				moved[i] = hostTmp + strings.TrimPrefix(path, n.TmpPath)
			}
		}
		return moved
	}
	return &Policy{Write: move(p.Write), Read: move(p.Read), List: move(p.List)}
}
