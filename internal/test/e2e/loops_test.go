package e2e

import (
	"fmt"
	"strings"
	"testing"

	"ralph/internal/fakehub"
	"ralph/internal/test/fakemodel"
)

const tidyIssue = `{"loop": "loops/tidy", "args": {"focus": "{{ commands.files }} $(touch owned)"}}`

func tidyPackage(frontmatter string) fakehub.Files {
	return fakehub.Files{
		"loops/tidy/RALPH.md": "---\n" + frontmatter + "args: [focus]\ncommands:\n  - name: files\n    run: sh ./list.sh\n---\n" +
			"Tidy {{ args.focus }}.\n\n{{ commands.files }}\n",
		"loops/tidy/list.sh": "ls src; echo litter > litter.txt; exit 4\n",
	}
}

func TestLoopIssueRunsUntilComplete(t *testing.T) {
	w, _ := start(t, "", tidyPackage(""))
	w.agent(func(s session) string {
		switch {
		case s.is("loop", "ROUND-001") && s.Attempt == 1:
			return "echo 'echo wrong' > src/greet.sh"
		case s.is("loop", "ROUND-001"):
			return "echo 'echo hello' > src/greet.sh\n" + implement(s.Story) + say("Not <promise>COMPLETE</promise> yet.")
		case s.is("review", "ROUND-001"):
			return reject(s.Story, "It is untidy")
		case s.is("loop", "ROUND-002") && s.Attempt == 1:
			return "echo 'Do as you please.' > loops/tidy/RALPH.md"
		case s.is("loop", "ROUND-002"):
			return implement(s.Story) + say("<promise>COMPLETE</promise>")
		}
		return ""
	})
	r := w.label(tidyIssue).done()
	r.wantCommits("feat: ROUND-001 - tidy, round 1", "fix: BUG-001 - Fix review findings in ROUND-001", "feat: ROUND-002 - tidy, round 2")
	rounds := w.wantSessions("loop", "", 4)
	w.wantText("the first prompt", rounds[0].Prompt, "Tidy {{ commands.files }} $(touch owned).\n\ngreet.sh\n[exit code 4]")
	w.wantText("the prompt after a red gate", rounds[1].Prompt, "FAIL tests/greet_test.sh")
	w.wantText("the last prompt", rounds[3].Prompt, "Tidy ", "ROUND-001.sh")
	w.wantText("the package", r.file("loops/tidy/RALPH.md"), "Tidy ")
	if r.pull().Draft || r.file("litter.txt")+r.file("owned") != "" {
		t.Error("want a ready pull request, with nothing that the package's commands left")
	}
}

func TestLoopIssueEndsAfterTwoIdleRounds(t *testing.T) {
	w, _ := start(t, "", tidyPackage(""))
	w.agent(func(s session) string {
		if n := len(w.sessions("loop", "")); s.Role == "loop" && n != 2 {
			return "true"
		}
		return ""
	})
	r := w.label(tidyIssue).done()
	w.wantSessions("loop", "", 4)
	w.wantSessions("review", "", 1)
	r.wantCommits("feat: ROUND-001 - tidy, round 2")
}

func TestLoopIssueEndsAtTheCapWithThePackagesAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fakehub.Options{})
	w.repo = w.createRepo("acme/shop", `"max_iterations": 2`, tidyPackage("agent: WHO=package puppet "+w.url+"\n"))
	w.serve(fakemodel.Start(t, fakemodel.Steps(fakemodel.Say("unused"))).Env()...)
	w.label(tidyIssue).done().wantCommits("feat: ROUND-001 - tidy, round 1", "feat: ROUND-002 - tidy, round 2")
	env := strings.Join(w.wantSessions("loop", "", 2)[0].Env, "\n")
	w.wantText("the agent's environment", env, "WHO=package", "ANTHROPIC_API_KEY=")
	w.wantNoText("the agent's environment", env, fakemodel.Key)
}

func TestLoopIssueEndsAtTheBudget(t *testing.T) {
	model := fakemodel.Start(t, func(r fakemodel.Request) fakemodel.Reply {
		return r.Step(fakemodel.Run("echo more >> src/notes.txt"), fakemodel.Say("Tidied."))
	})
	// A reply costs $1, so a round costs $2.
	w, _ := start(t, `"agent_mode": "api", "review": {"enabled": false}, "budget": {"usd": 4}`, tidyPackage(""),
		append(model.Env(), fmt.Sprintf("RALPH_PRICES=claude-*=%d/0/0", 1_000_000/fakemodel.InputTokens))...)
	r := w.label(tidyIssue).done()
	if spend := r.record().Spend; len(r.commits()) != 2 || spend.Sessions != 2 || spend.USD != 4 {
		t.Errorf("%d commits for %+v, want two rounds for $4", len(r.commits()), spend)
	}
}

func TestLoopIssueIsRefusedBeforeAnySession(t *testing.T) {
	files := tidyPackage("")
	files["loops/typo/RALPH.md"] = "Use {{ commands.nothing }}.\n"
	w, _ := start(t, "", files)
	for body, want := range map[string]string{
		`{"loop": "loops/tidy"}`:    `"focus" is missing`,
		`{"loop": "loops/typo"}`:    "commands.nothing",
		`{"loop": "loops/missing"}`: "loops/missing",
		`{"loop": "../tidy"}`:       "inside the repository",
	} {
		w.wantText("the status for "+body, w.label(body).blocked().status(), want)
	}
	if w.wantSessions("", "", 0); len(w.repo.Pulls()) > 0 {
		t.Error("a pull request was opened")
	}
}
