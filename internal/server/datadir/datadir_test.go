package datadir

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"ralph/internal/git"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPruneKeepsWhatIsInUse(t *testing.T) {
	d := must(Open(t.TempDir()))
	live, remove, err := d.Scratch()
	if err != nil {
		t.Fatal(err)
	}
	defer remove()
	dead, oldCache, oldLog, cache := must(os.MkdirTemp(d.join("work"), "")), must(d.Cache(1)), d.Log("1-1"), must(d.Cache(2))
	_ = must(os.Create(oldLog)).Close()
	for _, path := range []string{live, dead, oldCache, oldLog} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-unusedFor-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	if err := d.Prune(); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{live: true, cache: true, dead: false, oldCache: false, oldLog: false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v, want it kept: %t", path, err, want)
		}
	}
}

func TestSeedSurvivesABrokenMirrorAndItsRemoval(t *testing.T) {
	d, ctx := must(Open(t.TempDir())), t.Context()
	newRepo := func() *git.Repo {
		repo := must(git.Init(ctx, filepath.Join(t.TempDir(), "git"), git.Isolated()))
		t.Cleanup(repo.Close)
		return repo
	}
	origin := newRepo()
	tree := must(origin.Edit("", []git.Edit{{Path: "a", Content: []byte("a")}}))
	head := must(origin.Commit(ctx, git.Commit{Tree: tree, Author: git.Identity{Name: "test"}}))
	must(origin.Run(ctx, git.Call{Args: []string{"update-ref", "refs/heads/main", head}}))
	fetch := func(ctx context.Context, repo *git.Repo, ref string) (string, error) {
		ids, err := repo.Fetch(ctx, git.Remote{URL: origin.Dir()}, ref)
		return append(ids, "")[0], err
	}
	must(d.Seed(ctx, newRepo(), 1, "refs/heads/main", fetch))
	if err := os.WriteFile(d.join("mirrors", "1", "git", "HEAD"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	repo := newRepo()
	tip := must(d.Seed(ctx, repo, 1, "refs/heads/main", fetch))
	if err := os.RemoveAll(d.join("mirrors")); err != nil {
		t.Fatal(err)
	}
	if got, err := repo.Tree(tip).ReadFile("a"); tip != head || string(got) != "a" {
		t.Errorf("the seeded repository is at %s with %q, %v", tip, got, err)
	}
}
