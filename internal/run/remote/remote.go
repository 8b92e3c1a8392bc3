// Package remote is git's access to GitHub: tokens, retries, and the LFS files and submodules that checkouts need.
package remote

import (
	"context"
	"errors"
	"syscall"
	"time"

	"ralph/app"
	"ralph/internal/git"
)

const (
	// Tries is how often a git command is tried.
	Tries      = 5
	maxBackOff = 15 * time.Second
	// locateTimeout keeps an outage of the API from slowing git's retries.
	locateTimeout = 3 * time.Second
)

// Repo is a repository on GitHub, as git sees it. It follows a rename, so each goroutine needs its own copy.
type Repo struct {
	Hub *app.Repo
	URL string
}

// Once runs op with a valid token. A token that the server refuses is not used again, nor is a renamed
// repository's old address, which another may have taken.
func (r *Repo) Once(ctx context.Context, op func(git.Remote) error) error {
	token, err := r.Hub.GitToken(ctx)
	if err != nil {
		return err
	}
	err = op(git.Remote{URL: r.URL, Token: token.Value})
	if git.Unauthorised(err) {
		r.Hub.ForgetToken()
	}
	if WorthRetrying(err) {
		ctx, cancel := context.WithTimeout(ctx, locateTimeout)
		defer cancel()
		if info, err := r.Hub.Info(ctx); err == nil {
			r.URL = info.CloneURL
		}
	}
	return err
}

// Retry runs op until git stops failing, a few times.
func (r *Repo) Retry(ctx context.Context, op func(git.Remote) error) error {
	for try := 1; ; try++ {
		err := r.Once(ctx, op)
		if !WorthRetrying(err) || try == Tries {
			return err
		}
		if err := BackOff(ctx, try); err != nil {
			return err
		}
	}
}

// Fetch fetches refs into repo, with retries, and returns their ids. That of a missing ref is "".
func (r *Repo) Fetch(ctx context.Context, repo *git.Repo, refs ...string) (ids []string, err error) {
	err = r.Retry(ctx, func(server git.Remote) error {
		ids, err = repo.Fetch(ctx, server, refs...)
		return err
	})
	return ids, err
}

// FetchOnce is Fetch for a caller that does its own retrying.
func (r *Repo) FetchOnce(ctx context.Context, repo *git.Repo, refs ...string) (ids []string, err error) {
	err = r.Once(ctx, func(server git.Remote) error {
		ids, err = repo.Fetch(ctx, server, refs...)
		return err
	})
	return ids, err
}

// FetchOne is Fetch for one ref.
func (r *Repo) FetchOne(ctx context.Context, repo *git.Repo, ref string) (string, error) {
	ids, err := r.Fetch(ctx, repo, ref)
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// Lookup asks, once, where a ref points.
func (r *Repo) Lookup(ctx context.Context, repo *git.Repo, ref string) (id string, err error) {
	err = r.Once(ctx, func(server git.Remote) error {
		id, err = repo.Lookup(ctx, server, ref)
		return err
	})
	return id, err
}

// WorthRetrying reports whether err is a failure of git that another try may avoid.
func WorthRetrying(err error) bool {
	var failed *git.Error
	return errors.As(err, &failed) && !errors.Is(err, syscall.ENOSPC)
}

// IsPermanent reports whether err is one that waiting does not fix.
func IsPermanent(err error) bool {
	return errors.Is(err, app.ErrGone) || errors.Is(err, app.ErrForbidden) || errors.Is(err, app.ErrNotFound) || errors.Is(err, syscall.ENOSPC)
}

// BackOff waits before the next try, longer each time.
func BackOff(ctx context.Context, try int) error {
	return Sleep(ctx, min(250*time.Millisecond<<try, maxBackOff))
}

// Sleep waits for d, or returns the cause of a cancellation.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// BranchRef returns the full name of a branch.
func BranchRef(name string) string { return "refs/heads/" + name }
