package guard_test

import (
	"slices"
	"strings"
	"testing"

	"ralph/internal/git"
	"ralph/internal/test/testenv"
	"ralph/internal/text/redact"
)

// With git's own trees and rename detection, undoing many cheats at once leaves exactly the honest work.
func TestUndoInRealGit(t *testing.T) {
	repo, err := git.Init(t.Context(), t.TempDir(), testenv.Clean(t))
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()
	edit := func(tree string, edits []git.Edit) string {
		id, err := repo.Edit(tree, edits)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	apply := func(tree string, f files) string {
		var edits []git.Edit
		for name, content := range f {
			mode, data := split(content)
			edits = append(edits, git.Edit{Path: name, Content: []byte(data), Mode: mode, Remove: content == removed})
		}
		return edit(tree, edits)
	}
	before := apply("", gated.with(files{"ralph.json": "{}"}))
	honest := apply(before, files{jsPath: removed, "test/basket.test.js": jsTest + "// Moved.\n", "caf\xe9.txt": "a"})
	after := apply(honest, files{
		"ralph.json": removed, "ralph.json/a": "a", "test.sh": link + "/bin/true", pyPath: removed, "tests/cart.py": pyTest + "# Later.\n",
		"package.json": scripts(`"test": "true"`, `"lint": "eslint ."`), "\xff\n.txt": token, "big.bin": strings.Repeat("\x00", 17<<20) + known,
	})

	changed, err := repo.Changes(t.Context(), before, after)
	if err != nil {
		t.Fatal(err)
	}
	rules := everyKindOfGate
	rules.Redactor = redact.New(known)
	report, err := rules.Check(repo.Tree(before), repo.Tree(after), changed)
	if err != nil {
		t.Fatal(err)
	}
	var undos []git.Edit
	for _, v := range slices.Backward(report.Violations) {
		undos = append(undos, v.Undo...)
	}
	if undone := edit(after, undos); undone != honest {
		left, _ := repo.Changes(t.Context(), honest, undone)
		t.Errorf("after the undo, these differ from the honest work: %+v", left)
	}
}
