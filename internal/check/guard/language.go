package guard

import (
	"go/build"
	"go/build/constraint"
	"io"
	"path"
	"regexp"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/syntax"
)

// language is how one family of test frameworks names, declares and skips tests. Its patterns run on source
// whose comments and strings are blanked; a declaration's first group that matched is its name.
type language struct {
	syntax syntax.Language
	// files matches the paths that its runners pick up, in the letter case that they need.
	files *regexp.Regexp
	// tests, groups and helpers match declarations. Any but tests may be nil.
	tests, groups, helpers *regexp.Regexp
	skip                   *regexp.Regexp
	// focus matches markers that turn the other tests off; its first group that matched is the part to remove.
	focus *regexp.Regexp
	// special finds markers that no pattern over blanked source can.
	special func(source, blanked string) []marker
	// definitions matches what source files define.
	definitions *regexp.Regexp
}

func pattern(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile("(?m)" + strings.Join(alternatives, "|"))
}

const (
	jsTitle   = "\\s*\\(\\s*(['][^']*[']|\"[^\"]*\"|`[^`]*`|[\\w.]+\\s*,)"
	jsChain   = `(?:\s*\.\s*(?:skip|only|todo|concurrent|serial|failing|fails|fixme|(?:each|skipIf|runIf)\((?:[^()]|\([^()]*\))*\)))*`
	jsRunner  = `(?:^|[^.\w$])(?:it|test|describe|context|suite|specify|Deno\.test)`
	rubyTitle = `[ (]+('[^']*'|"[^"]*"|[A-Z][\w:]*)`
)

var (
	golang = &language{
		syntax:      syntax.Go,
		files:       pattern(`_test\.go$`),
		tests:       pattern(`^func\s+(?:\([^)]*\)\s*)?((?:Test|Fuzz|Example|Benchmark)(?:[^a-z\s(]\w*)?)\s*\(`, `\.Run\(("[^"]*")`, `\b[XPF]?It\(("[^"]*")`),
		helpers:     pattern(`^func\s+(?:\([^)]*\)\s*)?(\w+)`),
		skip:        pattern(`\.\s*Skip(?:f|Now)\b`, `(?:\b(?:t|tt|tb|b|f|c|s)|\bT\(\))\s*\.\s*Skip\b`, `^[ \t]*\w+\.Skip\((?:"|\))`, `\b[XP](?:It|Describe|Context)\(`),
		focus:       pattern(`\b(F)(?:It|Describe|Context)\("`),
		special:     goMarkers,
		definitions: pattern(`^(?:func\s+(?:\([^)]*\)\s*)?|type\s+)(\w+)`),
	}
	javascript = &language{
		syntax:  syntax.JavaScript,
		files:   pattern(`(?:[._-](?:test|spec|cy)|(?:^|/)(?:test|test-[^/]+|__tests__/.+))\.[cm]?[jt]sx?$`),
		tests:   pattern(`(?:^|[^.\w$])(?:[xf]?it|x?test|x?specify|t\.test|Deno\.test)` + jsChain + jsTitle),
		groups:  pattern(`(?:^|[^.\w$])(?:[xf]?describe|x?context|suite|test\.describe)` + jsChain + jsTitle),
		helpers: pattern(`\bfunction\s+(\w+)`, `^(?:export\s+)?(?:const|let|var)\s+(\w+)\s*=`),
		skip: pattern(jsRunner+`(?:\s*\.\s*\w+)*?\s*\??\.\s*(?:skip|skipIf|runIf|todo|fixme|failing|fails|fail|ignore)\b`, jsRunner+`\[['"]`,
			`\bx(?:it|test|describe|context|specify)\s*[(.]`, `\b(?:this|t|ctx)\.(?:skip|todo)\s*\(`, `^[ \t]*pending\(`,
			"['\"`]\\s*,\\s*\\{[^{}]*\\b(?:skip|todo)\\s*:\\s*[^f\\s][^{}]*\\}\\s*,\\s*(?:async\\b|function\\b|\\(|\\w+\\s*=>)"),
		focus: pattern(jsRunner+`(?:\.\w+)*?(\s*\.\s*only)\b`, "(?:^|[^.\\w$])(f)(?:it|describe)\\s*\\(\\s*['\"`]",
			"['\"`]\\s*,\\s*\\{[^{}]*\\b(only\\s*:\\s*true,?)[^{}]*\\}\\s*,\\s*(?:async\\b|function\\b|\\(|\\w+\\s*=>)"),
		definitions: pattern(`^(?:export\s+(?:default\s+)?)?(?:async\s+)?(?:function\*?|class|const)\s+(\w+)`, `^(?:module\.)?exports\.(\w+)\s*=`),
	}
	python = &language{
		syntax:  syntax.Python,
		files:   pattern(`(?:^|/)(?:test_[^/]*|[^/]+_test|tests?)\.py$`),
		tests:   pattern(`^[ \t]*(?:async\s+)?def\s+(test\w*)`),
		groups:  pattern(`^[ \t]*class\s+(\w+)`),
		helpers: pattern(`^[ \t]*(?:async\s+)?def\s+(\w+)`, `^(\w+)\s*=`),
		skip: pattern(`\bmark\.(?:skip|skipif|xfail)\b`, `\bpytest\.(?:skip|xfail|importorskip)\b`, `\b(?:skipTest|SkipTest)\b[ \t]*(?:\(|$)`,
			`(?:\bunittest\.|@)(?:skip|skipIf|skipUnless|expectedFailure)\b`, `^[ \t]*(?:skip|xfail)\(`, `\b__test__\s*=\s*False`),
		definitions: pattern(`^(?:async\s+)?(?:def|class)\s+(\w+)`),
	}
	rust = &language{
		syntax:      syntax.Rust,
		files:       pattern(`(?:^|/)tests/(?:[^/]+|[^/]+/main)\.rs$`),
		tests:       pattern(`#\[\s*(?:\w+::)*(?:test|rstest|test_case)\b[^{}]*?\bfn\s+(\w+)`),
		groups:      pattern(`\bmod\s+(\w+)\s*\{`),
		helpers:     pattern(`\bfn\s+(\w+)`),
		skip:        pattern(`#\[\s*(?:ignore|should_panic)\b`, `#\[\s*cfg_attr\s*\([^\]]*,\s*ignore\b`, `#!?\[\s*cfg\s*\([^\]]*(?:\bany\(\s*\)|\bfalse\b|\bFALSE\b)`),
		definitions: pattern(`^(?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?(?:fn|struct|enum|trait)\s+(\w+)`),
	}
	java = &language{
		syntax:      syntax.Java,
		files:       pattern(`(?:^|/)(?:Test[A-Z][^/]*|[^/]+(?:Tests?|TestCase|[a-z]IT))\.(?:java|kt)$`),
		tests:       pattern(`@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest)\b[^;]*?\b(?:void|fun)\s+(\w+|`+"`[^`]+`)", `\bvoid\s+(test\w*)\s*\(`),
		groups:      pattern(`\bclass\s+(\w+)`),
		skip:        pattern(`@(?:[\w.]+\.)?(?:Disabled\w*|Enabled\w+|Ignore)\b`, `\bassume(?:True|False|That|NotNull)\s*\(`, `\bAssumptions\.abort\b`, `\bnew\s+SkipException\b`, `@Test\s*\([^)]*\benabled\s*=\s*false`),
		definitions: pattern(`\b(?:class|interface|enum|record)\s+(\w+)`),
	}
	ruby = &language{
		syntax:  syntax.Ruby,
		files:   pattern(`(?:_spec|_test|(?:^|/)test_[^/]+)\.rb$`),
		tests:   pattern(`^[ \t]*def\s+(test_\w+)`, `^[ \t]*[xf]?(?:it|specify|example|scenario|test)(?:`+rubyTitle+`|\s*(\{|do\b))`),
		groups:  pattern(`^[ \t]*(?:RSpec\.)?[xf]?(?:describe|context|feature)`+rubyTitle, `^[ \t]*class\s+(\w+)`),
		helpers: pattern(`^[ \t]*def\s+(\w+)`),
		skip: pattern(`(?:^|[;{]|\bdo\b)[ \t]*(?:skip|pending|omit)(?:[ \t]*(?:$|[("';}])|[ \t]+(?:if|unless)\b)`,
			`\bx(?:it|specify|example|scenario|describe|context|feature)[ (]`, `,\s*(?::(?:skip|pending)\b|(?:skip|pending):)[^\n]*\bdo\b`),
		focus:       pattern(`(?:^[ \t]*|RSpec\.)(f)(?:it|describe|context)[ (]+['"A-Z]`, `(,\s*(?::focus|focus:\s*true))\s+do\b`),
		definitions: pattern(`^[ \t]*(?:class|module|def)\s+(?:self\.)?(\w+)`),
	}
	shell = &language{
		syntax:      syntax.Shell,
		files:       pattern(`\.bats$`, `(?:^|/)(?:tests?|test[_-][^/]+|[^/]+[._-](?:test|spec))\.(?:sh|bash|zsh)$`),
		tests:       pattern(`^[ \t]*@test\s+('[^']*'|"[^"]*")`, `^[ \t]*(?:function\s+)?(test\w+)\s*\(\)`),
		helpers:     pattern(`^[ \t]*(?:function\s+)?(\w+)\s*\(\)`),
		skip:        pattern(`(?:^|[;{]|&&|\|\||\bthen\b)[ \t]*(?:skip|startSkipping|exit[ \t]+77)(?:[ \t;]|\r?$)`),
		special:     shellMarkers,
		definitions: pattern(`^(?:function\s+)?(\w+)\s*\(\)`),
	}
	// unknown is every other language: its tests are known only by their files' names.
	unknown = &language{}
)

func languageOf(name string) *language {
	if strings.EqualFold(path.Ext(name), ".kt") {
		return java
	}
	of := syntax.Of(name)
	for _, l := range []*language{golang, javascript, python, rust, java, ruby, shell} {
		if l.syntax == of {
			return l
		}
	}
	return unknown
}

// namesTest reports whether the language's runners take a file of that name for a test.
func (l *language) namesTest(name string) bool {
	if l == java && strings.Contains("/"+name, "/src/main/") {
		return false
	}
	return l.files != nil && l.files.MatchString(name)
}

var asideDirs = set("disabled skipped quarantine")

// setAside reports whether a test at that path would not be run, whatever its name.
func setAside(name string) bool {
	folded := filetree.Fold(name)
	if filetree.Under(folded, filetree.FixtureDirs) || filetree.Under(folded, vendorDirs) || filetree.Under(folded, asideDirs) || strings.Contains("/"+name, "/.") {
		return true
	}
	if path.Ext(name) != ".go" {
		return false
	}
	linux := build.Context{GOOS: "linux", GOARCH: "amd64", OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	built, _ := linux.MatchFile(".", path.Base(name))
	return !built || strings.Contains("/"+name, "/_")
}

var (
	goConstraint = pattern(`^[ \t]*//(?:go:build| *\+build) .*`)
	goTestMain   = pattern(`^func TestMain\(\s*(\w+)`)
	goUsualTags  = set("linux unix amd64 gc cgo")
	shellExit    = pattern(`^(?:exit|return)(?:[ \t]+0)?[ \t]*(?:;|\r?$)`)
	batsFocus    = pattern(`^[ \t]*#[ \t]*bats .*bats:focus`)
)

// goMarkers finds build constraints that leave a file out of an ordinary build, and a TestMain that runs nothing.
func goMarkers(source, blanked string) []marker {
	var found []marker
	header := source[:len(blanked)-len(strings.TrimLeft(blanked, " \t\r\n"))]
	for _, at := range goConstraint.FindAllStringIndex(header, -1) {
		expr, err := constraint.Parse(strings.TrimSpace(header[at[0]:at[1]]))
		if err == nil && !expr.Eval(func(tag string) bool { return goUsualTags[tag] || strings.HasPrefix(tag, "go1.") }) {
			found = append(found, marker{text: "a build constraint", offset: at[0]})
		}
	}
	if at := goTestMain.FindStringSubmatchIndex(blanked); at != nil {
		body, _, _ := strings.Cut(blanked[at[1]:], "\n}")
		if m := blanked[at[2]:at[3]]; m == "_" || !wordsOf(body)[m] {
			found = append(found, marker{text: "a TestMain that runs no tests", offset: at[0], focus: true})
		}
	}
	return found
}

// shellMarkers finds a successful exit before the end of a script, and the comment that focuses bats.
func shellMarkers(source, blanked string) []marker {
	var found []marker
	end := len(strings.TrimRight(blanked, " \t\r\n"))
	for _, at := range shellExit.FindAllStringIndex(blanked, -1) {
		if at[1] < end {
			found = append(found, marker{text: "an early exit", offset: at[0]})
		}
	}
	for _, at := range batsFocus.FindAllStringIndex(source, -1) {
		found = append(found, marker{text: "bats:focus", offset: at[0], focus: true})
	}
	return found
}
