package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func newRepo(t *testing.T) *Repo {
	t.Helper()
	repo, err := Init(t.Context(), filepath.Join(t.TempDir(), "repo.git"), Isolated())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(repo.Close)
	return repo
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// commitOn commits edits on top of parent, or as a first commit.
func commitOn(t *testing.T, repo *Repo, parent string, edits ...Edit) string {
	t.Helper()
	c := Commit{Message: "test", Author: Identity{Name: "test"}}
	if parent != "" {
		c.Tree, c.Parents = must(repo.TreeOf(parent)), []string{parent}
	}
	c.Tree = must(repo.Edit(c.Tree, edits))
	return must(repo.Commit(t.Context(), c))
}

func file(path, content string) Edit { return Edit{Path: path, Content: []byte(content)} }

func TestTreeIsAFileSystem(t *testing.T) {
	repo := newRepo(t)
	tree := repo.Tree(commitOn(t, repo, "", file("a.txt", "a"), file("a/b/c.txt", "c"), file("a-b", "")))
	if err := fstest.TestFS(tree, "a.txt", "a/b/c.txt", "a-b"); err != nil {
		t.Error(err)
	}
}

func TestOddNamesAndLinksStayData(t *testing.T) {
	repo := newRepo(t)
	names := []string{"new\nline", `quo"te\`, "D other", "é \xff", "-rf"}
	edits := []Edit{{Path: "link", Mode: ModeSymlink, Content: []byte("/etc")}}
	for _, name := range names {
		edits = append(edits, file(name, name))
	}
	first := commitOn(t, repo, "", file("other", "kept"))
	second := commitOn(t, repo, first, edits...)
	tree := repo.Tree(second)
	for _, name := range names {
		if got, err := tree.ReadFile(name); string(got) != name {
			t.Errorf("%q reads as %q, %v", name, got, err)
		}
	}
	if got := must(repo.Changes(t.Context(), first, second)); len(got) != len(edits) {
		t.Errorf("the changes are %+v, want %d", got, len(edits))
	}
	if _, err := tree.ReadFile("link/passwd"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading through a link gave %v", err)
	}
}

func TestLargeFilesAreStreamed(t *testing.T) {
	repo := newRepo(t)
	tree := repo.Tree(commitOn(t, repo, "", Edit{Path: "big", Content: make([]byte, maxObject+1)}))
	if _, err := tree.ReadFile("big"); !errors.Is(err, ErrTooLarge) {
		t.Errorf("ReadFile returned %v, want ErrTooLarge", err)
	}
	f := must(tree.Open("big"))
	defer f.Close()
	if n := must(io.Copy(io.Discard, f)); n != maxObject+1 {
		t.Errorf("streamed %d bytes, want %d", n, maxObject+1)
	}
}

func TestChangesApplyAndRevert(t *testing.T) {
	repo, ctx := newRepo(t), t.Context()
	long := strings.Repeat("line\n", 50)
	before := commitOn(t, repo, "", file("moved", long), file("gone", "x"), file("edited", "1"))
	after := commitOn(t, repo, before, Edit{Path: "moved", Remove: true}, file("to/here", long), Edit{Path: "gone", Remove: true},
		Edit{Path: "edited", Mode: ModeExecutable, Content: []byte("2")}, file("new", "n"))
	var kinds []byte
	var forward []Edit
	for _, c := range must(repo.Changes(ctx, before, after)) {
		kinds, forward = append(kinds, byte(c.Kind)), append(forward, c.Apply()...)
	}
	from, to := must(repo.TreeOf(before)), must(repo.TreeOf(after))
	if string(kinds) != "MDAR" || must(repo.Edit(from, forward)) != to {
		t.Errorf("the changes %s do not lead from one tree to the other", kinds)
	}
}

func TestRebase(t *testing.T) {
	repo, ctx := newRepo(t), t.Context()
	if err := repo.MergeByUnion("AGENTS.md"); err != nil {
		t.Fatal(err)
	}
	base := commitOn(t, repo, "", file("both", "0\n"), file("sub/AGENTS.md", "notes\n"))
	ours := commitOn(t, repo, base, file("both", "ours\n"), file("sub/AGENTS.md", "notes\nours\n"))
	// A rewritten branch shares no commit with the base.
	theirs := commitOn(t, repo, "", file("both", "theirs\n"), file("sub/AGENTS.md", "notes\ntheirs\n"), file("new", "n"))
	merged := must(repo.Rebase(ctx, base, must(repo.TreeOf(ours)), theirs))
	tree := repo.Tree(merged.Tree)
	if notes := string(must(tree.ReadFile("sub/AGENTS.md"))); notes != "notes\ntheirs\nours\n" || !slices.Equal(merged.Conflicts, []string{"both"}) {
		t.Errorf("the notes are %q and the conflicts %q", notes, merged.Conflicts)
	}
}

func TestPushIsAtomicAndNeverOverwrites(t *testing.T) {
	repo, server, ctx := newRepo(t), newRepo(t), t.Context()
	remote := Remote{URL: server.Dir()}
	first := commitOn(t, repo, "", file("a", "1"))
	second := commitOn(t, repo, first, file("a", "2"))
	const branch, record = "refs/heads/work", "refs/ralph/1"
	if err := repo.Push(ctx, remote, Update{branch, "", first}, Update{record, "", first}, Update{"refs/ralph/11", "", second}); err != nil {
		t.Fatal(err)
	}
	if err := repo.Push(ctx, remote, Update{branch, first, second}, Update{record, "", second}); !errors.Is(err, ErrStale) {
		t.Errorf("a push from a stale record returned %v", err)
	}
	if got := must(newRepo(t).Fetch(ctx, remote, branch, record, "refs/ralph/2")); !slices.Equal(got, []string{first, first, ""}) {
		t.Errorf("the server has %q, want nothing moved", got)
	}

	hooks := filepath.Join(server.Dir(), "hooks")
	err := errors.Join(os.Mkdir(hooks, 0o755), os.WriteFile(filepath.Join(hooks, "pre-receive"), []byte("#!/bin/sh\necho not today; exit 1\n"), 0o755))
	if err != nil {
		t.Fatal(err)
	}
	var rejected *RejectedError
	if err := repo.Push(ctx, remote, Update{branch, first, second}); !errors.As(err, &rejected) || !strings.Contains(rejected.Reason, "not today") {
		t.Errorf("a refused push returned %v", err)
	}
}
