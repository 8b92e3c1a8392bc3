package mise

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"ralph/internal/config"
	"ralph/internal/proc"
)

// askTimeout bounds a program that is only asked for its version.
const askTimeout = 30 * time.Second

// request is a tool that is safe to hand to mise.
type request struct {
	tool config.Tool
	// name is the tool's name without an alias.
	name string
	want want
	recipe
}

var (
	plainName = regexp.MustCompile(`^\w[\w.-]*$`)
	// packageName leaves out OWNER/REPO, which npm and pipx would take from GitHub.
	packageName   = regexp.MustCompile(`^(?:npm:(?:@[\w.-]+/)?[\w.-]+|pipx:[\w.-]+|go:[\w-]+(?:\.[\w-]+)+(?:/[\w.-]+)+)$`)
	majorSuffix   = regexp.MustCompile(`/v\d+$`)
	versionInText = regexp.MustCompile(`\d+(?:\.\d+)+(?:-(?:alpha|beta|rc)[.\d]*)?|"\d+"`)
)

func newRequest(tool config.Tool) (request, error) {
	r := request{tool: tool, name: tool.Name}
	switch {
	case !tool.Valid():
		return r, errors.New("it is not just a name and a version")
	case plainName.MatchString(tool.Name):
		r.name = strings.ToLower(tool.Name)
		r.name = cmp.Or(aliases[r.name], r.name)
		r.recipe = catalog[r.name]
	case packageName.MatchString(tool.Name):
		r.sources = from(tool.Name)
		r.needs = r.sources[0].needs()
	default:
		return r, errors.New("it would not come from a package registry")
	}
	if r.programs == nil {
		_, pkg, isPackage := strings.Cut(r.name, ":")
		if !isPackage {
			pkg = r.name
		}
		r.programs = []string{path.Base(majorSuffix.ReplaceAllString(pkg, ""))}
	}
	if r.versionArgs == nil {
		r.versionArgs = []string{"--version"}
	}
	if r.normalize == nil {
		r.normalize = func(version string) string { return version }
	}
	r.want = parseWant(r.normalize(tool.Version))
	return r, nil
}

// anyVersion returns the request for a tool of the catalog.
func anyVersion(name string) request {
	r, _ := newRequest(config.Tool{Name: name}) // such a name is plain
	return r
}

// missing says what is there in place of the tool, and what to do.
func (r request) missing(instead, fix string) Missing {
	return Missing{r.tool, fmt.Sprintf("The repository asks for %s, but %s; %s.", strings.TrimSpace(r.tool.Name+" "+r.tool.Version), instead, fix)}
}

// found is what a site's PATH has of a tool.
type found struct {
	// path is empty if it has nothing, and version if the program was not asked or did not tell.
	path, version string
	suits         bool
}

func (f found) String() string {
	switch {
	case f.path == "":
		return "it is not on PATH"
	case f.version == "":
		return "the one on PATH does not tell its version"
	default:
		return "PATH has " + f.version
	}
}

func (r request) find(ctx context.Context, site proc.Site) found {
	f := found{path: r.lookPath(site)}
	if f.path == "" || r.want.any() {
		f.suits = f.path != ""
		return f
	}
	f.version, _ = r.askVersion(ctx, site, f.path)
	f.suits = r.want.accepts(parseVersion(r.normalize(f.version)))
	return f
}

func (r request) lookPath(site proc.Site) string {
	for _, name := range r.programs {
		if program, ok := site.LookPath(name); ok {
			return program
		}
	}
	return ""
}

// noDownloads keeps the shims of version managers from installing what they are asked about.
var noDownloads = []string{"COREPACK_ENABLE_NETWORK=0", "MISE_AUTO_INSTALL=0", "RUSTUP_AUTO_INSTALL=0"}

// compilerVersion is what a Go program says of its compiler, which would pass for its own version in a build that has none.
var compilerVersion = regexp.MustCompile(`built with go\S+`)

// askVersion returns a program's version, or "", and whether it ran.
func (r request) askVersion(ctx context.Context, site proc.Site, program string) (version string, ran bool) {
	if strings.HasPrefix(r.name, "go:") {
		// Few Go programs have a flag for it, but all record the version of their module.
		if info, err := buildinfo.ReadFile(program); err == nil {
			return versionInText.FindString(info.Main.Version), true
		}
	}
	stdout, stderr := proc.NewCapture(4<<10, 0), proc.NewCapture(4<<10, 0)
	result, err := site.Run(ctx, proc.Command{
		Argv: append([]string{program}, r.versionArgs...), Env: slices.Concat(noDownloads, r.env),
		Stdout: stdout, Stderr: stderr, Timeout: askTimeout,
	})
	if err != nil || result.ExitCode != 0 {
		return "", false
	}
	printed := compilerVersion.ReplaceAllString(stdout.String()+"\n"+stderr.String(), "")
	return strings.Trim(versionInText.FindString(printed), `"`), true
}
