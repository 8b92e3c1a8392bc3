package project

import (
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/project/command"
)

// A Download fetches a tree's dependencies without running any of its code or obeying any of its settings, so that
// it may be given a registry's token. It knows npm, Go and pip.
type Download struct {
	// Files are all that Fetch needs, by path. They go in an empty directory.
	Files map[string]string
	// Fetch are shell commands, which run in that directory and leave what they got in its DownloadDir. Any may fail.
	Fetch []string
}

// DownloadDir is where a Download leaves its packages.
const DownloadDir = ".packages"

const (
	maxLockFile          = 64 << 20
	maxRequirementsFiles = 100
	// npm would run the scripts of a git dependency, and some versions those of a linked one, despite --ignore-scripts.
	npmFetch = "npm install --ignore-scripts --script-shell=true --git=false --install-links=false --no-audit --no-fund"
	findPip  = `python=python3; python3 -c 'import pip' 2>/dev/null || { python3 -m venv .pip || exit; python=.pip/bin/python; }; `
	// Building a source distribution would run its code.
	pipFetch = `"$python" -m pip download --quiet --disable-pip-version-check --only-binary=:all: --dest ` + DownloadDir + `/wheels`
)

var (
	// packageKeys are those of package.json that say what to install.
	packageKeys = set("name version workspaces overrides dependencies devDependencies optionalDependencies peerDependencies peerDependenciesMeta")
	// plainRequirement has no URL, path, option or variable.
	plainRequirement     = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*\s*(\[[\w\s.,-]*\])?\s*([<>=!~(][\w\s.,*+<>=!~()]*)?(;[\w\s.,'"<>=!~()]*)?$`)
	includedRequirements = regexp.MustCompile(`(?m)^\s*(?:-r|--requirement)[ =]*(\S+)`)
	requirementsEnd      = regexp.MustCompile(`\s+(#|--|\\).*`)
)

// PlanDownload returns the download for a tree. Only base is trusted to say where a registry is.
func PlanDownload(base, tree fs.FS) Download {
	r, trusted := newRepository(tree), newRepository(base)
	r.discover()
	d := Download{Files: map[string]string{}}
	var requirements []string
	for _, p := range r.projects {
		switch p.ecosystem {
		case nodeEcosystem:
			d.addNode(p, folder{trusted.tree, p.dir})
		case goEcosystem:
			for _, f := range append([]folder{p.folder}, p.members...) {
				d.copy(f, "go.mod", "go.sum", "go.work", "go.work.sum")
			}
			d.fetchIn(p.folder, "go mod download", "go", `"$GOMODCACHE/cache/download"`)
		case pythonEcosystem:
			for _, f := range append([]folder{p.folder}, p.members...) {
				requirements = append(requirements, plainRequirements(f)...)
			}
			if runner, _, _ := strings.Cut(pythonRunner(p.folder), " "); runner == "pytest" || runner == "tox" {
				requirements = append(requirements, runner)
			}
		}
	}
	if len(requirements) > 0 {
		d.Files[".requirements"] = strings.Join(requirements, "\n") + "\n"
		// One requirement that has no wheel must not cost the others.
		d.Fetch = append(d.Fetch, findPip+pipFetch+` -r .requirements || `+
			`{ while read -r line; do `+pipFetch+` "$line" </dev/null; done <.requirements; false; }`)
	}
	return d
}

func (d *Download) addNode(p *project, onBase folder) {
	if managerOf(p.folder).name != "npm" {
		return
	}
	for _, f := range append([]folder{p.folder}, p.members...) {
		sections := maps.Clone(command.ReadPackage(f.read("package.json")).Sections)
		maps.DeleteFunc(sections, func(key string, _ json.RawMessage) bool { return !packageKeys[key] })
		text, _ := json.Marshal(sections) // What was decoded always encodes.
		d.Files[f.path("package.json")] = string(text)
	}
	d.copy(p.folder, "package-lock.json", "npm-shrinkwrap.json")
	d.copy(onBase, ".npmrc")
	d.fetchIn(p.folder, npmFetch, "npm", `"$npm_config_cache/_cacache"`)
}

func (d *Download) copy(f folder, names ...string) {
	for _, name := range names {
		resolved, _ := f.tree.Resolve(f.path(name))
		if file := f.tree.Open(resolved); file != nil {
			text, _ := io.ReadAll(io.LimitReader(file, maxLockFile)) // the tool explains a file that is cut short
			d.Files[f.path(name)], _ = string(text), file.Close()
		}
	}
}

// fetchIn adds a command that fills a cache, and has that cache copied once after the last such command.
func (d *Download) fetchIn(f folder, fetch, name, cache string) {
	save := "cp -R " + cache + " " + path.Join(DownloadDir, name)
	d.Fetch = append(slices.DeleteFunc(d.Fetch, func(c string) bool { return c == save }), "cd "+quote("./"+f.dir)+" && "+fetch, save)
}

// plainRequirements returns what a Python project needs to be built and tested.
func plainRequirements(f folder) (plain []string) {
	var all []string
	names := slices.Clone(requirementsFiles)
	for i := 0; i < min(len(names), maxRequirementsFiles); i++ {
		text := f.read(names[i])
		all = append(all, strings.Split(text, "\n")...)
		for _, m := range includedRequirements.FindAllStringSubmatch(text, maxRequirementsFiles) {
			if name := path.Join(path.Dir(names[i]), m[1]); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	doc := readTOML(f.read("pyproject.toml"))
	keys := []string{"project.dependencies", "build-system.requires"}
	for _, group := range devGroups {
		keys = append(keys, "project.optional-dependencies."+group, "dependency-groups."+group)
	}
	for _, key := range keys {
		for _, value := range valuesAt(doc, key) {
			list, _ := value.([]any)
			for _, item := range list {
				requirement, _ := item.(string)
				all = append(all, requirement)
			}
		}
	}
	if f.first("pyproject.toml", "setup.py") != "" {
		all = append(all, "setuptools", "wheel")
	}
	for _, line := range all {
		if line = strings.TrimSpace(requirementsEnd.ReplaceAllString(line, "")); plainRequirement.MatchString(line) && !strings.ContainsAny(line, "\r\n") {
			plain = append(plain, line)
		}
	}
	return plain
}

// UseDownload returns the shell command that puts the packages in dir into a checkout's caches, and the variables with
// which its setup finds them. withheld names the variables that the download had, and setup has not.
func UseDownload(dir string, withheld map[string]string) (script string, env []string) {
	script = `into() { [ ! -d "$1" ] || { mkdir -p "$2" && cp -Rf "$1/." "$2"; }; }; ` +
		`into ` + quote(dir+"/npm") + ` "$npm_config_cache/_cacache" && into ` + quote(dir+"/go") + ` "$GOMODCACHE/cache/download"`
	env = []string{"npm_config_prefer_offline=true", "PIP_FIND_LINKS=" + dir + "/wheels"}
	if withheld["PIP_INDEX_URL"] != "" {
		// pip would fall back to PyPI, where a stranger may have taken a private package's name.
		env = append(env, "PIP_NO_INDEX=1")
	}
	return script, env
}
