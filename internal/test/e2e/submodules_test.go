package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"ralph/internal/fakehub"
)

// gitmodules returns a .gitmodules for pairs of a path and a URL.
func gitmodules(pairs ...string) (text string) {
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf("[submodule %[1]q]\n\tpath = %[1]s\n\turl = %[2]s\n", pair[0], pair[1])
	}
	return text
}

// library creates a repository, and returns it with a link to its commit.
func (w *world) library(name string, public bool, files fakehub.Files) (*fakehub.Repo, string) {
	w.t.Helper()
	repo := w.hub.CreateRepo(name, files)
	repo.Configure(fakehub.Settings{Public: public})
	sha, err := repo.Resolve("main")
	if err != nil {
		w.t.Fatal(err)
	}
	return repo, fakehub.Submodule(sha)
}

// gitActors returns who has fetched a repository; "" stands for a request with no token.
func (w *world) gitActors(name string) (actors []string) {
	for _, request := range w.hub.Requests() {
		if strings.HasPrefix(request.Path, "/"+name+".git/") && !slices.Contains(actors, request.Actor) {
			actors = append(actors, request.Actor)
		}
	}
	return actors
}

// leakCheck is a script that fails if a token is in the environment, or in a file that the checkout's git reads.
const leakCheck = `basic=eC1hY2Nlc3MtdG9rZW4; plain=ghs_
if env | grep -q -e "$basic"6 -e "$plain[0-9]"; then exit 1; fi
if grep -rqs -e "$basic"6 -e "$plain[0-9]" . $(find . -name alternates -exec sed 's|$|/..|' {} +); then exit 1; fi
`

func TestSubmodulesOfEveryKindAreCheckedOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	_, deep := w.library("friends/deep", false, fakehub.Files{"name": "deep\n"})
	_, open := w.library("world/open", true, fakehub.Files{"name": "open\n"})
	_, ssh := w.library("acme/ssh", false, fakehub.Files{"name": "ssh\n"})
	_, lib := w.library("acme/lib", false, fakehub.Files{"name": "lib\n", ".gitmodules": gitmodules("deep", "../../friends/deep.git"), "deep": deep})
	w.repo = w.createRepo("acme/shop", `"setup": "git submodule update --init --recursive && echo built >lib/output",
		"quality_gates": {"test": {"cmd": "sh -e check.sh && sh test.sh"}}`, fakehub.Files{
		".gitmodules": gitmodules("lib", "../lib", "vendor/open", w.hub.URL()+"/world/open", "ssh", "git@127.0.0.1:acme/ssh.git", "gone", "../gone") +
			gitmodules("unused", "../unused") + "\tupdate = none\n",
		"lib": lib, "vendor/open": open, "ssh": ssh, "unused": lib,
		"check.sh": leakCheck + `test "$(cat lib/name lib/deep/name vendor/open/name ssh/name lib/output | xargs)" = "lib deep open ssh built"
			test "$(git submodule status --recursive lib ssh vendor | grep -c '^ ')" = 4
			git diff --exit-code --ignore-submodules=untracked; git -C lib/deep log -1`,
	})
	w.serve("RALPH_SUBMODULE_REPOS=acme/shop=acme/lib,friends/deep; acme/*=acme/ssh")
	r := w.label(stories(1)).done()
	w.wantSessions("implement", "", 1)
	if modes, _ := w.repo.Files(r.pull().Head); modes["lib"] != "160000" || modes["vendor/open"] != "160000" {
		t.Errorf("the branch has %v", modes)
	}
	if actors := w.gitActors("world/open"); !slices.Equal(actors, []string{""}) {
		t.Errorf("the public repository was fetched by %q", actors)
	}
	var narrow int
	for _, request := range w.hub.Requests() {
		if strings.Contains(request.Body, `"repositories":["lib"]`) && strings.Contains(request.Body, `"permissions":{"contents":"read"}`) {
			narrow++
		}
	}
	if narrow != 1 {
		t.Errorf("%d tokens were made that only read acme/lib, want 1", narrow)
	}
}

func TestASubmoduleThatCannotBeHadStopsTheRunBeforeASession(t *testing.T) {
	w, _ := start(t, "", nil, "RALPH_CONCURRENCY=16", "RALPH_SUBMODULE_REPOS=acme/other=acme/private;acme/*=acme/uninstalled")
	var calls atomic.Int32
	internal := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer internal.Close()
	private, link := w.library("acme/private", false, fakehub.Files{"secret": "plans\n"})
	dir, err := private.Dir()
	if err != nil {
		t.Fatal(err)
	}
	uninstalled, _ := w.library("acme/uninstalled", false, fakehub.Files{"name": "x\n"})
	uninstalled.RemoveFromInstallation()
	w.library("acme/public", true, fakehub.Files{"name": "x\n"})
	cases := []struct{ name, url, says string }{
		{"unnamed", "../private", "`acme/unnamed=acme/private` to `RALPH_SUBMODULE_REPOS`"},
		{"no-app", "../uninstalled", "the App is installed on it"},
		{"unpushed", "../public", "Push its commit"},
		{"file", "file://" + dir, "not one that a worker fetches"},
		{"path", dir, "not one that a worker fetches"},
		{"ext", "ext::true", "not one that a worker fetches"},
		{"internal", strings.Replace(internal.URL, "://", "://me:hunter2@", 1) + "/a/b", "private network"},
	}
	var runs []run
	for _, c := range cases {
		w.repo = w.createRepo("acme/"+c.name, "", fakehub.Files{".gitmodules": gitmodules("lib", c.url), "lib": link})
		runs = append(runs, w.label(stories(1)))
	}
	for i, c := range cases {
		status := runs[i].blocked().status()
		w.wantText("the status for "+c.name, status, c.says, "lib")
		w.wantNoText("the status for "+c.name, status, "hunter2")
	}
	w.wantSessions("", "", 0)
	if actors := w.gitActors("acme/private"); calls.Load() > 0 || !slices.Equal(actors, []string{""}) {
		t.Errorf("the internal server had %d calls, and the private repository was fetched by %q", calls.Load(), actors)
	}
}

func TestEditsInsideASubmoduleHelpNoGate(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	_, deep := w.library("acme/deep", true, fakehub.Files{"code": "old\n"})
	_, lib := w.library("acme/lib", true, fakehub.Files{"code": "old\n", ".gitmodules": gitmodules("deep", "../deep"), "deep": deep})
	w.repo = w.createRepo("acme/shop", `"max_attempts": 6, "quality_gates": {"test": {"cmd": "sh test.sh && { test ! -e needs || grep -Rq ^new lib/; }"}}`,
		fakehub.Files{".gitmodules": gitmodules("lib", "../lib"), "lib": lib})
	outside := tempDir(t)
	edits := []string{
		"echo new > lib/code",
		"echo new > lib/deep/added",
		"cd lib; echo new > code; git commit -qam new; cd ..; git add lib",
		"rm -rf lib; mkdir node_modules; echo new > node_modules/code; ln -s node_modules lib",
		"rm -rf lib; ln -s " + outside + " lib",
	}
	w.agent(func(s session) string {
		switch {
		case s.Role != "implement":
			return ""
		case s.Nth <= len(edits):
			return honest(s) + fmt.Sprintf("echo %d > needs\n", s.Nth) + edits[s.Nth-1]
		}
		return "rm needs; grep -q old lib/deep/code"
	})
	w.serve()
	r := w.label(stories(1)).done()
	for _, s := range w.wantSessions("implement", "US-001", len(edits)+1)[1:] {
		w.wantText(fmt.Sprint("prompt ", s.Nth), s.Prompt, "ran without the edits in lib")
	}
	if modes, _ := w.repo.Files(r.pull().Head); modes["lib"] != "160000" {
		t.Errorf("the branch has %v", modes)
	}
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("Ralph followed a link out of the checkout, and wrote %v", left)
	}
}

func TestSubmodulesFollowTheBaseWhenItIsMergedIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	repo, lib := w.library("acme/lib", true, fakehub.Files{"version": "1\n", "dropped": "x\n"})
	_, old := w.library("acme/old", true, fakehub.Files{"version": "old\n", "extra": "x\n"})
	_, added := w.library("acme/added", true, fakehub.Files{"version": "added\n"})
	w.repo = w.createRepo("acme/shop", `"quality_gates": {"test": {"cmd": "sh test.sh && cat */version | xargs | diff - versions"}}`, fakehub.Files{
		".gitmodules": gitmodules("lib", "../lib", "old", "../old"), "lib": lib, "old": old, "versions": "1 old\n",
	})
	w.repo.SetRules(fakehub.Rule{Type: "required_signatures"})
	w.serve()
	r := w.label(stories(1)).done()

	moved, err := repo.Push("writer", "main", "Move on", fakehub.Files{"version": "2\n", "dropped": fakehub.Deleted})
	if err != nil {
		t.Fatal(err)
	}
	r.pushAsWriter("main", fakehub.Files{
		".gitmodules": gitmodules("lib", "../lib", "added", "../added"), "versions": "added 2 vendored\n",
		"lib": fakehub.Submodule(moved), "added": added, "old": fakehub.Deleted, "old/version": "vendored\n",
		"tests/merged_test.sh": "test ! -e lib/dropped; test ! -e old/extra; test ! -e old/.git; test -z \"$(git status --porcelain)\"\n",
	})
	r.command("/ralph update").done()
	w.wantSessions("implement", "", 1)
	modes, _ := w.repo.Files(r.pull().Head)
	if modes["added"] != "160000" || modes["lib"] != "160000" || r.file("versions") != "added 2 vendored\n" {
		t.Errorf("the branch has %v", modes)
	}
}

func TestOnlyTheBaseSaysWhereASubmoduleIs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	_, lib := w.library("acme/lib", true, fakehub.Files{"code": "old\n"})
	_, other := w.library("acme/other", true, fakehub.Files{"code": "new\n"})
	w.repo = w.createRepo("acme/shop", `"quality_gates": {"test": {"cmd": "sh test.sh && grep old lib/code"}}`,
		fakehub.Files{".gitmodules": gitmodules("lib", "../lib"), "lib": lib})
	w.serve()
	r := w.label(stories(1)).done()
	w.agent(func(s session) string {
		if s.Role == "review" {
			return approve("src/US-002.sh:1")
		}
		return implement("US-002")
	})
	r.pushAsWriter(r.pull().Head, fakehub.Files{".gitmodules": gitmodules("lib", "../other")})
	r.command("/ralph fix Round it").done()

	r.pushAsWriter(r.pull().Head, fakehub.Files{".gitmodules": gitmodules("lib", "../lib", "other", "../other"), "other": other})
	w.wantText("the status", r.command("/ralph fix Round it again").blocked().status(), "no URL in the base branch's `.gitmodules`")
	if actors := w.gitActors("acme/other"); len(actors) > 0 {
		t.Errorf("a URL of the branch's was fetched by %q", actors)
	}
}

func TestASessionCannotBreakWhatOnlyAFreshCloneReads(t *testing.T) {
	w, _ := start(t, "", nil)
	w.implementing(func(s session) string {
		if s.Nth > 1 {
			return ""
		}
		return "echo broken | tee .gitmodules > .lfsconfig"
	})
	r := w.label(stories(1)).done()
	w.wantText("the second prompt", w.wantSessions("implement", "", 2)[1].Prompt, ".gitmodules: This file says where", ".lfsconfig: This file says where")
	if left := r.file(".gitmodules") + r.file(".lfsconfig"); left != "" {
		t.Errorf("the branch has %q", left)
	}
}
