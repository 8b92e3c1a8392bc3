package source

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

const tracker = `{"id":"t-1","title":"First","status":"open","priority":2,"issue_type":"task","description":"Text\n\n## Acceptance Criteria\n- [ ] a\n- [ ] b"}
{"id":"t-2","title":"Epic","status":"open","priority":2,"issue_type":"epic","dependencies":[{"issue_id":"t-2","depends_on_id":"t-1","type":"blocks"}]}
{"id":"t-3","title":"Child","status":"open","priority":0,"issue_type":"task","acceptance_criteria":"c","dependencies":[{"issue_id":"t-3","depends_on_id":"t-2","type":"parent-child"}]}
{"id":"t-4","title":"By hand","status":"open","priority":2,"issue_type":"task","labels":["manual-testing"]}
{"id":"t-5","title":"After that","status":"open","priority":2,"issue_type":"task","dependencies":[{"issue_id":"t-5","depends_on_id":"t-4","type":"blocks"}]}
{"id":"t-6","title":"Later","status":"open","priority":2,"issue_type":"task","defer_until":"2999-01-01T00:00:00Z"}
`

func TestBeadsBecomeStories(t *testing.T) {
	all, err := parseExport([]byte(tracker))
	if err != nil {
		t.Fatal(err)
	}
	p, _, err := newGraph(all, time.Now()).stories()
	for _, want := range []string{"t-1|todo|2|", "t-3|todo|0|t-1", "t-4|skipped|2|", "t-5|skipped|2|t-4", "t-6|skipped|2|"} {
		if got := outline(p); err != nil || len(p.Stories) != 5 || !strings.Contains(got, want) {
			t.Errorf("got %s, %v; want %s among five stories", got, err, want)
		}
	}
}

func FuzzBeads(f *testing.F) {
	f.Add(tracker)
	f.Add(`{"id":"a","title":"A","issue_type":"epic","dependencies":[{"depends_on_id":"a","type":"parent-child"}]} null`)
	f.Fuzz(func(t *testing.T, export string) {
		all, err := parseExport([]byte(export))
		if err != nil {
			return
		}
		p, _, err := newGraph(all, time.Now()).stories()
		if err != nil {
			wantRefusal(t, err, beadsDir)
		} else if len(p.Stories) > len(all) {
			t.Fatalf("%d beads became %d stories", len(all), len(p.Stories))
		}
	})
}

func TestBeadsIsOnlyTheFallback(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree(".beads/config.yaml", "")); err != nil {
		t.Fatal(err)
	}
	if _, err := FindLocal(t.Context(), dir, nil); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "bd is not installed") {
		t.Errorf("got %v", err)
	}
	if err := os.CopyFS(dir, tree("docs/tickets/.gitkeep", "")); err != nil {
		t.Fatal(err)
	}
	if s, err := FindLocal(t.Context(), dir, nil); err != nil || s.Path() != "docs/tickets" {
		t.Errorf("got %v, %v", s, err)
	}
}
