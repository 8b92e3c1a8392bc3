package textfile

import "testing"

func TestEditsFollowTheLayout(t *testing.T) {
	set := func(n Node) { n.Set("new", `["x"]`) }
	for _, tc := range []struct {
		name, text, want string
		edit             func(Node)
	}{
		{"one line", `{"a": 1}`, `{"a": 1, "new": ["x"]}`, set},
		{"minified", `{"a":1,"b":2}`, `{"a":1,"b":2,"new":["x"]}`, set},
		{"empty", `{}`, `{"new": ["x"]}`, set},
		{"tabs and CRLF", "{\r\n\t\"a\": 1\r\n}", "{\r\n\t\"a\": 1,\r\n\t\"new\": [\r\n\t\t\"x\"\r\n\t]\r\n}", set},
		{"a comment stays on its line", "{\n \"a\": 1 // why\n}", "{\n \"a\": 1, // why\n \"new\": [\n  \"x\"\n ]\n}", set},
		{"trailing comma", `{"a": 1,}`, `{"a": 1, "new": ["x"],}`, set},
		{"another spelling", `{"N_ew" : 1}`, `{"N_ew" : ["x"]}`, set},
		{"insert first", `[1, 2]`, `[0, 1, 2]`, func(n Node) { n.Insert(0, "0") }},
		{"append to an emptied array", "[\n]", "[\n  1\n]", func(n Node) { n.Append("1") }},
		{"delete first", `{"a": 1, "b": 2}`, `{"b": 2}`, func(n Node) { n.Delete("a") }},
		{"delete keeps comments", "{\n // one\n \"a\": 1, // two\n \"b\": 2\n}", "{\n // one\n \"a\": 1 // two\n}", func(n Node) { n.Delete("b") }},
		{"delete before a bracket", "{\"a\": 1, // two\n \"b\": 2}", "{\"a\": 1 // two\n }", func(n Node) { n.Delete("b") }},
	} {
		root, err := Tree(tc.text)
		if err != nil {
			t.Fatal(err)
		}
		if tc.edit(root); root.Source() != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, root.Source(), tc.want)
		}
	}
}

func FuzzEdits(f *testing.F) {
	f.Add("{\n  // c\n  \"a\": 1, /* d */\n  \"b\": [2] // e\n}")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := Tree(text)
		if err != nil || !root.IsObject() {
			return
		}
		root.Set("added", "true")
		root.Delete("a")
		again, err := Tree(root.Source())
		if err != nil || again.Get("added").Text() != "true" || again.Get("a").Exists() {
			t.Fatalf("%q became %q: %v", text, root.Source(), err)
		}
	})
}
