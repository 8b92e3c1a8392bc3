package prd

import (
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// The spellings of each concept, in order of preference. Letter case, underscores and hyphens never matter.
var (
	listKeys = []string{"userStories", "stories", "tasks", "features", "issues", "units", "requirements",
		"phases", "milestones", "epics", "sprints"}
	// innerKeys can hold the stories of a phase.
	innerKeys = []string{"userStories", "stories", "tasks", "features", "issues", "units", "items", "epics", "milestones"}
	groupKeys = []string{"phases", "milestones", "epics", "sprints"}

	idKeys    = []string{"id", "storyId", "taskId", "featureId"}
	titleKeys = []string{"title", "name", "story", "task", "taskName", "feature", "goal", "summary"}
	bodyKeys  = []string{"description", "userStory", "details", "context", "body"}
	// firmCriteriaKeys are rarely seen outside a story.
	firmCriteriaKeys = []string{"acceptanceCriteria", "criteria", "acceptance"}
	criteriaKeys     = append(slices.Clone(firmCriteriaKeys), "steps", "requirements", "validationSteps", "verificationSteps",
		"validation", "verification", "exitCriteria", "definitionOfDone", "successCriteria", "tests")
	// criteriaTextKeys are read for criteria, but cannot take a list.
	criteriaTextKeys = []string{"testStrategy"}
	doneKeys         = []string{"passes", "complete", "completed", "tested", "done", "passed"}
	skipKeys         = []string{"cancelled", "canceled", "skipped"}
	statusKeys       = []string{"status", "state"}
	dependencyKeys   = []string{"dependsOn", "dependencies", "deps"}
	fileKeys         = []string{"files", "filesImpacted", "affectedFiles", "filesToModify"}
)

// maxWrappers is how many objects may enclose the one that holds the list.
const maxWrappers = 3

// shape is where a JSON document keeps its stories.
type shape struct {
	// holder is the object that has the project's name and the list.
	holder textfile.Node
	// list is the last array of stories, which new ones join. A single story has none.
	list    textfile.Node
	stories []textfile.Node
}

// findShape locates the stories, or says what the document is instead.
func (r *report) findShape(root textfile.Node) (shape, bool) {
	if !root.IsObject() && !root.IsArray() {
		r.fail(root.Offset(), `this JSON is a single value, not a list of stories; write {"userStories": [...]}`)
		return shape{}, false
	}
	found := search(root, maxWrappers)
	switch {
	case hasSeveralTags(root):
		r.fail(root.Offset(), `there are several tags: %s; choose one with --tag NAME, or with "tag" beside an issue's "prd"`, tagList(root))
	case len(found) > 1:
		r.fail(found[1].holder.Offset(), "both %.40q and %.40q hold stories; keep one list, or put each in its own file",
			found[0].holder.Name, found[1].holder.Name)
	case len(found) == 0:
		r.explainNoList(root)
	case len(found[0].stories) == 0:
		r.fail(found[0].list.Offset(), "%s is empty, so there are no stories; add at least one", listName(found[0].list))
	case len(found[0].stories) > 2*MaxStories:
		r.fail(nowhere, "%v", tooManyStories())
	case !slices.ContainsFunc(found[0].stories, describesWork):
		r.fail(found[0].list.Offset(), `%s is not a list of stories; make each entry an object with a "title" and "acceptanceCriteria"%s`,
			listName(found[0].list), orPlan)
	default:
		return found[0], true
	}
	return shape{}, false
}

const orPlan = ", or let `ralph plan` make stories of it"

func listName(list textfile.Node) string {
	if list.Name == "" {
		return "the array"
	}
	return textfile.Quote(shorten(list.Name, 40))
}

func (r *report) explainNoList(root textfile.Node) {
	if list := root.Get(listKeys...); list.Exists() {
		r.fail(list.Offset(), `%s is not a list of stories; make it an array of objects, each with a "title" and "acceptanceCriteria"%s`,
			listName(list), orPlan)
		return
	}
	var keys []string
	for child := range root.Children() {
		if keys = append(keys, oneLine(child.Name)); len(keys) > madeTitleRunes {
			break
		}
	}
	r.fail(root.Offset(), `no list of stories among the keys {%s}; put the stories in an array named "userStories"`,
		shorten(strings.Join(keys, ", "), madeTitleRunes))
}

// search returns the stories that n holds itself, or else those of each object in it.
func search(n textfile.Node, wrappers int) []shape {
	if n.IsArray() {
		return []shape{flatten(shape{}, n)}
	}
	members := n.Members()
	if isSingleStory(members) {
		return []shape{{stories: []textfile.Node{n}}}
	}
	for _, key := range listKeys {
		if list := members.Get(key); holdsObjects(list) || isGroupKey(key) && holdsGroups(list) {
			return []shape{flatten(shape{holder: n}, list)}
		}
	}
	return searchMembers(n, wrappers)
}

// searchMembers looks for stories under keys that do not announce them.
func searchMembers(n textfile.Node, wrappers int) []shape {
	containers := 0
	for child := range n.Children() {
		if child.IsObject() || child.IsArray() {
			containers++
		}
	}
	onlyContainer := containers == 1
	var found []shape
	for child := range n.Children() {
		switch {
		case child.IsArray() && isFirmStory(child.First().Members()):
			found = append(found, flatten(shape{holder: n}, child))
		case child.IsArray() && holdsGroups(child):
			if s := flatten(shape{holder: n}, child); len(s.stories) > 0 && isFirmStory(s.stories[0].Members()) {
				found = append(found, s)
			}
		case child.IsObject() && wrappers > 0:
			found = append(found, unwrapped(child, wrappers-1, onlyContainer)...)
		}
	}
	if len(found) > 1 {
		found[0].holder.Name, found[1].holder.Name = found[0].where(), found[1].where()
	}
	return found
}

// unwrapped is search below the root. A lone story counts only under a key that announces it, and a list that may
// be something else only if n wraps everything.
func unwrapped(n textfile.Node, wrappers int, wrapsAll bool) []shape {
	announced := slices.Contains([]string{"story", "userstory", "task", "prd"}, textfile.Fold(n.Name))
	return slices.DeleteFunc(search(n, wrappers), func(s shape) bool {
		if !s.list.Exists() {
			return !announced
		}
		return !announced && !wrapsAll && s.weigh() < probably
	})
}

func (s shape) where() string { return strings.TrimPrefix(s.holder.Name+"."+s.list.Name, ".") }

func isGroupKey(key string) bool { return slices.Contains(groupKeys, textfile.Fold(key)) }

// holdsObjects reports whether n is an array that is empty or has an object in it.
func holdsObjects(n textfile.Node) bool {
	if !n.IsArray() {
		return false
	}
	for child := range n.Children() {
		if child.IsObject() {
			return true
		}
	}
	return !n.First().Exists()
}

func innerList(members textfile.Members) textfile.Node {
	for _, key := range innerKeys {
		if list := members.Get(key); holdsObjects(list) {
			return list
		}
	}
	return textfile.Node{}
}

// holdsGroups reports whether n's children are phases of stories. Under a key that could also mean stories, they
// are phases only if they have no state or criteria of their own; otherwise what they hold are subtasks.
func holdsGroups(n textfile.Node) bool {
	key := textfile.Fold(n.Name)
	if key == "userstories" || key == "stories" || key == "tasks" {
		return false
	}
	found := false
	for child := range n.Children() {
		members := child.Members()
		if !innerList(members).First().Exists() {
			continue
		}
		if !isGroupKey(key) && (members.Get(doneKeys...).Exists() || members.Get(firmCriteriaKeys...).Exists()) {
			return false
		}
		found = true
	}
	return found
}

// flatten adds the stories in list to s, going down through phases.
func flatten(s shape, list textfile.Node) shape {
	grouped := holdsGroups(list)
	if !grouped {
		s.list = list
	}
	for child := range list.Children() {
		if len(s.stories) > 2*MaxStories {
			break
		}
		if !grouped {
			s.stories = append(s.stories, child)
		} else if inner := innerList(child.Members()); inner.Exists() {
			s = flatten(s, inner)
		} else if list.IsArray() && isFirmStory(child.Members()) {
			s.list, s.stories = list, append(s.stories, child)
		}
	}
	return s
}

// isFirmStory reports whether an object is a story whatever key it stands under.
func isFirmStory(members textfile.Members) bool {
	_, hasPasses := truth(members.Get("passes"))
	criteria := members.Get(firmCriteriaKeys...)
	return hasText(members) && (hasPasses || criteria.IsArray() || members.Get("acceptanceCriteria").IsString())
}

// isSingleStory tells one story from a project, which may also have a title and criteria.
func isSingleStory(members textfile.Members) bool {
	if !isFirmStory(members) || members.Get("userStories", "stories").Exists() {
		return false
	}
	if members.Get(idKeys...).Exists() && members.Get("passes").Exists() {
		return true
	}
	return !slices.ContainsFunc(listKeys, func(key string) bool { return holdsObjects(members.Get(key)) })
}

func hasText(members textfile.Members) bool {
	return members.Get(titleKeys...).Exists() || members.Get(bodyKeys...).Exists()
}

// describesWork tells a story from other records, which often have a name and an id too.
func describesWork(n textfile.Node) bool {
	members := n.Members()
	if members.Get("title", "description", "task", "story").Exists() || members.Get(criteriaKeys...).Exists() {
		return true
	}
	_, knownStatus := statusWord(members.Get(statusKeys...).Text())
	return members.Get("passes").Exists() || hasText(members) && (knownStatus || members.Get(doneKeys...).Exists())
}
