package prd

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ralph/internal/text/textfile"
)

// Doing is the word for a story that someone has claimed. It reads as Todo.
const Doing = "doing"

// built are the words for a story that has been implemented, and waits for a person to accept it.
const built = "review inreview underreview codereview readyforreview readyforqa readyfordone readytomerge readyformerge"

// statusWords maps each folded word to Doing or to a Status.
var statusWords = func() map[string]Status {
	words := map[string]Status{}
	for status, list := range map[Status]string{
		Todo: "todo open pending planned new ready backlog queued notstarted notdone incomplete partial failed failing reopened approved " +
			"readyfordev readyfordevelopment readyforimplementation readyforwork readytostart readytobuild readytoimplement",
		Doing:   "doing inprogress active started wip",
		Done:    "done complete completed closed finished passed passing pass resolved fixed implemented shipped merged verified " + built,
		Blocked: "blocked onhold waiting stuck needsinfo",
		Skipped: "skipped skip cancelled canceled wontfix wontdo dropped abandoned obsolete superseded duplicate rejected deferred archived",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = status
		}
	}
	return words
}()

// statusWord reads "Done", "in-progress" or "✅ done (on Monday)", by as many of its first three words as it knows.
func statusWord(text string) (status Status, known bool) {
	split := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(text, "'", "")), func(r rune) bool { return !unicode.IsLetter(r) })
	}
	words := split(text)
	for n := min(3, len(words)); n > 0; n-- {
		word := strings.Join(words[:n], "")
		// "Ready for launch" is not "ready", and "review failed" is not "review".
		if n < len(words) && word == "ready" && (words[n] == "for" || words[n] == "to") ||
			strings.HasSuffix(word, "review") && n < 3 && len(split(referenceRemark.ReplaceAllString(text, ""))) > n {
			break
		}
		if status, known = statusWords[word]; known {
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
	folded := textfile.Fold(word)
	if status, ok := statusWords[folded]; ok && v[status] == "" && !misleading[folded] && !slices.Contains(strings.Fields(built), folded) {
		v[status] = word
	}
}

// misleading words read as a status but say more than Ralph knows, so it never writes them.
var misleading = map[string]bool{
	"partial": true, "failed": true, "failing": true, "reopened": true, "merged": true, "shipped": true, "needsinfo": true,
	"duplicate": true, "superseded": true, "obsolete": true, "rejected": true, "approved": true,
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
