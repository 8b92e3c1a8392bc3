package report_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/text/escape"
	"ralph/internal/text/escape/escapetest"
	"ralph/internal/ui/report"
)

func hostile(seed uint64) func() string {
	random := rand.New(rand.NewPCG(7, seed)) //nolint:gosec // seeded on purpose
	return func() string {
		for {
			if text := escapetest.Hostile(random); escape.OneLine(text) != "" {
				return text
			}
		}
	}
}

func TestHostileTextAddsNothing(t *testing.T) {
	t.Parallel()
	harmless := bodies(sample(1, plain), plain)
	for seed := range uint64(40) {
		word := hostile(seed)
		for name, body := range bodies(sample(1, word), word) {
			got, want := escapetest.Render(t, body), escapetest.Render(t, harmless[name])
			if !slices.Equal(got.Shape, want.Shape) || strings.Count(body, "<!--") != strings.Count(harmless[name], "<!--") {
				t.Fatalf("seed %d: the %s has the shape\n%q, want\n%q:\n%s", seed, name, got.Shape, want.Shape, body)
			}
			strange := func(link string) bool {
				return !strings.HasPrefix(link, links.Repo+"/") || strings.Contains(link, "/../")
			}
			if len(got.Links) > len(want.Links) || slices.ContainsFunc(got.Links, strange) {
				t.Fatalf("seed %d: the %s links to %q", seed, name, got.Links)
			}
			own := escapetest.Closings(want.Text)
			if !slices.Equal(escapetest.Closings(body), own) || !slices.Equal(escapetest.Closings(got.Prose), own) {
				t.Fatalf("seed %d: the %s closes %q:\n%s", seed, name, escapetest.Closings(body+got.Prose), body)
			}
			if mentions := escapetest.Mentions(got.Prose); len(mentions) > 0 {
				t.Fatalf("seed %d: the %s mentions %q", seed, name, mentions)
			}
			if len(escapetest.Commands(body)) > len(escapetest.Commands(got.Blocks)) {
				t.Fatalf("seed %d: the %s gives a command:\n%s", seed, name, body)
			}
		}
	}
}

func TestHostileCommitMessages(t *testing.T) {
	t.Parallel()
	word := hostile(0)
	for i := range 1500 {
		story := prd.Story{ID: word(), Title: word()}
		if i%4 == 0 {
			story.CommitMessage = word()
		}
		cfg := config.Git{CommitTemplate: []string{"", "{type}: {title}", "{type}: {id} {title}"}[i%3]}
		message := report.CommitMessage(cfg, report.Commit{Type: "fix", Story: story, Issue: 1})
		if len(escapetest.Closings(message))+len(escapetest.Mentions(message)) > 0 || strings.Count(message, "\n") != 3 || strings.Contains(message, "[skip ci]") {
			t.Fatalf("%+v has the message %q", story, message)
		}
	}
}

func TestEveryBodyFitsTheLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		sets int
		text string
	}{{100, "some words"}, {8, strings.Repeat("&<*@", 9000)}, {8, strings.Repeat("`", 36000)}, {8, strings.Repeat("日\n", 9000)}, {1, strings.Repeat("log\n", 1<<16)}} {
		word := func() string { return c.text }
		for name, body := range bodies(sample(c.sets, word), word) {
			if len(body) > report.Limit || !utf8.ValidString(body) || strings.Count(body, "<details>") != strings.Count(body, "</details>") {
				t.Errorf("with %d sets of %q the %s takes %d bytes, or is cut badly", c.sets, cut(c.text, 8), name, len(body))
			}
		}
	}
}

func TestTheLeastImportantPartGoesFirst(t *testing.T) {
	t.Parallel()
	r := sample(3, plain)
	// From the first to go to the last.
	parts := []string{"<summary><b>MAYBE-2", "<summary><b>US-0", "## Stories", "## Read in this order", "is untested", "Check by hand", "**blocked**", "Closes #1"}
	left := len(parts)
	for size := 45000; size < 66000; size += 449 {
		own := strings.Repeat("x", size)
		body := report.Description(r, links, own)
		if !strings.HasPrefix(body, own) || len(body) > report.Limit && body != own {
			t.Fatalf("with %d bytes of a person's text, it is lost or the body takes %d", size, len(body))
		}
		first := slices.IndexFunc(parts, func(part string) bool { return strings.Contains(body, part) })
		if first < 0 {
			first = len(parts)
		}
		wanted := parts[first:]
		if size == 45000 && first > 0 || slices.ContainsFunc(wanted, func(part string) bool { return !strings.Contains(body, part) }) {
			t.Fatalf("with %d bytes of a person's text, one of %q is missing:\n%s", size, wanted, body[size:])
		}
		left = len(wanted)
	}
	if left != 0 {
		t.Errorf("%d parts are left where there is no room", left)
	}
}

// Counting memory, as opposed to time, gives the same answer on a busy machine. It cannot run beside other tests.
func TestWorkGrowsWithTheStories(t *testing.T) {
	allocated := func(sets int) uint64 {
		r := sample(sets, plain)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		bodies(r, plain)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(100), allocated(400); large > 6*small {
		t.Errorf("four times the stories allocate %d bytes, up from %d", large, small)
	}
}

func BenchmarkDescription(b *testing.B) {
	for name, sets := range map[string]int{"1000 stories": 250, "10000 stories": 2500} {
		r := sample(sets, plain)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				report.Description(r, links, "")
			}
		})
	}
}
