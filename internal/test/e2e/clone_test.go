package e2e

import (
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/git"
)

// tag gives the tip of main an annotated tag.
func (w *world) tag(name string) {
	w.t.Helper()
	dir := tempDir(w.t)
	url := strings.Replace(w.repo.CloneURL(), "://", "://x-access-token:"+w.hub.UserToken("writer")+"@", 1)
	for _, args := range [][]string{{"clone", "-q", url, "."}, {"tag", "-a", "-m", name, name}, {"push", "-q", "origin", name}} {
		env := append(git.Isolated(), "GIT_COMMITTER_NAME=writer", "GIT_COMMITTER_EMAIL=writer@example.com")
		if _, err := git.Run(w.t.Context(), git.Call{Args: args, Dir: dir, Env: env}); err != nil {
			w.t.Fatal(err)
		}
	}
}

// freshClone is a script that fails unless its checkout is like a fresh clone.
const freshClone = `set -ex
test -z "$(git status --porcelain)"
git diff-index --quiet HEAD
git describe | grep '^v1\.0-'
test "$(git rev-parse origin/HEAD)" = "$(git rev-parse main)"
git merge-base origin/main HEAD
git log --format=%s | grep 'Initial commit'
git remote get-url origin | grep -x 'http://127[.0-9:]*/acme/shop.git'
test -z "$(git for-each-ref | grep refs/ralph)"
test "$(git diff --name-only origin/main...HEAD -- src)" = "$(find src -name 'US-*' | sort)"
git fsck --connectivity-only
`

func TestGatesSeeAFreshCloneAndSessionsTheirChanges(t *testing.T) {
	// The test gate is the one that the proof runs again, on other trees.
	w, _ := start(t, `"quality_gates": {"test": {"cmd": "sh clone.sh && sh test.sh"}}`, fakehub.Files{"clone.sh": freshClone})
	w.tag("v1.0")
	w.issue(0).pushAsWriter("main", fakehub.Files{"NEWS": "After the tag.\n"})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return `git describe | grep -q '^v1.0-'; git rev-parse -q --verify origin/main >/dev/null
				git status --porcelain | grep -qx "?? src/` + s.Story + `.sh"` + "\n" + honest(s)
		}
		return "git diff --stat origin/main\n" + honest(s)
	})
	r := w.label(stories(2)).done()
	r.wantCommits("feat: US-001 - Story 1", "feat: US-002 - Story 2")
	w.wantSessions("", "", 4)
	if proof := r.record().Stories["US-002"].Result.Proof; proof != "proven" {
		t.Errorf("the proof is %q", proof)
	}

	// The base's own work is no part of the branch's while a merge is being checked.
	config, _ := w.repo.File("main", "ralph.json")
	r.pushAsWriter("main", fakehub.Files{"src/new.sh": "true\n", "ralph.json": strings.Replace(config, "sh test.sh", "sh src/new.sh && sh test.sh", 1)})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return approve("src/US-003.sh:1")
		}
		return implement("US-003")
	})
	r.command("/ralph fix Round it").done()
	if r.file("src/new.sh") == "" {
		t.Errorf("the base was not merged in:\n%s", r.status())
	}
}
