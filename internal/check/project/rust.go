package project

import (
	"path"
	"regexp"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// pathDependency finds the directory of a dependency in the same repository, in a Cargo.toml or a pyproject.toml.
var pathDependency = regexp.MustCompile(`\bpath\s*=\s*["'](\.\.[^"']*)["']`)

var rustEcosystem = &ecosystem{
	name:     "rust",
	programs: set("cargo"),
	manifest: func(f folder) string { return f.first("Cargo.toml") },
	includes: func(outer, inner folder) bool {
		workspace := cargoWorkspaceOf(outer)
		return workspace != nil && cargoWorkspaceOf(inner) == nil &&
			!slices.ContainsFunc(workspace.Exclude, func(dir string) bool { return contains(path.Clean(dir), outer.relative(inner)) })
	},
	gates: func(p *project) []Gate {
		return []Gate{newGate(roleTest, "cargo test --workspace", p.folder, p.source)}
	},
	setup: func(p *project) []Setup {
		if !p.has("Cargo.lock") {
			return nil
		}
		return []Setup{{Cmd: "cargo fetch"}}
	},
	uses: func(p *project) []string { return p.matches(pathDependency, "Cargo.toml") },
}

type cargoWorkspace struct{ Exclude []string }

func cargoWorkspaceOf(f folder) *cargoWorkspace {
	var manifest struct{ Workspace *cargoWorkspace }
	_ = toml.Unmarshal([]byte(f.read("Cargo.toml")), &manifest) // cargo explains what cannot be read
	return manifest.Workspace
}

// matches returns the paths that a pattern captures in files of the project and its members, from the project's directory.
func (p *project) matches(pattern *regexp.Regexp, files ...string) (paths []string) {
	for _, f := range append([]folder{p.folder}, p.members...) {
		from := "."
		if f != p.folder {
			from = p.relative(f)
		}
		for _, file := range files {
			for _, match := range pattern.FindAllStringSubmatch(f.read(file), -1) {
				paths = append(paths, path.Join(from, match[1]))
			}
		}
	}
	return paths
}
