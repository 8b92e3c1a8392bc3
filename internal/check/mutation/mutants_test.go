package mutation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ralph/internal/check/mutation"
	"ralph/internal/check/results"
)

// brokenLines returns each mutant's altered line.
func brokenLines(in mutation.Input) (list []string) {
	for _, m := range mutation.Mutants(in) {
		list = append(list, strings.TrimSpace(strings.Split(string(m.Edit.Content), "\n")[m.Line-1]))
	}
	return list
}

func goFunc(results, body string) string {
	return "package a\n\nfunc F(a, b int) " + results + " {\n" + body + "\n}\n"
}

func TestHowNewCodeIsBroken(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		path, text string
		want       []string
	}{
		{"every.go", goFunc("bool", "return a*b+1 >= 10"), []string{"return a*b+1 < 10", "return a+b+1 >= 10", "return a*b-1 >= 10", "return a*b+0 >= 10", "return a*b+1 >= 0"}},
		{"error.go", goFunc("(int, error)", "n, err := g(make([]int, 0, 8))\nif err != nil {\nreturn 0, err\n}\nif bad(n) {\nreturn -1, errors.New(\"bad\")\n}\nreturn n, nil"),
			[]string{"if !(bad(n)) {", "if true { return *new(int), *new(error) }; return n, nil"}},
		{"effect.go", goFunc("", "mu.Lock()\ndefer mu.Unlock()\nif a > 9 {\nlog.Printf(\"big\", a+1)\n}\nsave(a,\nb)"), []string{"if false { save(a,"}},
		{"nothing.go", goFunc("error", "if err := g(); err != nil {\nreturn err\n}\nreturn nil"), []string{"if true { return *new(error) }; if err := g(); err != nil {"}},
		{"types.go", "package a\n\nimport \"io\"\n\n// T is 1 == 1.\ntype T struct {\n\tA [4]io.Reader `json:\"a\"`\n}\n", nil},
		{"halves.js", "function f(c, n) {\n  if (c != null && is(c, 'a') && n) go();\n}\n", []string{
			"if (c == null && is(c, 'a') && n) go();", "if (c != null && (true || is(c, 'a')) && n) go();", "if (c != null && is(c, 'a') && (true || n)) go();"}},
		{"halves.py", "def f(a, b=1):\n    \"\"\"Is 1 == 1,\n    or 2?\n    \"\"\"\n    return a or g(b)\n", []string{"return a or (False and g(b))", "return (False and a) or g(b)"}},
		{"message.py", "def f(c):\n    if c != \"A\":\n        raise ValueError(\"bad\")\n    return g(c)\n", []string{`if c == "A":`, `if c != "X":`, "return None"}},
		{"arrow.ts", "interface A {\n  n: 1 | 2;\n}\ntype B = 'b';\nexport const f = (a: Array<string>): string => a.join();\n",
			[]string{"export const f = (a: Array<string>): string => void (a.join()) as never;"}},
		{"pattern.js", "const ok = /a + 'b/.test(s) === true;\n", []string{"const ok = /a + 'b/.test(s) !== true;", "const ok = /a + 'b/.test(s) === false;"}},
		{"a.rs", "fn f<T: A + B>(a: Vec<T>) -> usize {\n    a.len()\n}\n\n#[cfg(test)]\nmod tests {\n    fn g() { assert!(1 + 1 == 2); h(3); }\n}\n",
			[]string{"if true { return Default::default(); } a.len()"}},
		{"A.java", "class A {\r\n  int limit = 41;\r\n\r\n  public String name() {\r\n    return name;\r\n  }\r\n}\r\n", []string{"int limit = 42;", "if (true) return null; return name;"}},
		{"object.ts", "function f(a: A): { n: number } | undefined {\n  const b = g(a);\n  return b;\n}\n", []string{"if (Date.now()) return undefined as never; return b;"}},
		{"benches/a.rs", "const N: u32 = 5;\n", nil},
		{"a.rb", "def greet\n  puts 'hello'\nend", []string{"puts 'X'"}},
		{"a b é.sh", "[ \"$1\" -gt 3 ] 2>&1\ncase $1 in 1[0-9]) exit 2 ;; esac\necho done here\n", []string{`[ "$1" -le 3 ] 2>&1`, `[ "$1" -gt 0 ] 2>&1`, "true || echo done here"}},
	} {
		t.Run(c.path, func(t *testing.T) {
			t.Parallel()
			if got := brokenLines(change(t, files{}, files{c.path: c.text})); !slices.Equal(got, c.want) {
				t.Errorf("the mutants are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func TestWhatKeepsItsBehaviourIsNotBroken(t *testing.T) {
	t.Parallel()
	in := change(t,
		files{"renamed.py": "def old(a=1):\n    return a + 1\n", "indented.py": "x = a + 1\n", "removed.py": "f(1)\ng(2)\n"},
		files{"renamed.py": "def new(a=1):\n    return a + 1\n", "indented.py": "try:\n    x = a + 1  # why\nfinally:\n    pass\n", "removed.py": "f(1)\n",
			"tidied.py": "a = 1\nb = 2\nc = 3\n"})
	in.Refactored = func(path string, line int) bool { return path == "tidied.py" && line == 1 }
	in.Coverage = results.Coverage{"tidied.py": {Run: []int{1, 3}, NotRun: []int{2}}}
	if got := brokenLines(in); !slices.Equal(got, []string{"c = 4"}) {
		t.Errorf("the mutants are %q", got)
	}
}

func TestMutantsAreSpreadAndBounded(t *testing.T) {
	t.Parallel()
	mutants := mutation.Mutants(change(t, files{}, files{"a.py": strings.Repeat("a = b + 1\n", 500), "b.py": "c = 1\n"}))
	if len(mutants) != 64 || mutants[1].Edit.Path != "b.py" {
		t.Errorf("there are %d mutants, and the second is in %s", len(mutants), mutants[1].Edit.Path)
	}
}

func TestUnrun(t *testing.T) {
	t.Parallel()
	in := change(t, files{}, files{"a.go": goFunc("error", `if err := g(); err != nil {
return fmt.Errorf("getting: %w",
err)
}
if a > b {
one()
// why
two()
}
if err != nil {
undo()
return err
}
if a < b {
log.Print(a)
}
if a == b {
tidied()
}
return nil`), "unmeasured.go": goFunc("", "one()")})
	in.Coverage = results.Coverage{"a.go": {Run: []int{4, 8, 13, 17, 20, 23}, NotRun: []int{5, 6, 7, 9, 10, 11, 12, 14, 15, 16, 18, 19, 21, 22}}}
	in.Refactored = func(_ string, line int) bool { return line == 21 }
	var got []string
	for _, h := range mutation.Unrun(in) {
		got = append(got, fmt.Sprintf("%s:%d-%d %s", h.Path, h.Line, h.EndLine, h.Reason))
	}
	if want := []string{"a.go:9-11 No test runs `one()`.", "a.go:14-15 No test runs `undo()`."}; !slices.Equal(got, want) {
		t.Errorf("the unrun lines are %q, want %q", got, want)
	}
}
