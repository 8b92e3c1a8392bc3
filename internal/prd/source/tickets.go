package source

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd"
)

// maxTicketDepth is how many directories may lie between a ticket and its source.
const maxTicketDepth = 4

// tickets is a directory with one markdown file for each story.
type tickets struct {
	dir string
	// only narrows the source to one file in dir, and the BUG tickets beside it.
	only string
}

type ticketFile struct {
	prd.Ticket
	name string
	data []byte
}

func (t tickets) Path() string { return path.Join(t.dir, t.only) }

var (
	notWork      = regexp.MustCompile(`^[._]|TEMPLATE|(?i)^(?:\d+[-_ ])?(?:readme|index|agents|claude|changelog|(?:(?:ticket|task|change)[-_ .]?)?templates?)(?:\.\w+)?$|\.template\.\w+$`)
	numberedName = regexp.MustCompile(`^\pL*[-_]?\d`)
)

func (t tickets) Owns(name string) bool {
	rest, inside := strings.CutPrefix(name, t.dir+"/")
	if t.dir == "." {
		rest, inside = name, true
	}
	if t.only != "" {
		return inside && (rest == t.only || prd.IsBug(rest) && isMarkdown(rest) && !strings.Contains(rest, "/"))
	}
	return inside && isMarkdown(rest) && !slices.ContainsFunc(strings.Split(rest, "/"), notWork.MatchString)
}

// walk adds the names of the tickets under dir.
func (t tickets) walk(root fs.FS, dir string, depth int, names, warnings *[]string) error {
	entries, err := list(root, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.IsDir() && (t.only != "" || notWork.MatchString(entry.Name())):
		case entry.IsDir() && depth == maxTicketDepth:
			*warnings = append(*warnings, name+": this directory is too deep, and is not read; move its tickets up")
		case entry.IsDir():
			if err := t.walk(root, name, depth+1, names, warnings); err != nil {
				return err
			}
		case !t.Owns(name):
		case !entry.Type().IsRegular():
			*warnings = append(*warnings, name+": this is a symbolic link or a special file, and is not read; replace it with an ordinary one")
		case len(*names) == 2*prd.MaxStories:
			return refuse("%s: there are more than 1,000 tickets, which is the limit; move finished ones elsewhere", t.dir)
		default:
			*names = append(*names, name)
		}
	}
	return nil
}

// load reads every ticket. A directory that is not there has none, since git keeps no empty directories.
func (t tickets) load(root fs.FS) (files []*ticketFile, warnings []string, err error) {
	var names []string
	if err := t.walk(root, t.dir, 0, &names, &warnings); err != nil {
		return nil, nil, err
	}
	in, owners := reader{root: root}, map[string]string{}
	for _, name := range names {
		f := &ticketFile{name: name}
		if f.data, err = in.read(name); err != nil {
			return nil, nil, err
		}
		var own []string
		if f.Ticket, own, err = prd.ParseTicket(f.data); err != nil {
			return nil, nil, errorWithin(name, err)
		}
		f.ID = strings.TrimSuffix(path.Base(name), path.Ext(name))
		if err := prd.CheckID(f.ID); err != nil {
			return nil, nil, refuse("%s: a ticket's id is its file's name, and %v", t.dir, err)
		}
		if other := owners[f.ID]; other != "" {
			return nil, nil, refuse("%s and %s have the duplicate id %q; rename one", other, name, f.ID)
		}
		if f.Title == "" && f.Description == "" && len(f.Criteria) == 0 && !f.Formal {
			warnings = append(warnings, name+": the ticket is empty, and is not read; say what is to be done")
			continue
		}
		owners[f.ID] = name
		f.Title = cmp.Or(f.Title, f.ID)
		files, warnings = append(files, f), append(warnings, within(name, append(own, t.settle(f)...))...)
	}
	return files, warnings, nil
}

// settle gives a ticket that states no status that of its directory, such as done/.
func (t tickets) settle(f *ticketFile) (warnings []string) {
	filed := prd.Todo
	for step := range strings.SplitSeq(strings.TrimPrefix(path.Dir(f.name), t.dir), "/") {
		if status, known := prd.StatusOf(step); known {
			filed = status
		} else if strings.EqualFold(step, "archive") {
			filed = prd.Skipped
		}
	}
	if f.Status == prd.Todo && (filed == prd.Done || filed == prd.Skipped) {
		warnings = append(warnings, "the ticket's status is open, which counts for more than its directory; set it to done if it is")
	}
	f.Status = cmp.Or(f.Status, filed)
	return warnings
}

func (t tickets) Read(root fs.FS) (prd.PRD, []string, error) {
	files, warnings, err := t.load(root)
	if err != nil {
		return prd.PRD{}, nil, err
	}
	slices.SortStableFunc(files, func(a, b *ticketFile) int {
		return cmp.Or(cmp.Compare(a.date(), b.date()), cmp.Compare(natural(a.ID), natural(b.ID)))
	})
	first, last := 1, 0
	for _, f := range files {
		if f.Ranked {
			first, last = min(first, f.Priority), max(last, f.Priority)
		}
	}
	ids := ticketNames(files)
	var p prd.PRD
	for _, f := range files {
		if f.Doing {
			f.Priority = first - 1
		} else if !f.Ranked {
			f.Priority = last + 1
		}
		warnings = append(warnings, f.link(ids)...)
		p.Stories = append(p.Stories, f.Story)
	}
	return validated(t.Path(), p, warnings)
}

// date orders the tickets whose names have no number to order them by.
func (f *ticketFile) date() string {
	if numberedName.MatchString(f.ID) {
		return ""
	}
	return cmp.Or(f.Created, "undated")
}

var digits = regexp.MustCompile(`\d+`)

// natural returns a key by which T2 sorts before T10, and equals t002.
func natural(name string) string {
	return digits.ReplaceAllStringFunc(strings.ToLower(name), func(n string) string {
		return fmt.Sprintf("%020s", strings.TrimLeft(n, "0"))
	})
}

var leadingNumber = regexp.MustCompile(`^[\pL_-]*\d+(?:\.\d+)*`)

// ticketNames maps each way of naming a ticket to its id: the number that its file's name starts with, the id in
// its front matter, and its file's name, each winning over the one before.
func ticketNames(files []*ticketFile) map[string]string {
	ids := map[string]string{}
	for _, f := range files {
		number := natural(leadingNumber.FindString(f.ID))
		if _, shared := ids[number]; shared {
			ids[number] = ""
		} else {
			ids[number] = f.ID
		}
	}
	for _, f := range files {
		ids[natural(f.Alias)] = f.ID
	}
	for _, f := range files {
		ids[natural(f.ID)] = f.ID
	}
	for _, f := range files {
		ids[f.ID], ids[path.Base(f.name)] = f.ID, f.ID
	}
	return ids
}

// link resolves a ticket's dependencies. An unknown one is only a warning, because finished tickets get deleted.
func (f *ticketFile) link(ids map[string]string) (warnings []string) {
	references := f.DependsOn
	if len(references) > 0 {
		f.DependsOn = nil
	}
	for _, reference := range references {
		id := cmp.Or(ids[path.Base(reference)], ids[natural(reference)])
		if id != "" && !slices.Contains(f.DependsOn, id) {
			f.DependsOn = append(f.DependsOn, id)
		} else if id == "" && f.Status != prd.Done && len(warnings) < maxWarnings {
			warnings = append(warnings, fmt.Sprintf("%s: the dependency %.60q is not a ticket here, and is ignored; use a ticket's file name", f.name, reference))
		}
	}
	return warnings
}

func (t tickets) Write(root fs.FS, p prd.PRD) (edits []git.Edit, err error) {
	files, _, err := t.load(root)
	if err != nil {
		return nil, err
	}
	byID := map[string]*ticketFile{}
	for _, f := range files {
		byID[f.ID] = f
	}
	for _, s := range p.Stories {
		var own []git.Edit
		if f := byID[s.ID]; f == nil {
			own, err = t.add(root, s)
		} else if !f.Shows(s) {
			own, err = f.update(root, s)
		}
		if err != nil {
			return nil, err
		}
		edits = append(edits, own...)
	}
	return edits, nil
}

func (t tickets) add(root fs.FS, s prd.Story) ([]git.Edit, error) {
	if err := prd.CheckID(s.ID); err != nil {
		return nil, errorWithin(t.Path(), err)
	}
	name := path.Join(t.dir, s.ID+".md")
	if !t.Owns(name) {
		return nil, refuse("%s: a ticket named %q would not be read back; give the story an id such as BUG-001", t.Path(), s.ID)
	}
	edit, err := create(root, name, prd.MarshalTicket(s))
	return []git.Edit{edit}, err
}

func (f *ticketFile) update(root fs.FS, want prd.Story) ([]git.Edit, error) {
	after, err := prd.UpdateTicket(f.data, want)
	if err != nil {
		return nil, errorWithin(f.name, err)
	}
	return change(root, f.name, f.data, after), nil
}

// Claim marks an open ticket `doing`.
func (t tickets) Claim(root fs.FS, id string) ([]git.Edit, error) {
	files, _, err := t.load(root)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(files, func(f *ticketFile) bool { return f.ID == id })
	switch {
	case i < 0 || files[i].Status != prd.Todo:
		return nil, refuse("%s: there is no open ticket %q to claim", t.Path(), id)
	case files[i].Doing:
		return nil, nil
	}
	return files[i].update(root, prd.Story{Status: prd.Doing})
}
