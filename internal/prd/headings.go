package prd

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

var (
	// taskHeading matches "Task 1: Title", "Requirement 2" and "Stage 3 - Title".
	taskHeading = regexp.MustCompile(`(?i)^[^\pL\d]*(task|iteration|requirement|step|` + groupWord + `)\s+#?(\d+(?:\.\d+)*[a-z]?)(?:$|[\s\x{a0}*:.)]+(?:[-–—]\s+)?)`)
	hashedTask  = regexp.MustCompile(`(?i)^#{2,6}\s*task \d`)
	// namedRequirement is OpenSpec's heading.
	namedRequirement = regexp.MustCompile(`(?i)^requirement:\s*`)
	numberedHeading  = regexp.MustCompile(`^(\d+(?:\.\d+)*)[.):]?\s+`)
	statedPriority   = regexp.MustCompile(`(?i)\s*\(priority:\s*([^()]+)\)`)
)

// scanMarkdown finds the stories of a PRD or, if it has none but BUG stories, those of a plan with a heading for each task.
func scanMarkdown(lines []textfile.Line) markdown {
	doc := scanStories(lines)
	if slices.ContainsFunc(doc.stories, func(s markdownStory) bool { return !IsBug(s.id) }) {
		return doc
	}
	for _, words := range [][]string{{"task", "iteration"}, {"requirement"}, {"step"}, {"milestone", "stage", "phase", "sprint", "part"}} {
		if plan := scanTasks(lines, words); plan.isPlan() {
			return plan
		}
	}
	return doc
}

// scanTasks finds the headings that start with one of words, and those of BUG stories.
func scanTasks(lines []textfile.Line, words []string) markdown {
	doc, taken := markdown{lines: lines, word: words[0]}, map[string]bool{}
	var above textfile.Line
	listsFiles := slices.ContainsFunc(lines, func(l textfile.Line) bool { return strings.TrimSpace(l.Text) == "**Files:**" })
	for i := 0; i < len(lines) && len(doc.stories) <= 2*MaxStories; i++ {
		l := lines[i]
		if l.Role != textfile.Heading {
			continue
		}
		// ralphex's plans may only number their tasks.
		list := foldLabel(above.Title())
		s, ok := taskAt(l, list, words, l.Level > above.Level && (list == "implementationsteps" || list == "tasks" && above.Level > 1 && listsFiles))
		if n := len(doc.stories); n > 0 && doc.stories[n-1].last == len(lines) {
			if l.Level > doc.stories[n-1].heading.Level && !IsBug(s.id) {
				continue
			}
			doc.stories[n-1].last = i
		}
		if !ok {
			above = l
			continue
		}
		s.id, s.first, s.last = unique(s.id, taken), i+1, len(lines)
		doc.stories = append(doc.stories, s)
	}
	for i := range doc.stories {
		s := &doc.stories[i]
		own := lines[s.first:s.last]
		s.section = readSection(own)
		// A task's steps say how far it is, wherever its criteria stand.
		s.boxes, s.description = boxesIn(own), readSection(unticked(own)).description
	}
	return doc
}

// taskAt reads a heading as a task's. List is the folded heading over it; with numbered, a number is enough.
func taskAt(l textfile.Line, list string, words []string, numbered bool) (markdownStory, bool) {
	title := l.Title()
	s, start := markdownStory{heading: l}, title[:min(len(title), 2*MaxIDBytes)]
	if m := taskHeading.FindStringSubmatch(start); m != nil && l.Level > 1 && slices.Contains(words, strings.ToLower(m[1])) {
		s.id, s.title = m[2], unbold(title[len(m[0]):])
	} else if m := numberedHeading.FindStringSubmatch(start); m != nil && words[0] == "task" && numbered {
		s.id, s.title = m[1], title[len(m[0]):]
	} else if prefix := namedRequirement.FindString(start); prefix != "" && words[0] == "requirement" {
		s.id, s.title = cmp.Or(Slug(title[len(prefix):]), "requirement"), title[len(prefix):]
		if list == "removedrequirements" {
			s.title = "Remove: " + s.title
		}
	} else if bug, ok := storyAt(l, nil, false); ok && IsBug(bug.id) {
		return bug, true
	}
	return s, s.id != ""
}

// isPlan reports whether the headings that scanTasks found are stories. Phases and steps may as well be the headings
// of a checklist or of prose, so they need criteria of their own, and no other boxes.
func (doc markdown) isPlan() bool {
	withCriteria, labelled := 0, 0
	for _, s := range doc.stories {
		if IsBug(s.id) {
			continue
		}
		if len(s.criteria) > 0 {
			withCriteria++
		}
		if s.labelled && len(s.boxes) == len(readSection(doc.lines[s.first:s.last]).boxes) {
			labelled++
		}
	}
	if doc.word == "task" || doc.word == "requirement" {
		return withCriteria > 0
	}
	return labelled > 1 && 2*labelled >= withCriteria
}

// ralphexSections are the folded headings of ralphex's template, whose files are plans whatever else they say.
var ralphexSections = []string{"developmentapproach", "progresstracking", "postcompletion", "validationcommands"}

// isTicket reports whether a plan's headings are the steps of one story, whose status or criteria stand outside them.
// Success and exit criteria do not count, since whole plans have those.
func (doc markdown) isTicket() bool {
	outside := doc.outside()
	ralphex := slices.ContainsFunc(outside, func(l textfile.Line) bool {
		return l.Level > 0 && slices.Contains(ralphexSections, foldLabel(l.Title()))
	})
	return doc.word != "" && !ralphex && slices.ContainsFunc(outside, func(l textfile.Line) bool {
		name, _, _ := label(l)
		own := name == "" || namesCriteria(name) && name != "successcriteria" && name != "exitcriteria"
		return statesStatus(l) || own && opensCriteria(l)
	})
}

// example is how a heading of this document starts.
func (doc markdown) example() string {
	if doc.word == "" {
		return "US-001"
	}
	return doc.storyWord() + " 1"
}

// storyWord is what stands before an id in a heading.
func (doc markdown) storyWord() string {
	word := cmp.Or(doc.word, "story")
	return strings.ToUpper(word[:1]) + word[1:]
}

// unique returns id or, if that is taken, id with a number after it, and takes it.
func unique(id string, taken map[string]bool) string {
	free := id
	for n := 2; taken[free]; n++ {
		free = fmt.Sprintf("%s-%d", id, n)
	}
	taken[free] = true
	return free
}

// unbold removes the bold marks around a title, and the one that is left when its start has been cut off.
func unbold(title string) string {
	if n := strings.Count(title, "**"); n%2 == 1 {
		return strings.Replace(title, "**", "", 1)
	} else if n == 2 && strings.HasPrefix(title, "**") {
		return strings.ReplaceAll(title, "**", "")
	}
	return title
}
