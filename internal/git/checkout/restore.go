package checkout

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/internal/git"
)

// Reset makes the files those of commit. Ignored files stay.
func (c *Checkout) Reset(ctx context.Context, commit string) error {
	return c.reset(ctx, commit, false)
}

// Advance is Reset for a checkout in which nothing has run since the last snapshot or restore. When that became
// commit, it need not look at the files.
func (c *Checkout) Advance(ctx context.Context, commit string) error {
	if c.indexed == "" || c.opts.Owner != nil {
		return c.Reset(ctx, commit)
	}
	changes, err := c.opts.Repo.Changes(ctx, c.indexed, commit)
	if err != nil {
		return err
	}
	return c.reset(ctx, commit, !slices.ContainsFunc(changes, func(change git.Change) bool { return !c.isAside(change.Path) || !c.isAside(change.OldPath) }))
}

// ResetWith is Reset to commit and then Restore of tree, but touches only the files that differ from tree's.
func (c *Checkout) ResetWith(ctx context.Context, commit, tree string) error {
	if len(c.opts.Aside) > 0 || c.commit == "" {
		if err := c.Reset(ctx, commit); err != nil {
			return err
		}
		return c.Restore(ctx, tree)
	}
	if err := c.restore(ctx, tree); err != nil {
		return fmt.Errorf("restoring the checkout: %w", err)
	}
	// The commit's index starts as a copy, so that it keeps what git knows of the files that are the same.
	if err := errors.Join(Remove(c.baseIndex()+".lock"), CopyIndex(c.index(), c.baseIndex())); err != nil {
		return err
	}
	call := c.call(git.Call{Args: []string{"read-tree", "--reset", commit}})
	call.Env = append(call.Env, "GIT_INDEX_FILE="+c.baseIndex())
	if _, err := c.opts.Repo.Run(ctx, call); err != nil {
		return fmt.Errorf("checking out %s: %w", commit, err)
	}
	c.commit = commit
	return c.attach(ctx)
}

func (c *Checkout) isAside(name string) bool {
	return slices.ContainsFunc(c.opts.Aside, func(aside string) bool { return name == aside || strings.HasPrefix(name, aside+"/") })
}

// reset takes the files as they are if they are inPlace.
func (c *Checkout) reset(ctx context.Context, commit string, inPlace bool) error {
	tree, err := c.opts.Repo.TreeOf(commit)
	if err != nil {
		return err
	}
	if len(c.opts.Aside) > 0 && commit != c.commit {
		c.indexed = ""
		if _, err := c.git(ctx, append([]string{"reset", "-q", tree, "--"}, c.pathspecs("literal")...)...); err != nil {
			return err
		}
	}
	switch {
	case inPlace:
		c.indexed = tree
	case c.commit == "":
		err = c.readTree(ctx, tree)
	default:
		err = c.restore(ctx, tree)
	}
	if err != nil {
		return fmt.Errorf("checking out %s: %w", commit, err)
	}
	c.commit, c.known = commit, tree
	if err := CopyIndex(c.index(), c.baseIndex()); err != nil {
		return err
	}
	return c.attach(ctx)
}

// Restore makes the files those of tree, as uncommitted changes to the last commit that was checked out.
// It also undoes whatever was done to the checkout's own .git.
func (c *Checkout) Restore(ctx context.Context, tree string) error {
	if err := c.restore(ctx, tree); err != nil {
		return fmt.Errorf("restoring the checkout: %w", err)
	}
	return c.attach(ctx)
}

// Switch is Restore for a checkout in which nothing has run since the last snapshot or restore.
func (c *Checkout) Switch(ctx context.Context, tree string) error {
	if c.indexed == "" || c.opts.Owner != nil {
		return c.Restore(ctx, tree)
	}
	changes, err := c.opts.Repo.Changes(ctx, c.indexed, tree)
	if err != nil || slices.ContainsFunc(changes, touchesIgnoreFile) {
		return c.Restore(ctx, tree)
	}
	if c.known = tree; len(changes) == 0 {
		return nil
	}
	return c.move(ctx, c.indexed, tree, changes)
}

func (c *Checkout) restore(ctx context.Context, tree string) error {
	known := c.known
	c.known = tree
	// Restoring an ignore file can reveal files that it hid, so look again.
	for range 5 {
		now, err := c.snapshot(ctx)
		if err != nil && ctx.Err() == nil && c.opts.Owner == nil && len(c.opts.Aside) == 0 {
			return c.wipe(ctx, tree)
		}
		if err != nil || now == tree {
			return err
		}
		changes, err := c.opts.Repo.Changes(ctx, now, tree)
		if err == nil {
			err = c.move(ctx, known, tree, changes)
		}
		known = tree
		if err != nil || !slices.ContainsFunc(changes, touchesIgnoreFile) {
			return err
		}
	}
	// An ignore file that never reads back as it was written, through a line-ending rule say, is as close as git gets.
	return nil
}

// move takes the index and the files, which agree, to a tree that differs from them by changes.
// Overwrite describes known.
func (c *Checkout) move(ctx context.Context, known, tree string, changes []git.Change) error {
	if c.opts.Owner != nil {
		if err := c.opts.Owner.Overwriting(ctx, Overwrite{Known: known, Found: c.indexed, To: tree, Looked: c.looked}); err != nil {
			return err
		}
	}
	if err := errors.Join(c.fetchLFS(ctx, tree), c.submodules.drop(changes)); err != nil {
		return err
	}
	from, args := c.indexed, []string{"restore", "-q", "--staged", "--worktree", "--source=" + tree, "--"}
	if !fewAndPlain(changes) {
		return c.readTree(ctx, from, tree)
	}
	for _, change := range changes {
		args = append(args, ":(literal)"+change.Path)
	}
	c.indexed = ""
	if _, err := c.git(ctx, args...); err != nil {
		return c.readTree(ctx, from, tree)
	}
	c.indexed = tree
	return nil
}

// fewAndPlain reports whether changes can be made path by path, which in a large repository takes a third of the time.
// No file may then stand in another's way, or decide how another is written.
func fewAndPlain(changes []git.Change) bool {
	const few = 20
	kinds := map[git.ChangeKind]bool{}
	for _, change := range changes {
		kinds[change.Kind] = true
		if strings.HasPrefix(strings.ToLower(path.Base(change.Path)), ".git") || change.OldMode == git.ModeSubmodule || change.NewMode == git.ModeSubmodule {
			return false
		}
	}
	return len(changes) > 0 && len(changes) <= few && !kinds[git.Renamed] && (!kinds[git.Added] || !kinds[git.Deleted])
}

// readTree makes the index and the files those of the last of the trees.
func (c *Checkout) readTree(ctx context.Context, trees ...string) error {
	if err := c.fetchLFS(ctx, trees[len(trees)-1]); err != nil {
		return err
	}
	c.indexed = ""
	_, err := c.git(ctx, append([]string{"read-tree", "--reset", "-u"}, trees...)...)
	if err == nil {
		c.indexed = trees[len(trees)-1]
	}
	return err
}

func (c *Checkout) fetchLFS(ctx context.Context, tree string) error {
	if c.opts.LFS == nil {
		return nil
	}
	return c.opts.LFS.Fetch(ctx, tree)
}

func touchesIgnoreFile(c git.Change) bool {
	return strings.EqualFold(path.Base(c.Path), ".gitignore") || strings.EqualFold(path.Base(c.OldPath), ".gitignore")
}

// wipe is the slow way to restore files that git cannot even read.
func (c *Checkout) wipe(ctx context.Context, tree string) error {
	unlock(c.Site.Dir)
	if err := c.readTree(ctx, tree); err != nil {
		return err
	}
	_, err := c.git(ctx, "clean", "-ffdq")
	return err
}
