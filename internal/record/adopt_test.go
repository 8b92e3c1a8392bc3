package record

import (
	"fmt"
	"slices"
	"testing"

	"ralph/internal/prd"
)

func TestAdoptMergesByID(t *testing.T) {
	rec := runOf(prd.Story{ID: "passed"}, prd.Story{ID: "dropped"}, prd.Story{ID: "kept"})
	rec.Pass("passed")
	rec.Pass("kept")
	bug := rec.AddBug(prd.Story{Files: []string{"ralph.json"}}, Story{Origin: FromFeedback})
	rec.Adopt(prd.PRD{Stories: []prd.Story{
		{ID: "passed", Status: prd.Todo}, {ID: "new", Status: prd.Todo, Files: []string{"test.sh"}},
	}}, RecordWins)
	var got []string
	for _, s := range rec.PRD.Stories {
		got = append(got, fmt.Sprint(s.ID, " ", s.Status, " ", rec.Story(s.ID).Allowed))
	}
	if want := []string{"passed done []", "new todo [test.sh]", "kept done []", bug + " todo []"}; !slices.Equal(got, want) {
		t.Errorf("the stories are %q, want %q", got, want)
	}
}

func TestAdoptFollowsAPersonsEditsToTheSource(t *testing.T) {
	rec := &Record{PRD: prd.PRD{Stories: []prd.Story{
		{ID: "waits", Status: prd.Todo}, {ID: "BUG-001", Status: prd.Todo}, {ID: "blocked", Status: prd.Blocked},
		{ID: "added", Status: prd.Todo, Files: []string{"ralph.json"}},
	}}}
	rec.Edit("waits").Waiting = "BUG-001"
	rec.Edit("BUG-001").Parent = "waits"
	*rec.Edit("blocked") = Story{Block: &Block{}, Failures: 3}
	rec.Adopt(prd.PRD{Stories: []prd.Story{
		{ID: "waits", Status: prd.Todo}, {ID: "blocked", Status: prd.Todo, Files: []string{"Makefile"}}, rec.PRD.Stories[3],
	}}, SourceWins)
	if rec.Story("waits").Waiting != "" || rec.State.Stories["BUG-001"] != nil {
		t.Error("a story still waits for a BUG story that was deleted")
	}
	if s := rec.Story("blocked"); s.Block != nil || s.Failures != 0 || !slices.Equal(s.Allowed, []string{"Makefile"}) {
		t.Errorf("the reopened story is %+v", s)
	}
	if allowed := rec.Story("added").Allowed; len(allowed) > 0 {
		t.Errorf("a story that no one vouched for may change %q", allowed)
	}
}

func TestOnlyAVouchedTypeSetsTheCommitType(t *testing.T) {
	rec := runOf(prd.Story{ID: "edited"})
	rec.Adopt(prd.PRD{Stories: []prd.Story{{ID: "edited", Type: prd.Docs}, {ID: "guessed", Title: "Document the flags"}}}, RecordWins)
	rec.Admit(rec.PRD, []prd.Story{{ID: "drafted", Type: prd.Chore}}, nil)
	for id, want := range map[string]string{"edited": "docs", "guessed": "feat", "drafted": "feat"} {
		if got := rec.Kind(id).CommitType; got != want {
			t.Errorf("%s is committed as %s, want %s", id, got, want)
		}
	}
}
