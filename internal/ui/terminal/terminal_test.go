package terminal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
)

const hostile = "two\nlines \x1b]0;title\a\x1b[2J 幅の広い文字"

func run(stories int) *record.Record {
	rec := &record.Record{State: record.State{Branch: record.Branch{Name: "ralph/pantry"}, Spend: record.Spend{USD: 1.5, Sessions: 2}}}
	for i := range stories {
		rec.PRD.Stories = append(rec.PRD.Stories, prd.Story{ID: fmt.Sprintf("US-%03d", i+1), Title: hostile, Status: prd.Todo})
	}
	return rec
}

func TestTheBoardFitsAndShowsTheStoryUnderWay(t *testing.T) {
	now := time.Now()
	b := board{began: now.Add(-3723 * time.Second)}
	b.apply(event.Event{Kind: event.Saved, Record: run(500)})
	b.apply(event.Event{Kind: event.StepStarted, Story: "US-400", Step: event.Review, Attempt: 2, Time: now.Add(-65 * time.Second)})
	for i := range 100 {
		b.apply(event.Event{Kind: event.Activity, Story: "US-400", Text: fmt.Sprint(i, hostile)})
	}
	for _, size := range [][2]int{{200, 60}, {80, 24}, {30, 10}, {5, 3}} {
		lines := strings.Split(b.render(size[0], size[1], now), "\n")
		if len(lines) >= size[1] {
			t.Errorf("%v: %d lines", size, len(lines))
		}
		for _, line := range lines {
			if ansi.StringWidth(line) >= size[0] || strings.Contains(line, "\x1b]") || strings.Contains(line, "\x1b[2J") {
				t.Errorf("%v: the line %q does not fit, or holds an agent's escape", size, line)
			}
		}
	}
	shown := ansi.Strip(b.render(80, 24, now))
	for _, want := range []string{"0 of 500 passed · $1.50 · 1:02:03", "US-001", "review, attempt 2 1:05", "US-400: 99two lines", " more"} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in:\n%s", want, shown)
		}
	}
}

func TestPlainLinesShowActivityOnlyWhenVerbose(t *testing.T) {
	for verbose, want := range map[bool]int{false: 1, true: 2} {
		var out strings.Builder
		v := New(&out, verbose)
		v.Event(event.Event{Kind: event.Saved, Record: run(1)})
		v.Event(event.Event{Kind: event.Activity, Text: hostile})
		v.Event(event.Event{Kind: event.StoryBlocked, Story: "US-001", Text: hostile})
		v.Close()
		if strings.Count(out.String(), "\n") != want || strings.Contains(out.String(), "\x1b") {
			t.Errorf("verbose %v: got %q, want %d plain lines", verbose, out.String(), want)
		}
	}
}

func TestSummaryQuotesWhatAPersonWillPaste(t *testing.T) {
	rec := run(1)
	rec.PRD.Stories[0].Status = prd.Blocked
	rec.Edit("US-001").Block = &record.Block{Reason: "No.", Output: hostile, Allow: []string{"ok/file.yml", "a $(b) c"}}
	var out strings.Builder
	Summary{Record: rec}.Print(&out)
	if want := "ralph run --allow ok/file.yml --allow 'a $(b) c'\n"; !strings.Contains(out.String(), want) || strings.Contains(out.String(), "\x1b") {
		t.Errorf("got %q, want plain text with %q", out.String(), want)
	}
}
