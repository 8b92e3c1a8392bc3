package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Issue is an issue, or a pull request seen as one.
type Issue struct {
	Number      int
	Title, Body string
	Open, Pull  bool
	Labels      []string
	Author      User
	UpdatedAt   time.Time
	// Comments is how many it has; nil if the server does not say.
	Comments *int
}

type wireIssue struct {
	ID          int64       `json:"id,omitempty"`
	Comments    *int        `json:"comments,omitempty"`
	Number      int         `json:"number"`
	Title       string      `json:"title"`
	Body        string      `json:"body"`
	State       string      `json:"state"`
	Labels      []labelName `json:"labels"`
	User        wireUser    `json:"user"`
	PullRequest *struct{}   `json:"pull_request,omitempty"`
	UpdatedAt   time.Time   `json:"updated_at"`
}

// labelName is a label, which GitHub's schema allows to be an object or a string.
type labelName string

func (l *labelName) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(l))
	}
	var label struct {
		Name string `json:"name"`
	}
	err := json.Unmarshal(data, &label)
	*l = labelName(label.Name)
	return err
}

func (l labelName) is(name string) bool { return strings.EqualFold(string(l), name) }

func (w wireIssue) issue() Issue {
	return Issue{
		Number: w.Number, Title: w.Title, Body: w.Body, Open: w.State != "closed", Pull: w.PullRequest != nil,
		Labels: convert(w.Labels, nil, func(l labelName) string { return string(l) }),
		Author: w.User.user(), UpdatedAt: w.UpdatedAt, Comments: w.Comments,
	}
}

func (w wireIssue) belongsTo(r *Repo) bool { return w.ID != 0 && w.ID == r.issueID.Load() }

// Issue returns an issue. One that was deleted, or transferred to another repository, is ErrNotFound.
func (r *Repo) Issue(ctx context.Context, n int) (Issue, error) {
	w, err := get[wireIssue](ctx, r, fmt.Sprintf("issues/%d", n))
	if err != nil {
		return Issue{}, fmt.Errorf("reading issue %d: %w", n, err)
	}
	r.issueID.Store(w.ID)
	return w.issue(), nil
}

// LabelledIssues lists the open issues that have a label, without pull requests.
func (r *Repo) LabelledIssues(ctx context.Context, label string) ([]Issue, error) {
	all, err := list[wireIssue](ctx, r, "issues", url.Values{"labels": {label}, "state": {"open"}})
	if hasStatus(err, http.StatusGone) {
		return nil, nil // The repository has issues turned off.
	}
	return convert(all, func(w wireIssue) bool {
		return w.PullRequest == nil && w.State != "closed" &&
			(w.Labels == nil || slices.ContainsFunc(w.Labels, func(l labelName) bool { return l.is(label) }))
	}, wireIssue.issue), doing(err, "listing the issues labelled %s", label)
}

// Edit is the body of an issue or a post, with its last edit.
type Edit struct {
	Body string
	// Editor has no login if the body was never edited, or the account has been deleted.
	Editor User
	// At is zero if the body was never edited.
	At time.Time
}

const lastEditQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    %s(number: $number) { body lastEditedAt editor { __typename login } }
  }
}`

type wireEdit struct {
	Body         string    `json:"body"`
	LastEditedAt time.Time `json:"lastEditedAt"`
	Editor       struct {
		Login string `json:"login"`
		Type  string `json:"__typename"`
	} `json:"editor"`
}

// LastEdit returns an issue's body and who last edited it, from one read, so that the two belong together.
func (r *Repo) LastEdit(ctx context.Context, n int) (Edit, error) {
	return lastEdit(ctx, r, n, "issue")
}

// LastPullEdit is LastEdit for a pull request's description.
func (r *Repo) LastPullEdit(ctx context.Context, n int) (Edit, error) {
	return lastEdit(ctx, r, n, "pullRequest")
}

// lastEdit asks the repository's field of that name.
func lastEdit(ctx context.Context, r *Repo, n int, field string) (Edit, error) {
	var edit *wireEdit
	err := r.named(ctx, func(name repoName) error {
		var data struct {
			Repository struct {
				Issue *wireEdit `json:"issue"`
				Pull  *wireEdit `json:"pullRequest"`
			} `json:"repository"`
		}
		variables := map[string]any{"owner": name.owner, "name": name.name, "number": n}
		if err := r.client().graphQL(ctx, fmt.Sprintf(lastEditQuery, field), variables, &data); err != nil {
			return err
		}
		if edit = cmp.Or(data.Repository.Issue, data.Repository.Pull); edit == nil {
			return ErrNotFound
		}
		return r.confirm(ctx, name)
	})
	if err != nil {
		return Edit{}, fmt.Errorf("reading the last edit of issue %d: %w", n, err)
	}
	return edit.edit(), nil
}

func (w wireEdit) edit() Edit {
	editor := wireUser(w.Editor)
	if editor.Type == "Bot" {
		// GraphQL leaves the suffix off, which makes a bot look like the person of the same name.
		editor.Login = strings.TrimSuffix(editor.Login, "[bot]") + "[bot]"
	}
	return Edit{Body: w.Body, Editor: editor.user(), At: w.LastEditedAt}
}

// SetLabels takes labels off an issue, then puts others on, and leaves the rest alone.
func (r *Repo) SetLabels(ctx context.Context, n int, add, remove []string) error {
	path := fmt.Sprintf("issues/%d/labels", n)
	for _, label := range remove {
		if slices.Contains(add, label) {
			continue
		}
		err := r.write(ctx, call{method: http.MethodDelete, path: path + "/" + url.PathEscape(label)}, nil)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return fmt.Errorf("taking %s off issue %d: %w", label, n, err)
		}
	}
	if len(add) == 0 {
		return nil
	}
	err := r.write(ctx, call{method: http.MethodPost, path: path, body: map[string][]string{"labels": add}}, nil)
	return doing(err, "labelling issue %d", n)
}
