package results

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/config"
	"ralph/internal/proc"
	"ralph/internal/proc/environ"
)

// hooks are the scripts that run inside the test runners, or in front of them.
//
//go:embed hooks/*.sh hooks/*/*.sh hooks/*/*.awk hooks/*/*.cjs hooks/*/*.py
var hooks embed.FS

// outDir is the folder of the scratch directory into which the hooks write.
const outDir = "out"

// A Recorder measures one run of a gate. It keeps its hooks, and what they write, in a scratch directory.
type Recorder struct {
	site     proc.Site
	gate     config.Gate
	want     Request
	checkout *checkout
	scratch  *os.Root
	// env holds the variables that start the hooks.
	env []string
	// before has the report files that were there before the gate ran.
	before map[string]fileVersion
}

// NewRecorder prepares to measure a gate. The site's environment must be the one that the gate would get.
func NewRecorder(site proc.Site, g config.Gate, want Request) (*Recorder, error) {
	checkout, err := openCheckout(site.Dir)
	if err != nil {
		return nil, err
	}
	r := &Recorder{site: site, gate: g, want: want, checkout: checkout}
	if err := r.install(); err != nil {
		r.Close()
		return nil, fmt.Errorf("installing the hooks: %w", err)
	}
	r.before = r.versions(slices.Concat(r.resultFiles(), r.matches(g.Coverage)))
	return r, nil
}

// Env returns the variables to add to the gate's environment.
func (r *Recorder) Env() []string { return r.env }

// Report reads what the gate left, once it has ended. It is nil if the gate ran no tests that Ralph can read.
// The output need not be whole: it serves only to name the files that Maven could not compile.
func (r *Recorder) Report(output string) *Report {
	c := newCollector(r.checkout, r.site.Redactor, r.scratch.Name(), r.site.Temp)
	r.readEvents(c)
	r.readGo(c)
	r.readCargo(c)
	readMavenErrors(c, output)
	r.readJUnit(c)
	if r.want.Coverage {
		r.readCoverageFiles(c)
	}
	return c.report(r.want.Coverage)
}

// Close removes the scratch directory.
func (r *Recorder) Close() {
	_ = r.checkout.Close()
	if r.scratch != nil {
		_ = r.scratch.Close()
		_ = os.RemoveAll(r.scratch.Name()) // what is left goes with the site's temporary directory
	}
}

func (r *Recorder) install() error {
	dir, err := os.MkdirTemp(r.site.Temp, "results-")
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if r.scratch, err = os.OpenRoot(dir); err != nil {
		return err
	}
	r.set("RALPH_RESULTS", dir)
	r.set("RALPH_RESULTS_ROOT", r.checkout.realPath)
	r.set("RALPH_RESULTS_NESTED", "")
	r.set("RALPH_RESULTS_COVERAGE", "")
	if r.tracesLines() {
		r.set("RALPH_RESULTS_COVERAGE", "1")
	}
	return errors.Join(r.copyHooks(), r.scratch.Mkdir(outDir, 0o700), r.hookGo(), r.hookNode(), r.hookPython(), r.hookCargo())
}

// tracesLines reports whether the hooks measure coverage. They do not for a gate that names its own.
func (r *Recorder) tracesLines() bool { return r.want.Coverage && len(r.gate.Coverage) == 0 }

func (r *Recorder) copyHooks() error {
	return fs.WalkDir(hooks, "hooks", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return r.copyHook(name, name)
	})
}

func (r *Recorder) copyHook(from, to string) error {
	script, err := hooks.ReadFile(from)
	if err != nil {
		return err
	}
	return r.write(to, string(script))
}

func (r *Recorder) write(name, text string) error {
	if err := r.scratch.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	return r.scratch.WriteFile(name, []byte(text), 0o700)
}

// shim puts a script in front of those programs that the gate has. Each group has its own folder, which the script
// takes off PATH, so that a version manager behind it cannot start it again.
func (r *Recorder) shim(group, script string, programs ...string) error {
	programs = slices.DeleteFunc(programs, func(program string) bool {
		_, installed := r.site.LookPath(program)
		return !installed
	})
	if len(programs) == 0 || r.get("PATH") == "" {
		return nil
	}
	dir := r.path("bin/" + group)
	r.prepend("PATH", dir, ":")
	text := fmt.Sprintf("#!/bin/sh\nshims=%s\n. %s\n. %s\n", proc.Quote(dir), proc.Quote(r.path("hooks/shim.sh")), proc.Quote(r.path(script)))
	var errs []error
	for _, program := range programs {
		errs = append(errs, r.write(path.Join("bin", group, program), text))
	}
	return errors.Join(errs...)
}

// wanted returns the absolute paths of the wanted files that have one of the endings.
func (r *Recorder) wanted(endings ...string) (files []string) {
	for _, file := range r.want.Only {
		if slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(file, ending) }) {
			files = append(files, filepath.Join(r.checkout.realPath, file))
		}
	}
	return files
}

// selectFiles tells a language's hooks to run only some tests. With no lines they run all.
func (r *Recorder) selectFiles(language language, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return r.write("only/"+string(language), strings.Join(lines, "\n")+"\n")
}

func (r *Recorder) path(name string) string { return filepath.Join(r.scratch.Name(), name) }

func (r *Recorder) get(name string) string {
	return environ.Get(slices.Concat(r.site.Env, r.env), name)
}

func (r *Recorder) set(name, value string) { r.env = environ.With(r.env, name+"="+value) }

func (r *Recorder) prepend(name, value, separator string) {
	if rest := r.get(name); rest != "" {
		value += separator + rest
	}
	r.set(name, value)
}

// outputs returns the files that the hooks wrote with an extension.
func (r *Recorder) outputs(extension string) []string {
	return list(r.scratch, outDir, extension)
}
