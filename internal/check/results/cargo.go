package results

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// hookCargo puts a script in front of cargo. A test binary runs if one of its sources has the name of a wanted file.
func (r *Recorder) hookCargo() error {
	var names []string
	for _, file := range r.wanted(".rs") {
		names = append(names, path.Base(file))
	}
	return errors.Join(r.shim("cargo", "hooks/cargo/cargo.sh", "cargo"), r.selectFiles(rust, names))
}

var (
	cargoResult  = regexp.MustCompile(`^(ok|failed|ignored)\b.* (\S+)$`)
	cargoSection = regexp.MustCompile(`^---- (\S+) stdout ----$`)
	cargoPlace   = regexp.MustCompile(`^ *--> (.+?):\d+:\d+$`)
	// cargoPanic holds the number of a thread, which differs between runs.
	cargoPanic    = regexp.MustCompile(`^thread '.*' (?:\(\d+\) )?`)
	cargoStatuses = map[string]Status{"ok": Passed, "failed": Failed, "ignored": Skipped}
)

func (r *Recorder) readCargo(c *collector) {
	for _, name := range r.outputs(".cargoerrors") {
		r.readCargoErrors(c, name)
	}
	for _, name := range r.outputs(".cargotest") {
		base, crate := strings.TrimSuffix(name, ".cargotest"), r.readCrate(name)
		if len(crate) == 0 {
			continue
		}
		messages, finished := r.readCargoOutput(base + ".cargoout")
		for line := range lines(r.scratch, base+".cargolog") {
			if match := cargoResult.FindStringSubmatch(line); match != nil {
				c.add(Test{Name: match[2], File: crate.fileOf(match[2]), Status: cargoStatuses[match[1]], Message: messages[match[2]].String()})
			}
		}
		if !finished {
			c.addUnbuilt(crate[0])
		}
	}
}

// readCargoErrors names the files in which the compiler found errors. The first line is cargo's directory.
func (r *Recorder) readCargoErrors(c *collector, name string) {
	var dir string
	afterError := false
	for line := range lines(r.scratch, name) {
		line = ansi.Strip(line)
		if dir == "" {
			dir = cmp.Or(r.checkout.relative(line), ".")
		} else if match := cargoPlace.FindStringSubmatch(line); match != nil && afterError {
			c.addUnbuilt(r.checkout.locate(match[1], dir))
		}
		afterError = strings.HasPrefix(line, "error")
	}
}

// readCargoOutput returns what each failed test printed, and whether the harness came to its end.
func (r *Recorder) readCargoOutput(name string) (messages map[string]*message, finished bool) {
	messages = map[string]*message{}
	var current *message
	for line := range lines(r.scratch, name) {
		match := cargoSection.FindStringSubmatch(line)
		switch {
		case match != nil && len(messages) < maxMessages:
			current = &message{}
			messages[match[1]] = current
		case match != nil, line == "failures:", line == "stack backtrace:":
			current = nil
		case strings.Contains(line, "test result: "):
			finished = true
		case current != nil && cargoPanic.MatchString(line):
			// The values come with the panic, after whatever the test printed.
			*current = message{}
			current.add(cargoPanic.ReplaceAllString(line, ""))
		case current != nil && !strings.HasPrefix(line, "note: run with"):
			current.add(line)
		}
	}
	return messages, finished
}

// crate lists the sources of a test binary, with its root first.
type crate []string

// readCrate reads a package's directory, and then the compiler's rule for make, which lists the sources from the workspace.
func (r *Recorder) readCrate(name string) (sources crate) {
	var dir string
	for line := range lines(r.scratch, name) {
		if dir == "" {
			if dir = r.checkout.relative(line); dir == "" {
				return nil
			}
			continue
		}
		_, listed, _ := strings.Cut(line, ": ")
		for source := range strings.FieldsSeq(strings.ReplaceAll(listed, `\ `, "\x00")) {
			if file := r.checkout.locate(strings.ReplaceAll(source, "\x00", " "), dir); file != "" {
				sources = append(sources, file)
			}
		}
		break
	}
	return sources
}

// fileOf returns the file of the innermost module, among those around a test, that has one.
func (c crate) fileOf(test string) string {
	modules := strings.Split(test, "::")
	for length := len(modules) - 1; length > 0; length-- {
		module := path.Join(path.Dir(c[0]), path.Join(modules[:length]...))
		for _, file := range []string{module + ".rs", module + "/mod.rs"} {
			if slices.Contains(c, file) {
				return file
			}
		}
	}
	return c[0]
}
