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

// layers ranks every package, by the longest entry that is its folder or holds it. A package may import only those of its
// own entry and of later ones.
var layers = []string{
	"cmd/ralph", "deploy", "internal/test", "webhook", "jobs",
	"internal/run", "internal/local", "app", "internal/verify", "internal/loop", "review", "internal/acceptance",
	"internal/prd/plan", "internal/prd/ralphmd", "internal/prd/source", "loops",
	"internal/ui", "internal/fakehub", "internal/server", "internal/agent", "internal/check",
	"internal/record", "internal/prd",
	"internal/proc/mise", "internal/git/userdir", "internal/git/checkout", "internal/git", "internal/proc",
	"internal/config", "internal/trigger", "internal/text",
}

// confined names the only packages that may import something. Agents and gates start in internal/proc; the others
// run git, bd or a browser, or serve tests.
var confined = map[string][]string{
	"github.com/hibiken/asynq":     {"jobs"},
	"github.com/google/go-github/": {"app"},
	"os/exec": {
		"internal/proc", "internal/git", "internal/prd/source", "internal/server/setup", "internal/fakehub", "internal/test/fakemodel", "internal/test/testenv",
	},
}

// depth returns a package's place in layers, or -1.
func depth(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if i := slices.Index(layers, pkg); i >= 0 {
			return i
		}
	}
	return -1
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
		if depth(path.Dir(name)) < 0 {
			t.Errorf("%s is in no folder of layers: add its folder there, and to docs/architecture.md", name)
		}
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
