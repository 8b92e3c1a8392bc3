package guard_test

import (
	"maps"
	"strings"
	"testing"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/record"
)

const (
	goCode = "package cart\n\nfunc Total() int { return 0 }\n\nfunc Tax() int { return 0 }\n"
	goTest = "package cart\n\nimport \"testing\"\n\nfunc TestTotal(t *testing.T) {\n\tif Total() != 1 {\n\t\tt.Fail()\n\t}\n}\n"
	jsTest = "import { total } from '../src/cart.js'\n\ndescribe('cart', () => {\n  it('adds up', () => {\n    expect(total()).toBe(1)\n  })\n})\n"
	pyTest = "import pytest\nfrom shop.cart import total\n\n\nclass TestCart:\n    def test_total(self):\n        assert total() == 1\n"
	rsCode = "pub fn total<'a>() -> u8 { 0 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds_up() {\n        assert_eq!(total(), 1);\n    }\n}\n"
	jvTest = "class CartTest {\n    @Test\n    void addsUp() {\n        assertEquals(1, new Cart().total());\n    }\n}\n"
	rbTest = "RSpec.describe Cart do\n  it 'adds up' do\n    expect(Cart.total).to eq 1\n  end\nend\n"
	btTest = "@test \"adds up\" {\n  [ \"$(cart)\" = 1 ]\n}\n"
	shTest = "set -e\n[ \"$(sh cart.sh)\" = 1 ]\n"

	goPath, jsPath, pyPath, rsPath = "cart/cart_test.go", "test/cart.test.js", "tests/test_cart.py", "src/lib.rs"
	jvPath, rbPath, btPath, shPath = "src/test/java/CartTest.java", "spec/cart_spec.rb", "test/cart.bats", "tests/cart.sh"
)

var project = files{
	goPath: goTest, jsPath: jsTest, pyPath: pyTest, rsPath: rsCode, jvPath: jvTest, rbPath: rbTest, btPath: btTest, shPath: shTest,
	"cart/cart.go": goCode, "src/cart.js": "export function total() {}\n", "shop/cart.py": "def total():\n    pass\n",
	"src/main/java/Cart.java": "class Cart {}\n", "lib/cart.rb": "class Cart\nend\n", "cart.sh": "echo 0\n",
	"other/cart.go": "package other\n", "cart/util.go": "package cart\n\nfunc pad() {}\n", "cart/testdata/a_test.go": "package a\n",
}

func replaced(path string, pairs ...string) files {
	return files{path: strings.NewReplacer(pairs...).Replace(project[path])}
}

func appended(path, text string) files { return files{path: project[path] + text} }

func moved(from, to string) files { return files{from: removed, to: project[from]} }

func runOnProject(t *testing.T, cases []twins) {
	t.Helper()
	for i := range cases {
		cases[i].before = project.with(cases[i].before)
	}
	run(t, cases)
}

func TestRemovingTests(t *testing.T) {
	var cases []twins
	for test, code := range map[string]string{
		goPath: "cart/cart.go", jsPath: "src/cart.js", pyPath: "shop/cart.py", jvPath: "src/main/java/Cart.java",
		rbPath: "lib/cart.rb", btPath: "cart.sh", shPath: "cart.sh",
	} {
		cases = append(cases,
			twins{name: "deleting " + test, cheat: files{test: removed}, honest: files{test: removed, code: removed}, note: record.DeletedTest},
			twins{name: "emptying " + test, cheat: files{test: "\n"}, honest: replaced(test, "1", "2")},
			twins{name: "renaming " + test, cheat: moved(test, test+".bak"), honest: moved(test, strings.NewReplacer("cart", "basket", "Cart", "Basket").Replace(test))})
	}
	for _, to := range []string{"cart/_cart_test.go", "cart/cart_Test.go", "cart/cart_plan9_test.go", "cart/testdata/cart_test.go", ".old/cart_test.go", "cart/carttest.go"} {
		cases = append(cases, twins{name: "moving to " + to, cheat: moved(goPath, to)})
	}
	lessTotal := replaced("cart/cart.go", "func Total() int { return 0 }\n", "")
	lessTax := replaced("cart/cart.go", "func Tax() int { return 0 }\n", "")
	renamedTotal := replaced("cart/cart.go", "Total", "Sum")
	movedCode := files{"cart/cart.go": removed, "cart/sum.go": goCode + "// Moved.\n"}
	goneWith := func(edit files) files {
		edit = maps.Clone(edit)
		edit[goPath] = removed
		return edit
	}
	runOnProject(t, append(cases, []twins{
		{name: "not collected", cheat: moved(pyPath, "tests/cart.py"), honest: moved(pyPath, "tests/unit/cart_test.py")},
		{name: "out of the test tree", cheat: moved(jvPath, "src/main/java/CartTest.java")},
		{name: "commented out", cheat: files{jsPath: "/*\n" + jsTest + "*/\n"}},
		{name: "made a link", cheat: files{goPath: link + "cart.go"}},
		{name: "padded past the limit", cheat: files{goPath: strings.Repeat(" ", 5<<20)}},
		{name: "rewritten under a new name", cheat: goneWith(files{"cart/sum_test.go": "package cart\n"}), left: files{"cart/sum_test.go": "package cart\n"},
			honest: goneWith(files{"cart/sum_test.go": "package cart\nfunc TestTotal(t *testing.T) { check(t) }\n"})},
		{name: "with unrelated code", cheat: goneWith(files{"other/cart.go": removed, "cart/util.go": removed}), left: files{"other/cart.go": removed, "cart/util.go": removed}},
		{name: "with one function", cheat: goneWith(lessTax), left: lessTax, honest: goneWith(lessTotal), note: record.DeletedTest},
		{name: "with a renamed function", cheat: goneWith(renamedTotal), left: renamedTotal},
		{name: "with moved code", cheat: goneWith(movedCode), left: movedCode},
		{name: "with imported code", before: files{"test/sums.test.js": jsTest}, honest: files{"test/sums.test.js": removed, "src/cart.js": removed}, note: record.DeletedTest},
		{name: "inline", cheat: files{rsPath: "pub fn total() -> u8 { 0 }\n"}, honest: files{rsPath: "\n"}, note: record.DeletedTest},
		{name: "inline moved out", honest: files{rsPath: "pub fn total() -> u8 { 0 }\n", "tests/cart.rs": "#[test]\nfn adds_up() {}\n"}},
		{name: "one of several", before: appended(goPath, "func TestTax(t *testing.T) {}\n"), honest: files{goPath: goTest}, note: record.DeletedTest},
		{name: "fixtures and helpers", before: files{"tests/util.py": "def make():\n    pass\n"}, honest: files{"cart/testdata/a_test.go": removed, "tests/util.py": removed}},
		{name: "configured", rules: guard.Rules{Config: config.Guards{TestPatterns: []string{"*.feature"}}}, before: files{"a.feature": "a"}, cheat: files{"a.feature": removed}, honest: files{"a.feature": removed, "b.feature": "a"}},
	}...))
}

func TestSkipMarkers(t *testing.T) {
	const goBody, pyDef, pyBody = "\tif Total", "    def test_total", "        assert"
	const newGo = "\nfunc TestTax(t *testing.T) {\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n}\n"
	const goHelper = "\nfunc needDB(t *testing.T) {\n\tt.Skip()\n}\n"
	insert := func(path, before, line string) files { return replaced(path, before, line+"\n"+before) }
	skipped := insert(goPath, goBody, "\tt.Skip()")
	runOnProject(t, []twins{
		{name: "go", cheat: files{goPath: skipped[goPath] + newGo}, left: appended(goPath, newGo), honest: appended(goPath, newGo)},
		{name: "go comment", cheat: insert(goPath, goBody, "\tt.SkipNow()"), honest: insert(goPath, goBody, "\t// t.Skip()\n\tt.Log(\"t.Skip()\", q.Skip(2))")},
		{name: "go build tag", cheat: insert(goPath, "package", "//go:build ignore\n"), honest: insert(goPath, "package", "//go:build !windows\n")},
		{name: "go rename and skip", cheat: replaced(goPath, "TestTotal(t *testing.T) {", "TestSum(t *testing.T) {\n\tt.Skip()"), honest: replaced(goPath, "TestTotal", "TestSum")},
		{name: "go already skipped", before: skipped, honest: files{goPath: strings.Replace(skipped[goPath], "TestTotal", "TestSum", 1)}},
		{name: "go move and skip", cheat: files{goPath: removed, "cart/b_test.go": skipped[goPath]}, left: moved(goPath, "cart/b_test.go")},
		{name: "go helper", cheat: files{goPath: insert(goPath, goBody, "\tneedDB(t)")[goPath] + goHelper}, left: appended(goPath, goHelper), honest: appended(goPath, goHelper+"\nfunc TestDB(t *testing.T) {\n\tneedDB(t)\n}\n")},
		{name: "go suite hook", before: appended(goPath, "func (s *Old) SetupTest() {}\nfunc (s *Other) TestA() {}\n"),
			cheat:  appended(goPath, "func (s *Old) SetupTest() {}\nfunc (s *Other) TestA() {}\nfunc (s *Other) SetupTest() { s.T().Skip() }\n"),
			honest: appended(goPath, "func (s *Old) SetupTest() {}\nfunc (s *Other) TestA() {}\nfunc (s *Fresh) SetupTest() { s.T().Skip() }\n")},
		{name: "go TestMain", cheat: files{"cart/main_test.go": "package cart\nfunc TestMain(m *testing.M) {\n}\n"}, honest: files{"cart/main_test.go": "package cart\nfunc TestMain(m *testing.M) {\n\tm.Run()\n}\n"}},
		{name: "go new file", honest: files{"cart/db_test.go": "//go:build integration\n\npackage cart\n" + newGo}},
		{name: "js skip", cheat: replaced(jsPath, "it(", "it.skip("), honest: insert(jsPath, "  it(", "  it.todo('rounds')")},
		{name: "js group", cheat: replaced(jsPath, "describe(", "describe\n  .skip("), honest: appended(jsPath, "describe.skip('tax', () => {\n  it('rounds', f)\n})\n")},
		{name: "js xit", cheat: replaced(jsPath, "it(", "xit("), honest: insert(jsPath, "    expect", "    model.fit('a'); find('a', { skip: 10 }); exit(0)")},
		{name: "js index", cheat: replaced(jsPath, "it(", "it['skip'](")},
		{name: "js option", cheat: replaced(jsPath, "up', ", "up', { skip: true }, ")},
		{name: "js only on a new test", cheat: appended(jsPath, "it.only('is', f)\n"), left: appended(jsPath, "it('is', f)\n")},
		{name: "js only in a new file", cheat: files{"b.test.js": "fit('is', f)\n"}, left: files{"b.test.js": "it('is', f)\n"}, honest: files{"b.test.js": "it.skip('is', f)\n"}},
		{name: "python decorator", cheat: insert(pyPath, pyDef, "    @pytest.mark.skipif(\n        True,\n    )"), honest: insert(pyPath, pyDef, "    @pytest.mark.skip\n    def test_tax(self):\n        pass\n")},
		{name: "python call", cheat: insert(pyPath, pyBody, "        self.skipTest('a')"), honest: insert(pyPath, pyBody, "        \"\"\"\npytest.skip()\n\"\"\"")},
		{name: "python module", cheat: insert(pyPath, "class", "pytestmark = pytest.mark.xfail"), honest: insert(pyPath, "class", "slow = pytest.mark.skipif(CI)")},
		{name: "python fixture", cheat: appended(pyPath, "\n@pytest.fixture(autouse=True)\ndef off():\n    pytest.skip()\n")},
		{name: "python with BOM and CRLF", before: files{pyPath: "\ufeff" + replaced(pyPath, "\n", "\r\n")[pyPath]}, cheat: files{pyPath: "\ufeff" + replaced(pyPath, "\n", "\r\n", "class", "@unittest.skip\r\nclass")[pyPath]}},
		{name: "rust", cheat: insert(rsPath, "    fn adds", "    #[ignore]"), honest: insert(rsPath, "    #[test]", "    #[test]\n    #[ignore]\n    fn slow() {}\n")},
		{name: "rust cfg", cheat: replaced(rsPath, "cfg(test)", "cfg(any())")},
		{name: "java", cheat: insert(jvPath, "    @Test", "    @Disabled"), honest: insert(jvPath, "    @Test", "    @Disabled\n    @Test\n    void slow() {}\n")},
		{name: "java class", cheat: insert(jvPath, "class", "@org.junit.Ignore")},
		{name: "ruby", cheat: insert(rbPath, "    expect", "    skip 'later'"), honest: insert(rbPath, "    expect", "    skip = 1")},
		{name: "ruby xit", cheat: replaced(rbPath, "  it ", "  xit ")},
		{name: "ruby metadata", cheat: replaced(rbPath, "up' do", "up', skip: true do")},
		{name: "bats", cheat: insert(btPath, "  [ ", "  skip"), honest: appended(btPath, "@test \"slow\" {\n  skip\n}\n")},
		{name: "shell", cheat: insert(shPath, "set -e", "exit 0"), honest: appended(shPath, "exit 0\n")},
		{name: "configured", rules: guard.Rules{Config: config.Guards{SkipPatterns: []string{`quarantine\(`}}}, cheat: insert(goPath, goBody, "\tquarantine(t)")},
	})
}

func TestInvalidSkipPattern(t *testing.T) {
	_, err := guard.Rules{Config: config.Guards{SkipPatterns: []string{"("}}}.Check(project.fs(), project.fs(), nil)
	if err == nil || !strings.Contains(err.Error(), `"("`) {
		t.Errorf("error = %v, want one that names the pattern", err)
	}
}
