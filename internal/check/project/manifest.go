package project

import (
	"path"
	"regexp"
	"strings"

	"ralph/internal/check/filetree"
)

var (
	set = filetree.Set

	lockNames = set(`go.sum go.work.sum package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb gradle.lockfile
		packages.lock.json package.resolved`)
	manifestName = regexp.MustCompile(`^(go\.(mod|work)|package\.json|pnpm-workspace\.yaml|deno\.jsonc?|cargo\.toml|pyproject\.toml|` +
		`setup\.py|pipfile|gemfile|.*\.gemspec|pom\.xml|(build|settings)\.gradle(\.kts)?|libs\.versions\.toml|composer\.json|mix\.exs|` +
		`pubspec\.yaml|package\.swift|.*\.[cf]sproj|directory\.packages\.props|vcpkg\.json|conanfile\.(txt|py))$`)
	requirementsPath = regexp.MustCompile(`(^|/)(([^/]*[-_.])?requirements[^/]*|requirements/[^/]+)\.(txt|in)$`)
	// installerSettings declare no dependencies themselves, but change what an install does.
	installerSettings = set(".npmrc .yarnrc .yarnrc.yml setup.cfg uv.toml gradle.properties")
	testConfigName    = regexp.MustCompile(`^(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|setup\.cfg|noxfile\.py|\.coveragerc|` +
		`\.flake8|\.?pylintrc|\.?mypy\.ini|\.?ruff\.toml|pyrightconfig\.json|[tj]sconfig(\..+)?\.json|biome\.jsonc?|` +
		`(vitest|jest|playwright|cypress|karma|ava|eslint|prettier|stylelint|wdio)(\.[\w-]+)?\.(config|conf|setup|workspace)\..+|` +
		`vite\.config\..+|setuptests\.[jt]sx?|bunfig\.toml|\.(eslint|prettier|stylelint|oxlint|mocha|nyc|c8|shellcheck)(rc|ignore)(\..+)?|` +
		`\.golangci\.\w+|staticcheck\.conf|\.?(clippy|rustfmt)\.toml|nextest\.toml|\.rspec|\.rubocop.*\.yml|` +
		`(spec|rails)_helper\.rb|phpunit\.xml(\.dist)?|checkstyle\.xml|junit-platform\.properties|\.pre-commit-config\.yaml)$`)
)

func foldedBase(name string) string { return path.Base(filetree.Fold(name)) }

// IsLock reports whether a file pins the versions of dependencies.
func IsLock(name string) bool {
	return lockNames[foldedBase(name)] || path.Ext(foldedBase(name)) == ".lock"
}

// IsManifest reports whether a file declares a project or its dependencies.
func IsManifest(name string) bool {
	return manifestName.MatchString(foldedBase(name)) || requirementsPath.MatchString(filetree.Fold(name))
}

// IsTestConfig reports whether a file configures a test runner, a linter or a type checker.
func IsTestConfig(name string) bool { return testConfigName.MatchString(foldedBase(name)) }

var runnerConfigName = regexp.MustCompile(`(^|\.)(conftest|pytest|tox|noxfile|coverage(rc)?|vite|vitest|jest|setuptests|mocha(rc)?|nyc(rc)?|c8(rc)?|` +
	`nextest|autotests|doctest|harness|test|junit-platform)($|\.)`)

// ConfiguresRunner reports whether a file for which IsTestConfig holds, or a section of a manifest's Checks, is a test
// runner's, and not a linter's or a type checker's.
func ConfiguresRunner(name string) bool {
	base := foldedBase(name)
	return runnerConfigName.MatchString(base) && !strings.Contains(base, "sconfig.")
}

// AffectsSetup reports whether setup must run again after a change to a file.
func AffectsSetup(name string) bool {
	return IsManifest(name) || IsLock(name) || installerSettings[foldedBase(name)]
}

// AffectsPlan reports whether a change to a file can change the tools, setup or gates that are found.
func AffectsPlan(name string) bool {
	base := foldedBase(name)
	return AffectsSetup(name) || IsTestConfig(name) || pythonTest.MatchString(base) || isVersionFile(name) ||
		strings.Contains(base, "makefile") || path.Ext(base) == ".mk" || base == "cmakelists.txt" || strings.HasPrefix(name, ".github/")
}
