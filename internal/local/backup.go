package local

import (
	"context"

	"ralph/internal/git"
	"ralph/internal/record"
)

// runBranch is the branch that a run works on, as it was last stored.
type runBranch struct {
	workTree
	name, tip string
	rec       *record.Record
	notify    func(string)
}

// backUp keeps edits as a commit on top of the tip, under a ref that it returns. The commits stay reachable too.
func (b *runBranch) backUp(ctx context.Context, edits []git.Edit, commits ...string) (ref string, err error) {
	tree, err := b.git.TreeOf(b.tip)
	if err == nil {
		tree, err = b.git.Edit(tree, edits)
	}
	if err != nil {
		return "", err
	}
	id, err := b.git.Commit(ctx, git.Commit{
		Tree: tree, Parents: append([]string{b.tip}, commits...), Author: ralph, Message: "Set aside by Ralph on " + b.name + "\n",
	})
	if err != nil {
		return "", err
	}
	ref = backupRef(id)
	return ref, b.repo.updateRefs(ctx, "update "+ref+" "+id)
}

// backUpReverted keeps changes that are about to be undone, and tells the user which files lose them.
func (b *runBranch) backUpReverted(ctx context.Context, changes []git.Edit, lost []string) error {
	ref, err := b.backUp(ctx, changes)
	if err == nil {
		b.notify("Put back " + firstFew(lost) + ": during a run, stories can be added, but only Ralph changes the rest. " +
			"`git show " + ref + "` has the change.")
	}
	return err
}

func backupRef(commit string) string { return "refs/ralph-local/aside/" + commit[:12] }
