// Package memory passes what earlier sessions learned on to later ones: AGENTS.md files and the progress log.
package memory

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/internal/config"
	"ralph/internal/text/cut"
)

const (
	agentsFile    = "AGENTS.md"
	bytesPerToken = 4
	// maxNotes bounds the AGENTS.md files in one prompt, and maxLookups the directories searched for them.
	maxNotes   = 12
	maxLookups = 200

	cutMark     = "\n[Cut to fit. The file has the rest.]"
	outlineMark = "[Headings only, to fit. The file has the rest.]\n"
)

var (
	heading = regexp.MustCompile(`^#{1,6}[ \t]`)
	// entryStart finds an entry of this log or of snarktank's and Golems', or one of Ralph Zero's.
	entryStart = regexp.MustCompile(`(?m)^(?:## |\[.*\] ITERATION )`)
)

// part is one titled piece of the context.
type part struct {
	title, text string
	// shorten returns at most n bytes of a text that is longer.
	shorten func(text string, n int) string
}

func (p part) frame() int { return len("## \n\n\n\n") + len(p.title) }

func (p part) need() int {
	if p.text == "" {
		return 0
	}
	return p.frame() + len(p.text)
}

// render returns the part in at most n bytes.
func (p part) render(n int) string {
	text := p.text
	if n < p.need() {
		text = p.shorten(text, max(n-p.frame(), 0))
	}
	if text == "" {
		return ""
	}
	return "## " + p.title + "\n\n" + text + "\n\n"
}

// Context returns markdown for a prompt: the AGENTS.md files at the root and near files, the log's Codebase
// Patterns, and its newest entries. It is at most four bytes for each token of the budget, and reads
// only the two ends of a UTF-8 log.
func Context(tree fs.FS, cfg config.Memory, progress string, files []string) string {
	budget := max(cfg.TokenBudget, 0) * bytesPerToken
	progress, _ = decodeLog(progress)
	section := findPatterns(progress)
	patterns := part{patternsTitle, strings.TrimSpace(unixLines(progress[section.body:section.end])), keepStart}
	recent := part{"Recent progress", newest(progress, section, cfg.MaxProgressLines, budget), keepEnd}
	notes := readNotes(tree, cfg, files, budget)

	// The log is sure of half the budget. The files have first call on the rest, then the patterns.
	forPatterns, forRecent := min(patterns.need(), budget/4), min(recent.need(), budget/4)
	needs := make([]int, len(notes))
	for i, note := range notes {
		needs[i] = note.need()
	}
	var out strings.Builder
	for i, n := range shares(budget-forPatterns-forRecent, needs) {
		out.WriteString(notes[i].render(n))
	}
	out.WriteString(patterns.render(budget - forRecent - out.Len()))
	out.WriteString(recent.render(budget - out.Len()))
	return strings.TrimSpace(out.String())
}

func readNotes(tree fs.FS, cfg config.Memory, files []string, budget int) []part {
	// UTF-16 and CRLF shrink when they are read, and a file that is too long must still look it.
	limit, shorten := 4*budget+8, keepStart
	if !cfg.IncludeFullAgentsMD {
		limit, shorten = max(limit, maxNote), keepHeadings
	}
	var notes []part
	seen := map[string]bool{}
	for _, name := range notePaths(cfg, files) {
		resolved, err := Resolve(tree, name)
		if err != nil || seen[resolved] {
			continue
		}
		seen[resolved] = true
		if text := strings.TrimSpace(read(tree, resolved, limit)); text != "" {
			notes = append(notes, part{"From " + oneLine(name, maxPath), text, shorten})
		}
		if len(notes) == maxNotes {
			break
		}
	}
	return notes
}

// notePaths lists where notes may be: at the root, then on the way down to each file, directory or glob.
func notePaths(cfg config.Memory, files []string) []string {
	names := []string{cfg.PatternsFile, agentsFile}
	seen := map[string]bool{}
	for _, file := range files {
		file = path.Clean(strings.ReplaceAll(file, `\`, "/"))
		if !fs.ValidPath(file) {
			continue
		}
		dir := ""
		for name := range strings.SplitSeq(file, "/") {
			if dir = path.Join(dir, name); seen[dir] {
				continue
			}
			if len(seen) == maxLookups {
				return slices.Compact(names)
			}
			seen[dir] = true
			names = append(names, path.Join(dir, agentsFile))
		}
	}
	return slices.Compact(names)
}

// newest returns the end of the log, without its patterns section, in whole entries where it can.
func newest(progress string, patterns span, maxLines, maxBytes int) string {
	from := max(len(progress)-2*maxBytes, 0)
	text := progress[from:]
	if from < patterns.end {
		text = progress[min(from, patterns.start):patterns.start] + progress[patterns.end:]
	}
	text = strings.TrimSpace(unixLines(strings.TrimPrefix(text, bom)))
	start := len(text)
	for lines := 0; lines < maxLines && start >= 0; lines++ {
		start = strings.LastIndexByte(text[:start], '\n')
	}
	if start < 0 && from == 0 {
		return text
	}
	return fromEntry(text[min(start+1, len(text)):])
}

func fromEntry(text string) string {
	if at := entryStart.FindStringIndex(text); at != nil {
		return text[at[0]:]
	}
	return text
}

func keepEnd(text string, n int) string {
	text = text[len(text)-n:]
	if _, whole, found := strings.Cut(text, "\n"); found {
		return fromEntry(whole)
	}
	return strings.ToValidUTF8(text, "")
}

func keepStart(text string, n int) string {
	// There is room to close a code block, which would otherwise swallow the rest of the prompt.
	const fence = "\n```"
	if text = cut.Start(text, n-len(cutMark)-len(fence)); text == "" {
		return ""
	}
	if end := strings.LastIndexByte(text, '\n'); end > len(text)/2 {
		text = text[:end]
	}
	if strings.Count("\n"+text, fence)%2 == 1 {
		text += fence
	}
	return text + cutMark
}

func keepHeadings(text string, n int) string {
	var headings []string
	for line := range proseLines(text) {
		if heading.MatchString(line) {
			headings = append(headings, line)
		}
	}
	if len(headings) == 0 {
		return keepStart(text, n)
	}
	if text = outlineMark + strings.Join(headings, "\n"); len(text) > n {
		return keepStart(text, n)
	}
	return text
}
