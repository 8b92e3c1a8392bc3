package report

import (
	"fmt"
	"strings"

	"ralph/internal/record"
)

// Text returns the description of a local run.
func Text(r *record.Record) string { return newView(r, Links{}).describe(16<<20) + "\n" }

// describe gives each part, in order of importance, what room the earlier ones leave. It returns "" when not even
// the headline fits.
func (v view) describe(room int) string {
	// headings is room for the parts' headings and the space between them.
	const headings = 100
	headline, closes := "**"+Headline(v.Record)+"**", closes(v.Record)
	top := paragraphs(unchecked(v.Record), accounts(v.Record), headline, state(v.Record), closes)
	if len(top) > room {
		top = paragraphs(unchecked(v.Record), headline, closes)
	}
	if len(top) > room {
		return ""
	}
	room -= len(top) + headings
	// A part that has to be cut leaves nothing for the later ones.
	take := func(items []string) string {
		part := fit(items, "\n", room)
		room -= len(strings.Join(items, "\n"))
		return part
	}
	eyes := take(v.needsEyes())
	reading := take(v.readingOrder())
	stories := v.stories(room)
	return paragraphs(top, section("## Needs your eyes", eyes), section("## Read in this order", reading), section("## Stories", stories))
}

func state(r *record.Record) string {
	switch finish := r.State.Finish; {
	case r.State.Halt != nil:
		return heading(r) + ". " + text(r.State.Halt.Message, 600)
	case finish == nil:
		return "Ralph is still working on this."
	case len(finish.Gates) > 0:
		return fmt.Sprintf("Ralph ran the gates on a clean checkout of %s: %s.", Links{}.commit(finish.Head), gateSummary(finish.Gates))
	default:
		return ""
	}
}

func gateSummary(gates []record.Gate) string {
	var parts []string
	for _, g := range gates {
		parts = append(parts, code(g.Name, 100)+" "+g.Outcome()+testCount(g))
	}
	return fit(parts, ", ", 1500)
}

func testCount(g record.Gate) string {
	if g.Tests == nil || !g.Passed {
		return ""
	}
	return " (" + count(g.Tests.Passed+g.Tests.Failed, "test", "tests") + ")"
}

func (v view) readingOrder() []string {
	finish := v.State.Finish
	if finish == nil {
		return nil
	}
	var hunks []string
	for i, h := range finish.Reading.Hunks {
		reason := text(h.Reason, 300)
		if h.Unnoticed {
			reason = "**No test notices this.** " + reason
		}
		hunks = append(hunks, fmt.Sprintf("%d. %s — %s", i+1, v.links.lines(finish.Head, h.Path, h.Line, h.EndLine), reason))
	}
	if notes := strings.TrimSpace(probed(finish.Reading) + " " + setAside(finish.Reading)); notes != "" {
		return append(hunks, "\n"+notes)
	}
	return hunks
}

func probed(reading record.Reading) string {
	switch {
	case reading.Skipped != "":
		return "Ralph skipped breaking changed lines to see whether a test notices: " + text(reading.Skipped, 200) + "."
	case reading.Candidates == 0:
		return ""
	default:
		return fmt.Sprintf("Ralph tried breaking %d of %s, one at a time; the tests noticed %d.",
			reading.Tried, count(reading.Candidates, "changed source hunk", "changed source hunks"), reading.Noticed)
	}
}

func setAside(reading record.Reading) string {
	var counts []string
	for _, kind := range []struct {
		n    int
		name string
	}{{reading.LockFiles, "lock file"}, {reading.Generated, "generated file"}, {reading.Moves, "pure move"}} {
		if kind.n > 0 {
			counts = append(counts, count(kind.n, kind.name, kind.name+"s"))
		}
	}
	if len(counts) == 0 {
		return ""
	}
	return "Set aside: " + strings.Join(counts, ", ") + "."
}
