package source

import (
	"io/fs"

	"ralph/internal/git"
	"ralph/internal/prd"
)

// document is one file that holds every story.
type document struct {
	name   string
	parse  func([]byte) (prd.PRD, []string, error)
	update func([]byte, prd.PRD) ([]byte, error)
}

func jsonFile(name string) Source { return &document{name, prd.Parse, prd.Update} }

func markdownFile(name string) Source { return &document{name, prd.ParseMarkdown, prd.UpdateMarkdown} }

func (d *document) Path() string { return d.name }

func (d *document) Owns(name string) bool { return name == d.name }

func (d *document) Read(root fs.FS) (prd.PRD, []string, error) {
	data, err := (&reader{root: root}).read(d.name)
	if err != nil {
		return prd.PRD{}, nil, err
	}
	p, warnings, err := d.parse(data)
	return p, within(d.name, warnings), errorWithin(d.name, err)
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
	got, _, err := d.parse(data)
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
