package inbox

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"ralph/app"
	"ralph/internal/prd"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
	"ralph/internal/text/textfile"
)

// MaxWords is how many bytes of a post are read.
const MaxWords = 8000

// Line is a line of a comment that starts with /ralph.
type Line struct {
	// Verb is in lower case.
	Verb string
	// Text is the rest of the line and of the comment, less quotations.
	Text string
}

var commandLine = regexp.MustCompile(`(?i)^/ralph(?:[ \t\x{a0}]+([^\s\x{a0}]+)|[ \t\x{a0}]*(?:\n|$))`)

// Message is what a post says to Ralph.
type Message struct {
	// Line has no verb after a bare /ralph, and none after a mention that is followed by a sentence.
	Line
	// Words are all of the author's own, less the /ralph or the mention that opens a line.
	Words string
	// ByMention is set when the post has a mention, and no /ralph.
	ByMention bool
}

// Read returns what a post says to the App of that slug, and reports whether it addresses it. Only plain text can:
// /ralph at the start of a line, or a mention anywhere.
func Read(body, slug string) (Message, bool) {
	lower := strings.ToLower(body)
	if !strings.Contains(lower, "/ralph") && (slug == "" || !strings.Contains(lower, "@"+strings.ToLower(slug))) {
		return Message{}, false
	}
	source := []byte(prd.StripComments(strings.ReplaceAll(strings.TrimPrefix(body, "\ufeff"), "\r\n", "\n")))
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	for block := document.FirstChild(); block != nil; block = block.NextSibling() {
		for inline := block.FirstChild(); inline != nil && block.Kind() == ast.KindParagraph; inline = inline.NextSibling() {
			words, ok := inline.(*ast.Text)
			if !ok {
				continue
			}
			before, rest := source[:words.Segment.Start], source[words.Segment.Start:]
			if match := commandLine.FindSubmatch(rest); match != nil && opensLine(before) {
				line := Line{Verb: verb(string(match[1])), Text: OwnWords(string(rest[len(match[0]):]))}
				return Message{Line: line, Words: OwnWords(string(before) + strings.TrimLeft(string(rest[len("/ralph"):]), " \t\u00a0"))}, true
			}
		}
	}
	return readMention(document, source, slug)
}

func opensLine(before []byte) bool {
	before = bytes.TrimRight(before, " \t")
	return len(before) == 0 || before[len(before)-1] == '\n'
}

func verb(word string) string { return strings.ToLower(strings.TrimRight(word, ".,:!")) }

var (
	mention = regexp.MustCompile(`(?i)(?:^|[^\w/@.-])(@([a-z0-9][\w-]*)(/\w)?(?:\[bot\])?)`)
	// loneVerb is a word that stands by itself, or with no more than a story's id or flags.
	loneVerb = regexp.MustCompile(`^(?i:please\s+)?([A-Za-z]+)(?:[,.!]?\s+(?i:please|now)|(\s+(?:[A-Z]+-\d+|--\w[^\n]*)))?[.!]?$`)
)

// readMention looks for a mention outside quotations, code and links.
func readMention(document ast.Node, source []byte, slug string) (m Message, found bool) {
	var plain []text.Segment
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // the walker returns no error
		if words, ok := n.(*ast.Text); ok && entering {
			plain = append(plain, words.Segment)
		}
		if kind := n.Kind(); kind == ast.KindBlockquote || kind == ast.KindCodeSpan || kind == ast.KindLink || kind == ast.KindImage {
			return ast.WalkSkipChildren, nil
		}
		return ast.WalkContinue, nil
	})
	for _, at := range mention.FindAllSubmatchIndex(source, -1) {
		start, end, isTeam := at[2], at[3], at[6] >= 0
		if isTeam || !strings.EqualFold(string(source[at[4]:at[5]]), slug) ||
			!slices.ContainsFunc(plain, func(s text.Segment) bool { return s.Start <= start && start < s.Stop }) {
			continue
		}
		if m.ByMention = true; !opensLine(source[:start]) {
			m.Words = OwnWords(string(source))
			return m, true
		}
		m.Words = OwnWords(string(source[:start]) + strings.TrimLeft(string(source[end:]), " \t\u00a0,:"))
		// "@ralph stop using globals" is a request, and must not stop the run.
		if word := loneVerb.FindStringSubmatch(m.Words); word != nil {
			m.Line = Line{Verb: verb(word[1]), Text: strings.TrimSpace(word[2])}
		}
		return m, true
	}
	return m, false
}

// MentionsSomeone reports whether words mention any account.
func MentionsSomeone(words string) bool {
	return mention.MatchString(codeSpan.ReplaceAllString(words, ""))
}

var (
	codeSpan = regexp.MustCompile("`[^`]*`")
	// filler is what may follow `/ralph update` and the like without making it a sentence about something else.
	filler = regexp.MustCompile(`(?i)^(?:\W|please|now|again|thanks|me|it|the|this|branch|base|pr|pull request|stories|prd|(?:from|with|to) (?:the )?(?:latest )?\S+)*$`)
)

// IsRequest reports whether the command is free text for a session: a request or a question. Known says whether its verb
// is one of Ralph's.
func (c Command) IsRequest(known bool) bool {
	inReview := c.Comment.Kind != app.InConversation
	line, _, _ := strings.Cut(c.Text, "\n")
	switch {
	case c.Verb == "fix":
		return inReview || len(strings.Fields(c.Words)) > 1
	case c.Verb == "update" || c.Verb == "check" || c.Verb == "help":
		return c.OnPull && !filler.MatchString(line)
	case known:
		return false
	default:
		// One unknown word after /ralph is more likely a mistyped command.
		return c.Verb == "" || c.ByMention || inReview || len(strings.Fields(c.Words)) > 1 || strings.Contains(c.Words, "?")
	}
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
	return cut.Truncate(strings.TrimSpace(kept.String()), MaxWords)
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
