package project

import (
	"path"
	"regexp"
	"slices"

	"golang.org/x/mod/modfile"
)

// workspacePackages names the packages of every module in a go.work, which ./... does not.
const workspacePackages = `$(go list -m -f '{{.Path}}/...')`

var localModule = regexp.MustCompile(`(?m)(?:=>|^\s*(?:use)?)\s*(\.\.\S*)`)

var goEcosystem = &ecosystem{
	name:     "go",
	programs: set("go gotestsum golangci-lint staticcheck"),
	manifest: func(f folder) string { return f.first("go.work", "go.mod") },
	includes: func(outer, inner folder) bool {
		work, err := modfile.ParseWork("go.work", []byte(outer.read("go.work")), nil)
		return err == nil && slices.ContainsFunc(work.Use, func(use *modfile.Use) bool { return outer.path(use.Path) == inner.dir })
	},
	gates: goGates,
	setup: func(p *project) []Setup {
		if !p.has("go.sum") && !p.has("go.work.sum") || p.has("vendor/modules.txt") {
			return nil
		}
		return []Setup{{Cmd: "go mod download"}}
	},
	uses: func(p *project) []string { return p.matches(localModule, "go.mod", "go.work") },
}

func goGates(p *project) []Gate {
	packages := "./..."
	if p.has("go.work") {
		packages = workspacePackages
	}
	// A module that only pins the versions of tools has no package to check.
	if code, complete := p.search(func(name string) bool { return path.Ext(name) == ".go" && name != "tools.go" }); p.dir != "." && complete && len(code) == 0 {
		return nil
	}
	return []Gate{newGate(roleVet, "go vet "+packages, p.folder, p.source), newGate(roleTest, "go test "+packages, p.folder, p.source)}
}
