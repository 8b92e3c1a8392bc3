package local

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// owner is the checkout.Owner of the user's own checkout. Its methods outlast a cancellation.
type owner struct {
	user *userCheckout
	lock sync.Locker
	// unseen, if set, is the notice for changes that no snapshot has held.
	unseen notice
}

func (o owner) Correct(ctx context.Context, commit, found string) (string, error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.user.gitUse.correct(context.WithoutCancel(ctx), commit, found)
}

func (o owner) Taken(ctx context.Context, commit, tree string) error {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.user.changes.taken(context.WithoutCancel(ctx), commit, tree)
}

func (o owner) Overwriting(ctx context.Context, overwrite checkout.Overwrite) error {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.user.changes.overwriting(context.WithoutCancel(ctx), overwrite, o.unseen)
}

// Nested leaves a linked work tree alone, and a repository that has any ref. One with none is what tools that scaffold
// a project leave behind.
func (o owner) Nested(ctx context.Context, dir string) (leave bool, err error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	u, dotGit := o.user, path.Join(dir, ".git")
	if info, err := os.Lstat(filepath.Join(u.repo.Root, dotGit)); err == nil && info.IsDir() {
		refs, err := git.Open(filepath.Join(u.repo.Root, dotGit), u.repo.env).Refs(context.WithoutCancel(ctx))
		if err == nil && len(refs) == 0 {
			return false, u.moveAway(u.repo.Root, []string{dotGit}, func(_, kept string) string {
				return fmt.Sprintf("The repository in %s has no commit, so it is taken as plain files. Its .git is now in %s.", dir, kept)
			})
		}
	}
	if !u.nested[dir] {
		u.nested[dir] = true
		u.notify(dir + " is a repository or work tree of its own, so it is left alone, and is in no commit.")
	}
	return true, nil
}
