// Package source finds a repository's stories, in whichever tool's format they are, and writes their status back
// in that format.
package source

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/text/textfile"
)

// Source is a place that holds stories. It keeps no copy of them: each call looks at the root that it is given.
type Source interface {
	// Path is relative to the root.
	Path() string
	// Owns reports whether a file holds stories, their status or their Context, so that no session may change it.
	Owns(path string) bool
	// Read returns the stories and warnings. A refusal is a *prd.Error; after one from validation, the PRD still
	// holds what was read.
	Read(root fs.FS) (prd.PRD, []string, error)
	// Write returns the edits that make the files under root show p's statuses, and hold p's stories that they
	// lack. Nothing else changes, and stories that are not in p are left alone.
	Write(root fs.FS, p prd.PRD) ([]git.Edit, error)
}

// Claimer is a Source that can show others which story is being worked on. A claimed story reads as Todo, with a
// priority ahead of the rest.
type Claimer interface {
	Claim(root fs.FS, id string) ([]git.Edit, error)
}

// Open returns the source at a path from the root: a JSON file, a markdown PRD or plan, a ticket, a spec folder, a
// Golems directory or a directory of tickets. Any other directory is searched as Find searches the root.
func Open(root fs.FS, name string) (Source, error) {
	name = path.Clean(name)
	if !prd.InsideRepository(name) {
		return nil, refuse("%.200q is not a path inside the repository; give one from its root, such as docs/tickets", name)
	}
	if name == "." {
		return Find(root)
	}
	info, err := stat(root, name)
	switch {
	case err != nil:
		return nil, err
	case path.Base(name) == beadsDir || path.Base(path.Dir(name)) == beadsDir:
		return nil, refuse("%s belongs to Beads, whose files may be out of date; run Ralph locally with bd installed and no path", name)
	case info.IsDir():
		return openDirectory(root, name)
	case path.Base(name) == golemsIndex && isGolems(root, path.Dir(name)):
		return golems{dir: path.Dir(name)}, nil
	case isMarkdown(name):
		return openMarkdown(root, name)
	}
	return jsonFile(name), nil
}

func openDirectory(root fs.FS, dir string) (Source, error) {
	if isGolems(root, dir) {
		return golems{dir: dir}, nil
	}
	if isTicketDirectory(dir) {
		return tickets{dir: dir}, nil
	}
	s, err := findIn(root, dir)
	if errors.Is(err, ErrNotFound) {
		s, err = choose(root, plansIn(root, dir))
	}
	switch {
	case !errors.Is(err, ErrNotFound):
		return s, err
	case exists(root, path.Join(dir, "proposal.md")) || exists(root, path.Join(dir, "design.md")) && exists(root, path.Join(dir, "requirements.md")):
		if !isQueue(root, dir) {
			return nil, refuse("%s describes work but has no %s; write one, or let `ralph plan` make stories of it", dir, tasksFile)
		}
	case isProse(root, dir):
		return nil, refuse("%s holds no PRD and no RALPH.md, and none of its markdown has a ticket's status or acceptance criteria; "+
			"add those, or name another path", dir)
	}
	return tickets{dir: dir}, nil
}

// openMarkdown tells a ticket from a PRD. A file that is neither is read as a PRD, whose error says what it lacks.
func openMarkdown(root fs.FS, name string) (Source, error) {
	data, err := (&reader{root: root}).read(name)
	if err != nil {
		return nil, err
	}
	outline := prd.Document{Name: name}.Outline(data)
	t, _, err := prd.ParseTicket(data)
	ticket := tickets{dir: path.Dir(name), only: path.Base(name)}
	queued := isTicketDirectory(ticket.dir)
	switch {
	case isPRDName(ticket.only), outline.UserStories > 1, strings.HasPrefix(t.Title, "PRD:") && !t.FrontMatter && !queued,
		outline.Plan && !queued && (!t.FrontMatter || slices.Contains(storyDocuments, strings.ToLower(ticket.only))):
		return markdownFile(root, name), nil
	case queued, t.FrontMatter, outline.UserStories == 0 && (t.Formal && !isPlanName(ticket.only) || err != nil):
		return ticket, nil
	}
	return markdownFile(root, name), nil
}

// isPlanName reports whether a file is named for a whole plan, which must not be taken for one story.
func isPlanName(base string) bool {
	return slices.Contains([]string{tasksFile, "fixplan.md", "implementationplan.md"}, textfile.Fold(base))
}

func isMarkdown(name string) bool {
	ext := strings.ToLower(path.Ext(name))
	return ext == ".md" || ext == ".markdown"
}

func isPRDName(base string) bool { return isMarkdown(base) && prd.IsPRDName(base) }

func isTicketDirectory(dir string) bool {
	base := textfile.Fold(path.Base(dir))
	return base == "tickets" || base == "changes" && path.Base(path.Dir(dir)) != "openspec"
}

func refuse(format string, args ...any) error {
	return &prd.Error{Problems: []string{fmt.Sprintf(format, args...)}}
}

// within puts a file's name before each message.
func within(name string, messages []string) []string {
	var named []string
	for _, message := range messages {
		named = append(named, name+": "+message)
	}
	return named
}

// errorWithin is within for an error, which may be nil.
func errorWithin(name string, err error) error {
	var refusal *prd.Error
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal):
		return &prd.Error{Problems: within(name, refusal.Problems)}
	}
	return refuse("%s: %v", name, err)
}

// maxWarnings bounds what a directory's files may say together.
const maxWarnings = 100

// validated ends the Read of a source that has many files, and may be empty.
func validated(name string, p prd.PRD, warnings []string) (prd.PRD, []string, error) {
	if len(warnings) > maxWarnings {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("and %d more", len(warnings)-maxWarnings))
	}
	if len(p.Stories) == 0 {
		return p, warnings, nil
	}
	return p, append(warnings, within(name, prd.Advise(p))...), errorWithin(name, prd.Validate(p))
}
