package prd

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// Document reads and updates a markdown file of stories, whether they are headings or the tasks of a checklist.
type Document struct {
	// Name is the file's path.
	Name string
	// Group makes one story of each heading of a checklist.
	Group bool
	// Context is the text of the documents whose requirements its tasks may cite.
	Context []string
}

// planName matches the files that are plans whatever else they say.
var planName = regexp.MustCompile(`(?i)^@?(?:tasks(?:-.*)?|todo|(?:(?:fix|implementation)[-_])?plan)\.(?:md|markdown)$`)

// specName matches the files whose requirements are stories even if the file has a status.
var specName = regexp.MustCompile(`(?i)^(?:spec|requirements)\.md$`)

// scan returns the document's headings or, if those are not its stories, its checklist.
func (d Document) scan(text string) (markdown, checklist) {
	lines := textfile.Lines(textfile.BlankComments(text))
	doc := scanMarkdown(lines)
	titled := slices.ContainsFunc(lines, func(l textfile.Line) bool { return l.Level == 1 && prdPrefix.MatchString(l.Title()) })
	if c := scanChecklist(lines, titled || IsPRDName(path.Base(d.Name))); c.winsOver(doc) {
		return markdown{}, c
	}
	return doc, checklist{}
}

// winsOver reports whether a text's stories are its tasks, and not its headings.
func (c checklist) winsOver(doc markdown) bool {
	labelled := slices.ContainsFunc(doc.stories, func(s markdownStory) bool { return s.labelled })
	return len(c.tasks) > 0 && (len(doc.stories) == 0 || c.isSpecKit() && !labelled)
}

// IsPRDName reports whether a markdown file's name says that it is a PRD.
func IsPRDName(base string) bool {
	base = strings.ToLower(base)
	return strings.HasPrefix(base, "prd-") || strings.HasPrefix(base, "prd_") || strings.HasPrefix(base, "prd.")
}

// Outline is what kind of stories a markdown file holds.
type Outline struct {
	// UserStories counts the headings of a markdown PRD.
	UserStories int
	// Plan is set for a checklist, and for a heading for each task or requirement, unless they are the steps of a ticket.
	Plan bool
}

// Outline looks at a file without validating it. Ralph's own writes never change the answer from a plan to a ticket.
func (d Document) Outline(data []byte) Outline {
	text, _, _ := Decode(data) // Parse reports what cannot be decoded
	doc, c := d.scan(text)
	if len(c.tasks) > 0 {
		formal := slices.ContainsFunc(c.outside(), func(l textfile.Line) bool { return opensCriteria(l) || statesStatus(l) })
		return Outline{Plan: !formal || c.isSpecKit() || planName.MatchString(path.Base(d.Name))}
	}
	if doc.word != "" {
		return Outline{Plan: !doc.isTicket() || planName.MatchString(path.Base(d.Name)) || specName.MatchString(path.Base(d.Name))}
	}
	return Outline{UserStories: len(doc.stories)}
}

// Parse is ParseMarkdown for either kind of file.
func (d Document) Parse(data []byte) (p PRD, warnings []string, err error) {
	text, _, err := Decode(data)
	if err != nil {
		return PRD{}, nil, err
	}
	r := report{text: text}
	doc, c := d.scan(text)
	if len(c.tasks) == 0 {
		p, _ = r.readMarkdown(doc)
	} else {
		var wanted requirements
		for _, other := range d.Context {
			wanted.add(other)
		}
		p = r.readChecklist(c, d.Group, wanted)
	}
	if len(c.tasks) > 0 || doc.word != "" {
		p.Project = cmp.Or(tasksPrefix.ReplaceAllString(p.Project, ""), d.folder())
	}
	if d.Group && !slices.ContainsFunc(c.units(true), func(u *unit) bool { return u.heading != nil }) {
		r.warn(nowhere, "grouping has no effect, because this is not a checklist with its tasks under headings")
	}
	return p, r.warnings.list(), r.err()
}

// folder names the work of a file such as specs/login/tasks.md, whose own name says nothing.
func (d Document) folder() string {
	name, dir := strings.ToLower(path.Base(d.Name)), path.Base(path.Dir(d.Name))
	if dir == "." || !slices.Contains([]string{"tasks.md", "requirements.md", "spec.md"}, name) {
		return ""
	}
	return shorten(oneLine(dir), maxTitleRunes)
}

// Update is UpdateMarkdown for either kind of file.
func (d Document) Update(data []byte, p PRD) ([]byte, error) {
	text, enc, err := Decode(data)
	if err != nil {
		return nil, err
	}
	_, c := d.scan(text)
	if len(c.tasks) == 0 {
		return UpdateMarkdown(data, p)
	}
	e := editor{text: text, newline: textfile.Newline(text)}
	e.updateChecklist(c, d.Group, p)
	return enc.Encode(textfile.Apply(text, e.splices)), nil
}
