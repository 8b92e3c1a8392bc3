package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// installation is a kind of directory that a toolchain is installed in, above its programs.
type installation struct {
	// signs are patterns, any of which identifies it.
	signs []string
	// parts are patterns for what its programs need. Settings files, where credentials live, are not among them.
	parts []string
}

var installations = []installation{
	{ // Go
		signs: []string{"pkg/tool/*/compile"},
		parts: []string{"VERSION", "go.env", "api", "bin", "lib", "misc", "pkg", "src"},
	},
	{ // pyenv, rbenv, asdf, mise and their like
		signs: []string{"shims"},
		parts: []string{"bin", "completions", "installs", "lib", "libexec", "plugins", "*env.d", "shims", "version", "versions"},
	},
	{ // Node, Python and its virtual environments, conda, Rust, Ruby, Java, PostgreSQL
		signs: []string{
			"lib/node_modules", "include/node", "lib/python3*", "pyvenv.cfg", "conda-meta", "lib/rustlib", "lib/ruby",
			"lib/jvm.cfg", "bin/pg_ctl",
		},
		parts: []string{
			"bin", "conda-meta", "conf", "include", "jmods", "lib", "lib64", "libexec", "pyvenv.cfg", "release", "share",
			"ssl", "*-conda-*",
		},
	},
}

// sharedDirs hold many people's files, so they are never a toolchain, whatever PATH says.
var sharedDirs = []string{"/tmp", "/var/tmp", "/var/lib", "/dev/shm", "/run", "/home", "/root", "/mnt", "/srv", "/etc"}

// toolchains returns what the programs on PATH need to read, and Ralph's own binary.
func (e variables) toolchains(agents []string) []string {
	f := finder{
		agents: agents,
		home:   resolve(e["HOME"]),
		shared: resolveAll(append([]string{e["HOME"], e["TMPDIR"]}, sharedDirs...)),
		seen:   map[string]bool{},
	}
	for _, dir := range resolveAll(filepath.SplitList(e["PATH"])) {
		f.programs(dir)
	}
	for _, name := range pathVariables {
		for _, path := range resolveAll(filepath.SplitList(e.get(name))) {
			f.add(path)
		}
	}
	if self, err := os.Executable(); err == nil {
		f.add(self)
	}
	return f.paths
}

// finder collects the paths of toolchains.
type finder struct {
	home   string
	agents []string
	shared []string
	seen   map[string]bool
	paths  []string
}

func (f *finder) add(path string) {
	if path = resolve(path); !holdsAny(path, f.shared) {
		f.paths = append(f.paths, path)
	}
}

// programs adds a directory of programs, its installation, and those of the programs that it links to.
func (f *finder) programs(dir string) {
	if f.seen[dir] || holdsAny(dir, f.shared) {
		return
	}
	f.seen[dir] = true
	f.add(dir)
	if modules, ok := nodeModules(dir); ok {
		f.add(modules)
	} else {
		f.installation(filepath.Dir(dir))
	}
	entries, _ := os.ReadDir(dir) // PATH often names directories that do not exist
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			f.linked(filepath.Join(dir, entry.Name()))
		}
	}
}

// linked adds the program that a link leads to.
func (f *finder) linked(link string) {
	if info, err := os.Stat(link); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	program := resolve(link)
	dir := filepath.Dir(program)
	if modules, ok := nodeModules(dir); ok {
		f.add(modules)
	} else if filepath.Base(dir) == "bin" {
		f.programs(dir)
	} else if !f.seen[dir] {
		if f.add(program); f.isLauncher(filepath.Base(link), program) {
			f.add(dir)
		}
	}
}

// installation adds the parts of prefix that a toolchain needs, if it holds one.
func (f *finder) installation(prefix string) {
	if holdsAny(prefix, f.shared) {
		return
	}
	for _, kind := range installations {
		if len(glob(prefix, kind.signs)) == 0 {
			continue
		}
		for _, part := range glob(prefix, kind.parts) {
			// ~/.local/share holds every application's data, logins included.
			if part != filepath.Join(f.home, ".local", "share") {
				f.add(part)
			}
		}
		// A virtual environment's interpreter lives elsewhere.
		f.programs(resolve(filepath.Join(prefix, "bin")))
	}
}

// nodeModules returns the outermost node_modules directory in path, where a package finds its dependencies.
func nodeModules(path string) (string, bool) {
	before, _, ok := strings.Cut(path+"/", "/node_modules/")
	return before + "/node_modules", ok
}

// glob returns the paths below dir that match any of the patterns. The name of dir is not a pattern.
func glob(dir string, patterns []string) []string {
	var paths []string
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // fails only for a malformed pattern
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
