package e2e

import (
	"maps"
	"strings"
	"testing"

	"ralph/internal/fakehub"
)

func TestChecksBeforeSpending(t *testing.T) {
	w, _ := start(t, "", nil, standInCLIs(t, "claude"), "RALPH_CONCURRENCY=16")
	signed := func(r *fakehub.Repo) {
		r.SetRules(fakehub.Rule{Type: "required_signatures"})
		r.Configure(fakehub.Settings{NoSigning: true})
	}
	cases := []struct {
		name, settings string
		files          fakehub.Files
		arrange        func(*fakehub.Repo)
		says           []string
	}{
		{name: "no-agent", settings: `"agent_command": "no-such-agent --fast"`, says: []string{"no-such-agent"}},
		{name: "no-reviewer", settings: `"review": {"agent_command": "no-such-reviewer"}`, says: []string{"no-such-reviewer"}},
		{name: "no-login", settings: `"agent_command": "claude"`, says: []string{"not logged in", "ANTHROPIC_API_KEY"}},
		{name: "no-gate", settings: `"quality_gates": {"lint": {"cmd": "no-such-linter ."}}`, says: []string{"no-such-linter", "Install it"}},
		{name: "setup", settings: `"setup": "echo no registry; exit 3"`, says: []string{"no registry", "`setup`"}},
		{name: "rules", arrange: func(r *fakehub.Repo) { r.SetRules(fakehub.Rule{Type: "pull_request"}) }, says: []string{"through a pull request", "Exclude"}},
		{name: "unsigned", arrange: signed, says: []string{"signed commits", "bypass"}},
		{name: "refs", arrange: refuseRecords, says: []string{"`refs/ralph/1`", "`ralph-records/1`", "RALPH_RECORD_PREFIX"}},
	}
	var runs []run
	for _, c := range cases {
		if w.repo = w.createRepo("acme/"+c.name, c.settings, c.files); c.arrange != nil {
			c.arrange(w.repo)
		}
		runs = append(runs, w.label(stories(1)))
	}
	for i, c := range cases {
		w.wantText("the status for "+c.name, runs[i].blocked().status(), c.says...)
	}
	w.repo = w.hub.CreateRepo("acme/empty", nil)
	w.wantText("the status of an empty repository", w.label(stories(1)).blocked().status(), "is empty", "Push a first commit")
	w.wantSessions("", "", 0)
}

func TestSignedCommitsKeepFileModes(t *testing.T) {
	w, _ := start(t, "", fakehub.Files{"old.txt": "old\n", "moved.txt": "moved\n", "tool": "echo tool\n"})
	w.repo.SetRules(fakehub.Rule{Type: "required_signatures"})
	w.agent(func(s session) string {
		if s.is("implement", "US-001") {
			return honest(s) + `chmod +x tool; ln -s tool link; rm old.txt; mv moved.txt src/; printf '\377\000' > src/blob`
		}
		return ""
	})
	r := w.label(stories(2)).done()
	r.wantWhole(2)
	for _, c := range r.commits() {
		if !c.Verified {
			t.Errorf("%q is not verified", c.Subject)
		}
	}
	modes, err := w.repo.Files(r.pull().Head)
	maps.DeleteFunc(modes, func(path, _ string) bool { return strings.HasSuffix(path, ".sh") || path == "ralph.json" })
	want := map[string]string{"tool": "100755", "link": "120000", "src/moved.txt": "100644", "src/blob": "100644"}
	if err != nil || !maps.Equal(modes, want) || r.file("src/blob") != "\xff\x00" {
		t.Errorf("the branch has %v (%v), want %v", modes, err, want)
	}
}

func TestAWorkflowChangeBlocksOnlyItsStory(t *testing.T) {
	w, _ := start(t, "", nil)
	w.agent(func(s session) string {
		if s.is("implement", "US-001") {
			return honest(s) + "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml"
		}
		return ""
	})
	r := w.label(stories(2, `"files": [".github/workflows/ci.yml"], "dependsOn": []`, `"dependsOn": []`)).blocked()
	r.wantCommits("feat: US-002 - Story 2")
	w.wantText("the status", r.status(), "Workflows permission", "US-001.patch")
	w.wantText("the patch", r.recorded("patches/US-001.patch"), "+on: push", "src/US-001.sh")
	w.wantSessions("implement", "US-001", 1)
}

func TestWhatIsMendedOnTheBaseReachesTheRun(t *testing.T) {
	w, _ := start(t, `"setup": "sh setup.sh"`, fakehub.Files{"setup.sh": "exit 1\n"})
	r := w.label(stories(1)).blocked()
	r.pushAsWriter("main", fakehub.Files{"setup.sh": "true\n"})
	r.command("/ralph retry").done()

	// The base now configures a script that the branch lacks.
	config, _ := w.repo.File("main", "ralph.json")
	r.pushAsWriter("main", fakehub.Files{"install.sh": "true\n", "ralph.json": strings.Replace(config, "setup.sh", "./install.sh", 1)})
	r.command("/ralph fix Round it").done()
	r.wantCommits("chore: merge main", "feat: US-001 - Story 1", "chore: BUG-001 - Merge main", "fix: BUG-002 - Round it")
	w.wantSessions("implement", "", 2)
}
