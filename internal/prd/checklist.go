package prd

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// unit is the tasks that make one story: a single one, or with View.Group those under one heading.
type unit struct {
	id    string
	tasks []*task
	// heading is nil for a single task.
	heading *part
}

var groupHeading = regexp.MustCompile(`(?i)^[^\pL\d]*(?:(` + groupWord + `|step|task) )?([a-z]?\d+(?:\.\d+)*[a-z]?)(?:$|[\s*:.)]+(?:[-–—]\s+)?)`)

// units divides the tasks into stories. Groups are the highest headings that do not hold every task.
func (c checklist) units(group bool) (units []*unit) {
	own := slices.DeleteFunc(slices.Clone(c.tasks), func(t *task) bool { return t.part.title == addedHeading })
	byHeading, taken := map[*part]*unit{}, map[string]bool{}
	for _, t := range c.tasks {
		var heading *part
		if group && t.part.title != addedHeading && !IsBug(t.id) {
			for _, heading = range t.part.path() {
				if heading.tasks < len(own) {
					break
				}
			}
		}
		switch u := byHeading[heading]; {
		case heading == nil:
			units = append(units, &unit{id: unique(t.id, taken), tasks: []*task{t}})
		case u == nil:
			byHeading[heading] = &unit{id: unique(heading.id(), taken), tasks: []*task{t}, heading: heading}
			units = append(units, byHeading[heading])
		default:
			u.tasks = append(u.tasks, t)
		}
	}
	return units
}

// id is "phase-2" for "Phase 2: Storage", "3" for "3. Storage", and otherwise made of the title.
func (p *part) id() string {
	if m := groupHeading.FindStringSubmatch(p.title[:min(len(p.title), MaxIDBytes/2)]); m != nil {
		return strings.TrimPrefix(strings.ToLower(m[1])+"-"+m[2], "-")
	}
	return cmp.Or(Slug(p.title), idFromTitle(p.title))
}

// status is that of a group's first blocked task, or else of its least finished.
func (u *unit) status() (status Status, reason string) {
	for _, status := range []Status{Blocked, Todo, Done} {
		if i := slices.IndexFunc(u.tasks, func(t *task) bool { return t.status() == status }); i >= 0 {
			return status, unquote(u.tasks[i].fields["blockedreason"].value)
		}
	}
	return Skipped, ""
}

// readChecklist makes stories of the tasks, in their order.
func (r *report) readChecklist(c checklist, group bool, wanted requirements) PRD {
	if len(c.tasks) > 2*MaxStories {
		r.fail(nowhere, "%v", tooManyStories())
		return PRD{}
	}
	units := c.units(group)
	drafts, cited := make([]draft, len(units)), r.citations(units, wanted)
	needs := r.order(c, units)
	for i, u := range units {
		d := &drafts[i]
		d.Story, d.at, d.ranked = u.story(), u.tasks[0].head[0].Start, true
		d.Criteria = append(d.Criteria, cited[i]...)
		d.Priority, d.DependsOn = i+1, needs[i]
		r.tidy(d)
	}
	var shared []textfile.Line
	for _, p := range c.parts {
		if heading := p.heading; p.level > 0 && p.isShared() {
			if heading.Level == 1 && !p.isTitle && c.parts[1].level == 1 {
				heading.Level++ // it is a section, and must not name the project
			}
			shared = append(shared, heading)
		}
		if p.isShared() {
			shared = append(shared, p.notes...)
		}
	}
	p := readProject(slices.DeleteFunc(shared, isRule))
	p.Project, p.Stories = tasksPrefix.ReplaceAllString(p.Project, ""), r.finish(drafts)
	r.warnOfUnreadTasks(c, p)
	return p
}

// tasksPrefix matches the part of a checklist's title that says nothing about the work.
var tasksPrefix = regexp.MustCompile(`(?i)^(?:tasks|to-?do|(?:ralph )?(?:implementation |fix )?plan|requirements(?: document)?)\s*(?:$|[:–—-]\s*)`)

const maxTaskTitleRunes = 100

// story is all of a unit's story that does not depend on the other stories.
func (u *unit) story() Story {
	first := u.tasks[0]
	s := Story{ID: u.id, Title: first.title, Type: TypeOf(first.fields["type"].value)}
	s.Status, s.BlockedReason = u.status()
	var text, ticked []string
	told := map[*part]bool{}
	for _, t := range u.tasks {
		for _, p := range t.part.path() {
			if !told[p] && p.title != addedHeading {
				if told[p], text = true, append(text, "## "+shorten(p.title, maxTitleRunes)); !p.isShared() {
					text = append(text, textOf(p.notes))
				}
			}
		}
		description, criteria := t.read()
		if u.heading == nil {
			s.Criteria, text = criteria, append(text, description)
		} else if t.status() != Skipped || s.Status == Skipped {
			s.Criteria = append(s.Criteria, t.title)
			text = append(text, strings.TrimSpace("- "+t.text+"\n  "+strings.ReplaceAll(textOf(t.steps()), "\n", "\n  ")))
		}
		for _, l := range t.lines() {
			if it, _ := itemOf(l); it.box != nil && it.box.ticked {
				ticked = append(ticked, "- "+shorten(oneLine(it.text), madeTitleRunes))
			}
		}
	}
	// The title is a commit's subject, and spec-kit's tasks are whole paragraphs.
	if short := shorten(oneLine(first.title), maxTaskTitleRunes); u.heading == nil && short != oneLine(first.title) && first.isNumbered() {
		s.Title, text = short, append([]string{first.title}, text...)
	}
	if u.heading != nil {
		s.Title, s.Type = cmp.Or(unbold(groupHeading.ReplaceAllString(u.heading.title, "")), u.heading.title), ""
	}
	if s.Description = joinParagraphs(text...); len(ticked) > 0 && s.Status != Done {
		s.Notes = "The plan has these ticked already:\n" + strings.Join(ticked, "\n")
	}
	return s
}

// steps returns the lines under a task, moved to the margin, without its fields and ticks.
func (t *task) steps() (lines []textfile.Line) {
	lines = slices.DeleteFunc(unticked(t.body), func(l textfile.Line) bool {
		name, _, _ := label(l)
		return t.fields[name].line.Start == l.Start
	})
	margin := indentOf(nextText(lines))
	for i, l := range lines {
		lines[i].Text = strings.Repeat(" ", max(0, indentOf(l)-margin)) + strings.TrimLeft(l.Text, " \t\u00a0")
	}
	return lines
}

// aside matches a line under a task that is no step of it, such as Kiro's "_Requirements: 1.2_".
var aside = regexp.MustCompile(`(?i)^\s*(?:[-*+]\s+)?(?:_[^_].*_|[*_]*(?:validates[*_]*:[*_\s]*)?requirements?[*_]*:?[*_\s]*\d.*)\s*$`)

// read returns a task's description and its own criteria: those under a label, or else its steps, or else its title.
func (t *task) read() (description string, criteria []string) {
	lines := t.steps()
	if s := readSection(lines); t.part.title == addedHeading && s.labelled {
		return s.description, s.criteria
	} else if s.labelled && len(s.criteria) > 0 {
		return textOf(lines), s.criteria
	}
	steps := []textfile.Line{{Text: "## Criteria", Role: textfile.Heading, Level: 2}}
	for i := 0; i < len(lines); i++ {
		if f, n := statedDependencies(lines[i:]); n > 0 && (anyID.MatchString(f.value) || isNothing(f.value)) {
			i += n - 1
		} else if !aside.MatchString(lines[i].Text) {
			steps = append(steps, lines[i])
		}
	}
	if slices.ContainsFunc(steps, isItem) {
		criteria = readSection(steps).criteria
	}
	if len(criteria) == 0 {
		criteria = []string{t.title}
	}
	return textOf(lines), criteria
}

// warnOfUnreadTasks checks a checklist's lines against the stories that were read from it.
func (r *report) warnOfUnreadTasks(c checklist, p PRD) {
	outside := c.outside()
	r.warnOfBoxes(outside, `to have it built, move it under a heading such as "Tasks"`)
	for _, l := range outside {
		if marks := quoteMarks.FindString(l.Text); marks != "" && isStrayBox(textfile.Line{Text: l.Text[len(marks):]}) && l.Role == textfile.Plain {
			r.warn(l.Start, "this box is in a quote, so it is not a task; take the > away to have it built")
		}
	}
	r.warnOfOutside(outside, p.Stories, "indent them under a task")
	for _, part := range c.parts {
		for _, l := range part.notes {
			_, _, isLabel := label(l)
			if it, ok := itemOf(l); ok && it.box == nil && !isLabel && part.tasks > 0 && c.touchesTask(l, it) {
				r.warn(l.Start, "this item has no box, so it is not a task; start it with [ ] to have it built")
			}
		}
	}
	r.warnOfBoxedHeadings(outside, `write it as a list item, "- [ ] Title", with its text indented below`)
	warned := map[*part]bool{}
	for _, t := range c.tasks {
		r.warnOfTask(t)
		for _, over := range t.part.path() {
			if over.status == Done && !warned[over] && t.status() == Todo && t.part.title != addedHeading {
				warned[over] = true
				r.warn(t.head[0].Start, "this task stands under %.40q but is open; tick each task there that is done", over.title)
			}
		}
	}
	r.warnOfOpenFence(c.lines, hasBox)
}

// touchesTask reports whether an item is next to a task in the same list.
func (c checklist) touchesTask(l textfile.Line, it item) bool {
	i, _ := slices.BinarySearchFunc(c.tasks, l.Start, func(t *task, at int) int { return t.head[0].Start - at })
	if i < len(c.tasks) && c.tasks[i].indent == it.indent && c.tasks[i].head[0].Start-l.End() <= len("\r\n") {
		return true
	}
	return i > 0 && c.tasks[i-1].indent == it.indent && l.Start-c.tasks[i-1].last().End() <= len("\r\n")
}

func (t *task) last() textfile.Line {
	if len(t.body) > 0 {
		return t.body[len(t.body)-1]
	}
	return t.head[len(t.head)-1]
}

func (r *report) warnOfTask(t *task) {
	status := t.status()
	if status == Todo {
		r.warnOfMarks(t.head[0].Start, t.title, []box{*t.box})
		if slices.ContainsFunc(t.body, opensCriteria) {
			r.warnOfDoubts(readSection(t.steps()).doubts)
		}
	}
	for _, l := range t.body {
		it, _ := itemOf(l)
		stated := seemingStatus(l)
		switch {
		case status == Done && it.box != nil && !it.box.ticked && !it.optional:
			r.warn(l.Start, "this step is open, but is not built because its task is done; clear the task's box to have it built")
			return
		case status == Todo && stated != "" && t.fields["status"].line != l && !IsBug(t.id) && !strings.ContainsAny(stated, "0123456789"):
			r.warn(l.Start, "the status %.40q is not read, so the task is open; use todo, done, blocked or skipped, straight under the task", stated)
		}
	}
}
