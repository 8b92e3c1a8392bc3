package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
	"ralph/internal/record"
	"ralph/internal/ui/report"
)

// The store's methods outlast a cancellation, so that an interrupt never leaves the refs and the files half changed.

// Load returns a copy of the record, with any stories that have been added, and the tip of the branch.
func (r *Run) Load(ctx context.Context) (*record.Record, string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.reconciler.reconcile(context.WithoutCancel(ctx)); err != nil {
		return nil, "", err
	}
	return r.branch.rec.Clone(), r.branch.tip, nil
}

// Commit makes a story's commit, which also holds rec's statuses, its progress log and any uncommitted story files.
func (r *Run) Commit(ctx context.Context, rec *record.Record, c git.Commit) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if before, err := r.git.TreeOf(c.Parents[0]); err != nil || before == c.Tree {
		return c.Parents[0], err
	}
	edits, err := r.edits(rec)
	if err != nil {
		return "", err
	}
	return r.commit(context.WithoutCancel(ctx), c, edits)
}

// commit returns the parent when there is nothing to commit.
func (r *Run) commit(ctx context.Context, c git.Commit, edits []git.Edit) (_ string, err error) {
	if c.Tree, err = r.files.overlay(ctx, c.Tree, edits); err != nil {
		return "", err
	}
	if before, err := r.git.TreeOf(c.Parents[0]); err != nil || before == c.Tree {
		return c.Parents[0], err
	}
	c.Author, c.Sign = r.author, r.sign
	return r.git.Commit(ctx, c)
}

func (r *Run) chore(ctx context.Context, title string, edits []git.Edit) (string, error) {
	tree, err := r.git.TreeOf(r.branch.tip)
	if err != nil {
		return "", err
	}
	return r.commit(ctx, git.Commit{Tree: tree, Parents: []string{r.branch.tip}, Message: report.Chore(r.opts.Config.Git, title, 0)}, edits)
}

// edits returns what makes the story files show rec.
func (r *Run) edits(rec *record.Record) (edits []git.Edit, err error) {
	// Writing to Beads takes effect at once, so it waits until the commit is on the branch.
	if len(changedStories(r.branch.rec.PRD, rec.PRD)) > 0 && !r.files.isBeads() {
		if edits, err = r.files.source.Write(r.git.Tree(r.files.tree), rec.PRD); err != nil {
			return nil, fmt.Errorf("writing the stories' status: %w", err)
		}
	}
	if rec.Progress != r.branch.rec.Progress {
		edits = append(edits, git.Edit{Path: r.journal.Progress, Content: []byte(rec.Progress)})
	}
	return edits, nil
}

// changedStories returns the stories that after adds, or gives another status.
func changedStories(before, after prd.PRD) []prd.Story {
	known := byID(before)
	return slices.DeleteFunc(slices.Clone(after.Stories), func(s prd.Story) bool { return known[s.ID] != nil && known[s.ID].Shows(s) })
}

// Save stores rec and moves the branch to tip. A change of status that no story's commit holds gets its own.
func (r *Run) Save(ctx context.Context, rec *record.Record, tip string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	edits, err := r.edits(rec)
	if err != nil {
		return err
	}
	changed, committed := changedStories(r.branch.rec.PRD, rec.PRD), tip != r.branch.tip
	if len(edits) > 0 && !committed {
		if tip, err = r.chore(ctx, choreTitle(rec, changed), edits); err != nil {
			return err
		}
		committed = true
	}
	if err := r.checkFresh(edits, tip); err != nil {
		return err
	}
	tree, err := r.git.Edit(r.files.tree, edits)
	if err != nil {
		return err
	}
	from := r.branch.tip
	if rec.State.Allowance.Iterations > r.branch.rec.State.Allowance.Iterations {
		r.reconciler.drafts, r.worked = nil, true
		if err := r.user.changes.settle(ctx, undoneWork); err != nil {
			return err
		}
	}
	if err := r.storeRefs(ctx, rec.Clone(), tip, tree); err != nil {
		return err
	}
	r.reconciler.beadsDue = r.reconciler.beadsDue || len(changed) > 0
	if committed {
		clear(r.files.pending)
		r.reconciler.drafts, r.worked = nil, true
	}
	if r.journal.Isolate {
		return nil
	}
	if err := r.files.write(edits); err != nil || tip == from || r.checkedOut {
		return err
	}
	return r.user.tidy(ctx, from)
}

// checkFresh refuses a save that would write over what has changed since the last load.
func (r *Run) checkFresh(edits []git.Edit, tip string) error {
	if r.journal.Isolate {
		if tip == r.branch.tip {
			return nil
		}
		return r.checkUnmoved()
	}
	if files, err := r.files.list(); err != nil || len(edits) > 0 && !files.equal(r.files.seen) {
		return cmp.Or(err, record.ErrStale)
	}
	return nil
}

func choreTitle(rec *record.Record, changed []prd.Story) string {
	switch {
	case len(changed) == 0:
		return "update the progress log"
	case len(changed) > 1:
		return fmt.Sprintf("update the status of %d stories", len(changed))
	}
	return fmt.Sprintf("mark %s as %s", changed[0].ID, report.Standing(rec, changed[0]))
}

// storeRefs moves the branch, the record and the story files together.
func (r *Run) storeRefs(ctx context.Context, rec *record.Record, tip, filesTree string) error {
	rec.State.Branch.Head = tip
	tree, err := rec.Write(ctx, r.git)
	if err != nil {
		return err
	}
	branch := r.branch.name
	updates := []string{"update " + RecordRef(branch) + " " + tree, "update " + storyFilesRef(branch) + " " + filesTree}
	if tip != r.branch.tip {
		// Whatever the branch has been moved to must stay reachable.
		was, err := r.repo.user.Resolve(branchRef(branch))
		if err == nil {
			err = r.user.gitUse.keepUnreachable(ctx, was)
		}
		if err != nil {
			return err
		}
		updates = append(updates, "update "+branchRef(branch)+" "+tip)
	}
	if err := r.repo.updateRefs(ctx, updates...); err != nil {
		return err
	}
	r.branch.rec, r.branch.tip, r.files.tree = rec, tip, filesTree
	return nil
}

// Claim shows others that a story is being worked on, in a source that has a word for it.
func (r *Run) Claim(ctx context.Context, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	claimer, ok := r.files.source.(source.Claimer)
	// The BUG tickets beside a lone ticket are in snapshots, where a claim would look like the session's doing.
	if !ok || r.files.isLoneTicket() {
		return nil
	}
	if err := r.reconciler.reconcile(ctx); err != nil {
		return err
	}
	edits, err := claimer.Claim(r.git.Tree(r.files.tree), id)
	if err != nil || r.files.isBeads() {
		return err
	}
	if err := r.files.trust(edits); err != nil {
		return err
	}
	if err := r.repo.updateRefs(ctx, "update "+storyFilesRef(r.branch.name)+" "+r.files.tree); err != nil {
		return err
	}
	return r.showStories(edits)
}

// showStories carries out trusted edits in the user's checkout, if that follows the run.
func (r *Run) showStories(edits []git.Edit) error {
	if r.journal.Isolate {
		return nil
	}
	return r.files.write(edits)
}

// writeStatuses makes the story files show p, outside a save.
func (r *Run) writeStatuses(p prd.PRD) error {
	edits, err := r.files.source.Write(r.git.Tree(r.files.tree), p)
	if err != nil {
		return err
	}
	if err := r.files.trust(edits); err != nil {
		return err
	}
	return r.showStories(edits)
}
