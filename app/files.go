package app

import (
	"context"
	"encoding/base64"
	"net/url"
)

// File returns a file of up to 1 MB in the repository's root, as a branch has it. A larger one is empty.
func (r *Repo) File(ctx context.Context, branch, name string) ([]byte, error) {
	file, err := get[struct {
		Content string `json:"content"`
	}](ctx, r, "contents/"+url.PathEscape(name)+"?ref="+url.QueryEscape(branch))
	if err != nil {
		return nil, doing(err, "reading %s on %s", name, branch)
	}
	return base64.StdEncoding.DecodeString(file.Content)
}
