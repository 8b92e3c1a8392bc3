package prd

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/textfile"
)

// block is a part of an issue that may be JSON: a fenced code block, or a bare value.
type block struct {
	// text starts at the start of a line, so that its columns are those of the issue.
	text string
	// linesAbove counts the lines before text; first and last bound the block's lines, fences included.
	linesAbove, first, last int
	language                string
	// hidden is the offset in text of an HTML comment within a string of bare JSON, or -1.
	hidden int
	root   textfile.Node
	err    error
}

// weight is how sure it is that a block is meant for Ralph.
type weight int

const (
	unrelated weight = iota
	// possibly: it is broken, or has the shape of stories, as the answer of any to-do API does.
	possibly
	probably
	certainly
)

var (
	// jsonStart matches the start of an object, or of an array of objects or strings, but not of a markdown link.
	jsonStart = regexp.MustCompile(`^[\s\x{a0}]*(?:\{[\s\x{a0}]*(?:$|["'“”‘}/]|\w+\s*:)|\[[\s\x{a0}]*(?:$|[{"“/]|\]\s*$))`)
	// inlineStart matches where JSON for Ralph starts in the middle of a line.
	inlineStart = regexp.MustCompile(`(?i)(?:\[\s*)?\{\s*["“”](?:user_?stories|stories|project|branchName|prd|loop|id|title)["“”]\s*:`)
	// lateStart matches a bracket that ends a line such as "PRD: {".
	lateStart   = regexp.MustCompile(`^[^"{\[]*:\s*((?:\[\s*)?[{\[])\s*$`)
	memberStart = regexp.MustCompile(`(?i)^\s*["“”](?:user_?stories|project|branchName)["“”]\s*:`)

	// In JSON that does not parse, keys are all there is to go by.
	firmKey  = regexp.MustCompile(`(?i)\b(?:user_?stories|acceptance_?criteria)["'“”‘’]?\s*:?\s*[\[{]|["'“”‘’](?:passes|prd)["'“”‘’]\s*:`)
	looseKey = regexp.MustCompile(`(?i)[\s{,"'“”‘’](?:stories|tasks|features|phases|criteria|acceptance|steps|project|branchName|loop|prd|dependsOn)["'“”‘’]?\s*:`)
)

// maxBlocks bounds the work on an issue made of nothing but tiny blocks.
const maxBlocks = 10_000

// findBlocks returns the blocks of an issue in order. visible is text with its comments blanked out.
func findBlocks(text, visible string, lines []textfile.Line) (blocks []block) {
	for i := 0; i < len(lines) && len(blocks) < maxBlocks; i++ {
		var b block
		if lines[i].Role == textfile.FenceOpen {
			b = fenced(visible, lines, i)
		} else if start := bareStart(lines[i]); start >= 0 {
			b = bare(text, lines, i, start)
		} else {
			continue
		}
		b.root, b.err = textfile.Tree(b.text)
		blocks, i = append(blocks, b), b.last
	}
	return blocks
}

// fenced returns the block that opens at line first. A form wraps what it is given in a fence of its own, so a
// second fence directly inside is passed over.
func fenced(visible string, lines []textfile.Line, first int) block {
	b := block{first: first, last: first, linesAbove: first + 1, language: lines[first].Language(), hidden: -1}
	for b.last+1 < len(lines) && lines[b.last].Role != textfile.FenceClose {
		b.last++
	}
	inner := lines[first+1 : b.last+1]
	isFence := func(l textfile.Line) bool { return strings.HasPrefix(strings.TrimSpace(l.Text), "```") }
	if lines[b.last].Role == textfile.FenceClose {
		inner = inner[:len(inner)-1]
	}
	if len(inner) > 0 && isFence(inner[0]) {
		if inner, b.linesAbove = inner[1:], b.linesAbove+1; len(inner) > 0 && isFence(inner[len(inner)-1]) {
			inner = inner[:len(inner)-1]
		}
	}
	if len(inner) > 0 {
		b.text = visible[inner[0].Start:inner[len(inner)-1].End()]
	}
	return b
}

// bareStart returns the offset in the issue at which JSON starts on a line of prose, or -1.
func bareStart(l textfile.Line) int {
	if strings.HasPrefix(l.Text, ">") || !strings.ContainsAny(l.Text, "{[:") {
		return -1
	}
	if jsonStart.MatchString(l.Text) || memberStart.MatchString(l.Text) {
		return l.Start + len(l.Text) - len(strings.TrimLeft(l.Text, " \t"))
	}
	if m := inlineStart.FindStringIndex(l.Text); m != nil {
		return l.Start + m[0]
	}
	if m := lateStart.FindStringSubmatchIndex(l.Text); m != nil {
		return l.Start + m[2]
	}
	return -1
}

// bare returns the JSON that starts at an offset on line first. It runs until its brackets close or, if they never
// do, until a fence. HTML comments between its tokens are blanked out; inside a string they are text.
func bare(text string, lines []textfile.Line, first, start int) block {
	b := block{first: first, last: first, linesAbove: first, hidden: -1}
	_, column := textfile.Position(text[lines[first].Start:], start-lines[first].Start)
	out := []byte(strings.Repeat(" ", column-1))
	at := start
	for depth, closed := 0, false; at < len(text) && !closed && !strings.HasPrefix(text[at:], "\n```"); {
		end := textfile.TokenEnd(text, at)
		comment := strings.HasPrefix(text[at:], "<!--")
		if comment {
			end = len(text)
			if i := strings.Index(text[at+len("<!"):], "-->"); i >= 0 {
				end = at + len("<!") + i + len("-->")
			}
		}
		out = append(out, text[at:end]...)
		switch token := out[len(out)-(end-at):]; {
		case comment:
			textfile.Blank(token)
		case token[0] == '{' || token[0] == '[':
			depth++
		case token[0] == '}' || token[0] == ']':
			depth--
			closed = depth <= 0 && !continues(text[end:])
		case b.hidden < 0 && token[0] == '"' && strings.Contains(text[at:end], "<!--"):
			b.hidden = len(out) - len(token) + strings.Index(text[at:end], "<!--")
		}
		at = end
	}
	for b.last+1 < len(lines) && lines[b.last+1].Start < at {
		b.last++
	}
	b.text = string(out)
	return b
}

// moreJSON matches what follows a bracket that closed too early.
var moreJSON = regexp.MustCompile(`^\s*(?:[\]}]|,\s*["{])`)

func continues(rest string) bool { return moreJSON.MatchString(rest[:min(len(rest), 200)]) }

// outside returns the lines that belong to no block.
func outside(lines []textfile.Line, blocks []block) (rest []textfile.Line) {
	from := 0
	for _, b := range blocks {
		rest, from = append(rest, lines[from:b.first]...), b.last+1
	}
	return append(rest, lines[from:]...)
}

// isJSON reports whether the block is JSON, or tries to be.
func (b block) isJSON() bool {
	text := strings.TrimSpace(b.text)
	if b.err == nil {
		return b.root.IsObject() || b.root.IsArray()
	}
	jsonLanguage := strings.HasPrefix(b.language, "json")
	plain := slices.Contains([]string{"", "text", "txt", "prd"}, b.language)
	first, _, _ := strings.Cut(text, "\n")
	return (jsonLanguage || plain) && (jsonStart.MatchString(first) || memberStart.MatchString(first)) ||
		jsonLanguage && (strings.HasPrefix(text, "{") || firmKey.MatchString(text))
}

func (b block) weigh() weight {
	switch {
	case b.err == nil && b.isJSON():
		return weighValue(b.root)
	case !b.isJSON():
		return unrelated
	case firmKey.MatchString(b.text):
		return certainly
	case looseKey.MatchString(b.text):
		return probably
	}
	return possibly
}

func weighValue(root textfile.Node) weight {
	members := root.Members()
	if members.Get("userStories").Exists() || members.Get("prd").IsString() {
		return certainly
	}
	if members.Get("loop").IsString() {
		if len(members) == 1 || members.Get("args").Exists() {
			return certainly
		}
		return possibly
	}
	best := unrelated
	for _, s := range search(root, maxWrappers) {
		best = max(best, s.weigh())
	}
	return best
}

func (s shape) weigh() weight {
	best := unrelated
	switch textfile.Fold(s.list.Name) {
	case "userstories":
		return certainly
	case "stories":
		best = possibly
	}
	for _, n := range s.stories {
		members := n.Members()
		_, hasStatus := statusWord(statusField(members).Text())
		hasState := hasStatus || doneFlag(members).Exists()
		switch {
		case isFirmStory(members):
			return certainly
		case hasText(members) && (members.Get(criteriaKeys...).Exists() || members.Get(dependencyKeys...).IsArray()) && (hasState || s.list.Name != ""),
			hasState && members.Get(bodyKeys...).Exists() && s.list.Name != "":
			best = probably
		case describesWork(n):
			best = max(best, possibly)
		}
	}
	return best
}
