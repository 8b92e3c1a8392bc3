package mise

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// recipe is what Ralph knows of one tool. Every field may be empty.
type recipe struct {
	// sources are mise's names for the tool, the best first. With none, mise's registry is asked.
	sources []source
	// needs is a tool without which this one does not run.
	needs string
	// programs are looked for on PATH in this order, and asked for their version with versionArgs.
	programs, versionArgs []string
	// normalize turns the tool's own way to write a version into the usual one.
	normalize func(version string) string
	// line is for a tool whose newest release line often breaks projects. It returns the line of a version, or 0 if
	// that gets no long-term support.
	line func(*semver.Version) uint64
	// finish is a shell script that completes an installation, whose directory is $1 and whose programs are in $2.
	finish string
	// env is for every copy of the tool. installedEnv is for one that mise installed, in $PREFIX.
	env, installedEnv []string
}

// source is a package that mise can install, such as conda:nodejs.
type source struct {
	name string
	// versions, unless it is empty, is the range in which the package is the tool.
	versions string
}

func from(names ...string) []source {
	sources := make([]source, len(names))
	for i, name := range names {
		sources[i].name = name
	}
	return sources
}

// needs returns the tool that mise runs to install from this source, or "".
func (s source) needs() string {
	backend, _, _ := strings.Cut(s.name, ":")
	return map[string]string{"npm": "node", "go": "go", "pipx": "uv"}[backend]
}

var aliases = map[string]string{
	"nodejs": "node", "golang": "go", "python3": "python", "openjdk": "java", "dotnet-core": "dotnet", "go-task": "task", "mvn": "maven",
}

// catalog takes every tool from a registry that a package mirror can serve.
var catalog = map[string]recipe{
	"node": {sources: from("conda:nodejs"), line: evenMajor},
	"python": {
		sources: from("conda:python"), programs: []string{"python3", "python"}, line: everyMinor,
		// conda-forge ships pip apart from Python.
		finish: `"$1/bin/python" -m ensurepip --default-pip && { [ "$2" = "$1/bin" ] || ln -sf "$1"/bin/pip* "$2"; }`,
	},
	"go": {
		sources: from("conda:go"), versionArgs: []string{"version"}, line: everyMinor,
		// conda-forge's Go has cgo off and names conda's compiler. Without these lines, it could not run `go test -race`.
		finish: `! command -v gcc || printf '\nCGO_ENABLED=1\nCC=gcc\nCXX=g++\n' >>"$1/go/go.env"`,

		installedEnv: []string{"GOROOT=$PREFIX/go"},
	},
	"rust": {sources: from("conda:rust"), programs: []string{"rustc"}},
	"java": {
		sources: from("conda:openjdk"), versionArgs: []string{"-version"}, normalize: javaVersion, line: javaLine,
		installedEnv: []string{"JAVA_HOME=$PREFIX/lib/jvm"},
	},
	"ruby":   {sources: from("conda:ruby"), line: everyMinor, installedEnv: []string{"GEM_HOME=$HOME/.gem"}},
	"php":    {sources: from("conda:php"), line: everyMinor},
	"dotnet": {sources: from("conda:dotnet"), line: evenMajor, finish: `ln -sf "$1/lib/dotnet/dotnet" "$2"`, installedEnv: []string{"DOTNET_ROOT=$PREFIX/lib/dotnet"}},
	"elixir": {sources: from("conda:elixir"), needs: "erlang", versionArgs: []string{"--short-version"}, normalize: elixirVersion},
	"erlang": {sources: from("conda:erlang"), programs: []string{"erl"}, versionArgs: []string{"-noshell", "-eval", printOTPVersion}},
	"bun":    {sources: from("npm:bun", "conda:bun")},
	"deno":   {sources: from("conda:deno", "npm:deno")},

	"npm": {sources: from("npm:npm"), needs: "node"},
	"pnpm": {
		sources: from("npm:pnpm"), needs: "node", line: everyMajor,
		// pnpm would download the version in packageManager. The first variable is for pnpm 9 and 10, the second for later ones.
		env: []string{"npm_config_manage_package_manager_versions=false", "pnpm_config_pm_on_fail=ignore"},
	},
	"yarn": {sources: []source{{"npm:yarn", "<2"}, {"npm:@yarnpkg/cli-dist", ">=2.0.0-0"}}, needs: "node"},

	"uv":         {sources: from("conda:uv")},
	"poetry":     {sources: from("conda:poetry")},
	"pdm":        {sources: from("conda:pdm")},
	"hatch":      {sources: from("conda:hatch")},
	"tox":        {sources: from("conda:tox")},
	"nox":        {sources: from("conda:nox")},
	"pre-commit": {sources: from("conda:pre-commit")},
	"ruff":       {sources: from("conda:ruff")},

	"cmake":  {sources: from("conda:cmake"), line: everyMajor},
	"ninja":  {sources: from("conda:ninja")},
	"maven":  {sources: from("conda:maven"), needs: "java", programs: []string{"mvn"}},
	"gradle": {sources: from("conda:gradle"), needs: "java"},
	"just":   {sources: from("conda:just")},
	"task":   {sources: from("conda:go-task")},

	"golangci-lint": {sources: from(
		"conda:golangci-lint", "go:github.com/golangci/golangci-lint/v2/cmd/golangci-lint", "go:github.com/golangci/golangci-lint/cmd/golangci-lint",
	)},
	"staticcheck": {sources: from("go:honnef.co/go/tools/cmd/staticcheck"), needs: "go", normalize: staticcheckVersion},
	"shellcheck":  {sources: from("conda:shellcheck")},
	"actionlint":  {sources: from("conda:actionlint", "go:github.com/rhysd/actionlint/cmd/actionlint")},
}

const printOTPVersion = `{ok, V} = file:read_file(filename:join([code:root_dir(), "releases", erlang:system_info(otp_release), "OTP_VERSION"])), io:put_chars(V), halt().`

func everyMajor(v *semver.Version) uint64 { return v.Major() }

func everyMinor(v *semver.Version) uint64 { return v.Major()*1000 + v.Minor() }

func evenMajor(v *semver.Version) uint64 {
	if v.Major()%2 != 0 {
		return 0
	}
	return v.Major()
}

func javaLine(v *semver.Version) uint64 {
	if m := v.Major(); m == 8 || m == 11 || m >= 17 && m%4 == 1 {
		return m
	}
	return 0
}

var (
	javaPrefix      = regexp.MustCompile(`^(?:[a-z]+-)*(?:1\.([5-8]))?`)
	staticcheckYear = regexp.MustCompile(`^20(2[1-9])\.1\b`)
)

// javaVersion drops a vendor, as in temurin-21, and writes 1.8 as 8.
func javaVersion(version string) string { return javaPrefix.ReplaceAllString(version, "$1") }

// elixirVersion drops the Erlang release, as in 1.17.3-otp-27.
func elixirVersion(version string) string {
	version, _, _ = strings.Cut(version, "-otp-")
	return version
}

// staticcheckVersion turns the name of a release, such as 2025.1.1, into the version of its module, 0.6.1.
func staticcheckVersion(version string) string {
	m := staticcheckYear.FindStringSubmatch(version)
	if m == nil {
		return version
	}
	year, _ := strconv.Atoi(m[1]) // the pattern admits only digits
	return "0." + strconv.Itoa(year-19) + version[len(m[0]):]
}
