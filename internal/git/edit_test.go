package git

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// randomEdits draws from few names, chosen to sort differently as files and as directories.
func randomEdits(random *rand.Rand) (edits []Edit) {
	names, modes := []string{"a", "a.b", "a-", "a0", "é \xff"}, []string{ModeFile, ModeExecutable, ModeSymlink}
	for range 1 + random.IntN(3) {
		steps := make([]string, 1+random.IntN(3))
		for i := range steps {
			steps[i] = names[random.IntN(len(names))]
		}
		edits = append(edits, Edit{
			Path: strings.Join(steps, "/"), Remove: random.IntN(4) == 0,
			Mode: modes[random.IntN(len(modes))], Content: fmt.Append(nil, random.IntN(50)),
		})
	}
	return edits
}

// imported has git apply edits to a tree.
func imported(t *testing.T, repo *Repo, tree string, edits []Edit) string {
	script := "commit refs/scratch\ncommitter test <> 0 +0000\ndata 0\nM 040000 " + tree + " \"\"\n"
	for _, e := range edits {
		if e.Remove {
			script += "D " + quotePath(e.Path) + "\n"
		} else {
			script += fmt.Sprintf("M %s inline %s\ndata %d\n%s\n", e.Mode, quotePath(e.Path), len(e.Content), e.Content)
		}
	}
	must(repo.Run(t.Context(), Call{Args: []string{"fast-import", "--quiet", "--force"}, Stdin: strings.NewReader(script)}))
	return must(repo.TreeOf("refs/scratch"))
}

func TestEditsAndComparisonsAgreeWithGit(t *testing.T) {
	for _, hash := range []string{"sha1", "sha256"} {
		repo := must(Init(t.Context(), filepath.Join(t.TempDir(), "git"), append(Isolated(), "GIT_DEFAULT_HASH="+hash)))
		t.Cleanup(repo.Close)
		random, tree, compared := rand.New(rand.NewPCG(1, 2)), must(repo.Edit("", []Edit{file("kept", "")})), 0 //nolint:gosec // seeded, to be repeatable
		for range 100 {
			edits := randomEdits(random)
			next := must(repo.Edit(tree, edits))
			if want := imported(t, repo, tree, edits); next != want {
				t.Fatalf("%s: %+v made %s, and git makes %s", hash, edits, next, want)
			}
			if got, ok := repo.compare(tree, next); ok {
				if want := must(repo.diffTree(t.Context(), tree, next)); !slices.Equal(got, want) {
					t.Fatalf("%s: the changes are %+v, and git says %+v", hash, got, want)
				}
				compared++
			}
			tree = next
		}
		if _, err := repo.git(t.Context(), "fsck", "--strict"); err != nil || compared < 30 {
			t.Errorf("%s: %d pairs were compared without git; fsck: %v", hash, compared, err)
		}
	}
}

func TestEditRefusesPathsThatLeadElsewhere(t *testing.T) {
	repo := newRepo(t)
	for _, path := range []string{"", "/a", "a/", "a/../b", "./a", "a\x00b"} {
		if _, err := repo.Edit("", []Edit{file(path, "")}); err == nil {
			t.Errorf("%q was stored", path)
		}
	}
}

func TestRebasesAgreeWithGit(t *testing.T) {
	repo, random, quick := newRepo(t), rand.New(rand.NewPCG(3, 4)), 0 //nolint:gosec // seeded, to be repeatable
	for range 100 {
		tree := must(repo.Edit("", append(randomEdits(random), file("kept", ""))))
		base := must(repo.WriteProvisional(tree, nil, "base\n"))
		ours, theirs := must(repo.Edit(tree, randomEdits(random))), must(repo.Edit(tree, randomEdits(random)))
		if _, ok := repo.disjointEdits(base, ours, theirs); !ok {
			continue
		}
		quick++
		got, want := must(repo.Rebase(t.Context(), base, ours, theirs)), must(repo.mergeTrees(t.Context(), base, theirs, ours))
		if got.Tree != want.Tree || len(want.Conflicts) > 0 {
			t.Fatalf("the rebase gave %+v, and git gives %+v", got, want)
		}
	}
	if quick < 10 || quick == 100 {
		t.Errorf("%d of 100 rebases were made without git", quick)
	}
}
