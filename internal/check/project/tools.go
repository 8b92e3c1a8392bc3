package project

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/mod/semver"

	"ralph/internal/check/project/workflow"
	"ralph/internal/config"
)

// maxTools bounds what a worker installs for one repository.
const maxTools = 40

// toolOfProgram names the tools that a program needs, the one that holds it first.
var toolOfProgram = map[string][]string{
	"node": {"node"}, "npm": {"node"}, "npx": {"node"}, "pnpm": {"pnpm", "node"}, "yarn": {"yarn", "node"}, "bun": {"bun"}, "deno": {"deno"},
	"go": {"go"}, "gofmt": {"go"}, "golangci-lint": {"golangci-lint", "go"}, "staticcheck": {"staticcheck", "go"}, "cargo": {"rust"},
	"python": {"python"}, "python3": {"python"}, "uv": {"uv", "python"}, "uvx": {"uv", "python"}, "poetry": {"poetry", "python"},
	"pdm": {"pdm", "python"}, "hatch": {"hatch", "python"}, "cmake": {"cmake"}, "ctest": {"cmake"}, "ninja": {"ninja"},
	"mvn": {"maven", "java"}, "mvnw": {"java"}, "gradle": {"gradle", "java"}, "gradlew": {"java"}, "bundle": {"ruby"}, "dotnet": {"dotnet"},
	"just": {"just"}, "task": {"task"}, "shellcheck": {"shellcheck"}, "actionlint": {"actionlint"},
}

// toolAliases are other spellings of tools' names, as asdf has them.
var toolAliases = map[string]string{"nodejs": "node", "golang": "go"}

// currentNode is the least that "lts/*" or "latest" can mean.
const currentNode = ">=24"

// nodeLines are the names by which nvm and setup-node know Node's versions.
var nodeLines = map[string]string{
	"lts/*": currentNode, "lts": currentNode, "latest": currentNode, "current": currentNode, "node": currentNode,
	"lts/gallium": "16", "lts/hydrogen": "18", "lts/iron": "20", "lts/jod": "22", "lts/krypton": "24",
}

// versionFiles hold one tool's version and nothing else.
var versionFiles = [][2]string{
	{".nvmrc", "node"}, {".node-version", "node"}, {".python-version", "python"}, {".go-version", "go"}, {".ruby-version", "ruby"},
	{".java-version", "java"}, {".bun-version", "bun"}, {".golangci-lint-version", "golangci-lint"}, {"rust-toolchain", "rust"}, {"rust-toolchain.toml", "rust"},
}

// managerFiles are those of mise and asdf, which name any number of tools.
var managerFiles = []string{"mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml", ".config/mise.toml", ".config/mise/config.toml", ".tool-versions"}

func isVersionFile(name string) bool {
	return slices.ContainsFunc(versionFiles, func(f [2]string) bool { return f[0] == path.Base(name) }) ||
		slices.ContainsFunc(managerFiles, func(file string) bool { return strings.HasSuffix("/"+name, "/"+file) })
}

// toolList keeps, for each tool, the first version that it is given.
type toolList []Tool

func (l *toolList) add(tool Tool) {
	tool.Name = cmp.Or(toolAliases[strings.ToLower(tool.Name)], tool.Name)
	if line, named := nodeLines[strings.ToLower(strings.TrimSpace(tool.Version))]; named && tool.Name == "node" {
		tool.Version, tool.OneOfMany = line, tool.OneOfMany || line == currentNode
	}
	if tool.Version = plainVersion(tool.Version); !tool.Valid() {
		return
	}
	switch i := slices.IndexFunc(*l, func(t Tool) bool { return t.Name == tool.Name }); {
	case i < 0 && len(*l) < maxTools:
		*l = append(*l, tool)
	case i >= 0 && (*l)[i].Version == "" && tool.Version != "" && (*l)[i].Source != config.FileName:
		(*l)[i] = tool
	}
}

func (l *toolList) note(name, version, source string) {
	l.add(Tool{Tool: config.Tool{Name: name, Version: version}, Source: source})
}

var (
	versionPrefix = regexp.MustCompile(`^(?:v|go|python-|ruby-|temurin-|openjdk-|corretto-|zulu-)(\d)`)
	numbered      = regexp.MustCompile(`^[\d^~<>=]`)
)

// plainVersion returns a version as config.Tool has it. A word such as "latest" or "system" asks for none in particular.
func plainVersion(version string) string {
	version, _, _ = strings.Cut(versionPrefix.ReplaceAllString(strings.TrimSpace(version), "$1"), "+")
	if !numbered.MatchString(version) || !workflow.Known(version) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(version, ".x"), ".x")
}

// tools returns the programs that the plan needs. Versions come from ralph.json, then from files that pin one, then
// from the workflows, and then from manifests, which give only a range.
func (r *repository) tools(cfg config.Config, plan Plan, fromCI []Tool) []Tool {
	var list toolList
	for _, tool := range cfg.Tools {
		list.note(tool.Name, tool.Version, config.FileName)
	}
	folders := []folder{r.root()}
	for _, s := range plan.Setup {
		folders = append(folders, folder{r.tree, path.Join(".", s.Dir)})
	}
	for _, g := range plan.Gates {
		folders = append(folders, folder{r.tree, r.innermost(g.WorkingDir)}, folder{r.tree, path.Join(".", g.WorkingDir)})
	}
	slices.SortStableFunc(folders, func(a, b folder) int {
		return cmp.Or(cmp.Compare(strings.Count(a.dir, "/"), strings.Count(b.dir, "/")), cmp.Compare(a.workingDir(), b.workingDir()))
	})
	folders = slices.Compact(folders)
	for _, f := range folders {
		list.addPinned(f)
	}
	slices.SortStableFunc(fromCI, func(a, b Tool) int { return workflow.Newest(plainVersion(a.Version), plainVersion(b.Version)) })
	for _, tool := range fromCI {
		if tool.Name != "go" || !slices.ContainsFunc(folders, func(f folder) bool { return tooOldForModule(tool.Version, f) }) {
			list.add(tool)
		}
	}
	r.addPrograms(&list, plan)
	for _, f := range folders {
		list.addRanges(f)
	}
	return list
}

func (l *toolList) addPinned(f folder) {
	for _, file := range managerFiles {
		versions := managedVersions(file, f.read(file))
		for _, name := range slices.Sorted(maps.Keys(versions)) {
			l.note(name, versions[name], f.path(file))
		}
	}
	for _, file := range versionFiles {
		if f.has(file[0]) {
			l.note(file[1], versionIn(f, file[0], file[1]), f.path(file[0]))
		}
	}
	manifest := readPackage(f)
	if name, version, ok := strings.Cut(manifest.PackageManager, "@"); ok && toolOfProgram[name] != nil {
		l.note(name, version, f.path("package.json"))
	}
	if version := manifest.Volta["node"]; version != "" {
		l.note("node", version, f.path("package.json"))
	}
}

// managedVersions takes only names and versions from a file of mise or asdf, which can also hold commands.
func managedVersions(file, text string) map[string]string {
	versions := map[string]string{}
	if path.Base(file) == ".tool-versions" {
		for line := range strings.Lines(text) {
			line, _, _ = strings.Cut(line, "#")
			if fields := strings.Fields(line); len(fields) > 1 {
				versions[cmp.Or(toolAliases[fields[0]], fields[0])] = fields[1]
			}
		}
		return versions
	}
	var mise struct{ Tools map[string]any }
	_ = toml.Unmarshal([]byte(text), &mise) // a file that cannot be read names no tool
	for name, entry := range mise.Tools {
		if several, ok := entry.([]any); ok && len(several) > 0 {
			entry = several[0]
		}
		if options, ok := entry.(map[string]any); ok {
			entry = options["version"]
		}
		versions[name], _ = entry.(string)
	}
	return versions
}

var (
	goDirective   = regexp.MustCompile(`(?m)^go (\d\S*)`)
	goToolchain   = regexp.MustCompile(`(?m)^toolchain go(\d\S*)`)
	rustChannel   = regexp.MustCompile(`(?m)^\s*channel\s*=\s*["']([^"']*)`)
	firstWord     = regexp.MustCompile(`(?m)^\s*([^\s#]+)`)
	pnpmLockfile  = regexp.MustCompile(`^lockfileVersion: '?(\d+)`)
	pnpmOfLock    = map[string]string{"5": "7", "6": "8", "9": ">=9"}
	golangciTwo   = regexp.MustCompile(`(?m)^\s*"?version"?\s*[:=]\s*["']?2`)
	golangciFiles = []string{".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json"}
)

func capture(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// versionIn returns the version of a tool that a file names.
func versionIn(f folder, file, tool string) string {
	switch text := f.read(file); {
	case file == "go.mod" || file == "go.work":
		return cmp.Or(capture(goToolchain, text), capture(goDirective, text))
	case file == "package.json":
		return cmp.Or(readPackage(f).Volta[tool], readPackage(f).Engines[tool])
	case file == "pyproject.toml":
		return readPyproject(f).Project.Python
	case slices.Contains(managerFiles, file):
		return managedVersions(file, text)[tool]
	default:
		return cmp.Or(capture(rustChannel, text), capture(firstWord, text))
	}
}

// tooOldForModule reports whether a version of Go would have to download a newer one to build a folder's module.
func tooOldForModule(version string, f folder) bool {
	asked, needed := "v"+plainVersion(version), "v"+capture(goDirective, f.read("go.mod"))
	return semver.IsValid(asked) && semver.Compare(semver.MajorMinor(asked), semver.MajorMinor(needed)) < 0
}

// addPrograms adds the tools of the programs that the plan's commands call, and gives each gate its own.
func (r *repository) addPrograms(list *toolList, plan Plan) {
	note := func(script, dir, source string) (names []string) {
		for _, call := range r.calls(script, dir) {
			programs := append(slices.Clip(call.Wrappers), call.Args[0])
			if call.Program() == "cmake" && strings.Contains(call.String(), "Ninja") {
				programs = append(programs, "ninja")
			}
			for _, word := range programs {
				// A path into the checkout is a program that the project installs itself.
				if !strings.Contains(word, "/") || strings.HasSuffix(word, "w") {
					for _, tool := range toolOfProgram[path.Base(word)] {
						list.note(tool, "", source)
						names = append(names, tool)
					}
				}
			}
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	for _, s := range plan.Setup {
		note(s.Cmd, s.Dir, s.Source)
	}
	for i, g := range plan.Gates {
		if g.Unusable == "" {
			plan.Gates[i].Tools = note(g.Cmd, g.WorkingDir, g.Source)
		}
	}
}

// addRanges gives the tools that have no version yet the range that a folder's manifests allow.
func (l *toolList) addRanges(f folder) {
	narrow := func(name, version, file string) {
		if slices.ContainsFunc(*l, func(t Tool) bool { return t.Name == name }) && f.has(file) {
			l.note(name, version, f.path(file))
		}
	}
	engines := readPackage(f).Engines
	for _, name := range slices.Sorted(maps.Keys(engines)) {
		narrow(name, engines[name], "package.json")
	}
	for _, file := range []string{"go.work", "go.mod"} {
		if version := versionIn(f, file, "go"); version != "" {
			narrow("go", ">="+version, file)
		}
	}
	narrow("python", readPyproject(f).Project.Python, "pyproject.toml")
	narrow("pnpm", pnpmOfLock[capture(pnpmLockfile, f.read("pnpm-lock.yaml"))], "pnpm-lock.yaml")
	if isModernYarn(f) {
		narrow("yarn", ">=2", "yarn.lock")
	}
	narrow("yarn", "1", "yarn.lock")
	for _, file := range golangciFiles {
		if golangciTwo.MatchString(f.read(file)) {
			narrow("golangci-lint", "2", file)
		}
		narrow("golangci-lint", "1", file)
	}
}

// followTools returns the tools for a later tree. It may change a version or add a well-known tool, but only the base
// can name any other, since a tool's programs come first on PATH.
func followTools(known, found []Tool) (tools []Tool) {
	for _, tool := range found {
		wellKnown := slices.ContainsFunc(slices.Collect(maps.Values(toolOfProgram)), func(names []string) bool { return names[0] == tool.Name })
		if wellKnown || slices.ContainsFunc(known, func(t Tool) bool { return t.Name == tool.Name }) {
			tools = append(tools, tool)
		}
	}
	for _, tool := range known {
		if !slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == tool.Name }) {
			tools = append(tools, tool)
		}
	}
	return tools
}
