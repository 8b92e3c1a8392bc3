package checkout

import (
	"context"
	"time"
)

// Owner looks after a checkout in which a person may be working. It sees every change to the files before it is made.
type Owner interface {
	// Correct is given the files of a checkout of commit as they were found, and returns what they should be.
	Correct(ctx context.Context, commit, found string) (string, error)
	// Taken is told of the tree that Snapshot returns.
	Taken(ctx context.Context, commit, tree string) error
	// Overwriting runs before any file is written or removed.
	Overwriting(ctx context.Context, o Overwrite) error
	// Nested is asked about a repository that has appeared in dir. Unless that is to be left alone and out of
	// snapshots, Nested takes its .git away.
	Nested(ctx context.Context, dir string) (leave bool, err error)
}

// Overwrite is a change from the files that were Found to those of the tree To.
type Overwrite struct {
	// Known is the tree that was last restored or taken. Whatever differs in Found, nobody has seen yet.
	Known, Found, To string
	// Looked is when the reading of Found began. A file that was written later may be newer than Found has it.
	Looked time.Time
}

// snapshot returns the tree of the files, once their owner has corrected them.
func (c *Checkout) snapshot(ctx context.Context) (string, error) {
	c.looked = time.Now()
	found, err := c.store(ctx)
	if err != nil || c.opts.Owner == nil {
		return found, err
	}
	tree, err := c.opts.Owner.Correct(ctx, c.commit, found)
	if err != nil || tree == found {
		return found, err
	}
	changes, err := c.opts.Repo.Changes(ctx, found, tree)
	if err != nil {
		return "", err
	}
	return tree, c.move(ctx, found, tree, changes)
}
