package app

import (
	"context"
	"encoding/base64"
	"errors"
	"net/url"
)

// File returns a file of up to 1 MB in the repository's root, as a branch has it. A larger one is empty.
// A file that is missing is not asked for again until the branch has moved.
func (r *Repo) File(ctx context.Context, branch, name string) ([]byte, error) {
	data, err := r.file(ctx, branch, name)
	return data, doing(err, "reading %s on %s", name, branch)
}

func (r *Repo) file(ctx context.Context, branch, name string) ([]byte, error) {
	path := "contents/" + url.PathEscape(name) + "?ref=" + url.QueryEscape(branch)
	key, tip := r.refusalKey(path), ""
	if missing, known := r.app.refusals.get(key); known {
		var err error
		if tip, err = r.tip(ctx, branch); err != nil {
			return nil, err
		}
		if tip != "" && tip == missing.commit {
			return nil, ErrNotFound
		}
	}
	file, err := get[struct {
		Content string `json:"content"`
	}](ctx, r, path)
	if errors.Is(err, ErrNotFound) {
		r.app.refusals.add(key, tip)
	}
	if err != nil {
		return nil, err
	}
	r.app.refusals.remove(key)
	return base64.StdEncoding.DecodeString(file.Content)
}

// tip returns a branch's commit, or "" if the server does not say.
func (r *Repo) tip(ctx context.Context, branch string) (sha string, err error) {
	path := "git/ref/heads/" + branchPath(branch)
	_, err = r.ifAvailable(ctx, "contents", path, func() error {
		ref, err := get[struct {
			Object wireObject `json:"object"`
		}](ctx, r, path)
		sha = ref.Object.SHA
		return err
	})
	return sha, err
}
