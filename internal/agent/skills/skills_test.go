package skills

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/prd"
)

func TestInstallReplacesOnlyItsOwnUneditedFiles(t *testing.T) {
	older := stamped("An earlier release's text.\n")
	for before, want := range map[string]Action{
		older:                                   Updated,
		strings.ReplaceAll(older, "\n", "\r\n"): Updated,
		"My own. " + older:                      Kept,
		older + "My own.\n":                     Kept,
		"A skill of the same name.\n":           Kept,
		"":                                      Kept,
	} {
		file := filepath.Join(t.TempDir(), fileName)
		if err := os.WriteFile(file, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := install(file, stamped("New.\n"))
		after, _ := os.ReadFile(file)
		if got != want || err != nil || string(after) != map[Action]string{Kept: before, Updated: stamped("New.\n")}[want] {
			t.Errorf("%q: %s, %v, leaving %q; want %s", before, got, err, after, want)
		}
	}
}

func TestDirs(t *testing.T) {
	const claude, others = "/p/.claude/skills", "/p/.agents/skills"
	for agents, want := range map[string][]string{"": {claude, others}, "claude": {claude}, "codex pi": {others}, "claude gemini": {claude, others}} {
		if got := Dirs(strings.Fields(agents), "/p", ""); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", agents, got, want)
		}
	}
}

func TestSkillsAreNamedAndTheirExamplesAreValid(t *testing.T) {
	results, err := Install(t.TempDir())
	if err != nil || len(results) != 4 {
		t.Fatalf("got %v, %v", results, err)
	}
	for _, r := range results {
		data, _ := os.ReadFile(r.Path)
		name := filepath.Base(filepath.Dir(r.Path))
		if !strings.HasPrefix(string(data), "---\nname: "+name+"\ndescription: ") {
			t.Errorf("%s does not open with its name and description", name)
		}
		for _, block := range strings.Split(string(data), "```") {
			if language, example, _ := strings.Cut(block, "\n"); language == "json" || language == "markdown" {
				if issue, err := prd.FromIssue("", example); err != nil || issue.Kind != prd.KindStories || len(issue.Warnings) > 0 {
					t.Errorf("the example in %s reads as %+v, %v", name, issue, err)
				}
			}
		}
	}
}
