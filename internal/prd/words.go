package prd

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"ralph/internal/text/textfile"
)

// Doing is the word for a story that someone has claimed. It reads as Todo.
const Doing = "doing"

// statusWords maps each folded word to Doing or to a Status.
var statusWords = func() map[string]Status {
	words := map[string]Status{}
	for status, list := range map[Status]string{
		Todo:    "todo open pending planned new ready backlog queued notstarted notdone incomplete partial failed failing reopened",
		Doing:   "doing inprogress active started wip",
		Done:    "done complete completed closed finished passed passing pass resolved fixed implemented shipped merged verified",
		Blocked: "blocked onhold waiting stuck needsinfo",
		Skipped: "skipped skip cancelled canceled wontfix wontdo dropped abandoned obsolete superseded duplicate rejected deferred archived",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = status
		}
	}
	return words
}()

// statusWord reads "Done", "in-progress" or "✅ done (on Monday)", by its first two words or else its first.
func statusWord(text string) (status Status, known bool) {
	words := strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(text, "'", "")), func(r rune) bool { return !unicode.IsLetter(r) })
	for n := min(2, len(words)); n > 0; n-- {
		if status, known = statusWords[strings.Join(words[:n], "")]; known {
			return status, true
		}
	}
	return Todo, false
}

// StatusOf reads one of the words that tools use for a status. A claimed story is Todo.
func StatusOf(text string) (status Status, known bool) {
	if status, known = statusWord(text); status == Doing {
		return Todo, true
	}
	return status, known
}

// vocabulary is the word that a file already uses for each status.
type vocabulary map[Status]string

func (v vocabulary) learn(word string) {
	if status, ok := statusWords[textfile.Fold(word)]; ok && v[status] == "" && !misleading[textfile.Fold(word)] {
		v[status] = word
	}
}

// misleading words read as a status but say more than Ralph knows, so it never writes them.
var misleading = map[string]bool{
	"partial": true, "failed": true, "failing": true, "reopened": true, "merged": true, "shipped": true, "needsinfo": true,
	"duplicate": true, "superseded": true, "obsolete": true, "rejected": true,
}

// word returns the word for a status, in the letter case of the one that it replaces.
func (v vocabulary) word(status Status, old string) string {
	word := string(status)
	switch {
	case v[status] != "":
		return v[status]
	case old == strings.ToLower(old):
		return word
	case old == strings.ToUpper(old):
		return strings.ToUpper(word)
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

var priorityWords = map[string]int{
	"critical": 0, "urgent": 0, "blocker": 0, "highest": 0,
	"high": 1, "must": 1, "medium": 2, "med": 2, "normal": 2, "should": 2,
	"low": 3, "could": 3, "nice": 3, "lowest": 4, "wont": 4, "won": 4,
}

var priorityPattern = regexp.MustCompile(`^[^\pL\d-]*(?:p-?(\d+)|(-?\d+(?:\.\d+)?)|(\pL+))`)

// priorityOf reads 3, "P1", "high" or "Must have". Words share the scale of P0 to P4.
func priorityOf(text string) (int, bool) {
	m := priorityPattern.FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return 0, false
	}
	if n, err := strconv.ParseFloat(m[1]+m[2], 64); err == nil {
		return int(max(math.MinInt32, min(math.Floor(n), math.MaxInt32-1))), true
	}
	n, ok := priorityWords[m[3]]
	return n, ok
}

// truth reads a boolean, also as people quote or number it.
func truth(n textfile.Node) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(n.Text())) {
	case "true", "yes", "1":
		return true, true
	case "false", "no", "0":
		return false, true
	}
	return false, false
}

// isNothing reports whether text is a way of writing an empty list.
func isNothing(text string) bool {
	switch strings.ToLower(strings.Trim(text, " .*_()[]`")) {
	case "", "none", "nothing", "null", "n/a", "na", "no", "false", "-", "–", "—":
		return true
	}
	return false
}
