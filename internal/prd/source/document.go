package source

import (
	"io/fs"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd"
)

// document is one file that holds every story: JSON, a markdown PRD or a checklist.
type document struct {
	name     string
	markdown bool
	view     prd.View
	// context names the documents that describe the work. They are read, and never written.
	context []string
	// reserved holds the places where a new file would change the next reading.
	reserved reserved
}

func jsonFile(name string) Source { return &document{name: name} }

func markdownFile(root fs.FS, name string) Source {
	return &document{name: name, markdown: true, context: documentsBeside(root, name), reserved: reservedBeside(root, name)}
}

// As returns the source read in another view. It refuses a view that the source cannot have.
func As(s Source, view prd.View) (Source, error) {
	d, isDocument := s.(*document)
	switch {
	case view.Tag != "" && (!isDocument || d.markdown):
		return nil, refuse("%s is not a Task Master file, so it has no tag %.60q; leave the tag out", s.Path(), view.Tag)
	case view.Group && (!isDocument || !d.markdown):
		return nil, refuse("%s is not a checklist, so it has no tasks to group; leave the grouping out", s.Path())
	case !isDocument:
		return s, nil
	}
	viewed := *d
	viewed.view = view
	return &viewed, nil
}

// OpenAs is Open, and then As.
func OpenAs(root fs.FS, name string, view prd.View) (Source, error) {
	s, err := Open(root, name)
	if err != nil {
		return nil, err
	}
	return As(s, view)
}

// ViewOf returns the view in which a source is read.
func ViewOf(s Source) prd.View {
	if d, ok := s.(*document); ok {
		return d.view
	}
	return prd.View{}
}

// Context returns the files that a source owns although they hold no stories, such as a spec folder's design.
func Context(s Source) []string {
	if d, ok := s.(*document); ok {
		return d.context
	}
	return nil
}

func (d *document) Path() string { return d.name }

func (d *document) Owns(name string) bool {
	return name == d.name || slices.Contains(d.context, name) || d.reserved.holds(name)
}

func (d *document) parse(data []byte, context []string) (prd.PRD, []string, error) {
	if d.markdown {
		return prd.Document{Name: d.name, Group: d.view.Group, Context: context}.Parse(data)
	}
	return prd.ParseTag(data, d.view.Tag)
}

func (d *document) update(data []byte, p prd.PRD) ([]byte, error) {
	if d.markdown {
		return prd.Document{Name: d.name, Group: d.view.Group}.Update(data, p)
	}
	return prd.UpdateTag(data, d.view.Tag, p)
}

func (d *document) Read(root fs.FS) (prd.PRD, []string, error) {
	data, err := (&reader{root: root}).read(d.name)
	if err != nil {
		return prd.PRD{}, nil, err
	}
	context, told, unread := readDocuments(root, d.context)
	p, warnings, err := d.parse(data, context)
	p.Description = strings.TrimSpace(p.Description + "\n\n" + told)
	return p, append(within(d.name, warnings), unread...), errorWithin(d.name, err)
}

func (d *document) Write(root fs.FS, p prd.PRD) ([]git.Edit, error) {
	before, err := (&reader{root: root}).read(d.name)
	if err != nil {
		return nil, err
	}
	after, err := d.update(before, p)
	if err != nil {
		return nil, errorWithin(d.name, err)
	}
	if err := d.verify(after, p); err != nil {
		return nil, err
	}
	return change(root, d.name, before, after), nil
}

// verify reads a write back, because a story that is lost in the file would be lost for good: one added after a
// code fence that is never closed, say.
func (d *document) verify(data []byte, want prd.PRD) error {
	got, _, err := d.parse(data, nil)
	if err != nil {
		return errorWithin(d.name+", once updated", err)
	}
	for _, s := range want.Stories {
		if got.Story(s.ID) == nil {
			return refuse("%s: story %.60q would not be read back; close any open code fence or comment in the last story", d.name, s.ID)
		}
	}
	return nil
}
