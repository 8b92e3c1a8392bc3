package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/record/event"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/ui/report"
)

const (
	maxActivity = 5
	maxRows     = 14
)

var (
	bold   = ansi.Style{}.Bold()
	faint  = ansi.Style{}.Faint()
	green  = ansi.Style{}.ForegroundColor(ansi.Green)
	red    = ansi.Style{}.ForegroundColor(ansi.Red)
	yellow = ansi.Style{}.ForegroundColor(ansi.Yellow)
	cyan   = ansi.Style{}.ForegroundColor(ansi.Cyan)

	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
)

// board is where a run stands, as its events have told it.
type board struct {
	began time.Time
	rec   *record.Record
	// steps holds the step under way for each story, and under "" that of the whole run.
	steps    map[string]event.Event
	activity []string
}

func (b *board) apply(e event.Event) {
	if b.steps == nil {
		b.steps = map[string]event.Event{}
	}
	switch e.Kind {
	case event.Saved:
		b.rec = e.Record
	case event.StepStarted:
		delete(b.steps, "")
		b.steps[e.Story] = e
	case event.Activity:
		b.activity = append(b.activity[max(0, len(b.activity)+1-maxActivity):], escape.OneLine(cut.Truncate(e.String(), 1000)))
	case event.StoryPassed, event.StoryBlocked, event.StoryUnconfirmed, event.BugFiled:
		if delete(b.steps, e.Story); len(b.steps) == 0 {
			b.activity = nil
		}
	}
}

// render returns lines that fit a terminal of that size.
func (b *board) render(width, height int, now time.Time) string {
	if b.rec == nil {
		return ""
	}
	passed, total := report.Progress(b.rec)
	lines := []string{"", bold.Styled(escape.OneLine(b.rec.State.Branch.Name)) +
		fmt.Sprintf("  %d of %d passed · %s · %s", passed, total, report.Cost(b.rec.State.Spend), clock(now.Sub(b.began)))}
	lines = append(lines, b.rows(max(1, min(maxRows, height-maxActivity-7)), width, now)...)
	if step, ok := b.steps[""]; ok {
		lines = append(lines, cyan.Styled(b.spin(now)+" "+doing(step, now)))
	}
	for _, line := range b.activity {
		lines = append(lines, faint.Styled("  │ "+line))
	}
	lines = lines[:min(len(lines), max(2, height-1))]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width-1, "…")
	}
	return strings.Join(lines, "\n")
}

// rows shows the stories that are being worked on, and as many from the first unfinished one as there is room for.
func (b *board) rows(room, width int, now time.Time) (lines []string) {
	stories := b.rec.PRD.Stories
	first := slices.IndexFunc(stories, func(s prd.Story) bool { return s.Status == prd.Todo })
	if first < 0 {
		first = len(stories)
	}
	first = max(0, min(first-1, len(stories)-room))
	if len(stories) > room {
		room -= len(b.steps)
	}
	for i, s := range stories {
		step, active := b.steps[s.ID]
		switch {
		case active:
			lines = append(lines, row(cyan.Styled(b.spin(now)), s, cyan.Styled(doing(step, now)), width))
		case i >= first && room > 0:
			room--
			lines = append(lines, b.restingRow(s, width))
		}
	}
	if hidden := len(stories) - len(lines); hidden > 0 {
		lines = append(lines, faint.Styled(fmt.Sprintf("  and %d more", hidden)))
	}
	return lines
}

func (b *board) restingRow(s prd.Story, width int) string {
	standing := escape.OneLine(report.Standing(b.rec, s))
	switch {
	case s.Status == prd.Done:
		return row(green.Styled("✓"), s, "", width)
	case s.Status == prd.Blocked:
		return row(red.Styled("✗"), s, red.Styled(standing), width)
	case s.Status == prd.Skipped:
		return row(faint.Styled("-"), s, faint.Styled(standing), width)
	case b.rec.Story(s.ID).Result != nil:
		return row(yellow.Styled("?"), s, yellow.Styled(standing), width)
	default:
		return row(faint.Styled("·"), s, "", width)
	}
}

// row shortens the story's name before it shortens the note.
func row(mark string, s prd.Story, note string, width int) string {
	name := ansi.Truncate(escape.OneLine(s.ID+" "+s.Title), max(12, width-ansi.StringWidth(note)-5), "…")
	return strings.TrimRight(mark+" "+name+"  "+note, " ")
}

func (b *board) spin(now time.Time) string {
	return string(spinner[int(now.Sub(b.began)/frame)%len(spinner)])
}

func doing(step event.Event, now time.Time) string {
	text := step.Step.String()
	if step.Attempt > 1 {
		text += fmt.Sprintf(", attempt %d", step.Attempt)
	}
	return text + " " + clock(now.Sub(step.Time))
}

func clock(d time.Duration) string {
	seconds := int(max(0, d.Seconds()))
	if seconds >= 3600 {
		return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}
