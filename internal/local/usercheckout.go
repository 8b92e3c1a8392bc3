package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// userCheckout moves the user's own files, index and HEAD along with the run, and backs up whatever that would lose.
type userCheckout struct {
	*backups
	// journal says which paths snapshots leave alone.
	journal *journal
	changes *uncommitted
	gitUse  *gitUse
	// nested are the repositories inside the checkout that the user has been told of.
	nested map[string]bool
}

// open takes the user's files as a checkout of commit, which Ralph's copy of the index must describe.
func (u *userCheckout) open(commit string, opts checkout.Options) (*checkout.Checkout, error) {
	opts.Repo, opts.Site.Dir, opts.Aside, opts.Ignore = u.git, u.repo.Root, u.journal.Excluded, u.journal.Ignore
	opts.Submodules = u.revertSubmodules(commit)
	co, err := checkout.New(opts)
	if err != nil {
		return nil, err
	}
	return co, co.Adopt(commit, u.repo.State("index"))
}

// tidy brings the user's checkout from a commit to the tip. What differs from that commit is set aside first.
func (u *userCheckout) tidy(ctx context.Context, from string) error {
	if err := u.indexAt(ctx, from); err != nil {
		return err
	}
	var index string
	co, err := u.open(from, checkout.Options{
		State:  u.repo.State("tidy"),
		Owner:  owner{user: u, lock: new(sync.Mutex), unseen: setAsideAs(unfinishedWork)}, // the caller holds the run's lock
		Attach: func(_ context.Context, _, latest string) error { index = latest; return nil },
	})
	if err != nil {
		return err
	}
	u.gitUse.indexed = cmp.Or(u.gitUse.indexed, from)
	if _, err := co.Snapshot(ctx); err != nil {
		return err
	}
	if err := co.Reset(ctx, u.branch.tip); err != nil {
		return err
	}
	if err := u.changes.settle(ctx, unfinishedWork); err != nil {
		return err
	}
	return errors.Join(checkout.CopyIndex(index, u.repo.State("index")), u.attach(ctx, index))
}

// attach makes the user's .git show the run's branch at its tip, with that index, whatever a session did there.
func (u *userCheckout) attach(ctx context.Context, index string) error {
	if err := u.repo.settings.restore(ctx, u.backups); err != nil {
		return err
	}
	dir, ref := u.repo.gitDir, branchRef(u.branch.name)
	for _, name := range []string{"index.lock", "HEAD.lock"} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	if err := u.gitUse.keep(ctx); err != nil {
		return err
	}
	// Reading the two files saves two processes when, as is usual, nothing has moved.
	if loose := filepath.Join(u.repo.common, ref); string(contents(loose)) != u.branch.tip+"\n" {
		_ = os.Remove(loose + ".lock") // update-ref reports one that stays
		if err := u.repo.updateRefs(ctx, "update "+ref+" "+u.branch.tip); err != nil {
			return err
		}
	}
	if err := u.repo.head.attach(ctx, u.branch.name); err != nil {
		return err
	}
	defer u.gitUse.wroteIndex()
	return checkout.CopyIndex(index, filepath.Join(dir, "index"))
}

// hideDependencies makes the user's git ignore the dependency directories that it would show as untracked.
func (u *userCheckout) hideDependencies(ctx context.Context) error {
	out, err := u.runGit(ctx, git.Call{Args: []string{"ls-files", "-z", "--others", "--exclude-standard"}})
	if err != nil {
		return err
	}
	dirs := map[string]bool{}
	for _, name := range out.Fields() {
		for dir := path.Dir(name); dir != "." && !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	var needed []string
	for _, pattern := range strings.Fields(checkout.DependencyDirs) {
		for dir := range dirs {
			name := path.Base(dir)
			if strings.HasPrefix(pattern, "/") {
				name = dir
			}
			if matched, _ := path.Match(strings.Trim(pattern, "/"), name); matched {
				needed = append(needed, pattern)
				break
			}
		}
	}
	if len(needed) == 0 {
		return nil
	}
	file := filepath.Join(u.repo.common, "info", "exclude")
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	u.notify("Added " + firstFew(needed) + " to .git/info/exclude, since .gitignore does not cover what was installed there.")
	return os.WriteFile(file, append(contents(file), "\n"+strings.Join(needed, "\n")+"\n"...), 0o644)
}
