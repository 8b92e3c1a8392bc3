package prd

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/internal/text/textfile"
)

// requirements are what the documents beside a checklist ask for, by the names that tasks cite.
type requirements struct {
	// numbered has Kiro's "1" and "1.2", and spec-kit's "US1" and "FR-003".
	numbered map[string][]string
	// named has OpenSpec's requirements and scenarios, which are cited by their titles.
	named []namedRequirements
}

type namedRequirements struct {
	name     string
	criteria []string
}

var (
	codedRequirement = regexp.MustCompile(`^\**((?:N?FR|SC)-\d+[a-z]?)\**:\**\s*(\S.*)`)
	citedCode        = regexp.MustCompile(`\b(?:N?FR|SC)-\d+[a-z]?\b`)
	citedStory       = regexp.MustCompile(`(?i)\bUS-?(\d+)\b`)
	citedNumbers     = regexp.MustCompile(`(?i)(?:^|[^\pL])requirements?[*_]*:?[*_\s]*(\d[\d.,\s–-]*(?:and \d[\d.]*)?)`)
)

// add takes in one document.
func (w *requirements) add(text string) {
	if w.numbered == nil {
		w.numbered = map[string][]string{}
	}
	doc := scanMarkdown(textfile.Lines(textfile.BlankComments(text)))
	for _, s := range doc.stories {
		switch {
		case doc.word == "":
			w.numbered["US"+strings.TrimLeft(strings.ToUpper(s.id), "US-0")] = s.criteria
		case doc.word != "requirement":
		case namedRequirement.MatchString(s.heading.Title()):
			w.addNamed(strings.TrimPrefix(s.title, "Remove: "), s.criteria)
			for _, scenario := range s.criteria {
				name, _, _ := strings.Cut(scenario, ": ")
				w.addNamed(name, []string{scenario})
			}
		default:
			w.numbered[s.id] = s.criteria
			for i, c := range s.criteria {
				w.numbered[s.id+"."+strconv.Itoa(i+1)] = []string{c}
			}
		}
	}
	for _, l := range doc.lines {
		it, _ := itemOf(l)
		if m := codedRequirement.FindStringSubmatch(it.text); m != nil {
			w.numbered[m[1]] = []string{m[2]}
		}
	}
}

// addNamed leaves out a name of one word, which any task could hold by chance.
func (w *requirements) addNamed(name string, criteria []string) {
	if name = strings.ToLower(oneLine(name)); strings.Contains(name, " ") && len(w.named) < MaxStories {
		w.named = append(w.named, namedRequirements{name, criteria})
	}
}

// citedIn returns the criteria that a line cites, and the names in it that no document has.
func (w requirements) citedIn(line string) (criteria, unknown []string) {
	names := citedCode.FindAllString(line, MaxStories)
	if it, _ := itemOf(textfile.Line{Text: line}); it.box != nil {
		marks := taskMarks.FindString(it.text[len(firmID.FindString(it.text)):])
		for _, m := range citedStory.FindAllStringSubmatch(marks, -1) {
			names = append(names, "US"+strings.TrimLeft(m[1], "0"))
		}
	}
	for _, m := range citedNumbers.FindAllStringSubmatch(line, MaxStories) {
		names = append(names, numbersIn(m[1])...)
	}
	for _, name := range names {
		if criteria = append(criteria, w.numbered[name]...); w.numbered[name] == nil && len(w.numbered) > 0 {
			unknown = append(unknown, name)
		}
	}
	line = strings.ToLower(line)
	for _, n := range w.named {
		if strings.Contains(line, n.name) {
			criteria = append(criteria, n.criteria...)
		}
	}
	return criteria, unknown
}

// numbersIn reads "1.1, 2.1-2.3".
func numbersIn(list string) (numbers []string) {
	for _, m := range mentionsIn(list, true) {
		if cut := strings.LastIndex(m.name, ".") + 1; m.through && strings.HasPrefix(numbers[len(numbers)-1], m.name[:cut]) {
			from, _ := strconv.Atoi(numbers[len(numbers)-1][cut:]) // what is no number starts the range at 1
			to, _ := strconv.Atoi(m.name[cut:])
			for n := from + 1; n < min(to, from+manyCriteria); n++ {
				numbers = append(numbers, m.name[:cut]+strconv.Itoa(n))
			}
		}
		numbers = append(numbers, m.name)
	}
	return numbers
}

// inPart ends a criterion that a later story cites too, which this one therefore cannot be asked to meet in full.
const inPart = " (only this task's part: later tasks complete it)"

// maxCited bounds what one story may cite, and maxCitedRunes a criterion that is repeated in several.
const maxCited, maxCitedRunes = 200, 1000

// citations returns the criteria that each unit cites.
func (r *report) citations(units []*unit, wanted requirements) [][]string {
	cited, later := make([][]string, len(units)), map[string]bool{}
	for i, u := range slices.Backward(units) {
		for _, text := range r.citedBy(u, wanted) {
			if later[text] {
				cited[i] = append(cited[i], shorten(text, maxCitedRunes)+inPart)
			} else {
				cited[i], later[text] = append(cited[i], text), true
			}
		}
	}
	return cited
}

func (r *report) citedBy(u *unit, wanted requirements) (criteria []string) {
	for _, t := range u.tasks {
		for _, l := range t.lines() {
			if l.Role != textfile.Plain || IsBug(t.id) {
				continue
			}
			found, unknown := wanted.citedIn(l.Text)
			for _, text := range found {
				if len(criteria) == maxCited {
					r.warn(l.Start, "this story cites more than %d requirements, so the rest are no criteria; split it", maxCited)
					return criteria
				}
				if !slices.Contains(criteria, text) {
					criteria = append(criteria, text)
				}
			}
			if len(unknown) > 0 && t.status() == Todo {
				r.warn(l.Start, "the documents beside this file have no requirement %.40q, so it is no criterion; correct the number", unknown[0])
			}
		}
	}
	return criteria
}
