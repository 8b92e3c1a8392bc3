package guard

import (
	"path"
	"slices"
	"strings"

	"ralph/internal/check/filetree"
)

var sampleDirs = set("example examples _examples demo demos sample samples docs doc bench benches benchmark benchmarks third_party testing mocks")

// IsSample reports whether a source file is an example, a benchmark or the like, which is no part of the product. Below
// `src`, such a folder is a package, as in com/example.
func IsSample(name string) bool {
	above, _, _ := strings.Cut("/"+path.Dir(filetree.Fold(name))+"/", "/src/")
	return slices.ContainsFunc(strings.Split(above, "/"), func(dir string) bool { return sampleDirs[dir] })
}
