package prd

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/text/textfile"
)

// order returns the ids that each unit depends on: those that the text states and, if tasks are marked [P], those
// that follow from their order.
func (r *report) order(c checklist, units []*unit) [][]string {
	g := newTaskGraph(c, units)
	for _, t := range c.tasks {
		r.readNeeds(g, []*task{t}, t.lines())
	}
	for _, p := range c.parts {
		for i, l := range p.notes {
			switch _, n := statedDependencies(p.notes[i:]); {
			case g.readRule(l):
			case n > 0 && p.tasks > 0 && !p.isTitle:
				r.readNeeds(g, g.under(p), p.notes[i:i+n])
			default:
				r.warnOfOrder(g, p, l)
			}
		}
	}
	// Any dependency lets stories run side by side, which neither phases nor spec-kit's unmarked tasks may.
	grouped := slices.ContainsFunc(units, func(u *unit) bool { return u.heading != nil })
	if g.stated > 0 && (grouped || c.isSpecKit()) || !grouped && slices.ContainsFunc(c.tasks, func(t *task) bool { return t.parallel }) {
		g.followMarks()
	}
	if g.stated > maxStated {
		r.fail(nowhere, "the tasks state more than a million dependencies, which is the limit; split the plan")
	}
	return r.dependencyIDs(g)
}

// dependencyIDs names what each unit needs. Of two groups that need each other, the first goes first.
func (r *report) dependencyIDs(g *taskGraph) [][]string {
	units := g.units
	for i, needs := range g.needs {
		slices.Sort(needs)
		g.needs[i] = slices.Compact(needs)
	}
	ids := make([][]string, len(units))
	for i, needs := range g.needs {
		if needs != nil {
			ids[i] = []string{}
		}
		for _, j := range needs {
			if j > i && (units[i].heading != nil || units[j].heading != nil) && slices.Contains(g.needs[j], i) {
				r.warn(units[i].tasks[0].head[0].Start, "%s and %s depend on each other, so they are built in their order; move a task, or do not group them",
					units[i].id, units[j].id)
				continue
			}
			ids[i] = append(ids[i], units[j].id)
		}
	}
	return ids
}

// taskGraph collects the dependencies between a checklist's stories.
type taskGraph struct {
	tasks []*task
	units []*unit
	// named gives the tasks that each referenceKey stands for; place and unitOf give a task's indexes.
	named         map[string][]*task
	shapes        map[string]bool
	place, unitOf map[*task]int
	// positions gives each task of a list without ids by its number, from "1".
	positions map[string][]*task
	// needs holds the indexes of the units that each unit depends on.
	needs [][]int
	// stated counts the pairs of tasks that the text has named.
	stated int
}

// maxStated is as many pairs as the most tasks can form.
const maxStated = MaxStories * MaxStories

func newTaskGraph(c checklist, units []*unit) *taskGraph {
	g := &taskGraph{
		tasks: c.tasks, units: units, named: map[string][]*task{}, shapes: map[string]bool{},
		place: map[*task]int{}, unitOf: map[*task]int{}, positions: map[string][]*task{}, needs: make([][]int, len(units)),
	}
	for i, u := range units {
		for _, t := range u.tasks {
			g.unitOf[t] = i
		}
	}
	unnamed := !slices.ContainsFunc(c.tasks, (*task).isNumbered)
	for i, t := range c.tasks {
		if g.place[t] = i; unnamed {
			g.positions[strconv.Itoa(i+1)] = []*task{t}
		}
	}
	// A name stands for a heading, a step or a task, each winning over the one before.
	for _, p := range c.parts {
		if p.tasks > 0 && !p.isTitle {
			g.named[referenceKey(p.id())] = g.under(p)
		}
	}
	for _, t := range c.tasks {
		for _, l := range t.body {
			if it, _ := itemOf(l); it.box != nil && subtaskID.MatchString(it.text) {
				g.named[referenceKey(subtaskID.FindString(it.text))] = []*task{t}
			}
		}
	}
	for _, t := range c.tasks {
		g.named[referenceKey(t.title)], g.named[referenceKey(t.id)], g.shapes[idShape(t.id)] = []*task{t}, []*task{t}, true
	}
	return g
}

// under returns a part's tasks, which follow its heading.
func (g *taskGraph) under(p *part) []*task {
	first, _ := slices.BinarySearchFunc(g.tasks, p.heading.Start, func(t *task, at int) int { return t.head[0].Start - at })
	return g.tasks[first : first+p.tasks]
}

// find returns the tasks that mentions name, and the names that should have been a task's and are none.
func (g *taskGraph) find(mentions []mention) (found []*task, unknown []string) {
	saysTask := false
	for _, m := range mentions {
		// "After step 3" may be a step of anything, so only a firm mention or "task 3" is a position. "Tasks 1 and 2" are both.
		saysTask = strings.HasPrefix(strings.ToLower(m.name), "task") || saysTask && isNumber(m.name)
		tasks := g.named[referenceKey(m.name)]
		if tasks == nil && (m.firm || saysTask) {
			tasks = g.positions[referenceKey(m.name)]
		}
		if len(tasks) == 0 && (m.firm || g.shapes[idShape(m.name)]) {
			unknown = append(unknown, m.name)
		}
		if m.through && len(found) > 0 && len(tasks) > 0 {
			if from, to := g.place[found[len(found)-1]], g.place[tasks[0]]; from < to {
				found = append(found, g.tasks[from:to]...)
			}
		}
		if found = append(found, tasks...); len(found) > 2*len(g.tasks) {
			break
		}
	}
	return found, unknown
}

func isNumber(name string) bool { return strings.Trim(name, "0123456789.") == "" }

func (g *taskGraph) add(tasks, needed []*task) {
	if g.stated += len(tasks) * len(needed); g.stated > maxStated || len(needed) == 0 {
		return
	}
	own := map[*task]bool{}
	for _, t := range tasks {
		own[t] = true
	}
	for _, t := range tasks {
		i := g.unitOf[t]
		for _, n := range needed {
			if j := g.unitOf[n]; j != i && !own[n] {
				g.needs[i] = append(g.needs[i], j)
			}
		}
	}
}

// readNeeds makes tasks depend on what lines state, under a label or in running text.
func (r *report) readNeeds(g *taskGraph, tasks []*task, lines []textfile.Line) {
	for i, l := range lines {
		if l.Role != textfile.Plain || tasks[0].part.title == addedHeading && !strings.HasPrefix(strings.TrimSpace(l.Text), "- "+dependsLabel) {
			continue
		}
		mentions := dependenciesIn(l.Text)
		if f, n := statedDependencies(lines[i:]); n > 0 {
			mentions = nil
			for _, name := range splitReferences(f.value) {
				if g.named[referenceKey(name)] == nil && anyID.MatchString(name) {
					mentions = append(mentions, mentionsIn(name, true)...)
				} else {
					mentions = append(mentions, mention{name: name, firm: true})
				}
			}
		}
		needed, unknown := g.find(mentions)
		if g.add(tasks, needed); len(unknown) > 0 && slices.ContainsFunc(tasks, func(t *task) bool { return t.status() == Todo }) {
			r.warn(l.Start, "the dependency %.60q is not a task here, and is ignored; use a task's id", unknown[0])
		}
	}
}

// dependencyRule matches "T005 depends on T003" and "Tests (T004-T007) before the models (T008)" at the start of a line.
var dependencyRule = regexp.MustCompile(`(?i)^[\s*_+-]*(?:\pL[\pL ]*\()?(` + referenceList + `)[*_:)\s]*(?:\([^()]*\)[*_:\s]*)?` +
	`(?:(?:must|should|ha(?:s|ve) to|needs? to|can only|is|are) )?(?:be )?` +
	`(?:(?:done|completed?|finish(?:ed)?|comes?|go(?:es)?|runs?|start(?:s|ed)?|built|written|implemented|merged) )?` +
	`(?:(depend(?:s|ent)? (?:up)?on|blocked by|waits? for|requires?|needs?|after)|blocks?|precedes?|before)[:\s]+(?:\pL[\pL ]*\()?(` + referenceList + `)`)

// readRule reads a line outside the tasks that says which of them needs which, and reports whether it is one.
func (g *taskGraph) readRule(l textfile.Line) bool {
	m := dependencyRule.FindStringSubmatch(l.Text[:min(len(l.Text), 500)])
	if m == nil || l.Role != textfile.Plain {
		return false
	}
	left, _ := g.find(mentionsIn(m[1], true))
	right, _ := g.find(mentionsIn(m[3], true))
	if m[2] == "" {
		left, right = right, left
	}
	g.add(left, right)
	return true
}

var (
	orderHeading = regexp.MustCompile(`(?i)depend|\border(?:ing)?\b|sequenc`)
	arrow        = regexp.MustCompile(`[→⇒⟶←]|[-=]>|<-`)
	// needsNext and precedesNext match the words between two tasks that say which goes first.
	needsNext    = regexp.MustCompile(`(?i)\b(?:after|until|once|depend\w*|requires?|needs?|waits?|blocked|follows?|(?:builds?|relies) on)\b|←|<-`)
	precedesNext = regexp.MustCompile(`(?i)\b(?:before|then|first|(?:un)?blocks?|precedes?|prerequisite)\b|[→⇒⟶]|[-=]>`)
	// unrelatedNext matches what only lists two tasks, or starts another sentence.
	unrelatedNext = regexp.MustCompile(`(?i)^(?:[\s,&+/–*_\x60-]|and|or|to|through)*$|[;|]|\.\s`)
	sideBySide    = regexp.MustCompile(`(?i)parallel|concurrent|independent|simultaneous|(?:any|either) order|same time`)
)

// warnOfOrder names a note that was not read, and seems to want two open tasks in another order than the list's.
func (r *report) warnOfOrder(g *taskGraph, p *part, l textfile.Line) {
	text := l.Text[:min(len(l.Text), 500)]
	if l.IsBlank() || sideBySide.MatchString(text) || sideBySide.MatchString(p.title) && !orderHeading.MatchString(p.title) {
		return
	}
	aboutOrder := slices.ContainsFunc(p.path(), func(p *part) bool { return orderHeading.MatchString(p.title) })
	var last *task
	end := 0
	for _, at := range referencePattern.FindAllStringIndex(text, -1) {
		name := text[at[0]:at[1]]
		found, _ := g.find([]mention{{name: name}})
		if len(found) != 1 || isNumber(name) && (!aboutOrder || !arrow.MatchString(text)) {
			continue
		}
		if last != nil && g.contradicts(last, found[0], text[end:at[0]], aboutOrder) {
			r.warn(l.Start, `this note on %s and %s is not read as a dependency; if it is one, write it as "A depends on B" on a line of its own`, last.id, found[0].id)
			return
		}
		last, end = found[0], at[1]
	}
}

// contradicts reports whether the words between two open tasks put them in another order than they will be built in.
func (g *taskGraph) contradicts(first, second *task, between string, aboutOrder bool) bool {
	switch {
	case unrelatedNext.MatchString(between):
		return false
	case precedesNext.MatchString(between):
	case needsNext.MatchString(between):
		first, second = second, first
	case !aboutOrder:
		return false
	}
	return g.unitOf[first] > g.unitOf[second] && first.status() != Done && second.status() == Todo &&
		!slices.Contains(g.needs[g.unitOf[second]], g.unitOf[first])
}

// followMarks makes each story wait for those above it, except that tasks marked [P] under one heading do not wait
// for each other. Nothing is made to wait for a task that needs a later one, since that could be circular.
func (g *taskGraph) followMarks() {
	var earlier, batch []int
	var previous *task
	ahead := map[int]bool{}
	for i, u := range g.units {
		t := u.tasks[0]
		if ahead[i] = slices.ContainsFunc(g.needs[i], func(j int) bool { return j > i || ahead[j] }); t.part.title == addedHeading {
			continue
		}
		if previous != nil && (u.heading != nil || !t.parallel || !previous.parallel || t.part != previous.part) && len(batch) > 0 {
			earlier, batch = batch, nil
		}
		if g.needs[i], previous = append(append([]int{}, g.needs[i]...), earlier...), t; !ahead[i] {
			batch = append(batch, i)
		}
	}
}
