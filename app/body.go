package app

import (
	"regexp"
	"strings"

	"ralph/internal/text/cut"
	"ralph/internal/text/textfile"
)

const (
	// maxBodyBytes is under GitHub's limit whether it counts characters or bytes.
	maxBodyBytes = 60_000
	cutNotice    = "\n\n_The rest was cut to fit GitHub's limit._"
	// longLine is the length past which a line is cut, rather than dropped whole.
	longLine = 2000
)

var (
	closingMarker = regexp.MustCompile(`(?:^|\n)(<!--[^\n<>]{0,500}-->)\s*$`)
)

// fit returns markdown as valid UTF-8 that GitHub accepts, and that holds marker, which may be empty.
// If it must be cut, what was code stays code, and an HTML comment on the last line is kept.
func fit(markdown, marker string) string {
	markdown = strings.ToValidUTF8(markdown, "\uFFFD")
	if !strings.Contains(markdown, marker) {
		markdown = marker + "\n" + markdown
	}
	if len(markdown) <= maxBodyBytes {
		return markdown
	}
	end := cutNotice
	if last := closingMarker.FindStringSubmatch(markdown[len(markdown)-1000:]); last != nil {
		end += "\n\n" + last[1]
	}
	kept := cutMarkdown(markdown, maxBodyBytes-len(end)-len(marker)-1) + end
	if !strings.Contains(kept, marker) {
		kept = marker + "\n" + kept
	}
	return kept
}

// cutMarkdown returns the start of markdown in at most limit bytes, with any open fence closed.
func cutMarkdown(markdown string, limit int) string {
	size, closer := 0, ""
	for line := range strings.Lines(markdown) {
		after := fenceAfter(line, closer)
		if size+len(line)+len(after) <= limit {
			size, closer = size+len(line), after
			continue
		}
		if len(line) <= longLine || after != closer {
			break
		}
		part := cut.Start(line, limit-size-len(closer)-1)
		if closer == "" {
			// Half a code span or tag would set free the text inside it.
			if i := strings.IndexAny(part, "`<"); i >= 0 {
				part = part[:i]
			}
		}
		if part == "" || fenceAfter(part, closer) != closer {
			break
		}
		return markdown[:size] + part + "\n" + closer
	}
	return markdown[:size] + closer
}

// fenceAfter returns the line that would close the fence open after line, given the same for before it.
func fenceAfter(line, closer string) string {
	// GitHub takes a line that is indented further for code or for text.
	indent := len(line) - len(strings.TrimLeft(line, " "))
	if indent > 3 || strings.HasPrefix(line[indent:], "\t") {
		return closer
	}
	switch open := textfile.Fence(strings.TrimSpace(closer)).After(line); {
	case open == "":
		return ""
	case closer == "":
		return line[:indent] + string(open)
	}
	return closer
}

// fitTitle returns s as one line that every title field accepts.
func fitTitle(s string) string {
	const maxTitleBytes = 255
	return cut.Truncate(strings.Join(strings.Fields(strings.ToValidUTF8(s, "\uFFFD")), " "), maxTitleBytes)
}
