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
	if err := r.reconcile(context.WithoutCancel(ctx)); err != nil {
		return nil, "", err
	}
	return r.rec.Clone(), r.tip, nil
}

// Commit makes a story's commit, which also holds rec's statuses, its progress log and any uncommitted papers.
func (r *Run) Commit(ctx context.Context, rec *record.Record, c git.Commit) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if before, err := r.Git.TreeOf(c.Parents[0]); err != nil || before == c.Tree {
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
	if c.Tree, err = r.overlay(ctx, c.Tree, edits); err != nil {
		return "", err
	}
	if before, err := r.Git.TreeOf(c.Parents[0]); err != nil || before == c.Tree {
		return c.Parents[0], err
	}
	c.Author, c.Sign = r.author, r.sign
	return r.Git.Commit(ctx, c)
}

func (r *Run) chore(ctx context.Context, title string, edits []git.Edit) (string, error) {
	tree, err := r.Git.TreeOf(r.tip)
	if err != nil {
		return "", err
	}
	return r.commit(ctx, git.Commit{Tree: tree, Parents: []string{r.tip}, Message: report.Chore(r.opts.Config.Git, title, 0)}, edits)
}

// edits returns what makes the papers show rec.
func (r *Run) edits(rec *record.Record) (edits []git.Edit, err error) {
	// Writing to Beads takes effect at once, so it waits until the commit is on the branch.
	if len(restated(r.rec.PRD, rec.PRD)) > 0 && !r.isBeads() {
		if edits, err = r.source.Write(r.Git.Tree(r.papers), rec.PRD); err != nil {
			return nil, fmt.Errorf("writing the stories' status: %w", err)
		}
	}
	if rec.Progress != r.rec.Progress {
		edits = append(edits, git.Edit{Path: r.journal.Progress, Content: []byte(rec.Progress)})
	}
	return edits, nil
}

// restated returns the stories that after adds, or gives another status.
func restated(before, after prd.PRD) []prd.Story {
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
	changed, committed := restated(r.rec.PRD, rec.PRD), tip != r.tip
	if len(edits) > 0 && !committed {
		if tip, err = r.chore(ctx, choreTitle(rec, changed), edits); err != nil {
			return err
		}
		committed = true
	}
	if files, err := r.list(); err != nil || len(edits) > 0 && !files.equal(r.seen) {
		return cmp.Or(err, record.ErrStale)
	}
	papers, err := r.Git.Edit(r.papers, edits)
	if err != nil {
		return err
	}
	from := r.tip
	if rec.State.Allowance.Iterations > r.rec.State.Allowance.Iterations {
		r.drafts, r.worked = nil, true
	}
	if err := r.publish(ctx, rec.Clone(), tip, papers); err != nil {
		return err
	}
	r.due = r.due || len(changed) > 0
	if committed {
		clear(r.pending)
		r.drafts, r.worked = nil, true
	}
	if err := r.write(edits); err != nil || tip == from || r.lent {
		return err
	}
	return r.tidy(ctx, from)
}

func choreTitle(rec *record.Record, restated []prd.Story) string {
	switch {
	case len(restated) == 0:
		return "update the progress log"
	case len(restated) > 1:
		return fmt.Sprintf("update the status of %d stories", len(restated))
	}
	return fmt.Sprintf("mark %s as %s", restated[0].ID, report.Standing(rec, restated[0]))
}

// publish moves the branch, the record and the papers together.
func (r *Run) publish(ctx context.Context, rec *record.Record, tip, papers string) error {
	rec.State.Branch.Head = tip
	tree, err := rec.Write(ctx, r.Git)
	if err != nil {
		return err
	}
	branch := r.journal.Branch
	updates := []string{"update " + RecordRef(branch) + " " + tree, "update " + papersRef(branch) + " " + papers}
	if tip != r.tip {
		updates = append(updates, "update "+branchRef(branch)+" "+tip)
	}
	if err := r.repo.updateRefs(ctx, updates...); err != nil {
		return err
	}
	r.rec, r.tip, r.papers = rec, tip, papers
	return nil
}

// Claim shows others that a story is being worked on, in a source that has a word for it.
func (r *Run) Claim(ctx context.Context, id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx = context.WithoutCancel(ctx)
	claimer, ok := r.source.(source.Claimer)
	// The BUG tickets beside a lone ticket are in snapshots, where a claim would look like the session's doing.
	if !ok || r.isLoneTicket() {
		return nil
	}
	if err := r.reconcile(ctx); err != nil {
		return err
	}
	edits, err := claimer.Claim(r.Git.Tree(r.papers), id)
	if err != nil || r.isBeads() {
		return err
	}
	if err := r.trust(ctx, edits); err != nil {
		return err
	}
	if err := r.repo.updateRefs(ctx, "update "+papersRef(r.journal.Branch)+" "+r.papers); err != nil {
		return err
	}
	return r.write(edits)
}
