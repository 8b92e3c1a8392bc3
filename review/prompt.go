package review

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"text/template"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/check/guard"
	"ralph/internal/git"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const (
	// maxPatch is how many bytes of diff a prompt holds.
	maxPatch = 200 << 10
	// maxListed is how many files, notes or images a prompt lists.
	maxListed = 200
)

//go:embed prompt.tmpl
var promptText string

var promptTemplate = template.Must(template.New("review").Funcs(template.FuncMap{
	"line":      escape.OneLine,
	"fenced":    escape.Fence,
	"isProcess": IsProcess,
	"number":    func(i int) int { return i + 1 },
}).Parse(promptText))

// promptData is what the template shows.
type promptData struct {
	question
	Diff string
	// Files lists the changes, and Omitted those whose diff was left out.
	Files, Omitted, Noted, Pictures []string
}

var noteLabels = map[record.NoteKind]string{
	record.ChangedExpectation: "Changed expectation",
	record.ChangedTestConfig:  "Changed test or lint configuration",
	record.DeletedTest:        "Deleted test",
	record.AllowedChange:      "Allowed change to a protected file",
	record.NewDependency:      "New dependency",
	record.Unfinished:         "Sign of unfinished work",
	record.StoppedTest:        "Test that no longer runs",
	record.SkippedTest:        "New test that is skipped",
	record.Guarded:            "Guarded change",
	record.NewBinary:          "New binary file",
}

var changeLabels = map[git.ChangeKind]string{git.Added: "added", git.Modified: "modified", git.Deleted: "deleted", git.Renamed: "renamed"}

func (q question) prompt() (string, error) {
	data := promptData{question: q}
	data.Diff, data.Omitted = cutPatch(q.Patch, maxPatch)
	for _, c := range q.Changes {
		data.Files = append(data.Files, fmt.Sprintf("%s (%s)", showPath(c.Path), changeLabels[c.Kind]))
	}
	for _, n := range q.Notes {
		data.Noted = append(data.Noted, describeNote(n))
	}
	for _, image := range q.Images {
		data.Pictures = append(data.Pictures, showPath(image))
	}
	for _, list := range []*[]string{&data.Files, &data.Omitted, &data.Noted, &data.Pictures} {
		if n := len(*list); n > maxListed {
			*list = append((*list)[:maxListed], fmt.Sprintf("and %d more", n-maxListed))
		}
	}
	var out strings.Builder
	if err := promptTemplate.Execute(&out, data); err != nil {
		return "", fmt.Errorf("writing the review prompt: %w", err)
	}
	return strings.ToValidUTF8(strings.ReplaceAll(q.Session.Site.Redactor.String(out.String()), "\x00", "?"), "?"), nil
}

// maxNotedTests is how many of a note's tests a prompt shows.
const maxNotedTests = 10

func describeNote(n record.Note) string {
	place := showPath(n.Path)
	if n.Line > 0 {
		place += ":" + strconv.Itoa(n.Line)
	}
	text := strings.TrimSuffix(fmt.Sprintf("%s, %s: %s", noteLabels[n.Kind], place, escape.OneLine(n.Detail)), ": ")
	for _, t := range n.Tests[:min(len(n.Tests), maxNotedTests)] {
		if text += "\n  - " + escape.OneLine(t.Name); t.Message != "" {
			text += ": as it was before, it fails on the new code with: " + escape.OneLine(t.Message)
		}
	}
	return text
}

// unseen returns the files worth reading whose diff a prompt has no room for.
func unseen(req Request) (names []string) {
	kept, _ := cutPatch(req.Patch, maxPatch)
	if len(kept) == len(req.Patch) {
		return nil
	}
	shown := map[string]bool{}
	files, _, _ := gitdiff.Parse(strings.NewReader(kept)) // what cannot be parsed counts as not shown
	for _, f := range files {
		shown[f.NewName] = true
	}
	for _, c := range req.Changes {
		if class := guard.Classify(req.Guards, c.Path); !shown[c.Path] && c.Kind != git.Deleted && class != guard.Lock && class != guard.Generated {
			names = append(names, req.Session.Site.Redactor.String(c.Path))
		}
	}
	return names
}

// showPath quotes a path that could otherwise start a line of its own.
func showPath(name string) string {
	if quoted := strconv.Quote(name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

// cutPatch keeps the files that fit within the limit, each whole, and names the rest.
func cutPatch(patch string, limit int) (kept string, omitted []string) {
	const header = "diff --git "
	var out strings.Builder
	for patch != "" {
		end := len(patch)
		if next := strings.Index(patch, "\n"+header); next >= 0 {
			end = next + 1
		}
		file := patch[:end]
		if patch = patch[end:]; out.Len()+len(file) <= limit {
			out.WriteString(file)
			continue
		}
		first, _, _ := strings.Cut(file, "\n")
		_, name, _ := strings.Cut(strings.Replace(first, ` "b/`, ` b/"`, 1), " b/")
		omitted = append(omitted, cut.Truncate(name, maxPath))
	}
	return out.String(), omitted
}
