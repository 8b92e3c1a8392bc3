package inbox

import (
	"regexp"
	"strings"
)

// A phone's keyboard turns two hyphens into a dash.
var freshFlag = regexp.MustCompile("(?i)(?:^|\\s)`?(?:--|—|–)fresh`?(?:[.,:]?\\s|[.,:]?$)")

// SplitFresh takes a --fresh flag out of a command's first line, and reports whether it had one.
func SplitFresh(text string) (rest string, fresh bool) {
	line, more, _ := strings.Cut(text, "\n")
	if !freshFlag.MatchString(line) {
		return text, false
	}
	return strings.TrimSpace(freshFlag.ReplaceAllString(line, " ") + "\n" + more), true
}
