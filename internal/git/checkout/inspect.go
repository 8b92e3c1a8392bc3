package checkout

import (
	"context"
	"strings"
)

// Compare returns the tree of the files, for a caller that will restore them if it is not the expected one.
// When it is, the checkout is left as Restore would leave it.
func (c *Checkout) Compare(ctx context.Context, expected string) (found string, err error) {
	if found, err = c.snapshot(ctx); err != nil || found != expected {
		return found, err
	}
	return found, c.attach(ctx)
}

// RestoreWith is Restore for a tree that is base and some new files. Those still count as found and not as restored, so
// their Owner can keep them when a later restore discards them.
func (c *Checkout) RestoreWith(ctx context.Context, base, tree string) error {
	err := c.Restore(ctx, tree)
	c.known = base
	return err
}

// Disposable reports whether Ralph made the checkout, so that it began with nothing but a commit's files.
func (c *Checkout) Disposable() bool { return c.opts.Disposable }

// Untracked lists what the directory holds and git does not, less what package managers leave behind.
func (c *Checkout) Untracked(ctx context.Context) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--directory"}
	for pattern := range strings.FieldsSeq(DependencyDirs) {
		args = append(args, "--exclude="+pattern)
	}
	out, err := c.git(ctx, append(append(args, "--", "."), c.pathspecs("exclude,literal")...)...)
	return out.Fields(), err
}
