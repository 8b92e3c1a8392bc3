package record

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/git"
	"ralph/internal/prd"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// version1 has a value for every key of format version 1. It never changes.
func version1() []byte { return must(os.ReadFile("testdata/v1/state.json")) }

func TestVersion1OpensWhole(t *testing.T) {
	var stored, rewritten map[string]any
	state := must(UnmarshalState(version1()))
	if err := json.Unmarshal(version1(), &stored); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(must(state.Marshal()), &rewritten); err != nil {
		t.Fatal(err)
	}
	stored["version"] = float64(Version)
	if diff := cmp.Diff(stored, rewritten); diff != "" {
		t.Errorf("reading and writing changed the state (-stored +rewritten):\n%s", diff)
	}
}

func TestANewerVersionIsRefused(t *testing.T) {
	if _, err := UnmarshalState([]byte(`{"version": 999, "stories": []}`)); err == nil || !strings.Contains(err.Error(), "upgrade Ralph") {
		t.Errorf("got %v", err)
	}
}

func sample() *Record {
	return &Record{
		PRD:      prd.PRD{Project: "Shop", Stories: []prd.Story{{ID: "US-001", Title: "One", Criteria: []string{"It works"}, Status: prd.Done}}},
		Progress: "# Log\n", State: must(UnmarshalState(version1())),
	}
}

func TestARecordComesBackFromGit(t *testing.T) {
	repo := must(git.Init(t.Context(), filepath.Join(t.TempDir(), "git"), git.Isolated()))
	defer repo.Close()
	rec := sample()
	rec.State.Version = Version
	rec.Attach("patches/US-001.patch", must(repo.WriteBlob([]byte("diff"))))
	if diff := cmp.Diff(rec, must(Read(repo, must(rec.Write(t.Context(), repo))))); diff != "" {
		t.Errorf("the record changed (-written +read):\n%s", diff)
	}
}

func TestChangingACloneLeavesTheOriginal(t *testing.T) {
	rec := sample()
	clone := rec.Clone()
	clone.PRD.Stories[0].Status = prd.Todo
	clone.State.Request.Handled = append(clone.State.Request.Handled, "more")
	clone.State.Loop.Rounds++
	clone.Attach("path", "object")
	for _, story := range clone.State.Stories {
		story.Attempts++
		story.Threads[0].Answered = false
	}
	if diff := cmp.Diff(sample(), rec); diff != "" {
		t.Errorf("the original changed:\n%s", diff)
	}
}
