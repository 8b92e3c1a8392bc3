package textfile

import (
	"slices"
	"strings"
	"testing"
)

func TestStripComments(t *testing.T) {
	for text, want := range map[string]string{
		"a <!-- b --> c":                        "a  c",
		"<!--\n```\nhidden\n```\n-->shown":      "shown",
		"a\n\n<!-- never closed\n\nb":           "a\n\n",
		"<!-->a<!--->b":                         "ab",
		"<details>\n```\n<!-- hidden -->\n```":  "<details>\n```\n\n```",
		"- a\n  ```\n<!-- hidden -->\n  ```":    "- a\n  ```\n\n  ```",
		"`a\nb` <!-- hidden --> `c`":            "`a\nb`  `c`",
		"a <!-- ` --> b <!-- hidden --> `":      "a  b  `",
		"a\r\n<!-- b\r\n-->\r\n```\r\n<!--\r\n": "a\r\n\r\n```\r\n<!--\r\n",
	} {
		if got := StripComments(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
	for _, visible := range []string{
		"```html\n<!-- a -->\n```", "~~~\n<!--\n~~~\n\na --> b", "use `<!-- a -->` here", "    <!-- indented -->",
		"> ```\n> <!-- a -->\n> ```", "an unclosed <!-- in a sentence", `\<!-- escaped -->`,
	} {
		if got := StripComments(visible); got != visible {
			t.Errorf("%q became %q", visible, got)
		}
	}
}

func TestDeepNestingStillHidesComments(t *testing.T) {
	text := strings.Repeat("> - ", 100_000) + "a <!-- hidden -->"
	if strings.Contains(StripComments(text), "hidden") {
		t.Error("the comment was kept")
	}
}

func TestLines(t *testing.T) {
	var roles []Role
	lines := Lines("Title\r\n=====\r\n#hashtag\n## C# ##\n````go\n# code\n```\n````\rA sentence.\n---")
	for _, l := range lines {
		roles = append(roles, l.Role)
	}
	want := []Role{Heading, Underline, Plain, Heading, FenceOpen, Code, Code, FenceClose, Plain, Plain}
	if !slices.Equal(roles, want) || lines[3].Title() != "C#" || lines[4].Language() != "go" {
		t.Errorf("got %+v", lines)
	}
}

func FuzzComments(f *testing.F) {
	f.Add("a `b` <!-- c -->\n\n- ```\n  <!-- d\n")
	f.Fuzz(func(t *testing.T, text string) {
		blank := BlankComments(text)
		if len(blank) != len(text) || strings.Count(blank, "\n") != strings.Count(text, "\n") {
			t.Fatalf("%q became %q", text, blank)
		}
	})
}
