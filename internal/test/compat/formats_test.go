package compat

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/server/settings"
	"ralph/internal/server/spend"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// leaves calls visit with each value in a JSON document that holds no other, and the keys and indexes that lead to it.
func leaves(t *testing.T, document []byte, visit func(path []any, value any)) {
	t.Helper()
	var root any
	if err := json.Unmarshal(document, &root); err != nil {
		t.Fatalf("%v in:\n%s", err, document)
	}
	var walk func(path []any, value any)
	walk = func(path []any, value any) {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		for key, child := range object {
			walk(append(path, key), child)
		}
		for i, child := range list {
			walk(append(path, i), child)
		}
		if len(object)+len(list) == 0 {
			visit(path, value)
		}
	}
	walk(nil, root)
}

// checkKept fails for each value of the released document, but for its version, that today's has lost or changed.
func checkKept(t *testing.T, name string, released, today []byte) {
	t.Helper()
	kept := map[string]any{}
	leaves(t, today, func(path []any, value any) { kept[fmt.Sprintf("%v", path)] = value })
	leaves(t, released, func(path []any, value any) {
		if key := fmt.Sprintf("%v", path); key != "[version]" && !cmp.Equal(kept[key], value) {
			t.Errorf("%s: %s was %v, and is %v once it is read and written again", name, key, value, kept[key])
		}
	})
}

// files returns the content of every file, by path.
func files(t *testing.T, tree fs.FS) map[string][]byte {
	t.Helper()
	content := map[string][]byte{}
	err := fs.WalkDir(tree, ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			content[path], err = fs.ReadFile(tree, path)
		}
		return err
	})
	if err != nil || len(content) == 0 {
		t.Fatalf("read %d files: %v", len(content), err)
	}
	return content
}

// record-full has every field set. record-local is what `ralph run` left after one story.
func TestRecordsOpenWhole(t *testing.T) {
	for _, dir := range []string{"record-full", "record-local"} {
		t.Run(dir, func(t *testing.T) {
			repo := must(git.Init(t.Context(), t.TempDir(), git.Isolated()))(t)
			defer repo.Close()
			released := files(t, os.DirFS(filepath.Join("testdata", dir)))
			var edits []git.Edit
			for path, content := range released {
				edits = append(edits, git.Edit{Path: path, Content: content})
			}
			rec := must(record.Read(repo, must(repo.Edit("", edits))(t)))(t)
			today := files(t, repo.Tree(must(rec.Clone().Write(t.Context(), repo))(t)))
			for path, content := range released {
				if filepath.Ext(path) == ".json" {
					checkKept(t, path, content, today[path])
				} else if diff := cmp.Diff(string(content), string(today[path])); diff != "" {
					t.Errorf("%s has changed:\n%s", path, diff)
				}
			}
		})
	}
}

func TestSavedCredentialsOpenWhole(t *testing.T) {
	home := t.TempDir()
	released := must(os.ReadFile("testdata/app.json"))(t)
	writeFile(t, filepath.Join(home, ".config/ralph/app.json"), released)
	loaded := must(settings.Load([]string{"HOME=" + home}))(t)
	again := t.TempDir()
	if err := loaded.Save(again); err != nil {
		t.Fatal(err)
	}
	checkKept(t, "app.json", released, must(os.ReadFile(settings.CredentialsPath(again)))(t))
}

func TestSpendOpensFromEitherStore(t *testing.T) {
	// The ledger forgets old days, so the fixture's day is moved to today.
	toToday := strings.NewReplacer("2026-12-29", time.Now().UTC().Format(time.DateOnly))
	for _, store := range []string{"disk", "redis"} {
		t.Run(store, func(t *testing.T) {
			dir, commands := t.TempDir(), ""
			if store == "redis" {
				commands = toToday.Replace(string(must(os.ReadFile("testdata/spend.redis"))(t)))
			} else {
				for path, content := range files(t, os.DirFS("testdata/ledger")) {
					writeFile(t, filepath.Join(dir, toToday.Replace(path)), content)
				}
			}
			_, client := startRedis(t, commands)
			// Two days, since midnight may have passed.
			days := must(must(spend.Open(dir, client))(t).Days(t.Context(), 2))(t)
			if usd := days[0].USD + days[1].USD; usd != 12.345678 {
				t.Errorf("the spend is $%v, want $12.345678", usd)
			}
		})
	}
}

func writeFile(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}
