package results

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// hookGo puts a script in front of go, which has `go test` start each test binary through another.
func (r *Recorder) hookGo() error {
	return errors.Join(r.shim("go", "hooks/go/go.sh", "go"), r.selectFiles(golang, r.goSelection()))
}

// goSelection returns a line for each wanted package: a pattern for -run, and its directory.
func (r *Recorder) goSelection() (selection []string) {
	patterns := map[string][]string{}
	for _, file := range r.wanted("_test.go") {
		parsed := parseGoTests(r.checkout.source(r.checkout.relative(file)))
		if len(parsed.funcs) == 0 || parsed.hasSuite {
			// Its code runs under the names of other files' tests.
			parsed.funcs = []string{".*"}
		}
		patterns[filepath.Dir(file)] = append(patterns[filepath.Dir(file)], parsed.funcs...)
	}
	for _, dir := range slices.Sorted(maps.Keys(patterns)) {
		selection = append(selection, "^("+strings.Join(patterns[dir], "|")+")$ "+dir)
	}
	return selection
}

func (r *Recorder) readGo(c *collector) {
	modules := goModules{}
	for _, name := range r.outputs(".gomodules") {
		for line := range lines(r.scratch, name) {
			if module, dir, ok := strings.Cut(line, " "); ok && len(modules) < maxFiles {
				modules[module] = r.checkout.relative(dir)
			}
		}
	}
	for _, name := range r.outputs(".gosummary") {
		for line := range lines(r.scratch, name) {
			if pkg := unbuiltGoPackage(line); pkg != "" {
				addUnbuiltGoPackage(c, modules.resolve(pkg), pkg)
			}
		}
	}
	var runs []goRun
	for _, name := range r.outputs(".gotest") {
		if pkg := readGoLog(c, lines(r.scratch, name)); pkg != nil {
			runs = append(runs, goRun{pkg, strings.TrimSuffix(name, ".gotest") + ".goprofile"})
		}
	}
	if r.tracesLines() {
		r.readGoCoverage(c, modules, runs)
	}
}

// goModules has the directory of each of the repository's modules, by its module path.
type goModules map[string]string

// resolve returns the place in the repository of an import path, or of a file under one; "" if it has none.
func (m goModules) resolve(importPath string) string {
	for module := importPath; module != "." && module != "/"; module = path.Dir(module) {
		if dir := m[module]; dir != "" {
			return path.Join(dir, strings.TrimPrefix(importPath, module))
		}
	}
	return ""
}

var goBuildFailure = regexp.MustCompile(`^FAIL\t(\S+) \[(?:build|setup) failed\]`)

// unbuiltGoPackage returns the package that a line of `go test`, with or without -json, says did not build.
func unbuiltGoPackage(line string) string {
	var event struct{ Output, Test string }
	if strings.HasPrefix(line, "{") && strings.Contains(line, " failed]") && json.Unmarshal([]byte(line), &event) == nil && event.Test == "" {
		line = event.Output
	}
	if match := goBuildFailure.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return ""
}

func addUnbuiltGoPackage(c *collector, dir, importPath string) {
	c.lines.doubt(golang)
	if dir == "" {
		c.addUnbuilt(importPath)
		return
	}
	files := list(c.checkout.Root, dir, "_test.go")
	if len(files) == 0 {
		c.addUnbuilt(dir)
	}
	for _, file := range files {
		c.addUnbuilt(file)
	}
}
