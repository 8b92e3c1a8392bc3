package prd

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/text/textfile"
)

// outline is a PRD on one line: each story's id, title, status, priority, criteria and dependencies.
func outline(p PRD) string {
	var stories []string
	for _, s := range p.Stories {
		stories = append(stories, fmt.Sprintf("%s|%s|%s|%d|%s|%s",
			s.ID, s.Title, s.Status, s.Priority, strings.Join(s.Criteria, ";"), strings.Join(s.DependsOn, ",")))
	}
	return strings.Join(stories, " ")
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	var refusal *Error
	if !errors.As(err, &refusal) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

// saved returns text as different editors save it.
func saved(text string) [][]byte {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return [][]byte{
		[]byte(crlf), []byte("\n\n" + text + "\n\n"), textfile.UTF8BOM.Encode(text),
		textfile.UTF16LE.Encode(crlf), textfile.UTF16BE.Encode(text),
	}
}

func TestParseShapes(t *testing.T) {
	//nolint:gosec // "passes" is not a password.
	for text, want := range map[string]string{
		Example: "US-001|Store expiry dates|todo|1|Dates survive a restart;A date in the past is refused|",
		`[{"description": "Café menu\nmore", "steps": ["a"], "passes": true}, {"name": "B", "id": "US-001"}]`:      "US-001-2|Café menu|done|1|a| US-001|B|todo|1||",
		`{"USER_STORIES": [{"ID": 7, "Task": "A", "Acceptance-Criteria": "- a\n- b", "Complete": "true"}]}`:        "7|A|done|1|a;b|",
		"{/* c */ \"tasks\": [{\"id\": \"a\", \"title\": \"A\", \"status\": \"In Progress\",},],} // end":          "a|A|todo|1||",
		`{"prd": {"name": "P", "features": [{"id": "a", "goal": "A", "status": "completed"}]}}`:                    "a|A|done|1||",
		`{"backlog": [{"id": "a", "title": "A", "passes": false}]}`:                                                "a|A|todo|1||",
		`{"features": ["fast"], "requirements": [{"id": "a", "description": "A"}]}`:                                "a|A|todo|1||",
		`{"id": "US-7", "title": "A", "criteria": [{"text": "a", "checked": true}], "tasks": ["t"]}`:               "US-7|A|todo|1|a|",
		`{"stories": [{"id": "a", "title": "A", "tasks": [{"title": "sub"}]}]}`:                                    "a|A|todo|1||",
		`{"phases": [{"tasks": [{"title": "A"}]}, {"tasks": []}, {"tasks": [{"title": "B", "deps": "us-001"}]}]}`:  "US-001|A|todo|1|| US-002|B|todo|1||US-001",
		`{"phases": {"one": {"stories": [{"title": "A"}]}}}`:                                                       "US-001|A|todo|1||",
		`{"phases": [{"id": 1, "task_name": "A", "definition_of_done": "a"}]}`:                                     "1|A|todo|1|a|",
		`[{"title": "A", "priority": "Low"}, {"title": "B", "priority": "P0"}, {"title": "C"}]`:                    "US-001|A|todo|3|| US-002|B|todo|0|| US-003|C|todo|4||",
		`[{"title": "A", "passes": false, "status": "done"}, {"title": "B", "passes": false, "cancelled": true}]`:  "US-001|A|todo|1|| US-002|B|skipped|1||",
		`[{"id": "a", "title": "A", "blockedBy": "legal review"}, {"id": "b", "title": "B", "blockedBy": ["a"]}]`:  "a|A|blocked|1|| b|B|todo|1||a",
		`[{"id": "../a", "title": "A\u001b[0m\nB", "dependencies": ["react"]}, {"title": "", "completed": false}]`: "..-a|A B|todo|1|| US-002|Untitled story|blocked|1||",
	} {
		for _, data := range append(saved(text), []byte(text)) {
			if p, _, err := Parse(data); err != nil || outline(p) != want {
				t.Errorf("%q:\ngot  %s, %v\nwant %s", data, outline(p), err, want)
			}
		}
	}
}

func TestParseKeepsWhatTheAgentNeeds(t *testing.T) {
	p, _, err := Parse([]byte(`{"projectName": "P", "branchName": "b", "acceptanceCriteria": ["No warnings"], "tasks": [
		{"id": "a", "title": "A", "details": {"api": "v2"}, "steps": ["first"], "model": "opus", "dependsOn": [],
		 "acceptance": [{"text": "Commit: fix: a thing", "files": ["a.go"]}], "notes": "n"}]}`))
	want := PRD{Project: "P", BranchName: "b", Description: "acceptanceCriteria:\n- No warnings", Stories: []Story{{
		ID: "a", Title: "A", Description: "api: v2\n\nsteps:\n- first", Criteria: []string{"Commit: fix: a thing"}, Priority: 1,
		DependsOn: []string{}, Files: []string{"a.go"}, Status: Todo, Notes: "n", Model: "opus", CommitMessage: "fix: a thing",
	}}}
	if diff := cmp.Diff(want, p); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func manyStories(prefix string, n int) string {
	var stories []string
	for i := range n {
		stories = append(stories, fmt.Sprintf(`{"id": "%s-%d", "title": "A"}`, prefix, i))
	}
	return strings.Join(stories, ",")
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`"text"`:                              "a single value",
		`{"userStories": []}`:                 `line 1, column 17: "userStories" is empty`,
		`{"stories": ["one", "two"]}`:         `"stories" is not a list of stories`,
		`[{"name": "Oslo", "people": 7}]`:     "the array is not a list of stories",
		`{"name": "app", "version": "1"}`:     "no list of stories among the keys {name, version}",
		`[{"title": "A"}, 3]`:                 "column 18: entry 2 of the stories is not an object",
		`[{"title": "A"}, {"id": "b"}]`:       `story "b" has no title`,
		`[{"id": "a\nb", "title": "A"}]`:      "control character",
		`[{"id": "..", "title": "A"}]`:        "cannot be part of a file name",
		`[{"id": {}, "title": "A"}]`:          "an id must be a string or a number",
		`[{"title": "A", "dependsOn": "db"}]`: `depends on the unknown story "db"`,

		`[{"id": "T1", "title": "A", "deps": ["T9"]}]`:                                              `unknown story "T9"`,
		"[{\"id\": 1, \"title\": \"A\"},\n {\"id\": \"1\", \"title\": \"B\"}]":                      `line 2, column 2: duplicate id "1"`,
		`[{"id": "a", "title": "A", "deps": ["b"]}, {"id": "b", "title": "B", "deps": ["a"]}]`:      "circular dependency: a → b → a",
		`{"a": {"userStories": [{"title": "A"}]}, "b": {"userStories": [{"title": "B"}]}}`:          `both "a.userStories" and "b.userStories"`,
		`{"plan": {"milestones": [{"title": "Launch"}]}, "team": {}}`:                               "no list of stories",
		`[{"id": "` + strings.Repeat("x", 201) + `", "title": "A"}]`:                                "longer than 200 bytes",
		"[" + manyStories("US", MaxStories+1) + "]":                                                 "more than 1,000 stories",
		`[{"title": "` + strings.Repeat("x", MaxBytes) + `"}]`:                                      "5 MiB",
		`[{"title": "A", "x": ` + strings.Repeat("[", 63) + strings.Repeat("]", 63) + `}] // depth`: "more than 64 levels",
	} {
		_, _, err := Parse([]byte(text))
		wantRefusal(t, err, want)
	}
}

func TestAFullPRDStillTakesBugStories(t *testing.T) {
	p, warnings, err := Parse([]byte("[" + manyStories("US", MaxStories) + "," + manyStories("BUG", 3) + "]"))
	if err != nil || len(p.Stories) != MaxStories+3 || len(warnings) != maxMessages+1 {
		t.Errorf("got %d stories, %d warnings, %v", len(p.Stories), len(warnings), err)
	}
}

func TestParseWarns(t *testing.T) {
	for text, want := range map[string]string{
		`[{"id": "a", "title": "A"}]`:                                     `story "a" has no acceptance criteria`,
		`[{"title": "A", "steps": [` + strings.Repeat(`"a",`, 21) + `]}]`: "has 21 criteria",
		`[{"title": "A", "priority": "soon"}]`:                            `the priority "soon" is unknown`,
		`[{"title": "A", "status": "odd"}]`:                               `the status "odd" is unknown`,
		`[{"title": "A", "passes": "maybe"}]`:                             "neither true nor false",
		`[{"title": "A", "model": "--flag"}]`:                             "is not a model's name",
		`[{"title": "A", "dependencies": ["react"]}]`:                     "is not a story here",
		`{"verifyCommand": "make", "tasks": [{"title": "A"}]}`:            "quality_gates in ralph.json",
	} {
		if _, warnings, err := Parse([]byte(text)); err != nil || !strings.Contains(strings.Join(warnings, "\n"), want) {
			t.Errorf("%s: got %q, %v, want %q", text, warnings, err, want)
		}
	}
}

func TestMarshalRoundTrips(t *testing.T) {
	p := PRD{Project: "P <&>", BranchName: "ralph/p", Description: "d", Stories: []Story{
		{ID: "a", Title: "A", Criteria: []string{"one\ntwo"}, Priority: -1, DependsOn: []string{}, Status: Done, Files: []string{"*.go"}},
		{ID: "b", Title: "B", DependsOn: []string{"a"}, Status: Blocked, BlockedReason: "Which?", Model: "m", CommitMessage: "fix: b"},
		{ID: "c", Title: "C", Description: "d", Priority: 9, Status: Skipped, Notes: "n"},
		{ID: "d", Title: "D", Status: Todo},
	}}
	data := Marshal(p)
	if n, m := strings.Count(string(data), `"passes"`), strings.Count(string(data), `"status"`); n != 4 || m != 2 {
		t.Errorf("%d stories have passes and %d a status, want 4 and 2", n, m)
	}
	parsed, _, err := Parse(data)
	if diff := cmp.Diff(p, parsed); err != nil || diff != "" {
		t.Error("Parse:", err, diff)
	}
	for _, p := range []PRD{p, {}} {
		back, err := Unmarshal(Marshal(p))
		if diff := cmp.Diff(p, back); err != nil || diff != "" {
			t.Error("Unmarshal:", err, diff)
		}
	}
	if _, err := Unmarshal([]byte(`{"userStories": [{"status": "odd"}]}`)); err == nil {
		t.Error("an unknown status was read")
	}
}

func TestSchemaHasEveryKeyThatMarshalWrites(t *testing.T) {
	var schema struct {
		Defs struct {
			Story struct{ Properties map[string]json.RawMessage }
		} `json:"$defs"`
	}
	var written struct{ UserStories []map[string]json.RawMessage }
	full := Story{Type: Fix, Criteria: []string{}, DependsOn: []string{}, Files: []string{}, Status: Blocked, BlockedReason: "r", Model: "m", CommitMessage: "c"}
	if err := errors.Join(json.Unmarshal(Schema(), &schema), json.Unmarshal(Marshal(PRD{Stories: []Story{full}}), &written)); err != nil {
		t.Fatal(err)
	}
	for key := range written.UserStories[0] {
		if schema.Defs.Story.Properties[key] == nil {
			t.Errorf("the schema lacks %q", key)
		}
	}
}

func TestSlug(t *testing.T) {
	for text, want := range map[string]string{
		"  Crème Brûlée's Größe! ": "creme-brulees-grosse", "../../x.lock": "x-lock", "日本語": "",
		strings.Repeat("word ", 20): strings.Repeat("word-", 8) + "word", strings.Repeat("x", 99): strings.Repeat("x", 48),
	} {
		if got := Slug(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
