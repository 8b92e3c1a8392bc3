package local

import (
	"context"
	"errors"
	"os"
	"reflect"
	"slices"

	"ralph/internal/git"
	"ralph/internal/prd"
	"ralph/internal/prd/source"
)

// reconcile takes in the stories that were added since it last looked, and puts back every other change to the papers.
// Nothing tells a session's edit from a person's, so what it puts back is first set aside.
func (r *Run) reconcile(ctx context.Context) error {
	if r.isBeads() && r.due {
		if err := r.reconcileBeads(ctx); err != nil {
			return err
		}
	}
	files, err := r.list()
	if err != nil || files.equal(r.seen) {
		return err
	}
	disk, err := r.scan(ctx, files)
	if err != nil {
		return err
	}
	changes, err := r.between(ctx, r.papers, disk)
	if err != nil {
		return err
	}
	news, err := r.takeNews(ctx, changes)
	if err != nil {
		return err
	}
	undo, err := r.between(ctx, disk, r.papers)
	if err != nil {
		return err
	}
	undo = slices.DeleteFunc(undo, func(e git.Edit) bool { return news.strays[e.Path] })
	changed := pathSet(changes)
	if lost := slices.DeleteFunc(paths(undo), func(name string) bool { return !changed[name] || news.honoured[name] }); len(lost) > 0 {
		if err := r.keepChanged(ctx, changes, lost); err != nil {
			return err
		}
	}
	r.seen = files
	return r.write(undo)
}

func (r *Run) keepChanged(ctx context.Context, changes []git.Edit, lost []string) error {
	ref, err := r.setAside(ctx, changes)
	if err == nil {
		r.notify("Put back " + some(lost) + ": during a run, stories can be added, but only Ralph changes the rest. " +
			"`git show " + ref + "` has the change.")
	}
	return err
}

func paths(edits []git.Edit) []string {
	names := make([]string, len(edits))
	for i, edit := range edits {
		names[i] = edit.Path
	}
	return names
}

func pathSet(edits []git.Edit) map[string]bool {
	set := make(map[string]bool, len(edits))
	for _, edit := range edits {
		set[edit.Path] = true
	}
	return set
}

// news is what became of changed files.
type news struct {
	// honoured files had their full effect, even if Ralph then rewrote them.
	honoured map[string]bool
	// strays are new files that cannot be read. They stay on disk for their author to correct.
	strays map[string]bool
}

// takeNews trusts as much of the changes as adds stories.
func (r *Run) takeNews(ctx context.Context, changes []git.Edit) (n news, err error) {
	owned := slices.DeleteFunc(slices.Clone(changes), func(e git.Edit) bool { return !r.source.Owns(e.Path) })
	// Of Beads, only bd's own files are among the papers, and they follow its database.
	if len(owned) == 0 || r.isBeads() {
		return n, r.trust(ctx, owned)
	}
	trusted := r.Git.Tree(r.papers)
	created := slices.DeleteFunc(slices.Clone(owned), func(e git.Edit) bool { _, err := trusted.Stat(e.Path); return err == nil })
	before, _, err := r.source.Read(trusted)
	if err != nil {
		return n, err
	}
	// Take all the changes if they leave the known stories alone, or else the new files, or else only the new stories.
	var added []prd.Story
	for _, edits := range [][]git.Edit{owned, created} {
		tree, err := r.Git.Edit(r.papers, edits)
		if err != nil {
			return n, err
		}
		after, _, err := r.source.Read(r.Git.Tree(tree))
		if err != nil && len(edits) == len(created) {
			r.warnOnce("New stories are left out until this is corrected: " + err.Error())
			n.strays = pathSet(created)
			return n, nil
		}
		if err != nil {
			continue
		}
		if added == nil {
			added = r.additions(after)
		}
		if r.intact(before, after) {
			n.honoured, err = r.adopt(ctx, edits, after, added)
			return n, err
		}
	}
	_, err = r.adopt(ctx, nil, before, added)
	return n, err
}

// additions returns the stories of p that the run does not have, or has only as drafts. None has passed.
func (r *Run) additions(p prd.PRD) (added []prd.Story) {
	known := byID(r.rec.PRD)
	for _, s := range p.Stories {
		if known[s.ID] == nil || r.drafts[s.ID] {
			if s.Status == prd.Done {
				s.Status = prd.Todo
			}
			added = append(added, s)
		}
	}
	return added
}

// intact reports whether after says all that before does, but for drafts, statuses and the order.
func (r *Run) intact(before, after prd.PRD) bool {
	now := byID(after)
	for _, s := range before.Stories {
		other := now[s.ID]
		if r.drafts[s.ID] {
			continue
		}
		if other == nil {
			return false
		}
		if s.Status, s.BlockedReason, s.Priority = other.Status, other.BlockedReason, other.Priority; !reflect.DeepEqual(s, *other) {
			return false
		}
	}
	return before.Project == after.Project && before.BranchName == after.BranchName && before.Description == after.Description
}

// adopt trusts edits, after which the source reads as read, makes it show the run's statuses and the added stories,
// and adds those to the record. They get no allowance for their files, since a session may have written them.
func (r *Run) adopt(ctx context.Context, edits []git.Edit, read prd.PRD, added []prd.Story) (honoured map[string]bool, err error) {
	if len(added) == 0 && len(r.drafts) == 0 {
		return nil, nil
	}
	want := r.rec.PRD
	want.Stories = slices.Concat(slices.DeleteFunc(slices.Clone(want.Stories), func(s prd.Story) bool { return r.drafts[s.ID] }), added)
	tree, err := r.Git.Edit(r.papers, edits)
	if err != nil {
		return nil, err
	}
	statuses, err := r.source.Write(r.Git.Tree(tree), want)
	if err != nil {
		r.warnOnce("New stories are left out: " + err.Error())
		return nil, nil
	}
	if err := r.trust(ctx, slices.Concat(edits, statuses)); err != nil {
		return nil, err
	}
	now, _, err := r.source.Read(r.Git.Tree(r.papers))
	if err != nil {
		return nil, err
	}
	if r.admit(now); len(restated(read, want)) > 0 {
		return nil, nil
	}
	return pathSet(edits), nil
}

// admit brings the record's stories into line with a reading of the source that shows the run's statuses.
func (r *Run) admit(p prd.PRD) {
	known, added, drafts := byID(r.rec.PRD), r.additions(p), map[string]bool{}
	for _, s := range added {
		if drafts[s.ID] = true; known[s.ID] == nil {
			r.notify("Added " + s.ID + " to the run: " + s.Title)
		}
	}
	r.rec.Admit(p, added, r.drafts)
	r.drafts = drafts
}

// reconcileBeads makes the database show the run's statuses, and takes in its new beads.
func (r *Run) reconcileBeads(ctx context.Context) error {
	root := os.DirFS(r.repo.Root)
	if _, err := r.source.Write(root, r.rec.PRD); errors.Is(err, source.ErrEdited) {
		r.warnOnce(err.Error())
	} else if err != nil {
		return err
	}
	p, _, err := r.source.Read(root)
	if err != nil {
		return err
	}
	known := byID(r.rec.PRD)
	p.Stories = slices.DeleteFunc(p.Stories, func(s prd.Story) bool { return known[s.ID] == nil && s.Status == prd.Done })
	r.admit(p)
	r.due = false
	return ctx.Err()
}

func (r *Run) warnOnce(text string) {
	if !r.warned[text] {
		r.warned[text] = true
		r.notify(text)
	}
}

func byID(p prd.PRD) map[string]*prd.Story {
	stories := make(map[string]*prd.Story, len(p.Stories))
	for i := range p.Stories {
		stories[p.Stories[i].ID] = &p.Stories[i]
	}
	return stories
}
