package project

import (
	"slices"
	"strings"

	"ralph/internal/check/project/command"
)

var makeEcosystem = &ecosystem{
	name:     "make",
	manifest: func(f folder) string { return f.first("GNUmakefile", "makefile", "Makefile") },
	// A Makefile below another is a part of the same build, unless its directory is a project in its own right.
	includes: func(_, inner folder) bool {
		return !slices.ContainsFunc(inner.tree.List(inner.dir), IsManifest)
	},
	gates: makeGates,
}

var makeTargets = map[role][]string{
	roleTypecheck: {"typecheck", "type-check"},
	roleLint:      {"lint"},
	roleTest:      {"test", "tests", "check"},
}

func makeGates(p *project) (gates []Gate) {
	makefile := command.ReadMakefile(p.tree, p.dir)
	// Beside a CMake suite, a Makefile that does not call it is a shortcut for building without CMake.
	shortcut := hasCMakeTests(p.folder) && !strings.Contains(strings.ToLower(p.read(p.relative(folder{dir: p.source}))), "ctest")
	for _, r := range roles {
		i := slices.IndexFunc(makeTargets[r], func(target string) bool { return makefile.Source(target) != "" })
		if i >= 0 && (r != roleTest || !shortcut) {
			gates = append(gates, newGate(r, "make "+makeTargets[r][i], p.folder, makefile.Source(makeTargets[r][i])))
		}
	}
	return gates
}
