// Package report writes what people read about a run: the status comment, the pull request, the check run and commit
// messages. It changes nothing, and passes every word that is not Ralph's through package escape.
package report

import (
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// Limit is the most bytes that a comment or description takes, safely under GitHub's 65,536 characters.
const Limit = 59000

const maxLinkedPath = 500

// Links say where things are on GitHub. With no Repo, text is not linked.
type Links struct {
	Repo string
	// Record is the commit of the record, and RecordRef its ref.
	Record, RecordRef string
	// RecordFellBack is set when that ref is a branch because GitHub refused the usual one.
	RecordFellBack bool
	Dashboard      string
}

func (l Links) link(markdown, path string) string {
	if l.Repo == "" {
		return markdown
	}
	return fmt.Sprintf("[%s](%s/%s)", markdown, l.Repo, path)
}

func (l Links) commit(id string) string {
	return l.link(escape.Code(id[:min(7, len(id))]), "commit/"+id)
}

// lines links to a file's lines as they are at a commit.
func (l Links) lines(commit, path string, from, to int) string {
	label, anchor := path, ""
	if from > 0 {
		label, anchor = fmt.Sprintf("%s:%d", path, from), fmt.Sprintf("#L%d", from)
	}
	if from > 0 && to > from {
		label, anchor = fmt.Sprintf("%s-%d", label, to), fmt.Sprintf("%s-L%d", anchor, to)
	}
	label = code(label, 300)
	if commit == "" || !linkable(path) {
		return label
	}
	return l.link(label, "blob/"+commit+"/"+escapePath(path)+anchor)
}

func (l Links) recorded(markdown, path string) string {
	if !linkable(path) {
		return markdown
	}
	return l.link(markdown, "blob/"+l.Record+"/"+escapePath(path))
}

// command returns how a person gives a command: in a comment, or locally on the command line.
func (l Links) command(words string) string {
	if l.Repo != "" {
		return code("/ralph "+words, 4000)
	}
	if rest, ok := strings.CutPrefix(words, "retry"); ok {
		words = "run" + rest
	}
	return code("ralph "+words, 4000)
}

func linkable(path string) bool { return len(path) <= maxLinkedPath && fs.ValidPath(path) }

func escapePath(path string) string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(url.QueryEscape(part), "+", "%20")
	}
	return strings.Join(parts, "/")
}

// text is escape.Line with a bound.
func text(s string, limit int) string { return escape.Line(cut.Truncate(s, limit)) }

// code is escape.Code with a bound.
func code(s string, limit int) string { return escape.Code(cut.Truncate(s, limit)) }

func storyID(id string) string { return "**" + text(id, 100) + "**" }

func storyName(s prd.Story) string { return storyID(s.ID) + " " + text(s.Title, 160) }

// output shows the start and end of what a command printed.
func output(s string, limit int) string {
	if len(s) > limit {
		s = cut.Truncate(s, limit/3) + "\n…\n" + cut.End(s, limit*2/3)
	}
	return escape.Block(s)
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Cost describes what sessions cost. Unknown is never shown as zero.
func Cost(s record.Spend) string {
	switch {
	case s.Unpriced > 0 && s.Unpriced >= s.Sessions:
		return "cost unknown"
	case s.Unpriced > 0:
		return fmt.Sprintf("%s plus %s of unknown cost", dollars(s), count(s.Unpriced, "session", "sessions"))
	default:
		return dollars(s)
	}
}

func dollars(s record.Spend) string {
	if s.Estimated > 0 {
		return fmt.Sprintf("an estimated $%.2f", s.USD)
	}
	return fmt.Sprintf("$%.2f", s.USD)
}

// Duration describes a number of seconds.
func Duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%d min", int(d.Minutes()))
	default:
		return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
	}
}

// counts reports whether a story is among those to be done. A BUG story from a review or a clean checkout only
// repairs others.
func counts(r *record.Record, s prd.Story) bool {
	state := r.Story(s.ID)
	return s.Status != prd.Skipped && state.Parent == "" && state.Origin != record.FromFinal
}

// Progress counts the stories that have passed, out of those to be done.
func Progress(r *record.Record) (passed, total int) {
	for _, s := range r.PRD.Stories {
		if !counts(r, s) {
			continue
		}
		if total++; s.Status == prd.Done {
			passed++
		}
	}
	return passed, total
}

// Headline is the run in one line of plain text.
func Headline(r *record.Record) string {
	passed, total := Progress(r)
	parts := []string{fmt.Sprintf("%d of %s passed", passed, count(total, "story", "stories"))}
	if n := criteriaTally(r); n.All > 0 {
		parts = append(parts, n.String())
	}
	return strings.Join(append(parts, costWithTester(r.State.Spend, testerSpend(r)), Duration(r.State.Seconds)), " · ")
}

// Standing describes where a story stands, in a word or three of plain text.
func Standing(r *record.Record, s prd.Story) string {
	switch state := r.Story(s.ID); {
	case s.Status == prd.Done && state.AcceptedBy != "":
		return "accepted by " + state.AcceptedBy
	case s.Status == prd.Done && state.Origin == record.FromFinal && r.State.Finish == nil:
		return "awaits a clean checkout"
	case s.Status == prd.Done:
		return "passed"
	case s.Status == prd.Skipped && state.Closed != "":
		return closures[state.Closed]
	case s.Status == prd.Skipped:
		return "skipped"
	case s.Status == prd.Blocked:
		return "blocked"
	case state.Unconfirmed != "":
		return "unconfirmed"
	case state.Waiting != "":
		return "waits for " + state.Waiting
	case state.Acceptance.Fails():
		return "failed an acceptance test"
	case state.Result != nil:
		return "failed its review"
	default:
		return "to do"
	}
}

// noteRoom is what fit needs to say how many items it left out.
const noteRoom = 100

// fit joins as many items as fit in limit bytes, and says how many were left out.
func fit(items []string, separator string, limit int) string {
	if limit < noteRoom {
		return ""
	}
	size := 0
	for i, item := range items {
		if size += len(item) + len(separator); size > limit-noteRoom {
			left := fmt.Sprintf("\n_%d more did not fit here. The record has them all._", len(items)-i)
			return strings.Join(append(items[:i:i], left), separator)
		}
	}
	return strings.Join(items, separator)
}

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.Trim(part, "\n"); part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}

func folded(summaryHTML, markdown string) string {
	return "<details>\n<summary>" + summaryHTML + "</summary>\n\n" + markdown + "\n\n</details>"
}
