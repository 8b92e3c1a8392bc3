package report

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"ralph/internal/config"
	"ralph/internal/prd"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

const maxSubject = 200

// Commit is what a commit is for. Issue is zero in a local run.
type Commit struct {
	Type  string
	Story prd.Story
	Issue int
	// Account is the session's own, and becomes the body.
	Account string
}

// CommitMessage returns the message of a story's commit, which ends in a Ralph-Story trailer.
func CommitMessage(cfg config.Git, c Commit) string {
	id, title := escape.Commit(c.Story.ID), escape.Commit(cut.Truncate(c.Story.Title, maxSubject))
	subject := id + " - " + title
	if title == "" || title == id {
		subject = id
	}
	subject = cmp.Or(cfg.CommitPrefix, c.Type+":") + " " + subject
	if c.Story.CommitMessage != "" {
		subject = cut.Truncate(c.Story.CommitMessage, maxSubject)
	}
	if cfg.Style.Conventional && cfg.CommitPrefix == "" {
		if subject = conventional(cfg.Style, c.Type, title, id); c.Story.CommitMessage != "" {
			subject = asWritten(cfg.Style, c.Type, escape.Commit(c.Story.CommitMessage))
		}
	}
	message := applyTemplate(cfg, c.Type, id, title, escape.Commit(subject), c.Issue)
	if c.Account != "" {
		first, rest, _ := strings.Cut(message, "\n")
		message = paragraphs(first, commitBody(c.Account), rest)
	}
	return withTrailer(withRefs(cfg, message, c.Issue), Trailer(c.Story.ID)) + "\n"
}

func withTrailer(message, trailer string) string {
	if endsInTrailer.MatchString(message) {
		return message + "\n" + trailer
	}
	return message + "\n\n" + trailer
}

func withRefs(cfg config.Git, message string, issue int) string {
	if !cfg.Style.Refs || issue == 0 {
		return message
	}
	return withTrailer(message, fmt.Sprintf("Refs: #%d", issue))
}

// trailerLike matches what git, GitHub or a release tool would act on at the start of a line.
var trailerLike = regexp.MustCompile(`(?i)\b(\w+(?:-\w+)+|breaking changes?):`)

// commitBody returns an agent's words as one paragraph of short lines.
func commitBody(account string) string {
	const width = 72
	lines := []string{"In the agent's words:"}
	for word := range strings.FieldsSeq(trailerLike.ReplaceAllString(escape.Commit(account), "$1,")) {
		word = cut.Truncate(word, width)
		// Git would take a line that starts with # for a comment, and one of dashes for the start of a patch.
		if last := len(lines) - 1; len(lines[last])+len(word) < width || strings.HasPrefix(word, "#") || strings.HasPrefix(word, "--") {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}

// Trailer returns the line that marks a story's commit.
func Trailer(id string) string { return "Ralph-Story: " + escape.Commit(id) }

// Chore returns the message of a commit that holds no story's work.
func Chore(cfg config.Git, title string, issue int) string {
	title = escape.Commit(title)
	subject := cmp.Or(cfg.CommitPrefix, "chore:") + " " + title
	if cfg.Style.Conventional && cfg.CommitPrefix == "" {
		subject = conventional(cfg.Style, "chore", title, "")
	}
	return withRefs(cfg, applyTemplate(cfg, "chore", "ralph", title, subject, issue), issue) + "\n"
}

var endsInTrailer = regexp.MustCompile(`\n\n([\w-]+: .+\n)*[\w-]+: .+$`)

func applyTemplate(cfg config.Git, kind, id, title, subject string, issue int) string {
	number := ""
	if issue != 0 {
		number = strconv.Itoa(issue)
	}
	return strings.TrimSpace(strings.NewReplacer(
		"{type}", kind, "{id}", id, "{title}", title, "{subject}", subject, "{issue}", number,
	).Replace(cmp.Or(cfg.CommitTemplate, "{subject}")))
}
