package git

import (
	"context"
	"errors"
	"path"
	"slices"
)

// Rebase carries the change from the commit base to tree over to the commit onto, related to base or not.
func (r *Repo) Rebase(ctx context.Context, base, tree, onto string) (Merged, error) {
	// The arguments may be any revisions, and what follows needs ids.
	base, baseErr := r.Resolve(base)
	tree, treeErr := r.TreeOf(tree)
	onto, ontoErr := r.TreeOf(onto)
	if err := errors.Join(baseErr, treeErr, ontoErr); err != nil {
		return Merged{}, err
	}
	if edits, ok := r.disjointEdits(base, tree, onto); ok {
		merged, err := r.Edit(onto, edits)
		return Merged{Tree: merged}, err
	}
	return r.mergeTrees(ctx, base, onto, tree)
}

// mergeTrees has git merge two trees as children of the commit base.
func (r *Repo) mergeTrees(ctx context.Context, base, ours, theirs string) (_ Merged, err error) {
	sides := []string{ours, theirs}
	for i, side := range sides {
		if sides[i], err = r.WriteProvisional(side, []string{base}, "rebase\n"); err != nil {
			return Merged{}, err
		}
	}
	return r.Merge(ctx, sides[0], sides[1])
}

// disjointEdits returns the edits from base to tree, if git would have nothing to decide in applying them to onto:
// neither side deletes a file, so nothing was renamed, and no changed path is or lies under one of the other side's.
// Stories wait in line for this, so it is worth not starting git.
func (r *Repo) disjointEdits(base, tree, onto string) (edits []Edit, ok bool) {
	ours, oursPlain := r.compare(base, tree)
	theirs, theirsPlain := r.compare(base, onto)
	deletes := func(c Change) bool { return c.Kind == Deleted }
	if !oursPlain || !theirsPlain || slices.ContainsFunc(slices.Concat(ours, theirs), deletes) || anyWithin(ours, theirs) || anyWithin(theirs, ours) {
		return nil, false
	}
	for _, c := range ours {
		edits = append(edits, c.Apply()...)
	}
	return edits, true
}

// anyWithin reports whether one of the inner changes is at or under the path of an outer one.
func anyWithin(inner, outer []Change) bool {
	paths := make(map[string]bool, len(outer))
	for _, c := range outer {
		paths[c.Path] = true
	}
	for _, c := range inner {
		for name := c.Path; name != "."; name = path.Dir(name) {
			if paths[name] {
				return true
			}
		}
	}
	return false
}
