package checkout

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/git"
	"ralph/internal/proc"
	"ralph/internal/proc/sandbox"
	"ralph/internal/test/testenv"
)

type fixture struct {
	*Checkout
	t          *testing.T
	repo       *git.Repo
	head, tree string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	dir, ctx := t.TempDir(), t.Context()
	repo := must(git.Init(ctx, filepath.Join(dir, "git"), git.Isolated()))
	t.Cleanup(repo.Close)
	tree := must(repo.Edit("", []git.Edit{
		{Path: "a.txt", Content: []byte("a\n")}, {Path: ".gitignore", Content: []byte("*.log\n")}, {Path: "tickets/1.md", Content: []byte("todo\n")},
	}))
	head := must(repo.Commit(ctx, git.Commit{Tree: tree, Message: "first", Author: git.Identity{Name: "test"}}))
	factory := Factory{
		Source: Source{Repo: repo, Objects: filepath.Join(repo.Dir(), "objects")}, Dir: filepath.Join(dir, "factory"), Branch: "ralph/1-x",
		Site: func(l sandbox.Layout) (proc.Site, error) { return proc.Site{Dir: l.Checkout}, nil },
	}
	c := must(factory.Open(ctx, head))
	t.Cleanup(c.Close)
	return fixture{c, t, repo, head, tree}
}

func (f fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "sh", "-ec", script)
	cmd.Dir = f.Site.Dir
	cmd.Env = testenv.Clean(f.t, "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f fixture) wantChanged(want ...string) {
	f.t.Helper()
	var got []string
	for _, c := range must(f.repo.Changes(f.t.Context(), f.tree, must(f.Snapshot(f.t.Context())))) {
		got = append(got, c.Path)
	}
	if !slices.Equal(got, want) {
		f.t.Errorf("the snapshot changes %q, want %q", got, want)
	}
}

func TestSnapshotIsTheFilesWhateverIsDoneToGit(t *testing.T) {
	f := newFixture(t)
	f.sh(`git checkout -qb mine; echo b > b.txt; git add -A; git commit -qm mine
		echo z > a.txt; git update-index --assume-unchanged a.txt; echo c > c.txt; echo c.txt >> .git/info/exclude
		mkdir node_modules; echo x > node_modules/x; echo x > x.log
		git init -q empty; echo e > empty/e.txt
		git init -q full; cd full; echo f > f.txt; git add -A; git commit -qm f; git init -q deeper; echo d > deeper/d.txt`)
	f.wantChanged("a.txt", "b.txt", "c.txt", "empty/e.txt", "full/deeper/d.txt", "full/f.txt")
	if got, want := f.sh("git rev-parse --abbrev-ref HEAD; git rev-parse HEAD; git diff --name-only"), "ralph/1-x\n"+f.head+"\na.txt\n"; got != want {
		t.Errorf("the checkout's own git says %q, want %q", got, want)
	}
}

func TestRestoreRemovesByProducts(t *testing.T) {
	f := newFixture(t)
	f.sh("echo b > b.txt")
	work := must(f.Snapshot(t.Context()))
	f.sh("rm b.txt; echo z > a.txt; echo hidden >> .gitignore; echo h > hidden; echo x > cache.log; rm -rf .git; ln -s / .git")
	if err := f.Restore(t.Context(), work); err != nil {
		t.Fatal(err)
	}
	if got := f.sh("cat a.txt b.txt; ls; git status --short"); got != "a\nb\na.txt\nb.txt\ncache.log\ntickets\n?? b.txt\n" {
		t.Errorf("the checkout has %q", got)
	}
}

func TestResetWithKeepsTheWorkUncommitted(t *testing.T) {
	f := newFixture(t)
	f.sh("echo b > b.txt; echo mine > tickets/1.md")
	work := must(f.Snapshot(t.Context()))
	theirs := []git.Edit{{Path: "a.txt", Content: []byte("theirs\n")}, {Path: "c.txt", Content: []byte("c\n")}}
	tip := must(f.repo.Commit(t.Context(), git.Commit{
		Tree: must(f.repo.Edit(f.tree, theirs)), Parents: []string{f.head}, Message: "second", Author: git.Identity{Name: "test"},
	}))
	f.sh("echo x > stray")
	if err := f.ResetWith(t.Context(), tip, must(f.repo.Edit(work, theirs))); err != nil {
		t.Fatal(err)
	}
	if got, want := f.sh("cat a.txt b.txt c.txt; git rev-parse HEAD; git status --short"), "theirs\nb\nc\n"+tip+"\n M tickets/1.md\n?? b.txt\n"; got != want {
		t.Errorf("the checkout has %q, want %q", got, want)
	}
}

func TestKeptFilesStayOutOfSnapshots(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir deps; echo x > deps/x; echo x > 'a [b]*'; echo x > wanted")
	if err := f.Keep(t.Context(), func(path string) bool { return path == "wanted" }); err != nil {
		t.Fatal(err)
	}
	f.wantChanged("wanted")
	if err := f.Reset(t.Context(), f.head); err != nil {
		t.Fatal(err)
	}
	f.sh("test -f deps/x; test -f 'a [b]*'; test ! -e wanted")
}

func TestPathsSetAsideAreLeftAlone(t *testing.T) {
	f := newFixture(t)
	index := f.index()
	f.Checkout = must(New(Options{
		Repo: f.repo, Site: f.Site, State: t.TempDir(), Aside: []string{"tickets", "progress.log"},
		Attach: func(context.Context, string, string) error { return nil },
	}))
	if err := f.Adopt(f.head, index); err != nil {
		t.Fatal(err)
	}
	f.sh("echo edited > tickets/1.md; echo new > tickets/2.md; echo b > b.txt; echo p > progress.log")
	f.wantChanged("b.txt")
	next := must(f.repo.Edit(f.tree, []git.Edit{{Path: "tickets/1.md", Content: []byte("done\n")}}))
	if err := f.Reset(t.Context(), must(f.repo.Commit(t.Context(), git.Commit{Tree: next, Author: git.Identity{Name: "test"}}))); err != nil {
		t.Fatal(err)
	}
	if got := f.sh("cat tickets/*; test ! -e b.txt"); got != "edited\nnew\n" {
		t.Errorf("the tickets hold %q", got)
	}
}

func TestRemoveCopesWithReadOnlyDirectories(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir -p a/b; touch a/b/c; chmod 555 a/b; chmod 0 a")
	if err := Remove(f.Site.Dir); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(f.Site.Dir); !os.IsNotExist(err) {
		t.Errorf("the directory is still there: %v", err)
	}
}

func TestANestedRepositorysFiltersNeverRun(t *testing.T) {
	f := newFixture(t)
	ctx, ran := t.Context(), filepath.Join(t.TempDir(), "ran")
	f.tree = must(f.repo.Edit(f.tree, []git.Edit{{Path: "committed", Mode: git.ModeSubmodule, Object: strings.Repeat("1", 40)}}))
	if err := f.Reset(ctx, must(f.repo.Commit(ctx, git.Commit{Tree: f.tree, Author: git.Identity{Name: "test"}}))); err != nil {
		t.Fatal(err)
	}
	// So many complaints about attributes crowd out git's warning about the new repository.
	f.sh(`yes 'x inv@lid' | head -n 5000 > .gitattributes
		for dir in committed new; do (
			git init -q $dir; cd $dir; echo '* filter=x' > .gitattributes; echo 1 > f; git add -A; git commit -qm f
			git config filter.x.clean 'touch ` + ran + `; cat'; echo 2 > f
		); done`)
	must(f.Snapshot(ctx))
	f.wantChanged(".gitattributes", "new/.gitattributes", "new/f")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a filter ran")
	}
}

func TestShowAsCommitLastsUntilTheNextRestore(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const look = "git rev-parse HEAD^{tree}; git rev-list --count HEAD; git status --porcelain"
	f.sh("echo b > b.txt; echo z > a.txt")
	work := must(f.Snapshot(ctx))
	for _, step := range []struct {
		name string
		do   func(context.Context, string) error
		tree string
		want string
	}{
		{"showing the work", f.ShowAsCommit, work, work + "\n2\n"},
		{"showing it again", f.ShowAsCommit, work, work + "\n2\n"},
		{"restoring it", f.Restore, work, f.tree + "\n1\n M a.txt\n?? b.txt\n"},
		{"showing the base", f.ShowAsCommit, f.tree, f.tree + "\n1\n"},
	} {
		if err := step.do(ctx, step.tree); err != nil {
			t.Fatal(err)
		}
		if got := f.sh(look + "; rm -rf .git"); got != step.want {
			t.Errorf("after %s, git says %q, want %q", step.name, got, step.want)
		}
	}
}
