package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/prd"
	"ralph/internal/test/fakemodel"
	"ralph/internal/test/testenv"
)

// author is a person at a terminal, in a project whose agent is the puppet.
type author struct {
	*world
	dir string
	env []string
}

func newAuthor(t *testing.T, inRepository bool) *author {
	t.Parallel()
	a := &author{world: &world{t: t, puppet: newPuppet(t)}, dir: tempDir(t)}
	a.env = testenv.Clean(t, "PATH="+filepath.Dir(ralphBinary(t))+":"+os.Getenv("PATH"))
	a.configure("")
	a.put("test.sh", "for t in tests/*_test.sh; do sh -e \"$t\" || exit 1; done\n")
	a.put("src/greet.sh", "echo hello\n")
	a.put("tests/greet_test.sh", "[ \"$(sh src/greet.sh)\" = hello ]\n")
	a.put(".gitignore", "*.log\n")
	if inRepository {
		a.sh(0, "git init -q -b main; git config --global user.name writer; git config --global user.email writer@example.com; git add -A; git commit -qm Start")
	}
	return a
}

func (a *author) configure(settings string) {
	a.put("ralph.json", fmt.Sprintf(`{"agent_command": "puppet %s", "quality_gates": {"test": {"cmd": "sh test.sh"}}, "probe_timeout": 0, %s}`, a.url, settings))
}

func (a *author) put(name, content string) {
	a.t.Helper()
	path := filepath.Join(a.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		a.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		a.t.Fatal(err)
	}
}

func (a *author) command(script string, output io.Writer) *exec.Cmd {
	cmd := exec.CommandContext(a.t.Context(), "/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = a.dir, a.env, output, output
	return cmd
}

// sh runs a script that must exit with code and print all the parts, and returns what it printed.
func (a *author) sh(code int, script string, parts ...string) string {
	a.t.Helper()
	var output bytes.Buffer
	cmd := a.command(script, &output)
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		a.t.Fatalf("%s: %v, want the exit code %d:\n%s", script, err, code, &output)
	}
	a.wantText("the output of "+script, output.String(), parts...)
	return output.String()
}

// files returns everything in the project, its .git included.
func (a *author) files() map[string]string {
	a.t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(a.dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(a.dir, name))
		files[name] = string(data)
		return err
	})
	if err != nil {
		a.t.Fatal(err)
	}
	return files
}

func TestIdeaToCommits(t *testing.T) {
	a := newAuthor(t, true)
	a.put("src/draft.sh", "uncommitted\n")
	a.put("tasks/prd-shop.md", "My own notes.\n")
	a.sh(0, `ln -s "$PWD/src/greet.sh" link`)
	a.agent(func(s session) string {
		switch {
		case s.Role != "plan":
			return ""
		case s.Nth == 1:
			return `grep -q uncommitted src/draft.sh; git log --oneline | grep -q Start
				echo x > link; rm -r src; git commit -qam Vandal; git branch vandal; git push -q origin vandal || true` + "\n" +
				say(`{"questions": ["Paper or email?", "Which tax?"]}`)
		}
		return say(stories(2, `"dependsOn": ["US-002"]`))
	})
	before := a.files()
	a.sh(0, `cd src; printf 'Paper\r\n\n' | ralph plan "print receipts"`, "1. Paper or email?", "2. Which tax?", "Wrote ../tasks/prd-shop-2.md")
	after := a.files()
	if delete(after, "tasks/prd-shop-2.md"); !maps.Equal(before, after) {
		t.Errorf("planning changed the user's files, which are now %v", slices.Sorted(maps.Keys(after)))
	}
	a.wantText("the second prompt", a.wantSessions("plan", "", 2)[1].Prompt, "print receipts", "Question: Paper or email?\nAnswer: Paper\n")

	a.sh(2, "ralph convert", "several PRDs", "prd-shop-2.md")
	converted, _, err := prd.Parse([]byte(a.sh(0, "rm tasks/prd-shop.md src/draft.sh link; ralph convert -o -")))
	if err != nil || converted.BranchName != "ralph/shop-2" || !slices.Equal(converted.Stories[0].DependsOn, []string{"US-002"}) {
		t.Errorf("the conversion is %+v, %v; want the branch and the dependency", converted, err)
	}
	a.sh(0, "ralph run --prd tasks/prd-shop-2.md")
	a.sh(0, "git log --format=%s", "feat: US-001 - Story 1\nfeat: US-002 - Story 2\n")
}

func TestPlanWithNoAnswersAndNoRepository(t *testing.T) {
	a := newAuthor(t, false)
	a.agent(func(s session) string {
		if strings.Contains(s.Prompt, "No more questions") {
			return "test -f src/greet.sh\n" + say(stories(1))
		}
		return say(`{"questions": ["Why?"]}`)
	})
	a.sh(0, "ralph plan receipts --name ../Till", "Wrote tasks/prd-till.md")
	a.wantSessions("plan", "", 2)
	a.sh(0, "yes Because | ralph plan receipts", "Wrote tasks/prd-shop.md")
	a.wantSessions("plan", "", 6)

	a.sh(2, "ralph plan ' '", "say what to plan")
	a.sh(2, "ralph plan receipts --agent no-such-agent", "no-such-agent")
	a.sh(1, "ralph plan receipts --agent 'echo Hm.'", "no usable answer")
	a.sh(0, "ls tasks | wc -l", "2\n")
}

func TestPlanIsInterruptedAtAQuestion(t *testing.T) {
	a := newAuthor(t, false)
	a.agent(func(session) string { return say(`{"questions": ["Why?"]}`) })
	cmd := a.command("exec ralph plan receipts > out.log", nil)
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	await(t, "the question", func() bool { return strings.Contains(a.files()["out.log"], "Why?") })
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("it ended with %v, want 130", err)
	}
	if _, err := os.Stat(a.sessions("plan", "")[0].Dir); err == nil {
		t.Error("the copy of the project is still there")
	}
}

func TestConvertNeverOverwritesUnasked(t *testing.T) {
	a := newAuthor(t, true)
	a.sh(2, "ralph convert", "ralph plan")
	a.put("tasks/prd-till.md", "\ufeff# PRD: Till\r\n\r\n### US-7: Add up\r\n- [x] Totals are right\r\n")
	a.sh(0, "cd src; ralph convert; cat ../prd.json", `"ralph/till"`, `"US-001"`, `"passes": false`)
	a.put("prd.json", "progress")
	a.sh(2, "ralph convert", "prd.json exists", "--force")
	a.sh(1, "ralph convert --force test.sh", "test.sh", "no stories")
	a.sh(2, "ralph convert --force -o ./tasks/prd-till.md", "is being converted")
	a.sh(0, "cat prd.json", "progress")
	a.sh(0, "ralph convert --force; cat prd.json", "Totals are right")
	a.wantSessions("", "", 0)
}

func TestDeepValidation(t *testing.T) {
	a := newAuthor(t, true)
	a.put("prd.json", stories(3, `"passes": true`))
	a.agent(func(s session) string {
		if s.Story == "US-002" {
			return "rm -r src\n" + say(`{"questions": ["Which currency?"]}`)
		}
		return say(`{"questions": []}`)
	})
	a.sh(0, "ralph validate")
	a.wantSessions("", "", 0)
	a.sh(0, "ralph validate --deep; test -d src", "US-002 leaves open: Which currency?")
	a.wantSessions("plan", "", 2)
	if out := a.sh(0, "ralph validate --deep --json 2> err.log", "Which currency?"); !strings.HasPrefix(out, "{") {
		t.Errorf("the output is not JSON alone:\n%s", out)
	}
}

func TestSkillsInstall(t *testing.T) {
	a := newAuthor(t, true)
	a.put("bin/claude", "")
	a.put("more/codex", "")
	if err := os.Symlink(testenv.Program(t, "git"), filepath.Join(a.dir, "bin/git")); err != nil {
		t.Fatal(err)
	}
	install := fmt.Sprintf("PATH=%s:%s/bin", binDir, a.dir)
	a.sh(0, "(cd src; "+install+" ralph skills install); test ! -e .agents; echo Mine. >> .claude/skills/ralph-run/SKILL.md", "../.claude/skills/ralph-prd/SKILL.md: installed")
	a.sh(0, install+":$PWD/more ralph skills install; tail -n 1 .claude/skills/ralph-run/SKILL.md",
		".claude/skills/ralph-prd/SKILL.md: up to date", "ralph-run/SKILL.md: kept your version", ".agents/skills/ralph-run/SKILL.md: installed", "Mine.")
	a.sh(0, install+" ralph skills install --global; ls ~/.claude/skills", "ralph-convert\nralph-prd\nralph-run\nralph-tickets\n")
	a.sh(2, "ralph skills instal", "instal")
}

func TestLocalLoopRendersEachRoundAfresh(t *testing.T) {
	a := newAuthor(t, true)
	a.put("loops/tidy/RALPH.md", "---\nagent: ./agent.sh\nargs: [focus]\ncommands:\n  - name: files\n    run: ./list.sh\n---\nTidy {{ args.focus }}.\n{{ commands.files }}\n")
	a.put("loops/tidy/list.sh", "#!/bin/sh\nls; echo \"key=$ANTHROPIC_API_KEY$CODERABBIT_API_KEY$GITHUB_TOKEN.\"; exit 4\n")
	a.put("loops/tidy/agent.sh", "#!/bin/sh\nWHO=package exec puppet "+a.url+"\n")
	a.env = append(a.env, "ANTHROPIC_API_KEY=dummy-key-0123456789", "CODERABBIT_API_KEY=dummy-rabbit-0123456789", "GITHUB_TOKEN=dummy-token-0123456789")
	a.agent(func(s session) string {
		if s.Story == "ROUND-001" {
			return "touch new.sh\n" + say("Not <promise>COMPLETE</promise> yet.")
		}
		return say("<promise>COMPLETE</promise>")
	})
	a.sh(0, `cd src; ralph loop --focus '{{ commands.files }}' ../loops/tidy`, "Stopped after round 2", "complete")
	rounds := a.wantSessions("loop", "", 2)
	a.wantText("the first prompt", rounds[0].Prompt, "Tidy {{ commands.files }}.\ngreet.sh\nkey=.\n[exit code 4]")
	a.wantText("the second prompt", rounds[1].Prompt, "greet.sh\nnew.sh\n")
	a.wantText("the agent's environment", strings.Join(rounds[0].Env, "\n"), "WHO=package", "ANTHROPIC_API_KEY=dummy-key")
	a.wantNoText("the agent's environment", strings.Join(rounds[0].Env, "\n"), "dummy-rabbit", "dummy-token")
	a.sh(0, "git status --short; git rev-list --count HEAD", "?? src/new.sh\n1\n")

	a.put("loops/typo/RALPH.md", "{{ args.nothing }}")
	for words, want := range map[string]string{
		"": "name the directory", "loops/tidy": `"focus" is missing`, "loops/tidy --focus": "needs a value", "loops/typo": "args.nothing",
		"loops/tidy --focus=a --fokus b": "fokus", "loops/tidy --focus a b": "quotes", "loops/tidy --focus a --max-iterations 0": "1 or more",
		"src": "RALPH.md is missing", "nowhere": "nowhere", "loops/tidy --focus a --help b": `"help"`,
	} {
		a.sh(2, "ralph loop "+words, want)
	}
	a.wantSessions("", "", 2)
}

func TestLocalLoopEndings(t *testing.T) {
	for name, c := range map[string]struct {
		script, want string
		code, rounds int
		bare         bool
	}{
		"cap":                    {script: "echo $RALPH_STORY_ID > src/greet.sh", want: "limit on rounds", rounds: 4},
		"commits":                {script: "echo more >> src/greet.sh; git commit -qam More", want: "limit on rounds", rounds: 4},
		"idle":                   {script: "echo same > src/greet.sh; echo more >> a.log; git commit -q --allow-empty -m Nothing", want: "changed nothing", rounds: 3},
		"idle with no git":       {script: "echo same > src/greet.sh; echo more >> a.log", want: "changed nothing", rounds: 3, bare: true},
		"a nested repository":    {script: "git init -q lib; echo more >> lib/file", want: "limit on rounds", rounds: 4},
		"a failing agent":        {script: "echo '<promise>COMPLETE</promise>'; exit 3", want: "last round failed", code: 1, rounds: 2},
		"an agent that is stuck": {script: "echo '<promise>BLOCKED: Which printer?</promise>'", want: "Which printer?", code: 1, rounds: 1},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAuthor(t, !c.bare)
			a.put("RALPH.md", "---\ncommands:\n  - name: litter\n    run: echo more >> litter.txt\n---\nTidy.\n")
			a.agent(func(session) string { return c.script })
			a.sh(c.code, "ralph loop . --max-iterations=4", c.want)
			a.wantSessions("loop", "", c.rounds)
		})
	}
}

func TestBuiltInLoopStopsAtTheBudget(t *testing.T) {
	a := newAuthor(t, true)
	model := fakemodel.Start(t, fakemodel.Steps(fakemodel.Run("echo more >> notes.txt"), fakemodel.Say("Updated.")))
	// A reply costs $1, so a round costs $2.
	a.env = append(a.env, append(model.Env(), fmt.Sprintf("RALPH_PRICES=claude-*=%d/0/0", 1_000_000/fakemodel.InputTokens))...)
	a.configure(`"agent_mode": "api", "budget": {"usd": 4}`)
	a.sh(0, "ralph loop --help", "update-dependencies")
	a.sh(0, "ralph loop update-dependencies --level patch", "Stopped after round 2", "budget of $4.00")
	a.wantNoText("the prompt", model.Requests()[0].Prompt, "{{", "No such file", "[exit code")
}
