package local

import (
	"context"
	"errors"
	"path/filepath"

	"ralph/internal/git/checkout"
)

// Open returns the user's checkout at commit or, for an isolated run, a new one.
func (r *Run) Open(ctx context.Context, commit string) (*checkout.Checkout, error) {
	if r.opts.Isolated {
		return r.OpenApart(ctx, commit)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.checkedOut {
		return nil, errors.New("the user's checkout is in use by another story")
	}
	ctx = context.WithoutCancel(ctx)
	if err := r.user.tidy(ctx, r.branch.tip); err != nil {
		return nil, err
	}
	site, err := r.opts.Sites.Plain(r.repo.Root, filepath.Join(r.journal.Temp, "tmp"))
	if err != nil {
		return nil, err
	}
	co, err := r.user.open(commit, checkout.Options{
		Site: site, State: r.repo.State("lane"), Owner: owner{user: r.user, lock: &r.mu},
		Attach: func(ctx context.Context, _, index string) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			ctx = context.WithoutCancel(ctx)
			if err := r.user.attach(ctx, index); err != nil {
				return err
			}
			return r.reconciler.reconcile(ctx)
		},
		Detach: func(ctx context.Context, commit, index string) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			ctx = context.WithoutCancel(ctx)
			if err := r.user.attach(ctx, index); err != nil {
				return err
			}
			return r.repo.head.detach(ctx, r.branch.name, commit)
		},
		Overlay: func(ctx context.Context, tree string) (string, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.files.overlay(ctx, tree, nil)
		},
		Release: func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.checkedOut = false
		},
	})
	r.checkedOut = err == nil
	return co, err
}

// OpenApart returns a new checkout of commit, outside the work tree, while a story may be going on inside it.
func (r *Run) OpenApart(ctx context.Context, commit string) (*checkout.Checkout, error) {
	return r.isolated.factory(r.journal.Temp, false).Open(ctx, commit)
}

// OpenClean returns a new checkout of commit, outside the work tree.
func (r *Run) OpenClean(ctx context.Context, commit string) (*checkout.Checkout, error) {
	if r.journal.Isolate {
		return r.isolated.factory(r.journal.Temp, true).OpenClean(ctx, commit)
	}
	// The last checks take a while, and meanwhile `git status` should not show the last commit as undone.
	r.mu.Lock()
	err := r.indexAt(ctx, r.branch.tip)
	if err == nil {
		err = r.user.attach(context.WithoutCancel(ctx), r.repo.State("index"))
	}
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return r.isolated.factory(r.journal.Temp, true).OpenClean(ctx, commit)
}
