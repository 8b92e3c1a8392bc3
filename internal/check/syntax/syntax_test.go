package syntax_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ralph/internal/check/syntax"
)

func TestBlank(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, text, want string }{
		{"a.go", "a(`\\`, \"b\\\"\") // c", "a(` `, \"   \")     "},
		{"a.js", "f(/'[/]/, a / b / c, 'd')", "f(/    /, a / b / c, ' ')"},
		{"a.py", "a = '''b\n#c''' # d", "a = ''' \n  '''    "},
		{"a.rs", `f::<'a>('{', r#"b"c"#)`, `f::<'a>(' ', r#"   "#)`},
		{"a.sh", "echo $# it's", "echo $# it's"},
	} {
		if got := syntax.Of(c.name).Blank(c.text); got != c.want {
			t.Errorf("%s is blanked as %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFunctions(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, text string
		want       []string
	}{
		{"a.go", "package a\nfunc (T) F() (a, b int, _ interface{}) { one }\nvar g = func() { two }", []string{"F [int int interface{}] one", "g [] two"}},
		{"a.py", "class A:\n    def f(\n        self,\n    ) -> int:\n        one\n\n    x = 1\ndef g(): two\n", []string{"f [] one", "g [] two"}},
		{"a.ts", "export function f<T>(a: T): { n: T } { one }\nconst g = async (a) =>\n  two;\nclass A {\n  private h(): void { three }\n}\nif (a) { b }",
			[]string{"f [] one", "g [] two", "h [] three"}},
		{"a.rs", "trait T { \n fn a(&self);\n}\npub(crate) fn f<T: A>(a: T) -> [u8; 2] where T: B { one }", []string{"f [[u8; 2]] one"}},
		{"A.java", "class A {\n  public static <T> List<T> f(T a) throws E { one }\n  abstract int g();\n}", []string{"f [List<T>] one"}},
		{"a.sh", "f() {\n  one\n}\n", []string{"f [] one"}},
	} {
		f := syntax.Parse(c.name, c.text)
		var got []string
		for _, fn := range f.Functions {
			got = append(got, fmt.Sprintf("%s %v %s", fn.Name, fn.Results, strings.TrimSpace(f.TextIn(fn.Body))))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s has %q, want %q", c.name, got, c.want)
		}
	}
}
