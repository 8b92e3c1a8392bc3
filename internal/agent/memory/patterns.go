package memory

import (
	"regexp"
	"slices"
	"strings"

	"ralph/internal/text/cut"
)

const (
	patternsTitle = "Codebase Patterns"
	// maxPatterns bounds the patterns that Ralph keeps in the section. People's own are never dropped.
	maxPatterns = 30
	// The section's heading is looked for in the first headWindow bytes, and its end within maxSection of that.
	headWindow = 32 << 10
	maxSection = 256 << 10
)

var (
	patternsHeading = regexp.MustCompile(`(?i)^\x{FEFF}?#{1,3}[ \t]+codebase patterns\b`)
	sectionEnd      = regexp.MustCompile(`^(?:#{1,2}[ \t]|(?:-{3,}|={3,})\s*$|\[.*\] ITERATION )`)
	// banner is a title, a few plain lines and a rule.
	banner = regexp.MustCompile(`^\x{FEFF}?(?:# .*\n(?:(?:[^#\n].*)?\n){0,5}?-{3,}\r?\n)?`)
	// credit ends a pattern that Ralph added.
	credit = regexp.MustCompile(` \(learned in .*\)$`)
)

// span is where the Codebase Patterns section lies: its heading, its text and its end. It is zero without one.
type span struct{ start, body, end int }

func findPatterns(progress string) span {
	var s span
	at := 0
	for line := range strings.Lines(progress[:min(len(progress), headWindow+maxSection)]) {
		switch {
		case s.body > 0 && sectionEnd.MatchString(line):
			return s
		case s.body > 0:
			if strings.HasSuffix(line, "\n") || at+len(line) == len(progress) {
				s.end = at + len(line)
			}
		case at > headWindow:
			return s
		case strings.Contains(cut.Start(line, 4), "#") && patternsHeading.MatchString(line):
			s = span{start: at, body: at + len(line), end: at + len(line)}
		}
		at += len(line)
	}
	return s
}

// addPatterns puts the patterns that are new at the end of the section, which it creates if need be.
func addPatterns(progress string, patterns []string, story, newline string) string {
	if len(patterns) == 0 {
		return progress
	}
	section := findPatterns(progress)
	if section.body == 0 {
		top := len(banner.FindString(progress[:min(len(progress), 4<<10)]))
		title := "## " + patternsTitle + newline
		if strings.HasSuffix(progress[:top], "\n") {
			title = newline + title
		}
		progress = progress[:top] + title + newline + "---" + newline + progress[top:]
		section.body, section.end = top+len(title), top+len(title)
	}
	lines := slices.Collect(strings.Lines(progress[section.body:section.end]))
	known := map[string]bool{}
	last := 0
	for i, line := range lines {
		if line = strings.TrimSpace(line); line != "" {
			known[gist(credit.ReplaceAllString(bullet.ReplaceAllString(line, ""), ""))] = true
			last = i + 1
		}
	}
	var added []string
	for _, pattern := range patterns {
		if !known[gist(credit.ReplaceAllString(pattern, ""))] {
			added = append(added, "- "+pattern+" (learned in "+story+")"+newline)
		}
	}
	lines = dropOldest(slices.Insert(lines, last, added...))
	return progress[:section.body] + strings.Join(lines, "") + progress[section.end:]
}

// dropOldest keeps the newest of Ralph's own patterns. The others remain in the entries that reported them.
func dropOldest(lines []string) []string {
	own := 0
	for i, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, "- ") && credit.MatchString(strings.TrimSpace(line)) {
			if own++; own > maxPatterns {
				lines[i] = ""
			}
		}
	}
	return lines
}
