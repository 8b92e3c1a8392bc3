package source

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/text/textfile"
)

const golemsIndex, golemsUpdate, golemsStories = "index.json", "update.json", "stories"

// golems is a prd-json directory: an index, a file for each story, and perhaps an update that waits to be merged.
type golems struct{ dir string }

func isGolems(root fs.FS, dir string) bool {
	return path.Base(dir) == "prd-json" || exists(root, path.Join(dir, golemsIndex)) && exists(root, path.Join(dir, golemsStories))
}

func (g golems) Path() string { return g.dir }

func (g golems) Owns(name string) bool {
	return name == path.Join(g.dir, golemsIndex) || name == path.Join(g.dir, golemsUpdate) ||
		path.Dir(name) == path.Join(g.dir, golemsStories) && strings.EqualFold(path.Ext(name), ".json")
}

// jsonDoc is a JSON object in a file, with the edits made to it since it was read.
type jsonDoc struct {
	textfile.Node
	name, text string
	// data is nil for a file that is not there yet.
	data []byte
	enc  textfile.Encoding
}

func readDoc(in *reader, name string) (*jsonDoc, error) {
	data, err := in.read(name)
	if err != nil {
		return nil, err
	}
	doc := &jsonDoc{name: name, data: data}
	if doc.text, doc.enc, err = prd.Decode(data); err != nil {
		return nil, errorWithin(name, err)
	}
	if doc.Node, err = textfile.Tree(doc.text); err != nil {
		return nil, errorWithin(name, err)
	}
	if !doc.IsObject() {
		return nil, refuse("%s: this must be one JSON object; put it in { and }", name)
	}
	return doc, errorWithin(name, checkKeys(doc.Node))
}

// maxKeys bounds a Golems object, each lookup in which goes through all its keys.
const maxKeys = 200

// checkKeys refuses objects that have too many keys between them.
func checkKeys(objects ...textfile.Node) error {
	n := 0
	for _, object := range objects {
		for range object.Children() {
			if n++; n > maxKeys {
				return refuse("there are more than %d keys, which is the limit; nest the others under one", maxKeys)
			}
		}
	}
	return nil
}

// queue is a Golems directory in memory, with its update merged.
type queue struct {
	dir     string
	index   *jsonDoc
	stories map[string]*jsonDoc
	// gone are the files that the update does away with, itself included.
	gone     []string
	warnings []string
}

func (g golems) load(root fs.FS) (*queue, error) {
	in := &reader{root: root}
	index, err := readDoc(in, path.Join(g.dir, golemsIndex))
	if err != nil {
		return nil, err
	}
	q := &queue{dir: g.dir, index: index, stories: map[string]*jsonDoc{}}
	entries, err := list(root, path.Join(g.dir, golemsStories))
	if err != nil {
		return nil, err
	}
	if len(entries) > 2*prd.MaxStories {
		return nil, q.tooMany()
	}
	for _, entry := range entries {
		name := path.Join(g.dir, golemsStories, entry.Name())
		if !g.Owns(name) || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		doc, err := readDoc(in, name)
		if err != nil {
			return nil, err
		}
		q.stories[strings.TrimSuffix(entry.Name(), path.Ext(name))] = doc
	}
	if err := q.checkIndex(); err != nil {
		return nil, err
	}
	if name := path.Join(g.dir, golemsUpdate); exists(root, name) {
		update, err := readDoc(in, name)
		if err != nil {
			return nil, err
		}
		if err := q.merge(update); err != nil {
			return nil, errorWithin(name, err)
		}
		q.gone = append(q.gone, name)
	}
	return q, nil
}

func (q *queue) tooMany() error {
	return refuse("%s: there are more than 1,000 stories, which is the limit; move finished ones elsewhere", q.dir)
}

func (g golems) Read(root fs.FS) (prd.PRD, []string, error) {
	q, err := g.load(root)
	if err != nil {
		return prd.PRD{}, nil, err
	}
	p, err := q.read()
	if err != nil {
		return p, q.warnings, err
	}
	return validated(g.dir, p, q.warnings)
}

// read lists the stories in the index's order. Their priority is their place in `pending`, as in Golems' runner.
func (q *queue) read() (prd.PRD, error) {
	index := q.index.Members()
	p := prd.PRD{Project: index.Get("title", "project").Text(), BranchName: index.Get("branchName").Text()}
	lists := q.lists()
	seen := map[string]bool{}
	for _, id := range slices.Concat(q.ids(orderList), q.ids(planList), q.ids(pendingList), q.ids(blockedList), q.ids(completedList),
		slices.Sorted(maps.Keys(q.stories))) {
		if seen[id] {
			continue
		}
		seen[id] = true
		if q.stories[id] != nil {
			p.Stories = append(p.Stories, q.story(id, lists))
		} else if lists[pendingList][id] > 0 || lists[planList][id] > 0 && lists[completedList][id] == 0 {
			return p, refuse("%s: the story %.60q has no file in %s/; write it, or take the id out", q.index.name, id, golemsStories)
		} else if lists[completedList][id] == 0 {
			q.warn(q.index, "the story %.60q has no file, and is ignored; write it, or take the id out", id)
		}
	}
	return p, nil
}

func (q *queue) warn(doc *jsonDoc, format string, args ...any) {
	q.warnings = append(q.warnings, doc.name+": "+fmt.Sprintf(format, args...))
}

func (q *queue) story(id string, lists places) prd.Story {
	doc := q.stories[id]
	s, warnings := prd.ReadStory(doc.text, doc.Node)
	q.warnings = append(q.warnings, within(doc.name, warnings)...)
	if s.ID != "" && s.ID != id {
		q.warn(doc, "the id %.60q is not the file's name, which is used instead; make them the same", s.ID)
	}
	s.ID, s.Priority = id, cmp.Or(lists[pendingList][id], len(lists[pendingList])+1)
	after, reasons := q.blockers(doc, lists)
	s.Status = q.status(s, lists, len(after) > 0, len(reasons) > 0)
	if s.Status == prd.Blocked {
		s.BlockedReason = cmp.Or(doc.Get("blockedReason").Text(), strings.Join(reasons, "; "))
	}
	references, seen := slices.Concat(s.DependsOn, after), map[string]bool{}
	if len(references) > 0 {
		s.DependsOn = []string{}
	}
	for _, other := range references {
		if q.stories[other] != nil && !seen[other] {
			seen[other], s.DependsOn = true, append(s.DependsOn, other)
		} else if q.stories[other] == nil && lists[completedList][other] == 0 && s.Status != prd.Done {
			q.warn(doc, "the dependency %.60q is not a story here, and is ignored; correct it or remove it", other)
		}
	}
	s.Tidy()
	return s
}

// blockers splits a story's blockedBy into the ids of stories, and reasons that need a person.
func (q *queue) blockers(doc *jsonDoc, lists places) (ids, reasons []string) {
	for _, blocker := range prd.References(doc.Get("blockedBy")) {
		if q.stories[blocker] != nil || lists[completedList][blocker] > 0 {
			ids = append(ids, blocker)
		} else {
			reasons = append(reasons, blocker)
		}
	}
	return ids, reasons
}

// status weighs the story's file against the index. A story that only waits for another is Todo, with a dependency.
func (q *queue) status(s prd.Story, lists places, waits, hasReason bool) prd.Status {
	doc := q.stories[s.ID]
	pending, blocked := lists[pendingList][s.ID] > 0, lists[blockedList][s.ID] > 0
	switch {
	case s.Status == prd.Done, s.Status == prd.Skipped:
		return s.Status
	case lists[completedList][s.ID] > 0 && !pending && !blocked:
		return prd.Done
	case hasReason, s.Status == prd.Blocked && doc.Get("blockedReason").IsString(), (blocked || s.Status == prd.Blocked) && !waits:
		return prd.Blocked
	case pending, blocked, !q.index.Get(pendingList).Exists() && lists[planList][s.ID]+lists[orderList][s.ID] > 0:
		return prd.Todo
	}
	q.warn(doc, "the story is not queued in %s, and is skipped; add its id to pending to have it done", golemsIndex)
	return prd.Skipped
}

func (g golems) Write(root fs.FS, p prd.PRD) ([]git.Edit, error) {
	q, err := g.load(root)
	if err != nil {
		return nil, err
	}
	before, err := q.read()
	if err != nil {
		return nil, err
	}
	var finished []string
	for _, want := range p.Stories {
		now := before.Story(want.ID)
		if now != nil && now.Shows(want) {
			continue
		}
		if now == nil {
			if err := q.add(want.ID, spellGolems(want)); err != nil {
				return nil, errorWithin(g.dir, err)
			}
		}
		if q.setStatus(want); want.Status == prd.Done {
			finished = append(finished, want.ID)
		}
	}
	q.release(finished)
	return q.edits(root)
}

// edits returns what has changed since the directory was read.
func (q *queue) edits(root fs.FS) (edits []git.Edit, err error) {
	if q.index.Source() != q.index.text {
		q.summarise()
	}
	docs := []*jsonDoc{q.index}
	for _, id := range slices.Sorted(maps.Keys(q.stories)) {
		docs = append(docs, q.stories[id])
	}
	for _, doc := range docs {
		after := doc.enc.Encode(doc.Source())
		if doc.data != nil {
			edits = append(edits, change(root, doc.name, doc.data, after)...)
			continue
		}
		edit, err := create(root, doc.name, after)
		if err != nil {
			return nil, err
		}
		edits = append(edits, edit)
	}
	for _, name := range q.gone {
		edits = append(edits, git.Edit{Path: name, Remove: true})
	}
	return edits, nil
}
