package check

import (
	"context"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"ralph/internal/record"
	"ralph/internal/text/cut"
)

const (
	// maxQuoted bounds each side of a quoted edit, in bytes.
	maxQuoted = 80
	// maxEditLines is the size of the largest edit whose start says what it does.
	maxEditLines = 6
	// nearFailure is how many lines an edit may be from a failure, to be taken for its cause.
	nearFailure = 2
)

// editBehind quotes the edit that made a note's failing test pass again: in the test's file at the line of its failure,
// or else in a fixture. Many tests print only what they got, so this is what shows the value that was expected.
func (j *Job) editBehind(ctx context.Context, n record.Note) (string, error) {
	files, err := j.diff(ctx)
	line := int64(-nearFailure)
	if at := regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(path.Base(n.Path), "")) + `:(\d{1,9})`).FindStringSubmatch(n.Tests[0].Message); at != nil {
		line, _ = strconv.ParseInt(at[1], 10, 64)
	}
	fixtures := map[string]bool{}
	for _, e := range j.testEdits() {
		fixtures[e.Path] = !e.HoldsTests
	}
	var inFixture string
	for _, f := range files {
		for _, edit := range f.TextFragments {
			switch {
			case edit.OldLines == 0 || edit.OldLines+edit.NewLines > maxEditLines:
			case f.OldName == n.Path && line >= edit.OldPosition-nearFailure && line < edit.OldPosition+edit.OldLines+nearFailure:
				return j.quoteEdit(edit), err
			case fixtures[f.NewName] && inFixture == "" && !j.edited(n.Path):
				inFixture = j.Redactor.String(f.NewName) + ": " + j.quoteEdit(edit)
			}
		}
	}
	return inFixture, err
}

// quoteEdit says what the start of an edit removes and adds.
func (j *Job) quoteEdit(edits ...*gitdiff.TextFragment) string {
	side := func(op gitdiff.LineOp) string {
		var words []string
		for _, edit := range edits {
			for _, line := range edit.Lines {
				if line.Op == op && len(words) < maxQuoted {
					words = append(words, strings.Fields(j.Redactor.String(line.Line))...)
				}
			}
		}
		return cut.Truncate(strings.ReplaceAll(strings.Join(words, " "), "`", "'"), maxQuoted)
	}
	switch was, now := side(gitdiff.OpDelete), side(gitdiff.OpAdd); {
	case was == "" && now == "":
		return ""
	case was == "":
		return "adds `" + now + "`"
	case now == "":
		return "removes `" + was + "`"
	default:
		return "was `" + was + "`, is now `" + now + "`"
	}
}
