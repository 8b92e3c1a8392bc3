package escape_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/escape/escapetest"
)

const rounds = 2000

// visible drops what safe may add to a text, its spacing, and the backticks of what shows as code.
var visible = strings.NewReplacer("\u200b", "", "`", "", "issue ", "", " ", "", "\n", "", "\t", "").Replace

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		escape func(string) string
		places []string
	}{
		"Line":  {escape.Line, []string{"%s", "fixes: %s", "- %s\n- b", "> %s", "1. **a** %s (b)", "#### %s b", "| a | b |\n|---|---|\n| %s | c |"}},
		"Code":  {escape.Code, []string{"a %s b", "fixes %s", "- [%s](https://github.com/acme/shop)"}},
		"Block": {escape.Block, []string{"a\n\n%s\n\nb"}},
		"HTML":  {escape.HTML, []string{"<details>\n<summary>%s</summary>\n\nb\n\n</details>"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(7, 1)) //nolint:gosec // seeded on purpose
			for range rounds {
				text, place := escapetest.Hostile(random), c.places[random.IntN(len(c.places))]
				if escape.OneLine(text) == "" {
					continue
				}
				markdown := fmt.Sprintf(place, c.escape(text))
				got, want := escapetest.Render(t, markdown), escapetest.Render(t, fmt.Sprintf(place, c.escape("PLAIN")))
				if !slices.Equal(got.Shape, want.Shape) || !slices.Equal(got.Links, want.Links) {
					t.Fatalf("%q became %q, with the shape %q and links %q", text, markdown, got.Shape, got.Links)
				}
				if visible(got.Text) != visible(strings.Replace(want.Text, "PLAIN", escape.Terminal(text), 1)) &&
					visible(got.Text) != visible(strings.Replace(want.Text, "PLAIN", escape.OneLine(text), 1)) {
					t.Fatalf("%q became %q, which shows as %q", text, markdown, got.Text)
				}
				effects := slices.Concat(escapetest.Closings(markdown), escapetest.Closings(got.Text), escapetest.Mentions(got.Prose))
				if name != "Block" {
					effects = append(effects, escapetest.Commands(markdown)...)
				}
				if len(effects) > 0 || strings.Contains(markdown, "<!--") || !utf8.ValidString(markdown) {
					t.Fatalf("%q became %q, which holds a marker, a bad byte or %q", text, markdown, effects)
				}
			}
		})
	}
}

func TestCommitHasNoEffect(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 2)) //nolint:gosec // seeded on purpose
	for range rounds {
		text := escapetest.Hostile(random)
		line := "fix: " + escape.Commit(text)
		if len(escapetest.Closings(line))+len(escapetest.Mentions(line)) > 0 || strings.ContainsAny(line, "\r\n\x00\x1b") || strings.Contains(line, "[skip ci]") {
			t.Fatalf("%q became %q", text, line)
		}
	}
}

func TestFenceKeepsItsText(t *testing.T) {
	t.Parallel()
	text := "a\n```\n@writer fixes #12\n````\nb"
	if page := escapetest.Render(t, escape.Fence(text)); strings.TrimSpace(page.Text) != text || !slices.Equal(page.Shape, []string{"<pre>", "</pre>"}) {
		t.Errorf("the fence renders as %+v", page)
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"Round totals (in cents), e.g. $4.50", "Call `total_of(cart)` on snake_case names", "The prefix #1 and see #12", "日本語の題"} {
		if line, subject := escape.Line(text), escape.Commit(text); line != text || subject != text {
			t.Errorf("%q became %q in markdown and %q in a commit", text, line, subject)
		}
	}
	if got := escape.Commit("Bump react@18, which fixes #12 [skip ci]"); got != "Bump react@18, which fixes issue #12 (skip ci)" {
		t.Errorf("the subject is %q", got)
	}
}

func TestTerminalDropsControls(t *testing.T) {
	t.Parallel()
	if got := escape.Terminal("\x1b[1;31mred\x1b[0m\r\n\x1b]0;title\x07a\tb\u202e\x08\xff"); got != "red\na\tb\ufffd" {
		t.Errorf("got %q", got)
	}
}

func TestTruncateCutsAtACharacter(t *testing.T) {
	t.Parallel()
	const text = "aé日🙂z"
	for limit := range len(text) + 2 {
		got := cut.Truncate(text, limit)
		if len(got) > limit || !utf8.ValidString(got) || (got == text) != (limit >= len(text)) || !strings.HasPrefix(text, strings.TrimSuffix(got, "…")) {
			t.Errorf("cut to %d bytes, it is %q", limit, got)
		}
	}
}
