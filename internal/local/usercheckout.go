package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// userCheckout moves the user's own files, index and HEAD along with the run, and backs up whatever that would lose.
type userCheckout struct {
	workTree
	branch *runBranch
	files  *storyFiles
	// journal says which paths snapshots leave alone.
	journal *journal
	guards  config.Guards
	notify  func(string)
	// rescued holds the object that rescue last backed up at each path.
	rescued map[string]string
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
	head, err := u.repo.user.Resolve("HEAD")
	if err != nil {
		return err
	}
	if err := u.indexAt(ctx, from); err != nil {
		return err
	}
	var index string
	co, err := u.open(from, checkout.Options{
		State:  u.repo.State("tidy"),
		Attach: func(_ context.Context, _, latest string) error { index = latest; return nil },
	})
	if err != nil {
		return err
	}
	tree, err := co.Snapshot(ctx)
	if err != nil {
		return err
	}
	if err := u.backUpLeftovers(ctx, from, tree, head); err != nil {
		return err
	}
	if err := u.moveOverwritten(ctx, tree); err != nil {
		return err
	}
	if err := co.Reset(ctx, u.branch.tip); err != nil {
		return err
	}
	return errors.Join(checkout.CopyIndex(index, u.repo.State("index")), u.attach(ctx, index))
}

// attach makes the user's .git show the run's branch at its tip, with that index, whatever a session did there.
func (u *userCheckout) attach(ctx context.Context, index string) error {
	if err := u.repo.settings.restore(ctx, u.notify); err != nil {
		return err
	}
	dir, ref := u.repo.gitDir, branchRef(u.branch.name)
	for _, name := range append([]string{"index.lock", "HEAD.lock"}, operations...) {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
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
	return checkout.CopyIndex(index, filepath.Join(dir, "index"))
}

// backUpLeftovers sets aside a snapshot that differs from a commit, and any commits that were made on the way to head.
func (u *userCheckout) backUpLeftovers(ctx context.Context, from, tree, head string) error {
	changes, err := u.editsBetween(ctx, from, tree)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(e git.Edit) bool { return u.files.contains(e.Path) })
	var commits []string
	if head != "" && head != from && head != u.branch.tip && head != u.repo.head.provisional() {
		commits = []string{head}
	}
	if len(changes)+len(commits) == 0 {
		return nil
	}
	ref, err := u.branch.backUp(ctx, changes, commits...)
	if err == nil {
		u.notify(fmt.Sprintf("Unfinished work (%s) is set aside in %s; `git cherry-pick -n -m1 %[2]s` brings it back.",
			cmp.Or(firstFew(paths(changes)), "commits only"), ref))
	}
	return err
}

// rescue sets aside what changed in the user's checkout while no session was implementing. A person's edit looks the
// same as a file that a gate wrote, so all is kept; a new file that keeps coming back is mentioned only once.
func (u *userCheckout) rescue(ctx context.Context, known, found string) error {
	changes, err := u.editsBetween(ctx, known, found)
	if err != nil {
		return err
	}
	before, reported := u.git.Tree(known), true
	changes = slices.DeleteFunc(changes, func(e git.Edit) bool {
		last, seen := u.rescued[e.Path]
		_, missing := before.Stat(e.Path)
		again := seen && (missing != nil || guard.Classify(u.guards, e.Path) == guard.Lock)
		if u.files.owns(e.Path) || again && last == e.Object {
			return true
		}
		u.rescued[e.Path], reported = e.Object, reported && again
		return false
	})
	if len(changes) == 0 {
		return nil
	}
	ref, err := u.branch.backUp(ctx, changes)
	if err == nil && !reported {
		u.notify(fmt.Sprintf("What changed during the checks (%s) is set aside in %s; `git cherry-pick -n -m1 %[2]s` brings it back. "+
			"If a gate writes it, add it to .gitignore.", firstFew(paths(changes)), ref))
	}
	return err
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
