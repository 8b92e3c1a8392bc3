package project

import "strings"

var mavenEcosystem = &ecosystem{
	name:     "maven",
	programs: set("mvn mvnw"),
	manifest: func(f folder) string { return f.first("pom.xml") },
	includes: func(outer, _ folder) bool { return strings.Contains(outer.read("pom.xml"), "<module>") },
	gates: func(p *project) []Gate {
		return []Gate{newGate(roleTest, wrapperOr(p.folder, "mvnw", "mvn")+" --batch-mode test", p.folder, p.source)}
	},
}

var gradleEcosystem = &ecosystem{
	name:     "gradle",
	programs: set("gradle gradlew"),
	manifest: func(f folder) string {
		return f.first("settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle")
	},
	includes: func(_, _ folder) bool { return true },
	gates: func(p *project) []Gate {
		if p.dir != "." && len(p.members) == 0 && !p.has("src") {
			// It only packages another project's code for Android or the like.
			return nil
		}
		// A daemon would not outlive the gate.
		return []Gate{newGate(roleTest, wrapperOr(p.folder, "gradlew", "gradle")+" --no-daemon test", p.folder, p.source)}
	},
}

// wrapperOr returns the command for a project's own wrapper script, or else the installed program.
func wrapperOr(f folder, wrapper, program string) string {
	switch info := f.tree.Stat(f.path(wrapper)); {
	case info == nil:
		return program
	case info.Mode()&0o100 == 0:
		return "sh ./" + wrapper
	}
	return "./" + wrapper
}
