package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/internal/config"
	"ralph/internal/record"
	"ralph/internal/text/cut"
	"ralph/internal/text/escape"
)

// Title returns the pull request's title.
func Title(r *record.Record, cfg config.Git) string {
	title, issue := cmp.Or(r.PRD.Project, r.State.Branch.Name), 0
	if r.State.Request != nil {
		title, issue = cmp.Or(r.State.Request.Title, title), r.State.Request.Issue
	}
	title = escape.Commit(cut.Truncate(title, 200))
	kind, id := commonType(r)
	subject := title
	if cfg.Style.Conventional {
		subject = asWritten(cfg.Style, kind, title)
	}
	return cut.Truncate(applyTemplate(config.Git{CommitTemplate: cfg.TitleTemplate}, kind, id, title, subject, issue), 240)
}

// commonType returns the type of the run's own stories, or feat if they differ, and the first one's id.
func commonType(r *record.Record) (kind, id string) {
	for _, s := range r.PRD.Stories {
		switch own := r.Kind(s.ID).CommitType; {
		case r.Story(s.ID).Origin != "":
		case kind == "":
			kind, id = own, escape.Commit(s.ID)
		case kind != own:
			kind = "feat"
		}
	}
	return cmp.Or(kind, "feat"), id
}

var conventionalHeader = regexp.MustCompile(`(?i)^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\(([\w./-]+)\))?(!?): +`)

// IsConventional reports whether a message starts with a type, as Conventional Commits has it.
func IsConventional(message string) bool { return anyType.MatchString(message) }

var anyType = regexp.MustCompile(`^[a-z]+(\([^()\n]+\))?!?: \S`)

// asWritten is conventional for a person's own header, which keeps any type and scope that it has.
func asWritten(style config.Style, kind, header string) string {
	m := conventionalHeader.FindStringSubmatch(header)
	if m == nil {
		return conventional(style, kind, header, "")
	}
	style.Scope, style.MaxHeader = cmp.Or(m[2], style.Scope), style.MaxHeader-len(m[3])
	return strings.Replace(conventional(style, strings.ToLower(m[1]), header, ""), ":", m[3]+":", 1)
}

// conventional returns "type: subject (id)" in a repository's style. A title that is too long loses its end.
func conventional(style config.Style, kind, title, id string) string {
	head := allowedType(style.Types, kind)
	if style.Scope != "" {
		head += "(" + style.Scope + ")"
	}
	var tail string
	if title = conventionalHeader.ReplaceAllString(title, ""); title == "" || title == id {
		title = "work on " + id
	} else if id != "" && len(head)+len(id) < style.MaxHeader/2 {
		tail = " (" + id + ")"
	}
	// A checker counts in UTF-16, so bytes are never too few.
	room := max(style.MaxHeader-len(head+": "+tail), 10)
	subject := strings.TrimRight(cut.Truncate(firstLetter(title, style.Capital), room-len("…")), ". ") + tail
	if style.Lower {
		subject = strings.ToLower(subject)
	}
	return head + ": " + subject
}

// allowedType returns the type that is nearest to kind among those allowed.
func allowedType(allowed []string, kind string) string {
	for _, near := range []string{kind, "chore", "build", "fix"} {
		if allowed == nil || slices.Contains(allowed, near) {
			return near
		}
	}
	return allowed[0]
}

// firstLetter gives a title's first letter its case. A name such as HTTPServer is quoted in place of being changed.
func firstLetter(title string, capital bool) string {
	first, size := utf8.DecodeRuneInString(title)
	word, rest, _ := strings.Cut(title, " ")
	switch {
	case capital:
		return string(unicode.ToUpper(first)) + title[size:]
	case unicode.IsUpper(first) && strings.ContainsFunc(word[size:], unicode.IsUpper):
		return strings.TrimSpace("`" + word + "` " + rest)
	default:
		return string(unicode.ToLower(first)) + title[size:]
	}
}
