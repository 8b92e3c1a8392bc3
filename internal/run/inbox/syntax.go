package inbox

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"ralph/internal/prd"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/textfile"
)

const maxCommandText = 8000

// Line is a line of a comment that starts with /ralph.
type Line struct {
	// Verb is in lower case; "help" when there is none.
	Verb string
	// Text is the rest of the line and of the comment, less quotations.
	Text string
}

var commandLine = regexp.MustCompile(`(?i)^/ralph(?:[ \t\x{a0}]+([^\s\x{a0}]+)|[ \t\x{a0}]*(?:\n|$))`)

// Parse returns a comment's first command. Only the start of a line of plain text can hold one.
func Parse(body string) (Line, bool) {
	if !strings.Contains(strings.ToLower(body), "/ralph") {
		return Line{}, false
	}
	body = strings.ReplaceAll(strings.TrimPrefix(body, "\ufeff"), "\r\n", "\n")
	source := []byte(prd.StripComments(body))
	for block := goldmark.DefaultParser().Parse(text.NewReader(source)).FirstChild(); block != nil; block = block.NextSibling() {
		for inline := block.FirstChild(); inline != nil && block.Kind() == ast.KindParagraph; inline = inline.NextSibling() {
			words, ok := inline.(*ast.Text)
			if !ok {
				continue
			}
			before, rest := source[:words.Segment.Start], source[words.Segment.Start:]
			before = bytes.TrimRight(before, " \t")
			if match := commandLine.FindSubmatch(rest); match != nil && (len(before) == 0 || before[len(before)-1] == '\n') {
				return newLine(string(match[1]), string(rest[len(match[0]):])), true
			}
		}
	}
	return Line{}, false
}

func newLine(verb, rest string) Line {
	if verb = strings.ToLower(strings.TrimRight(verb, ".,:!")); verb == "" {
		verb = "help"
	}
	return Line{Verb: verb, Text: OwnWords(rest)}
}

// OwnWords drops what a comment hides or quotes, which may be anyone's words.
func OwnWords(markdown string) string {
	var kept strings.Builder
	var margin string
	for _, line := range textfile.Lines(prd.StripComments(markdown)) {
		// A fence in a list ends with its item, closed or not.
		if line.Role == textfile.FenceOpen {
			margin = line.Text[:len(line.Text)-len(strings.TrimLeft(line.Text, " \t"))]
		}
		if line.Role == textfile.Code && strings.HasPrefix(line.Text, margin) || !strings.HasPrefix(strings.TrimSpace(line.Text), ">") {
			kept.WriteString(line.Text + "\n")
		}
	}
	return cut.Truncate(strings.TrimSpace(kept.String()), maxCommandText)
}

var allowFlag = regexp.MustCompile("(?:^|\\s)(?:--|—|–)allow(?:[= \\t]+(\"[^\"\\n]+\"|'[^'\\n]+'|`[^`\\n]+`|\\S+)|\\s|$)")

// SplitAllow separates the paths of --allow flags from the hint around them.
func SplitAllow(text string) (hint string, paths []string, err error) {
	for _, match := range allowFlag.FindAllStringSubmatch(text, -1) {
		name := match[1]
		if n := len(name); n > 2 && strings.ContainsRune("\"'`", rune(name[0])) && name[n-1] == name[0] {
			name = name[1 : n-1]
		}
		name = path.Clean(name)
		if name == "." || name == ".." || path.IsAbs(name) || strings.HasPrefix(name, "../") {
			return "", nil, fmt.Errorf("%s needs a path inside the repository, as in %s", escape.Code("--allow"), escape.Code("/ralph retry --allow scripts/test.sh"))
		}
		paths = append(paths, name)
	}
	return strings.TrimSpace(allowFlag.ReplaceAllString(text, "")), paths, nil
}
