package prd

import (
	"cmp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

const dependsLabel = "**Depends on:** "

// updateChecklist makes the tasks show p's statuses, and adds p's other stories at the end.
func (e *editor) updateChecklist(c checklist, group bool, p PRD) {
	listed := map[string]bool{}
	for _, u := range c.units(group) {
		listed[u.id] = true
		was := Story{}
		was.Status, was.BlockedReason = u.status()
		if want := p.Story(u.id); want != nil && !was.Shows(*want) {
			e.setUnit(u, was.Status, *want)
		}
	}
	var lines []string
	for _, s := range p.Stories {
		if !listed[s.ID] {
			lines = append(lines, taskLines(s)...)
		}
	}
	if len(lines) == 0 {
		return
	}
	if c.parts[len(c.parts)-1].title != addedHeading {
		lines = append([]string{"", "## " + addedHeading, ""}, lines...)
	}
	end := len(strings.TrimRight(e.text, "\r\n"))
	e.replace(end, end, e.newline+strings.Join(lines, e.newline))
}

// setUnit changes as few of a group's tasks as will give it want's status.
func (e *editor) setUnit(u *unit, was Status, want Story) {
	want.Status = cmp.Or(want.Status, Todo)
	for _, t := range u.tasks {
		now := t.status()
		if (now == Done || now == Skipped) && now != was {
			continue
		}
		e.setTask(t, want)
		if want.Status == Blocked {
			want = Story{Status: Todo}
		}
	}
}

// setTask ticks a task and its steps, or clears them. What a box cannot show goes in a sub-item.
func (e *editor) setTask(t *task, want Story) {
	was := t.status()
	if want.Status == Done || was == Done || t.box.ticked {
		e.setBoxes(boxesIn(t.lines()), Done, want.Status)
	}
	anchor, bullet := t.head[len(t.head)-1], t.stepBullet()
	needed := t.unstated(want.Status == Done) != want.Status
	f, exists := t.fields["status"]
	switch {
	case exists && !needed && f.line.Text == bullet+statusLabel+string(was) && was != Todo:
		e.remove(f)
	case exists:
		e.replace(f.start, f.end, e.words.word(want.Status, f.value))
		anchor = f.line
	case needed:
		e.insertAfter(anchor, bullet+statusLabel+string(want.Status))
	}
	e.setReason(t.fields, anchor, bullet+reasonLabel, want)
}

// stepBullet is how a sub-item of the task starts: as its first does, or else indented to its box.
func (t *task) stepBullet() string {
	first := t.head[0]
	margin := func(l textfile.Line) string { return l.Text[:len(l.Text)-len(strings.TrimLeft(l.Text, " \t\u00a0"))] }
	if i := slices.IndexFunc(t.body, isItem); i >= 0 {
		return margin(t.body[i]) + "- "
	}
	return margin(first) + strings.Repeat(" ", max(2, t.box.at-1-first.Start-len(margin(first)))) + "- "
}

// taskLines writes a story as a task.
func taskLines(s Story) []string {
	head, title := "- [ ] ", escape(oneLine(s.Title))
	if s.Status == Done {
		head = "- [x] "
	}
	if s.ID != idFromTitle(s.Title) {
		head += s.ID + ": "
	}
	var under []string
	if s.Status == Blocked || s.Status == Skipped {
		under = append(under, "- "+statusLabel+string(s.Status))
	}
	if s.Status == Blocked && s.BlockedReason != "" {
		under = append(under, "- "+reasonLabel+quote(s.BlockedReason))
	}
	if s.Type != "" {
		under = append(under, "- **Type:** "+string(s.Type))
	}
	if len(s.DependsOn) > 0 {
		under = append(under, "- "+dependsLabel+strings.Join(s.DependsOn, ", "))
	}
	if s.Description != "" {
		under = append(under, quoteBlock(s.Description)...)
	}
	under = append(append(under, "", "**Acceptance Criteria:**"), criteriaBoxes(s)...)
	lines := []string{head + title}
	for _, line := range under {
		lines = append(lines, strings.TrimRight("  "+line, " "))
	}
	return lines
}
