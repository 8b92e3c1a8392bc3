package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/git"
)

// keepLeftovers sets aside a snapshot that differs from a commit, and any commits that were made on the way to head.
func (r *Run) keepLeftovers(ctx context.Context, from, tree, head string) error {
	changes, err := r.between(ctx, from, tree)
	if err != nil {
		return err
	}
	changes = slices.DeleteFunc(changes, func(e git.Edit) bool { return r.isPaper(e.Path) })
	var commits []string
	if head != "" && head != from && head != r.tip && head != r.repo.provisional() {
		commits = []string{head}
	}
	if len(changes)+len(commits) == 0 {
		return nil
	}
	ref, err := r.setAside(ctx, changes, commits...)
	if err == nil {
		r.notify(fmt.Sprintf("Unfinished work (%s) is set aside in %s; `git cherry-pick -n -m1 %[2]s` brings it back.",
			cmp.Or(some(paths(changes)), "commits only"), ref))
	}
	return err
}

// rescue sets aside what changed in the user's checkout while no session was implementing. Nothing tells a person's
// edit from a gate's by-product, so all is kept, but a new file that keeps coming back is mentioned only once.
func (r *Run) rescue(ctx context.Context, known, found string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	changes, err := r.between(ctx, known, found)
	if err != nil {
		return err
	}
	before, familiar := r.Git.Tree(known), true
	changes = slices.DeleteFunc(changes, func(e git.Edit) bool {
		last, seen := r.rescued[e.Path]
		_, missing := before.Stat(e.Path)
		again := seen && (missing != nil || guard.Classify(r.opts.Config.Guards, e.Path) == guard.Lock)
		if r.Owns(e.Path) || again && last == e.Object {
			return true
		}
		r.rescued[e.Path], familiar = e.Object, familiar && again
		return false
	})
	if len(changes) == 0 {
		return nil
	}
	ref, err := r.setAside(ctx, changes)
	if err == nil && !familiar {
		r.notify(fmt.Sprintf("What changed during the checks (%s) is set aside in %s; `git cherry-pick -n -m1 %[2]s` brings it back. "+
			"If a gate writes it, add it to .gitignore.", some(paths(changes)), ref))
	}
	return err
}

// setAside keeps edits as a commit on top of the tip, under a ref that it returns. The commits stay reachable too.
func (r *Run) setAside(ctx context.Context, edits []git.Edit, commits ...string) (ref string, err error) {
	tree, err := r.Git.TreeOf(r.tip)
	if err == nil {
		tree, err = r.Git.Edit(tree, edits)
	}
	if err != nil {
		return "", err
	}
	id, err := r.Git.Commit(ctx, git.Commit{
		Tree: tree, Parents: append([]string{r.tip}, commits...), Author: ralph, Message: "Set aside by Ralph on " + r.journal.Branch + "\n",
	})
	if err != nil {
		return "", err
	}
	ref = asideRef(id)
	return ref, r.repo.updateRefs(ctx, "update "+ref+" "+id)
}

func asideRef(commit string) string { return "refs/ralph-local/aside/" + commit[:12] }
