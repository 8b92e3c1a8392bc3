package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// Comment is a comment on an issue, or in a pull request's conversation.
type Comment struct {
	ID int64
	// Number is the issue's, or the pull request's when Pull is set.
	Number               int
	Pull                 bool
	Author               User
	Body, HTMLURL        string
	CreatedAt, UpdatedAt time.Time
}

type wireComment struct {
	ID        int64     `json:"id"`
	NodeID    string    `json:"node_id"`
	User      wireUser  `json:"user"`
	Body      string    `json:"body"`
	HTMLURL   string    `json:"html_url"`
	IssueURL  string    `json:"issue_url"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (w wireComment) changed() time.Time {
	if w.UpdatedAt.IsZero() {
		return w.CreatedAt
	}
	return w.UpdatedAt
}

// comment converts w. If n is zero the number comes from its addresses.
func (w wireComment) comment(n int) Comment {
	thread, _, _ := strings.Cut(w.HTMLURL, "#")
	if n == 0 {
		n, _ = strconv.Atoi(path.Base(cmp.Or(w.IssueURL, thread))) // With neither address it stays zero.
	}
	return Comment{
		ID: w.ID, Number: n, Pull: path.Base(path.Dir(thread)) == "pull", Author: w.User.user(),
		Body: w.Body, HTMLURL: w.HTMLURL, CreatedAt: w.CreatedAt, UpdatedAt: w.changed(),
	}
}

// Comments lists the comments on an issue or pull request, oldest first.
func (r *Repo) Comments(ctx context.Context, n int) ([]Comment, error) {
	all, err := list[wireComment](ctx, r, fmt.Sprintf("issues/%d/comments", n), nil)
	return convert(all, nil, func(w wireComment) Comment { return w.comment(n) }), doing(err, "listing the comments on #%d", n)
}

// RecentComments lists the repository's comments that were written or edited at or after since, oldest first.
func (r *Repo) RecentComments(ctx context.Context, since time.Time) ([]Comment, error) {
	since = since.Truncate(time.Second) // GitHub's times have no fraction.
	query := url.Values{"sort": {"updated"}, "direction": {"desc"}}
	if !since.IsZero() {
		// Asking by the day keeps the address the same from one sweep to the next, so that the answer is a free 304.
		query.Set("since", since.UTC().Truncate(24*time.Hour).Format(time.RFC3339))
	}
	all, err := listUntil(ctx, r, "issues/comments", query, func(page []wireComment) bool {
		if len(page) == 0 {
			return true
		}
		first, last := page[0].changed(), page[len(page)-1].changed()
		return last.Before(since) && last.Before(first)
	})
	if hasStatus(err, http.StatusGone) {
		return nil, nil // The repository has issues turned off.
	}
	recent := convert(all, func(w wireComment) bool { return !w.changed().Before(since) },
		func(w wireComment) Comment { return w.comment(0) })
	slices.SortStableFunc(recent, func(a, b Comment) int { return cmp.Compare(a.ID, b.ID) })
	// A comment written between two pages pushes another on to both.
	recent = slices.CompactFunc(recent, func(a, b Comment) bool { return a.ID == b.ID })
	return recent, doing(err, "listing recent comments")
}

// CreateComment comments on an issue or pull request. The comment always holds marker: one that body lacks is put
// first. After a failure that may have taken effect, the App's own comment that holds marker (with no marker, the
// same text) is returned instead of a second one being made.
func (r *Repo) CreateComment(ctx context.Context, n int, marker, body string) (Comment, error) {
	body = fit(body, marker)
	route := fmt.Sprintf("issues/%d/comments", n)
	made, err := createOnce(ctx, func() (made wireComment, err error) {
		err = r.write(ctx, call{method: http.MethodPost, path: route, body: github.IssueComment{Body: &body}, once: true}, &made)
		return made, err
	}, func() (*wireComment, error) {
		own, err := r.app.isOwn(ctx)
		if err != nil {
			return nil, err
		}
		all, err := list[wireComment](ctx, r, route, nil)
		return findLast(all, func(w wireComment) bool {
			return own(w.User) && (sameText(w.Body, body) || (marker != "" && strings.Contains(w.Body, marker)))
		}), err
	})
	if err != nil {
		return Comment{}, fmt.Errorf("commenting on #%d: %w", n, err)
	}
	return made.comment(n), nil
}

// EditComment replaces a comment's text. A deleted comment is ErrNotFound.
func (r *Repo) EditComment(ctx context.Context, id int64, body string) error {
	req := call{method: http.MethodPatch, path: fmt.Sprintf("issues/comments/%d", id), body: github.IssueComment{Body: new(fit(body, ""))}}
	return doing(r.write(ctx, req, nil), "editing comment %d", id)
}

// DeleteComment deletes a comment, if it is still there.
func (r *Repo) DeleteComment(ctx context.Context, id int64) error {
	err := r.write(ctx, call{method: http.MethodDelete, path: fmt.Sprintf("issues/comments/%d", id)}, nil)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return doing(err, "deleting comment %d", id)
}

// React adds a reaction, such as "eyes" or "+1", to a comment. Where that cannot be done, it does nothing.
func (r *Repo) React(ctx context.Context, commentID int64, content string) error {
	req := call{method: http.MethodPost, path: fmt.Sprintf("issues/comments/%d/reactions", commentID), body: github.Reaction{Content: &content}}
	return doing(optional(r.write(ctx, req, nil)), "reacting to comment %d", commentID)
}

// sameText compares a stored body with the one sent, whose white space GitHub may have tidied.
func sameText(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

func findLast[T any](items []T, match func(T) bool) *T {
	for _, item := range slices.Backward(items) {
		if match(item) {
			return &item
		}
	}
	return nil
}
