package results

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ralph/internal/text/cut"
	"ralph/internal/text/redact"
)

const (
	maxTests       = 200_000
	maxNameSize    = 400
	maxMessageSize = 1 << 10
	// maxRawMessage is how much of a message is kept until it is redacted, so that the final cut splits no secret.
	maxRawMessage = 8 << 10
	// maxMessages is how many failures keep their text.
	maxMessages = 5000
)

// collector joins what the runners of one gate report.
type collector struct {
	checkout *checkout
	redactor *redact.Redactor
	// paths and tempPaths hide what differs between checkouts and between runs.
	paths     *strings.Replacer
	tempPaths *regexp.Regexp

	tests    map[ID]Test
	order    []ID
	messages int
	unbuilt  map[string]bool
	lines    *lineCounts
}

func newCollector(checkout *checkout, redactor *redact.Redactor, tempDirs ...string) *collector {
	var replacements, patterns []string
	for _, root := range []string{checkout.realPath, checkout.givenPath} {
		replacements = append(replacements, "file://"+root+"/", "", root+"/", "", root, ".")
	}
	for _, dir := range tempDirs {
		if dir != "" {
			patterns = append(patterns, regexp.QuoteMeta(dir))
		}
	}
	return &collector{
		checkout: checkout, redactor: redactor,
		paths:     strings.NewReplacer(replacements...),
		tempPaths: regexp.MustCompile(`(?:` + strings.Join(patterns, "|") + `)(?:/[\w.-]+)?`),
		tests:     map[ID]Test{}, unbuilt: map[string]bool{}, lines: newLineCounts(),
	}
}

// batch returns a function that adds the tests of one process. Among those, a repeated name is another test, and gets a
// number. Between batches it is the same test run again.
func (c *collector) batch() func(Test) {
	seen := map[ID]int{}
	return func(t Test) {
		if len(seen) >= maxTests {
			return
		}
		t.Name = c.cleanName(t.Name)
		if seen[t.ID()]++; seen[t.ID()] > 1 {
			t.Name = fmt.Sprintf("%s #%d", t.Name, seen[t.ID()])
		}
		c.merge(t)
	}
}

// add adds a test whose name its runner keeps unique.
func (c *collector) add(t Test) {
	t.Name = c.cleanName(t.Name)
	c.merge(t)
}

// merge keeps a test's most telling result: a failure before a pass, and a pass before a skip.
func (c *collector) merge(t Test) {
	old, known := c.tests[t.ID()]
	switch {
	case t.Name == "", !known && len(c.tests) >= maxTests, known && (old.Status == Failed || t.Status == Skipped):
		return
	case !known:
		c.order = append(c.order, t.ID())
	}
	message := t.Message
	if t.Message = ""; t.Status == Failed && c.messages < maxMessages {
		c.messages++
		t.Message = c.clean(message, maxMessageSize)
	}
	c.tests[t.ID()] = t
}

func (c *collector) forgetTests() { c.tests, c.order, c.messages = map[ID]Test{}, nil, 0 }

func (c *collector) addUnbuilt(name string) {
	if name != "" && len(name) <= maxMessageSize && len(c.unbuilt) < maxFiles {
		c.unbuilt[c.redactor.String(name)] = true
	}
}

func (c *collector) cleanName(name string) string {
	return strings.ReplaceAll(c.clean(name, maxNameSize), "\n", " ")
}

func (c *collector) clean(text string, limit int) string {
	text = c.redactor.String(ansi.Strip(strings.ToValidUTF8(cut.Start(text, maxRawMessage), "\uFFFD")))
	text = c.tempPaths.ReplaceAllLiteralString(c.paths.Replace(text), "$TMPDIR")
	return strings.Clone(cut.Truncate(strings.TrimSpace(text), limit))
}

func (c *collector) report(withCoverage bool) *Report {
	if len(c.tests)+len(c.unbuilt) == 0 {
		return nil
	}
	report := &Report{Unbuilt: slices.Sorted(maps.Keys(c.unbuilt))}
	for _, id := range c.order {
		report.Tests = append(report.Tests, c.tests[id])
	}
	slices.SortStableFunc(report.Tests, func(a, b Test) int { return cmp.Compare(a.File, b.File) })
	if withCoverage {
		for file := range c.unbuilt {
			c.lines.doubt(languageOf(file))
		}
		for _, t := range report.Tests {
			// Rust keeps tests in its source files.
			if languageOf(t.File) != rust {
				delete(c.lines.files, t.File)
			}
		}
		report.Coverage = c.lines.coverage()
	}
	return report
}

// message gathers the start of a failure's text.
type message struct{ text []byte }

func (m *message) add(line string) {
	if room := maxRawMessage - len(m.text); room > 0 {
		m.text = append(append(m.text, cut.Start(line, room)...), '\n')
	}
}

func (m *message) String() string {
	if m == nil {
		return ""
	}
	return string(m.text)
}
