package source

import (
	"strings"
	"testing"
	"testing/fstest"

	"ralph/internal/prd"
)

func golemsTree() fstest.MapFS {
	return tree(
		"prd-json/index.json", `{"storyOrder": ["A", "B", "C", "D"], "pending": ["D", "A"], "blocked": ["B", "C"], "completed": ["OLD"],
 "nextStory": "D", "stats": {"pending": 2}}`,
		"prd-json/stories/A.json", `{"id": "A", "title": "A", "passes": false, "dependencies": ["OLD"], "criteria": [{"text": "Commit: feat: A it", "checked": false}]}`,
		"prd-json/stories/B.json", `{"id": "B", "title": "B", "blockedBy": "A", "passes": false}`,
		"prd-json/stories/C.json", `{"id": "C", "title": "C", "passes": false, "blockedBy": "Needs a key"}`,
		"prd-json/stories/D.json", `{"id": "D", "title": "D", "passes": false, "blockedBy": null, "acceptanceCriteria": ["d"]}`,
		"prd-json/stories/E.json", `{"id": "E", "title": "Not in the index"}`,
	)
}

func wantFile(t *testing.T, root fstest.MapFS, name, want string) {
	t.Helper()
	if got := string(root[name].Data); got != want {
		t.Errorf("%s is\n%s\nwant\n%s", name, got, want)
	}
}

func TestGolemsRead(t *testing.T) {
	root := golemsTree()
	p := read(t, open(t, root, "prd-json"), root)
	if got := outline(p); got != "A|todo|2| B|todo|3|A C|blocked|3| D|todo|1| E|skipped|3|" {
		t.Errorf("got %s", got)
	}
	if p.Story("A").CommitMessage != "feat: A it" || p.Story("C").BlockedReason != "Needs a key" {
		t.Errorf("got %+v", p)
	}
}

func TestGolemsCompletionReleasesTheDependant(t *testing.T) {
	root := golemsTree()
	write(t, open(t, root, "prd-json"), root, prd.Story{ID: "A", Status: prd.Done}, prd.Story{ID: "D", Status: prd.Blocked, BlockedReason: "Which one?"})
	wantFile(t, root, "prd-json/index.json", `{"storyOrder": ["A", "B", "C", "D"], "pending": ["B"], "blocked": ["C", "D"], "completed": ["OLD", "A"],
 "nextStory": "B", "stats": {"pending": 1}}`)
	wantFile(t, root, "prd-json/stories/A.json",
		`{"id": "A", "title": "A", "passes": true, "dependencies": ["OLD"], "criteria": [{"text": "Commit: feat: A it", "checked": true}]}`)
	wantFile(t, root, "prd-json/stories/B.json", `{"id": "B", "title": "B", "passes": false}`)
	if got := string(root["prd-json/stories/D.json"].Data); !strings.Contains(got, `"blockedBy": "Which one?"`) {
		t.Errorf("D is %s", got)
	}
}

func TestGolemsUpdateIsMergedThenDeleted(t *testing.T) {
	root := golemsTree()
	root["prd-json/update.json"] = &fstest.MapFile{Data: []byte(`{
		"newStories": [{"id": "BUG-004", "title": "New", "extra": 1}, {"id": "A", "title": "Again"}],
		"updateStories": [{"id": "A", "title": "Renamed"}],
		"moveToPending": ["C"], "moveToBlocked": [["A", "Ask first"]], "removeStories": ["D"], "pending": ["E"]}`)}
	s := open(t, root, "prd-json")
	const want = "A|blocked|4| B|todo|4|A C|todo|1| BUG-004|todo|2| E|todo|3|"
	p := read(t, s, root)
	if outline(p) != want || p.Story("A").Title != "Renamed" || p.Story("A").BlockedReason != "Ask first" {
		t.Fatalf("got %s: %+v", outline(p), p.Story("A"))
	}
	write(t, s, root)
	if root["prd-json/update.json"] != nil || root["prd-json/stories/D.json"] != nil {
		t.Error("the update, or the story that it removes, is still there")
	}
	wantFile(t, root, "prd-json/stories/BUG-004.json", "{\n  \"id\": \"BUG-004\",\n  \"title\": \"New\",\n  \"extra\": 1\n}\n")
	if got := outline(read(t, s, root)); got != want {
		t.Errorf("after the merge: %s", got)
	}
}

func TestGolemsRefusals(t *testing.T) {
	for want, file := range map[string][2]string{
		`the story "X" has no file`:         {"index.json", `{"pending": ["X"]}`},
		"must be an array of ids":           {"index.json", `{"pending": "A"}`},
		`there is no "storyOrder"`:          {"index.json", `{}`},
		"stories/A.json: line 1, column 7":  {"stories/A.json", `{"id" 1}`},
		"more than 200 keys":                {"stories/A.json", "{" + strings.Repeat(`"k": 1,`, maxKeys+1) + "}"},
		"must be one JSON object":           {"stories/A.json", `[]`},
		"cannot be part of a file name":     {"update.json", `{"newStories": [{"id": "../../x", "title": "X"}]}`},
		`column 20: there is no story "X"`:  {"update.json", `{"moveToPending": ["X"]}`},
		`must be an object with an "id"`:    {"update.json", `{"newStories": [{"title": "X"}]}`},
		`"removeStories" must be an array;`: {"update.json", `{"removeStories": "A"}`},
	} {
		root := golemsTree()
		root["prd-json/"+file[0]] = &fstest.MapFile{Data: []byte(file[1])}
		wantRefusal(t, openAndRead(root, "prd-json"), want)
	}
}

func FuzzGolems(f *testing.F) {
	f.Add(`{"storyOrder": ["A"], "pending": ["A"], "blocked": []}`, `{"title": "A", "blockedBy": "B"}`,
		`{"newStories": [{"id": "N", "title": "N"}], "moveToBlocked": [["A", "why"]], "removeStories": ["B"]}`)
	f.Fuzz(func(t *testing.T, index, story, update string) {
		root := tree("prd-json/index.json", index, "prd-json/stories/A.json", story, "prd-json/stories/B.json", `{"title": "B"}`,
			"prd-json/update.json", update)
		s := open(t, root, "prd-json")
		before, _, err := s.Read(root)
		if err != nil {
			wantRefusal(t, err, "prd-json")
			return
		}
		write(t, s, root)
		if after := read(t, s, root); outline(after) != outline(before) {
			t.Fatalf("the merge turned %s into %s", outline(before), outline(after))
		}
	})
}
