package app

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
)

// Thread is a comment on a pull request's diff, with its replies.
type Thread struct {
	Path string
	// From and To are the lines as Commit has them, and zero for a whole file.
	Commit   string
	From, To int
	// Removed is set when the range includes lines of the base's side of the diff.
	Removed bool
	// Hunk is the diff up to the last of the lines.
	Hunk string
	// Posts is never empty. The first one's id stands for the thread.
	Posts []Post
}

// wirePlace is where a review comment was made. Unlike its present lines, that never changes.
type wirePlace struct {
	Commit    string `json:"original_commit_id"`
	StartLine int    `json:"original_start_line"`
	Side      string `json:"side"`
	StartSide string `json:"start_side"`
	Subject   string `json:"subject_type"`
	Hunk      string `json:"diff_hunk"`
}

// Threads lists a pull request's review threads, oldest first.
func (r *Repo) Threads(ctx context.Context, n int) ([]Thread, error) {
	all, err := list[wireReviewComment](ctx, r, fmt.Sprintf("pulls/%d/comments", n), nil)
	var threads []Thread
	index := map[int64]int{}
	for _, w := range all {
		first := cmp.Or(w.InReplyTo, w.ID)
		if _, known := index[first]; !known {
			index[first], threads = len(threads), append(threads, w.thread())
		}
		t := &threads[index[first]]
		t.Posts = append(t.Posts, Post{
			Kind: InThread, ID: w.ID, NodeID: w.NodeID, Number: n, Author: w.User.user(), Body: w.Body, HTMLURL: w.HTMLURL,
			CreatedAt: w.CreatedAt, Edited: w.UpdatedAt.After(w.CreatedAt), ReviewID: w.ReviewID,
		})
	}
	return threads, doing(optional(err), "listing the review comments of pull request %d", n)
}

func (w wireReviewComment) thread() Thread {
	t := Thread{Path: w.Path, Commit: w.Commit, Removed: w.Side == "LEFT" || w.StartSide == "LEFT", Hunk: w.Hunk}
	if w.Subject != "file" {
		t.To = cmp.Or(w.OriginalLine, w.Line)
		t.From = cmp.Or(w.StartLine, t.To)
	}
	return t
}

// ThreadState is what only GraphQL says of a thread.
type ThreadState struct {
	NodeID   string
	Resolved bool
}

const threadStatesQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { id isResolved comments(first: 1) { nodes { databaseId } } }
      }
    }
  }
}`

type wireThreadStates struct {
	PageInfo struct {
		HasNextPage bool   `json:"hasNextPage"`
		EndCursor   string `json:"endCursor"`
	} `json:"pageInfo"`
	Nodes []struct {
		ID       string `json:"id"`
		Resolved bool   `json:"isResolved"`
		Comments struct {
			Nodes []struct {
				ID int64 `json:"databaseId"`
			} `json:"nodes"`
		} `json:"comments"`
	} `json:"nodes"`
}

// ThreadStates returns the states of a pull request's threads, by the id of each one's first comment.
func (r *Repo) ThreadStates(ctx context.Context, n int) (map[int64]ThreadState, error) {
	var states map[int64]ThreadState
	err := r.named(ctx, func(name repoName) error {
		states = map[int64]ThreadState{}
		variables := map[string]any{"owner": name.owner, "name": name.name, "number": n}
		for range maxPages {
			var data struct {
				Repository struct {
					Pull struct {
						Threads wireThreadStates `json:"reviewThreads"`
					} `json:"pullRequest"`
				} `json:"repository"`
			}
			if err := r.client().graphQL(ctx, threadStatesQuery, variables, &data); err != nil {
				return err
			}
			page := data.Repository.Pull.Threads
			for _, thread := range page.Nodes {
				for _, first := range thread.Comments.Nodes {
					states[first.ID] = ThreadState{NodeID: thread.ID, Resolved: thread.Resolved}
				}
			}
			if !page.PageInfo.HasNextPage {
				return r.confirm(ctx, name)
			}
			variables["after"] = page.PageInfo.EndCursor
		}
		return errTooLong
	})
	return states, doing(err, "reading the review threads of pull request %d", n)
}

const resolveMutation = `mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }`

// ResolveThread marks a thread as resolved.
func (r *Repo) ResolveThread(ctx context.Context, nodeID string) error {
	return doing(r.client().graphQL(ctx, resolveMutation, map[string]any{"id": nodeID}, nil), "resolving a review thread")
}

// StartThread comments on a line that a pull request adds, and returns the comment's id.
func (r *Repo) StartThread(ctx context.Context, p Pull, path string, line int, body string) (int64, error) {
	var made wireReviewComment
	err := r.write(ctx, call{method: http.MethodPost, path: fmt.Sprintf("pulls/%d/comments", p.Number), once: true, body: map[string]any{
		"body": fit(body, ""), "commit_id": p.HeadSHA, "path": path, "line": line, "side": "RIGHT",
	}}, &made)
	return made.ID, doing(err, "commenting on %s in pull request %d", path, p.Number)
}
