package e2e

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/git"
	"ralph/internal/test/testenv"
)

const lfsRules = "*.bin filter=lfs diff=lfs merge=lfs -text\n"

// lfsProject has two LFS files, and a test that they are real content in a clean work tree.
func lfsProject(t *testing.T) fakehub.Files {
	t.Helper()
	testenv.Program(t, "git-lfs")
	return fakehub.Files{
		"art/.gitattributes": lfsRules, "art/logo.bin": fakehub.LFS("picture 1\n"), "art/kept.bin": fakehub.LFS("picture kept\n"),
		"not-tracked.txt":   fakehub.LFSPointer("on no server"),
		"tests/art_test.sh": leakCheck + `test -z "$(grep -L ^picture art/*.bin)"; touch art/*.bin; test -z "$(git status --porcelain)"` + "\n",
	}
}

// implementing has each implementer do honest work and then run a script.
func (w *world) implementing(script func(session) string) {
	w.agent(func(s session) string {
		if s.Role != "implement" {
			return ""
		}
		return honest(s) + script(s)
	})
}

func (r run) wantLFS(path, content string) {
	r.t.Helper()
	if got := r.file(path); got != fakehub.LFSPointer(content) || !r.repo.HasLFS(content) {
		r.t.Errorf("the branch has %s as %q, and its object is uploaded: %v", path, got, r.repo.HasLFS(content))
	}
}

func TestAStoryChangesLFSFiles(t *testing.T) {
	for name, rules := range map[string][]fakehub.Rule{"pushed": nil, "signed": {{Type: "required_signatures"}}} {
		t.Run(name, func(t *testing.T) {
			w, _ := start(t, "", lfsProject(t))
			w.repo.SetRules(rules...)
			w.implementing(func(s session) string {
				if s.Story == "US-002" {
					// The session's own git has the content too.
					return "rm art/kept.bin; git checkout -q art/kept.bin; grep -q 'picture 2' art/logo.bin"
				}
				return `echo picture 2 > art/logo.bin; echo picture new > 'art/a b.bin'; echo "grep -q 'picture 2' art/logo.bin" > tests/logo_test.sh`
			})
			r := w.label(stories(2)).done()
			w.wantSessions("implement", "", 2)
			r.wantLFS("art/logo.bin", "picture 2\n")
			r.wantLFS("art/a b.bin", "picture new\n")
			r.wantLFS("art/kept.bin", "picture kept\n")

			w.implementing(func(session) string { return "" })
			w.label(stories(1)).done()
			if n := w.hub.Count("GET", "^/lfs-objects/"); n != 2 {
				t.Errorf("two runs downloaded %d objects, want 2", n)
			}
		})
	}
}

func TestAStoryStartsToUseLFS(t *testing.T) {
	testenv.Program(t, "git-lfs")
	w, _ := start(t, "", nil)
	w.implementing(func(session) string { return "git lfs track -- '*.bin' >/dev/null; echo picture > logo.bin" })
	w.label(stories(1, `"files": [".gitattributes"]`)).done().wantLFS("logo.bin", "picture\n")
}

func TestSavedWorkKeepsItsLFSFilesOnAnotherWorker(t *testing.T) {
	w, first := start(t, "", lfsProject(t))
	w.agent(func(s session) string {
		switch {
		case s.Role == "implement":
			return honest(s) + "echo picture 2 > art/logo.bin; echo picture new > art/new.bin"
		case s.Nth == 1:
			return "sleep 300"
		}
		return "grep -q 'picture 2' art/logo.bin; grep -q 'picture new' art/new.bin\n" + honest(s)
	})
	r := w.label(stories(1))
	await(t, "the review", func() bool { return len(w.sessions("review", "")) > 0 })
	first.terminate()
	w.wantText("the saved work", r.recorded("pending/US-001.patch"), "+oid sha256:")
	w.serve()
	r.done().wantLFS("art/logo.bin", "picture 2\n")
	r.wantLFS("art/new.bin", "picture new\n")
	w.wantSessions("implement", "", 1)
}

func TestABlockedStorysPatchHasItsLFSFiles(t *testing.T) {
	w, _ := start(t, `"max_attempts": 1`, lfsProject(t))
	w.implementing(func(session) string { return "echo broken > art/logo.bin" })
	r := w.label(stories(1)).blocked()
	if !strings.Contains(r.recorded("patches/US-001.patch"), "+oid sha256:") || !w.repo.HasLFS("broken\n") {
		t.Errorf("the patch's object is not on the server:\n%s", r.recorded("patches/US-001.patch"))
	}
}

func TestASecretInAnLFSFileIsNeitherCommittedNorUploaded(t *testing.T) {
	w, _ := start(t, "", lfsProject(t))
	leak := "picture " + w.hub.App().WebhookSecret + "\n"
	w.implementing(func(s session) string {
		if s.Nth > 1 {
			return "test -e art/fine.bin; test ! -e art/new.bin"
		}
		return "echo picture fine > art/fine.bin; printf '" + leak + "' | tee art/new.bin > art/logo.bin"
	})
	r := w.label(stories(1)).done()
	w.wantText("the second prompt", w.wantSessions("implement", "", 2)[1].Prompt, "art/logo.bin: This file adds one of Ralph's own secrets", "art/new.bin")
	r.wantLFS("art/logo.bin", "picture 1\n")
	r.wantLFS("art/fine.bin", "picture fine\n")
	if w.repo.HasLFS(leak) {
		t.Error("the secret was uploaded")
	}
}

func TestOnlyTheBaseSaysWhereLFSObjectsAre(t *testing.T) {
	var calls atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	t.Cleanup(elsewhere.Close)
	config := "[lfs]\nurl = " + elsewhere.URL + "/a/b.git/info/lfs\npushurl = " + elsewhere.URL + "\nfetchexclude = *\nskipdownloaderrors = true\n"
	files := lfsProject(t)
	w, _ := start(t, "", files)
	w.implementing(func(session) string { return "echo picture 2 > art/logo.bin; printf '" + config + "' > .lfsconfig" })
	w.label(stories(1, `"files": [".lfsconfig"]`)).done().wantLFS("art/logo.bin", "picture 2\n")

	files[".lfsconfig"] = config
	w.repo = w.createRepo("acme/elsewhere", "", files)
	w.wantText("the status", w.label(stories(1)).blocked().status(), "only the LFS storage of repositories on this host")
	if calls.Load() > 0 {
		t.Errorf("the other server had %d calls", calls.Load())
	}
}

func TestASubmodulesLFSFilesAreRealContent(t *testing.T) {
	testenv.Program(t, "git-lfs")
	w, _ := start(t, "", nil, "RALPH_SUBMODULE_REPOS=acme/*=acme/art")
	_, art := w.library("acme/art", false, fakehub.Files{".gitattributes": lfsRules, "logo.bin": fakehub.LFS("picture\n")})
	w.repo = w.createRepo("acme/app", "", fakehub.Files{
		".gitmodules": gitmodules("art", "../art"), "art": art,
		"tests/art_test.sh": leakCheck + `grep ^picture art/logo.bin; touch art/logo.bin; test -z "$(git status --porcelain)"` + "\n",
	})
	w.label(stories(1)).done()
	w.wantSessions("implement", "", 1)
}

func TestWhatLFSCannotDoIsSaid(t *testing.T) {
	files := lfsProject(t)
	w, _ := start(t, "", files)
	w.repo.Configure(fakehub.Settings{LFSFull: true})
	w.implementing(func(session) string { return "echo picture 2 > art/logo.bin" })
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "US-001", "LFS quota", "exceeded its LFS budget")
	r.wantCommits()

	files["art/lost.bin"] = fakehub.LFSPointer("never pushed")
	w.repo = w.createRepo("acme/lost", "", files)
	w.wantText("the status", w.label(stories(1)).blocked().status(), "cannot be fetched from Git LFS", "does not exist on the server")
	w.wantSessions("implement", "", 1)
}

func TestAWorkerWithoutGitLFSSaysSoBeforeSpending(t *testing.T) {
	onlyGit := tempDir(t)
	if err := os.Symlink(testenv.Program(t, "git"), filepath.Join(onlyGit, "git")); err != nil {
		t.Fatal(err)
	}
	w, _ := start(t, "", fakehub.Files{".gitattributes": lfsRules}, "PATH="+onlyGit)
	w.wantText("the status", w.label(stories(1)).blocked().status(), "has no `git-lfs`")
	w.wantSessions("", "", 0)
}

func TestTheStandInRefusesAPointerWithoutItsObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.hub.CreateRepo("acme/shop", fakehub.Files{"known.bin": fakehub.LFS("known")})
	repo, err := git.Init(t.Context(), filepath.Join(tempDir(t), "git"), git.Isolated())
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()
	for content, refused := range map[string]bool{"known": false, "unknown": true} {
		tree, treeErr := repo.Edit("", []git.Edit{{Path: "a.bin", Content: []byte(fakehub.LFSPointer(content))}})
		commit, commitErr := repo.WriteProvisional(tree, nil, "Add a file\n")
		remote := git.Remote{URL: w.repo.CloneURL(), Token: w.hub.UserToken("writer")}
		err := errors.Join(treeErr, commitErr, repo.Push(t.Context(), remote, git.Update{Ref: "refs/heads/" + content, New: commit}))
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "GH008") {
			t.Errorf("pushing a pointer to %s content: %v", content, err)
		}
	}
}
