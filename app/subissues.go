package app

import (
	"context"
	"fmt"
	"net/http"
	"strings"
)

// SubIssue is an issue that belongs to another.
type SubIssue struct {
	Issue
	// Repo is "owner/name", or empty if the server does not say. It need not be the parent's.
	Repo string
}

type wireSubIssue struct {
	wireIssue
	RepositoryURL string `json:"repository_url"`
}

// SubIssues lists an issue's sub-issues, in their order. A server that has no such thing has none.
func (r *Repo) SubIssues(ctx context.Context, n int) ([]SubIssue, error) {
	all, err := list[wireSubIssue](ctx, r, fmt.Sprintf("issues/%d/sub_issues", n), nil)
	if hasStatus(err, http.StatusGone) {
		return nil, nil
	}
	return convert(all, nil, func(w wireSubIssue) SubIssue {
		_, repo, _ := strings.Cut(w.RepositoryURL, "/repos/")
		return SubIssue{w.issue(), repo}
	}), doing(optional(err), "listing the sub-issues of #%d", n)
}
