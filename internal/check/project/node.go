package project

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"ralph/internal/check/project/command"
)

var localPackage = regexp.MustCompile(`"(?:file:|link:|portal:)?(\.\./[^"\s]*)"`)

var nodeEcosystem = &ecosystem{
	name:     "node",
	programs: set("node npm npx pnpm yarn bun"),
	manifest: func(f folder) string {
		if !f.has("package.json") || readPackage(f).Scripts == nil {
			return ""
		}
		return f.path("package.json")
	},
	includes: isWorkspaceMember,
	gates:    nodeGates,
	setup:    nodeSetup,
	uses:     func(p *project) []string { return p.matches(localPackage, "package.json", "tsconfig.json") },
}

func readPackage(f folder) command.Package { return command.ReadPackage(f.read("package.json")) }

func isWorkspaceMember(outer, inner folder) (member bool) {
	var pnpm struct{ Packages []string }
	_ = yaml.Unmarshal([]byte(outer.read("pnpm-workspace.yaml")), &pnpm) // pnpm explains what cannot be read
	for _, glob := range append(pnpm.Packages, readPackage(outer).Workspaces...) {
		glob, excluded := strings.CutPrefix(glob, "!")
		if matched, _ := doublestar.Match(path.Clean(glob), outer.relative(inner)); matched {
			member = !excluded
		}
	}
	return member
}

// packageManager is how one manager runs scripts and installs.
type packageManager struct {
	name  string
	locks []string
	// locked are tried in turn, and rewrite the lock file only when it is out of date. unlocked creates none.
	locked, unlocked []string
}

// packageManagers has npm last: a stray package-lock.json beside another lock file is the common accident.
var packageManagers = []packageManager{
	{
		name: "pnpm", locks: []string{"pnpm-lock.yaml"},
		locked: []string{"pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"}, unlocked: []string{"pnpm install --no-lockfile"},
	},
	{
		name: "yarn", locks: []string{"yarn.lock"},
		locked: []string{"yarn install --frozen-lockfile", "yarn install"}, unlocked: []string{"yarn install --pure-lockfile"},
	},
	{
		name: "bun", locks: []string{"bun.lock", "bun.lockb"},
		locked: []string{"bun install --frozen-lockfile", "bun install"}, unlocked: []string{"bun install --no-save"},
	},
	{
		name: "npm", locks: []string{"package-lock.json", "npm-shrinkwrap.json"},
		locked:   []string{"npm ci --no-audit --no-fund", "npm install --no-audit --no-fund"},
		unlocked: []string{"npm install --no-save --no-audit --no-fund"},
	},
}

func managerOf(f folder) packageManager {
	declared, _, _ := strings.Cut(readPackage(f).PackageManager, "@")
	if declared == "" && f.has("pnpm-workspace.yaml") {
		declared = "pnpm"
	}
	i := slices.IndexFunc(packageManagers, func(m packageManager) bool { return f.first(m.locks...) != "" })
	if j := slices.IndexFunc(packageManagers, func(m packageManager) bool { return m.name == declared }); j >= 0 {
		if i < 0 || f.first(packageManagers[j].locks...) != "" {
			i = j
		}
	}
	if i < 0 {
		i = len(packageManagers) - 1
	}
	m := packageManagers[i]
	if m.name == "yarn" && isModernYarn(f) {
		// Yarn 2 and later run nothing without a lock file.
		m.locked = []string{"yarn install --immutable", "yarn install --no-immutable"}
		m.unlocked = m.locked
	}
	return m
}

func isModernYarn(f folder) bool {
	version, declared := strings.CutPrefix(readPackage(f).PackageManager, "yarn@")
	return declared && !strings.HasPrefix(version, "1.") || f.has(".yarnrc.yml") || strings.Contains(f.read("yarn.lock"), "\n__metadata:")
}

// run returns the command that runs a script.
func (m packageManager) run(script string) string {
	if m.name == "npm" && script == "test" {
		return "npm test"
	}
	return m.name + " run " + quote(script)
}

var nodeScripts = map[role][]string{
	roleTypecheck: {"typecheck", "type-check", "check-types", "check:types", "test:types", "types"},
	roleLint:      {"lint"},
	roleFormat:    {"format:check", "check:format", "fmt:check", "prettier:check"},
	roleCheck:     {"check"},
	roleTest:      {"test"},
}

// scriptFor returns a package's script for a role, or "".
func scriptFor(f folder, r role) string {
	manifest := readPackage(f)
	// In a TypeScript project with no script for it, the build is all that checks the types.
	if r == roleBuild && f.has("tsconfig.json") && manifest.Has("build") && scriptFor(f, roleTypecheck) == "" {
		return "build"
	}
	if i := slices.IndexFunc(nodeScripts[r], manifest.Has); i >= 0 {
		return nodeScripts[r][i]
	}
	return ""
}

// nodeGates returns the root's scripts. Where the root of a workspace has none for a role, each member's is a gate.
func nodeGates(p *project) (gates []Gate) {
	manager := managerOf(p.folder)
	for _, r := range roles {
		packages := []folder{p.folder}
		if scriptFor(p.folder, r) == "" && (r != roleBuild || scriptFor(p.folder, roleTypecheck) == "") {
			packages = p.members
		}
		for _, f := range packages {
			if script := scriptFor(f, r); script != "" {
				g := newGate(r, manager.run(script), f, f.path("package.json"))
				if r == roleTest {
					g.Env = withCI(nil)
				}
				gates = append(gates, g)
			}
		}
	}
	return gates
}

func nodeSetup(p *project) []Setup {
	manager, manifest := managerOf(p.folder), readPackage(p.folder)
	installs := manager.locked
	if p.first(manager.locks...) == "" {
		if installs = manager.unlocked; manager.name == "npm" && len(manifest.Dependencies)+len(manifest.Workspaces) == 0 {
			return nil
		}
	}
	var tries []string
	for _, install := range installs {
		tries = append(tries, strings.Join(append([]string{install}, p.installFlags...), " "))
	}
	return []Setup{{Cmd: strings.Join(tries, " || ")}}
}
