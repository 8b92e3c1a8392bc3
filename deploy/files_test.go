package deploy

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("..")

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// find maps each text that a pattern's group matches to a file that has it, below some roots and outside tests.
func find(t *testing.T, pattern string, roots ...string) map[string]string {
	t.Helper()
	found, expression := map[string]string{}, regexp.MustCompile(pattern)
	for _, root := range roots {
		err := fs.WalkDir(repository, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
				return err
			}
			for _, match := range expression.FindAllStringSubmatch(read(t, name), -1) {
				found[match[1]] = name
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return found
}

// inCode matches a variable where code reads or sets it, and not where a message mentions it.
const inCode = `"(RALPH_[A-Z_]+)["=]`

var source = []string{"app", "cmd", "internal", "jobs", "loops", "review", "webhook"}

func TestEveryVariableExists(t *testing.T) {
	t.Parallel()
	known := find(t, inCode, source...)
	readme, _ := fs.Glob(repository, "*.md") // the pattern is valid
	for name, file := range find(t, `\b(RALPH_[A-Z_]*[A-Z])\b`, append(readme, "Dockerfile", "docker-compose.yml", "charts", "deploy", "docs")...) {
		// A name that code completes, such as RALPH_ARG_, stands for all that start with it.
		if known[name] == "" && known[name[:strings.LastIndex(name, "_")+1]] == "" {
			t.Errorf("%s names %s, which Ralph neither reads nor sets", file, name)
		}
	}
}

func TestEveryServerVariableIsDocumented(t *testing.T) {
	t.Parallel()
	page := read(t, "docs/variables.md")
	for name := range find(t, inCode, "internal/server/settings") {
		if !strings.Contains(page, "\n| `"+name+"` |") {
			t.Errorf("docs/variables.md has no row for %s", name)
		}
	}
}

func TestImageHasWhatTheBuildNeeds(t *testing.T) {
	t.Parallel()
	admitted := strings.Fields(read(t, ".dockerignore"))
	for dir, file := range find(t, `(?m)^\t"ralph/(\w+)`, source...) {
		if !slices.Contains(admitted, "!"+dir) {
			t.Errorf("%s imports %s, which .dockerignore leaves out", path.Dir(file), dir)
		}
	}
	dockerfile := read(t, "Dockerfile")
	for version := range find(t, `(?m)^go (\d+\.\d+)`, "go.mod") {
		if !strings.Contains(dockerfile, "golang:"+version) {
			t.Errorf("the Dockerfile does not build with Go %s", version)
		}
	}
	for version, file := range find(t, `claude-code@([\d.]+\d)`, "docs") {
		if !strings.Contains(dockerfile, "CLAUDE_CODE_VERSION="+version+"\n") {
			t.Errorf("the Dockerfile does not pin Claude Code %s, as %s does", version, file)
		}
	}
}
