package prd

import (
	"cmp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// Parse reads and validates stories in any JSON shape. Every error is an *Error; after one from validation, p still
// holds what was read.
func Parse(data []byte) (p PRD, warnings []string, err error) { return ParseTag(data, "") }

// ParseTag is Parse for one tag of a Task Master file.
func ParseTag(data []byte, tag string) (p PRD, warnings []string, err error) {
	text, _, err := Decode(data)
	if err != nil {
		return PRD{}, nil, err
	}
	root, err := textfile.Tree(text)
	if err != nil {
		return PRD{}, nil, refuse("%v", err)
	}
	r := report{text: text}
	if s, ok := r.findTagged(root, tag); ok {
		// Each tag numbers its tasks from 1, so each needs a branch of its own.
		if p = r.readJSON(s); tag != "" && !strings.EqualFold(tag, defaultTag) {
			p.Project = cmp.Or(p.Project, shorten(oneLine(s.holder.Name), maxTitleRunes))
		}
	}
	return p, r.warnings.list(), r.err()
}

// ReadStory reads one JSON object in text as a story. Its id, dependencies and `blockedBy` are left for the caller,
// who knows the other stories, to check.
func ReadStory(text string, object textfile.Node) (Story, []string) {
	r := report{text: text}
	return r.readStory(object).Story, r.warnings.list()
}

func (r *report) readJSON(s shape) PRD {
	project := s.holder.Members()
	// The project's details may be gathered in an object of their own.
	details := project.Get("project", "meta", "metadata").Members()
	find := func(keys ...string) string { return cmp.Or(firstString(project, keys), firstString(details, keys)) }
	p := PRD{
		Project:    shorten(oneLine(find("project", "projectName", "name", "title", "prdName", "repo")), maxTitleRunes),
		BranchName: oneLine(find("branchName", "branch")),
		BaseBranch: oneLine(find("baseBranch", "targetBranch")),
		Description: paragraphs(joinParagraphs(find("description", "taskDescription", "overview"),
			labelled(project.Get("acceptanceCriteria")), labelled(project.Get("definitionOfDone")))),
		Stories: r.finish(r.readStories(s)),
	}
	r.warnOfSiblings(s)
	if checks := project.Get("verifyCommand", "qualityChecks", "qualityCommands", "qualityGates"); describe(checks) != "" {
		r.warn(checks.Offset(), "commands in %q are not run; put them in quality_gates in ralph.json", checks.Name)
	}
	return p
}

func (r *report) readStories(s shape) []draft {
	drafts := make([]draft, 0, len(s.stories))
	for i, n := range s.stories {
		if !n.IsObject() {
			r.fail(n.Offset(), `entry %d of the stories is not an object; write {"title": "...", "acceptanceCriteria": ["..."]}`, i+1)
			continue
		}
		drafts = append(drafts, r.readStory(n))
	}
	return drafts
}

func (r *report) readStory(n textfile.Node) draft {
	members := n.Members()
	d := draft{at: n.Offset(), blockedBy: References(members.Get("blockedBy"))}
	id := members.Get(idKeys...)
	if id.IsObject() || id.IsArray() {
		r.fail(id.Offset(), `an id must be a string or a number; write "id": "US-001"`)
	}
	d.ID = strings.TrimSpace(id.Text())
	d.Type = TypeOf(members.Get("type").Text())
	d.Notes = describe(members.Get("notes"))
	d.Model = strings.TrimSpace(members.Get("model").Text())
	d.CommitMessage = members.Get("commitMessage").Text()
	d.Files = References(members.Get(fileKeys...))
	readText(&d.Story, members)
	r.readStatus(&d.Story, members)
	r.rank(&d, members.Get("priority").Text())
	r.readOtherKeys(&d, n, members)
	r.tidy(&d)
	if d.Title == "" && hasText(members) {
		d.Title = "Untitled story"
		if d.Status == Todo {
			d.Status, d.BlockedReason = Blocked, "its title, description and criteria are all empty; fill them in"
			r.warn(d.at, "the story is blocked, because %s", d.BlockedReason)
		}
	}
	return d
}

// readOtherKeys reads the dependencies, under however many keys, and sees to the keys that are misspelt.
func (r *report) readOtherKeys(d *draft, story textfile.Node, members textfile.Members) {
	for n := range story.Children() {
		switch key := textfile.Fold(n.Name); {
		case n.IsNull(), key == "blockedby":
		case fieldOf(key) == "dependson":
			list := dependencies(n)
			d.exact = key == "dependson" && len(d.DependsOn) == 0 || d.exact && len(list) == 0
			d.DependsOn = append(list[:0:0], slices.Concat(d.DependsOn, list)...)
		case key != "acceptancecriteria" && namesCriteria(key) && !members.Get(criteriaKeys...).Exists():
			readCriteria(&d.Story, n)
		case key != "status" && nearly(key, "status") && n.IsString(), key != "passes" && key != "passed" && nearly(key, "passes") && isSet(n):
			r.warn(n.Offset(), `%.40q is not read; write "status" or "passes"`, n.Name)
		}
	}
}

// readText takes the first title and the first criteria. What the other spellings say goes into the description,
// so that the agent loses none of it.
func readText(s *Story, members textfile.Members) {
	var body, extra []string
	for _, key := range titleKeys {
		if n := members.Get(key); s.Title == "" {
			s.Title = strings.TrimSpace(n.Text())
		} else if key != "name" {
			extra = append(extra, labelled(n))
		}
	}
	for _, key := range bodyKeys {
		body = append(body, describe(members.Get(key)))
	}
	for _, key := range slices.Concat(criteriaKeys, criteriaTextKeys) {
		if n := members.Get(key); len(s.Criteria) == 0 {
			readCriteria(s, n)
		} else {
			extra = append(extra, labelled(n))
		}
	}
	for _, key := range []string{"subtasks", "tasks"} {
		extra = append(extra, labelled(members.Get(key)))
	}
	s.Description = joinParagraphs(slices.Concat(body, extra)...)
}

func readCriteria(s *Story, n textfile.Node) {
	if n.IsString() {
		s.Criteria = SplitCriteria(n.Text())
	}
	for child := range n.Children() {
		members := child.Members()
		text := cmp.Or(firstString(members, []string{"text", "criterion", "description", "title"}), describe(child))
		if text != "" && child.Name != "" {
			text = child.Name + ": " + text
		}
		if text != "" {
			s.Criteria = append(s.Criteria, text)
		}
		s.Files = append(s.Files, References(members.Get("files"))...)
	}
}

// doneFlag returns the boolean that says whether a story is done.
func doneFlag(members textfile.Members) textfile.Node {
	for _, key := range doneKeys {
		if _, ok := truth(members.Get(key)); ok {
			return members.Get(key)
		}
	}
	return textfile.Node{}
}

// statusField returns the member that holds a status word. `state` has other uses, so it must hold a known one.
func statusField(members textfile.Members) textfile.Node {
	state := members.Get("state")
	if _, known := statusWord(state.Text()); known && !members.Get("status").Exists() {
		return state
	}
	return members.Get("status")
}

func isSet(n textfile.Node) bool {
	value, _ := truth(n)
	return value
}

// readStatus believes the boolean over a status word that contradicts it.
func (r *report) readStatus(s *Story, members textfile.Members) {
	flag, field := doneFlag(members), statusField(members)
	status, known := StatusOf(field.Text())
	if passes := members.Get("passes"); !flag.Exists() && !passes.IsNull() {
		r.warn(passes.Offset(), "%q is neither true nor false, and is ignored; write true or false", passes.Name)
	}
	switch {
	case isSet(flag):
		status = Done
	case slices.ContainsFunc(skipKeys, func(key string) bool { return isSet(members.Get(key)) }):
		status = Skipped
	case isSet(members.Get("blocked")):
		status = Blocked
	case flag.Exists() && status == Done:
		r.warn(field.Offset(), "the status is %.40q but %q is false, so the story is open; make them agree", field.Text(), flag.Name)
		status = Todo
	case !known && field.Text() != "":
		r.warn(field.Offset(), "the status %.40q is unknown, so the story is open; use todo, done, blocked or skipped", field.Text())
	}
	s.Status, s.BlockedReason = status, members.Get("blockedReason").Text()
}

func firstString(members textfile.Members, keys []string) string {
	for _, key := range keys {
		if n := members.Get(key); n.IsString() && strings.TrimSpace(n.Text()) != "" {
			return n.Text()
		}
	}
	return ""
}

// References reads one string or number, or an array of them, leaving out the ways of writing "none".
func References(n textfile.Node) (list []string) {
	add := func(n textfile.Node) {
		if text := paragraphs(cmp.Or(n.Text(), n.Get("id", "path").Text())); !isNothing(text) {
			list = append(list, text)
		}
	}
	if !n.IsArray() {
		add(n)
		return list
	}
	for child := range n.Children() {
		add(child)
	}
	return list
}

// dependencies is References that is never nil, and that splits one string at its commas.
func dependencies(n textfile.Node) []string {
	list := append([]string{}, References(n)...)
	if n.IsString() && len(list) == 1 {
		list = strings.Split(list[0], ",")
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
		}
	}
	return list
}

// describe renders any value as text: a string as it is, and each child of anything else on its own line.
func describe(n textfile.Node) string {
	lines := []string{n.Text()}
	for child := range n.Children() {
		text := child.Text()
		if child.IsObject() || child.IsArray() {
			text = child.Compact()
		}
		if text != "" {
			lines = append(lines, cmp.Or(child.Name, "-")+separator(child)+text)
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func separator(child textfile.Node) string {
	if child.Name == "" {
		return " "
	}
	return ": "
}

// labelled is describe under the value's key.
func labelled(n textfile.Node) string {
	if text := describe(n); text != "" {
		return n.Name + ":\n" + text
	}
	return ""
}
