package results

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io"
	"path"
	"regexp"
)

// goTestFile is what a _test.go file declares.
type goTestFile struct {
	funcs []string
	// hasSuite is set when it has test methods, which another file's function may run.
	hasSuite bool
}

var goTestName = regexp.MustCompile(`^(?:Test|Fuzz|Example)(?:$|\P{Ll})`)

func parseGoTests(source []byte) (tests goTestFile) {
	file, _ := parser.ParseFile(token.NewFileSet(), "", string(source), parser.SkipObjectResolution)
	for _, declaration := range file.Decls {
		switch f, ok := declaration.(*ast.FuncDecl); {
		case !ok || !goTestName.MatchString(f.Name.Name) || f.Name.Name == "TestMain":
		case f.Recv != nil:
			tests.hasSuite = true
		default:
			tests.funcs = append(tests.funcs, f.Name.Name)
		}
	}
	return tests
}

// goPackage is what the test files of one directory declare.
type goPackage struct {
	dir string
	// files has the file of each test function.
	files map[string]string
	// testFiles are those that declare a test.
	testFiles []string
	// startsPrograms and startsItself say how its tests may run the repository's code in another process.
	startsPrograms, startsItself bool
}

var (
	goStartsPrograms = regexp.MustCompile(`"os/exec"|os\.StartProcess|/testscript"`)
	goStartsItself   = regexp.MustCompile(`os\.Args\[0\]|os\.Executable\(|/testscript"`)
)

func readGoPackage(c *checkout, dir string) *goPackage {
	pkg := &goPackage{dir: dir, files: map[string]string{}}
	for _, name := range list(c.Root, dir, "_test.go") {
		source := c.source(name)
		pkg.startsPrograms = pkg.startsPrograms || goStartsPrograms.Match(source)
		pkg.startsItself = pkg.startsItself || goStartsItself.Match(source)
		tests := parseGoTests(source)
		for _, function := range tests.funcs {
			// Files for different systems may declare the same test.
			if pkg.files[function] == "" || buildsHere(name, source) {
				pkg.files[function] = name
			}
		}
		if len(tests.funcs) > 0 {
			pkg.testFiles = append(pkg.testFiles, name)
		}
	}
	return pkg
}

func buildsHere(name string, source []byte) bool {
	context := build.Default
	context.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(source)), nil }
	matches, _ := context.MatchFile(path.Split(name))
	return matches
}
