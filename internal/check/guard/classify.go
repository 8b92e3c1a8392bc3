package guard

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
	"ralph/internal/check/project"
	"ralph/internal/config"
)

// Class is what a file is for, judged by its path.
type Class int

// The classes of file. Test includes fixtures, snapshots and helpers; TestConfig includes linters' and type checkers'.
const (
	Source Class = iota
	Test
	TestConfig
	Manifest
	Lock
	Generated
	Docs
	Other
)

var set = filetree.Set

var (
	testDirs   = set("test tests __tests__ __test__ __mocks__ e2e cypress testutil testutils test-utils test_utils")
	vendorDirs = set("node_modules vendor .venv venv __pycache__")
	outputDirs = set("dist generated __generated__ .next")

	sourceTypes = set(`.go .js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte .astro .py .rs .java .kt .scala .groovy .rb
		.erb .php .c .h .cc .cpp .cxx .hpp .cs .fs .swift .m .mm .sh .bash .zsh .lua .pl .pm .ex .exs .erl .hs .ml .clj
		.dart .zig .nim .jl .r .sql .sol`)
	docTypes = set(".md .mdx .mdc .markdown .rst .adoc")

	testName = regexp.MustCompile(`([._](test|spec|tests)|\.(cy|e2e|e2e-spec))\.\w+$|^test_|^tests?\.\w+$`)
	// Letter case is all that tells CartTest.java from Contest.java.
	camelTestName = regexp.MustCompile(`[a-z0-9](Tests?|Spec)\.(java|kt|scala|groovy|cs|swift|php)$`)
	generatedName = regexp.MustCompile(`\.min\.(js|css)$|\.(js|css)\.map$|\.pb(\.gw)?\.(go|cc|h)$|_pb2(_grpc)?\.pyi?$|` +
		`[._](gen|generated)\.\w+$|^zz_generated|\.g\.dart$`)
	docName = regexp.MustCompile(`^(readme|licen[cs]e|copying|notice|changelog|changes|authors|contributing|progress)(\.txt)?$`)
)

// Classify says what a file is for.
func Classify(cfg config.Guards, name string) Class {
	folded := filetree.Fold(name)
	base, ext := path.Base(folded), path.Ext(folded)
	switch {
	case filetree.Under(folded, vendorDirs):
		return Generated
	case filetree.Under(folded, filetree.FixtureDirs):
		return Test
	case project.IsLock(name):
		return Lock
	case project.IsManifest(name):
		return Manifest
	case project.IsTestConfig(name):
		return TestConfig
	case isTestPath(name, folded) || matchesAny(cfg.TestPatterns, folded):
		return Test
	case filetree.Under(folded, outputDirs) || generatedName.MatchString(base):
		return Generated
	case sourceTypes[ext]:
		return Source
	case docTypes[ext] || docName.MatchString(base) || strings.HasPrefix(folded, "docs/"):
		return Docs
	}
	return Other
}

func isTestPath(name, folded string) bool {
	ext := path.Ext(folded)
	switch {
	case filetree.Under(folded, testDirs) || ext == ".snap" || ext == ".golden":
		return true
	case ext == ".go":
		return strings.HasSuffix(folded, "_test.go")
	case languageOf(name).namesTest(name):
		return true
	case !sourceTypes[ext]:
		return false
	}
	return testName.MatchString(path.Base(folded)) || camelTestName.MatchString(name) || strings.Contains("/"+folded, "/spec/")
}

// HasTests reports whether a tree holds any test. It stops at the first.
func HasTests(cfg config.Guards, fsys fs.FS) bool {
	t := filetree.New(fsys)
	var search func(dir string) bool
	search = func(dir string) bool {
		entries, _ := fs.ReadDir(fsys, dir)
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			name := path.Join(dir, entry.Name())
			if entry.IsDir() {
				return !vendorDirs[entry.Name()] && entry.Name() != ".git" && search(name)
			}
			return readSuite(cfg, t, name, nil).holdsTests()
		})
	}
	return search(".")
}
