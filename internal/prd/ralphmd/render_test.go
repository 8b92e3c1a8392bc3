package ralphmd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/proc"
	"ralph/internal/test/testenv"
)

func newSite(t *testing.T) proc.Site {
	t.Helper()
	return proc.Site{Dir: t.TempDir(), Temp: t.TempDir(), Env: testenv.Clean(t)}
}

// install writes a package, given as pairs of name and text, to a directory whose name needs quoting.
func install(t *testing.T, files ...string) (*Package, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's a $package")
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(file[1]), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	p, err := Load(os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	return p, dir
}

func render(t *testing.T, p *Package, site proc.Site, dir string, args map[string]string) string {
	t.Helper()
	prompt, err := p.Render(t.Context(), site, dir, args)
	if err != nil {
		t.Fatal(err)
	}
	return prompt
}

func TestEachRoundRunsTheCommandsAfresh(t *testing.T) {
	p, dir := install(t, FileName, "---\ncommands: [{name: c, run: 'echo round >>log; cat log; echo why >&2; exit 3'}]\n---\n<{{ commands.c }}>")
	site := newSite(t)
	render(t, p, site, dir, nil)
	if got, want := render(t, p, site, dir, nil), "<round\nround\nwhy\n[exit code 3]>"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValuesStayText(t *testing.T) {
	p, dir := install(t, FileName, `---
args: [bug-report]
commands:
  - name: c
    run: printf %s "$RALPH_ARG_BUG_REPORT"
---
{{ args.bug-report }}|{{ commands.c }}|\{{ args.bug-report }}`)
	site := newSite(t)
	const value = `{{ commands.c }} \{{ $(touch ran)"; touch ran; '$1`
	if got, want := render(t, p, site, dir, map[string]string{"bug-report": value}), value+"|"+value+"|{{ args.bug-report }}"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if left, err := os.ReadDir(site.Dir); err != nil || len(left) > 0 {
		t.Errorf("the argument ran: %v, %v", left, err)
	}
}

func TestArgumentsAreCheckedBeforeAnyCommand(t *testing.T) {
	p, dir := install(t, FileName, "---\nargs: [module]\ncommands: [{name: c, run: touch ran}]\n---\nGo.")
	site := newSite(t)
	for want, args := range map[string]map[string]string{
		"pass --module VALUE":                  nil,
		`no argument "modul"; it takes module`: {"module": "", "modul": "x"},
		"longer than":                          {"module": strings.Repeat("x", maxArg+1)},
	} {
		if _, err := p.Render(t.Context(), site, dir, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
	if left, err := os.ReadDir(site.Dir); err != nil || len(left) > 0 {
		t.Errorf("a command ran: %v, %v", left, err)
	}
}

func TestPathsResolveAgainstThePackage(t *testing.T) {
	for run, want := range map[string]string{
		"./bin/show.sh ./... ./ ./src/x":     "script: ./... ./ ./src/x",
		"bin/show.sh":                        "script:",
		`sh "./bin/../bin/show.sh" | cat`:    "script:",
		"cat './my notes' - <./bin/data":     "notes data",
		"f=./bin/data; cat ./bin/d*a \"$f\"": "datadata",
		"./bin/show.sh --in=./bin/data":      "script: --in=DIR/./bin/data",
		"echo $(./bin/show.sh) >./out; ls":   "out",
	} {
		text := strings.Replace(running(run), "Go.", "{{ commands.c }}", 1)
		p, dir := install(t, FileName, text, "bin/show.sh", "#!/bin/sh\necho script: \"$@\"\n", "my notes", "notes ", "bin/data", "data")
		got := strings.ReplaceAll(render(t, p, newSite(t), dir, nil), dir, "DIR")
		if want += "\n\nThe files that come with these instructions are in DIR\n"; got != want {
			t.Errorf("%s: got %q, want %q", run, got, want)
		}
	}
}

func TestAgentCommand(t *testing.T) {
	p, dir := install(t, FileName, "---\nagent: sh ./agent.sh {prompt_file}\n---\nGo.", "agent.sh", "")
	if got, err := p.AgentCommand(dir); err != nil || got != "sh "+proc.Quote(dir+"/")+"./agent.sh {prompt_file}" {
		t.Errorf("%q, %v", got, err)
	}
}

func TestALinkPlantedAfterLoadingIsRefused(t *testing.T) {
	p, dir := install(t, FileName, running("cat ./notes"), "notes", "")
	notes := filepath.Join(dir, "notes")
	if err := errors.Join(os.Remove(notes), os.Symlink("../elsewhere", notes)); err != nil {
		t.Fatal(err)
	}
	if _, err := p.Render(t.Context(), newSite(t), dir, nil); err == nil || !strings.Contains(err.Error(), "leaves the package") {
		t.Errorf("error %v", err)
	}
}

func TestOutputAndTimeAreBounded(t *testing.T) {
	p, dir := install(t, FileName, "---\ncommands: [{name: c, run: 'yes'}]\n---\n{{ commands.c }}")
	got, err := p.render(t.Context(), newSite(t), dir, nil, 300*time.Millisecond)
	if err != nil || len(got) > 32<<10 || !strings.Contains(got, "[timed out") {
		t.Errorf("%d bytes, %v", len(got), err)
	}
}

func TestShippedPackages(t *testing.T) {
	root, err := filepath.Abs("../../../loops")
	if err != nil {
		t.Fatal(err)
	}
	names, err := Find(os.DirFS(root))
	if got := strings.Join(names, " "); err != nil || got != "bug-hunter improve-code raise-coverage refactor-module update-dependencies write-docs" {
		t.Fatalf("found %s, %v", got, err)
	}
	site := newSite(t)
	const project = "git init -q && mkdir src && echo '// TODO tidy' >src/a.c && echo hi >README.md && git add . && git -c user.name=writer -c user.email=writer@example.com commit -qm 'fix: start'"
	if out, err := feedback(t.Context(), site, proc.Command{Argv: proc.Shell(project), Timeout: time.Minute}); err != nil || out != "" {
		t.Fatal(out, err)
	}
	for _, name := range names {
		dir := filepath.Join(root, name)
		p, err := Load(os.DirFS(dir))
		if err != nil || len(p.Warnings) > 0 {
			t.Fatalf("%s: %+v, %v", name, p, err)
		}
		args := map[string]string{}
		for _, arg := range p.Args {
			args[arg] = "src"
		}
		prompt := render(t, p, site, dir, args)
		if strings.Contains(prompt, "[exit code") || strings.Contains(prompt, "fatal:") || !strings.Contains(prompt, "fix: start") {
			t.Errorf("%s: a command did not work:\n%s", name, prompt)
		}
		if strings.Contains(prompt, "\n<promise>COMPLETE</promise>\n") {
			t.Errorf("%s: an agent that echoes its prompt would end the loop", name)
		}
	}
}
