package prd

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const oneStory = "{\n  \"userStories\": [\n    {\"id\": \"US-001\", \"title\": \"A\", \"acceptanceCriteria\": [\"a\"]}\n  ]\n}"

func fence(language, text string) string { return "```" + language + "\n" + text + "\n```\n" }

func TestIssueHoldsStories(t *testing.T) {
	hidden := strings.ReplaceAll(oneStory, `"A"`, `"Hidden"`)
	const markdown = "# PRD: P\n\n### US-001: A\n**Acceptance Criteria:**\n- [ ] a\n"
	for name, body := range map[string]string{
		"bare":                 oneStory,
		"a title above":        "# The plan\nPlease build this:\n" + oneStory + "\nThanks [all](x).",
		"on the title's line":  "PRD: " + oneStory,
		"amid other code":      "Today:\n" + fence("json", `{"error": "no"}`) + fence("go", "x := T{") + fence("json", "{a: ...}") + "Do:\n" + fence("JSON", oneStory),
		"tildes":               "~~~\n" + oneStory + "\n~~~",
		"an unclosed fence":    "```json\n" + oneStory,
		"a fence on one line":  "```" + strings.ReplaceAll(oneStory, "\n", "") + "```",
		"in a list":            "1. Run:\n\n   " + strings.ReplaceAll(fence("json", oneStory), "\n", "\n   "),
		"details":              "<details>\n<summary>PRD</summary>\n\n" + fence("json", oneStory) + "\n</details>",
		"tight details":        "<details><summary>PRD</summary>\n" + fence("json", oneStory) + "</details>",
		"a form":               "### PRD\n\n" + fence("json", oneStory) + "\n### Notes\n\n_No response_\n\n### Checks\n\n- [X] I read the manual",
		"a form, fenced twice": "### PRD\n\n" + fence("json", strings.TrimSpace(fence("json", oneStory))),
		"commented examples":   "<!--\n" + fence("json", hidden) + "-->\n" + oneStory + "\n<!-- " + hidden + " -->",
		"a comment inside":     strings.Replace(oneStory, "[\n", "[ <!-- {\"title\": \"Hidden\"}, -->\n", 1),
		"a single story":       "Text\n" + fence("", `{"id": "US-001", "title": "A", "criteria": [{"id": "c1", "text": "a", "checked": false}]}`),
		"markdown":             markdown + "<!--\n### US-002: Hidden\n-->",
		"markdown, sample":     markdown + "\n" + fence("json", `{"tasks": [{"title": "Milk", "done": false}]}`),
		"fenced markdown":      "### PRD\n\n" + fence("markdown", markdown),
		"a ticket":             "---\nstatus: todo\ntitle: A\n---\n# What\nText\n# Acceptance\n- a\n",
		"a plain ticket":       "Text\n\n## Acceptance criteria\n\n- [ ] a <!-- hidden -->\n",
	} {
		for _, data := range append(saved(body), []byte(body)) {
			issue, err := FromIssue("A", string(data))
			if got := outline(issue.PRD); err != nil || issue.Kind != KindStories || got != "US-001|A|todo|1|a|" {
				t.Errorf("%s: got %s %q, %v from %q", name, issue.Kind, got, err, data)
			}
		}
	}
}

func TestCommentMarkersInJSONAreText(t *testing.T) {
	text := `[{"title": "Keep <!-- a --> and <!--", "acceptanceCriteria": ["--> stays"]}]`
	for body, warned := range map[string]bool{text: true, fence("json", text): false} {
		issue, err := FromIssue("", body)
		if got := outline(issue.PRD); err != nil || got != "US-001|Keep <!-- a --> and <!--|todo|1|--> stays|" {
			t.Errorf("got %q, %v", got, err)
		}
		if got := strings.Contains(strings.Join(issue.Warnings, ""), "GitHub does not show"); got != warned {
			t.Errorf("%q: warnings are %q", body, issue.Warnings)
		}
	}
}

func TestWeakShapesNeedAnInvitation(t *testing.T) {
	list := fence("json", `{"tasks": [{"id": 1, "title": "Milk", "completed": false}]}`)
	for body, want := range map[string]Kind{
		list: KindStories, "Here is the PRD:\n" + list: KindStories, "The API answers:\n" + list: KindProse,
	} {
		if issue, err := FromIssue("Shopping", body); err != nil || issue.Kind != want {
			t.Errorf("%q: got %s, %v, want %s", body, issue.Kind, err, want)
		}
	}
}

func TestIssuePointsElsewhere(t *testing.T) {
	for body, want := range map[string]Issue{
		`{"prd": "./docs/tickets/"}`:                         {Kind: KindSource, Path: "docs/tickets"},
		"Go on:\n" + fence("json", `{"PRD": "prd.json"}`):    {Kind: KindSource, Path: "prd.json", Prose: "Go on:"},
		`{"loop": "loops/tidy", "args": {"n": 3, "p": "x"}}`: {Kind: KindLoop, Path: "loops/tidy", Args: map[string]string{"n": "3", "p": "x"}},
	} {
		issue, err := FromIssue("", body)
		if diff := cmp.Diff(want, issue); err != nil || diff != "" {
			t.Error(body, err, diff)
		}
	}
}

func TestIssueIsProse(t *testing.T) {
	for _, body := range []string{
		"Add a dark mode.",
		"[The docs](https://example.com) are wrong.\n[ ] not a list\n{braces} are fine",
		"It fails with:\n\n" + fence("json", `{"name": "app", "features": ["a"], "loop": true}`) + "Please fix it.",
		"It logs:\n\n" + fence("json", `{"level": "error", ...}`) + "Why?",
		fence("go", "type T struct {\n\tuserStories []int\n}"),
		"# PRD: Search\n\n## Goals\n- Fast",
	} {
		issue, err := FromIssue("", "<!-- "+oneStory+" -->\n"+body)
		if err != nil || issue.Kind != KindProse || issue.Prose != strings.TrimSpace(body) {
			t.Errorf("%q: got %+v, %v", body, issue, err)
		}
	}
}

func TestIssueRefusals(t *testing.T) {
	broken := strings.Replace(oneStory, `"A",`, `"A"`, 1)
	for body, want := range map[string]string{
		" \r\n":                                   "empty",
		"<!-- Paste a PRD -->":                    "empty",
		"### PRD\n\n_No response_":                "empty",
		"### PRD\n\n```json\n\n```":               "empty",
		broken:                                    "line 3, column 35: expected a comma",
		"Hi\r\n\r\n" + fence("", broken):          "line 6, column 35: expected a comma",
		"Title\n\n" + oneStory[:len(oneStory)-1]:  "line 6, column 4: the JSON ends too early",
		"Title\n" + oneStory + "}":                "line 6, column 2: unexpected '}'",
		"Title\n" + oneStory[2:]:                  "line 2, column 16: unexpected ':'",
		"Do it:\n{“userStories”: []}":             "line 2, column 2: “ is a curly quote",
		"Do it:\n{userStories: [{title: 'A'}]}":   "line 2, column 2",
		"Do it:\n" + fence("json", `{"project":`): "line 3, column 12: the JSON ends too early",
		`{"anything": }`:                          "line 1, column 14",
		`{"name": "app"}`:                         "no list of stories",
		"Hi\n" + fence("", `{"userStories": []}`): `line 3, column 17: "userStories" is empty`,
		fence("", oneStory) + fence("", oneStory): "line 9, column 1: this is a second PRD",
		"### US-1: A\n\n### US-1: B":              `line 3, column 1: duplicate id`,
		"---\nstatus: todo\n\nText":               "line 1, column 1: the front matter is never closed",
		`{"prd": "../other"}`:                     "inside the repository",
		`{"prd": "/etc/passwd"}`:                  "inside the repository",
		`{"prd": ".git/config"}`:                  "inside the repository",
		`{"prd": 3}`:                              "inside the repository",
		`{"prd": "a", "loop": "b"}`:               "keep one",
		`{"loop": "a", "args": ["x"]}`:            `"args" must be an object`,
		`{"loop": "a", "args": {"x": {}}}`:        `the argument "x"`,
	} {
		t.Run(want, func(t *testing.T) {
			_, err := FromIssue("A title", body)
			wantRefusal(t, err, want)
		})
	}
}
