package results

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// goMarker starts the lines that the testing package itself prints under -test.v=test2json, and not those that a test does.
const goMarker = "\x16"

var (
	goProgress = regexp.MustCompile(`^=== (RUN|PAUSE|CONT|NAME) *(.*)$`)
	goResult   = regexp.MustCompile(`^ *--- (PASS|FAIL|SKIP): (\S+) \(`)
	goStatuses = map[string]Status{"PASS": Passed, "FAIL": Failed, "SKIP": Skipped}
)

// goLog follows the output of one test binary.
type goLog struct {
	tests map[string]*goTest
	order []*goTest
	// current gets the output.
	current *goTest
	// finished is set when the binary has printed its verdict.
	finished bool
}

type goTest struct {
	name            string
	status          Status
	running, paused bool
	// logged is what it said through testing.T, and printed all else, such as a panic.
	logged, printed message
	failedChild     bool
}

// readGoLog reads a test binary's directory and then its output. It returns nil for a package outside the repository.
func readGoLog(c *collector, lines iter.Seq[string]) (pkg *goPackage) {
	log := goLog{tests: map[string]*goTest{}}
	for line := range lines {
		if pkg != nil {
			log.read(line)
		} else if dir := c.checkout.relative(line); dir != "" {
			pkg = readGoPackage(c.checkout, dir)
		} else {
			return nil
		}
	}
	if pkg != nil {
		log.report(c, pkg)
	}
	return pkg
}

func (l *goLog) read(line string) {
	output, frame, framed := strings.Cut(line, goMarker)
	if l.current != nil && output != "" {
		l.current.output(output)
	}
	if !framed {
		return
	}
	if match := goProgress.FindStringSubmatch(frame); match != nil {
		l.progress(match[1], match[2])
	} else if match := goResult.FindStringSubmatch(frame); match != nil {
		l.result(goStatuses[match[1]], match[2])
	} else if frame == "PASS" || frame == "FAIL" {
		l.finished, l.current = true, nil
	}
}

func (l *goLog) progress(verb, name string) {
	if verb == "RUN" && l.tests[name] == nil && len(l.tests) < maxTests && len(name) < maxRawMessage {
		l.tests[name] = &goTest{name: name}
		l.order = append(l.order, l.tests[name])
	}
	t := l.tests[name]
	if t == nil {
		// A panic follows the report of the test that it ended.
		if l.current != nil && l.current.status != Failed {
			l.current = nil
		}
		return
	}
	if l.current = t; verb != "NAME" {
		t.running, t.paused = true, verb == "PAUSE"
	}
}

func (l *goLog) result(status Status, name string) {
	t := l.tests[name]
	if t == nil {
		return
	}
	// Under -count a test reports several times.
	if t.running = false; t.status != Failed {
		t.status = status
	}
	if t.status != Failed {
		t.logged, t.printed, l.current = message{}, message{}, nil
	} else if l.current == nil || l.current.status != Failed || !strings.HasPrefix(l.current.name, name+"/") {
		l.current = t
	}
}

func (t *goTest) output(line string) {
	if text, indented := strings.CutPrefix(line, "    "); indented {
		t.logged.add(text)
	} else {
		t.printed.add(line)
	}
}

func (l *goLog) report(c *collector, pkg *goPackage) {
	// Backwards, a subtest comes before its parents.
	for _, t := range slices.Backward(l.order) {
		if t.running && !t.paused {
			t.status = Failed
			if !t.failedChild {
				t.printed.add("The test binary ended during this test.")
			}
		}
		for i := range t.name {
			if parent := l.tests[t.name[:i]]; t.status == Failed && t.name[i] == '/' && parent != nil {
				parent.failedChild = true
			}
		}
	}
	for _, t := range l.order {
		if t.running && t.paused || t.failedChild && t.logged.String() == "" {
			continue
		}
		function, _, _ := strings.Cut(t.name, "/")
		c.add(Test{Name: t.name, File: pkg.files[function], Status: t.status, Message: t.logged.String() + t.printed.String()})
	}
	if !l.finished {
		l.reportUnfinished(c, pkg)
	}
}

// reportUnfinished names the files with tests that the binary did not get to.
func (l *goLog) reportUnfinished(c *collector, pkg *goPackage) {
	c.lines.doubt(golang)
	for function, file := range pkg.files {
		if t := l.tests[function]; t == nil || t.running && t.paused {
			c.addUnbuilt(file)
		}
	}
}
