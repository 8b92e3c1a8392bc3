package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// isolatedCheckouts is what checkouts outside the work tree are made from.
type isolatedCheckouts struct {
	workTree
	sites      Sites
	branch     string
	origin     checkout.Origin
	submodules userSubmodules
}

// openIsolated reads the user's refs, and opens the submodules of a commit. Close the result even after an error.
func (w *workTree) openIsolated(ctx context.Context, sites Sites, branch, commit string) (c isolatedCheckouts, err error) {
	c = isolatedCheckouts{workTree: *w, sites: sites, branch: branch}
	if c.origin, err = w.repo.cloneOrigin(ctx); err == nil {
		c.submodules, err = w.openSubmodules(ctx, commit)
	}
	return c, err
}

func (c *isolatedCheckouts) close() { c.submodules.close() }

// factory makes checkouts under dir. In clean ones, tools are told not to answer from their caches.
func (c *isolatedCheckouts) factory(dir string, clean bool) checkout.Factory {
	return checkout.Factory{
		Source: checkout.Source{Repo: c.git, Objects: c.repo.objects, Origin: c.origin, Submodules: c.submodules.finder(c.git, ".")},
		Read:   append(c.submodules.objects(), lfsObjects(c.repo.objects)), Dir: dir, Cache: c.repo.State("cache"),
		Branch: c.branch, Site: c.sites.isolated(clean),
	}
}

// withCleanCheckouts calls use with what makes checkouts outside the work tree, like the one that ends a run, with the
// repository that holds their objects, and with HEAD's commit. It changes none of the user's files.
func (r *Repo) withCleanCheckouts(ctx context.Context, sites Sites, use func(clean checkout.Factory, repo *git.Repo, head string) error) (err error) {
	unlock, err := r.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	head, err := r.user.Resolve("HEAD")
	if err != nil || head == "" {
		return errors.Join(errNoCommit, err)
	}
	private, err := r.openPrivate(ctx)
	if err != nil {
		return err
	}
	defer private.Close()
	files := workTree{r, private}
	if err := files.copySettings(ctx, "AGENTS.md"); err != nil {
		return err
	}
	branch, err := r.Branch(ctx)
	if err != nil {
		return err
	}
	isolated, err := files.openIsolated(ctx, sites, cmp.Or(branch, "ralph"), head)
	defer isolated.close()
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", tempPrefix)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, checkout.Remove(temp)) }()
	return use(isolated.factory(temp, true), private, head)
}

// cloneOrigin returns the user's branches, tags and view of the remote `origin`, for an isolated checkout.
func (r *Repo) cloneOrigin(ctx context.Context) (origin checkout.Origin, err error) {
	if origin.Refs, err = r.user.Refs(ctx, "refs/heads", "refs/tags", "refs/remotes/origin"); err != nil {
		return origin, fmt.Errorf("listing the repository's refs: %w", err)
	}
	// Both fail when there is no such remote.
	head, _ := r.git(ctx, "symbolic-ref", "-q", "refs/remotes/origin/HEAD")
	address, _ := r.git(ctx, "config", "remote.origin.url")
	origin.Head, origin.URL = strings.TrimPrefix(head.Line(), "refs/remotes/origin/"), withoutCredentials(address.Line())
	return origin, nil
}

// withoutCredentials drops the user, password and query from an address. SSH keeps its user, which is no secret.
func withoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	if !isURL {
		return address
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && (scheme != "ssh" || strings.Contains(rest[:at], ":")) {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}
