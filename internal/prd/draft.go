package prd

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// draft is a story as it was read, before the rest of the PRD is taken into account.
type draft struct {
	Story
	// at is the story's offset in the text.
	at int
	// ranked is set if the story gave a priority, and unnamed if Ralph made up its id.
	ranked, unnamed bool
	// exact is set if DependsOn came from a key that can only mean stories, so that an unknown one is an error.
	exact bool
	// blockedBy holds ids of stories, or reasons in prose.
	blockedBy []string
}

var modelName = regexp.MustCompile(`^\w[\w.:/@\[\]-]{0,199}$`)

// tidy is Story.Tidy for text that comes from a person.
func (r *report) tidy(d *draft) {
	d.Tidy()
	if d.Model != "" && !modelName.MatchString(d.Model) {
		r.warn(d.at, "%.60q is not a model's name, so the default is used; correct it or remove it", d.Model)
		d.Model = ""
	}
}

func (r *report) rank(d *draft, text string) {
	if d.Priority, d.ranked = priorityOf(text); !d.ranked && !isNothing(text) {
		r.warn(d.at, "the priority %.40q is unknown, so the story goes last; use a number, or critical, high, medium or low", text)
	}
}

// finish makes drafts into validated stories.
func (r *report) finish(drafts []draft) []Story {
	r.name(drafts)
	last := 0
	for _, d := range drafts {
		last = max(last, d.Priority)
	}
	names := newDirectory(drafts)
	stories := make([]Story, len(drafts))
	for i := range drafts {
		d := &drafts[i]
		if !d.ranked {
			d.Priority = last + 1
		}
		r.link(d, names)
		stories[i] = d.Story
	}
	at := func(i int) int { return drafts[i].at }
	r.validate(stories, at)
	r.advise(stories, at)
	return stories
}

var slashes = strings.NewReplacer("/", "-", `\`, "-")

// name gives each story without an id one from its position, which neither a status nor a story added at the end
// can change.
func (r *report) name(drafts []draft) {
	taken, unnamed := map[string]bool{}, 0
	for i := range drafts {
		d := &drafts[i]
		if tame := slashes.Replace(d.ID); tame != d.ID {
			r.warn(d.at, "the id %.60q is read as %.60q, because an id is used in file names; leave slashes out", d.ID, tame)
			d.ID = tame
		}
		taken[d.ID] = true
	}
	for i := range drafts {
		d := &drafts[i]
		if d.ID != "" {
			continue
		}
		d.ID, d.unnamed = fmt.Sprintf("US-%03d", i+1), true
		for n := 2; taken[d.ID]; n++ {
			d.ID = fmt.Sprintf("US-%03d-%d", i+1, n)
		}
		unnamed++
	}
	if unnamed > 0 {
		r.warn(nowhere, "%d of %d stories have no id and are numbered by position; give each an id, or add new ones only at the end", unnamed, len(drafts))
	}
}

// directory finds the story that a reference means.
type directory struct {
	exact, shapes map[string]bool
	loose         map[string]string
}

func newDirectory(drafts []draft) directory {
	names := directory{exact: map[string]bool{}, shapes: map[string]bool{}, loose: map[string]string{}}
	for _, d := range drafts {
		names.loose[strings.ToLower(d.Title)] = d.ID
	}
	for _, d := range drafts {
		names.exact[d.ID], names.shapes[idShape(d.ID)], names.loose[strings.ToLower(d.ID)] = true, true, d.ID
	}
	return names
}

// idShape is what US-001 and US-42 have in common.
func idShape(id string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, id)
}

func (n directory) find(reference string) (string, bool) {
	tame := slashes.Replace(reference)
	if n.exact[tame] {
		return tame, true
	}
	if id, ok := n.loose[strings.ToLower(tame)]; ok {
		return id, true
	}
	return reference, false
}

// guess is find for a dependency, which may also be written as "Task 3", or as an id with a remark after it.
func (n directory) guess(reference string) (string, bool) {
	if id, ok := n.find(reference); ok {
		return id, true
	}
	name := strings.Trim(reference, "*_`")
	if first := referencePattern.FindString(name); anyID.MatchString(first) && strings.HasPrefix(name, first) && strings.Trim(first, "0123456789.") != "" {
		name = first
	}
	for _, key := range []string{referenceKey(name), groupPrefix.ReplaceAllString(name, "")} {
		if id, ok := n.find(key); ok && key != "" {
			return id, true
		}
	}
	return reference, false
}

var groupPrefix = regexp.MustCompile(`(?i)^(?:phase|stage|milestone)\s+`)

// link resolves a story's references. Under a key such as `dependencies` people also list packages and prose, so
// only what looks like a mistyped id is left for validation to refuse.
func (r *report) link(d *draft, names directory) {
	references, seen := d.DependsOn, map[string]bool{}
	if len(references) > 0 {
		d.DependsOn = nil
	}
	add := func(id string) {
		if !seen[id] {
			seen[id], d.DependsOn = true, append(d.DependsOn, id)
		}
	}
	for _, reference := range references {
		if id, ok := names.guess(reference); ok || d.Status != Done && (d.exact || names.shapes[idShape(id)]) {
			add(id)
		} else {
			r.warn(d.at, "story %.60q depends on %.60q, which is not a story here and is ignored; use a story's id", d.ID, reference)
		}
	}
	var reasons []string
	for _, reference := range d.blockedBy {
		if id, ok := names.find(reference); ok {
			add(id)
		} else {
			reasons = append(reasons, reference)
		}
	}
	if len(reasons) > 0 && (d.Status == Todo || d.Status == Blocked && d.BlockedReason == "") {
		d.Status, d.BlockedReason = Blocked, paragraphs(strings.Join(reasons, "; "))
	}
}
