package prd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// Whatever looks like a task, a criterion, a status or a dependency is read as one, or is named by a warning from here.

// doubt is a line that may mean more than was read from it.
type doubt struct {
	at   int
	text string
}

func (r *report) warnOfDoubts(doubts []doubt) {
	for _, d := range doubts {
		r.warn(d.at, "%s", d.text)
	}
}

var (
	firstPerson = regexp.MustCompile(`(?i)^(?:yes, )?I(?:['’](?:ve|m|d|ll))? `)
	// wish matches a task in the first person. Pledge and offer match what an issue form has its author tick.
	wish   = regexp.MustCompile(`(?i)^I(?:['’]d like| (?:want|need|wish|would like|should|must|can|have to|am able)|['’]m able)\b`)
	pledge = regexp.MustCompile(`(?i)^(?:yes, |I['’]|I (?:\pL+ly |also |already )?(?:\pL+ed|have|had|am|was|did|do|will|agree|read|understand|confirm|accept|` +
		`acknowledge|certify|declare|promise|know|believe|think|ran|made|wrote|found|took|use)(?:n['’]t)?\b)`)
	offer = regexp.MustCompile(`(?i)^I\S* (?:\pL+ ){1,3}(?:work on|contribute|help|reproduce|confirm|(?:implement|fix) (?:this|it)|(?:submit|open|send) a (?:PR|pull))\b`)
	// notWanted matches the folded headings under which nothing is to be built.
	notWanted = regexp.MustCompile(`^(?:nongoals|outofscope|notinscope|(?:open)?questions)`)
	storyLine = regexp.MustCompile(`(?i)^[\s*_+-]*(US-\d+)[*_]*\s*[:–—]`)
	doneMark  = regexp.MustCompile(`✅|✔|(?i:[(\[](?:done|completed?)[)\]])|[-–—:] (?:DONE|COMPLETED?)\W*$`)
)

// statusRow matches a status in a table.
var statusRow = regexp.MustCompile(`(?i)^\s*\|\W*status\W*\|([^|]*)`)

// inlineStatus matches a status in a quote, or after other fields on its line.
var inlineStatus = regexp.MustCompile(`(?i)(?:^\s*>[>\s]*(?:[-*+]\s+)?|[|·•]\s*|^[>\s]*\*\*[^*]+(?::\*\*|\*\*:).*\s\*\*)` +
	`[*_]*status[*_]*:[*_\s]*([^|·•*\s][^|·•*]*?)[\s_]*(?:[|·•*]|$)`)

// embeddedStatus returns a status that does not start its line. "Status: 200" is none.
func embeddedStatus(l textfile.Line) (f field, ok bool) {
	if l.Role != textfile.Plain || len(l.Text) > 500 || !strings.Contains(l.Text, ":") {
		return f, false
	}
	at := inlineStatus.FindStringSubmatchIndex(l.Text)
	if at == nil {
		return f, false
	}
	f = field{value: l.Text[at[2]:at[3]], start: l.Start + at[2], end: l.Start + at[3], line: l}
	_, known := StatusOf(f.value)
	return f, known || !strings.ContainsAny(f.value, "0123456789")
}

// isQuotedProse reports whether a line is in a quote, and no field. A status below it is part of what is quoted.
func isQuotedProse(text string) bool {
	rest, quoted := strings.CutPrefix(text, ">")
	_, _, isLabel := label(textfile.Line{Text: rest})
	return quoted && !isLabel
}

func statesStatus(l textfile.Line) bool {
	_, embedded := embeddedStatus(l)
	return embedded || isStatusLine(l)
}

// seemingStatus returns the value of a line that looks like a status, even if that is misspelt, quoted or in a table.
func seemingStatus(l textfile.Line) string {
	if f, ok := embeddedStatus(l); ok {
		return f.value
	}
	if m := statusRow.FindStringSubmatch(l.Text); m != nil && l.Role == textfile.Plain {
		return strings.TrimSpace(m[1])
	}
	name, f, _ := label(l)
	if _, known := StatusOf(f.value); name == "status" || known && nearly(name, "status") {
		return f.value
	}
	return ""
}

// warnOfBoxes names each run of boxes among lines that no story holds.
func (r *report) warnOfBoxes(lines []textfile.Line, advice string) {
	for i := 0; i < len(lines); i++ {
		first, count := lines[i], 0
		for ; i < len(lines) && isStrayBox(lines[i]) && (count == 0 || lines[i].Start-lines[i-1].End() <= len("\r\n")); i++ {
			count++
		}
		switch {
		case count == 1:
			r.warn(first.Start, "this box is not read as a story or a criterion; %s", advice)
		case count > 1:
			r.warn(first.Start, "the %d boxes from here on are not read as stories or criteria; %s", count, advice)
		}
		i -= min(count, 1)
	}
}

func isStrayBox(l textfile.Line) bool {
	it, _ := itemOf(l)
	return it.box != nil && it.text != "" && (!firstPerson.MatchString(it.text) || wish.MatchString(it.text) && !offer.MatchString(it.text))
}

// isAttestation reports whether a box is an issue form's even under a heading such as "Tasks".
func isAttestation(text string) bool {
	return firstPerson.MatchString(text) && (offer.MatchString(text) || pledge.MatchString(text) && !wish.MatchString(text))
}

// warnOfOutside names the criteria and statuses among the lines that no story holds.
func (r *report) warnOfOutside(lines []textfile.Line, stories []Story, advice string) {
	open := slices.ContainsFunc(stories, func(s Story) bool { return s.Status == Todo })
	for i, l := range lines {
		name, f, _ := label(l)
		if l.Role == textfile.Heading && f.value == "" {
			f = valueUnder(lines[i+1:])
		}
		if embedded, ok := embeddedStatus(l); ok && (i == 0 || !isQuotedProse(lines[i-1].Text)) {
			name, f = "status", embedded
		}
		if status, _ := StatusOf(f.value); name == "status" && status != Todo && open {
			r.warn(l.Start, "this status belongs to no story, so the open ones are still built; mark each one")
		}
		if strings.HasPrefix(name, "accept") && namesCriteria(name) && !hasBox(nextText(lines[i+1:])) {
			r.warn(l.Start, "these criteria belong to no story; %s", advice)
		}
	}
}

// warnOfMentions names each "depends on X" in running text that the story, which is nil outside one, does not have.
func (r *report) warnOfMentions(lines []textfile.Line, s *Story, p PRD, names directory) {
	for _, l := range lines {
		if l.Role == textfile.Code || strings.HasPrefix(l.Text, ">") {
			continue
		}
		for _, m := range dependenciesIn(l.Text) {
			id, ok := names.guess(m.name)
			if !ok || !m.firm || p.Story(id) == nil || p.Story(id).Status == Done || s != nil && (id == s.ID || slices.Contains(s.DependsOn, id)) ||
				s == nil && slices.ContainsFunc(p.Stories, func(s Story) bool { return slices.Contains(s.DependsOn, id) && strings.Contains(l.Text, s.ID) }) {
				continue
			}
			r.warn(l.Start, `this dependency on %.60q is not read; give the story a line such as "**Depends on:** %s"`, id, id)
			break
		}
	}
}

// warnOfMarks names what makes an open story look finished or begun.
func (r *report) warnOfMarks(at int, title string, boxes []box) {
	if doneMark.MatchString(title) {
		r.warn(at, "the title says that this is done, but it is open; tick its boxes if it is done")
	}
	if status, word := stoppedBy(stopMark, title); status != Todo && markedStatus(title) == Todo {
		r.warn(at, "the title says %q, but this is open; write [%s] if it is not to be built", word, strings.ToUpper(word))
	}
	for _, b := range boxes {
		if b.odd {
			r.warn(b.at, "the mark %q is no tick, so this is open; write [x] if it is done", "["+r.text[b.at:b.end]+"]")
		}
	}
}

// warnOfBoxedHeadings names the headings that start with a box.
func (r *report) warnOfBoxedHeadings(lines []textfile.Line, advice string) {
	for _, l := range lines {
		if l.Role == textfile.Heading && hasBox(textfile.Line{Text: numberedHeading.ReplaceAllString(l.Title(), "")}) {
			r.warn(l.Start, "this heading has a box, but is not read as a story; %s", advice)
		}
	}
}

// warnOfSections names each heading, such as "Cancelled", that gives a status to stories which are open.
func (r *report) warnOfSections(doc markdown, p PRD) {
	var over textfile.Line
	next := 0
	for _, l := range doc.lines {
		if l.Level > 0 && l.Level <= over.Level {
			over = textfile.Line{}
		}
		if next < len(doc.stories) && doc.stories[next].heading.Start == l.Start {
			if s := p.Stories[next]; over.Level > 0 && s.Status == Todo && !IsBug(s.ID) {
				r.warn(l.Start, `this story stands under %.40q but is open; give each one there a line such as "**Status:** %s"`, over.Title(), headingStatus(over.Title()))
				over = textfile.Line{}
			}
			next++
		} else if l.Level > 1 && over.Level == 0 && headingStatus(l.Title()) != Todo && !strings.HasSuffix(foldLabel(l.Title()), "userstories") {
			over = l
		}
	}
}

// warnOfUnread checks a markdown PRD's lines against the stories that were read from it.
func (r *report) warnOfUnread(doc markdown, p PRD, names directory) {
	advice := fmt.Sprintf("put a heading such as %q above", "### "+doc.example()+": Title")
	outside := doc.outside()
	var wanted []textfile.Line
	skip := false
	for _, l := range outside {
		if l.Role == textfile.Heading {
			skip = notWanted.MatchString(foldLabel(l.Title()))
			if m := storyHeading.FindStringSubmatch(l.Title()); m != nil && m[3] != "" && names.shapes[idShape(m[3])] && !names.exact[m[3]] {
				r.warn(l.Start, "this heading is not read as a story; give it acceptance criteria")
			}
		}
		if !skip {
			wanted = append(wanted, l)
		}
	}
	r.warnOfBoxes(wanted, advice)
	r.warnOfBoxedHeadings(wanted, fmt.Sprintf("write it as %q, with boxes below", "### "+doc.example()+": Title"))
	r.warnOfSections(doc, p)
	r.warnOfOutside(outside, p.Stories, advice)
	r.warnOfMentions(outside, nil, p, names)
	for _, l := range doc.lines {
		if m := storyLine.FindStringSubmatch(l.Text); m != nil && l.Role == textfile.Plain && names.loose[strings.ToLower(m[1])] == "" {
			r.warn(l.Start, "%s is not read as a story; make this line a heading, with ### before it", m[1])
		}
	}
	for i, s := range doc.stories {
		if p.Stories[i].Status == Todo {
			r.warnOfDoubts(s.doubts)
			r.warnOfMarks(s.heading.Start, s.title, s.boxes)
			r.warnOfMentions(doc.lines[s.first:s.last], &p.Stories[i], p, names)
		}
	}
	r.warnOfOpenFence(doc.lines, func(l textfile.Line) bool {
		return hashedStory.MatchString(l.Text) || doc.word != "" && hashedTask.MatchString(l.Text)
	})
}

// warnOfOpenFence names the first story in a code block that was not meant to hold it: the text ends in a block, or
// another fence opens inside this one.
func (r *report) warnOfOpenFence(lines []textfile.Line, isStory func(textfile.Line) bool) {
	endsInCode, story := lines[len(lines)-1].Role == textfile.Code, nowhere
	for _, l := range lines {
		if l.Role != textfile.Code {
			story = nowhere
		} else if story == nowhere && isStory(textfile.Line{Text: l.Text, Start: l.Start}) {
			story = l.Start
		}
		if story != nowhere && (endsInCode || strings.HasPrefix(strings.TrimSpace(l.Text), "```")) {
			r.warn(story, "this story is inside a code block, and is not read; close the fence above it")
			return
		}
	}
}

// warnOfSiblings names the lists of stories beside the one that was read.
func (r *report) warnOfSiblings(s shape) {
	read := map[int]bool{}
	for _, n := range s.stories {
		read[n.Offset()] = true
	}
	for list := range s.holder.Children() {
		first := list.First()
		if list.IsArray() && !read[first.Offset()] && !holdsGroups(list) && isFirmStory(first.Members()) && !isSet(doneFlag(first.Members())) {
			r.warn(list.Offset(), "the stories in %s are not read; move them into %s", listName(list), listName(s.list))
		}
	}
}
