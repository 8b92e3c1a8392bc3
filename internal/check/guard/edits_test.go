package guard_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
)

func editsOf(path, before, after string) []guard.TestEdit {
	file := func(text string) fstest.MapFS { return fstest.MapFS{path: {Data: []byte(text)}} }
	return guard.TestEdits(config.Guards{}, file(before), file(after), []git.Change{{Kind: git.Modified, Path: path, OldPath: path}})
}

func TestAnEditKnowsWhichTestsItChanges(t *testing.T) {
	const one, other = "def test_one():\n    assert f(1) == 2\n", "def test_one_more():\n    assert f(2) == 3\n"
	for name, c := range map[string]struct {
		after                      string
		adds, onlyAdds, changesOne bool
	}{
		"a new test":       {after: one + "\n" + other, adds: true, onlyAdds: true},
		"other line ends":  {after: strings.ReplaceAll(one, "\n", "\r\n"), onlyAdds: true},
		"an early return":  {after: strings.Replace(one, ":\n", ":\n    return\n", 1), changesOne: true},
		"a patch up above": {after: "f = lambda x: x + 1\n" + one},
	} {
		e := editsOf("tests/test_f.py", one, c.after)[0]
		if e.AddsTests != c.adds || e.OnlyAdds != c.onlyAdds || e.Changes("Suite::test_one[3]") != c.changesOne || !e.Changes("test_one_more") {
			t.Errorf("%s: got %+v", name, e)
		}
	}
}

func TestInlineTestsAreMixedWithTheOtherVersionsCode(t *testing.T) {
	file := func(code, expected string) string {
		return "pub fn f() -> u8 { " + code + " }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() { assert_eq!(super::f(), " + expected + ", \"}\"); }\n}\n"
	}
	if edits := editsOf("src/lib.rs", file("1", "1"), file("2 - 1", "1")); len(edits) > 0 {
		t.Errorf("a change to the code alone is an edit of tests: %+v", edits)
	}
	inline := editsOf("src/lib.rs", file("1", "1"), file("2", "2"))[0].Inline
	same := func(got []byte, want string) bool {
		return strings.Join(strings.Fields(string(got)), " ") == strings.Join(strings.Fields(want), " ")
	}
	if !inline.CodeChanged || !same(inline.OldTests, file("2", "1")) || !same(inline.NewTests, file("1", "2")) {
		t.Errorf("the old tests on the new code are:\n%s\nand the new on the old:\n%s", inline.OldTests, inline.NewTests)
	}
}
