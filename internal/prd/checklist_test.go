package prd

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const specKitTasks = `# Tasks: Pantry

## Phase 1: Setup

- [x] T001 Make the module
- [ ] T002 [P] Add the linter
- [ ] T003 [P] Add the tests

## Phase 2: User Story 1 - Scan (Priority: P1)

**Goal**: codes are read

### Tests

- [ ] T004 [P] [US1] Test scans

### Implementation

- [ ] T005 [US1] Read codes per FR-002 (depends on T001)
`

const specKitSpec = `# Feature Specification: Pantry
### User Story 1 - Scan (Priority: P2)
**Acceptance Scenarios**:
1. A code adds an item
## Requirements
- **FR-002**: EAN works
`

const kiroRequirements = `# Requirements Document
### Requirement 1
**User Story:** As a cook, I want lists
#### Acceptance Criteria
1. Lists print
2. Lists sort
3. Lists fold
`

const openSpec = `## ADDED Requirements
### Requirement: Paper size
#### Scenario: On A4
- **WHEN** it prints
- **THEN** it fits
`

func TestPlans(t *testing.T) {
	context := []string{specKitSpec, kiroRequirements, openSpec}
	for _, c := range []struct {
		text, want, warning string
		group               bool
	}{
		{text: specKitTasks, want: "T001|Make the module|done|1|Make the module| T002|Add the linter|todo|2|Add the linter|T001 " +
			"T003|Add the tests|todo|3|Add the tests|T001 T004|Test scans|todo|4|Test scans;A code adds an item" + inPart + "|T002,T003 " +
			"T005|Read codes per FR-002 (depends on T001)|todo|5|Read codes per FR-002 (depends on T001);EAN works;A code adds an item|T001,T004"},
		{text: specKitTasks, group: true, want: "phase-1|Setup|todo|1|Make the module;Add the linter;Add the tests| " +
			"phase-2|User Story 1 - Scan (Priority: P1)|todo|2|Test scans;Read codes per FR-002 (depends on T001);A code adds an item;EAN works|phase-1"},
		{text: "- [ ] 1. Print\n  - [x] 1.1 Lay out\n    - _Requirements: 1.1-1.3, 9.9_\n- [ ]* 2. Test\n  - a\n  - _Reuses: x_\n  - Depends on: 1.1",
			want: "1|Print|todo|1|1.1 Lay out;Lists print;Lists sort;Lists fold| 2|Test|todo|2|a|1", warning: `line 3, column 1: the documents beside this file have no requirement "9.9"`},
		{text: "## 1. Print\n- [ ] 1.1 Honour the paper size\n- [ ] 1.2 ~~Fax~~\n## Out of scope\n- [ ] Post",
			want: "1.1|Honour the paper size|todo|1|Honour the paper size;On A4: WHEN it prints THEN it fits| 1.2|~~Fax~~|skipped|2|~~Fax~~|", warning: "line 5, column 1: this box"},
		{text: "- [ ] T001 [P] A, after T003\n- [ ] T002 B\n- [ ] T003 C\n- [ ] T004 D\n## Dependencies\n- T002 blocks T004",
			want: "T001|A, after T003|todo|1|A, after T003|T003 T002|B|todo|2|B| T003|C|todo|3|C|T002 T004|D|todo|4|D|T002,T003"},
		{text: "- [ ] 1.5 GB fit\n- [ ] Wait after\n  5 minutes\n- Forgotten\n- [x] B",
			want:    idFromTitle("1.5 GB fit") + "|1.5 GB fit|todo|1|1.5 GB fit| " + idFromTitle("Wait after 5 minutes") + "|Wait after 5 minutes|todo|2|Wait after 5 minutes| T-df7e|B|done|3|B|",
			warning: "line 4, column 1: this item has no box"},
		{text: "- [ ] 2. Store\n  - [ ] 2.1 Model\n    - _Requirements: 1.1_\n  - [ ] 2.2 Migration script\n  - [ ] 2.3 Unit tests",
			want: "2|Store|todo|1|2.1 Model;2.2 Migration script;2.3 Unit tests;Lists print|"},
		{text: "# Phase 1: A\n- [ ] a\n- [ ] b\n# Phase 2: B\n- [ ] c", group: true, want: "phase-1|A|todo|1|a;b| phase-2|B|todo|2|c|"},
		{text: "# Server\n- [ ] a\n# Client\n- [ ] b", group: true, want: "server|Server|todo|1|a| client|Client|todo|2|b|"},
		{text: specKitSpec, want: "1|Scan|todo|2|A code adds an item|"},
		{text: kiroRequirements, want: "1|As a cook, I want lists|todo|1|Lists print;Lists sort;Lists fold|"},
		{text: openSpec, want: "paper-size|Paper size|todo|1|On A4: WHEN it prints THEN it fits|"},
		{text: "# P\n## Success Criteria\n- Fast\n### Task 1: A\n**Files:**\n- Modify: a.go\n\n- [x] a\n### Task 2: B\n- [x] b\n- [ ] c", want: "1|A|done|1|a| 2|B|todo|1|b;c|"},
		{text: "## Stage 1: A\n**Success Criteria**: a\n**Status**: Complete\n## Stage 2: B\nExit criteria:\n- b", want: "1|A|done|1|a| 2|B|todo|1|b|"},
	} {
		for _, data := range append(saved(c.text), []byte(c.text)) {
			p, warnings, err := Document{Name: "tasks.md", Group: c.group, Context: context}.Parse(data)
			said := strings.Join(warnings, "\n")
			if err != nil || outline(p) != c.want || len(warnings) != min(len(c.warning), 1) || string(data) == c.text && !strings.HasPrefix(said, c.warning) {
				t.Errorf("%q:\ngot  %s\nwant %s\n%s, %v", c.text, outline(p), c.want, said, err)
				break
			}
		}
	}
}

func TestStatusesAndOrderInPlans(t *testing.T) {
	const three = "- [ ] T001 A\n- [ ] T002 B\n- [ ] T003 C\n## Dependencies\n"
	const first = "### Task 1: A\n- [ ] a\n"
	// Each story is its status, and the positions of those that it depends on.
	for _, c := range []struct{ text, want, warning string }{
		{"- [ ] a\n## Cancelled\n- [ ] b\n## Skipped\n- [ ] c\n## Won't fix\n- [ ] d", "todo skipped skipped skipped", ""},
		{"## Phase 2 (deferred)\n### Web\n- [ ] a\n## ~~Phase 3~~\n- [ ] b\n## Cancelled orders\n- [ ] c", "skipped skipped todo", ""},
		{"## Phase 1: Setup ✅ COMPLETE\n- [ ] a\n- [ ] b", "todo todo", "line 2, column 1: this task stands under"},
		{"## ✅ Tasks\n- [ ] [BLOCKED] Foo\n- [ ] Add logout — SKIPPED\n- [ ] Skip blocked users", "blocked skipped todo", ""},
		{"- [ ] List orders (cancelled)", "todo", `the title says "cancelled"`},
		{first + "### ~~Task 4: D~~ (dropped)\n- [ ] d\n### Task 5: ~~Redis~~ Postgres\n- [ ] e", "todo skipped todo", ""},
		{first + "## Cancelled\n### Task 2: B\n- [ ] b", "todo todo", "line 4, column 1: this story stands under"},
		{"# Tasks\n### [ ] 1. Login\nstuff\n### [x] 2. Logout\n- [ ] x\n### - [ ] 3. More", "todo", "line 6, column 1: this heading has a box"},
		{three + "T002 is blocked by T003", "todo todo,1,3 todo,1", ""},
		{three + "- T003 must be completed before T002", "todo todo,1,3 todo,1", ""},
		{three + "T003 → T001", "todo todo todo", "line 5, column 1: this note on T003 and T001"},
		{three + "T001 cannot start until T003 is in", "todo todo todo", "line 5, column 1: this note"},
		{three + "T001 → T002 → T003\nT003 and T002 can run in parallel\nT003 builds on T001", "todo todo todo", ""},
		{"- [ ] Upgrade the db\n- [ ] Retry after step 3 of checkout fails\n- [ ] Show the receipt after step 2", "todo todo todo", ""},
		{"- [ ] A\n- [ ] B, depends on step 1\n- [ ] C, after tasks 1 and 2", "todo todo,1 todo,1,2", ""},
		{"# Blocked\n- [ ] a\n# Next\n- [ ] b", "todo", "line 2, column 1: this box"},
	} {
		d := Document{Name: "tasks.md"}
		p, warnings, err := d.Parse([]byte(c.text))
		var got []string
		for _, s := range p.Stories {
			text := string(s.Status)
			for i, other := range p.Stories {
				if slices.Contains(s.DependsOn, other.ID) {
					text += fmt.Sprint(",", i+1)
				}
			}
			got = append(got, text)
		}
		said := strings.Join(warnings, "\n")
		if err != nil || strings.Join(got, " ") != c.want || !strings.Contains(said, c.warning) || c.warning == "" && said != "" || p.Project == "Blocked" {
			t.Errorf("%q: got %s, %q, %v", c.text, got, said, err)
		}
		// What Ralph writes wins over a mark.
		for _, status := range []Status{Todo, Done} {
			for i := range p.Stories {
				p.Stories[i].Status = status
			}
			data, _ := d.Update([]byte(c.text), p)
			if after, _, err := d.Parse(data); err != nil || outline(after) != outline(p) {
				t.Errorf("%q: got %s, %v", data, outline(after), err)
			}
		}
	}
}

func TestTaskMaster(t *testing.T) {
	const file = `{"master": {"tasks": [{"id": 1, "title": "A", "status": "pending"}]},
		"next": {"tasks": [{"id": 1, "title": "B", "status": "pending", "testStrategy": "b"}]}}`
	p, _, err := ParseTag([]byte(file), "next")
	if err != nil || outline(p) != "1|B|todo|1|b|" || p.Project != "next" {
		t.Fatalf("got %+v, %v", p, err)
	}
	p.Stories[0].Status = Done
	if got, err := UpdateTag([]byte(file), "next", p); err != nil || string(got) != strings.Replace(file, `"pending", "test`, `"done", "test`, 1) {
		t.Errorf("got %s, %v", got, err)
	}
	_, _, err = Parse([]byte(file))
	wantRefusal(t, err, "several tags: master, next; choose one with --tag")
	_, _, err = ParseTag([]byte(file), "last")
	wantRefusal(t, err, "choose one of master, next")
	_, _, err = Parse([]byte(`{"requirements": ["Fast"]}`))
	wantRefusal(t, err, "`ralph plan`")
}
