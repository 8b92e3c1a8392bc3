package prd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/text/textfile"
)

// Update returns a JSON PRD changed to show p's statuses, with p's stories that it lacks added at the end.
// Nothing else changes, except that a single story becomes an array when a second joins it.
func Update(data []byte, p PRD) ([]byte, error) { return UpdateTag(data, "", p) }

// UpdateTag is Update for one tag of a Task Master file.
func UpdateTag(data []byte, tag string, p PRD) ([]byte, error) {
	text, enc, err := Decode(data)
	if err != nil {
		return nil, err
	}
	root, err := textfile.Tree(text)
	if err != nil {
		return nil, refuse("%v", err)
	}
	r := report{text: text}
	s, _ := r.findTagged(root, tag)
	drafts := r.readStories(s)
	if r.err() == nil {
		r.finish(drafts)
	}
	if err := r.err(); err != nil {
		return nil, err
	}

	words := vocabulary{}
	for _, n := range s.stories {
		words.learn(statusField(n.Members()).Text())
	}
	last := s.stories[len(s.stories)-1].Members()
	wanted, added := match(drafts, p)
	// New stories are spelt before the last one changes.
	sources := make([]string, len(added))
	for i, story := range added {
		sources[i] = spell(story, last, words)
	}
	for i, want := range wanted {
		if want != nil && !drafts[i].Shows(*want) {
			unblock(s.stories[i], drafts[i])
			writeStatus(s.stories[i], *want, words)
		}
	}
	if !s.list.Exists() && len(added) > 0 {
		s.list = s.stories[0]
		s.list.Enclose()
	}
	for _, source := range sources {
		s.list.Append(source)
	}
	return enc.Encode(root.Source()), nil
}

// Shows reports whether s already has want's status and, if that is Blocked, its reason.
func (s Story) Shows(want Story) bool {
	return s.Status == cmp.Or(want.Status, Todo) && (s.Status != Blocked || s.BlockedReason == paragraphs(want.BlockedReason))
}

// match pairs each story in a file with p's, and returns those of p that are left over. A made-up id moves when
// someone inserts a story above it, so such stories are paired by their text.
func match(drafts []draft, p PRD) (wanted []*Story, added []Story) {
	type text struct{ title, description string }
	byID, byText := map[string]*Story{}, map[text][]*Story{}
	for i := range p.Stories {
		s := &p.Stories[i]
		byID[s.ID], byText[text{s.Title, s.Description}] = s, append(byText[text{s.Title, s.Description}], s)
	}
	wanted = make([]*Story, len(drafts))
	used := map[*Story]bool{nil: true}
	pair := func(i int, s *Story) {
		if wanted[i] == nil && !used[s] {
			wanted[i], used[s] = s, true
		}
	}
	for i, d := range drafts {
		if s := byID[d.ID]; s != nil && (!d.unnamed || s.Title == d.Title && s.Description == d.Description) {
			pair(i, s)
		}
	}
	for i, d := range drafts {
		for _, s := range byText[text{d.Title, d.Description}] {
			if d.unnamed && madeUp(s.ID) {
				pair(i, s)
			}
		}
	}
	for i, d := range drafts {
		pair(i, byID[d.ID])
	}
	for i := range p.Stories {
		if !used[&p.Stories[i]] {
			added = append(added, p.Stories[i])
		}
	}
	return wanted, added
}

func madeUp(id string) bool { return strings.HasPrefix(id, "US-") }

// unblock takes the prose out of a story's blockedBy, which would otherwise keep it blocked.
func unblock(n textfile.Node, d draft) {
	prose := func(n textfile.Node) bool {
		return slices.ContainsFunc(References(n), func(reference string) bool {
			return !slices.ContainsFunc(d.DependsOn, func(id string) bool { return strings.EqualFold(id, slashes.Replace(reference)) })
		})
	}
	if blockedBy := n.Get("blockedBy"); blockedBy.IsArray() {
		blockedBy.DeleteFunc(prose)
	} else if prose(blockedBy) {
		blockedBy.Replace("null")
	}
}

// WriteStatus makes a story's JSON object show want's status, in the keys that it has where it can.
func WriteStatus(object textfile.Node, want Story) { writeStatus(object, want, vocabulary{}) }

func writeStatus(n textfile.Node, want Story, words vocabulary) {
	status := cmp.Or(want.Status, Todo)
	members := n.Members()
	flag := doneFlag(members)
	if status == Done || isSet(flag) {
		tick(members, status == Done)
	}
	setFlag(flag, status == Done)
	needsWord := !writeOtherFlags(members, status) && (status == Blocked || status == Skipped)
	hasReason := status == Blocked && want.BlockedReason != ""
	if !hasReason && members.Get("blockedReason").Text() != "" {
		n.Delete("blockedReason")
	}
	writeWord(n, status, needsWord, words)
	if hasReason {
		n.Set("blockedReason", textfile.Quote(want.BlockedReason))
	}
}

// writeWord keeps a story's status word true, and adds one if it is needed because no boolean shows the status.
func writeWord(n textfile.Node, status Status, needed bool, words vocabulary) {
	flag, field := doneFlag(n.Members()), statusField(n.Members())
	switch {
	case !needed && flag.Exists() && addedByRalph(n, field, words):
		n.Delete(field.Name)
	case field.Exists():
		if now, known := StatusOf(field.Text()); !known || now != status {
			field.Replace(textfile.Quote(words.word(status, field.Text())))
		}
	default:
		if !flag.Exists() {
			n.Set("passes", strconv.FormatBool(status == Done))
		}
		if needed {
			n.Set("status", textfile.Quote(string(status)))
		}
	}
}

// writeOtherFlags sets the `blocked` and `cancelled` booleans that a story has, and reports whether one now shows
// the status.
func writeOtherFlags(members textfile.Members, status Status) (shown bool) {
	for _, key := range append([]string{"blocked"}, skipKeys...) {
		meaning := Skipped
		if key == "blocked" {
			meaning = Blocked
		}
		if _, ok := truth(members.Get(key)); ok {
			setFlag(members.Get(key), status == meaning)
			shown = shown || status == meaning
		}
	}
	return shown
}

// addedByRalph reports whether a status is only there to say what `passes` cannot: it is last in its story, and the
// file has no word for an open or finished story.
func addedByRalph(n, field textfile.Node, words vocabulary) bool {
	if field.Name != "status" || words[Todo]+words[Doing]+words[Done] != "" {
		return false
	}
	children := slices.Collect(n.Children())
	return children[len(children)-1].Name == field.Name && (field.Text() == string(Blocked) || field.Text() == string(Skipped))
}

// setFlag changes a boolean that is there, in the notation that it has.
func setFlag(flag textfile.Node, value bool) {
	if now, ok := truth(flag); !ok || now == value {
		return
	}
	opposite := map[string]string{"true": "false", "false": "true", "yes": "no", "no": "yes", "1": "0", "0": "1"}
	source := opposite[strings.ToLower(strings.TrimSpace(flag.Text()))]
	if flag.IsString() {
		source = textfile.Quote(source)
	}
	flag.Replace(source)
}

func tick(members textfile.Members, checked bool) {
	for _, key := range firmCriteriaKeys {
		for criterion := range members.Get(key).Children() {
			setFlag(criterion.Get("checked"), checked)
		}
	}
}

// spell writes a new story with the keys that its neighbour uses.
func spell(s Story, neighbour textfile.Members, words vocabulary) string {
	var fields []string
	add := func(keys []string, source string) {
		fields = append(fields, textfile.Quote(cmp.Or(neighbour.Get(keys...).Name, keys[0]))+": "+source)
	}
	optional := func(key, text string) {
		if text != "" {
			add([]string{key}, textfile.Quote(text))
		}
	}
	add(idKeys, textfile.Quote(s.ID))
	add(titleKeys, textfile.Quote(s.Title))
	optional("type", string(s.Type))
	add([]string{"description"}, textfile.Quote(s.Description))
	add(criteriaKeys, textfile.QuoteAll(s.Criteria))
	if neighbour.Get("priority").Exists() {
		add([]string{"priority"}, strconv.Itoa(s.Priority))
	}
	if s.DependsOn != nil {
		add(dependencyKeys, textfile.QuoteAll(s.DependsOn))
	}
	if len(s.Files) > 0 {
		add(fileKeys, textfile.QuoteAll(s.Files))
	}
	optional("model", s.Model)
	optional("commitMessage", s.CommitMessage)
	status, flag, field := cmp.Or(s.Status, Todo), doneFlag(neighbour), statusField(neighbour)
	if flag.Exists() || !field.Exists() {
		add([]string{cmp.Or(flag.Name, "passes")}, strconv.FormatBool(status == Done))
	}
	if s.Notes != "" || neighbour.Get("notes").Exists() {
		add([]string{"notes"}, textfile.Quote(s.Notes))
	}
	if field.Exists() && !flag.Exists() || status == Blocked || status == Skipped {
		optional("status", words.word(status, field.Text()))
	}
	if status == Blocked {
		optional("blockedReason", s.BlockedReason)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
