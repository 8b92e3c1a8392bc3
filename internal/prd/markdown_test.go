package prd

import (
	"strings"
	"testing"
	"time"
)

const pantry = `[PRD]
# PRD: Café Pantry

## Goals
- Waste less

## User Stories

### Scanning

#### US-1: Show a button
**Description:** As a cook, I want scanning.
**Depends on:** US-2 (the table)

**Acceptance Criteria:**
- [ ] Codes are read
  over two lines
- [x] Status: 200

~~~
### US-9: Only code
~~~

---

### Story US-2 - Store items
**Priority**: 2

#### Acceptance criteria
1. Items persist

## Non-Goals
- [ ] Recipes
`

func TestParseMarkdown(t *testing.T) {
	const want = "US-1|Show a button|todo|3|Codes are read over two lines;Status: 200|US-2 US-2|Store items|todo|2|Items persist|"
	for _, data := range append(saved(pantry), []byte(pantry)) {
		p, warnings, err := ParseMarkdown(data)
		if err != nil || len(warnings) > 0 || outline(p) != want || p.Project != "Café Pantry" {
			t.Fatalf("got %q, %q, %q, %v", p.Project, outline(p), warnings, err)
		}
		if !strings.Contains(p.Description, "Recipes") || !strings.HasPrefix(p.Stories[0].Description, "As a cook") {
			t.Fatalf("the descriptions are %q and %q", p.Description, p.Stories[0].Description)
		}
	}
}

func TestMarkdownVariants(t *testing.T) {
	for text, want := range map[string]string{
		"### US-1: A\n- [ ] a\n###US-2: B\n- [ ] b":                       "US-1|A|todo|1|a| US-2|B|todo|1|b|",
		"## us-001. A\n* [X] a\n":                                         "us-001|A|done|1|a|",
		"## Stories\n### A\nACCEPTANCE CRITERIA\n- a\n### Notes\ntext\n":  "US-001|A|todo|1|a|",
		"## T-1: A\nAcceptance: a\n## FR-1: B\nAcceptance: b\n## V2 plan": "T-1|A|todo|1|a|",
		"**US-001: A**\n\n- **Status:** ✅ Done\n- [ ] a\n":                "US-001|A|done|1|a|",
		"### Story 2: A\n**Acceptance Criteria:**\n- a\n**Notes:**\n- b":  "2|A|todo|1|a|",
	} {
		if p, _, err := ParseMarkdown([]byte(text)); err != nil || outline(p) != want {
			t.Errorf("%q: got %q, %v, want %q", text, outline(p), err, want)
		}
	}
	_, warnings, _ := ParseMarkdown([]byte("US-1: A\n\n**Acceptance Criteria:**\n- a\n### US-2: B\n- [ ] b"))
	if len(warnings) != 2 || !strings.HasPrefix(warnings[0], "line 3, column 1: these criteria belong to no story") ||
		!strings.HasPrefix(warnings[1], "line 1, column 1: US-1 is not read as a story") {
		t.Errorf("the warnings are %q", warnings)
	}
	for _, rest := range []string{"", "```\nmore\n```\n", "```go\nmore\n```\n"} {
		_, warnings, _ := ParseMarkdown([]byte("### US-1: A\n- [ ] a\n```\n### US-2: B\n- [ ] b\n" + rest + "Text."))
		if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "line 4, column 1: this story is inside a code block") {
			t.Errorf("with an open fence and then %q, the warnings are %q", rest, warnings)
		}
	}
	_, _, err := ParseMarkdown([]byte("# PRD: A\n## Goals\n- [ ] a"))
	wantRefusal(t, err, "there are no stories")
}

func TestConvert(t *testing.T) {
	p, _, err := Convert("tasks/prd-Scan Codes.md", []byte(strings.Replace(pantry, "[ ] Codes", "[x] Codes", 1)))
	const want = "US-001|Show a button|todo|2|Codes are read over two lines;Status: 200;Typecheck passes;Verify in browser|US-002 " +
		"US-002|Store items|todo|1|Items persist;Typecheck passes|"
	if err != nil || outline(p) != want || p.BranchName != "ralph/scan-codes" {
		t.Errorf("got %q on %q, %v", outline(p), p.BranchName, err)
	}
}

func TestArchiveDir(t *testing.T) {
	day := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for branch, want := range map[string]string{"ralph/expiry": "archive/2026-03-02-expiry", "../..": "archive/2026-03-02-run"} {
		if got := ArchiveDir(day, branch); got != want {
			t.Errorf("%q: got %q, want %q", branch, got, want)
		}
	}
}

func TestParseTicket(t *testing.T) {
	for text, want := range map[string]string{
		"---\nstatus: todo\ntitle: Café\n---\n# What\nText\n# Acceptance\n- a\n":                        "|Café|todo|0|a|",
		"---\nStatus: 'Closed' # why\ntitle: Fix: it\npriority: P2\ndepends_on:\n  - a\n  - b\n---\n":   "|Fix: it|done|2||a,b",
		"# A\n\n**Status:** in-progress\n**Depends on:** #2, #4\n\n## Acceptance\nIt works.\n":          "|A|todo|0|It works.|2,4",
		"# A\n\n## Status\n\nDone\n\n## 3. 기준\n- [x] a\n":                                               "|A|done|0|a|",
		"# A\n---\nstatus: draft\n---\n## Notes\nStatus: done\n":                                        "|A|blocked|0||",
		"# A\n\nText\n\n## Acceptance criteria\n### Server\n- a\n### Client\n- b\n## Rollback\n- [ ] c": "|A||0|a;b|",
	} {
		for _, data := range append(saved(text), []byte(text)) {
			ticket, _, err := ParseTicket(data)
			if got := outline(PRD{Stories: []Story{ticket.Story}}); err != nil || got != want {
				t.Errorf("%q: got %q, %v, want %q", data, got, err, want)
			}
		}
	}
}
