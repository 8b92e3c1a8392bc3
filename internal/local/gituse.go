package local

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/git"
)

// gitUse deals with what a person or a session does with git in the user's checkout during a run. It takes other
// branches' files out of the work, and backs up the commits and staged files that putting .git back would lose.
type gitUse struct {
	*backups
	files   *storyFiles
	stashes *stashes
	// branches are the refs as the run began.
	branches git.Refs
	// found is the tree of the files as last seen, and switchedTo the commit whose files have been taken out of it.
	found, switchedTo string
	// index is the user's index as Ralph last wrote it, when the branch was at indexed.
	index   fs.FileInfo
	indexed string
}

// correct returns the files of a checkout of commit as they would be had nobody left that commit or popped a stash.
func (g *gitUse) correct(ctx context.Context, commit, found string) (string, error) {
	g.found = found
	tree, err := g.undoSwitch(ctx, commit, found)
	if err != nil {
		return "", err
	}
	popped, err := g.stashes.restore(ctx)
	for _, stash := range popped {
		if err == nil {
			tree, err = g.undoPop(ctx, commit, tree, stash)
		}
	}
	return tree, err
}

// undoSwitch carries the uncommitted changes over from another commit that has been checked out. Where they conflict,
// they are set aside.
func (g *gitUse) undoSwitch(ctx context.Context, commit, found string) (string, error) {
	shown := cmp.Or(g.repo.head.provisional(), commit)
	head, err := g.repo.user.Resolve("HEAD")
	if err != nil || slices.Contains([]string{"", shown, g.switchedTo}, head) || shown == commit && head == g.branch.tip {
		return found, err
	}
	// New commits on top of what was shown hold a session's work.
	if built, err := g.git.IsAncestor(ctx, shown, head); err != nil || built && !slices.Contains(slices.Collect(maps.Values(g.branches)), head) {
		return found, err
	}
	edits, conflicts, err := g.carry(ctx, head, found, shown)
	if err != nil {
		return "", err
	}
	differing, err := g.editsBetween(ctx, found, shown)
	if err != nil {
		return "", err
	}
	lost, err := g.editsBetween(ctx, head, found)
	if err != nil {
		return "", err
	}
	merges := func(e git.Edit) bool { return !conflicts[e.Path] }
	g.switchedTo = head
	g.notify(fmt.Sprintf("Someone checked out %.7s during the run, so the files of %s are put back. "+
		"To use git while Ralph works, start it with --isolate.", head, g.branch.name))
	if err := g.keepEdits(ctx, slices.DeleteFunc(lost, merges), setAsideAs("What was edited on that commit")); err != nil {
		return "", err
	}
	return g.git.Edit(found, append(edits, slices.DeleteFunc(differing, merges)...))
}

// undoPop takes a stash's changes out of the files, but for those that commit has too or that have been built on.
func (g *gitUse) undoPop(ctx context.Context, commit, found, stash string) (string, error) {
	edits, conflicts, err := g.carry(ctx, stash, found, stash+"^")
	if err != nil {
		return "", err
	}
	committed, _, err := g.carry(ctx, stash, commit, stash+"^")
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(conflicts, func(name string, _ bool) bool {
		object, _ := g.git.Tree(found).Object(name) // it may have been deleted
		return g.holds(git.Edit{Path: name, Object: object, Remove: object == ""}, commit)
	})
	if len(conflicts) > 0 {
		g.notify("Changes from that stash may still be in the story's work, since these files were edited too: " + firstFew(slices.Sorted(maps.Keys(conflicts))) + ".")
	}
	skip := pathSet(committed)
	edits = slices.DeleteFunc(edits, func(e git.Edit) bool { return skip[e.Path] })
	// A third parent holds the untracked files.
	if untracked, _ := g.git.Resolve(stash + "^3"); untracked != "" {
		files, err := g.filesOf(ctx, untracked)
		if err != nil {
			return "", err
		}
		for _, e := range files {
			if g.holds(e, found) && !g.holds(e, commit) && !g.files.owns(e.Path) {
				edits = append(edits, git.Edit{Path: e.Path, Remove: true})
			}
		}
	}
	return g.git.Edit(found, edits)
}

// carry returns the edits that move tree from one commit onto another, and the paths at which there can be none.
func (g *gitUse) carry(ctx context.Context, from, tree, onto string) (edits []git.Edit, conflicts map[string]bool, err error) {
	merged, err := g.git.Rebase(ctx, from, tree, onto)
	if err != nil {
		return nil, nil, err
	}
	conflicts = map[string]bool{}
	for _, name := range merged.Conflicts {
		if !g.files.owns(name) {
			conflicts[name] = true
		}
	}
	edits, err = g.editsBetween(ctx, tree, merged.Tree)
	return slices.DeleteFunc(edits, func(e git.Edit) bool { return conflicts[e.Path] || g.files.owns(e.Path) }), conflicts, err
}

// keep backs up what putting back the branch, HEAD and the index would lose, and ends any merge or rebase.
func (g *gitUse) keep(ctx context.Context) error {
	head, err := g.repo.user.Resolve("HEAD")
	if err != nil {
		return err
	}
	branch, err := g.repo.user.Resolve(branchRef(g.branch.name))
	if err != nil {
		return err
	}
	if err := g.keepStaged(ctx, head); err != nil {
		return err
	}
	commits := []string{head, branch}
	for _, name := range []string{"MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"} {
		if id := strings.TrimSpace(string(contents(filepath.Join(g.repo.gitDir, name)))); id != "" {
			id, _ = g.repo.user.Resolve(id + "^{commit}") // anything else is no stash
			commits = append(commits, id)
		}
	}
	for _, commit := range commits {
		if err := g.keepUnreachable(ctx, commit); err != nil {
			return err
		}
	}
	g.switchedTo = ""
	return g.moveAway(g.repo.gitDir, append([]string{"MERGE_AUTOSTASH"}, operations...), func(_, dir string) string {
		return "A merge, rebase or cherry-pick was begun during the run, and has been ended. Its state is in " + dir + "."
	})
}

// keepUnreachable backs up a commit that only HEAD or the run's branch leads to.
func (g *gitUse) keepUnreachable(ctx context.Context, commit string) error {
	if slices.Contains([]string{"", g.branch.tip, g.repo.head.provisional()}, commit) {
		return nil
	}
	if kept, err := g.git.IsAncestor(ctx, commit, g.branch.tip); kept || err != nil {
		return err
	}
	refs, err := g.repo.user.Refs(ctx, "--contains="+commit, "refs/heads", "refs/tags", "refs/remotes", backupRefs)
	if delete(refs, branchRef(g.branch.name)); err != nil || len(refs) > 0 {
		return err
	}
	return g.keepCommit(ctx, commit, commit[:7], func(id, ref string) string {
		return fmt.Sprintf("Only Ralph commits to %s during a run, so the commit %s is set aside in %s.", g.branch.name, id, ref)
	})
}

// keepStaged backs up the versions of files that only the user's index holds.
func (g *gitUse) keepStaged(ctx context.Context, head string) error {
	if info, err := os.Lstat(filepath.Join(g.repo.gitDir, "index")); err != nil || g.index != nil && unchanged(info, g.index) {
		return nil //nolint:nilerr // with no index, nothing is staged
	}
	out, err := g.repo.user.Run(ctx, gitCall("write-tree"))
	if err != nil {
		return nil //nolint:nilerr // it is damaged, or holds a conflict between commits
	}
	changes, err := g.git.Changes(ctx, g.branch.tip, out.Line())
	if err != nil {
		return err
	}
	var staged []git.Edit
	for _, c := range changes {
		e := git.Edit{Path: c.Path, Mode: c.NewMode, Object: c.NewObject}
		edited := c.NewObject != "" && c.NewObject != c.OldObject && c.NewMode != git.ModeSubmodule
		if edited && !g.files.owns(c.Path) && !g.holds(e, g.found, head, g.indexed, g.repo.head.provisional()) {
			staged = append(staged, e)
		}
	}
	return g.keepEdits(ctx, staged, setAsideAs("What was staged and then changed again"))
}

// wroteIndex notes the user's index as Ralph's own.
func (g *gitUse) wroteIndex() {
	g.index, _ = os.Lstat(filepath.Join(g.repo.gitDir, "index")) // without it, keepStaged asks git
	g.indexed = g.branch.tip
}
