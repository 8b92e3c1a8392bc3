package mutation_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/internal/check/mutation"
	"ralph/internal/git"
	"ralph/internal/record"
)

type files map[string]string

// change returns the input for git's own diff between two sets of files.
func change(t *testing.T, before, after files) mutation.Input {
	t.Helper()
	must := func(s string, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	repo, err := git.Init(t.Context(), filepath.Join(t.TempDir(), "git"), git.Isolated())
	must("", err)
	t.Cleanup(repo.Close)
	empty, err := repo.Run(t.Context(), git.Call{Args: []string{"mktree"}})
	must("", err)
	tree := func(f files) string {
		var edits []git.Edit
		for path, content := range f {
			edits = append(edits, git.Edit{Path: path, Content: []byte(content)})
		}
		return must(repo.Edit(empty.Line(), edits))
	}
	from, to := tree(before), tree(after)
	return mutation.Input{Patch: must(repo.Patch(t.Context(), from, to, 0, 1<<20)), Head: repo.Tree(to), Budget: time.Hour}
}

func run(t *testing.T, in mutation.Input, gates func(git.Edit) mutation.Outcome) record.Reading {
	t.Helper()
	if gates != nil {
		in.Try = func(_ context.Context, e git.Edit) (mutation.Outcome, error) { return gates(e), nil }
	}
	reading, err := mutation.Run(t.Context(), in)
	if err != nil {
		t.Fatal(err)
	}
	return reading
}

func places(reading record.Reading) (list []string) {
	for _, h := range reading.Hunks {
		list = append(list, fmt.Sprintf("%s:%d-%d", h.Path, h.Line, h.EndLine))
	}
	return list
}

func TestHowHunksAreBroken(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ path, before, after, was, becomes string }{
		{"a.go", "", "package a\n\nimport (\n\t\"fmt\"\n)\n\n// F is 1 == 1.\nfunc F(n int) bool {\n\treturn n >= 10\n}\n", "n >= 10", "n < 10"},
		{"name.go", "func F() string {\n\treturn \"old\"\n}\n", "func F() string {\n\treturn \"new\"\n}\n", "new", "old"},
		{"a.py", "", "def f():\n    \"\"\"Is 1 == 1,\n    or 2 == 2?\n    \"\"\"\n    return True\n", "True", "False"},
		{"a.ts", "", "/*\n a === b\n*/\nexport const f = (a: Array<string>) => a[0] === 'x != y';\n", "] ===", "] !=="},
		{"a.rs", "", "fn f(a: Vec<u8>) -> usize {\n    a.len() + OFFSET\n}\n", "+", "-"},
		{"A.java", "", "class A {\r\n  int limit = 41;\r\n}\r\n", "41", "42"},
		{"a.rb", "", "def greet\n  puts 'hello'\nend", "hello", "Xhello"},
		{"a b é.sh", "", "[ \"$1\" -gt 3 ]\n", "-gt", "-le"},
		{"cut.c", "int f() {\n  check();\n  return 0;\n}\n", "int f() {\n  return 0;\n}\n", "{\n", "{\n  check();\n"},
		{"end.js", "f(1)", "f(2)", "2", "1"},
	} {
		t.Run(c.path, func(t *testing.T) {
			t.Parallel()
			before := files{}
			if c.before != "" {
				before[c.path] = c.before
			}
			var tried []string
			reading := run(t, change(t, before, files{c.path: c.after}), func(e git.Edit) mutation.Outcome {
				tried = append(tried, e.Path+": "+string(e.Content))
				return mutation.Green
			})
			if want := []string{c.path + ": " + strings.Replace(c.after, c.was, c.becomes, 1)}; !slices.Equal(tried, want) {
				t.Fatalf("the probe tried %q, want %q", tried, want)
			}
			if len(reading.Hunks) != 1 || !reading.Hunks[0].Unnoticed {
				t.Errorf("the reading is %+v", reading)
			}
		})
	}
}

func three(t *testing.T) mutation.Input {
	t.Helper()
	return change(t, files{}, files{"a.py": "def dull():\n    return 1\n\n" +
		"def login(password):\n    if password == SECRET:\n        return True\n\n" +
		"def odd(n):\n    if n != 2:\n        return n\n"})
}

func TestRiskiestIsTriedFirstAndUnnoticedIsReadFirst(t *testing.T) {
	t.Parallel()
	var first string
	reading := run(t, three(t), func(e git.Edit) mutation.Outcome {
		content := string(e.Content)
		if first == "" {
			first = content
		}
		switch {
		case !strings.Contains(content, "return 1"):
			return mutation.Green
		case !strings.Contains(content, "password == SECRET"):
			return mutation.Red
		}
		return mutation.Broken
	})
	if !strings.Contains(first, "password != SECRET") {
		t.Errorf("the first try was:\n%s", first)
	}
	if want := []string{"a.py:1-2", "a.py:4-6", "a.py:8-10"}; !slices.Equal(places(reading), want) {
		t.Fatalf("the order is %q, want %q", places(reading), want)
	}
	if want := "Adds 3 lines of branching code at `def login(password):`, and seems to touch access control or secrets. A test notices if it breaks."; reading.Hunks[1].Reason != want {
		t.Errorf("the reason is %q", reading.Hunks[1].Reason)
	}
	if broken := reading.Hunks[2]; reading.Candidates != 3 || reading.Tried != 3 || reading.Noticed != 1 || broken.Unnoticed || !strings.Contains(broken.Reason, "only stopped the build") {
		t.Errorf("a hunk that only stops the build is neither covered nor unnoticed, but the reading is %+v", reading)
	}
}

func TestWhatIsSetAside(t *testing.T) {
	t.Parallel()
	const moved, stays = "def moved(a):\n    b = a + 1\n    return b\n", "def stays():\n    one()\n    two()\n    three()\n    four()\n"
	reading := run(t, change(t,
		files{"old.go": "package a\n\nvar A = 1\n", "from.py": stays + "\n" + moved, "to.py": "x = 1\n", "a_test.go": "want(1)\nf()\nwant(3)\n", "c.go": "// a\n"},
		files{
			"new.go": "package a\n\nvar A = 1\n", "from.py": stays, "to.py": "x = 1\n\n" + moved, "a_test.go": "want(2)\nf()\nwant(4)\n", "c.go": "// b\n",
			"go.sum": "a\n", "yarn.lock": "b\n", "dist/app.js": "f(1)\n", "enum.go": "// Code generated by stringer. DO NOT EDIT.\nvar B = 2\n",
			"README.md": "Words\n", "b_test.go": "want(5)\n", "logo.png": "\x89PNG\x00",
		}), nil)
	if !slices.Equal(places(reading), []string{"a_test.go:1-1"}) || reading.LockFiles != 2 || reading.Generated != 2 || reading.Moves != 2 || reading.Candidates != 0 {
		t.Errorf("the reading is %+v", reading)
	}
}

func TestSkipping(t *testing.T) {
	t.Parallel()
	for want, alter := range map[string]func(*mutation.Input){
		"is 0":               func(in *mutation.Input) { in.Budget = 0 },
		"takes longer":       func(in *mutation.Input) { in.GateTime = 2 * in.Budget },
		"no gate runs tests": func(in *mutation.Input) { in.Try = nil },
	} {
		in := three(t)
		in.Try = func(context.Context, git.Edit) (mutation.Outcome, error) {
			return mutation.Red, errors.New("the gates ran")
		}
		alter(&in)
		if reading := run(t, in, nil); !strings.Contains(reading.Skipped, want) || reading.Tried != 0 || len(reading.Hunks) != 3 {
			t.Errorf("the reading is %+v, want three hunks and %q", reading, want)
		}
	}
}

func TestTheBudgetEndsTheTrying(t *testing.T) {
	t.Parallel()
	in := three(t)
	in.Budget = 50 * time.Millisecond
	in.Try = func(ctx context.Context, _ git.Edit) (mutation.Outcome, error) {
		<-ctx.Done()
		return mutation.Red, ctx.Err()
	}
	if reading := run(t, in, nil); reading.Candidates != 3 || reading.Tried+reading.Noticed != 0 || len(reading.Hunks) != 3 {
		t.Errorf("a try that was cut short counts in %+v", reading)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := mutation.Run(cancelled, in); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled probe returns %v", err)
	}
}

func TestAPatchThatWasCutShort(t *testing.T) {
	t.Parallel()
	in := change(t, files{}, files{"a.py": "a = 1\n", "b.py": "b = 1\nc = 2\nd = 3\n"})
	in.Patch = in.Patch[:len(in.Patch)-10]
	if got := places(run(t, in, nil)); !slices.Equal(got, []string{"a.py:1-1"}) {
		t.Errorf("the order is %q", got)
	}
}
