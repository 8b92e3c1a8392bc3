package guard

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/config"
)

// suite is the outline of one version of a file that may hold tests.
type suite struct {
	path string
	lang *language
	// named is set when the path alone makes it a test file; inline, when it is source with tests inside.
	named, inline   bool
	source, blanked string
	lineStarts      []int
	declarations    []*declaration
	// owners holds, for each line, the innermost declaration that it belongs to.
	owners  []*declaration
	tests   map[string]int
	markers []marker
}

type declarationKind int

const (
	helperDeclaration declarationKind = iota
	groupDeclaration
	testDeclaration
)

type declaration struct {
	kind         declarationKind
	name         string
	line, indent int
	parent       *declaration
}

// marker is a place that skips a test or, with focus, the others.
type marker struct {
	text   string
	offset int
	focus  bool
	// cut is the span whose removal takes the marker away; it is empty when that is not enough.
	cut [2]int
}

func compileSkips(patterns []string) ([]*regexp.Regexp, error) {
	var skips []*regexp.Regexp
	for _, p := range patterns {
		re, err := regexp.Compile("(?m)" + p)
		if err != nil {
			return nil, fmt.Errorf("reading the skip pattern %q in %s: %w", p, config.FileName, err)
		}
		skips = append(skips, re)
	}
	return skips, nil
}

// readSuite outlines a file. The outline of one that is missing, or that no runner would read, is empty.
func readSuite(cfg config.Guards, t *filetree.Tree, name string, skips []*regexp.Regexp) *suite {
	s := &suite{path: name, lang: languageOf(name)}
	class := Classify(cfg, name)
	s.inline = class == Source && s.lang == rust
	configured := matchesAny(cfg.TestPatterns, filetree.Fold(name))
	if class != Test && !s.inline || filetree.Under(filetree.Fold(name), filetree.FixtureDirs) && !configured || t.Stat(name) == nil {
		return s
	}
	s.named = configured || s.lang.namesTest(name) || s.lang == unknown && sourceTypes[path.Ext(name)] &&
		(testName.MatchString(path.Base(name)) || camelTestName.MatchString(name))
	if s.lang == unknown && !s.named {
		return s
	}
	s.source = string(t.Read(name))
	// Spaces keep the offsets that a byte order mark takes up.
	plain := s.source
	if rest, ok := strings.CutPrefix(plain, "\ufeff"); ok {
		plain = "   " + rest
	}
	s.blanked = s.lang.syntax.Blank(plain)
	s.lineStarts = []int{0}
	for line := range strings.Lines(s.source) {
		s.lineStarts = append(s.lineStarts, s.lineStarts[len(s.lineStarts)-1]+len(line))
	}
	s.outline()
	s.findMarkers(plain, skips)
	return s
}

// line returns the line, counted from 0, that holds an offset.
func (s *suite) line(offset int) int {
	next, _ := slices.BinarySearch(s.lineStarts, offset+1)
	return next - 1
}

// outline finds the declarations, and nests them by indentation.
func (s *suite) outline() {
	s.tests = map[string]int{}
	onLine := map[int]*declaration{}
	for kind, re := range []*regexp.Regexp{s.lang.helpers, s.lang.groups, s.lang.tests} {
		for _, match := range findAll(re, s.blanked) {
			from, to := captured(match)
			d := &declaration{kind: declarationKind(kind), name: strings.Trim(s.source[from:to], "'\"`,"), line: s.line(from)}
			if s.lang == javascript {
				// A title may sit on the line after its call.
				d.line = s.line(match[0] + 1)
			}
			if d.kind == testDeclaration && d.name == "TestMain" {
				continue
			}
			if d.kind == testDeclaration {
				s.tests[d.name]++
			}
			onLine[d.line] = d
		}
	}

	s.owners = make([]*declaration, len(s.lineStarts))
	var open *declaration
	var annotations []int
	unclosed := 0
	for n, line := range strings.Split(s.blanked, "\n") {
		code := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		// A bracket or quote that closes a signature or a string does not end the declaration.
		for code != "" && open != nil && indent <= open.indent && !strings.ContainsAny(code[:1], ")]{`\"'") {
			open = open.parent
		}
		switch d := onLine[n]; {
		case d != nil:
			d.indent, d.parent, open = indent, open, d
			s.declarations = append(s.declarations, d)
			s.groupByReceiver(d, line)
			for _, above := range annotations {
				s.owners[above] = d
			}
			annotations, unclosed = nil, 0
		case unclosed > 0 || strings.HasPrefix(code, "@") || strings.HasPrefix(code, "#["):
			annotations = append(annotations, n)
			unclosed += strings.Count(code, "(") - strings.Count(code, ")")
		case code != "":
			annotations = nil
		}
		s.owners[n] = open
	}
}

var goReceiver = regexp.MustCompile(`^func\s*\([^)]*?(\w+)\s*\)`)

// groupByReceiver puts a Go method in a group that is named after its type, since a suite's hooks reach only its own tests.
func (s *suite) groupByReceiver(d *declaration, line string) {
	match := goReceiver.FindStringSubmatch(line)
	if match == nil || s.lang != golang {
		return
	}
	d.parent = &declaration{kind: groupDeclaration, name: match[1], line: d.line}
	if s.declarations = append(s.declarations, d.parent); hook.MatchString(d.name + " of ") {
		d.name += " of " + match[1]
	}
}

func (s *suite) findMarkers(plain string, skips []*regexp.Regexp) {
	at := func(text string, match []int) marker {
		found := text[match[0]:match[1]]
		trimmed := strings.TrimLeft(found, " \t\r\n;{(")
		return marker{text: markerText(trimmed), offset: match[0] + len(found) - len(trimmed)}
	}
	for _, match := range findAll(s.lang.skip, s.blanked) {
		s.markers = append(s.markers, at(s.blanked, match))
	}
	for _, match := range findAll(s.lang.focus, s.blanked) {
		m := at(s.blanked, match)
		m.focus = true
		m.cut[0], m.cut[1] = captured(match)
		s.markers = append(s.markers, m)
	}
	for _, re := range skips {
		for _, match := range findAll(re, plain) {
			s.markers = append(s.markers, at(plain, match))
		}
	}
	if s.lang.special != nil {
		s.markers = append(s.markers, s.lang.special(plain, s.blanked)...)
	}
}

var markerWord = regexp.MustCompile(`(?i)[\w.]*(?:skip|only|todo|pending|ignore|focus)\w*`)

// markerText names a marker in a way that survives reformatting.
func markerText(found string) string {
	if name := markerWord.FindString(found); name != "" {
		return name
	}
	return strings.Join(word.FindAllString(found, 3), ".")
}

var assertion = regexp.MustCompile(`(?i)\b(?:assert\w*|expect|should|throw|raise)\b|\bexit[ (]+[1-9]|\b(?:grep|diff|cmp|test) |\[\[? `)

// holdsTests reports whether deleting the file would delete tests.
func (s *suite) holdsTests() bool {
	return s.named || len(s.tests) > 0 || s.isScript()
}

// isScript reports whether the file is a test without declarations: a script, directly in a test directory,
// that checks things as it runs.
func (s *suite) isScript() bool {
	return (s.lang == shell || s.lang == javascript) && len(s.declarations) == 0 &&
		testDirs[path.Base(path.Dir(s.path))] && assertion.MatchString(s.blanked)
}

// emptiedIn reports whether a later version of the file has lost all that this one tests.
func (s *suite) emptiedIn(later *suite) bool {
	switch {
	case len(later.tests) > 0:
		return false
	case len(s.tests) > 0:
		return true
	case s.lang == golang || s.lang == rust || s.lang == java:
		return false
	case assertion.MatchString(s.blanked):
		return !assertion.MatchString(later.blanked)
	}
	return strings.TrimSpace(s.blanked) != "" && strings.TrimSpace(later.blanked) == ""
}
