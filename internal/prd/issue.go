package prd

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"ralph/internal/text/textfile"
)

// Kind is what an issue asks for.
type Kind string

// The kinds of issue.
const (
	// KindStories: the issue holds the stories.
	KindStories Kind = "stories"
	// KindSource: it names a source in the repository.
	KindSource Kind = "source"
	// KindLoop: it names a RALPH.md package.
	KindLoop Kind = "loop"
	// KindProse: it only describes what is wanted.
	KindProse Kind = "prose"
)

// Issue is what an issue's body says.
type Issue struct {
	Kind Kind
	PRD  PRD
	// Ticket is set when the whole text is one story, as any issue with acceptance criteria is.
	Ticket bool
	// Path is clean and lies inside the repository.
	Path string
	// View is how to read the source at Path.
	View View
	Args map[string]string
	// Prose is what the body says besides its stories, without HTML comments. It is empty when they hold all of it.
	Prose    string
	Warnings []string
}

// FromIssue reads an issue. Every error is an *Error, with the lines and columns of the body. HTML comments are
// never read.
func FromIssue(title, body string) (Issue, error) {
	text, _, err := Decode([]byte(body))
	if err != nil {
		return Issue{}, err
	}
	visible := textfile.BlankComments((&report{text: text}).unfence(text))
	if strings.TrimSpace(visible) == "" || onlyScaffolding(textfile.Lines(visible), false) {
		return Issue{}, refuse("the issue's body is empty; paste a PRD into it, or describe what you want built")
	}
	issue, err := readTyped(oneLine(title), text)
	if issue.Kind == KindStories {
		issue.PRD.Project = cmp.Or(issue.PRD.Project, shorten(oneLine(title), maxTitleRunes))
	}
	return issue, err
}

type issueReader struct {
	title, text, visible string
	lines                []textfile.Line
	// plans is set if a checklist, or a heading for each task, may be the issue's stories.
	plans bool
}

// read prefers JSON that is certainly for Ralph, then markdown, then JSON that may be.
func (in issueReader) read() (Issue, error) {
	blocks := findBlocks(in.text, in.visible, in.lines)
	invited := invitation.MatchString(in.title) || slices.ContainsFunc(outside(in.lines, blocks), func(l textfile.Line) bool {
		return invitation.MatchString(l.Text)
	})
	alone := len(blocks) == 1 && onlyScaffolding(outside(in.lines, blocks), true)
	var certain, likely, samples []block
	for _, b := range blocks {
		switch weight := b.weigh(); {
		case weight == certainly:
			certain = append(certain, b)
		case alone && b.isJSON(), weight == probably, weight == possibly && invited:
			likely = append(likely, b)
		case weight == possibly && b.err == nil:
			samples = append(samples, b)
		}
	}
	doc := scanStories(in.lines)
	withCriteria := slices.ContainsFunc(doc.stories, func(s markdownStory) bool { return s.labelled })
	if len(certain) > 0 && !withCriteria {
		return in.readBlock(certain)
	}
	in.plans = len(likely) == 0 && !slices.ContainsFunc(in.lines, listsIssue)
	if issue, ok, err := in.readMarkdown(in.text, 0, in.lines); ok {
		return issue, err
	}
	if issue, ok, err := in.readFencedMarkdown(blocks, alone); ok {
		return issue, err
	}
	if len(likely) > 0 {
		return in.readBlock(likely)
	}
	r := report{text: in.text}
	r.warnOfTasks(in.lines, "the issue lists other issues, and only those are built")
	for _, b := range samples {
		r.warn(nowhere, `the JSON at line %d was taken for a sample; if it is the PRD, name its list "userStories"`, b.linesAbove+1)
	}
	return Issue{Kind: KindProse, Prose: paragraphs(StripComments(in.text)), Warnings: r.warnings.list()}, nil
}

// invitation is how a person announces that the JSON in an issue is for Ralph.
var invitation = regexp.MustCompile(`(?i)\b(prd|stories|ralph)\b`)

// maxMarkupBytes is the longest line that may be nothing but markup.
const maxMarkupBytes = 500

var markup = regexp.MustCompile(`(?i)<summary>.*?</summary>|</?(details|summary|p|div|br|pre|code)\b[^<>]*>|_No response_`)

// onlyScaffolding reports whether lines hold nothing but what an issue form or a collapsed section leaves behind.
// Headings count as text unless they are of a form's level, or anyHeading is set.
func onlyScaffolding(lines []textfile.Line, anyHeading bool) bool {
	return !slices.ContainsFunc(lines, func(l textfile.Line) bool {
		switch l.Role {
		case textfile.Heading:
			return !anyHeading && (l.Level != 3 || storyHeading.MatchString(l.Title()))
		case textfile.Plain, textfile.Code:
			text := strings.TrimSpace(l.Text)
			return len(text) > maxMarkupBytes || strings.TrimSpace(markup.ReplaceAllString(text, "")) != ""
		}
		return false
	})
}

// readMarkdown reads lines as a ticket or a markdown PRD, if they are one.
func (in issueReader) readMarkdown(text string, linesAbove int, lines []textfile.Line) (Issue, bool, error) {
	r := report{text: text, linesAbove: linesAbove}
	t := r.scanTicket(lines)
	_, hasStatus := t.front["status"]
	if err := r.err(); err != nil && slices.ContainsFunc(lines, isStatusLine) {
		return Issue{}, true, err
	}
	doc := scanStories(lines)
	if in.plans && !hasStatus {
		if plan := scanMarkdown(lines); !plan.isTicket() || !t.hasCriteria() {
			doc = plan
		}
		if c := scanChecklist(lines, true); c.winsOver(doc) && (c.isSpecKit() || !t.hasCriteria() || !slices.ContainsFunc(c.outside(), opensCriteria)) {
			r = report{text: text, linesAbove: linesAbove}
			issue := Issue{Kind: KindStories, PRD: r.readChecklist(c, false, requirements{})}
			issue.Prose, issue.PRD.Description, issue.Warnings = issue.PRD.Description, "", r.warnings.list()
			return issue, true, r.err()
		}
	}
	if len(doc.stories) > 0 && (!hasStatus || len(doc.stories) > 1) {
		r = report{text: text, linesAbove: linesAbove}
		p, _ := r.readMarkdown(doc)
		return Issue{Kind: KindStories, PRD: p, Warnings: r.warnings.list()}, true, r.err()
	}
	if !hasStatus && !t.hasCriteria() {
		return Issue{}, false, nil
	}
	issue := r.ticketIssue(t, in.title, lines)
	return issue, true, r.err()
}

// noResponse is what an issue form writes for a field that was left empty.
const noResponse = "_No response_"

func (t ticket) hasCriteria() bool {
	return t.labelled && len(t.criteria) > 0 && t.criteria[0] != noResponse
}

// ticketIssue makes one story of a whole issue.
func (r *report) ticketIssue(t ticket, title string, lines []textfile.Line) Issue {
	ticket := r.readTicket(t)
	d := draft{Story: ticket.Story, at: 0}
	d.ID, d.Title, d.Status = cmp.Or(ticket.Alias, "US-001"), cmp.Or(d.Title, title), cmp.Or(d.Status, Todo)
	if f := t.all()["dependson"]; anyID.MatchString(f.value) {
		r.warn(f.line.Start, "the issue is one story, so Ralph does not wait for %.60q; label the issue once that is done", f.value)
		d.Description = joinParagraphs(d.Description, "Depends on: "+f.value)
	}
	if t.labelled {
		r.warnOfTasks(lines, "the issue has acceptance criteria, so it is one story and these are its steps")
	}
	d.DependsOn = nil
	d.Tidy()
	p := PRD{Stories: r.finish([]draft{d})}
	return Issue{Kind: KindStories, PRD: p, Ticket: true, Warnings: r.warnings.list()}
}

func isStatusLine(l textfile.Line) bool {
	name, _, _ := label(l)
	return name == "status"
}

// readFencedMarkdown reads the markdown that an issue form, or a careful author, has put in a code block.
func (in issueReader) readFencedMarkdown(blocks []block, alone bool) (Issue, bool, error) {
	for _, b := range blocks {
		if alone || b.language == "markdown" || b.language == "md" {
			if issue, ok, err := in.readMarkdown(b.text, b.linesAbove, textfile.Lines(textfile.BlankComments(b.text))); ok {
				issue.Prose = in.beside(b)
				return issue, true, err
			}
		}
	}
	return Issue{}, false, nil
}

// readBlock is readOnly, with the text around the block.
func (in issueReader) readBlock(blocks []block) (Issue, error) {
	issue, err := readOnly(blocks)
	r := report{text: in.text}
	r.warnOfTasks(outside(in.lines, blocks), "only the stories of the JSON are built")
	issue.Prose, issue.Warnings = in.beside(blocks[0]), append(issue.Warnings, r.warnings.list()...)
	return issue, err
}

// beside returns the text around a block, or "" if that is only what a form leaves behind.
func (in issueReader) beside(b block) string {
	lines := outside(in.lines, []block{b})
	if onlyScaffolding(lines, false) {
		return ""
	}
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(l.Text + "\n")
	}
	return paragraphs(text.String())
}

// readOnly reads the one block that is for Ralph, and refuses to choose among several.
func readOnly(blocks []block) (Issue, error) {
	for _, b := range blocks {
		var syntax *textfile.Error
		if errors.As(b.err, &syntax) {
			return Issue{}, refuse("line %d, column %d: %s", b.linesAbove+syntax.Line, syntax.Column, syntax.Cause)
		}
	}
	b := blocks[0]
	if len(blocks) > 1 {
		return Issue{}, refuse("line %d, column 1: this is a second PRD, after the one at line %d; keep one, or merge their stories",
			blocks[1].linesAbove+1, b.linesAbove+1)
	}
	r := report{text: b.text, linesAbove: b.linesAbove}
	if b.hidden >= 0 {
		r.warn(b.hidden, "GitHub does not show this HTML comment, but it is part of a JSON string and is read; put the JSON in a code block")
	}
	issue := Issue{Kind: KindStories}
	if isPointer(b.root) {
		issue = r.readPointer(b.root.Members())
		issue.View = r.readView(b.root)
	} else if s, ok := r.findShape(b.root); ok {
		issue.PRD = r.readJSON(s)
	}
	issue.Warnings = r.warnings.list()
	return issue, r.err()
}

// isPointer reports whether root names a source or a loop, and holds no stories itself.
func isPointer(root textfile.Node) bool {
	return root.Get("prd", "loop").Exists() && len(search(root, maxWrappers)) == 0 ||
		root.Get("loop").IsString() && !root.Get(listKeys...).Exists()
}

func (r *report) readPointer(members textfile.Members) Issue {
	issue, target := Issue{Kind: KindSource, PRD: PRD{BaseBranch: oneLine(members.Get("baseBranch").Text())}}, members.Get("prd")
	if loop := members.Get("loop"); loop.Exists() {
		if target.Exists() {
			r.fail(loop.Offset(), `there is both a "prd" and a "loop"; keep one`)
		}
		issue.Kind, target, issue.Args = KindLoop, loop, r.readArgs(members.Get("args"))
	}
	written := strings.ReplaceAll(strings.TrimSpace(target.Text()), `\`, "/")
	issue.Path = path.Clean(written)
	if !target.IsString() || written == "" || !InsideRepository(issue.Path) {
		r.fail(target.Offset(), `%q must be a path inside the repository, from its root, such as "docs/tickets" or "loops/tidy"`, target.Name)
		issue.Path = ""
	}
	return issue
}

// maxPathBytes is the longest path that Linux takes.
const maxPathBytes = 4096

// InsideRepository reports whether a clean, slash-separated path names a tracked place under a repository's root.
func InsideRepository(name string) bool {
	return fs.ValidPath(name) && len(name) <= maxPathBytes && !strings.ContainsFunc(name, unicode.IsControl) &&
		!strings.Contains(name, ":/") && !slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git")
}

func (r *report) readArgs(args textfile.Node) map[string]string {
	values := map[string]string{}
	if !args.IsNull() && !args.IsObject() {
		r.fail(args.Offset(), `"args" must be an object; write "args": {"name": "value"}`)
		return values
	}
	for arg := range args.Children() {
		if arg.IsNull() || arg.IsObject() || arg.IsArray() {
			r.fail(arg.Offset(), "the argument %.40q is not a string, number or boolean; write its value in quotes", arg.Name)
		}
		values[arg.Name] = arg.Text()
	}
	return values
}
