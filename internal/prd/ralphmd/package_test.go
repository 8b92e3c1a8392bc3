package ralphmd

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const full = `---
agent: my-agent --stdin
commands:
  - name: vet
    run: go vet ./...
args: [package]
---
Tidy {{ args.package }}. Findings: {{commands.vet}}
`

func packageOf(text string) fstest.MapFS {
	return fstest.MapFS{FileName: {Data: []byte(text)}, "scripts/ok.sh": {}}
}

func running(command string) string {
	return "---\ncommands:\n  - name: c\n    run: |\n      " + command + "\n---\nGo.\n"
}

func TestLoad(t *testing.T) {
	want := &Package{
		Agent: "my-agent --stdin", Commands: []Command{{"vet", "go vet ./..."}}, Args: []string{"package"},
		Body: "Tidy {{ args.package }}. Findings: {{commands.vet}}\n",
	}
	for _, text := range []string{full, "\uFEFF" + strings.ReplaceAll(full, "\n", "\r\n"), strings.NewReplacer("---", "--- ", "agent:", "Agent:").Replace(full)} {
		got, err := Load(packageOf(text))
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Package{})); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
	for text, body := range map[string]string{
		"Just a prompt.\n---\nagent: no\n---\n": "Just a prompt.\n---\nagent: no\n---\n",
		"---\n---\nGo.":                         "Go.",
		"---\n# a comment\nargs:\n---\nGo.":     "Go.",
		"${{ github.sha }} {{ .Name }}":         "${{ github.sha }} {{ .Name }}",
	} {
		if got, err := Load(packageOf(text)); err != nil || got.Body != body || got.Agent != "" || len(got.Warnings) > 0 {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"Go.\ncaf\xe9":                                              "line 2: the text is not UTF-8",
		"\xff\xfeG\x00o\x00":                                        "not UTF-8",
		strings.Repeat("x", maxSize+1):                              "larger than 256 KiB",
		"---\nagent: x\nGo.":                                        "never closed",
		"---\nagent: x\nname: \"open\n---\n":                        "not valid YAML: line 3",
		"---\n- a list\n---\n":                                      "line 2: the frontmatter is not a mapping",
		"---\nagent: a\nagent: b\n---\n":                            "line 3: the key \"agent\" is set twice",
		"---\nagent: [a]\n---\n":                                    "agent is not a string",
		"---\ncommands: make\n---\n":                                "commands is not a list",
		"---\ncommands: [make]\n---\n":                              "a command is not a mapping",
		"---\ncommands: [{name: a}]\n---\n":                         "lacks its name or its run",
		"---\ncommands: [{name: a, run: ' '}]\n---\n":               "run is empty",
		"---\ncommands: [&c {name: a, run: b}, *c]\n---\n":          "two commands are named",
		"---\nargs: [a b]\n---\n":                                   "letters, digits",
		"---\nargs: [a-b, a_b]\n---\n":                              "listed twice",
		"---\nargs: [max-iterations]\n---\n":                        "flag of ralph loop",
		"---\nargs: [a]\n---\n\n{{ args.b }}":                       `line 5: unknown placeholder "{{ args.b }}"`,
		"{{ command.tests }}":                                       "unknown placeholder",
		"---\nargs: [a]\n---\n" + strings.Repeat("{{args.a}}", 101): "more than 100 placeholders",
		"---\nresources: [docs/../../x]\n---\n":                     "leaves the package",
		"---\nentry: {run: /etc/passwd}\n---\n":                     "leaves the package",
		"---\nagent: ../agent.sh\n---\n":                            "leaves the package",
		running("../x.sh"):                                          "line 4: run names \"../x.sh\", which leaves the package",
		running(`ls && cat "./scripts/"'../../x'`):                  "leaves the package",
		running("scripts/../../x.sh"):                               "leaves the package",
		running("echo $(tool --config=../x)"):                       "leaves the package",
		running("cat <../$NAME"):                                    "leaves the package",
		running("sh ./out/x.sh"):                                    "leaves the package",
		running("echo 'open"):                                       "not a valid shell command",
	} {
		dir := packageOf(text)
		dir["out"] = &fstest.MapFile{Data: []byte("../elsewhere"), Mode: fs.ModeSymlink}
		_, err := Load(dir)
		var refusal *Error
		if !errors.As(err, &refusal) || len(refusal.Problems) != 1 || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: error %v, want one problem with %q", text, err, want)
		}
	}
	for want, dir := range map[string]fstest.MapFS{
		"is missing":      {"README.md": {}},
		"rename ralph.md": {"ralph.md": {}},
		"leads outside":   {FileName: {Data: []byte("../RALPH.md"), Mode: fs.ModeSymlink}},
	} {
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		running("bash ./gone.sh"):    `"./gone.sh", which is not in the package`,
		running("scripts/gone.sh"):   `"scripts/gone.sh", which is not in the package`,
		running("/opt/tool"):         "absolute path",
		running("echo {{ args.x }}"): "RALPH_ARG_NAME",
		"---\nresources: [scripts/ok.sh, gone.md, 'https://example.com/a']\n---\nGo.": `"gone.md", which is not`,
		"See [this](scripts/ok.sh)\nand [that](gone.md#top).":                         `line 2: a link names "gone.md"`,
		"---\ncommands: [{name: a, run: b, timeout: 5}]\n---\nGo.":                    `"timeout" has no effect`,
		"": "the body is empty",
	} {
		if p, err := Load(packageOf(text)); err != nil || len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], want) {
			t.Errorf("%q: %+v, %v; want one warning with %q", text, p, err, want)
		}
	}
	dir := packageOf("Go.")
	dir["out"] = &fstest.MapFile{Data: []byte("/etc"), Mode: fs.ModeSymlink}
	if p, err := Load(dir); err != nil || len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "symbolic link") {
		t.Errorf("an unused link out: %+v, %v", p, err)
	}
}

func TestUnknownKeysArePreservedAndNeverExpanded(t *testing.T) {
	text := "---\nlicense: MIT\nk0: &k0 [a, a]\n"
	for i := 1; i < 60; i++ {
		text += fmt.Sprintf("k%d: &k%[1]d [*k%d, *k%[2]d]\n", i, i-1)
	}
	p, err := Load(packageOf(text + "resources: *k59\n---\nGo."))
	if err != nil || p.Extra["license"] != "MIT" || p.Extra["k59"] != "&k59 [*k58, *k58]" {
		t.Errorf("%+v, %v", p, err)
	}
}

func TestFind(t *testing.T) {
	got, err := Find(fstest.MapFS{FileName: {}, "a/RALPH.md": {}, "a/b/RALPH.md": {}, "c/ralph.md": {}, "node_modules/d/RALPH.md": {}})
	if diff := cmp.Diff([]string{".", "a", "a/b"}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(full)
	f.Add(running(`A=./scripts sh "./scripts/ok.sh" --x=./scripts/* <./gone`))
	f.Add("---\nentry: &a {b: [*a]}\n---\n\\{{ x }} [a](b.md)")
	f.Fuzz(func(t *testing.T, text string) {
		dir := packageOf(text)
		p, err := Load(dir)
		if err != nil {
			return
		}
		if got := fill(p.Body, nil, nil); len(got) > len(p.Body) {
			t.Errorf("filling %q with nothing gave %q", p.Body, got)
		}
		for _, c := range p.Commands {
			found, err := locate(dir, c.Run, true)
			if anchored := found.anchor(c.Run, "/a b"); err != nil || strings.Count(anchored, "/a b/") < len(found.offsets) {
				t.Errorf("%q was accepted, but gives %q, %v", c.Run, anchored, err)
			}
		}
	})
}
