package memory

import (
	"fmt"
	"strings"
	"time"

	"ralph/internal/text/textfile"
)

const (
	timeLayout = "2006-01-02 15:04 UTC"
	maxFiles   = 20
	maxPath    = 200
	maxID      = 100
	maxTitle   = 200
	maxOutcome = 500
)

// Entry is what the progress log says about one attempt at a story.
type Entry struct {
	Time                  time.Time
	Story, Title, Outcome string
	Files                 []string
	Learnings             Learnings
}

// Append returns the log with the entry at its end and the entry's patterns in the Codebase Patterns
// section. The log keeps its encoding and line endings.
func Append(progress string, e Entry) string {
	progress, encoding := decodeLog(progress)
	newline := textfile.Newline(progress)
	local := strings.NewReplacer("\n", newline).Replace
	switch {
	case strings.TrimSpace(strings.TrimPrefix(progress, bom)) == "":
		progress += local("# Ralph Progress Log\nStarted: " + e.Time.UTC().Format(timeLayout) + "\n---\n")
	case !strings.HasSuffix(progress, "\n"):
		progress += newline
	}
	progress = addPatterns(progress, lessons(e.Learnings.Patterns), oneLine(e.Story, maxID), newline) + local(e.format())
	if encoding == textfile.UTF16LE || encoding == textfile.UTF16BE {
		return string(encoding.Encode(progress))
	}
	return progress
}

// decodeLog decodes a log that was saved as UTF-16, and returns any other as it is.
func decodeLog(progress string) (string, textfile.Encoding) {
	if isUTF16(progress) {
		if text, encoding, err := textfile.Decode([]byte(progress)); err == nil {
			return text, encoding
		}
	}
	return progress, textfile.UTF8
}

func (e Entry) format() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n## %s - %s", e.Time.UTC().Format(timeLayout), oneLine(e.Story, maxID))
	if title := oneLine(e.Title, maxTitle); title != "" {
		b.WriteString(": " + title)
	}
	b.WriteString("\n")
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				fmt.Fprintf(&b, "- %s: %s\n", label, text)
			}
		}
	}
	add("Outcome", oneLine(e.Outcome, maxOutcome))
	add("Files", listFiles(e.Files))
	add("Pattern", lessons(e.Learnings.Patterns)...)
	add("Gotcha", lessons(e.Learnings.Gotchas)...)
	return b.String() + "---\n"
}

func listFiles(files []string) string {
	var names []string
	for _, name := range files[:min(len(files), maxFiles)] {
		names = append(names, oneLine(name, maxPath))
	}
	list := strings.Join(names, ", ")
	if more := len(files) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return list
}
