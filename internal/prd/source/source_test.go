package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"ralph/internal/git"
	"ralph/internal/prd"
)

const (
	openJSON   = `[{"id": "a", "title": "A", "passes": false}]`
	doneJSON   = `[{"id": "a", "title": "A", "passes": true}]`
	openPRD    = "# PRD: P\n### US-001: A\n- [ ] a\n"
	openTasks  = "- [ ] T001 A\n"
	openTicket = "---\nstatus: todo\n---\n# Acceptance\n- a\n"
)

// tree makes a file system from pairs of name and content.
func tree(pairs ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		root[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	return root
}

type failer interface {
	Helper()
	Fatal(...any)
}

func open(t failer, root fs.FS, name string) Source {
	t.Helper()
	s, err := Open(root, name)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func read(t failer, s Source, root fs.FS) prd.PRD {
	t.Helper()
	p, _, err := s.Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func apply(root fstest.MapFS, edits []git.Edit) {
	for _, e := range edits {
		if root[e.Path] = (&fstest.MapFile{Data: e.Content}); e.Remove {
			delete(root, e.Path)
		}
	}
}

// write applies a Write, and checks that it touches only what the source owns.
func write(t failer, s Source, root fstest.MapFS, stories ...prd.Story) []git.Edit {
	t.Helper()
	edits, err := s.Write(root, prd.PRD{Stories: stories})
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range edits {
		if !s.Owns(e.Path) {
			t.Fatal("an edit outside the source:", e.Path)
		}
	}
	apply(root, edits)
	return edits
}

// outline is each story's id, status, priority and dependencies.
func outline(p prd.PRD) string {
	var stories []string
	for _, s := range p.Stories {
		stories = append(stories, fmt.Sprintf("%s|%s|%d|%s", s.ID, s.Status, s.Priority, strings.Join(s.DependsOn, ",")))
	}
	return strings.Join(stories, " ")
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	var refusal *prd.Error
	if !errors.As(err, &refusal) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func openAndRead(root fs.FS, name string) error {
	s, err := Open(root, name)
	if err == nil {
		_, _, err = s.Read(root)
	}
	return err
}

func TestFind(t *testing.T) {
	for want, root := range map[string]fstest.MapFS{
		"PRD.json":                     tree("PRD.json", openJSON),
		"prd.json":                     tree("prd.json", doneJSON, "tasks/prd-a.md", openPRD, "docs/changes/v1.md", "# Version 1"),
		"scripts/ralph/prd.json":       tree("prd.json", doneJSON, "scripts/ralph/prd.json", openJSON),
		"prd-json":                     tree("prd-json/index.json", `{"pending": []}`),
		"docs/tickets":                 tree("docs/tickets/.gitkeep", ""),
		"docs/changes":                 tree("docs/tickets/README.md", "", "docs/changes/a.md", openTicket),
		"tasks/prd-b.md":               tree("tasks/prd-a.md", strings.Replace(openPRD, "[ ]", "[x]", 1), "tasks/prd-b.md", openPRD),
		"tasks/prd-c.md":               tree("tasks/prd-c.md", strings.Replace(openPRD, "[ ]", "[x]", 1), "fix_plan.md", openTasks),
		".ralph/fix_plan.md":           tree(".ralph/fix_plan.md", openTasks, "IMPLEMENTATION_PLAN.md", "# Prose"),
		"specs/b/tasks.md":             tree("specs/a/tasks.md", "- [x] A", "specs/b/tasks.md", openTasks),
		"openspec/changes/a/tasks.md":  tree("openspec/changes/a/tasks.md", openTasks, "openspec/changes/archive/b/tasks.md", openTasks),
		".taskmaster/tasks/tasks.json": tree(".taskmaster/tasks/tasks.json", openJSON),
	} {
		if s, err := Find(root); err != nil || s.Path() != want {
			t.Errorf("got %v, %v, want %s", s, err, want)
		}
	}
	if _, err := Find(tree("README.md", "", "tasks/notes.md", "")); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
	_, err := Find(tree("prd.json", openJSON, "docs/tickets/a.md", openTicket))
	wantRefusal(t, err, "ambiguous which stories to use, because prd.json and docs/tickets")
}

func TestOpen(t *testing.T) {
	root := tree("x/prd.json", openJSON, "g/index.json", `{"stories": ["b"]}`, "g/stories/b.json", `{"title": "B"}`,
		"plan.md", openPRD, "todo/c.md", openTicket, "todo/d.md", openTicket+"### Task 1: A\n- [ ] a\n### Task 2: B\n- [ ] b\n",
		"openspec/changes/a/tasks.md", openTasks, "k/design.md", openTicket, "k/requirements.md", "### Requirement 7\nAcceptance: a",
		"login.md", "# Login\nStatus: done\n## Acceptance Criteria\n- works\n## Plan\n### Task 1: Form\n- [ ] a",
		"speed.md", "# Speed\n## Success Criteria\n- fast\n### Task 1: A\n- [ ] a\n### Task 2: Verify acceptance criteria\n- [ ] b",
		"args.md", "# Args\n**Acceptance criteria:**\n- same\n## Development Approach\n### Task 1: A\n- [x] a",
		"q/tasks.md", openTasks, "q/a.md", "# A\n## Acceptance Criteria\n- a",
		"steps.md", "# A\n## Tasks\n- [ ] a\n## Acceptance\n- b\n")
	for name, want := range map[string]string{
		"./x/": "a", "g": "b", "g/index.json": "b", "plan.md": "US-001", "todo": "c", "todo/d.md": "d",
		"openspec/changes": "T001", "k": "7", "steps.md": "steps", "login.md": "login", "speed.md": "1", "args.md": "1", "q": "a",
	} {
		if got := read(t, open(t, root, name), root).Stories[0].ID; got != want {
			t.Errorf("%s: the first story is %s, want %s", name, got, want)
		}
	}
}

func TestAPlanOwnsDocumentsThatDoNotExistYet(t *testing.T) {
	const cites = "- [ ] 1. A\n  - _Requirements: 1_\n"
	root := tree("specs/a/tasks.md", openTasks, "app/tasks.md", openTasks, "tasks.md", cites, "design.md", "### Requirement 1\nAcceptance: easy")
	for plan, files := range map[string]map[string]bool{
		"specs/a/tasks.md": {"specs/a/SPEC.md": true, "specs/a/plan.md": true, "specs/a/specs/x/spec.md": true, "specs/a/main.go": false, "spec.md": false},
		"app/tasks.md":     {"app/requirements.md": true, "app/contracts/a.sol": false},
		"tasks.md":         {"spec.md": true, "Requirements.md": true, "quickstart.md": false, "specs/a_spec.rb": false, "docs/spec.md": false},
	} {
		for name, want := range files {
			if open(t, root, plan).Owns(name) != want {
				t.Errorf("%s owns %s: want %v", plan, name, want)
			}
		}
	}
	if got := read(t, open(t, root, "tasks.md"), root).Stories[0].Criteria; !slices.Equal(got, []string{"A"}) {
		t.Errorf("a document that a story may create gave the criteria %q", got)
	}
}

func TestOpenRefuses(t *testing.T) {
	root := tree("bad.json", "{\n  nope", "notes.md", "# Notes", "big.json", strings.Repeat(" ", prd.MaxBytes+1), ".beads/issues.jsonl", "",
		"c/proposal.md", openPRD)
	for name, want := range map[string]string{
		"../x": "not a path inside", "/etc": "not a path inside", ".git/config": "not a path inside", "gone": "gone does not exist",
		"bad.json/x": "does not exist", "bad.json": "bad.json: line 2, column 3", "notes.md": "notes.md: there are no stories",
		"big.json": "5 MiB", ".beads/issues.jsonl": "belongs to Beads", "c": "has no tasks.md",
	} {
		wantRefusal(t, openAndRead(root, name), want)
	}
}

func TestSymlinksAreNotFollowed(t *testing.T) {
	outside, dir := t.TempDir(), t.TempDir()
	err := errors.Join(
		os.CopyFS(outside, tree("prd.json", openJSON, "a.md", openTicket)),
		os.CopyFS(dir, tree("docs/tickets/own.md", openTicket, "prd-json/index.json", `{"pending": ["a"]}`)),
		os.Symlink(filepath.Join(outside, "prd.json"), filepath.Join(dir, "prd.json")),
		os.Symlink(outside, filepath.Join(dir, "linked")),
		os.Symlink(outside, filepath.Join(dir, "prd-json/stories")),
		os.Symlink(outside, filepath.Join(dir, "docs/tickets/more")),
		os.Symlink(filepath.Join(outside, "a.md"), filepath.Join(dir, "docs/tickets/BUG-001.md")),
	)
	if err != nil {
		t.Fatal(err)
	}
	root := os.DirFS(dir)
	for _, name := range []string{"prd.json", "linked", "linked/prd.json", "prd-json"} {
		wantRefusal(t, openAndRead(root, name), "symbolic link")
	}
	s := open(t, root, "docs/tickets")
	if got := outline(read(t, s, root)); got != "own|todo|1|" {
		t.Errorf("got %s", got)
	}
	_, err = s.Write(root, prd.PRD{Stories: []prd.Story{{ID: "BUG-001", Title: "Fix"}}})
	wantRefusal(t, err, "symbolic link")
}

func TestAnIDCannotChooseAPath(t *testing.T) {
	root := tree("docs/tickets/a.md", openTicket, "prd-json/index.json", `{"pending": []}`)
	for _, name := range []string{"docs/tickets", "prd-json"} {
		for _, id := range []string{"../x", "/x", `..\x`, "..", ".hidden", "", "a\nb"} {
			_, err := open(t, root, name).Write(root, prd.PRD{Stories: []prd.Story{{ID: id, Title: "A"}}})
			wantRefusal(t, err, name)
		}
	}
}

func TestAWriteKeepsTheMode(t *testing.T) {
	root := fstest.MapFS{"prd.json": {Data: []byte(openJSON), Mode: 0o755}}
	edits := write(t, open(t, root, "prd.json"), root, prd.Story{ID: "a", Status: prd.Done})
	if len(edits) != 1 || edits[0].Mode != git.ModeExecutable || string(edits[0].Content) != doneJSON {
		t.Errorf("got %+v", edits)
	}
}

func TestAStoryThatWouldBeLostIsRefused(t *testing.T) {
	root := tree("prd.md", openPRD+"```\nnever closed\n")
	_, err := open(t, root, "prd.md").Write(root, prd.PRD{Stories: []prd.Story{{ID: "BUG-001", Title: "Fix"}}})
	wantRefusal(t, err, "would not be read back")
}
