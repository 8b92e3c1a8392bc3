package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"ralph/internal/git/checkout"
)

// Open returns the user's checkout at commit or, for a run that is apart, a new one.
func (r *Run) Open(ctx context.Context, commit string) (*checkout.Checkout, error) {
	if r.opts.Apart {
		return r.farm(false).Open(ctx, commit)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lent {
		return nil, errors.New("the user's checkout is in use by another story")
	}
	ctx = context.WithoutCancel(ctx)
	if err := r.tidy(ctx, r.tip); err != nil {
		return nil, err
	}
	site, err := r.opts.Sites.Plain(r.repo.Root, filepath.Join(r.journal.Temp, "tmp"))
	if err != nil {
		return nil, err
	}
	co, err := r.userCheckout(commit, checkout.Options{
		Site: site, State: r.repo.State("lane"),
		Attach: func(ctx context.Context, _, index string) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			ctx = context.WithoutCancel(ctx)
			if err := r.attach(ctx, index); err != nil {
				return err
			}
			return r.reconcile(ctx)
		},
		Detach: func(ctx context.Context, commit, index string) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			ctx = context.WithoutCancel(ctx)
			if err := r.attach(ctx, index); err != nil {
				return err
			}
			return r.repo.detachHead(ctx, r.journal.Branch, commit)
		},
		Overlay: func(ctx context.Context, tree string) (string, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.overlay(ctx, tree, nil)
		},
		Rescue: r.rescue,
		Release: func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.lent = false
		},
	})
	r.lent = err == nil
	return co, err
}

// OpenClean returns a new checkout of commit, outside the work tree.
func (r *Run) OpenClean(ctx context.Context, commit string) (*checkout.Checkout, error) {
	// The last checks take a while, and meanwhile `git status` should not show the last commit as undone.
	r.mu.Lock()
	err := r.indexAt(ctx, r.tip)
	if err == nil {
		err = r.attach(context.WithoutCancel(ctx), r.repo.State("index"))
	}
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return r.farm(true).OpenClean(ctx, commit)
}

func (r *Run) farm(clean bool) checkout.Farm {
	return checkout.Farm{
		Source: checkout.Source{Repo: r.Git, Objects: r.repo.objects, Origin: r.origin, Submodules: r.submodules.finder(r.Git, ".")},
		Read:   append(r.submodules.objects(), lfsObjects(r.repo.objects)), Dir: r.journal.Temp, Cache: r.repo.State("cache"),
		Branch: r.journal.Branch, Site: r.opts.Sites.apart(clean),
	}
}

// indexAt makes Ralph's copy of the index that of commit, and keeps what it knows about unchanged files.
func (r *Run) indexAt(ctx context.Context, commit string) error {
	read := gitCall("read-tree", "--reset", commit)
	_, err := r.worktree(ctx, read)
	// A power cut can leave the copy unreadable. Git can do without it, at the cost of reading every file.
	if err != nil && ctx.Err() == nil && os.Remove(r.repo.State("index")) == nil {
		_, err = r.worktree(ctx, read)
	}
	return err
}

// userCheckout takes the user's files as a checkout of commit, which Ralph's copy of the index must describe.
func (r *Run) userCheckout(commit string, opts checkout.Options) (*checkout.Checkout, error) {
	opts.Repo, opts.Site.Dir, opts.Aside, opts.Ignore = r.Git, r.repo.Root, r.journal.Aside, r.journal.Ignore
	opts.Submodules = r.revertSubmodules(commit)
	co, err := checkout.New(opts)
	if err != nil {
		return nil, err
	}
	return co, co.Adopt(commit, r.repo.State("index"))
}

// tidy brings the user's checkout from a commit to the tip. What differs from that commit is set aside first.
func (r *Run) tidy(ctx context.Context, from string) error {
	head, err := r.repo.user.Resolve("HEAD")
	if err != nil {
		return err
	}
	if err := r.indexAt(ctx, from); err != nil {
		return err
	}
	var index string
	co, err := r.userCheckout(from, checkout.Options{
		State:  r.repo.State("tidy"),
		Attach: func(_ context.Context, _, latest string) error { index = latest; return nil },
	})
	if err != nil {
		return err
	}
	tree, err := co.Snapshot(ctx)
	if err != nil {
		return err
	}
	if err := r.keepLeftovers(ctx, from, tree, head); err != nil {
		return err
	}
	if err := r.keepOverwritten(ctx, tree); err != nil {
		return err
	}
	if err := co.Reset(ctx, r.tip); err != nil {
		return err
	}
	return errors.Join(checkout.CopyIndex(index, r.repo.State("index")), r.attach(ctx, index))
}
