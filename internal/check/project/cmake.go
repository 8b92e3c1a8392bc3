package project

import "regexp"

// cmakeBuild configures and builds in a directory that checkouts ignore.
const cmakeBuild = "cmake -S . -B .ralph-build && cmake --build .ralph-build --parallel 4"

var (
	cmakeProject = regexp.MustCompile(`(?im)^\s*project\s*\(`)
	cmakeTests   = regexp.MustCompile(`(?im)^\s*(?:enable_testing|add_test)\s*\(|^\s*include\s*\(\s*CTest\b`)
)

var cmakeEcosystem = &ecosystem{
	name:     "cmake",
	programs: set("cmake ctest"),
	manifest: func(f folder) string {
		if !f.has("CMakeLists.txt") || !cmakeProject.MatchString(f.read("CMakeLists.txt")) {
			return ""
		}
		return f.path("CMakeLists.txt")
	},
	includes: func(_, _ folder) bool { return true },
	gates: func(p *project) []Gate {
		switch {
		case hasCMakeTests(p.folder):
			return []Gate{newGate(roleTest, cmakeBuild+" && ctest --test-dir .ralph-build --output-on-failure", p.folder, p.source)}
		case p.first("pyproject.toml", "setup.py", "package.json", "Cargo.toml", "build.gradle", "build.gradle.kts") != "":
			// It builds an extension, and the other project's own build runs it.
			return nil
		}
		return []Gate{newGate(roleBuild, cmakeBuild, p.folder, p.source)}
	},
}

func hasCMakeTests(f folder) bool { return cmakeTests.MatchString(f.read("CMakeLists.txt")) }
