package prd

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ralph/internal/text/textfile"
)

func TestMain(m *testing.M) {
	// The same cases on every run, unless -rapid.seed asks for others.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestTypedIssues(t *testing.T) {
	const two = "### US-1: A\n- [ ] a\n### US-2: B\n"
	const dependent = "US-1|A|todo|1|a| US-2|B|todo|1|b|US-1"
	flat := strings.ReplaceAll(oneStory, "\n", "")
	for body, want := range map[string]string{
		"**Acceptance criteria:**\n- a\n\nAnd on a phone:\n- b\n-Beta\n\n**Notes:**\n- n":                                                   "US-001|T|todo|1|a;b;Beta|",
		"**Acceptance criteria:**\n#### Web\n- a\n#### Phone\n- b\n#### Notes\n- n":                                                         "US-001|T|todo|1|a;b|",
		"## Acceptance criteria\n#### It saves\nEven offline.\n#### It loads":                                                               "US-001|T|todo|1|It saves: Even offline.;It loads|",
		"## Acceptanse criteria\n" + fence("", "Feature: F\n Scenario: S\n  Given a\n  Then b\n Scenario: U\n  Then c"):                     "US-001|T|todo|1|S: Given a Then b;U: Then c|",
		"### US-1: A\n" + fence("gherkin", "Given a\nThen b\n\nGiven c\nThen d"):                                                            "US-1|A|todo|1|Given a Then b;Given c Then d|",
		two + "**Depends on:**\n- US-1: for its table\n\n- [ ] b":                                                                           dependent,
		two + "Requires: US-1\n- [ ] b":                                                                                                     dependent,
		two + "#### Acceptance\n- b\n\nDependOn: us-1":                                                                                      dependent,
		two + "Depends on US-1.\n- [ ] b":                                                                                                   dependent,
		`[{"id": "US-1", "title": "A", "criteria": ["a"]}, {"id": "US-2", "title": "B", "acceptanceCritera": ["b"], "dependOn": ["US-1"]}]`: dependent,
		"As agreed:\n\n> " + strings.ReplaceAll(fence("json", oneStory), "\n", "\n> "):                                                      "US-001|A|todo|1|a|",
		"> " + strings.ReplaceAll(strings.Replace(oneStory, ` "acc`, "\n\"acc", 1), "\n", "\n> "):                                           "US-001|A|todo|1|a|",
		"> ### US-1: A\n> **Acceptance Criteria:**\n> - a <!-- hidden -->":                                                                  "US-1|A|todo|1|a|",
		"```json " + oneStory + "```\nThanks":                                                                                               "US-001|A|todo|1|a|",
		"```json " + flat + "\n```":                                                                                                         "US-001|A|todo|1|a|",
		"```json\n" + oneStory + "```":                                                                                                      "US-001|A|todo|1|a|",
		"### Task 1: A\n- [x] a\n### Task 2: Verify acceptance criteria\n- [ ] b":                                                           "1|A|done|1|a| 2|Verify acceptance criteria|todo|1|b|",
		"### Checks\n- [x] I searched\n### Tasks\n- [x] 1. A\n- [ ] 2. B (after task 1)\n  - b\n- [x] I agree to the terms":                 "1|A|done|1|A| 2|B (after task 1)|todo|2|b|1",
		"## Tasks\n- [ ] x\n## Acceptance criteria\n- a":                                                                                    "US-001|T|todo|1|a|",
		"# Login\nStatus: done\n## Acceptance Criteria\n- works\n## Plan\n### Task 1: Form\n- [ ] a":                                        "US-001|Login|done|1|works|",
		"## Tasks\n- [ ] 1. Add login\n- [ ] I want to export CSV\n- [ ] I searched\n- [ ] I want to work on this": "1|Add login|todo|1|Add login| " +
			idFromTitle("I want to export CSV") + "|I want to export CSV|todo|2|I want to export CSV|",
		// These are planned, or are epics.
		"### Checks\n- [x] I searched\n- [ ] The bug is new": "",
		"## Tasks\n- [ ] #12\n- [ ] Announce it":             "",
		"### Task 1: A\n- [ ] acme/shop#12":                  "",
		"## Tasks\n- [ ] https://github.com/a/b/issues/3":    "",
		"### Step 1\nOpen it.\n### Step 2\n> It fails.":      "",
	} {
		for _, data := range append(saved(body), []byte(body)) {
			if issue, err := FromIssue("T", string(data)); err != nil || outline(issue.PRD) != want || (want == "") != (issue.Kind == KindProse) {
				t.Errorf("%q: got %s %q, %v, want %q", body, issue.Kind, outline(issue.PRD), err, want)
				break
			}
		}
	}
	if issue, _ := FromIssue("T", "Keep it small.\n\n## Tasks\n- [ ] A"); issue.Prose != "Keep it small." || issue.PRD.Project != "T" || len(issue.Warnings) > 0 {
		t.Errorf("got %+v", issue)
	}
	if issue, _ := FromIssue("T", `{"prd": "a", "group": true, "tag": "b"}`); issue.View != (View{Group: true, Tag: "b"}) {
		t.Errorf("got %+v", issue)
	}
}

func TestStatusWords(t *testing.T) {
	for text, want := range map[string]Status{
		"## Status\n\nReady for Review": Done, "## Status: Done": Done, "**Status: Done**": Done, "Status: review": Done, "Status: Approved": Todo,
		"Status: ready-for-dev": Todo, "Status: Review failed": Blocked, "Status: Ready for launch": Blocked, "## Status: Draft": Blocked,
		"> **Status:** Done": Done, "**Epic:** 1 | **Status:** Done": Done, "**Epic:** 1 **Status:** Draft **Points:** 3": Blocked,
	} {
		ticket, warnings, err := ParseTicket([]byte("# Story 1.1: A\n\n" + text + "\n\n## Acceptance Criteria\n1. a"))
		if err != nil || ticket.Status != want || (want == Blocked) != (len(warnings) == 1) {
			t.Errorf("%q: got %s, %q, %v", text, ticket.Status, warnings, err)
		}
	}
	const shared = "# A\n> Epic: 1 | Status: %s | Points: 3\n"
	if got, err := UpdateTicket(fmt.Appendf(nil, shared, "Ready"), Story{Status: Done}); err != nil || string(got) != fmt.Sprintf(shared, "Done") {
		t.Errorf("got %q, %v", got, err)
	}
}

// planted is a line that a person means as a task, a criterion, a status or a dependency. In it, NAME stands for a word
// of its own and FIRST for the first story's id; » marks the line, if there are several.
type planted struct {
	lines []string
	// read reports whether it took effect in the story that it was written in.
	read func(p PRD, s Story, name string) bool
}

var plantings = []planted{
	{
		[]string{"- [ ] NAME", "* [ ] NAME", "-[ ] NAME", "- [] NAME", "1. [ ] NAME", "[ ] NAME", "- [-] NAME", "-\u00a0[ ]\u00a0NAME", "\n**Acceptance criteria:**\n»-NAME",
			"\nAcceptance criteria:\n- a\n\nAnd then, offline:\n»- NAME", "\n**Acceptance criteria:**\n- a\n\n**Offline:**\n»- NAME", "\nAcceptance criteria: NAME",
			"\nAcceptance criteria:\n```gherkin\n»Scenario: NAME\n  Then b\n```"},
		func(p PRD, _ Story, name string) bool {
			return slices.ContainsFunc(p.Stories, func(s Story) bool { return strings.Contains(s.Title+strings.Join(s.Criteria, ""), name) })
		},
	},
	{
		[]string{"Status: done", "**Status:** Done", "- **Status**: complete", "**Status: Done**", "_Status: blocked_", "Status: Ready for Review", "Status: parked",
			"\n| Status | Done |", "Staus: done", "> **Status:** Done", "**Epic:** 1 | **Status:** Done", "\n#### Notes\n»Status: done"},
		func(_ PRD, s Story, _ string) bool { return s.Status != Todo },
	},
	{
		[]string{"Depends on: FIRST", "**Depends on:**\n»- FIRST", "Requires: FIRST", "- dependOn: FIRST", "_Depends on: FIRST_", "Blocked by FIRST", "(after FIRST)",
			"\nIt depends on FIRST, of course.", "**Prerequisites:** `FIRST` (the table)", "Dependencis: FIRST"},
		func(_ PRD, s Story, _ string) bool { return len(s.DependsOn) > 0 },
	},
}

// A layout has two open stories, with a place in the second, at indent, for what is planted.
var layouts = []struct{ text, first, indent string }{
	{"# PRD: P\n\n### US-001: A\n- [ ] a\n\n### US-002: B\n%s\n", "US-001", ""},
	{"# Plan\n\n### Task 1: A\n- [ ] a\n\n### Task 2: B\n%s\n", "Task 1", ""},
	{"# Requirements\n\n### Requirement 1: A\n#### Acceptance Criteria\n1. a\n\n### Requirement 2: B\n%s\n", "Requirement 1", ""},
	{"# Tasks\n\n## Phase 1\n- [ ] T001 A\n- [ ] T002 B\n%s\n", "T001", "  "},
	{"## Tasks\n\n- [ ] 1. A\n\n- [ ] 2. B\n%s\n", "task 1", "\t"},
}

func TestWhatLooksLikeWorkIsReadOrNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout, kind := rapid.SampledFrom(layouts).Draw(t, "layout"), plantings[rapid.IntRange(0, len(plantings)-1).Draw(t, "kind")]
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "  \n", "\t\r\n"}).Draw(t, "line ending")
		enc := rapid.SampledFrom([]textfile.Encoding{textfile.UTF8, textfile.UTF8BOM, textfile.UTF16LE, textfile.UTF16BE}).Draw(t, "encoding")
		lead := rapid.SampledFrom([]string{"", "\n\n", "<!-- - [x] old -->\n"}).Draw(t, "lead")
		letters := rapid.SampledFrom([]func(string) string{strings.Clone, strings.ToUpper}).Draw(t, "case")
		rest := rapid.SampledFrom([]string{"", "\n## Notes\nNone.", "\n---\n"}).Draw(t, "rest")
		asIssue := rapid.Bool().Draw(t, "issue")
		for _, line := range kind.lines {
			if !strings.Contains(line, "»") {
				line = regexp.MustCompile(`^\n?`).ReplaceAllString(line, "$0»")
			}
			line = strings.NewReplacer("NAME", "zebra", "FIRST", layout.first, "\n", "\n"+layout.indent).Replace(letters(line))
			text := lead + fmt.Sprintf(layout.text, layout.indent+line) + rest
			place := fmt.Sprintf("line %d,", 1+strings.Count(text[:strings.Index(text, "»")], "\n"))
			data := enc.Encode(strings.NewReplacer("»", "", "\n", end).Replace(text))
			p, warnings, err := Document{Name: "plan.md"}.Parse(data)
			if asIssue {
				var issue Issue
				issue, err = FromIssue("", string(data))
				p, warnings = issue.PRD, issue.Warnings
			}
			if err != nil || len(p.Stories) < 2 {
				t.Fatalf("got %s, %v from\n%s", outline(p), err, text)
			}
			if !kind.read(p, p.Stories[1], "zebra") && !strings.Contains(strings.Join(warnings, "\n"), place) {
				t.Fatalf("%s was lost: got %s, %q from\n%s", place, outline(p), warnings, text)
			}
		}
	})
}
