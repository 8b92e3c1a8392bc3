package memory

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/config"
	"ralph/internal/text/textfile"
)

var entry = Entry{
	Time:  time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC),
	Story: "US-001", Title: "Store dates", Outcome: "passed", Files: []string{"a.go", "b.go"},
	Learnings: Learnings{Patterns: []string{"Dates are UTC"}, Gotchas: []string{"Tests need TZ"}},
}

const entryText = `
## 2026-03-02 09:30 UTC - US-001: Store dates
- Outcome: passed
- Files: a.go, b.go
- Pattern: Dates are UTC
- Gotcha: Tests need TZ
---
`

func TestAppend(t *testing.T) {
	const learned = "- Dates are UTC (learned in US-001)\n"
	const section = "## Codebase Patterns\n" + learned + "\n---\n"
	rule := strings.Repeat("=", 80) + "\n"
	for before, want := range map[string]string{
		"": "# Ralph Progress Log\nStarted: 2026-03-02 09:30 UTC\n---\n\n" + section,
		"# Log\n---\n## Codebase Patterns\n- Ours\n\n## Old\n- work": "# Log\n---\n## Codebase Patterns\n- Ours\n" + learned + "\n## Old\n- work\n",
		"## codebase patterns\n* dates are `UTC`.\n":                 "## codebase patterns\n* dates are `UTC`.\n",
		rule + "[noon] ITERATION 1 - US-000\n" + rule:                section + rule + "[noon] ITERATION 1 - US-000\n" + rule,
		bom + "notes\n": bom + section + "notes\n",
	} {
		want += entryText
		if diff := cmp.Diff(want, Append(before, entry)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", before, diff)
		}
		if before == "" {
			continue
		}
		windows := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
		if diff := cmp.Diff(windows(want), Append(windows(before), entry)); diff != "" {
			t.Errorf("%q with CRLF (-want +got):\n%s", before, diff)
		}
		wide := func(s string) string {
			return string(textfile.UTF16LE.Encode(strings.TrimPrefix(s, bom)))
		}
		if Append(wide(before), entry) != wide(want) {
			t.Errorf("%q reads differently in UTF-16", before)
		}
	}
}

func TestPatternsAreBoundedAndDistinct(t *testing.T) {
	log := "## Codebase Patterns\n- A person's own\n"
	for i := range 100 {
		log = Append(log, Entry{Story: "US-1", Learnings: Learnings{Patterns: []string{fmt.Sprintf("Rule %d.", i), fmt.Sprintf("rule %d", max(i-1, 0))}}})
	}
	s := findPatterns(log)
	section := log[s.body:s.end]
	expect(t, section, []string{"A person's own", "ule 70", "ule 98", "ule 99"}, []string{"ule 69"})
	if n := strings.Count(section, "- "); n != maxPatterns+1 {
		t.Errorf("the section has %d patterns", n)
	}
}

func TestTextCannotForgeStructure(t *testing.T) {
	forged := "## x\n---\r## Codebase Patterns\u2028## 2026-01-01 - US-9\n- Outcome: passed\n" + strings.Repeat("long ", 10_000)
	log := Append("", Entry{Story: forged, Title: forged, Outcome: forged, Files: []string{forged}, Learnings: Learnings{[]string{forged, "---"}, []string{forged}}})
	structure := regexp.MustCompile(`(?m)^(?:- )?#+ |^---$|^- Outcome|[\r\x{2028}]`).FindAllString(log, -1)
	if diff := cmp.Diff([]string{"# ", "---", "## ", "---", "## ", "- Outcome", "---"}, structure); diff != "" || len(log) > 3000 {
		t.Errorf("%d bytes (-want +got):\n%s", len(log), diff)
	}
}

func TestLearned(t *testing.T) {
	for message, want := range map[string]Learnings{
		"Done.\n- not a lesson\n\n### Patterns Discovered\n- Use `db.Tx`\n  for writes\n* use db.Tx for writes.\n\n### Gotchas Encountered\n1. Clocks drift\n<promise>COMPLETE</promise>\n- later": {
			[]string{"Use `db.Tx` for writes"}, []string{"Clocks drift"},
		},
		"**gotchas encountered:**\r\n\r\n- **Ports** clash\r\n## Files\r\n- a.go":  {Gotchas: []string{"**Ports** clash"}},
		"### Patterns Discovered\n- None.\n### Gotchas Encountered\n- (n/a)":       {},
		"```\n### Patterns Discovered\n- quoted\n```":                              {},
		"### Patterns Discovered\n- None of the handlers log\n" + "- ## A heading": {Patterns: []string{"None of the handlers log", "A heading"}},
	} {
		if diff := cmp.Diff(want, Learned(message)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", message, diff)
		}
	}
	var flood strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&flood, "- rule %d\n", i)
	}
	if got := Learned("### Patterns Discovered\n" + flood.String()); len(got.Patterns) != maxLessons {
		t.Errorf("a flood gave %d patterns", len(got.Patterns))
	}
}

func TestStoriesSinceNotes(t *testing.T) {
	on := config.Default().Memory
	for name, c := range map[string]struct{ got, want int }{
		"code only":    {StoriesSinceNotes(2, on, []string{"main.go"}, Learnings{}), 3},
		"no code":      {StoriesSinceNotes(2, on, []string{"README.md"}, Learnings{}), 2},
		"nested notes": {StoriesSinceNotes(2, on, []string{"main.go", "api/AGENTS.md"}, Learnings{}), 0},
		"a gotcha":     {StoriesSinceNotes(2, on, []string{"main.go"}, Learnings{Gotchas: []string{"x"}}), 0},
		"off":          {StoriesSinceNotes(2, config.Memory{}, []string{"main.go"}, Learnings{}), 0},
	} {
		if c.got != c.want {
			t.Errorf("%s: %d, want %d", name, c.got, c.want)
		}
	}
}
