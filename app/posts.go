package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// PostKind is where a post stands. Each kind has its own ids.
type PostKind string

// The kinds of post.
const (
	// InConversation is a comment on an issue, or in a pull request's conversation.
	InConversation PostKind = "comment"
	// InReview is the summary of a review.
	InReview PostKind = "review"
	// InThread is a comment on a pull request's diff.
	InThread PostKind = "thread"
)

// The verdicts of a review that Ralph tells apart.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
)

// Post is anything that someone wrote on an issue or pull request, other than its description.
type Post struct {
	Kind   PostKind
	ID     int64
	NodeID string
	// Number is the or the pull request's.
	Number        int
	Author        User
	Body, HTMLURL string
	CreatedAt     time.Time
	// Edited is set when the post's times show that it changed. A review has no such times.
	Edited bool
	// ReviewID is the review that the post is, or came in.
	ReviewID int64
	// Verdict is the state of a review, as in Review.State.
	Verdict string
}

// Conversation lists the comments on an issue or pull request, oldest first.
func (r *Repo) Conversation(ctx context.Context, n int) ([]Post, error) {
	all, err := list[wireComment](ctx, r, fmt.Sprintf("issues/%d/comments", n), nil)
	return convert(all, nil, func(w wireComment) Post {
		return Post{
			Kind: InConversation, ID: w.ID, NodeID: w.NodeID, Number: n, Author: w.User.user(), Body: w.Body, HTMLURL: w.HTMLURL,
			CreatedAt: w.CreatedAt, Edited: w.UpdatedAt.After(w.CreatedAt),
		}
	}), doing(err, "listing the comments on #%d", n)
}

// Summaries lists the summaries of a pull request's submitted reviews, oldest first. Many are empty.
func (r *Repo) Summaries(ctx context.Context, n int) ([]Post, error) {
	all, err := list[wireReview](ctx, r, fmt.Sprintf("pulls/%d/reviews", n), nil)
	return convert(all, func(w wireReview) bool { return !strings.EqualFold(w.State, "pending") }, func(w wireReview) Post {
		return Post{
			Kind: InReview, ID: w.ID, NodeID: w.NodeID, Number: n, Author: w.User.user(), Body: w.Body, HTMLURL: w.HTMLURL,
			CreatedAt: w.SubmittedAt, ReviewID: w.ID, Verdict: strings.ToUpper(w.State),
		}
	}), doing(optional(err), "listing the reviews of pull request %d", n)
}

const lastEditsQuery = `query($ids: [ID!]!) {
  nodes(ids: $ids) {
    id
    ... on IssueComment { body lastEditedAt editor { __typename login } }
    ... on PullRequestReview { body lastEditedAt editor { __typename login } }
    ... on PullRequestReviewComment { body lastEditedAt editor { __typename login } }
  }
}`

// LastEdits is LastEdit for posts, by their node ids. If one has been deleted, the error is ErrNotFound.
func (r *Repo) LastEdits(ctx context.Context, nodeIDs []string) (map[string]Edit, error) {
	edits := map[string]Edit{}
	for ids := range slices.Chunk(nodeIDs, perPage) {
		var data struct {
			Nodes []struct {
				ID string `json:"id"`
				wireEdit
			} `json:"nodes"`
		}
		if err := r.client().graphQL(ctx, lastEditsQuery, map[string]any{"ids": ids}, &data); err != nil {
			return nil, fmt.Errorf("reading who last edited the comments: %w", err)
		}
		for _, node := range data.Nodes {
			edits[node.ID] = node.edit()
		}
	}
	return edits, nil
}

const eyesMutation = `mutation($id: ID!) { addReaction(input: {subjectId: $id, content: EYES}) { clientMutationId } }`

// MarkSeen reacts to a post with eyes. Where that cannot be done, it does nothing.
func (r *Repo) MarkSeen(ctx context.Context, p Post) error {
	var err error
	switch p.Kind {
	case InThread:
		err = r.write(ctx, call{method: http.MethodPost, path: fmt.Sprintf("pulls/comments/%d/reactions", p.ID), body: github.Reaction{Content: new("eyes")}}, nil)
	case InReview:
		// The REST API has no reactions to a review.
		err = r.client().graphQL(ctx, eyesMutation, map[string]any{"id": p.NodeID}, nil)
		if _, refused := errors.AsType[graphQLError](err); refused {
			return nil
		}
	default:
		return r.React(ctx, p.ID, "eyes")
	}
	return doing(optional(err), "reacting to %s %d", p.Kind, p.ID)
}

// CommentOnce comments on an issue or pull request, unless the App has already said the same there.
func (r *Repo) CommentOnce(ctx context.Context, n int, body string) error {
	own, err := r.app.isOwn(ctx)
	if err != nil {
		return err
	}
	all, err := list[wireComment](ctx, r, fmt.Sprintf("issues/%d/comments", n), nil)
	if err != nil || slices.ContainsFunc(all, func(w wireComment) bool { return own(w.User) && sameText(w.Body, fit(body, "")) }) {
		return doing(err, "listing the comments on #%d", n)
	}
	_, err = r.CreateComment(ctx, n, "", body)
	return err
}
