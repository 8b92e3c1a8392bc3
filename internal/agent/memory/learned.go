package memory

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"ralph/internal/config"
	"ralph/internal/text/textfile"
)

const (
	// maxLessons bounds the patterns, and the gotchas, of one session; maxLesson the bytes of each.
	maxLessons = 10
	maxLesson  = 400
)

var (
	reportHeading = regexp.MustCompile(`(?i)^[#*_\s]*(?:(patterns)(?: discovered)?|gotchas(?: encountered)?)[*_:#\s]*$`)
	bullet        = regexp.MustCompile(`^\s*(?:[-*+•]|\d{1,3}[.)])\s+`)
	// markup is what would make a heading, quote or list of the text after a bullet.
	markup  = regexp.MustCompile(`^(?:(?:#+|[-*+]|\d+[.)]) |> ?|` + "```+|~~~+" + `| )+`)
	nothing = regexp.MustCompile(`(?i)^\W*(?:n/?a|(?:none|nothing)(?: (?:new|found|encountered|discovered|to report|this time))?|no (?:new )?(?:patterns|gotchas)(?: \w+)?)\W*$`)

	codeExtensions = strings.Fields(".c .cc .cjs .cpp .cs .dart .ex .exs .go .h .hpp .java .js .jsx .kt .lua .mjs .php .py .rb .rs .scala .sh .svelte .swift .ts .tsx .vue .zig")
)

// Learnings are what a session reported for later ones.
type Learnings struct{ Patterns, Gotchas []string }

// Learned reads the bullets under "Patterns Discovered" and "Gotchas Encountered" in a session's final message.
func Learned(finalMessage string) Learnings {
	var l Learnings
	var list *[]string
	open := false // An indented line continues the last bullet.
	for line := range proseLines(unixLines(finalMessage)) {
		if title := reportHeading.FindStringSubmatch(line); title != nil {
			list, open = &l.Gotchas, false
			if title[1] != "" {
				list = &l.Patterns
			}
			continue
		}
		switch marker := bullet.FindString(line); {
		case list == nil, strings.TrimSpace(line) == "":
		case marker != "":
			if open = len(*list) < 4*maxLessons; open {
				*list = append(*list, line[len(marker):])
			}
		case line[0] != ' ' && line[0] != '\t':
			list = nil
		case open && len((*list)[len(*list)-1]) <= maxLesson:
			(*list)[len(*list)-1] += line
		}
	}
	return Learnings{Patterns: lessons(l.Patterns), Gotchas: lessons(l.Gotchas)}
}

// lessons returns the first few distinct texts that say something, each as one plain line.
func lessons(texts []string) []string {
	var kept []string
	for _, text := range texts {
		text = markup.ReplaceAllString(oneLine(text, maxLesson), "")
		repeated := slices.ContainsFunc(kept, func(other string) bool { return gist(other) == gist(text) })
		if !repeated && strings.ContainsFunc(text, unicode.IsLetter) && !nothing.MatchString(text) {
			kept = append(kept, text)
		}
		if len(kept) == maxLessons {
			break
		}
	}
	return kept
}

// gist is equal for two lessons that differ only in case, spacing, code marks or a full stop.
func gist(lesson string) string {
	lesson = strings.ToLower(strings.ReplaceAll(lesson, "`", ""))
	return strings.TrimRight(strings.Join(strings.Fields(lesson), " "), ".")
}

// proseLines yields the lines of markdown that are outside fenced code.
func proseLines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var fence textfile.Fence
		for line := range strings.SplitSeq(text, "\n") {
			before := fence
			if fence = fence.After(line); before == "" && fence == "" && !yield(line) {
				return
			}
		}
	}
}

// StoriesSinceNotes returns how many stories in a row have changed code and taught nothing, given the count
// before this story. A story teaches by reporting something or by editing a file of notes.
func StoriesSinceNotes(count int, cfg config.Memory, changed []string, l Learnings) int {
	isNotes := func(name string) bool {
		return name == cfg.PatternsFile || path.Base(name) == agentsFile || path.Base(name) == "CLAUDE.md"
	}
	isCode := func(name string) bool { return slices.Contains(codeExtensions, strings.ToLower(path.Ext(name))) }
	switch {
	case cfg.LibrarianAfter == 0, len(l.Patterns)+len(l.Gotchas) > 0, slices.ContainsFunc(changed, isNotes):
		return 0
	case slices.ContainsFunc(changed, isCode):
		return count + 1
	}
	return count
}
