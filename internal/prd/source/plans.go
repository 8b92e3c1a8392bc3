package source

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/text/escape"
	"ralph/internal/text/textfile"
)

const (
	tasksFile = "tasks.md"
	// maxDocuments bounds the context of one plan, and maxQuotedBytes how much of its text every session is given.
	maxDocuments   = 100
	maxQuotedBytes = 32 << 10
	// maxPlans bounds the search of one directory.
	maxPlans = 500
)

var (
	// storyDocuments hold the stories of a spec folder: the first that it has.
	storyDocuments = []string{tasksFile, "spec.md", "requirements.md"}
	// specDocuments are the files of spec-kit, Kiro and OpenSpec, in the order in which they are quoted.
	specDocuments = []string{"spec.md", "requirements.md", "bugfix.md", "proposal.md", "design.md", "plan.md", "data-model.md", "research.md", "quickstart.md"}
	// rootRequirements are the only documents that tasks at the repository's root can cite. Stories may create the others.
	rootRequirements = []string{"spec.md", "requirements.md"}
	specSubfolders   = []string{"specs", "contracts", "checklists"}
)

// rootPlans returns the plans where their tools keep them.
func rootPlans(root fs.FS, dir string) (found []Source) {
	for _, place := range []string{"fix_plan.md", "@fix_plan.md", ".ralph/fix_plan.md", "IMPLEMENTATION_PLAN.md", tasksFile} {
		if name, ok := locate(root, dir, place); ok && isPlan(root, name) {
			found = append(found, markdownFile(root, name))
		}
	}
	for _, place := range []string{"specs", ".kiro/specs", "openspec/changes", "changes"} {
		if name, ok := locate(root, dir, place); ok && (place != "changes" || path.Base(dir) == "openspec") {
			found = append(found, specFolders(root, name)...)
		}
	}
	if name, ok := locate(root, dir, "docs/plans"); ok {
		found = append(found, planFiles(root, name)...)
	}
	for _, place := range []string{".taskmaster/tasks/tasks.json", "tasks/tasks.json"} {
		if name, ok := locate(root, dir, place); ok {
			found = append(found, jsonFile(name))
		}
	}
	if name, ok := locate(root, dir, "docs/stories"); ok && !isProse(root, name) {
		found = append(found, tickets{dir: name})
	}
	return found
}

// plansIn returns the plans of a directory that someone has named: its own, or those of the folders or files in it.
func plansIn(root fs.FS, dir string) []Source {
	if isQueue(root, dir) {
		return nil
	}
	if name, ok := specStories(root, dir, storyDocuments); ok {
		return []Source{markdownFile(root, name)}
	}
	if name, ok := locate(root, dir, "tasks.json"); ok {
		return []Source{jsonFile(name)}
	}
	if found := append(rootPlans(root, dir), specFolders(root, dir)...); len(found) > 0 {
		return found
	}
	if found := planFiles(root, dir); 2*len(found) > len(markdownIn(root, dir)) {
		return found
	}
	return nil
}

// isQueue reports whether most of a directory's markdown, or all but its tasks.md, has a ticket's status or criteria.
func isQueue(root fs.FS, dir string) bool {
	names, formal, lists := markdownIn(root, dir), 0, 0
	for _, name := range names {
		switch base := strings.ToLower(path.Base(name)); {
		case base == tasksFile:
			lists++
		case !slices.Contains(specDocuments, base) && isTicket(root, name):
			formal++
		}
	}
	return 2*formal > len(names) || formal > 0 && formal+lists == len(names)
}

func isTicket(root fs.FS, name string) bool {
	data, _ := (&reader{root: root}).read(name) // the source that is chosen reports a file that cannot be read
	t, _, _ := prd.ParseTicket(data)
	if !t.Formal || t.FrontMatter {
		return t.Formal
	}
	outline := prd.Document{Name: name}.Outline(data)
	return !outline.Plan && (t.Status != "" || outline.UserStories < 2)
}

func markdownIn(root fs.FS, dir string) (names []string) {
	entries, _ := list(root, dir) // the source that is chosen reports a directory that cannot be listed
	for _, entry := range entries {
		if entry.Type().IsRegular() && isMarkdown(entry.Name()) && !notWork.MatchString(entry.Name()) && len(names) < maxPlans {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	return names
}

func isPlan(root fs.FS, name string) bool {
	data, err := (&reader{root: root}).read(name)
	return err == nil && prd.Document{Name: name}.Outline(data).Plan
}

// planFiles returns the files of dir that are plans.
func planFiles(root fs.FS, dir string) (found []Source) {
	for _, name := range markdownIn(root, dir) {
		if isPlan(root, name) {
			found = append(found, markdownFile(root, name))
		}
	}
	return found
}

// specStories returns the first of names that dir has. Any but tasks.md must hold stories.
func specStories(root fs.FS, dir string, names []string) (string, bool) {
	for _, base := range names {
		if name, ok := locate(root, dir, base); ok {
			data, err := (&reader{root: root}).read(name)
			outline := prd.Document{Name: name}.Outline(data)
			if base == tasksFile && len(documentsBeside(root, name)) > 0 || err == nil && (outline.Plan || outline.UserStories > 0) {
				return name, true
			}
		}
	}
	return "", false
}

// specFolders returns the tasks of each folder in dir.
func specFolders(root fs.FS, dir string) (found []Source) {
	entries, _ := list(root, dir) // a directory that cannot be listed has none
	for _, entry := range entries[:min(len(entries), maxPlans)] {
		if name, ok := specStories(root, path.Join(dir, entry.Name()), storyDocuments[:1]); ok && entry.IsDir() {
			found = append(found, markdownFile(root, name))
		}
	}
	return found
}

// documentsBeside returns the other documents of the spec folder whose stories are in the named file.
func documentsBeside(root fs.FS, name string) (names []string) {
	dir := path.Dir(name)
	if !slices.Contains(storyDocuments, strings.ToLower(path.Base(name))) {
		return nil
	}
	ordinary := func(other string) bool {
		info, err := stat(root, other)
		return err == nil && info.Mode().IsRegular() && other != name && !slices.Contains(names, other) && len(names) < maxDocuments
	}
	for _, base := range specDocuments {
		if other, ok := locate(root, dir, base); ok && ordinary(other) {
			names = append(names, other)
		}
	}
	for _, sub := range subfoldersOf(root, dir) {
		if entries, _ := list(root, path.Join(dir, sub)); len(entries) == 0 {
			continue
		}
		// What cannot be listed is no context.
		_ = fs.WalkDir(root, path.Join(dir, sub), func(other string, _ fs.DirEntry, _ error) error {
			if ordinary(other) && !strings.HasPrefix(path.Base(other), ".") {
				names = append(names, other)
			}
			if len(names) == maxDocuments {
				return fs.SkipAll
			}
			return nil
		})
	}
	return names
}

// subfoldersOf names the directories in dir that hold context. Outside a spec folder, those of such names hold code.
func subfoldersOf(root fs.FS, dir string) []string {
	if parent := path.Base(path.Dir(dir)); dir == "." || parent != "specs" && parent != "changes" && !exists(root, path.Join(dir, "proposal.md")) {
		return nil
	}
	return specSubfolders
}

// reserved is the names in a plan's directory that are the plan's, whether or not they exist.
type reserved struct {
	dir            string
	files, folders []string
}

func reservedBeside(root fs.FS, name string) reserved {
	dir := path.Dir(name)
	switch {
	case !slices.Contains(storyDocuments, strings.ToLower(path.Base(name))):
		return reserved{}
	case dir == ".":
		return reserved{dir: dir, files: rootRequirements}
	}
	return reserved{dir: dir, files: append([]string{tasksFile}, specDocuments...), folders: subfoldersOf(root, dir)}
}

// holds ignores letter case, as locate does.
func (r reserved) holds(name string) bool {
	rest, inside := strings.CutPrefix(name, r.dir+"/")
	first, _, nested := strings.Cut(rest, "/")
	among := func(names []string) bool {
		return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, first) })
	}
	return (inside || r.dir == ".") && (!nested && among(r.files) || among(r.folders) && !strings.HasPrefix(path.Base(name), "."))
}

// readDocuments returns the text of each document that tasks can cite, and what every session is told of them all.
func readDocuments(root fs.FS, names []string) (texts []string, told string, warnings []string) {
	if len(names) == 0 {
		return nil, "", nil
	}
	in, left := reader{root: root}, maxQuotedBytes
	var listed, quoted string
	for _, name := range names {
		if listed += "\n- " + escape.OneLine(name); !isMarkdown(name) {
			continue
		}
		data, err := in.read(name)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("%v; it is left out of the context", err))
			continue
		}
		text := strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(prd.StripComments(textfile.Lossy(data))))
		if path.Dir(name) != "." || (reserved{dir: ".", files: rootRequirements}).holds(name) {
			texts = append(texts, text)
		}
		if len(text) <= left && path.Base(path.Dir(name)) != "checklists" {
			left, quoted = left-len(text), quoted+"\n\n"+escape.OneLine(name)+":\n\n"+escape.Fence(escape.Terminal(text))
		}
	}
	return texts, "These documents describe the whole work, of which a story is one part. Read those that are not quoted below as you need them, " +
		"and change none of them.\n" + listed + quoted, warnings
}
