package app

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Review is a submitted review of a pull request.
type Review struct {
	ID     int64
	Author User
	// State is APPROVED, CHANGES_REQUESTED, COMMENTED or DISMISSED.
	State, Body string
	At          time.Time
}

type wireReview struct {
	ID          int64     `json:"id"`
	User        wireUser  `json:"user"`
	NodeID      string    `json:"node_id"`
	HTMLURL     string    `json:"html_url"`
	State       string    `json:"state"`
	Body        string    `json:"body"`
	SubmittedAt time.Time `json:"submitted_at"`
}

// Reviews lists a pull request's submitted reviews, oldest first.
func (r *Repo) Reviews(ctx context.Context, n int) ([]Review, error) {
	all, err := list[wireReview](ctx, r, fmt.Sprintf("pulls/%d/reviews", n), nil)
	return convert(all, func(w wireReview) bool { return !strings.EqualFold(w.State, "pending") }, func(w wireReview) Review {
		return Review{ID: w.ID, Author: w.User.user(), State: strings.ToUpper(w.State), Body: w.Body, At: w.SubmittedAt}
	}), doing(optional(err), "listing the reviews of pull request %d", n)
}

// ReviewComment is a comment on a pull request's diff.
type ReviewComment struct {
	// InReplyTo is the thread's first comment, or zero for that one.
	ID, ReviewID, InReplyTo int64
	Author                  User
	Path                    string
	// Line is where the comment was made, if that line has since changed, and zero for a whole file.
	Line int
	Body string
}

type wireReviewComment struct {
	ID           int64     `json:"id"`
	ReviewID     int64     `json:"pull_request_review_id"`
	InReplyTo    int64     `json:"in_reply_to_id"`
	User         wireUser  `json:"user"`
	Path         string    `json:"path"`
	Line         int       `json:"line"`
	OriginalLine int       `json:"original_line"`
	Body         string    `json:"body"`
	NodeID       string    `json:"node_id"`
	HTMLURL      string    `json:"html_url"`
	CreatedAt    time.Time `json:"created_at"`
	UpdatedAt    time.Time `json:"updated_at"`
	wirePlace
}

// ReviewComments lists the comments on a pull request's diff, oldest first.
func (r *Repo) ReviewComments(ctx context.Context, n int) ([]ReviewComment, error) {
	all, err := list[wireReviewComment](ctx, r, fmt.Sprintf("pulls/%d/comments", n), nil)
	return convert(all, nil, func(w wireReviewComment) ReviewComment {
		return ReviewComment{
			ID: w.ID, ReviewID: w.ReviewID, InReplyTo: w.InReplyTo, Author: w.User.user(),
			Path: w.Path, Line: cmp.Or(w.Line, w.OriginalLine), Body: w.Body,
		}
	}), doing(optional(err), "listing the review comments of pull request %d", n)
}

// ReplyToThread answers the thread that holds a review comment, with marker as in CreateComment.
// It does nothing if the comment has been deleted, or if the App has already given that answer there.
func (r *Repo) ReplyToThread(ctx context.Context, n int, commentID int64, marker, body string) error {
	return doing(r.replyToThread(ctx, n, commentID, fit(body, marker)), "answering review comment %d", commentID)
}

func (r *Repo) replyToThread(ctx context.Context, n int, commentID int64, body string) error {
	own, err := r.app.isOwn(ctx)
	if err != nil {
		return err
	}
	var thread int64
	find := func() (*wireReviewComment, error) {
		all, err := list[wireReviewComment](ctx, r, fmt.Sprintf("pulls/%d/comments", n), nil)
		if c := findLast(all, func(w wireReviewComment) bool { return w.ID == commentID }); c != nil {
			thread = cmp.Or(c.InReplyTo, c.ID) // GitHub takes replies only to a thread's first comment.
		}
		return findLast(all, func(w wireReviewComment) bool {
			return w.InReplyTo == thread && own(w.User) && sameText(w.Body, body)
		}), err
	}
	if found, err := find(); found != nil || thread == 0 {
		return err
	}
	_, err = createOnce(ctx, func() (made wireReviewComment, err error) {
		path := fmt.Sprintf("pulls/%d/comments/%d/replies", n, thread)
		return made, r.write(ctx, call{method: http.MethodPost, path: path, body: map[string]string{"body": body}, once: true}, nil)
	}, find)
	return err
}
