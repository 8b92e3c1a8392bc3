package app

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// Pull is a pull request.
type Pull struct {
	Number                       int
	NodeID, Title, Body, HTMLURL string
	Open, Merged, Draft          bool
	Author                       User
	HeadRef, HeadSHA, BaseRef    string
	// HeadRepoID differs from the repository's for a fork, and is zero if the fork was deleted.
	HeadRepoID int64
	// Conflicts is set only by Repo.Pull, and only once GitHub has worked it out.
	Conflicts bool
	// Stable and Unstable are set likewise: every check and status has passed, or one that is not required has not.
	Stable, Unstable bool
	UpdatedAt        time.Time
	// Comments is how many its conversation has; nil if the server does not say.
	Comments *int
}

type wirePull struct {
	Number         int       `json:"number"`
	NodeID         string    `json:"node_id"`
	Title          string    `json:"title"`
	Body           string    `json:"body"`
	HTMLURL        string    `json:"html_url"`
	State          string    `json:"state"`
	Draft          bool      `json:"draft,omitempty"`
	Merged         bool      `json:"merged,omitempty"`
	MergedAt       string    `json:"merged_at,omitempty"`
	Mergeable      *bool     `json:"mergeable,omitempty"`
	MergeableState string    `json:"mergeable_state,omitempty"`
	User           wireUser  `json:"user"`
	Head           wireRef   `json:"head"`
	Base           wireRef   `json:"base"`
	UpdatedAt      time.Time `json:"updated_at"`
	Comments       *int      `json:"comments,omitempty"`
}

func (w wirePull) belongsTo(r *Repo) bool { return w.Base.Repo.ID == r.id }

type wireRef struct {
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
	Repo struct {
		ID int64 `json:"id"`
	} `json:"repo"`
}

func (w wirePull) pull() Pull {
	merged := w.Merged || w.MergedAt != ""
	return Pull{
		Number: w.Number, NodeID: w.NodeID, Title: w.Title, Body: w.Body, HTMLURL: w.HTMLURL,
		Open: w.State != "closed" && !merged, Merged: merged, Draft: w.Draft, Author: w.User.user(),
		HeadRef: w.Head.Ref, HeadSHA: w.Head.SHA, BaseRef: w.Base.Ref, HeadRepoID: w.Head.Repo.ID,
		Conflicts: w.MergeableState == "dirty" || (w.Mergeable != nil && !*w.Mergeable), UpdatedAt: w.UpdatedAt,
		Comments: w.Comments, Stable: w.MergeableState == "clean", Unstable: w.MergeableState == "unstable",
	}
}

// from reports whether the pull request's head is a branch of the given repository, as far as the server says.
func (w wirePull) from(repo int64, branch string) bool {
	return w.Head.Ref == branch && (w.Head.Repo.ID == 0 || w.Head.Repo.ID == repo)
}

// Pull returns a pull request.
func (r *Repo) Pull(ctx context.Context, n int) (Pull, error) {
	w, err := get[wirePull](ctx, r, fmt.Sprintf("pulls/%d", n))
	if err != nil {
		return Pull{}, fmt.Errorf("reading pull request %d: %w", n, err)
	}
	return w.pull(), nil
}

// FindPull returns the App's newest pull request from a branch, in any state, or nil if it has none.
func (r *Repo) FindPull(ctx context.Context, branch string) (*Pull, error) {
	found, err := r.findPull(ctx, branch)
	return found, doing(err, "looking for the pull request from %s", branch)
}

func (r *Repo) findPull(ctx context.Context, branch string) (*Pull, error) {
	// The filter names the owner, who may have been renamed.
	info, err := r.locate(ctx)
	if err != nil {
		return nil, err
	}
	own, err := r.ownPulls(ctx, url.Values{"state": {"all"}, "head": {info.Owner + ":" + branch}})
	if newest := findLast(own, func(w wirePull) bool { return w.from(r.id, branch) }); newest != nil {
		return new(newest.pull()), nil
	}
	return nil, err
}

// OpenPulls lists the App's open pull requests, oldest first.
func (r *Repo) OpenPulls(ctx context.Context) ([]Pull, error) {
	own, err := r.ownPulls(ctx, url.Values{"state": {"open"}})
	return convert(own, func(w wirePull) bool { return w.State != "closed" }, wirePull.pull), doing(err, "listing open pull requests")
}

// RecentPulls lists the open pull requests, by anyone, that changed last: as many as one request gives.
func (r *Repo) RecentPulls(ctx context.Context) ([]Pull, error) {
	query := url.Values{"state": {"open"}, "sort": {"updated"}, "direction": {"desc"}}
	all, err := listUntil(ctx, r, "pulls", query, func([]wirePull) bool { return true })
	return convert(all, func(w wirePull) bool { return w.State != "closed" }, wirePull.pull), doing(err, "listing open pull requests")
}

func (r *Repo) ownPulls(ctx context.Context, query url.Values) ([]wirePull, error) {
	own, err := r.app.isOwn(ctx)
	if err != nil {
		return nil, err
	}
	all, err := list[wirePull](ctx, r, "pulls", query)
	all = slices.DeleteFunc(all, func(w wirePull) bool { return !own(w.User) })
	slices.SortFunc(all, func(a, b wirePull) int { return cmp.Compare(a.Number, b.Number) })
	return all, err
}

// NewPull is a pull request to open. Head and Base are branches of the repository.
type NewPull struct {
	Head, Base, Title, Body string
}

// CreatePull opens a pull request, as a draft where the repository has drafts.
// If the App already has one open from that branch, it returns that one.
func (r *Repo) CreatePull(ctx context.Context, p NewPull) (Pull, error) {
	send := func(req call, out any) error { return r.write(ctx, req, out) }
	made, err := openPull(ctx, p, true, send, func() (*Pull, error) {
		found, err := r.findPull(ctx, p.Head)
		if found == nil || !found.Open {
			return nil, err
		}
		return found, nil
	})
	return made, doing(err, "opening a pull request from %s", p.Head)
}

// openPull opens a pull request through send, which takes a path within the repository, unless find shows it open.
func openPull(ctx context.Context, p NewPull, draft bool, send func(call, any) error, find func() (*Pull, error)) (Pull, error) {
	made, err := createOnce(ctx, func() (Pull, error) {
		var w wirePull
		err := send(call{method: http.MethodPost, path: "pulls", once: true, body: github.NewPullRequest{
			Head: &p.Head, Base: &p.Base, Title: new(fitTitle(p.Title)), Body: new(fit(p.Body, "")), Draft: &draft,
		}}, &w)
		return w.pull(), err
	}, find)
	if err == nil {
		return made, nil
	}
	refused, ok := refusal(err, http.StatusUnprocessableEntity)
	if !ok {
		return Pull{}, err
	}
	found, findErr := find()
	switch {
	case found != nil:
		return *found, nil
	case findErr == nil && draft && refused.says("draft"):
		return openPull(ctx, p, false, send, find)
	}
	return Pull{}, cmp.Or(findErr, err)
}

// EditPull replaces a pull request's description.
func (r *Repo) EditPull(ctx context.Context, n int, body string) error {
	req := call{method: http.MethodPatch, path: fmt.Sprintf("pulls/%d", n), body: map[string]string{"body": fit(body, "")}}
	return doing(r.write(ctx, req, nil), "editing pull request %d", n)
}

// ClosePull closes a pull request without merging it.
func (r *Repo) ClosePull(ctx context.Context, n int) error {
	req := call{method: http.MethodPatch, path: fmt.Sprintf("pulls/%d", n), body: map[string]string{"state": "closed"}}
	return doing(r.write(ctx, req, nil), "closing pull request %d", n)
}

// SetDraft makes a pull request a draft, where the repository has drafts, or marks it ready for review.
func (r *Repo) SetDraft(ctx context.Context, p Pull, draft bool) error {
	if err := r.mayWrite(); err != nil {
		return err
	}
	mutation, activity := "markPullRequestReadyForReview", "marking pull request %d ready"
	if draft {
		mutation, activity = "convertPullRequestToDraft", "making pull request %d a draft"
	}
	document := "mutation($id: ID!) { " + mutation + "(input: {pullRequestId: $id}) { pullRequest { isDraft } } }"
	err := r.client().graphQL(ctx, document, map[string]any{"id": p.NodeID}, nil)
	if err == nil || (draft && strings.Contains(err.Error(), "not supported")) {
		return nil
	}
	// It is no failure if a person, or an earlier try, got there first.
	if now, readErr := r.Pull(ctx, p.Number); readErr == nil && now.Draft == draft {
		return nil
	}
	return doing(err, activity, p.Number)
}

// RequestReview asks someone to review a pull request. If they cannot be asked, it does nothing.
func (r *Repo) RequestReview(ctx context.Context, n int, login string) error {
	err := r.write(ctx, call{
		method: http.MethodPost, path: fmt.Sprintf("pulls/%d/requested_reviewers", n),
		body: github.ReviewersRequest{Reviewers: []string{login}},
	}, nil)
	if hasStatus(err, http.StatusUnprocessableEntity) {
		return nil
	}
	return doing(optional(err), "asking %s to review pull request %d", login, n)
}
