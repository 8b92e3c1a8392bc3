package results

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// maxLines bounds the lines, and the links to test files, that one report holds.
const maxLines = 5_000_000

// language groups the source files that one kind of hook measures.
type language string

const (
	golang     language = "go"
	javascript language = "node"
	python     language = "python"
	rust       language = "rust"
)

var javascriptEndings = []string{".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"}

func languageOf(file string) language {
	switch extension := path.Ext(file); {
	case extension == ".go":
		return golang
	case extension == ".py":
		return python
	case extension == ".rs":
		return rust
	case slices.Contains(javascriptEndings, extension):
		return javascript
	}
	return ""
}

// lineCounts joins the coverage of several processes.
type lineCounts struct {
	files map[string]*fileLines
	// doubted are the languages in which some code ran unobserved. No line of theirs is said not to have run.
	doubted map[language]bool
	size    int
}

type fileLines struct {
	// ran has an entry for each line of code.
	ran       map[int]bool
	testFiles map[string]bool
	// doubted is set when the file also ran unobserved, and anyTest when it ran for a test that is not known.
	doubted, anyTest bool
}

// sample is what one process saw of one file.
type sample struct {
	Run    []int `json:"run"`
	NotRun []int `json:"notRun"`
	// TestFiles is empty when the tests that ran the lines are not known.
	TestFiles []string `json:"testFiles"`
	// Partial is set when more lines may have run.
	Partial bool `json:"partial"`
}

func newLineCounts() *lineCounts {
	return &lineCounts{files: map[string]*fileLines{}, doubted: map[language]bool{}}
}

func (l *lineCounts) doubt(language language) { l.doubted[language] = true }

func (l *lineCounts) add(file string, s sample) {
	if file == "" || strings.Contains("/"+file, "/node_modules/") {
		return
	}
	if l.size > maxLines || len(l.files) >= maxFiles {
		l.doubt(languageOf(file))
		return
	}
	f := l.files[file]
	if f == nil {
		f = &fileLines{ran: map[int]bool{}, testFiles: map[string]bool{}}
		l.files[file] = f
	}
	l.size -= len(f.ran) + len(f.testFiles)
	for _, line := range s.NotRun {
		if !f.ran[line] {
			f.ran[line] = false
		}
	}
	for _, line := range s.Run {
		f.ran[line] = true
	}
	if f.doubted = f.doubted || s.Partial; len(s.Run) > 0 {
		f.anyTest = f.anyTest || len(s.TestFiles) == 0
		for _, test := range s.TestFiles {
			f.testFiles[test] = true
		}
	}
	l.size += len(f.ran) + len(f.testFiles)
}

func (l *lineCounts) coverage() Coverage {
	coverage := Coverage{}
	for name, f := range l.files {
		var file FileCoverage
		complete := !f.doubted && !l.doubted[languageOf(name)]
		for _, line := range slices.Sorted(maps.Keys(f.ran)) {
			switch {
			case line < 1:
			case f.ran[line]:
				file.Run = append(file.Run, line)
			case complete:
				file.NotRun = append(file.NotRun, line)
			}
		}
		if complete && !f.anyTest {
			file.TestFiles = slices.Sorted(maps.Keys(f.testFiles))
		}
		if len(file.Run)+len(file.NotRun) > 0 {
			coverage[name] = file
		}
	}
	return coverage
}
