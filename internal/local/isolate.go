package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/internal/git"
	"ralph/internal/git/checkout"
	"ralph/internal/prd"
	"ralph/internal/record"
	"ralph/internal/text/escape"
)

// With --isolate, a run moves its branch and nothing else. It reads the user's story files once, as it starts.

// importedRef holds the story files as the user's checkout had them when a run with --isolate last read them.
func importedRef(branch string) string { return "refs/ralph-local/imported/" + url.PathEscape(branch) }

// claimDir is a linked work tree with no files. While it has the run's branch, git lets nobody else check that out,
// move it or delete it.
func (r *Repo) claimDir() string { return r.State("in-use-by-ralph-run") }

// claimBranch makes the target's branch if it is new, and holds it until releaseBranch.
func (r *Repo) claimBranch(ctx context.Context, t Target) error {
	if t.Branch == t.From {
		return fmt.Errorf("--isolate commits to %s, which you have checked out; switch to another branch first, or `git switch --detach`", t.Branch)
	}
	stale, err := r.staleRefs(t)
	if err != nil {
		return err
	}
	args := []string{"worktree", "add", "-q", "--no-checkout", r.claimDir(), t.Branch}
	if t.New {
		args = []string{"worktree", "add", "-q", "--no-checkout", "--no-track", "-B", t.Branch, r.claimDir(), "HEAD"}
	}
	if _, err := r.git(ctx, args...); err != nil {
		return fmt.Errorf("taking the branch %s: %w", t.Branch, err)
	}
	return r.deleteRefs(ctx, stale)
}

func (r *Repo) releaseBranch(ctx context.Context) {
	if !modified(r.claimDir()).IsZero() {
		// If the claim stays, git names it to whoever wants the branch.
		_, _ = r.git(ctx, "worktree", "remove", "--force", "--force", r.claimDir())
		_ = checkout.Remove(r.claimDir())
	}
}

// startApart is start for a run that leaves the user's checkout alone.
func (r *Run) startApart(ctx context.Context) error {
	head, err := r.repo.user.Resolve("HEAD")
	if err != nil || head == "" {
		return cmp.Or(err, errNoCommit)
	}
	if err := r.repo.claimBranch(ctx, r.opts.Target); err != nil {
		return err
	}
	if r.branch.tip, err = r.repo.user.Resolve(branchRef(r.branch.name)); err != nil {
		return err
	}
	if r.isolated, err = r.openIsolated(ctx, r.opts.Sites, r.branch.name, r.branch.tip); err != nil {
		return err
	}
	mine, err := r.files.importFiles(ctx, head)
	if err != nil {
		return err
	}
	if err := r.openRecord(ctx); err != nil {
		return err
	}
	if err := r.storeRefs(ctx, r.branch.rec, r.branch.tip, r.files.tree); err != nil {
		return err
	}
	if err := r.repo.updateRefs(ctx, "update "+importedRef(r.branch.name)+" "+mine, "delete "+killedRef(r.branch.name)); err != nil {
		return err
	}
	return r.makeTemp()
}

// checkUnmoved refuses to go on with a branch that someone has moved in spite of the claim.
func (r *Run) checkUnmoved() error {
	if !r.journal.Isolate {
		return nil
	}
	tip, err := r.repo.user.Resolve(branchRef(r.branch.name))
	if err == nil && tip != r.branch.tip {
		err = fmt.Errorf("someone has moved %s during the run; `ralph run --isolate` goes on from where it is now", r.branch.name)
	}
	return err
}

func (r *Run) endApart(ctx context.Context) error {
	r.repo.releaseBranch(ctx)
	if err := r.files.exportIgnored(ctx); err != nil {
		return err
	}
	return r.repo.journal.end(*r.journal)
}

// importFiles trusts the branch's story files, with those that the user has changed in their checkout of head since
// they were last imported. It returns the tree of the user's.
func (f *storyFiles) importFiles(ctx context.Context, head string) (mine string, err error) {
	f.findIgnored(ctx)
	found, err := f.list()
	if err != nil {
		return "", err
	}
	if mine, err = f.scan(found); err != nil {
		return "", err
	}
	if f.tree, err = f.onBranch(ctx, head, mine); err != nil {
		return "", err
	}
	last, err := f.repo.user.Resolve(importedRef(f.branch.name))
	if err != nil {
		return "", err
	}
	changed, err := f.filesOf(ctx, mine)
	if err != nil {
		return "", err
	}
	changed = slices.DeleteFunc(changed, func(e git.Edit) bool { return !f.source.Owns(e.Path) || f.holds(e, cmp.Or(last, head)) })
	if err := f.takeStories(changed); err != nil {
		return "", err
	}
	trusted, err := f.filesOf(ctx, f.tree)
	for _, e := range trusted {
		if !f.holds(e, f.branch.tip) {
			f.pending[e.Path] = true
		}
	}
	return mine, err
}

// onBranch returns the story files as the branch's last run left them, with what has been committed there since.
// Where there has been no run, the user's own stand in.
func (f *storyFiles) onBranch(ctx context.Context, head, mine string) (string, error) {
	rec, err := f.repo.Record(f.branch.name)
	if err != nil {
		return "", err
	}
	tree, from := mine, head
	if left, _ := f.repo.user.Resolve(storyFilesRef(f.branch.name)); rec != nil && left != "" {
		// The commit may be gone.
		if _, err := f.git.TreeOf(rec.State.Branch.Head); err == nil {
			tree, from = left, rec.State.Branch.Head
		}
	}
	edits, err := f.editsBetween(ctx, from, f.branch.tip)
	if err != nil {
		return "", err
	}
	kept, err := f.filesOf(ctx, tree)
	if err != nil {
		return "", err
	}
	tree, err = f.git.Edit("", slices.DeleteFunc(append(kept, edits...), func(e git.Edit) bool { return !f.contains(e.Path) }))
	if err != nil {
		return "", err
	}
	// A branch that has been reset may have lost the stories.
	if _, err := f.git.Tree(tree).Stat(f.journal.Source); err != nil && !f.isBeads() {
		return mine, nil //nolint:nilerr // the user's take their place
	}
	return tree, nil
}

// takeStories applies the user's versions of story files, and writes the statuses that they lack over them.
func (f *storyFiles) takeStories(edits []git.Edit) error {
	if len(edits) == 0 {
		return nil
	}
	before, _, _ := f.source.Read(f.git.Tree(f.tree)) // stories that cannot be read have no statuses to keep
	if err := f.trust(edits); err != nil {
		return err
	}
	now, _, err := f.source.Read(f.git.Tree(f.tree))
	if err != nil {
		return err
	}
	rec, err := f.repo.Record(f.branch.name)
	if err != nil {
		return err
	}
	want := withStatuses(now, before, cmp.Or(rec, &record.Record{}))
	if len(changedStories(now, want)) == 0 {
		return nil
	}
	if edits, err = f.source.Write(f.git.Tree(f.tree), want); err != nil {
		return err
	}
	return f.trust(edits)
}

// withStatuses returns the user's stories, in which the open ones have the statuses that they have on the run's branch,
// followed by those that Ralph added there.
func withStatuses(mine, branch prd.PRD, rec *record.Record) prd.PRD {
	mine.Stories = slices.Clone(mine.Stories)
	listed := byID(mine)
	var added []prd.Story
	for _, s := range branch.Stories {
		switch own := listed[s.ID]; {
		case own == nil && rec.Story(s.ID).Origin != "":
			added = append(added, s)
		case own != nil && own.Status == prd.Todo && !record.Replaced(s, *own):
			own.TakeStatus(s)
		}
	}
	mine.Stories = append(mine.Stories, added...)
	return mine
}

// exportIgnored updates the story files that git ignores, which no merge would, unless the user has changed them.
func (f *storyFiles) exportIgnored(ctx context.Context) error {
	ref := importedRef(f.branch.name)
	last, err := f.repo.user.Resolve(ref)
	if err != nil || last == "" {
		return err
	}
	f.findIgnored(ctx)
	edits, err := f.editsBetween(ctx, last, f.tree)
	edits = slices.DeleteFunc(edits, func(e git.Edit) bool {
		before, _ := f.git.ReadBlob(last+":"+e.Path, maxStoryFileSize) // a missing file reads as empty on both sides
		_, uncommitted := f.git.Tree(f.branch.tip).Stat(e.Path)
		now, readErr := os.ReadFile(filepath.Join(f.repo.Root, e.Path))
		return !f.isIgnored(e.Path) || uncommitted == nil || string(now) != string(before) || readErr != nil && !errors.Is(readErr, os.ErrNotExist)
	})
	if err != nil || len(edits) == 0 {
		return err
	}
	if last, err = f.git.Edit(last, edits); err != nil {
		return err
	}
	if err := f.write(edits); err != nil {
		return err
	}
	return f.repo.updateRefs(ctx, "update "+ref+" "+last)
}

// isolatedRecord returns the record of the last run, if that had --isolate and the stories still lead to its branch
// from the user's checkout. Otherwise it returns nil.
func (w *Workdir) isolatedRecord(ctx context.Context, p prd.PRD, sourcePath string) (*record.Record, error) {
	last, _ := w.Repo.journal.read() // a run reports one that cannot be read
	if !last.Isolate {
		return nil, nil
	}
	target, err := w.Repo.Target(ctx, w.Config.Git, p, sourcePath)
	if err != nil || target.Branch != last.Branch || target.Branch == target.From {
		return nil, nil //nolint:nilerr // a run reports a bad branch
	}
	if stale, err := w.Repo.staleRefs(target); err != nil || len(stale) > 0 {
		return nil, err
	}
	return w.Repo.Record(last.Branch)
}

// RunCommand returns the command that goes on with the run on a branch.
func (w *Workdir) RunCommand(ctx context.Context, branch string) string {
	if w.Repo == nil {
		return "ralph run"
	}
	last, _ := w.Repo.journal.read() // without either, the plain command will do
	if last.Branch != branch {
		return "ralph run"
	}
	if current, _ := w.Repo.Branch(ctx); last.Isolate && current != branch {
		return commandFor(last.View) + " --isolate"
	}
	return commandFor(last.View)
}

// commandFor returns `ralph run` with the flags of a view.
func commandFor(view prd.View) string {
	switch {
	case view.Group:
		return "ralph run --group"
	case view.Tag == "":
		return "ralph run"
	case prd.Slug(view.Tag) == view.Tag:
		return "ralph run --tag " + view.Tag
	}
	return "ralph run --tag '" + strings.ReplaceAll(escape.OneLine(view.Tag), "'", `'\''`) + "'"
}
