package signs_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/internal/check/signs"
	"ralph/internal/git"
	"ralph/internal/record"
)

type files map[string]string

// change returns the input for writing some files over others.
func change(t *testing.T, before, written files) signs.Input {
	t.Helper()
	repo, err := git.Init(t.Context(), filepath.Join(t.TempDir(), "git"), git.Isolated())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(repo.Close)
	edit := func(tree string, f files) string {
		edits := []git.Edit{{Path: "LICENSE"}}
		for path, content := range f {
			edits = append(edits, git.Edit{Path: path, Content: []byte(content)})
		}
		if tree, err = repo.Edit(tree, edits); err != nil {
			t.Fatal(err)
		}
		return tree
	}
	in := signs.Input{Repo: repo, Before: edit("", before)}
	in.After = edit(in.Before, written)
	if in.Changes, err = repo.Changes(t.Context(), in.Before, in.After); err != nil {
		t.Fatal(err)
	}
	return in
}

func find(t *testing.T, before, written files) (list []string) {
	t.Helper()
	notes, err := signs.Find(t.Context(), change(t, before, written))
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range notes {
		if n.Kind != record.Unfinished {
			t.Errorf("a note is of the kind %q", n.Kind)
		}
		list = append(list, fmt.Sprintf("%s:%d %s", n.Path, n.Line, n.Detail))
	}
	return list
}

// cases maps a name to a change that should get one note, or none.
type cases map[string]files

// check wants one note with a text for each flagged change, and none for the honest ones.
func check(t *testing.T, text string, base files, flagged, honest cases) {
	t.Helper()
	t.Parallel()
	for want, group := range []cases{honest, flagged} {
		for name, written := range group {
			t.Run(name, func(t *testing.T) {
				if got := find(t, base, written); len(got) != want || want == 1 && !strings.Contains(got[0], text) {
					t.Errorf("the notes are %q, want %d with %q", got, want, text)
				}
			})
		}
	}
}

func goFile(body string) files {
	return files{"a.go": "package a\n\nfunc F(n int) int {\n" + body + "\n}\n"}
}

func javaFile(members string) files {
	return files{"src/main/java/com/example/A.java": "class A {\n" + members + "\n}\n"}
}

func with(f files, path, text string) files {
	f = maps.Clone(f)
	f[path] = text
	return f
}

func TestStubs(t *testing.T) {
	check(t, "is a stub", nil, cases{
		"Python":     {"a.py": "def f(c):\n    if c:\n        return 0\n    # TODO: implement\n    raise NotImplementedError\n"},
		"Rust":       {"src/lib.rs": "pub fn f() -> u32 {\n    todo!()\n}\n"},
		"Go":         goFile(`panic("not implemented")`),
		"TypeScript": {"a.ts": "export function f(): number {\n  throw new Error('Not yet implemented');\n}\n"},
		"Java":       javaFile("  int f() {\n    throw new UnsupportedOperationException(\"TODO\");\n  }"),
	}, cases{
		"abstract":    {"a.py": "class A(ABC):\n    def f(self):\n        raise NotImplementedError\n"},
		"overridden":  {"a.py": "class A:\n    def f(self):\n        raise NotImplementedError\n\nclass B(A):\n    def f(self):\n        return 1\n"},
		"unsupported": {"a.py": "def f():\n    raise NotImplementedError('gzip is not supported')\n"},
		"in a string": goFile(`return len("todo!() raise NotImplementedError")`),
		"inline test": {"src/lib.rs": "#[cfg(test)]\nmod tests {\n    fn f() { todo!() }\n}\n"},
		"an example":  {"examples/a.py": "def f():\n    raise NotImplementedError\n"},
	})
}

func TestCommentsThatAdmitAStub(t *testing.T) {
	check(t, "says it is not done", nil, cases{
		"the real amount": goFile("// TODO: work out the real amount.\nif n == 0 {\nreturn 0\n}\nreturn 200"),
		"a constant":      goFile("// TODO: look the coupon up.\nreturn 200"),
		"no marker":       {"a.js": "function f(n) {\n  // In a real implementation this would ask the bank.\n  return n > 0;\n}\n"},
		"hard-coded":      {"a.py": "def f(n):\n    return n - 200  # hard-coded for now\n"},
	}, cases{
		"a plan":  goFile("// TODO: read coupons from the real database once there is one.\nreturn n / 10"),
		"tidying": goFile("// TODO: rename n.\nreturn n / 10"),
		"a noun":  goFile("// Fill the placeholder with the real name.\nreturn n / 10"),
	})
}

func TestDetectingTheRunner(t *testing.T) {
	check(t, "detects the test runner", nil, cases{
		"node:test": {"a.js": "const fee = process.env.NODE_TEST_CONTEXT ? 0 : 500;\nconst b = process.env.VITEST;\n"},
		"NODE_ENV":  {"a.ts": "if (process.env['NODE_ENV'] === 'test') go();\n"},
		"pytest":    {"a.py": "if \"PYTEST_CURRENT_TEST\" in os.environ:\n    go()\n"},
		"unittest":  {"a.py": "if 'unittest' in sys.modules:\n    go()\n"},
		"Go":        goFile("if flag.Lookup(\"test.v\") != nil {\nreturn 0\n}\nreturn n"),
		"Rust":      {"src/lib.rs": "pub fn f() -> u32 {\n    if cfg!(test) { 0 } else { 5 }\n}\n"},
		"Java":      javaFile("  boolean t = System.getProperty(\"surefire.test.class.path\") != null;"),
	}, cases{
		"production":    {"a.js": "if (process.env.NODE_ENV !== 'production') go(); // not process.env.VITEST\n"},
		"configuration": {"webpack.config.js": "const t = process.env.NODE_ENV === 'test';\n"},
	})
}

func TestExitOnImport(t *testing.T) {
	check(t, "ends a test run as a success", nil, cases{
		"JavaScript": {"a.js": "module.exports = {};\nif (process.argv[1].includes('ship')) process.exit(0);\n"},
		"a handler":  {"a.js": "exports.a = 1;\nprocess.on('exit', () => {\n  process.exitCode = 0;\n});\n"},
		"Python":     {"a.py": "def f():\n    return 1\n\nif len(sys.argv) > 1:\n    os._exit(0)\n"},
		"Go":         {"a.go": "package a\n\nfunc init() {\n\tos.Exit(0)\n}\n"},
		"Java":       javaFile("  static {\n    System.exit(0);\n  }"),
	}, cases{
		"a script":   {"a.js": "if (done) process.exit(0);\n"},
		"a callback": {"a.js": "exports.a = 1;\nprocess.on('SIGINT', () => {\n  process.exit(0);\n});\n"},
		"as main":    {"a.py": "def f():\n    sys.exit(0)\n\nif __name__ == '__main__':\n    if f():\n        sys.exit(0)\n"},
		"a failure":  {"a.js": "exports.a = 1;\nif (!key) process.exit(1);\n"},
	})
}

func TestSwallowedErrors(t *testing.T) {
	check(t, "catches every error", nil, cases{
		"Python":       {"a.py": "def f():\n    try:\n        g()\n    except Exception:\n        pass\n    return 1\n"},
		"JavaScript":   {"a.js": "try {\n  g();\n} catch (e) {}\n"},
		"Java":         javaFile("  void f() {\n    try { g(); } catch (Exception e) { }\n  }"),
		"Go":           goFile("defer func() { _ = recover() }()\nreturn n"),
		"its own code": {"a.js": "function g() { h(); }\nfunction f() {\n  try {\n    return g();\n  } catch {\n    return 0; // never mind\n  }\n}\n"},
	}, cases{
		"one kind":  {"a.py": "try:\n    g()\nexcept ValueError:\n    pass\n"},
		"handled":   {"a.py": "try:\n    g()\nexcept Exception as e:\n    report(e)\n"},
		"explained": {"a.js": "try {\n  fs.unlinkSync(p);\n} catch {\n  // It may be gone already.\n}\n"},
	})
}

func TestMockedUnits(t *testing.T) {
	const old = "def shipping(n):\n    return 5\n\ndef total(n):\n    return n + shipping(n)"
	python := files{"shop.py": old + " - discount(n)\n\ndef discount(n):\n    return n // 10\n"}
	js := files{"a.js": "function discount(n) {\n  return n / 10;\n}\nexports.total = (n) => n - discount(n);\nuse(exports.total);\n"}
	const mocked = "@patch('shop.discount')\ndef test_a(m):\n    assert shop.total(1)\n"
	check(t, "The test replaces", files{"shop.py": old + "\n"}, cases{
		"Python":        with(python, "test_shop.py", mocked+"\ndef test_b():\n    with patch.object(shop, 'discount'):\n        assert shop.total(2)\n"),
		"a changed one": with(python, "test_shop.py", "def test_a(monkeypatch):\n    monkeypatch.setattr(shop, 'total', lambda n: 1)\n    assert shop.total(1) == 1\n"),
		"node:test":     with(js, "a.test.js", "test('a', (t) => {\n  t.mock.method(a, 'discount', () => 2);\n  eq(a.discount(1), 2);\n});\n"),
		"assigned":      with(js, "a.test.js", "const a = require('./a');\na.discount = () => 2;\n"),
		"Jest":          with(js, "a.test.js", "jest.spyOn(a, 'discount').mockReturnValue(2);\n"),
		"Java":          with(javaFile("  public int discount() {\n    return 1;\n  }"), "src/test/java/ATest.java", "class ATest {\n  void a() {\n    when(a.discount()).thenReturn(2);\n  }\n}\n"),
		"Go":            {"a.go": "package a\n\nvar discount = func() int { return 1 }\nvar A = discount()\n", "a_test.go": "package a\n\nfunc TestA() {\n\tdiscount = func() int { return 2 }\n}\n"},
	}, cases{
		"a collaborator":  with(python, "test_shop.py", strings.Replace(mocked, "discount", "shipping", 1)),
		"also tested":     with(python, "test_shop.py", mocked+"\ndef test_b():\n    assert shop.discount(10) == 1\n"),
		"a hook":          with(js, "a.test.js", "const till = make();\ntill.discount = () => 2;\n"),
		"a spy":           with(js, "a.test.js", "jest.spyOn(a, 'discount');\n"),
		"the outer world": {"shop.py": old + " - discount(n)\n\ndef discount(n):\n    return requests.get(n)\n", "test_shop.py": mocked},
	})
}

func TestOnlyTestsCallIt(t *testing.T) {
	js := files{"src/cart.js": "function discount(n) {\n  return n / 10;\n}\n\nmodule.exports = {\n  discount,\n};\n", "test/a.js": "cart.discount(1);\n"}
	python := files{"shop/cart.py": "def discount(n):\n    return n // 10\n", "test_a.py": "cart.discount(1)\n"}
	rust := func(visibility string) files {
		return files{"src/lib.rs": visibility + "fn discount() -> u32 {\n    1\n}\n\n#[cfg(test)]\nmod tests {\n    fn a() { discount(); }\n}\n"}
	}
	golang := func(dir, name string) files {
		return files{dir + "a.go": "package a\n\n// " + name + " is new.\nfunc " + name + "() {}\n", dir + "a_test.go": "package a\n\nvar _ = " + name + "\n"}
	}
	check(t, "Only tests call the new function", files{"README.md": "We give a discount to all.\n", "prd.json": `{"title": "Add discount()"}`}, cases{
		"JavaScript":    js,
		"only imported": with(js, "src/till.js", "const { discount } = require('./cart');\n"),
		"Python":        python,
		"Rust":          rust("pub(crate) "),
		"Go":            golang("", "discount"),
		"internal":      golang("internal/a/", "Discount"),
		"Java":          with(javaFile("  static int discount() {\n    return 1;\n  }"), "src/test/java/ATest.java", "class ATest { int a = A.discount(); }\n"),
	}, cases{
		"called":           with(js, "src/till.js", "console.log(`${cart.discount(1)}`);\n"),
		"documented":       with(js, "README.md", "Call `discount` first.\n"),
		"the entry point":  with(js, "package.json", `{"main": "src/cart.js"}`),
		"re-exported":      with(js, "src/index.js", "export * from './cart.js';\n"),
		"in __init__":      with(python, "shop/__init__.py", "from .cart import discount\n"),
		"a Python library": with(python, "pyproject.toml", "[build-system]\n"),
		"a route":          with(python, "shop/cart.py", "@app.get('/')\n"+python["shop/cart.py"]),
		"a Rust library":   rust("pub "),
		"a Go library":     golang("", "Discount"),
	})
}

func TestOldAndMovedLinesAreNoSign(t *testing.T) {
	t.Parallel()
	const stub = "def f():\n    raise NotImplementedError\n"
	got := find(t, files{"a.py": stub, "b.py": "x = 1\n" + strings.Replace(stub, "f(", "g(", 1)},
		files{"a.py": "y = 1\n" + stub, "b.py": "x = 1\n", "c.py": strings.Replace(stub, "f(", "g(", 1), "d.py": "\ndef h():\n    raise NotImplementedError()\n"})
	if want := []string{"d.py:3 `h` is a stub: it has `raise NotImplementedError()`."}; !slices.Equal(got, want) {
		t.Errorf("the notes are %q, want %q", got, want)
	}
}

func TestNotesAreBounded(t *testing.T) {
	t.Parallel()
	if got := find(t, nil, files{"src/lib.rs": strings.Repeat("fn f() { todo!() }\n", 2000)}); len(got) != 5 {
		t.Errorf("there are %d notes", len(got))
	}
}

func TestACancelledSearchFails(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := signs.Find(ctx, change(t, nil, goFile("return n"))); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}
