package mutation

import (
	"testing"

	"ralph/internal/record"
)

func FuzzEveryMutantAltersItsFile(f *testing.F) {
	for _, seed := range []string{
		"package a\nfunc f(a int) (int, error) {\n\tif err != nil {\n\t\treturn 0, err\n\t}\n\tif a > 1 && g(\"b\") {\n\t\th(a)\n\t}\n\treturn a, nil\n}\n",
		"def f(a):\n    '''b'''\n    if a or (b and c):\n        log.info(a)\n    return g(a)\n",
		"const f = (a) => g(a);\nfunction h(a) {\n  if (a) b.c = /d/;\n  return `e`;\n}\nint i() {\n  j();\n}\nfn k() -> u8 { r#\"l\"# }\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.go", "a.py", "a.ts", "a.rs", "A.java", "a.rb", "a.sh", "a.c"} {
			s := readSource(name, text)
			h := &hunk{Hunk: record.Hunk{Path: name, Line: 1, EndLine: s.Lines()}, source: s}
			for n := 1; n <= s.Lines(); n++ {
				h.acting = append(h.acting, n)
			}
			for _, b := range h.breakages() {
				if m := h.mutant(b); string(m.Edit.Content) == text {
					t.Errorf("%s is the same with %s", name, m.How)
				}
			}
		}
	})
}
