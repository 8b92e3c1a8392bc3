package source

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/text/cut"
)

// ErrNotFound says that a repository has no stories in any of the usual places.
var ErrNotFound = errors.New("no stories found in prd.json, scripts/ralph/prd.json, prd-json/, docs/tickets/, " +
	"docs/changes/ or tasks/prd-*.md, and no plan such as tasks.md or fix_plan.md; write one of these, or name another path")

// Find returns the source in the usual places. Of several, it takes the one with unfinished stories, and refuses to
// choose if more than one has any. Plans count only where there is no PRD and no queue, since they often lie beside one.
func Find(root fs.FS) (Source, error) {
	if s, err := findIn(root, "."); !errors.Is(err, ErrNotFound) {
		return s, err
	}
	return choose(root, rootPlans(root, "."))
}

func findIn(root fs.FS, dir string) (Source, error) {
	found, err := candidates(root, dir)
	if err != nil {
		return nil, err
	}
	return choose(root, found)
}

func choose(root fs.FS, found []Source) (Source, error) {
	switch {
	case len(found) == 0:
		return nil, ErrNotFound
	case len(found) == 1:
		return found[0], nil
	}
	choice := found[0]
	var unfinished []string
	for _, s := range found {
		if hasWork(root, s) {
			choice, unfinished = s, append(unfinished, s.Path())
		}
	}
	if len(unfinished) > 1 {
		return nil, refuse("it is ambiguous which stories to use, because %s each have unfinished ones; name one, as in --prd %s",
			cut.Truncate(strings.Join(unfinished, " and "), 1000), unfinished[0])
	}
	return choice, nil
}

// hasWork counts a source that cannot be read, so that its error is not passed over.
func hasWork(root fs.FS, s Source) bool {
	p, _, err := s.Read(root)
	return err != nil || slices.ContainsFunc(p.Stories, func(s prd.Story) bool { return s.Status == prd.Todo || s.Status == prd.Blocked })
}

func candidates(root fs.FS, dir string) (found []Source, err error) {
	for _, place := range []string{"prd.json", "scripts/ralph/prd.json"} {
		if name, ok := locate(root, dir, place); ok {
			found = append(found, jsonFile(name))
		}
	}
	for _, place := range []string{"prd-json", "scripts/ralph/prd-json"} {
		if name, ok := locate(root, dir, place); ok {
			found = append(found, golems{dir: name})
		}
	}
	// A markdown PRD beside JSON is what the JSON was converted from, and its boxes are never ticked.
	converted := len(found) > 0
	if name, ok := locate(root, dir, "docs/tickets"); ok {
		found = append(found, tickets{dir: name})
	}
	if name, ok := locate(root, dir, "docs/changes"); ok && !isProse(root, name) {
		found = append(found, tickets{dir: name})
	}
	if converted {
		return found, nil
	}
	places := []string{dir}
	if dir == "." {
		places = nil
	}
	if name, ok := locate(root, dir, "tasks"); ok {
		places = append(places, name)
	}
	for _, place := range places {
		entries, err := list(root, place)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if isPRDName(entry.Name()) && !entry.IsDir() {
				found = append(found, markdownFile(root, path.Join(place, entry.Name())))
			}
		}
	}
	return found, nil
}

// locate returns the path of a place under dir in the letter case that it has. It goes through no symbolic link,
// but may end at one, for Read to refuse by name.
func locate(root fs.FS, dir, place string) (string, bool) {
	for step := range strings.SplitSeq(place, "/") {
		entries, _ := list(root, dir)
		i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == step })
		if i < 0 {
			i = slices.IndexFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), step) })
		}
		if i < 0 {
			return "", false
		}
		dir = path.Join(dir, entries[i].Name())
	}
	return dir, true
}

// isProse reports whether a directory holds markdown of which none has a status or criteria, as release notes do.
func isProse(root fs.FS, dir string) bool {
	files, _, err := tickets{dir: dir}.load(root)
	return err == nil && len(files) > 0 && !slices.ContainsFunc(files, func(f *ticketFile) bool { return f.Formal })
}
