package prd

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

var (
	// storyHeading matches "US-001: Title", "Story 2 - Title" and "[BUG-3] Title".
	storyHeading = regexp.MustCompile(`(?i)^[^\pL\d]*(?:\d+(?:\.\d+)*\.?\s+)?(?:((?:user[ -])?story)\s+#?([^\s:*\]]*\d[\w-]*)|([a-z]{1,10}(?:[-_][a-z]{1,10})?[-_]?\d+(?:[.-]\d+)*[a-z]?))(?:$|[\s\x{a0}\]*:.)]+(?:[-–—]\s+)?)`)
	plainStoryID = regexp.MustCompile(`(?i)^(US|BUG)[-_]`)
	hashedStory  = regexp.MustCompile(`(?i)^#{2,6}\s*(US|BUG)-\d`)
	requirement  = regexp.MustCompile(`(?i)^N?FR`)
	prdPrefix    = regexp.MustCompile(`(?i)^(?:PRD|Product Requirements? Document|Feature Specification)\b\s*(?:\(PRD\))?\s*[:–—-]?\s*`)
)

// markdownStory is one story's place in a markdown PRD.
type markdownStory struct {
	id, title string
	heading   textfile.Line
	// first and last bound the story's lines below its heading.
	first, last int
	section
}

// markdown is a markdown PRD. Its lines are those of the text with the comments blanked out.
type markdown struct {
	lines   []textfile.Line
	stories []markdownStory
	// word is what the headings call a story, such as "task". It is empty for user stories.
	word string
}

// ParseMarkdown reads and validates a markdown PRD, as Parse does JSON. A story is done if its `**Status:**` line
// says so or, without one, if all its boxes are ticked.
func ParseMarkdown(data []byte) (p PRD, warnings []string, err error) {
	text, _, err := Decode(data)
	if err != nil {
		return PRD{}, nil, err
	}
	r := report{text: text}
	p, _ = r.readMarkdown(scanMarkdown(textfile.Lines(textfile.BlankComments(text))))
	return p, r.warnings.list(), r.err()
}

// scanStories finds the headings of user stories.
func scanStories(lines []textfile.Line) markdown {
	doc := markdown{lines: lines}
	// listLevel is the level of the "User Stories" heading that the scan is under.
	var listLevel uint8
	for i := 0; i < len(lines) && len(doc.stories) <= 2*MaxStories; i++ {
		l := asHeading(lines[i])
		if l.Role != textfile.Heading {
			continue
		}
		if l.Level <= listLevel {
			listLevel = 0
		}
		name, open := foldLabel(l.Title()), len(doc.stories) > 0 && doc.stories[len(doc.stories)-1].last == len(lines)
		inside := open && l.Level > doc.stories[len(doc.stories)-1].heading.Level
		story, isStory := storyAt(l, lines[i+1:], listLevel > 0 && !inside)
		if open && (isStory || !inside) {
			doc.stories[len(doc.stories)-1].last = i
		}
		if isStory {
			story.first, story.last = i+1, len(lines)
			doc.stories = append(doc.stories, story)
		} else if strings.HasSuffix(name, "stories") {
			listLevel = l.Level
		}
	}
	for i := range doc.stories {
		s := &doc.stories[i]
		s.section = readSection(lines[s.first:s.last])
	}
	return doc
}

// asHeading treats **US-001: Title** as a heading of the lowest level, and ###US-001 as if it had its space.
func asHeading(l textfile.Line) textfile.Line {
	text := strings.TrimSpace(l.Text)
	switch {
	case l.Role != textfile.Plain:
	case strings.HasPrefix(text, "**US-") && strings.HasSuffix(text, "**"):
		l.Role, l.Level = textfile.Heading, 6
	case hashedStory.MatchString(text):
		l.Role, l.Level = textfile.Heading, uint8(len(text)-len(strings.TrimLeft(text, "#"))) //nolint:gosec // at most 6
	}
	return l
}

// storyAt decides whether a heading opens a story. US-001, BUG-001 and "Story 1" always do. Any other id, or any
// heading in the list of stories, does if criteria follow it.
func storyAt(l textfile.Line, below []textfile.Line, listed bool) (markdownStory, bool) {
	s := markdownStory{heading: l, title: l.Title()}
	m := storyHeading.FindStringSubmatch(s.title[:min(len(s.title), 2*MaxIDBytes)])
	if m != nil {
		s.id, s.title = m[2]+m[3], s.title[len(m[0]):]
		if strings.Count(s.title, "**")%2 == 1 {
			s.title = strings.TrimSuffix(s.title, "**")
		}
		if m[1] != "" || plainStoryID.MatchString(s.id) {
			return s, true
		}
	}
	numbered := m != nil && l.Level > 1 && !requirement.MatchString(s.id)
	if !numbered && !listed || opensCriteria(l) || foldLabel(s.title) == "description" {
		return s, false
	}
	for _, next := range below {
		if opensCriteria(next) {
			return s, true
		}
		if next = asHeading(next); next.Role == textfile.Heading && foldLabel(next.Title()) != "description" {
			break
		}
	}
	return s, false
}

func (r *report) readMarkdown(doc markdown) (PRD, []draft) {
	switch {
	case len(doc.stories) == 0:
		r.fail(nowhere, `there are no stories; give each one a heading such as "### US-001: Title", with its acceptance criteria in a list below, `+
			"or a box such as \"- [ ] Title\"; `ralph plan` makes stories of prose")
		return PRD{}, nil
	case len(doc.stories) > 2*MaxStories:
		r.fail(nowhere, "%v", tooManyStories())
		return PRD{}, nil
	}
	drafts := make([]draft, len(doc.stories))
	for i, s := range doc.stories {
		d := &drafts[i]
		d.at, d.ID, d.Title, d.Description, d.Criteria = s.heading.Start, s.id, unescape(s.title), s.description, s.criteria
		if strings.Count(d.Title, "~~") == 1 && struck.MatchString(s.heading.Title()) {
			d.Title = "~~" + d.Title // the opening mark stood before the id
		}
		r.readFields(d, s.fields)
		if m := statedPriority.FindStringSubmatch(d.Title); m != nil && !d.ranked {
			d.Title = strings.Replace(d.Title, m[0], "", 1)
			r.rank(d, m[1])
		}
		d.Status = r.markdownStatus(s)
		r.tidy(d)
	}
	p := readProject(doc.outside())
	p.Stories = r.finish(drafts)
	r.warnOfUnread(doc, p, newDirectory(drafts))
	return p, drafts
}

func (r *report) markdownStatus(s markdownStory) Status {
	if f, ok := s.fields["status"]; ok {
		if status, known := StatusOf(f.value); known {
			return status
		}
		r.warn(f.start, "the status %.40q is unknown, and is ignored; use todo, done, blocked or skipped", f.value)
	}
	if allTicked(s.boxes) {
		return Done
	}
	return s.unstated()
}

func allTicked(boxes []box) bool {
	return len(boxes) > 0 && !slices.ContainsFunc(boxes, func(b box) bool { return !b.ticked })
}

// outside returns the lines that belong to no story.
func (doc markdown) outside() (outside []textfile.Line) {
	from := 0
	for _, s := range doc.stories {
		outside, from = append(outside, doc.lines[from:s.first-1]...), s.last
	}
	return append(outside, doc.lines[from:]...)
}

// readProject reads what lies outside the stories. All of it, the goals and non-goals too, is their shared description.
func readProject(outside []textfile.Line) PRD {

	var p PRD
	var text []string
	for i, l := range outside {
		name, f, _ := label(l)
		if l.Role == textfile.Heading && f.value == "" {
			f = valueUnder(outside[i+1:])
		}
		line := strings.TrimRight(l.Text, " \t")
		switch {
		case l.Level == 1 && p.Project == "":
			p.Project = shorten(oneLine(prdPrefix.ReplaceAllString(l.Title(), "")), maxTitleRunes)
		case (name == "basebranch" || name == "targetbranch") && !strings.Contains(f.value, " "):
			p.BaseBranch = cmp.Or(p.BaseBranch, oneLine(unwrap(f.value)))
		case fieldNames[name] == "branch" && !strings.Contains(f.value, " "):
			p.BranchName = cmp.Or(p.BranchName, oneLine(unwrap(f.value)))
		case l.Role == textfile.Underline, strings.EqualFold(strings.Trim(line, "[/]"), "PRD"), l.Level > 0 && strings.HasSuffix(name, "stories"):
		case line != "" || len(text) > 0 && text[len(text)-1] != "":
			text = append(text, line)
		}
	}
	p.Description = paragraphs(strings.Join(text, "\n"))
	return p
}
