package checkout

import (
	"context"
	"fmt"
	"path/filepath"

	"ralph/internal/git"
)

// provisionalMessage follows Conventional Commits, since a gate may check the messages of a branch.
const provisionalMessage = "chore: check the uncommitted changes\n"

// provisional is a commit that exists only for gates to look at. No branch outside the checkout ever holds it.
type provisional struct {
	key provisionalKey
	id  string
}

type provisionalKey struct{ tree, parent, merging string }

// ShowAsCommit makes the checkout's own .git show the files, which should already be those of tree, as committed:
// HEAD has that tree and `git status` is clean. The next Snapshot, Restore or Reset undoes it. Edits inside
// submodules, which Peek does not see, are put back.
func (c *Checkout) ShowAsCommit(ctx context.Context, tree string) error {
	if err := c.showAsCommit(ctx, tree); err != nil {
		return fmt.Errorf("showing the checkout's files as a commit: %w", err)
	}
	return nil
}

func (c *Checkout) showAsCommit(ctx context.Context, tree string) error {
	if c.indexed != tree {
		if err := c.Restore(ctx, tree); err != nil {
			return err
		}
	} else if err := c.resetSubmodules(ctx); err != nil {
		return err
	}
	tree, index, err := c.withAside(ctx, tree)
	if err != nil {
		return err
	}
	commit, err := c.commitOf(tree)
	if err != nil {
		return err
	}
	if c.opts.Detach != nil && commit != c.commit {
		return c.opts.Detach(ctx, commit, index)
	}
	return c.opts.Attach(ctx, commit, index)
}

// withAside returns tree with the paths that are set aside as they will be committed, and an index file for it.
func (c *Checkout) withAside(ctx context.Context, tree string) (whole, index string, err error) {
	if c.opts.Overlay == nil {
		return tree, c.index(), nil
	}
	if whole, err = c.opts.Overlay(ctx, tree); err != nil || whole == tree {
		return tree, c.index(), err
	}
	index = filepath.Join(c.opts.State, "index.shown")
	if err := Remove(index + ".lock"); err != nil {
		return "", "", err
	}
	if err := CopyIndex(c.index(), index); err != nil {
		return "", "", err
	}
	call := c.call(git.Call{Args: append([]string{"reset", "-q", whole, "--"}, c.pathspecs("literal")...)})
	call.Env = append(call.Env, "GIT_INDEX_FILE="+index)
	_, err = c.opts.Repo.Run(ctx, call)
	return whole, index, err
}

// commitOf returns the commit that is checked out if it has tree, and otherwise a provisional child of it.
func (c *Checkout) commitOf(tree string) (string, error) {
	committed, err := c.opts.Repo.TreeOf(c.commit)
	if err != nil || committed == tree && c.Merging == "" {
		return c.commit, err
	}
	key := provisionalKey{tree, c.commit, c.Merging}
	if c.shown.key != key {
		parents := []string{c.commit}
		if c.Merging != "" {
			parents = append(parents, c.Merging)
		}
		id, err := c.opts.Repo.WriteProvisional(tree, parents, provisionalMessage)
		if err != nil {
			return "", err
		}
		c.shown = provisional{key, id}
	}
	return c.shown.id, nil
}
