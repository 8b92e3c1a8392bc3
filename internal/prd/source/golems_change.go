package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/internal/prd"
	"ralph/internal/text/textfile"
)

// merge applies update.json to the queue in memory.
func (q *queue) merge(update *jsonDoc) error {
	steps := []struct {
		key   string
		apply func(textfile.Node) error
	}{
		{"newStories", q.mergeNew},
		{"updateStories", q.known(q.mergeFields)},
		{"moveToPending", q.known(func(id string, _ textfile.Node) { q.setStatus(prd.Story{ID: id, Status: prd.Todo}); q.unwait(id) })},
		{"moveToBlocked", q.known(q.mergeBlocked)},
		{"removeStories", q.mergeRemoval},
		{orderList, func(n textfile.Node) error { q.enter(orderList, n.Text()); return nil }},
		{pendingList, func(n textfile.Node) error { q.enter(pendingList, n.Text()); return nil }},
	}
	for _, step := range steps {
		list := update.Get(step.key)
		if !list.IsNull() && !list.IsArray() {
			return refuse("%q must be an array; put its value in [ and ]", list.Name)
		}
		entries := slices.Collect(list.Children())
		if len(entries) > prd.MaxStories {
			return refuse("%q has more than 1,000 entries, which is the limit; split the update", list.Name)
		}
		for _, entry := range entries {
			if err := step.apply(entry); err != nil {
				line, column := textfile.Position(update.text, entry.Offset())
				return refuse("line %d, column %d: %v", line, column, err)
			}
		}
	}
	return nil
}

// known makes a step for entries that name a story: by its id alone, in a pair, or in an object.
func (q *queue) known(apply func(id string, entry textfile.Node)) func(textfile.Node) error {
	return func(entry textfile.Node) error {
		id := cmp.Or(entry.Text(), entry.Get("id").Text(), entry.First().Text())
		if q.stories[id] == nil {
			return fmt.Errorf("there is no story %.60q; correct the id, or add the story under newStories", id)
		}
		if err := checkKeys(q.stories[id].Node, entry); err != nil {
			return err
		}
		apply(id, entry)
		return nil
	}
}

// mergeNew leaves a story that already has a file as it is, so that an update merged twice resets nothing.
func (q *queue) mergeNew(entry textfile.Node) error {
	id := cmp.Or(entry.Text(), entry.Get("id").Text())
	switch {
	case id == "" || !entry.IsObject() && q.stories[id] == nil:
		return refuse(`a new story must be an object with an "id"; write {"id": "BUG-001", "title": "..."}`)
	case q.stories[id] == nil:
		if err := q.add(id, entry.Compact()); err != nil {
			return err
		}
	case slices.ContainsFunc(indexLists, func(list string) bool { return slices.Contains(q.ids(list), id) }):
		return nil
	}
	q.enter(orderList, id)
	q.file(id, prd.Todo)
	return nil
}

func (q *queue) mergeFields(id string, entry textfile.Node) {
	for field := range entry.Children() {
		q.stories[id].Set(field.Name, field.Compact())
	}
}

func (q *queue) mergeBlocked(id string, entry textfile.Node) {
	reason := entry.Get("reason").Text()
	if pair := slices.Collect(entry.Children()); entry.IsArray() && len(pair) > 1 {
		reason = pair[1].Text()
	}
	if reason != "" {
		q.stories[id].Set("blockedBy", textfile.Quote(reason))
	}
	q.file(id, prd.Blocked)
}

func (q *queue) mergeRemoval(entry textfile.Node) error {
	id := entry.Text()
	if doc := q.stories[id]; doc != nil && doc.data != nil {
		q.gone = append(q.gone, doc.name)
	}
	delete(q.stories, id)
	q.leave(id, indexLists...)
	return nil
}

// add makes a new story's file from JSON, in the index's indentation and line endings, and lists it last.
func (q *queue) add(id, source string) error {
	if err := prd.CheckID(id); err != nil {
		return err
	}
	if strings.HasPrefix(id, ".") {
		return refuse("the id %q would name a hidden file; start it with a letter", id)
	}
	var spread bytes.Buffer
	if err := json.Indent(&spread, []byte(source+"\n"), "", q.index.Indent()); err != nil {
		return fmt.Errorf("writing story %s: %w", id, err)
	}
	doc := &jsonDoc{name: path.Join(q.dir, golemsStories, id+".json")}
	doc.text = strings.ReplaceAll(spread.String(), "\n", textfile.Newline(q.index.text))
	var err error
	if doc.Node, err = textfile.Tree(doc.text); err != nil {
		return fmt.Errorf("writing story %s: %w", id, err)
	}
	q.stories[id] = doc
	q.enter(orderList, id)
	q.enter(planList, id)
	return nil
}

// spellGolems writes a story that Ralph has added, as yet without its status.
func spellGolems(s prd.Story) string {
	fields := []string{`"id": ` + textfile.Quote(s.ID), `"title": ` + textfile.Quote(s.Title)}
	if prd.IsBug(s.ID) {
		fields = append(fields, `"type": "bug"`, `"priority": "high"`)
	} else if s.Type != "" {
		fields = append(fields, `"type": `+textfile.Quote(string(s.Type)))
	}
	criteria := make([]string, len(s.Criteria))
	for i, c := range s.Criteria {
		criteria[i] = `{"text": ` + textfile.Quote(c) + `, "checked": false}`
	}
	fields = append(fields, `"description": `+textfile.Quote(s.Description), `"acceptanceCriteria": [`+strings.Join(criteria, ", ")+"]")
	if s.DependsOn != nil {
		fields = append(fields, `"dependencies": `+textfile.QuoteAll(s.DependsOn))
	}
	if s.Notes != "" {
		fields = append(fields, `"notes": `+textfile.Quote(s.Notes))
	}
	return "{" + strings.Join(fields, ", ") + `, "passes": false}`
}

// setStatus changes a story's file and its place in the index. The reason for a block goes in blockedBy, where
// Golems looks, unless that would lose a dependency or read as one.
func (q *queue) setStatus(want prd.Story) {
	doc, lists := q.stories[want.ID], q.lists()
	ids, reasons := q.blockers(doc, lists)
	if len(reasons) > 0 && len(ids) > 0 {
		doc.Set("blockedBy", textfile.QuoteAll(ids))
	} else if len(reasons) > 0 {
		doc.Delete("blockedBy")
	}
	reason := want.BlockedReason
	native := want.Status == prd.Blocked && len(ids) == 0 && strings.Contains(reason, " ") && q.stories[reason] == nil
	if native {
		want.BlockedReason = ""
	}
	if doc.Get("blockedReason").IsString() {
		doc.Delete("blockedReason")
	}
	prd.WriteStatus(doc.Node, want)
	if native {
		doc.Set("blockedBy", textfile.Quote(reason))
	} else if want.Status == prd.Blocked && len(ids) > 0 {
		doc.Set("blockedReason", textfile.Quote(reason))
	}
	q.file(want.ID, want.Status)
}

func (q *queue) unwait(id string) {
	if doc := q.stories[id]; len(prd.References(doc.Get("blockedBy"))) > 0 {
		doc.Delete("blockedBy")
	}
}

// release does what Golems does when a story is completed: those blocked by it alone lose the field, and are pending.
func (q *queue) release(finished []string) {
	if len(finished) == 0 {
		return
	}
	p, _ := q.read()
	lists := q.lists()
	unfinished := func(id string) bool { return q.stories[id] != nil && p.Story(id).Status != prd.Done }
	for _, s := range p.Stories {
		ids, _ := q.blockers(q.stories[s.ID], lists)
		freed := slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(finished, id) })
		if s.Status == prd.Todo && freed && !slices.ContainsFunc(ids, unfinished) {
			q.unwait(s.ID)
			q.enter(pendingList, s.ID)
			q.setStatus(s)
		}
	}
}
