package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/test/testenv"
)

func (w *world) push(branch string, files fakehub.Files) string {
	w.t.Helper()
	commit, err := w.repo.Push("writer", branch, "A change", files)
	if err != nil {
		w.t.Fatal(err)
	}
	return commit
}

func withBase(base string) string { return fmt.Sprintf(`{"baseBranch": %q, `, base) + stories(1)[1:] }

func TestTheBaseIsChosenAndThenFollowsThePullRequest(t *testing.T) {
	w, _ := start(t, `"git": {"base_branch": "develop"}`, nil)
	w.push("develop", fakehub.Files{"develop.txt": "develop"})
	w.push("release", fakehub.Files{"release.txt": "x"})
	// A branch of this name leaves no room for ralph/1-shop.
	w.push("ralph", fakehub.Files{"ralph.txt": "x"})
	r := w.label(stories(1)).done()
	pull := w.repo.Pulls()[0]
	if pull.Base != "develop" || pull.Head != "ralph-1-shop" {
		t.Fatalf("the pull request is from %s into %s", pull.Head, pull.Base)
	}
	w.push("develop", fakehub.Files{"unreleased.txt": "x"})
	w.repo.Retarget(pull.Number, "release")
	w.wantText("the status", r.command("/ralph update").done().status(), "began on another base", "develop.txt")
	w.push("release", fakehub.Files{"hotfix.txt": "x"})
	if err := w.repo.RenameBranch("admin", "release", "stable"); err != nil {
		t.Fatal(err)
	}
	r.command("/ralph update").done()
	if files, _ := w.repo.Files(pull.Head); files["hotfix.txt"] == "" || files["unreleased.txt"] != "" {
		t.Errorf("the branch has %v, want the work of its new base alone", files)
	}
	w.label(withBase("stable")).done()
	if base := w.repo.Pulls()[1].Base; base != "stable" {
		t.Errorf("the PRD asked for stable, and got %s", base)
	}
	w.wantText("the status", w.label(withBase(pull.Head)).blocked().status(), "named like one of Ralph's own")
	w.wantText("the status", w.label(withBase("nowhere")).blocked().status(), "no branch `nowhere`")
	w.wantSessions("implement", "", 2)
}

func TestABranchThatHoldsWhatItsBaseDroppedIsNotReady(t *testing.T) {
	w, _ := start(t, "", nil)
	clean, err := w.repo.Resolve("main")
	if err != nil {
		t.Fatal(err)
	}
	w.push("main", fakehub.Files{"customers.csv": "leaked", "kept.txt": "kept"})
	w.agent(func(s session) string {
		if s.Role == "review" {
			if err := w.repo.SetRef("admin", "refs/heads/main", clean); err != nil {
				t.Error(err)
			}
			w.push("main", fakehub.Files{"kept.txt": "kept"})
		}
		return ""
	})
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "was rewritten", "customers.csv", "git rebase --onto origin/main")
	w.wantNoText("the status", r.command("/ralph retry").blocked().status(), "kept.txt")
}

func TestCommitsAreSignedForTheBaseAndAMergeUploadsNothingAgain(t *testing.T) {
	w, _ := start(t, "", nil)
	w.repo.SetRules(fakehub.Rule{Type: "required_signatures", Branches: "main"})
	w.repo.Configure(fakehub.Settings{KnownWorkflows: true})
	r := w.label(stories(1)).done()
	files := fakehub.Files{".github/workflows/ci.yml": "on: push\n"}
	for i := range 30 {
		files[fmt.Sprintf("assets/%d.bin", i)] = fmt.Sprintf("\x00%d", i)
	}
	w.push("main", files)
	for _, c := range r.command("/ralph update").done().commits() {
		if !c.Verified {
			t.Errorf("%s is not signed", c.Subject)
		}
	}
	if n := w.hub.Count("POST", "/git/blobs$"); n > 0 || r.file("assets/29.bin") == "" {
		t.Errorf("%d files were uploaded one by one, or the merge is missing", n)
	}
}

func TestSubjectsAndTheTitlePassCommitlint(t *testing.T) {
	commitlint := testenv.Program(t, "commitlint")
	const settings = `{"extends": ["@commitlint/config-conventional"], "rules": {"references-empty": [2, "never"], "header-max-length": [2, "always", 72]}}`
	w, _ := start(t, "", fakehub.Files{
		".commitlintrc.json":               settings,
		".github/PULL_REQUEST_TEMPLATE.md": "## Description\r\n<!-- Say why. Fixes # -->\r\n\r\nFixes # (issue)\r\n\r\n- [ ] I have tested this\r\n",
	})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return ""
		}
		return honest(s) + say("BREAKING CHANGE: see https://example.com/"+strings.Repeat("long/", 40)+" for the reasons.")
	})
	titles := strings.NewReplacer("Story 1", "HTTPServer stops cleanly.", "Story 2", "Fix: Émile's "+strings.Repeat("very ", 30)+"long title")
	r := w.label(titles.Replace(stories(2))).done()
	w.wantText("the description", r.pull().Body, "## Description\n\nBuild the shop (#1).", "Fixes # -->\n\nFixes #1\n\n- [ ] I have tested this\n\n<!-- ralph:start -->")
	log, err := w.repo.Log(r.pull().Head, "main")
	if err != nil || len(log) != 3 || r.pull().Title != "feat: build the shop" {
		t.Fatalf("there are %d commits (%v), and the title is %q", len(log), err, r.pull().Title)
	}
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, ".commitlintrc.json"), []byte(settings), 0o600),
		os.Symlink(filepath.Dir(filepath.Dir(commitlint)), filepath.Join(dir, "node_modules"))); err != nil {
		t.Fatal(err)
	}
	for message, wantPass := range map[string]bool{log[0].Message: true, log[1].Message: true, log[2].Message: true, "feat: US-001 - Title\n\nRefs: #1": false} {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "unshare"), "--map-root-user", "--net", commitlint)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, testenv.Clean(t), strings.NewReader(message)
		if said, err := cmd.CombinedOutput(); (err == nil) != wantPass {
			t.Errorf("commitlint ended with %v for:\n%s\n%s", err, message, said)
		}
	}
}

func TestARuleForMessagesIsMetOrStopsTheRunBeforeItSpends(t *testing.T) {
	w, _ := start(t, "", nil)
	require := func(pattern string) {
		parameters := fmt.Sprintf(`{"operator": "regex", "pattern": %q}`, pattern)
		w.repo.SetRules(fakehub.Rule{Type: "commit_message_pattern", Branches: "main", Parameters: json.RawMessage(parameters)})
	}
	require(`^SHOP-\d+ `)
	r := w.label(stories(1)).blocked()
	w.wantText("the status", r.status(), "git.commit_template", "must match")
	w.wantSessions("", "", 0)
	require(`^(feat|fix|chore): [a-z]`)
	r.command("/ralph retry").done().wantCommits("feat: story 1 (US-001)")
}

func TestTheNextAttemptIsToldOfARefusedFileAndBuildOutputStaysOut(t *testing.T) {
	w, _ := start(t, "", nil)
	w.repo.Configure(fakehub.Settings{MaxFileBytes: 100000, Secret: "shop_live_1234"})
	w.agent(func(s session) string {
		if s.Role == "review" {
			return ""
		}
		return []string{"head -c 200000 /dev/urandom > big.bin\n", "rm big.bin; echo shop_live_1234 > key.txt\n", "rm key.txt; cp /bin/true shop\n"}[s.Nth-1] + honest(s)
	})
	r := w.label(stories(1)).done()
	asked := w.wantSessions("implement", "", 3)
	w.wantText("the second prompt", asked[1].Prompt, "too large", "big.bin")
	w.wantText("the third prompt", asked[2].Prompt, "push protection", "key.txt")
	if w.wantText("the description", r.pull().Body, "Left out of the commit as build output: `shop`"); r.file("shop") != "" {
		t.Error("the program was committed")
	}
}
