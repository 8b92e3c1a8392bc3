package signs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/syntax"
	"ralph/internal/record"
)

// mocks match the replacing of a function, whose name is in the first group that matched. A spy replaces nothing.
var mocks = map[syntax.Language]*regexp.Regexp{
	syntax.Python: pattern(`\b(?:patch|setattr)\(\s*f?["'][\w.{}]*\.(\w+)["']`, `\b(?:patch\.object|setattr)\(\s*[\w.]+,\s*["'](\w+)["']`,
		`\.(\w+)\s*=\s*(?:lambda\b|(?:\w+\.)*(?:Magic|Async)?Mock\()`),
	syntax.JavaScript: pattern(`\bspyOn\(\s*[\w.]+,\s*['"](\w+)['"]\s*\)\s*\.(?:mock[RI]|and\.(?:return|callFake))`,
		`\b(?:mock\.method|replace)\(\s*[\w.]+,\s*['"](\w+)['"]\s*,`, `\bstub\(\s*[\w.]+,\s*['"](\w+)['"]`,
		`\.(\w+)\s*=\s*(?:(?:jest|vi|mock)\.fn\(|sinon\.|(?:async\s*)?(?:function\b|\([^()]*\)\s*=>))`,
		`\b(\w+)(?: as [\w.]+)?\)?\.mock(?:Return|Resolved|Rejected|Implementation)`, `\b(\w+):\s*(?:jest|vi)\.fn\(`),
	syntax.Java: pattern(`\b(?:when|given)\(\s*(?:\(\)\s*->\s*)?\w+(?:\.|::)(\w+)`, `\.when\(\w+\)\s*\.(\w+)\(`),
	syntax.Go:   pattern(`\.EXPECT\(\)\.(\w+)\(`, `\.On\("(\w+)"`, `\b(?:ApplyFunc\w*|Patch)\((?:\w+\.)?(\w+),`, `\b(\w+) = func\(`),
	syntax.Rust: pattern(`\.expect_(\w+)\(\)`),
	syntax.Ruby: pattern(`\breceive\(:(\w+)`, `\.stubs?\(:(\w+)`),
}

// mock is a place where a test replaces a function.
type mock struct {
	file   *file
	offset int
	// reach is the code that sees the replacement: the test around it, or else the whole file.
	reach syntax.Span
}

// mockedUnits gives one note for each function that the change writes, that its tests replace, and that none calls
// unreplaced. One that is not new counts only if a test calls the replacement itself.
func mockedUnits(ctx context.Context, c *change) (notes []record.Note, _ error) {
	byName := map[string][]mock{}
	for _, f := range c.tests {
		for _, at := range f.matches(mocks[f.Language]) {
			if !strings.Contains(f.lineAt(at[0]), "wraps=") && !f.configures(at[0]) {
				name := firstGroup(f.Text, at)
				byName[name] = append(byName[name], mock{f, at[0], f.testAround(at[0])})
			}
		}
	}
	for _, fn := range c.written() {
		found := byName[fn.Name]
		if len(found) == 0 || found[0].file.Language != fn.file.Language {
			continue
		}
		delete(byName, fn.Name)
		detail := "The test replaces %s, which this change adds, and no new test calls the real one."
		switch mocked, unmocked := c.testCalls(fn.Name, found); {
		case unmocked:
			continue
		case mocked:
			detail = "The test replaces %s and then calls it, so it checks the mock and not this change."
		case !slices.Contains(c.added, fn) || fn.isAdapter():
			continue
		}
		notes = append(notes, found[0].file.note(found[0].offset, fmt.Sprintf(detail, quote(fn.Name))))
	}
	return notes, context.Cause(ctx)
}

// written returns the source's functions that have a new line.
func (c *change) written() (list []function) {
	for _, f := range c.sources {
		for i, fn := range f.Functions {
			for n := f.LineAt(fn.Head.From); n <= f.LineAt(fn.Body.To) && len(list) < maxFunctions; n++ {
				if f.isNew[n] {
					list = append(list, function{&f.Functions[i], f})
					break
				}
			}
		}
	}
	return list
}

var jsHook = regexp.MustCompile(`^(\w+)\.\w+\s*=\s*(?:async|function|\()`)

// configures reports whether a line gives a plain function to an object that the test made, rather than to a module.
func (f *file) configures(offset int) bool {
	match := jsHook.FindStringSubmatch(f.lineAt(offset))
	return match != nil && !pattern(`\b`+match[1]+`\b.*(?:require\(|\bfrom\b)`).MatchString(f.Code)
}

func firstGroup(text string, match []int) string {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return text[match[i]:match[i+1]]
		}
	}
	return ""
}

var outside = regexp.MustCompile(`subprocess|\b(?:fetch|urlopen|input|getpass|exec\w*|spawn\w*)\(|\b(?:requests|httpx|axios|https?|socket|fs|smtplib|exec|sys|os|platform|` +
	`shutil|time|datetime|Date|random|rand|HttpClient|reqwest)(?:\.|::)`)

// isAdapter reports whether a function reaches for the network, a process, the system or the clock, which is what mocks are for.
func (fn function) isAdapter() bool { return outside.MatchString(fn.file.CodeIn(fn.Body)) }

var (
	jsTest   = regexp.MustCompile(`^(?:it|test)\b`)
	prepares = regexp.MustCompile(`(?i)^(?:set_?up|before|init)`)
)

// testAround returns the test that holds an offset or that it decorates, or else the whole file.
func (f *file) testAround(offset int) syntax.Span {
	n := f.LineAt(offset)
	for _, head := range append(enclosing(f.File, n), n) {
		if line := f.Line(head); f.Language == syntax.JavaScript && jsTest.MatchString(f.CodeIn(line)) {
			return syntax.Span{From: line.From, To: f.StatementEnd(line.From)}
		}
	}
	decorates := strings.HasPrefix(f.lineAt(offset), "@")
	for _, fn := range f.Functions {
		if (fn.Body.Holds(offset) || decorates && fn.Head.From > offset) && f.Language != syntax.JavaScript && !prepares.MatchString(fn.Name) {
			return fn.Body
		}
	}
	return syntax.Span{To: len(f.Text)}
}

// mockTalk is a call that sets up or questions a mock.
var mockTalk = regexp.MustCompile(`\b(?:when|given|verify|EXPECT)\(`)

// testCalls reports whether the changed tests call a function where one of its mocks reaches, and where none does.
func (c *change) testCalls(name string, found []mock) (mocked, unmocked bool) {
	call := calls(name)
	for _, f := range c.tests {
		inline := slices.Contains(c.sources, f)
		for _, at := range call.FindAllStringIndex(f.Code, maxMatches) {
			if inline && !f.InTest(at[1]) || mockTalk.MatchString(f.lineAt(at[1])) {
				continue
			}
			reached := slices.ContainsFunc(found, func(m mock) bool { return m.file == f && m.reach.Holds(at[1]) })
			mocked, unmocked = mocked || reached, unmocked || !reached
		}
	}
	return mocked, unmocked
}
