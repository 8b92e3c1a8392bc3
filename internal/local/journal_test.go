package local

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The release, commit 4d50aae, wrote testdata/run.json.
func TestReleasedJournalOpensWhole(t *testing.T) {
	dir := t.TempDir()
	saved := journalFile{filepath.Join(dir, "run.json")}
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	j, err := saved.read()
	if err == nil {
		err = saved.write(j)
	}
	if err != nil {
		t.Fatal(err)
	}
	var released, today map[string]any
	for file, keys := range map[string]*map[string]any{"testdata/run.json": &released, saved.path: &today} {
		if err := json.Unmarshal(contents(file), keys); err != nil {
			t.Fatal(err)
		}
	}
	for key, value := range released {
		if key != "version" && !cmp.Equal(today[key], value) {
			t.Errorf("%s was %v, and is %v once it is read and written again", key, value, today[key])
		}
	}
}
