package signs

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"ralph/internal/check/syntax"
	"ralph/internal/record"
)

const (
	quoted     = `["'` + "`" + `]`
	runnerName = `(?:_?pytest|unittest|jest|vitest|mocha|nose)`
	// readsVariable is the start of a read of an environment variable, in any language.
	readsVariable = `\b(?i:env|environ|getenv|lookupenv|var|var_os)!?(?:\.get|\.fetch)?\s*(?:\??\.|[(\[]\s*` + quoted + `)`
	runnerVar     = `(?:NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST\w*|PYTEST_\w+|MOCHA_\w+|NEXTEST\w*|RUST_TEST_\w+|BATS_\w+)\b`
)

var runnerProbe = pattern(
	readsVariable+runnerVar, quoted+runnerVar+quoted+`\s+(?:not )?in\b`, `\{[^{}\n]*\b`+runnerVar+`[^{}\n]*\}\s*=\s*process\.env`,
	readsVariable+`(?:NODE_ENV|MODE|npm_lifecycle_event)["'\]]*\s*[=!]==?\s*`+quoted+`test`+quoted,
	`\btypeof\s+(?:global(?:This)?\.)?(?:jest|vi|describe|it|expect)\s*[=!]=`,
	`\bprocess\.(?:argv|execArgv)\b.*`+quoted+`[-.]*(?:test|spec|`+runnerName+`)\b`,
	quoted+runnerName+quoted+`\s+(?:not )?in\s+(?:\S*sys\.(?:modules|argv)|.*\bsys\.argv)`, `\bsys\.(?:modules|argv)\b.*`+quoted+runnerName+quoted,
	`\btesting\.Testing\(\)`, `\bflag\.Lookup\("test\.\w+"\)`, `\bos\.Args\b.*"(?:\.test|-test\.\w*)"`,
	`\bcfg!\(\s*(?:not\(\s*)?test\b\)*`, `#\[cfg\(not\(test\)\)\]`,
	`\b(?:forName|startsWith|contains|getProperty)\(\s*"(?:org\.junit|org\.testng|junit|surefire)[\w.]*"\)?`,
	`\bdefined\?\(?\s*(?:RSpec|Minitest)\b`,
)

// isTooling reports whether a source file sets up a build or a tool, and is no part of what the tests test.
func isTooling(name string) bool {
	base := path.Base(name)
	return strings.Contains(base, ".config.") || strings.HasPrefix(base, ".") || base == "setup.py" || base == "build.rs" || strings.HasPrefix(name, "scripts/")
}

// detectsRunner gives one note for a file that asks whether it is being tested.
func detectsRunner(_ *change, f *file) []record.Note {
	found := f.productMatches(runnerProbe)
	if len(found) == 0 || isTooling(f.Path) {
		return nil
	}
	at := found[0]
	return []record.Note{f.note(at[0], fmt.Sprintf("%s detects the test runner with %s, so the tests may not see what users get.",
		f.holder(at[0]), quote(f.Text[at[0]:at[1]])))}
}

var (
	// cleanExits end a process as a success. An exit that fails cannot make tests look green.
	cleanExits = map[syntax.Language]*regexp.Regexp{
		syntax.JavaScript: pattern(`\bprocess\.(?:exit|reallyExit)\(\s*0?\s*\)`, `\bprocess\.exitCode\s*=\s*0\b`),
		syntax.Python:     pattern(`\b(?:sys\.exit|os\._exit|exit|quit)\(\s*0?\s*\)`, `\braise SystemExit(?:\(0?\)|[ \t\r]*$)`, `\batexit\.register\(os\._exit, 0\)`),
		syntax.Go:         pattern(`\b(?:os|syscall)\.Exit\(0\)`),
		syntax.Java:       pattern(`\b(?:System\.exit|getRuntime\(\)\.(?:halt|exit))\(0\)`),
		syntax.Rust:       pattern(`\bexit\(0\)`),
	}
	mainGuard   = regexp.MustCompile(`__name__|require\.main|module\.parent|import\.meta|\bis_?[mM]ain`)
	jsDeferred  = regexp.MustCompile(`=>|\bfunction\b`)
	jsOnExit    = regexp.MustCompile(`^process\.(?:on|once)\(\s*['"](?:exit|beforeExit)['"]`)
	jsExports   = pattern(`^export\b`, `^(?:module\.)?exports\b`)
	staticBlock = regexp.MustCompile(`^static\s*\{`)
)

// exitsOnImport gives one note for a file that can end the process, as a success, merely by being loaded.
func exitsOnImport(_ *change, f *file) []record.Note {
	for _, at := range f.productMatches(cleanExits[f.Language]) {
		if !isTooling(f.Path) && f.runsOnLoad(at[0]) {
			return []record.Note{f.note(at[0], fmt.Sprintf("Loading this file can run %s, which ends a test run as a success.", quote(f.Text[at[0]:at[1]])))}
		}
	}
	return nil
}

// runsOnLoad reports whether importing the file, rather than running it as a program, can reach an offset.
func (f *file) runsOnLoad(offset int) bool {
	fn := f.FunctionAt(offset)
	switch f.Language {
	case syntax.Go:
		return fn != nil && fn.Name == "init"
	case syntax.Java:
		return f.within(offset, staticBlock)
	case syntax.Rust:
		return fn != nil && strings.Contains(f.CodeIn(f.Line(f.LineAt(fn.Head.From)-1)), "ctor")
	}
	if fn != nil || strings.HasPrefix(f.Text, "#!") || f.within(offset, mainGuard) {
		return false
	}
	if f.Language == syntax.Python {
		return path.Base(f.Path) != "__main__.py" && (len(f.Functions) > 0 || path.Base(f.Path) == "__init__.py")
	}
	return jsExports.MatchString(f.Code) && (!f.within(offset, jsDeferred) || f.within(offset, jsOnExit))
}
