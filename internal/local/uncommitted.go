package local

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"

	"ralph/internal/check/guard"
	"ralph/internal/config"
	"ralph/internal/git"
	"ralph/internal/git/checkout"
)

// The leads of the notices for uncommitted changes.
const (
	undoneWork     = "What Ralph undid"
	unfinishedWork = "Unfinished work"
	unmergedWork   = "The saved work as it was before the branch moved"
)

// pathsPerCall keeps a command line within every system's limit.
const pathsPerCall = 100

// uncommitted sees every write to the user's files, and backs up what that would lose. A person's edit looks the same
// as a session's or a gate's, so all are kept.
//
// Trials take the work off the disk and put it back many times. So the work is only pinned under a ref meanwhile, and
// settle sets aside what did not come back. Any other change is set aside as it is overwritten.
type uncommitted struct {
	*backups
	files  *storyFiles
	guards config.Guards
	// work is the change in the last snapshot, and shown is the tree that was taken or written last.
	work   []git.Edit
	shown  string
	pinned bool
	// behind is set when the work is on an earlier commit than the tip, as saved work is before it is merged.
	behind bool
	// unseen holds the object that was last set aside at each path, outside the work.
	unseen map[string]string
}

// pinRef holds the files of the work while they may be off the disk, in case the run is killed.
func pinRef(branch string) string { return "refs/ralph-local/pinned/" + url.PathEscape(branch) }

// edits is editsBetween less the story files, which the reconciler looks after.
func (u *uncommitted) edits(ctx context.Context, from, to string) ([]git.Edit, error) {
	edits, err := u.editsBetween(ctx, from, to)
	return slices.DeleteFunc(edits, func(e git.Edit) bool { return u.files.owns(e.Path) }), err
}

// taken makes a snapshot of a checkout of commit the work.
func (u *uncommitted) taken(ctx context.Context, commit, tree string) (err error) {
	lead := undoneWork
	if u.behind {
		lead = unmergedWork
	}
	if err := u.settle(ctx, lead, tree); err != nil {
		return err
	}
	u.shown, u.behind = tree, commit != u.branch.tip
	u.work, err = u.edits(ctx, commit, tree)
	return err
}

// settle sets aside the work that is not on disk, on the branch or in one of the trees. Call it while no trial runs.
func (u *uncommitted) settle(ctx context.Context, lead string, trees ...string) error {
	var left, lost []git.Edit
	for _, e := range u.work {
		// A gate's rewriting of the file has been taken into the work.
		rewritten := u.holds(git.Edit{Path: e.Path, Object: u.unseen[e.Path]}, u.shown)
		if u.holds(e, append(trees, u.shown, u.branch.tip)...) || rewritten && u.unseen[e.Path] != e.Object {
			left = append(left, e)
		} else {
			lost = append(lost, e)
		}
	}
	if err := u.keepEdits(ctx, lost, setAsideAs(lead)); err != nil {
		return err
	}
	if u.work = left; !u.pinned {
		return nil
	}
	u.pinned = false
	return u.repo.updateRefs(ctx, "delete "+pinRef(u.branch.name))
}

// recover takes up the work that a killed run had pinned.
func (u *uncommitted) recover(ctx context.Context) error {
	tree, err := u.repo.user.Resolve(pinRef(u.branch.name))
	if u.pinned = tree != ""; u.pinned {
		u.work, err = u.filesOf(ctx, tree)
	}
	return err
}

// overwriting backs up what a write would lose. With say nil, what nobody has seen is put down to the checks.
func (u *uncommitted) overwriting(ctx context.Context, o checkout.Overwrite, say notice) error {
	lost, err := u.edits(ctx, o.To, o.Found)
	if err != nil {
		return err
	}
	if err := u.pin(ctx, pathSet(lost)); err != nil {
		return err
	}
	unseen := slices.DeleteFunc(slices.Clone(lost), func(e git.Edit) bool { return u.holds(e, o.Known, u.branch.tip) })
	if say == nil {
		if unseen, say, err = u.duringChecks(o.Known, unseen); err != nil {
			return err
		}
	}
	if err := u.keepEdits(ctx, unseen, say); err != nil {
		return err
	}
	if err := u.moveOverwritten(ctx, o); err != nil {
		return err
	}
	u.shown = o.To
	late := slices.DeleteFunc(paths(lost), func(name string) bool {
		info, err := os.Lstat(filepath.Join(u.repo.Root, name))
		return err != nil || info.IsDir() || !byPerson(info.ModTime(), o.Looked)
	})
	return u.moveAway(u.repo.Root, late, func(files, dir string) string {
		return fmt.Sprintf("What was saved just as Ralph replaced it (%s) is in %s.", files, dir)
	})
}

// pin keeps the work reachable if any of it is about to be overwritten.
func (u *uncommitted) pin(ctx context.Context, overwritten map[string]bool) error {
	if u.pinned || !slices.ContainsFunc(u.work, func(e git.Edit) bool { return overwritten[e.Path] }) {
		return nil
	}
	tree, err := u.git.Edit("", u.work)
	if err == nil {
		err = u.repo.updateRefs(ctx, "update "+pinRef(u.branch.name)+" "+tree)
	}
	u.pinned = err == nil
	return err
}

// duringChecks returns those of the changes that have no copy yet, and their notice. A new file that keeps coming back
// is most likely a gate's, so its later versions are named together, by nameRepeats.
func (u *uncommitted) duringChecks(known string, changes []git.Edit) ([]git.Edit, notice, error) {
	before, named := u.git.Tree(known), true
	changes = slices.DeleteFunc(changes, func(e git.Edit) bool {
		last, seen := u.unseen[e.Path]
		_, missing := before.Stat(e.Path)
		again := seen && (missing != nil || guard.Classify(u.guards, e.Path) == guard.Lock)
		if again && last == e.Object {
			return true
		}
		u.unseen[e.Path], named = e.Object, named && again
		return false
	})
	if !named {
		return changes, func(files, ref string) string {
			return setAsideAs("What changed during the checks")(files, ref) + " If a gate writes it, add it to .gitignore."
		}, nil
	}
	j, later := u.files.journal, func(string, string) string { return "" }
	repeated := slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Repeated, paths(changes)))))
	if len(repeated) == len(j.Repeated) {
		return changes, later, nil
	}
	j.Repeated = repeated
	return changes, later, u.repo.journal.write(*j)
}

// nameRepeats tells of the versions that were set aside without a notice.
func (u *uncommitted) nameRepeats() {
	if names := u.files.journal.Repeated; len(names) > 0 {
		u.notify(fmt.Sprintf("Later versions of %s are set aside too; `git log --source --glob=%s -- FILE` lists them.", firstFew(names), path.Clean(backupRefs)))
	}
}

// moveOverwritten backs up the files that are in a write's way and that no snapshot holds: ignored files, and those
// marked assume-unchanged or skip-worktree.
func (u *uncommitted) moveOverwritten(ctx context.Context, o checkout.Overwrite) error {
	names, err := u.inTheWay(ctx, o)
	if err != nil {
		return err
	}
	var unsaved []string
	held := u.git.Tree(o.Found)
	for chunk := range slices.Chunk(names, pathsPerCall) {
		out, err := u.runGit(ctx, git.Call{
			Args: append([]string{"ls-files", "-z", "-v", "--cached", "--others", "--"}, chunk...), Env: []string{"GIT_LITERAL_PATHSPECS=1"},
		})
		if err != nil {
			return err
		}
		for _, entry := range out.Fields() {
			const plainlyTracked, untracked = 'H', '?'
			name := path.Clean(entry[2:])
			if _, err := held.Stat(name); err != nil || entry[0] != plainlyTracked && entry[0] != untracked {
				unsaved = append(unsaved, name)
			}
		}
	}
	return u.moveAway(u.repo.Root, unsaved, func(files, dir string) string {
		return fmt.Sprintf("A story's commit replaces your own %s. Yours is now in %s.", files, dir)
	})
}

// inTheWay returns the paths that exist on disk and that a write would replace or remove.
func (u *uncommitted) inTheWay(ctx context.Context, o checkout.Overwrite) (names []string, err error) {
	edits, err := u.edits(ctx, o.Found, o.To)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(u.repo.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, edit := range edits {
		name := cmp.Or(checkout.Obstacle(root, edit.Path), edit.Path)
		if _, err := root.Lstat(name); err == nil && edit.Mode != git.ModeSubmodule {
			names = append(names, name)
		}
	}
	return names, nil
}
