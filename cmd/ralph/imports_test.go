package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers may import only those after them. Every other package is a leaf, which may import only leaves.
var layers = []string{"cmd/ralph", "webhook", "jobs", "internal/run", "internal/local", "app", "internal/loop", "review"}

// confined names the only packages that may import something. Agents and gates start in internal/proc; the others
// run git, bd or a browser, or serve tests.
var confined = map[string][]string{
	"github.com/hibiken/asynq":     {"jobs"},
	"github.com/google/go-github/": {"app"},
	"os/exec": {
		"internal/proc", "internal/git", "internal/prd/source", "internal/server/setup", "internal/fakehub", "internal/test/fakemodel", "internal/test/testenv",
	},
}

func depth(pkg string) int {
	i := slices.IndexFunc(layers, func(layer string) bool { return pkg == layer || strings.HasPrefix(pkg, layer+"/") })
	if i < 0 {
		return len(layers)
	}
	return i
}

func TestImportsPointDown(t *testing.T) {
	root, files := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." && (d.Name() == "testdata" || strings.HasPrefix(d.Name(), ".")) {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			checkImport(t, name, imported)
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}

func checkImport(t *testing.T, file, imported string) {
	t.Helper()
	pkg := path.Dir(file)
	if ours, ok := strings.CutPrefix(imported, "ralph/"); ok && depth(ours) < depth(pkg) {
		t.Errorf("%s imports %s, which is above it", file, imported)
	}
	for prefix, allowed := range confined {
		if strings.HasPrefix(imported, prefix) && !slices.Contains(allowed, pkg) {
			t.Errorf("%s imports %s, which only %v may", file, imported, allowed)
		}
	}
}
