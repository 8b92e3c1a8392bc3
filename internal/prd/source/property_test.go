package source

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"ralph/internal/prd"
	"ralph/internal/text/textfile"
)

func TestMain(m *testing.M) {
	// The same cases on every run, unless -rapid.seed asks for others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sample is a source in which every story is open. In its files, «a|b» marks what reads a while the first story is
// open, and b once it is done; nothing else may differ.
type sample struct {
	path  string
	files map[string]string
	view  prd.View
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func marked(i int, open, done string) string {
	if i > 0 {
		return open
	}
	return "«" + open + "|" + done + "»"
}

// jsonObject lays members out in a random order and style, with unknown keys and comments among them.
func jsonObject(t *rapid.T, members ...string) string {
	members = rapid.Permutation(append(members, `"zeta": {"passes": false, "n": [1.50, 1e3]}`, `"\u00e9": "caf\u00e9 é"`)).Draw(t, "order")
	lead := pick(t, "lead", "", " ", "\n  ", "\n\t", " // note\n    ", " /* note */ ")
	return "{" + lead + strings.Join(members, ","+lead) + pick(t, "end", "", "\n", ",\n", " // last\n", ", /* last */") + "}"
}

func jsonSample(t *rapid.T, n int) sample {
	flag, named := pick(t, "flag", "passes", "Complete", ""), rapid.Bool().Draw(t, "named")
	hasWord := flag == "" || rapid.Bool().Draw(t, "word")
	if hasWord {
		// A `status` that no other story has is taken for Ralph's own, and goes when it is no longer needed.
		n++
	}
	var stories []string
	for i := range n {
		members := []string{fmt.Sprintf(`"title": "Story %d"`, i), `"steps": ["a"]`}
		if named {
			members = append(members, fmt.Sprintf(`"id": %d`, i))
		}
		if flag != "" {
			members = append(members, `"`+flag+`" : `+marked(i, "false", "true"))
		}
		if hasWord {
			members = append(members, `"status":"`+marked(i, "todo", "done")+`"`)
		}
		stories = append(stories, jsonObject(t, members...))
	}
	list := "[" + strings.Join(stories, pick(t, "between", ",", ",\n")) + pick(t, "close", "]", ",\n]")
	wrapper := pick(t, "wrapper", "%s", `{"userStories": %s}`, "// head\n{\"prd\": {\"phases\": [{\"tasks\": %s}]}}\n")
	return sample{path: "prd.json", files: map[string]string{"prd.json": fmt.Sprintf(wrapper, list)}}
}

func markdownSample(t *rapid.T, n int) sample {
	text := "# PRD: Café\n\n## User Stories\n"
	stated := rapid.Bool().Draw(t, "stated")
	for i := range n {
		text += fmt.Sprintf("\n### US-%d: Story %d%s\n", i, i, pick(t, "remark", "", " <!-- note -->"))
		if stated {
			text += "Status: " + marked(i, "Todo", "Done") + "\n"
		}
		text += "Text  \n\n**Acceptance Criteria:**\n" + pick(t, "bullet", "-", "*", "1.") + " [" + marked(i, " ", "x") + "] a" +
			pick(t, "end", "\n", "\n\n---\n", "\n```\n- [ ] code\n```\n")
	}
	return sample{path: "prd.md", files: map[string]string{"prd.md": text + pick(t, "rest", "", "\n## Questions\n- [ ] Why?")}}
}

func checklistSample(t *rapid.T, n int) sample {
	text, group := pick(t, "title", "# Café\n", "---\ndescription: x\n---\n"), rapid.Bool().Draw(t, "group")
	bullet, id := pick(t, "bullet", "-", "*", "1."), pick(t, "id", "T00%d [P] ", "%d. ", "Part %d ")
	for i := range n {
		box := "[" + marked(i, " ", "x") + "] "
		text += fmt.Sprintf("\n## Phase %d\n\n%s %s"+id+"A", i, bullet, box, i) +
			pick(t, "under", "\n", " <!-- note -->\n", "\n  runs on\n", "\n    - "+box+"step\n    - _Requirements: 1.1_\n", "\n   ```\n   - [ ] code\n   ```\n")
		if group {
			text += fmt.Sprintf("%s %sMore %d\n", bullet, box, i)
		}
	}
	return sample{path: "specs/a", view: prd.View{Group: group}, files: map[string]string{
		"specs/a/tasks.md":        text + pick(t, "rest", "", "\n## Out of scope\n- [ ] Why?"),
		"specs/a/design.md":       "# Design\n- [ ] a\n",
		"specs/a/requirements.md": "### Requirement 1\n#### Acceptance Criteria\n1. a\n",
	}}
}

func headedPlanSample(t *rapid.T, n int) sample {
	text := "# Café\n\n## Success Criteria\n- Fast\n"
	for i := range n {
		text += fmt.Sprintf("\n### Task %d: Verify acceptance criteria\n\n- [%s] a\n", i, marked(i, " ", "x")) + pick(t, "end", "", "\nAcceptance: b\n")
	}
	return sample{path: "docs/plans", files: map[string]string{"docs/plans/a.md": text}}
}

func ticketSample(t *rapid.T, n int) sample {
	s := sample{path: "tickets", files: map[string]string{}}
	for i := range n {
		head := pick(t, "head", "---\nstatus: %s\n---\n", "---\n# note\nx:   [1]\nStatus:  '%s'  # note\n\ny: |\n  status: z\n---\n",
			"# Café\n\n**Status:** %s\n", "# Café\n## Status\n\n%s\n")
		s.files[fmt.Sprintf("tickets/t%d.md", i)] = fmt.Sprintf(head, marked(i, "todo", "done")) + "\n## Acceptance\n- [ ] a" + pick(t, "end", "", "\n")
	}
	return s
}

func golemsSample(t *rapid.T, n int) sample {
	s := sample{path: "prd-json", files: map[string]string{}}
	rest := ""
	for i := range n + 1 {
		s.files[fmt.Sprintf("prd-json/stories/S%d.json", i)] = jsonObject(t, `"title": "Café"`, `"passes": `+marked(i, "false", "true"),
			`"criteria": [{"text": "a", "checked": `+marked(i, "false", "true")+"}]")
		if i > 0 {
			rest += fmt.Sprintf(`, "S%d"`, i)
		}
	}
	s.files["prd-json/index.json"] = jsonObject(t, `"storyOrder": ["S0"`+rest+"]", `"pending": [«"S0", |»`+rest[2:]+"]",
		`"blocked": []`, `"completed": [«|"S0"»]`, `"nextStory": "«S0|S1»"`)
	return s
}

// draw returns a random source, saved in a random way, with its first story open and with it done.
func draw(t *rapid.T) (s Source, before, after fstest.MapFS) {
	sample := pick(t, "format", jsonSample, markdownSample, ticketSample, golemsSample, checklistSample, checklistSample, headedPlanSample)(t, rapid.IntRange(1, 3).Draw(t, "stories"))
	enc := pick(t, "encoding", textfile.UTF8, textfile.UTF8BOM, textfile.UTF16LE)
	newline := pick(t, "newline", "\n", "\r\n")
	before, after = fstest.MapFS{}, fstest.MapFS{}
	for name, text := range sample.files {
		var sides [2]string
		for part := range strings.SplitSeq(strings.ReplaceAll(text, "\n", newline), "»") {
			same, choice, _ := strings.Cut(part, "«")
			open, done, _ := strings.Cut(choice, "|")
			sides[0], sides[1] = sides[0]+same+open, sides[1]+same+done
		}
		before[name], after[name] = &fstest.MapFile{Data: enc.Encode(sides[0])}, &fstest.MapFile{Data: enc.Encode(sides[1])}
	}
	s, err := OpenAs(before, sample.path, sample.view)
	if err != nil {
		t.Fatal(err)
	}
	return s, before, after
}

func wantTree(t *rapid.T, got, want fstest.MapFS) {
	for name := range got {
		if want[name] == nil || string(got[name].Data) != string(want[name].Data) {
			t.Fatalf("%s is\n%q\nwant\n%q", name, got[name].Data, want[name].Data)
		}
	}
}

// awkwardText is what an agent or a reviewer might write, with the syntax of every format in it.
func awkwardText(t *rapid.T, label string) string {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{
		"word", " ", "\n", "é🥕", `"`, `\`, ": ", " #", "<!--", "-->", "\n---\n", "\n```\n", "\n### US-9: X\n", "\nstatus: done\n", "\n- [x] a", "S1",
	}), 0, 6).Draw(t, label)
	return strings.TrimSpace(strings.Join(pieces, ""))
}

// lineEnds matches the spaces at the end of a line, which markdown does not keep.
var lineEnds = regexp.MustCompile(` +\n`)

func TestPassingAStoryChangesNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, root, want := draw(t)
		p := read(t, s, root)
		if edits := write(t, s, root, p.Stories...); len(edits) > 0 {
			t.Fatalf("writing what was read changed %s", edits[0].Path)
		}
		p.Stories[0].Status = prd.Done
		write(t, s, root, p.Stories...)
		wantTree(t, root, want)
	})
}

func TestEveryStatusRoundTripsAndLeavesNoTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, root, _ := draw(t)
		original, want := maps.Clone(root), read(t, s, root)
		statuses := rapid.SliceOfN(rapid.SampledFrom([]prd.Status{prd.Blocked, prd.Blocked, prd.Done, prd.Skipped}), 1, 3).Draw(t, "statuses")
		for _, status := range append(statuses, prd.Todo) {
			story := &want.Stories[0]
			if story.Status, story.BlockedReason = status, ""; status == prd.Blocked {
				story.BlockedReason = awkwardText(t, "reason")
			}
			write(t, s, root, *story)
			// Golems' priorities are places in the queue.
			if diff := cmp.Diff(want, read(t, s, root), cmpopts.IgnoreFields(prd.Story{}, "Priority")); diff != "" {
				t.Fatal(diff)
			}
		}
		wantTree(t, root, original)
	})
}

func TestAnAddedStoryIsReadBackAndMovesNoID(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, root, _ := draw(t)
		before := read(t, s, root)
		bug := prd.Story{ID: "BUG-001", Title: "Fix " + awkwardText(t, "title"), Description: lineEnds.ReplaceAllString(awkwardText(t, "description"), "\n"),
			Criteria: []string{"Check " + strings.Join(strings.Fields(awkwardText(t, "criterion")), " ")}, Status: prd.Todo}
		bug.Tidy()
		write(t, s, root, append(before.Stories, bug)...)
		after := read(t, s, root)
		if len(after.Stories) != len(before.Stories)+1 {
			t.Fatal(outline(after))
		}
		for _, want := range append(before.Stories, bug) {
			if diff := cmp.Diff(&want, after.Story(want.ID), cmpopts.IgnoreFields(prd.Story{}, "Priority")); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestASingleStoryBecomesAnArray(t *testing.T) {
	root := tree("prd.json", `{"id": "a", "title": "A", "criteria": ["a"]}`)
	s := open(t, root, "prd.json")
	write(t, s, root, prd.Story{ID: "a", Status: prd.Done}, prd.Story{ID: "BUG-001", Title: "Fix"})
	if got := outline(read(t, s, root)); got != "a|done|1| BUG-001|todo|1|" || !json.Valid(root["prd.json"].Data) {
		t.Errorf("got %s from %s", got, root["prd.json"].Data)
	}
}
