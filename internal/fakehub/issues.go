package fakehub

import (
	"fmt"
	"slices"
	"time"
)

// Issue is an issue, or the part of a pull request that it shares with issues.
type Issue struct {
	Number    int
	Title     string
	Body      string
	Author    string
	Open      bool
	Labels    []string
	Events    []IssueEvent
	HTMLURL   string
	CreatedAt time.Time
	UpdatedAt time.Time
}

// IssueEvent is an entry in an issue's history.
type IssueEvent struct {
	ID    int64
	Event string // "labeled", "unlabeled", "closed", "ready_for_review" and so on
	Actor string
	Label string
	At    time.Time
}

type issue struct {
	Issue
	id        int64
	closedAt  time.Time
	revisions []revision // of the body, oldest first; the first is as it was opened
	comments  int
	subIssues []*issue
	pull      *pull // nil for a plain issue
}

type revision struct {
	editor, body string
	at           time.Time
}

// OpenIssue opens an issue and returns its number. It sends `opened`, then `labeled` for each label.
func (r *Repo) OpenIssue(actor, title, body string, labels ...string) int {
	defer r.lock()()
	is := r.newIssue(actor, title, body)
	is.Labels = mapped(labels, func(name string) string { return r.ensureLabel(name).Name })
	r.emitChange(actor, is, payload{Action: "opened"})
	for _, name := range is.Labels {
		r.noteLabel(actor, is, "labeled", name)
	}
	return is.Number
}

// EditBody replaces the body of an issue or pull request.
func (r *Repo) EditBody(actor string, number int, body string) {
	defer r.lock()()
	is := must(r.issue(number))
	r.edit(actor, is, is.Title, body)
}

// EditTitle renames an issue or pull request.
func (r *Repo) EditTitle(actor string, number int, title string) {
	defer r.lock()()
	is := must(r.issue(number))
	r.edit(actor, is, title, is.Body)
}

// Close closes an issue, or a pull request without merging it.
func (r *Repo) Close(actor string, number int) {
	defer r.lock()()
	r.setOpen(actor, must(r.issue(number)), false)
}

// Reopen undoes Close.
func (r *Repo) Reopen(actor string, number int) {
	defer r.lock()()
	r.setOpen(actor, must(r.issue(number)), true)
}

// Issue returns an issue or pull request.
func (r *Repo) Issue(number int) Issue {
	defer r.lock()()
	return r.copyIssue(must(r.issue(number)))
}

// Issues returns every issue that is not a pull request, oldest first.
func (r *Repo) Issues() []Issue {
	defer r.lock()()
	return mapped(filter(r.issues, func(is *issue) bool { return is.pull == nil }), r.copyIssue)
}

func (r *Repo) copyIssue(is *issue) Issue {
	out := is.Issue
	out.Labels, out.Events, out.HTMLURL = slices.Clone(is.Labels), slices.Clone(is.Events), r.issueURL(is)
	return out
}

func (r *Repo) issue(number int) (*issue, error) {
	if number < 1 || number > len(r.issues) {
		return nil, errNotFound
	}
	return r.issues[number-1], nil
}

func (r *Repo) newIssue(actor, title, body string) *issue {
	now := r.hub.now()
	is := &issue{
		Issue: Issue{Number: len(r.issues) + 1, Title: title, Body: body, Author: actor, Open: true, CreatedAt: now, UpdatedAt: now},
		id:    r.hub.nextID(), revisions: []revision{{actor, body, now}},
	}
	r.issues = append(r.issues, is)
	return is
}

func (r *Repo) note(actor string, is *issue, event, label string) {
	is.UpdatedAt = r.hub.now()
	is.Events = append(is.Events, IssueEvent{r.hub.nextID(), event, actor, label, is.UpdatedAt})
}

func (r *Repo) edit(actor string, is *issue, title, body string) {
	var changes changesJSON
	if title != is.Title {
		changes.Title, is.Title = &fromJSON{is.Title}, title
		r.note(actor, is, "renamed", "")
	}
	if body != is.Body {
		changes.Body, is.Body, is.UpdatedAt = &fromJSON{is.Body}, body, r.hub.now()
		is.revisions = append(is.revisions, revision{actor, body, is.UpdatedAt})
		if len(is.revisions) > 100 { // GitHub keeps the original and the latest 99.
			is.revisions = slices.Delete(is.revisions, 1, 2)
		}
	}
	if changes != (changesJSON{}) {
		r.emitChange(actor, is, payload{Action: "edited", Changes: &changes})
	}
}

func (r *Repo) setOpen(actor string, is *issue, open bool) {
	if is.Open == open {
		return
	}
	action := "closed"
	is.Open, is.closedAt = open, r.hub.now()
	if open {
		action, is.closedAt = "reopened", time.Time{}
		if is.pull != nil {
			r.follow(is.pull)
		}
	}
	r.note(actor, is, action, "")
	r.emitChange(actor, is, payload{Action: action})
}

func (is *issue) state() string {
	if is.Open {
		return "open"
	}
	return "closed"
}

func (r *Repo) issueURL(is *issue) string {
	if is.pull != nil {
		return fmt.Sprintf("%s/pull/%d", r.htmlURL(), is.Number)
	}
	return fmt.Sprintf("%s/issues/%d", r.htmlURL(), is.Number)
}
