package memory

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"ralph/internal/config"
	"ralph/internal/text/textfile"
)

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

func link(target string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
}

func expect(t *testing.T, text string, present, absent []string) {
	t.Helper()
	for _, s := range present {
		if strings.Count(text, s) != 1 {
			t.Errorf("want %q once in:\n%.3000s", s, text)
		}
	}
	for _, s := range absent {
		if strings.Contains(text, s) {
			t.Errorf("want no %q in:\n%.3000s", s, text)
		}
	}
}

func longLog(entries int) string {
	var b strings.Builder
	b.WriteString(Append("", Entry{Story: "US-0", Learnings: Learnings{Patterns: []string{"Money is in cents"}}}))
	for i := 1; i <= entries; i++ {
		b.WriteString(Entry{Story: fmt.Sprintf("US-%d", i), Title: "Café", Outcome: "passed"}.format())
	}
	return b.String()
}

func TestContextHasTheNotesNearTheStory(t *testing.T) {
	tree := fstest.MapFS{
		"AGENTS.md":           link("CLAUDE.md"),
		"CLAUDE.md":           file("\uFEFFroot note\r\n"),
		"api/AGENTS.md":       file(string(textfile.UTF16LE.Encode("api note é"))),
		"api/auth/AGENTS.md":  file("auth note caf\xe9"),
		"web/AGENTS.md":       file("web note"),
		"docs/AGENTS.md":      link("../AGENTS.md"),
		"unrelated/AGENTS.md": file("far note"),
	}
	got := Context(tree, config.Default().Memory, longLog(2), []string{"./api/auth/new.go", "web/**/*.ts", "docs", "../unrelated/x"})
	expect(t, got,
		[]string{"root note", "## From api/AGENTS.md\n\napi note é", "auth note", "web note", "## Codebase Patterns", "(learned in US-0)", "US-2: Café"},
		[]string{"far note", "\r", bom})
	if got := Context(fstest.MapFS{}, config.Default().Memory, "", nil); got != "" {
		t.Errorf("with no memory: %q", got)
	}
}

func TestContextOfALongRun(t *testing.T) {
	cfg := config.Default().Memory
	cfg.TokenBudget = 1000
	tree := fstest.MapFS{
		"AGENTS.md":     file("# Rules\nfirst rule\n```\n# a comment\n" + strings.Repeat("filler\n", 50_000) + "```\n## Last heading\n"),
		"api/AGENTS.md": file("api note"),
	}
	log := longLog(20_000)
	got := Context(tree, cfg, log, []string{"api/x.go"})
	expect(t, got, []string{"first rule", "filler\n```\n[Cut to fit", "api note", "Money is in cents", "Recent progress\n\n## ", "US-20000:"}, []string{"US-19000:"})

	cfg.IncludeFullAgentsMD, cfg.MaxProgressLines = false, 5
	got = Context(tree, cfg, log, nil)
	expect(t, got, []string{"# Rules\n## Last heading", "US-20000:"}, []string{"filler", "a comment", "US-19999:"})
}

func TestContextKeepsToItsBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // A seeded test.
	pieces := []string{"\n", "\r\n", "## ", "## Codebase Patterns\n", "---\n", "```\n", "é😀", "\xff", "- text ", strings.Repeat("long", 100)}
	text := func() string {
		var b strings.Builder
		for range random.IntN(1 << random.IntN(10)) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	for range 500 {
		cfg := config.Default().Memory
		cfg.TokenBudget, cfg.MaxProgressLines, cfg.IncludeFullAgentsMD = random.IntN(1500), random.IntN(50), random.IntN(2) == 0
		tree := fstest.MapFS{"AGENTS.md": file(text()), "a/AGENTS.md": file(text()), "a/b/AGENTS.md": file(text())}
		log := Append(text(), Entry{Story: text(), Learnings: Learnings{Patterns: []string{text()}}})
		if got := Context(tree, cfg, log, []string{"a/b/c"}); len(got) > 4*cfg.TokenBudget || !utf8.ValidString(got) {
			t.Fatalf("%d bytes for %d tokens: %q", len(got), cfg.TokenBudget, got)
		}
	}
}

func TestLinksStayInsideTheTree(t *testing.T) {
	outer := t.TempDir()
	root := filepath.Join(outer, "tree")
	for _, name := range []string{"secret", "tree/.git/config", "tree/docs/notes.md"} {
		path := filepath.Join(outer, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(name), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	links := map[string]string{
		"inside": "alias/notes.md", "alias": "docs",
		"up": "../secret", "absolute": filepath.Join(outer, "secret"), "parent": "..", "through": "parent/secret",
		"git": ".git/config", "loop": "loop", "dangling": "nothing",
	}
	for name, target := range links {
		if err := os.Symlink(target, filepath.Join(root, name)); err != nil {
			t.Fatal(err)
		}
	}
	for name := range links {
		want := ""
		if name == "inside" {
			want = "tree/docs/notes.md"
		}
		if got := Read(os.DirFS(root), name); got != want {
			t.Errorf("Read(%s) = %q, want %q", name, got, want)
		}
	}
}

func BenchmarkContext(b *testing.B) {
	tree := fstest.MapFS{"AGENTS.md": file("note")}
	for _, entries := range []int{1000, 100_000} {
		log := longLog(entries)
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			for b.Loop() {
				Context(tree, config.Default().Memory, log, nil)
			}
		})
	}
}
