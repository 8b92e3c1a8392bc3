package prd

import (
	"cmp"
	"regexp"
	"strings"
)

const (
	// skipMark matches the words that take work out of a plan, and skipReason what may follow one.
	skipMark   = `(skip(?:ped)?|cancell?ed|won['’]?t ?(?:fix|do)|dropped|abandoned|obsolete|superseded|deferred|postponed|blocked|on hold)[*_]*`
	skipReason = `(?:(?:[:,;]|\s[(–—-]|\s(?:to|until|for|because|on|due|in)\s)[^)\]]*)?`
	bracketed  = `[(\[][^\pL\d]*` + skipMark + skipReason + `[)\]]`
)

var (
	// stopMark matches "[BLOCKED] Title", "Skipped: Title", "Title (deferred to v2)" and "Title — SKIPPED".
	stopMark = regexp.MustCompile(`(?i)^[^\pL\d]*(?:` + bracketed + `|` + skipMark + `(?::|\s[-–—]\s))|` +
		`(?:` + bracketed + `|(?:\s-+\s|[–—\p{So}]\x{fe0f}?|\s\*\*)[\s*_]*` + skipMark + skipReason + `)[^\pL\d]*$`)
	// stopHeading matches a heading that says nothing else, such as "Cancelled tasks".
	stopHeading = regexp.MustCompile(`(?i)^[^\pL\d]*(?:` + skipMark + `|(rejected|archived))(?: tasks| items| work)?(?:\s*/.*|\s*\(.*\))?[^\pL\d]*$`)
	// struck matches a title that is struck through but for a remark, as "~~Redis~~ Postgres" is not.
	struck = regexp.MustCompile(`^[^\pL\d]*~~.+~~[*_\s]*(?:$|[(\[–—:\p{So}-])`)
)

// stoppedBy returns Blocked or Skipped, and the word for it, if pattern matches a title. Otherwise it returns Todo.
func stoppedBy(pattern *regexp.Regexp, title string) (status Status, word string) {
	m := pattern.FindStringSubmatch(title)
	if m == nil {
		return Todo, ""
	}
	if word = cmp.Or(m[1:]...); statusWords[foldLabel(word)] == Blocked {
		return Blocked, word
	}
	return Skipped, word
}

// markedStatus is the status that a story's title gives it beyond doubt: by a mark in capitals or square brackets.
// "List orders (cancelled)" may be about cancelled orders.
func markedStatus(title string) Status {
	if status, word := stoppedBy(stopMark, title); word == strings.ToUpper(word) || strings.Contains(title, "["+word) {
		return status
	}
	return Todo
}

// headingStatus is what a heading says of the tasks under it.
func headingStatus(title string) Status {
	title = shorten(title, maxTitleRunes)
	rest, name := groupHeading.ReplaceAllString(title, ""), foldLabel(title)
	if struck.MatchString(title) || struck.MatchString(rest) {
		return Skipped
	}
	if status, word := stoppedBy(stopHeading, rest); word != "" {
		return status
	}
	if status, word := stoppedBy(stopMark, title); word != "" {
		return status
	}
	name = strings.TrimSuffix(name, "tasks")
	if statusWords[name] == Done && !strings.Contains(built, name) || doneMark.MatchString(title) && name != "" && !tasksHeading.MatchString(name) {
		return Done
	}
	return Todo
}

// unstated is the status of a story that has no `Status:` line and is not ticked.
func (s markdownStory) unstated() Status {
	switch {
	case IsBug(s.id):
		return Todo
	case struck.MatchString(s.heading.Title()) || struck.MatchString(s.title):
		return Skipped
	}
	return markedStatus(s.title)
}
