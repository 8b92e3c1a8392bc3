package textfile

import (
	"sort"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	gtext "github.com/yuin/goldmark/text"
)

const commentOpen, commentClose = "<!--", "-->"

// span is a range of bytes.
type span struct{ start, end int }

// spans are in order and do not overlap.
type spans []span

// at returns the span that holds offset.
func (s spans) at(offset int) (span, bool) {
	i := sort.Search(len(s), func(i int) bool { return s[i].end > offset })
	if i < len(s) && s[i].start <= offset {
		return s[i], true
	}
	return span{}, false
}

// StripComments removes the HTML comments from markdown. In code, <!-- is visible text and stays.
func StripComments(markdown string) string {
	var out strings.Builder
	from := 0
	for _, c := range comments(markdown) {
		out.WriteString(markdown[from:c.start])
		from = c.end
	}
	return out.String() + markdown[from:]
}

// BlankComments is StripComments that leaves spaces behind, so that lines and offsets stay as they were.
func BlankComments(markdown string) string {
	out := []byte(markdown)
	for _, c := range comments(markdown) {
		Blank(out[c.start:c.end])
	}
	return string(out)
}

// Blank overwrites all but the line endings with spaces.
func Blank(text []byte) {
	for i, c := range text {
		if c != '\n' && c != '\r' {
			text[i] = ' '
		}
	}
}

// comments finds the HTML comments. One that is never closed hides the rest if it opens in an HTML block, and is
// text otherwise, as on GitHub.
func comments(markdown string) spans {
	if !strings.Contains(markdown, commentOpen) {
		return nil
	}
	code, html := codeAndHTML(markdown)
	var found spans
	closable := true
	for from := 0; ; {
		start := indexOutside(markdown, commentOpen, from, code)
		if start < 0 {
			return found
		}
		from = start + len(commentOpen)
		_, inHTML := html.at(start)
		if !inHTML && escaped(markdown, start) {
			continue
		}
		if closable {
			if end := indexOutside(markdown, commentClose, start+len("<!"), code); end >= 0 {
				from = end + len(commentClose)
				found = append(found, span{start, from})
				continue
			}
			closable = false
		}
		if inHTML {
			return append(found, span{start, len(markdown)})
		}
	}
}

func escaped(text string, at int) bool {
	return (at-len(strings.TrimRight(text[:at], `\`)))%2 == 1
}

func indexOutside(text, needle string, from int, skip spans) int {
	for {
		i := strings.Index(text[from:], needle)
		if i < 0 {
			return -1
		}
		s, skipped := skip.at(from + i)
		if !skipped {
			return from + i
		}
		from = s.end
	}
}

// codeAndHTML finds the code blocks and spans, and the HTML blocks, by CommonMark's rules: what a reader of the
// rendered page can see depends on them exactly. Text too deeply nested to parse quickly counts as all HTML.
func codeAndHTML(markdown string) (code, html spans) {
	if tooNested(markdown) {
		return nil, spans{{0, len(markdown)}}
	}
	blocks := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...))
	source := []byte(markdown)
	for i, c := range source {
		if c == '\r' && !strings.HasPrefix(markdown[i:], "\r\n") {
			source[i] = '\n'
		}
	}
	_ = ast.Walk(blocks.Parse(gtext.NewReader(source)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || n.Type() != ast.TypeBlock || n.Lines().Len() == 0 {
			return ast.WalkContinue, nil
		}
		all := span{n.Lines().At(0).Start, n.Lines().At(n.Lines().Len() - 1).Stop}
		switch block := n.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			code = append(code, all)
		case *ast.HTMLBlock:
			all.end = max(all.end, block.ClosureLine.Stop)
			html = append(html, all)
		default:
			code = append(code, codeSpans(markdown, all)...)
		}
		return ast.WalkContinue, nil
	})
	return code, html
}

// maxNestingWork bounds lines times depth, which is what the block parser's time grows with.
const maxNestingWork = 4 << 20

// tooNested reports whether a line opens with a longer run of quote and list markers than people write.
func tooNested(markdown string) bool {
	limit := min(MaxDepth, maxNestingWork/(1+max(strings.Count(markdown, "\n"), strings.Count(markdown, "\r"))))
	for line := range strings.FieldsFuncSeq(markdown, func(r rune) bool { return r == '\n' || r == '\r' }) {
		lead := line[:len(line)-len(strings.TrimLeft(line, " \t>-+*.)0123456789"))]
		markers := strings.Count(lead, ">") + strings.Count(lead, "\t")*2 + strings.Count(lead, " ")/2
		if markers > limit && strings.TrimSpace(line) != "" {
			return true
		}
	}
	return false
}

// codeSpans finds the `code` in one paragraph. Whichever of a comment and a span opens first wins.
func codeSpans(markdown string, paragraph span) (found spans) {
	text := markdown[paragraph.start:paragraph.end]
	if !strings.Contains(text, "`") || !strings.Contains(text, commentOpen) {
		return nil
	}
	run := func(i int) int { return len(text) - i - len(strings.TrimLeft(text[i:], "`")) }
	runs := map[int][]int{}
	for i := 0; i < len(text); i += max(1, run(i)) {
		if n := run(i); n > 0 {
			runs[n] = append(runs[n], i)
		}
	}
	lastClose := strings.LastIndex(text, commentClose)
	for i := 0; i < len(text); {
		switch n := run(i); {
		case text[i] == '\\':
			i += 2
		case i+len("<!") <= lastClose && strings.HasPrefix(text[i:], commentOpen):
			i += len("<!") + strings.Index(text[i+len("<!"):], commentClose)
		case n > 0:
			end := i + n
			if next := sort.SearchInts(runs[n], end); next < len(runs[n]) {
				end = runs[n][next] + n
				found = append(found, span{paragraph.start + i, paragraph.start + end})
			}
			i = end
		default:
			i++
		}
	}
	return found
}
