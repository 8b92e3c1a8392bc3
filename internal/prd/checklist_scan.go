package prd

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// checklist is markdown whose top-level boxes are tasks. Its lines are those of the text with the comments blanked out.
type checklist struct {
	lines []textfile.Line
	tasks []*task
	// parts start with the one above the first heading.
	parts []*part
}

// part is a heading, or a label over a list, with what stands under it before the next.
type part struct {
	heading textfile.Line
	title   string
	level   int
	parent  *part
	// notes are its lines that belong to no task.
	notes []textfile.Line
	// tasks counts those under it, at any depth.
	tasks int
	// isTitle is set for the document's own heading, and for the part above that.
	isTitle bool
	// size is that of its notes, in bytes.
	size int
	// status is what its heading says of its tasks. It is empty for a title.
	status Status
}

// maxRepeatedBytes is the most text under a heading that is repeated in each of its tasks.
const maxRepeatedBytes = 4000

// isShared reports whether a part's notes go to every story, and not to its own.
func (p *part) isShared() bool { return p.isTitle || p.tasks == 0 || p.size > maxRepeatedBytes }

// task is a top-level box.
type task struct {
	item
	id, title string
	// parallel is spec-kit's [P].
	parallel bool
	// head is its first paragraph, and body the lines under that.
	head, body []textfile.Line
	part       *part
	fields     map[string]field
}

// addedHeading stands over the stories that Ralph adds to a checklist.
const addedHeading = "Added by Ralph"

var (
	// tasksHeading and laterHeading match folded headings: one that announces tasks, and one whose boxes are not for now.
	tasksHeading = regexp.MustCompile(`^(?:sub)?tasks|tasks$|^(?:tasklist|todos?|todolist|workitems|fixplan)$|^implementation(?:plan|steps|checklist)`)
	laterHeading = regexp.MustCompile(`^(?:future(?:work|tasks|ideas|enhancements|improvements)?|later|deferred|icebox|wontdo|blocked|onhold|` +
		`postcompletion|validationchecklist|taskcompletenesschecklist)$`)
	specKitID = regexp.MustCompile(`^[*\[]*T\d{3}`)
	// firmID matches an id that cannot be the first word of a title, and looseID one that can, such as "1.5" or "UTF-8".
	firmID = regexp.MustCompile(`^[*\[]*(?:(T\d{2,}(?:\.\d+)?[a-z]?|(?:BUG|US)-\d+)\b[*\]]*[:.]?|(?:(?i:task|step) |#)(\d+(?:\.\d+)*)[*\]]*[:.]?|` +
		`(\d+(?:\.\d+)*)[*\]]*[.):]|([A-Z]{1,10}-\d+(?:\.\d+)*)[*\]]*:)\**(?:\s+(?:[-–—]\s+)?|$)`)
	looseID = regexp.MustCompile(`^[*\[]*(\d+(?:\.\d+)+[a-z]?|[A-Z]{1,10}-?\d+(?:\.\d+)*)[*\]]*[:.]?\**\s+(?:[-–—]\s+)?`)
	// taskMarks matches the marks that spec-kit puts before a title.
	taskMarks = regexp.MustCompile(`(?i)^(?:\[(?:P|US-?\d+(?:\s*[,/+]\s*US-?\d+)*)\]\s*)+`)
)

// scanChecklist finds the tasks. With announced, only numbered boxes count, and those under a heading such as "Tasks".
func scanChecklist(lines []textfile.Line, announced bool) checklist {
	at := &part{isTitle: true}
	c := checklist{lines: lines, parts: []*part{at}}
	for i := 0; i < len(lines) && len(c.tasks) <= 2*MaxStories; i++ {
		if next := partAt(lines[i:], at); next != nil {
			if next.isTitle = next.level == 1 && len(c.parts) == 1 && !isSection(lines[i:]); !next.isTitle {
				next.status = headingStatus(next.title)
			}
			at, c.parts = next, append(c.parts, next)
			continue
		}
		it, _ := itemOf(lines[i])
		if it.box == nil || !at.takes(it, announced) {
			at.notes, at.size = append(at.notes, lines[i]), at.size+len(lines[i].Text)
			continue
		}
		t := taskIn(lines[i:], it)
		t.part, c.tasks = at, append(c.tasks, t)
		for p := at; p != nil; p = p.parent {
			p.tasks++
		}
		i += len(t.head) + len(t.body) - 1
	}
	c.name()
	return c
}

// isSection reports whether the top-level heading that lines start with is one of a checklist's parts, and not its title.
func isSection(lines []textfile.Line) bool {
	title := lines[0].Title()
	name, rest := foldLabel(title), lines[1:]
	if i := slices.IndexFunc(rest, func(l textfile.Line) bool { return l.Level > 0 && l.Title() == addedHeading }); i >= 0 {
		rest = rest[:i]
	}
	peer := slices.IndexFunc(rest, func(l textfile.Line) bool { return l.Level == 1 })
	switch {
	case stopHeading.MatchString(title):
		return true
	case peer < 0 || tasksPrefix.MatchString(title) || prdPrefix.MatchString(title):
		return false
	case laterHeading.MatchString(name) || notWanted.MatchString(name) || groupHeading.MatchString(title):
		return true
	}
	own := rest[:slices.IndexFunc(rest, func(l textfile.Line) bool { return l.Level > 0 })]
	return slices.ContainsFunc(own, hasBox) && slices.ContainsFunc(rest[peer:], hasBox)
}

// partAt returns the part that the first of lines opens, or nil.
func partAt(lines []textfile.Line, current *part) *part {
	l := lines[0]
	p := &part{heading: l, title: l.Title(), level: int(l.Level), parent: current}
	if l.Role != textfile.Heading {
		text := strings.TrimSpace(l.Text)
		bold := strings.HasPrefix(text, "**") && strings.HasSuffix(strings.TrimSuffix(text, ":"), "**") && strings.Count(text, "**") == 2
		_, f, isLabel := label(l)
		bare := len(text) < 20 && tasksHeading.MatchString(foldLabel(text))
		if l.Role != textfile.Plain || isItem(l) || hasBox(l) || !bold && !bare && (!isLabel || f.value != "") || !hasBox(nextText(lines[1:])) {
			return nil
		}
		p.title, p.level = strings.Trim(text, "*_: "), boldLevel
	}
	for p.parent.parent != nil && p.parent.level >= p.level {
		p.parent = p.parent.parent
	}
	return p
}

// takes reports whether a box under p is a task.
func (p *part) takes(it item, announced bool) bool {
	if IsBug(it.text) && p.title == addedHeading {
		return true
	}
	wanted := !announced || specKitID.MatchString(it.text) || p.level > 0 && subtaskID.MatchString(it.text) && numberedHeading.MatchString(p.title)
	for ; p != nil; p = p.parent {
		name := foldLabel(referenceRemark.ReplaceAllString(p.title, ""))
		if namesCriteria(name) || !p.isTitle && (notWanted.MatchString(name) || laterHeading.MatchString(name)) {
			return false
		}
		wanted = wanted || tasksHeading.MatchString(name)
	}
	return wanted && it.text != "" && (!announced || !isAttestation(it.text))
}

var subtaskID = regexp.MustCompile(`^\**\d+\.\d+(?:\.\d+)*\b`)

// taskIn returns the task that lines start with: all that is indented under its box, and a line that runs on from it.
func taskIn(lines []textfile.Line, it item) *task {
	head, end := 1, 1
	for i := 1; i < len(lines); i++ {
		l := lines[i]
		_, listed := itemOf(l)
		_, _, isLabel := label(l)
		_, dependencies := statedDependencies(lines[i:])
		text := l.Role == textfile.Plain && !listed && !isRule(l)
		inside := l.Role == textfile.Code || l.Role == textfile.FenceClose || l.Role != textfile.Heading && indentOf(l) >= it.indent+2
		runsOn := i == end && text && (!isLabel && !strings.HasPrefix(l.Text, "<") || dependencies == 1 || indentOf(l) > it.indent)
		if l.IsBlank() {
			continue
		}
		if !inside && !runsOn {
			break
		}
		if end = i + 1; i == head && text && !isLabel && dependencies == 0 && !strings.ContainsAny(strings.TrimSpace(l.Text)[:1], ">_|") {
			head++
		}
	}
	t := &task{item: it, head: lines[:head], body: lines[head:end], fields: map[string]field{}}
	t.text = strings.TrimSpace(t.text + " " + oneLine(textOf(t.head[1:])))
	t.takeFields()
	return t
}

// takeFields records the fields that stand above the task's first box. "Status: 200" is a step.
func (t *task) takeFields() {
	for _, l := range t.body {
		if hasBox(l) || opensCriteria(l) {
			return
		}
		name, f, _ := label(l)
		_, seen := t.fields[name]
		_, known := StatusOf(f.value)
		if !seen && f.value != "" && (name == "status" && known || name == "type" && TypeOf(f.value) != "" || name == "blockedreason") {
			t.fields[name] = f
		}
	}
}

// name gives each task its id and title. One that has no id is named after its title, so that it keeps its name, and
// passes it to no other, when tasks are added or moved.
func (c checklist) name() {
	named, own := 0, 0
	for _, t := range c.tasks {
		if t.part.title != addedHeading {
			if own++; firmID.MatchString(t.text) || looseID.MatchString(t.text) {
				named++
			}
		}
	}
	taken := map[string]bool{}
	for _, t := range c.tasks {
		marks := taskMarks.FindString(t.text)
		t.title = t.text[len(marks):]
		m := firmID.FindStringSubmatch(t.title)
		if m == nil && 2*named > own {
			m = looseID.FindStringSubmatch(t.title)
		}
		if m != nil && len(m[0]) < min(len(t.title), MaxIDBytes) {
			t.id, t.title = strings.Join(m[1:], ""), t.title[len(m[0]):]
		}
		more := taskMarks.FindString(t.title)
		t.parallel = strings.Contains(strings.ToUpper(marks+more), "[P]")
		if t.title = t.title[len(more):]; !IsBug(t.id) {
			t.title = unbold(t.title)
		}
		if t.title = unescape(t.title); t.id == "" {
			t.id = idFromTitle(t.title)
		}
		t.id = unique(t.id, taken)
	}
}

func idFromTitle(title string) string {
	sum := sha256.Sum256([]byte(shorten(oneLine(title), maxTitleRunes)))
	return fmt.Sprintf("T-%x", sum[:2])
}

// isNumbered reports whether the plan's author gave the task its id.
func (t *task) isNumbered() bool {
	return t.part.title != addedHeading && !strings.HasPrefix(t.id, idFromTitle(t.title))
}

func (t *task) lines() []textfile.Line { return slices.Concat(t.head, t.body) }

// status is what the task's `Status:` line says or, without one, its box. A tick wins over a line that says it is open.
func (t *task) status() Status {
	stated, ok := StatusOf(t.fields["status"].value)
	if ok && (stated != Todo || !t.box.ticked) {
		return stated
	}
	return t.unstated(t.box.ticked)
}

// unstated is the status that the task would have with no `Status:` line.
func (t *task) unstated(ticked bool) Status {
	switch {
	case ticked:
		return Done
	case strings.HasPrefix(t.title, "~~") || strings.HasPrefix(t.text, "~~"):
		return Skipped
	case t.part.title == addedHeading:
		return Todo
	}
	status := markedStatus(t.title)
	for p := t.part; p != nil && status == Todo; p = p.parent {
		if p.status == Blocked || p.status == Skipped {
			status = p.status
		}
	}
	return status
}

// isSpecKit reports whether most tasks are numbered as spec-kit numbers them, which no criterion is.
func (c checklist) isSpecKit() bool {
	numbered, own := 0, 0
	for _, t := range c.tasks {
		if t.part.title != addedHeading {
			if own++; specKitID.MatchString(t.text) {
				numbered++
			}
		}
	}
	return 2*numbered > own
}

// outside returns the lines that belong to no task.
func (c checklist) outside() (lines []textfile.Line) {
	for _, p := range c.parts {
		if p.level > 0 {
			lines = append(lines, p.heading)
		}
		lines = append(lines, p.notes...)
	}
	return lines
}

// path returns the headings over a part, from the top, without the document's own.
func (p *part) path() (path []*part) {
	for ; p != nil; p = p.parent {
		if !p.isTitle {
			path = append(path, p)
		}
	}
	slices.Reverse(path)
	return path
}
