package check

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/check/syntax"
	"ralph/internal/git"
)

// directive matches a comment that tells a compiler, a linter or the system what to do.
var directive = regexp.MustCompile(`(?i)go:\w|\+build|#cgo|#include|#!|@ts-|@jsx|<reference|eslint|biome-|prettier-|nolint|nosec|noqa|pylint|pragma|type:|coding[:=]|` +
	`shellcheck|rubocop|frozen_string|istanbul|[cv]8 ignore`)

// onlyComments reports whether the change's source differs in nothing but comments that are meant for people.
func (j *Job) onlyComments() bool {
	return !slices.ContainsFunc(j.sourceChanges(), j.changesCode)
}

// changesCode reports whether a change to source is to more than such comments.
func (j *Job) changesCode(c git.Change) bool {
	was, wasRead := j.withoutComments(j.Before, c.Path)
	now, nowRead := j.withoutComments(j.After, c.Path)
	return !wasRead || !nowRead || c.OldMode != c.NewMode || !slices.Equal(was, now)
}

// withoutComments returns a file's lines that hold code or a directive, and whether it could be read.
func (j *Job) withoutComments(tree, name string) (lines []string, ok bool) {
	data, err := j.Repo.Tree(tree).ReadFile(name)
	if err != nil || len(data) > syntax.MaxSize {
		return nil, false
	}
	file := syntax.Parse(name, string(data))
	var code strings.Builder
	at := 0
	for _, comment := range file.Comments {
		if !directive.MatchString(file.TextIn(comment)) {
			code.WriteString(file.Text[at:comment.From])
			at = comment.To
		}
	}
	for line := range strings.Lines(code.String() + file.Text[at:]) {
		if line = strings.TrimRight(line, " \t\r\n"); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, true
}
